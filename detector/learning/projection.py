"""Reducing the maps' grids to one layer, by the principal components of the user's own images."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy.linalg

from detector.features.layers import Layer, normalised
from detector.learning.frames import Frame
from detector.learning.views import View
from detector.scanning import boxes as geometry

POINTS = 6_000
SHARE_ON_OBJECTS = 0.7


def fit_layer(
    frames: Mapping[View, list[Frame]], strides: Sequence[int], channels: int, whitening: float
) -> Layer:
    samples = [part for view in frames for part in _sample(view, frames[view], strides, POINTS / len(frames))]
    parts = [normalised(np.concatenate(column)) for column in zip(*samples, strict=True)]
    # Each grid counts alike, however much it varies.
    scales = np.concatenate([np.full(part.shape[1], (part.var(0).sum() + 1e-4) ** -0.5) for part in parts])
    vectors = np.hstack(parts) * scales.astype(np.float32)
    mean = vectors.mean(0)
    vectors -= mean
    variances, axes = scipy.linalg.eigh(vectors.T @ vectors / len(vectors), driver="evd")
    variances, axes = np.maximum(variances[-channels:], 1e-4), axes[:, -channels:]
    axes = axes / variances ** (whitening / 2) / np.sqrt((variances ** (1 - whitening)).sum())
    ends = np.cumsum([part.shape[1] for part in parts])[:-1]
    pieces = zip(np.split(axes, ends), np.split(scales, ends), np.split(mean, ends), strict=True)
    matrices = [np.vstack([piece * scale[:, None], -centre @ piece]) for piece, scale, centre in pieces]
    return Layer(
        min(strides), tuple(range(len(strides))), tuple(matrix.astype(np.float32) for matrix in matrices)
    )


def _sample(view: View, frames: list[Frame], strides: Sequence[int], wanted: float) -> list[list[np.ndarray]]:
    """For each frame, each grid's vectors at the same points, most of them on objects."""
    random, scene, samples = np.random.default_rng(view.random), view.scene, []
    count = int(np.ceil(wanted / len(frames)))
    for frame in frames:
        boxes = np.tile([0.0, 0, scene.width, scene.height], (count, 1))
        own = np.flatnonzero(frame.answers_for(scene.objects))
        if len(own):
            on_objects = int(SHARE_ON_OBJECTS * count)
            odds = 1 / np.bincount(scene.classes)[scene.classes[own]]
            boxes[:on_objects] = scene.objects[random.choice(own, on_objects, p=odds / odds.sum())]
        else:
            boxes = boxes[: max(count // 4, 1)]
        points = boxes[:, :2] + random.random((len(boxes), 2)) * geometry.sizes(boxes)
        places = ((points - frame.tile.corner) / frame.tile.step)[:, ::-1]
        cells = [
            np.clip(places // s, 0, np.subtract(g.shape[:2], 1))
            for g, s in zip(frame.grids, strides, strict=True)
        ]
        samples.append([grid[tuple(at.astype(int).T)] for grid, at in zip(frame.grids, cells, strict=True)])
    return samples
