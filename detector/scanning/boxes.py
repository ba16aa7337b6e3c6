"""Geometry of boxes, as rows of left, top, right and bottom, in arrays or in a graph's Tensors."""

import numpy as np

LARGEST_STEP = 1.0
"""Limits one refinement: a shift in box sizes, or the logarithm of a resize."""


def sizes(boxes: np.ndarray) -> np.ndarray:
    """(n, 2) widths and heights."""
    return boxes[:, 2:] - boxes[:, :2]


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def around(centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    return np.concatenate([centre - size / 2, centre + size / 2], axis=1)


def clip(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    return np.minimum(
        np.maximum(boxes, 0), np.multiply(width, [1, 0, 1, 0]) + np.multiply(height, [0, 1, 0, 1])
    )


def shared_areas(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(n, m)."""
    across, down = (
        np.maximum(np.minimum(a[:, 2 + i, None], b[:, 2 + i]) - np.maximum(a[:, i, None], b[:, i]), 0)
        for i in (0, 1)
    )
    return across * down


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(n, m) intersection over union."""
    shared = shared_areas(a, b)
    return shared / np.maximum(areas(a)[:, None] + areas(b) - shared, 1e-9)


def covered(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(n, m) share of each box of `a` that lies inside each box of `b`."""
    return shared_areas(a, b) / np.maximum(areas(a)[:, None], 1e-9)


def steps_between(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The shifts, in box sizes, and logarithmic resizes that `move` needs to reach the targets."""
    size = sizes(boxes)
    return np.hstack([(centres(targets) - centres(boxes)) / size, np.log(sizes(targets) / size)])


def move(boxes: np.ndarray, steps: np.ndarray) -> np.ndarray:
    size, steps = sizes(boxes), np.clip(steps, -LARGEST_STEP, LARGEST_STEP)
    return around(centres(boxes) + steps[:, :2] * size, size * np.exp(steps[:, 2:]))
