"""What the readers of image files give."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright image, page or frame.

    Attributes:
        pixels: (rows, columns, 3) uint8, `reduction` times smaller each way than `width` and `height`.
        format: Pillow's name for the file's format; a video frame has none.
        profile: the ICC profile of these colours, if the file has one.
        aspect: a pixel's width over its height, which some videos have other than 1.
    """

    pixels: np.ndarray
    width: int
    height: int
    reduction: int = 1
    format: str | None = None
    profile: bytes | None = None
    aspect: float = 1.0


class Frame(NamedTuple):
    """A picture of a video or an animation, with its number from 0 and its time in seconds."""

    number: int
    time: float
    picture: Picture


class ImageFile(Protocol):
    """An open image file. Only a TIFF has more than one page; an animation counts as its first frame."""

    def size(self) -> tuple[int, int]:
        """The upright width and height."""

    def pages(self) -> list[int]:
        """The pages to read, without thumbnails."""

    def read(self, page: int = 0, scale: float = 1.0) -> Picture:
        """One page, once. It may come reduced in size, but to no less than `scale`."""
