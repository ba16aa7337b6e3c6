"""The frame of reference of boxes: the upright image, the pixels as stored, or a copy of another size."""

import os
from contextlib import ExitStack
from enum import StrEnum

import numpy as np
from PIL import ExifTags, Image

from detector.io.images import ImageSource, image_size, read_image
from detector.io.labels.draft import Edges
from detector.io.limits import pillow_allowing, pixel_limit


class LabelFrame(StrEnum):
    """What the labelling tool showed while the boxes were drawn."""

    UPRIGHT = "upright"
    STORED = "stored"
    RESIZED = "resized"


def upright_size(source: ImageSource) -> tuple[int, int]:
    if isinstance(source, str | os.PathLike):
        return image_size(source)
    if isinstance(source, Image.Image):
        return stored_size(source.size, exif_orientation(source))
    height, width = read_image(source).shape[:2]
    return width, height


def exif_orientation(source: ImageSource) -> int:
    """From 1, where the stored pixels are upright, to 8. From 5 on, width and height change places."""
    if isinstance(source, np.ndarray):
        return 1
    try:
        with pillow_allowing(pixel_limit()), ExitStack() as stack:
            image = source if isinstance(source, Image.Image) else stack.enter_context(Image.open(source))
            value = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        return int(value) if value in range(1, 9) else 1
    except Exception:  # as in `read_image`, damaged metadata means no turn
        return 1


def stored_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    """From the upright size, or the other way round."""
    return size[::-1] if orientation >= 5 else size


def turn_upright(edges: Edges, orientation: int, size: tuple[int, int]) -> Edges:
    """A box on the stored pixels, as it lies on the upright image of this size."""
    left, top, right, bottom = edges
    width, height = size
    if orientation >= 5:
        left, top, right, bottom = top, left, bottom, right
    if orientation in (2, 3, 6, 7):
        left, right = width - right, width - left
    if orientation in (3, 4, 7, 8):
        top, bottom = height - bottom, height - top
    return left, top, right, bottom
