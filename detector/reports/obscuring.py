"""Hiding detections in a copy of an image."""

import math

import numpy as np
from PIL import Image

from detector.scanning.detections import Detections

THRESHOLD_FACTOR = 0.2
"""A miss costs more than a false alarm here, so each class's threshold is multiplied by this."""

MARGIN = 0.2
"""The share of a box's width and height that is added on each side."""

_CELLS = 4  # a blurred region keeps only this many colours each way, whatever its size


def obscure(rgb: np.ndarray, found: Detections, margin: float = MARGIN, solid: bool = False) -> Image.Image:
    """Replace each box and its margin by a smooth blend of a few of its mean colours, or by black."""
    image = Image.fromarray(rgb)
    for left, top, right, bottom in found.xyxy.tolist():
        across, down = margin * (right - left), margin * (bottom - top)
        x, y = max(0, math.floor(left - across)), max(0, math.floor(top - down))
        region = (
            x,
            y,
            min(image.width, math.ceil(right + across)),
            min(image.height, math.ceil(bottom + down)),
        )
        size = (region[2] - x, region[3] - y)
        if min(size) <= 0:
            continue
        if solid:
            image.paste((0, 0, 0), region)
        else:
            means = image.resize((_CELLS, _CELLS), Image.Resampling.BOX, region)
            image.paste(means.resize(size, Image.Resampling.BICUBIC), region)
    return image
