"""From PyAV's frames to pixels as a player shows them."""

from contextlib import suppress
from typing import Any

import numpy as np

# Colour matrices, by FFmpeg's numbers. Its converter refuses those below, so each is given a stand-in.
_UNSPECIFIED, _RESERVED, _YCGCO, _BT2020, _BT2020_CONSTANT = 2, 3, 8, 9, 10
_STAND_INS = {_RESERVED: _UNSPECIFIED, _YCGCO: _UNSPECIFIED, _BT2020_CONSTANT: _BT2020}
_FULL_RANGE = 2
_YCGCO_TO_RGB = np.array([[1, 1, 1], [-1, 1, -1], [1, 0, -1]], np.float32)


class Converter:
    """For one video. Frames keep the size of the first, although a browser's recording may change it.

    Attributes:
        quarters: by how many the latest frame was turned.
    """

    def __init__(self) -> None:
        from av.video.reformatter import VideoReformatter

        self._reformatter = VideoReformatter()
        self._size: tuple[int, int] | None = None
        self._rotation: int | None = None
        self.quarters, self._is_mirrored = 0, False

    def upright_rgb(self, frame: Any) -> np.ndarray:
        if (angle := _rotation(frame)) != self._rotation:
            self._rotation, self.quarters = angle, round(angle / 90) % 4
            self._is_mirrored = _is_mirrored(frame)
        stored = self._rgb(frame)
        return np.ascontiguousarray(np.rot90(stored[::-1] if self._is_mirrored else stored, self.quarters))

    def _rgb(self, frame: Any) -> np.ndarray:
        self._size = self._size or (frame.width, frame.height)
        matrix = frame.colorspace
        frame.colorspace = _STAND_INS.get(matrix, matrix)
        if matrix != _YCGCO:
            return self._reformatter.reformat(frame, *self._size, "rgb24", threads=1).to_ndarray()
        planes = self._reformatter.reformat(frame, *self._size, "yuv444p", threads=1).to_ndarray()
        rgb = (np.moveaxis(planes, 0, -1) - np.array([0, 128, 128], np.float32)) @ _YCGCO_TO_RGB
        if frame.color_range != _FULL_RANGE:
            rgb = (rgb - 16) * (255 / 219)
        return np.rint(rgb.clip(0, 255)).astype(np.uint8)


def _rotation(frame: Any) -> int:
    """A display matrix of zeros has no angle. By its version, PyAV then raises or gives a huge number."""
    try:
        return int(frame.rotation) if abs(frame.rotation) <= 180 else 0
    except ValueError:
        return 0


def _is_mirrored(frame: Any) -> bool:
    """PyAV's `rotation` says only where the display matrix takes the picture's top edge."""
    with suppress(ValueError):  # PyAV 18 cannot list side data that is newer than itself
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
            return bool(a * d < b * c)
    return False
