"""How far the whole picture has moved since the last frame, by phase correlation of small copies."""

from typing import NamedTuple

import numpy as np

_SIDE = 160  # of the small copies
_CHANGE = 10  # grey levels; less may be noise
_EVIDENCE = 0.01  # of the picture


class Shift(NamedTuple):
    """`by` is in pixels. It `is_sure` if the background moved so, and otherwise may be an object's own."""

    by: np.ndarray
    is_sure: bool


class Camera:
    """For one video."""

    def __init__(self) -> None:
        self._before = np.zeros((0, 0), np.float32)
        self._boxes = np.zeros((0, 4))

    def shift(self, rgb: np.ndarray, boxes: np.ndarray) -> Shift | None:
        """None if it stood still. `boxes` are the objects, which do not count as background."""
        import cv2

        step = max(1, round(max(rgb.shape[:2]) / (2 * _SIDE)))
        grey = np.ascontiguousarray(rgb[::step, ::step, 1])
        if min(grey.shape) < 8:
            return None
        now = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA).astype(np.float32)
        before, objects = self._before, np.vstack([self._boxes, boxes]) / (2 * step)
        self._before, self._boxes = now, boxes
        if before.shape != now.shape or (changed := np.abs(now - before) > _CHANGE).mean() < _EVIDENCE:
            return None
        window = cv2.createHanningWindow(now.shape[::-1], cv2.CV_32F) ** 0.5
        (x, y), _ = cv2.phaseCorrelate((before - before.mean()) * window, (now - now.mean()) * window)
        if not max(abs(x), abs(y)) >= 0.5:
            return None
        moved = cv2.warpAffine(
            before, np.array([[1, 0, x], [0, 1, y]]), now.shape[::-1], borderValue=(np.nan,)
        )
        is_background = np.isfinite(moved)
        for left, top, right, bottom in np.add(objects, (-1, -1, 2, 2)).clip(0).astype(int).tolist():
            is_background[top:bottom, left:right] = False
        still_changed = np.abs(now - moved) > _CHANGE
        mended, spoiled = (
            (a & ~b & is_background).mean() for a, b in ((changed, still_changed), (still_changed, changed))
        )
        return Shift(2 * step * np.array([x, y]), bool(mended > 2 * spoiled + _EVIDENCE))
