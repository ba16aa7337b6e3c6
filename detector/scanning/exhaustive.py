"""Scoring every window with a kernel machine, as the thesis does."""

import numpy as np

from detector.scanning import boxes as geometry
from detector.scanning.cascade import Candidates
from detector.scanning.dense import level_steps
from detector.scanning.pyramid import Pyramid
from detector.scanning.stage import Stage

LEVELS_PER_OCTAVE = 4
POSITIONS_PER_OBJECT = 12
"""Windows step by a twelfth of the object's shorter side, in whole pixels: one, for a 19×19 face."""

LOWEST_SCORE = -0.75
"""Windows nearer than this to the negatives' margin are not candidates."""

PIXELS_AT_ONCE = 1_000_000


def scan_every_window(pyramid: Pyramid, stage: Stage, low: float, high: float, stride: int = 0) -> Candidates:
    """The windows that the stage does not rule out. A `stride`, in pixels, looks at fewer than all."""
    window = stage.window
    object_size = np.array([window.object_width, window.object_height])
    stride = stride or max(int(min(*object_size, window.width, window.height) // POSITIONS_PER_OBJECT), 1)
    margin_x, margin_y = np.maximum(((window.width, window.height) - object_size) // 2, 0).astype(int)
    boxes, scores = [np.zeros((0, 4))], [np.zeros(0)]
    for step in level_steps(window, low, high, LEVELS_PER_OCTAVE, pyramid.width, pyramid.height):
        width = max(round(pyramid.width / step) + 2 * margin_x, window.width)
        last_top = max(round(pyramid.height / step) + margin_y - window.height, -margin_y)
        columns = (width - window.width) // stride + 1
        rows = max(PIXELS_AT_ONCE // (columns * window.width * window.height), 1)
        for top in range(-margin_y, last_top + 1, rows * stride):
            height = min((rows - 1) * stride, last_top - top) + window.height
            band_scores = stage.score_windows(
                pyramid.region(-margin_x, top, width, height, step), stride
            ).ravel()
            passed = np.flatnonzero(band_scores > LOWEST_SCORE)
            corners = np.column_stack(np.divmod(passed, columns)[::-1]) * stride + (-margin_x, top)
            boxes.append(
                geometry.around(corners + np.array([window.width, window.height]) / 2, object_size) * step
            )
            scores.append(band_scores[passed])
    return Candidates(np.concatenate(boxes), np.concatenate(scores))
