"""Animated GIF, WebP and PNG files, read and written a frame at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence

from detector.io.copies import Append, encode_image
from detector.io.files import suffix_of
from detector.io.images import FORMATS, read_image
from detector.io.limits import over_limit, pixel_limit
from detector.io.picture import Frame, Picture
from detector.io.unreadable import UnreadableError, explained, require_readable

_FORMATS = ["GIF", "WEBP", "PNG"]
_SUFFIXES = {suffix for name in _FORMATS for suffix in FORMATS[name]}
_DEFAULT_MILLISECONDS = 100  # what browsers show a frame for if it asks for 10 or less


def is_animation(path: str) -> bool:
    if suffix_of(path) not in _SUFFIXES:
        return False
    try:
        with open_animation(path) as animation:
            return animation.is_animated
    except UnreadableError:
        return False  # it is read as a still image, which says what is wrong


class Animation:
    """An open file. Its attributes are those of a `Video`."""

    length = 0

    def __init__(self, path: str, image: Image.Image, max_pixels: int) -> None:
        self._path, self._image, self._max_pixels = path, image, max_pixels
        self.is_animated = getattr(image, "is_animated", False)
        self.format, self.loops = str(image.format), image.info.get("loop")
        self.position, self.end = 0, 0.0

    def frames(self, every: int = 1, start: int = 0) -> Iterator[Frame]:
        with explained(self._path):
            for image in ImageSequence.Iterator(self._image):
                if image.width * image.height > self._max_pixels:
                    raise UnreadableError(self._path, over_limit(self._max_pixels, image.size))
                image.load()  # a WebP frame has no duration until then
                time, asked = self.end, image.info.get("duration", 0)
                self.end += (asked if asked > 10 else _DEFAULT_MILLISECONDS) / 1000
                if self.position >= start and self.position % every == 0:
                    rgb = read_image(image)
                    yield Frame(
                        self.position, time, Picture(rgb, rgb.shape[1], rgb.shape[0], format=self.format)
                    )
                self.position += 1


@contextmanager
def open_animation(path: str, max_pixels: int | None = None) -> Iterator[Animation]:
    require_readable(path)
    with explained(path):
        image = Image.open(path, formats=_FORMATS)
    with image:
        with explained(path):
            animation = Animation(path, image, pixel_limit(max_pixels))
        yield animation


@contextmanager
def writing_animation(path: Path, like: Animation) -> Iterator[Append]:
    """A function that appends a frame. Pillow writes an animation in one go, so all wait in memory."""
    images: list[Image.Image] = []
    times: list[float] = []

    def append(rgb: np.ndarray, time: float) -> None:
        image = Image.fromarray(rgb)
        images.append(image.quantize() if like.format == "GIF" else image)
        times.append(time)

    yield append
    durations = [round(1000 * (stop - start)) for start, stop in pairwise([*times, like.end])]
    loops = {} if like.loops is None else {"loop": like.loops}
    path.write_bytes(
        encode_image(
            images[0], like.format, save_all=True, append_images=images[1:], duration=durations, **loops
        )
    )
