"""Hiding detections in a copy of an image."""

import math

import numpy as np
from PIL import Image

from detector.io.images import ImageSource, read_image
from detector.scanning.detections import Detections

THRESHOLD_FACTOR = 0.2
"""A miss costs more than a false alarm here, so each class's threshold is multiplied by this."""

MARGIN = 0.2

_CELLS = 4  # a blurred region keeps only this many colours each way, whatever its size


def blur(
    image: ImageSource, detections: Detections, *, margin: float = MARGIN, solid: bool = False
) -> np.ndarray:
    """A copy of the image as an RGB array, with each box replaced by a smooth blend of a few mean colours.

    Args:
        margin: the share of a box's width and height that is added on each side.
        solid: fill with black instead.
    """
    pixels = read_image(image).copy()
    for left, top, right, bottom in detections.xyxy.tolist():
        across, down = margin * (right - left), margin * (bottom - top)
        rows = slice(max(0, math.floor(top - down)), max(0, math.ceil(bottom + down)))
        region = pixels[rows, max(0, math.floor(left - across)) : max(0, math.ceil(right + across))]
        if solid:
            region[:] = 0
        elif region.size:
            means = Image.fromarray(region).resize((_CELLS, _CELLS), Image.Resampling.BOX)
            region[:] = means.resize(region.shape[1::-1], Image.Resampling.BICUBIC)
    return pixels
