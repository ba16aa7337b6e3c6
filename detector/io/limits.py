"""The limit on pixels per image, which is checked before anything is decoded."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image

from detector.base.errors import InvalidValueError

DEFAULT_MAX_PIXELS = 500_000_000
_VARIABLE = "DETECTOR_MAX_PIXELS"

_lock = threading.Lock()
_readers = 0
_pillow_limit: int | None = None


def pixel_limit(chosen: int | None = None) -> int:
    """The limit chosen, or else the environment's, or else the default."""
    if chosen is not None:
        return chosen
    text = os.environ.get(_VARIABLE) or str(DEFAULT_MAX_PIXELS)
    if not text.isdecimal() or int(text) == 0:
        raise InvalidValueError(f"{_VARIABLE} must be a whole number above 0, not {text!r}.")
    return int(text)


def over_limit(limit: int, size: tuple[int, int] | None = None) -> str:
    """Why a file is refused, and the remedy."""
    what = f"its {size[0]:,}×{size[1]:,} pixels are" if size else "its pixels are"
    return f"{what} more than the limit of {limit:,}, which {_VARIABLE} or detect's --max-pixels raises"


@contextmanager
def pillow_allowing(pixels: int) -> Iterator[None]:
    """Raise Pillow's own limit, which is global and below a modern camera's, only while we read."""
    global _readers, _pillow_limit
    with _lock:
        if _readers == 0:
            _pillow_limit = Image.MAX_IMAGE_PIXELS
        _readers += 1
        if Image.MAX_IMAGE_PIXELS is not None:
            Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, pixels)
    try:
        yield
    finally:
        with _lock:
            _readers -= 1
            if _readers == 0:
                Image.MAX_IMAGE_PIXELS = _pillow_limit
