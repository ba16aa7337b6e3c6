"""The frame of reference of boxes: the upright image, the pixels as stored, or a copy of another size."""

import io
import os
from enum import StrEnum

import numpy as np
from PIL import Image

from detector.io.images import ImageSource, image_size, read_image
from detector.io.labels.draft import Edges
from detector.io.limits import pillow_allowing, pixel_limit
from detector.io.orientation import pending_orientation, recorded_orientation, turned_size


class LabelFrame(StrEnum):
    """What the labelling tool showed while the boxes were drawn."""

    UPRIGHT = "upright"
    STORED = "stored"
    RESIZED = "resized"


def upright_size(source: ImageSource) -> tuple[int, int]:
    if isinstance(source, str | os.PathLike):
        return image_size(source)
    if isinstance(source, Image.Image):
        return turned_size(source.size, pending_orientation(source))
    height, width = read_image(source).shape[:2]
    return width, height


def exif_orientation(source: ImageSource) -> int:
    """From 1, where the stored pixels are upright, to 8. From 5 on, width and height change places."""
    if isinstance(source, np.ndarray):
        return 1
    if isinstance(source, Image.Image):
        return recorded_orientation(source) if source.format else pending_orientation(source)
    try:
        file = io.BytesIO(source) if isinstance(source, bytes) else source
        with pillow_allowing(pixel_limit()), Image.open(file) as image:
            return recorded_orientation(image)
    except Exception:  # `read_image` says what is wrong with it
        return 1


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
