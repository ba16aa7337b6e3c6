"""Geometry of boxes, as rows of left, top, right and bottom."""

import numpy as np

LARGEST_STEP = 1.0
"""Limits one refinement: a shift in box sizes, or the logarithm of a resize."""


def sizes(boxes: np.ndarray) -> np.ndarray:
    """(n, 2) widths and heights."""
    return boxes[:, 2:] - boxes[:, :2]


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def around(centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    return np.concatenate([centre - size / 2, centre + size / 2], axis=1)


def clip(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    return np.clip(boxes, 0, [width, height, width, height])


def _shared_area(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    extent = np.minimum(a[:, None, 2:], b[None, :, 2:]) - np.maximum(a[:, None, :2], b[None, :, :2])
    return np.maximum(extent, 0).prod(2)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(n, m) intersection over union."""
    shared = _shared_area(a, b)
    return shared / np.maximum(sizes(a).prod(1)[:, None] + sizes(b).prod(1) - shared, 1e-9)


def covered(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(n, m) share of each box of `a` that lies inside each box of `b`."""
    return _shared_area(a, b) / np.maximum(sizes(a).prod(1)[:, None], 1e-9)


def steps_between(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The shifts, in box sizes, and logarithmic resizes that `move` needs to reach the targets."""
    size = sizes(boxes)
    return np.hstack([(centres(targets) - centres(boxes)) / size, np.log(sizes(targets) / size)])


def move(boxes: np.ndarray, steps: np.ndarray) -> np.ndarray:
    size, steps = sizes(boxes), np.clip(steps, -LARGEST_STEP, LARGEST_STEP)
    return around(centres(boxes) + steps[:, :2] * size, size * np.exp(steps[:, 2:]))
