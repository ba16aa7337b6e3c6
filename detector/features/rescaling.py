"""Rescaling each feature to run from 0 to 1 on the training windows."""

import numpy as np


def unit_range(vectors: np.ndarray) -> np.ndarray:
    """(2, d) float32: each feature's lowest value, and one over its range. A constant feature gets 1."""
    low = vectors.min(0)
    spread = vectors.max(0) - low
    return np.array([low, 1 / np.where(spread > 1e-5, spread, 1)], np.float32)


def rescale(vectors: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    """Apply a `unit_range` in place. Nothing is clipped, so the map stays linear."""
    vectors -= scaling[0]
    vectors *= scaling[1]
    return vectors
