"""Boxes and their labels, drawn on a copy of an image."""

import functools
import zlib

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from detector.scanning.detections import Detections

# Light colours, on which black text can be read.
_COLOURS = ("#ffd60a", "#4cc9f0", "#57e389", "#ff8fab", "#ff9f1c", "#c8a2ff", "#2ee6d6", "#f1f1f1")
_SMALLEST_TEXT = 11


def draw(rgb: np.ndarray, found: Detections, labels: tuple[str, ...] = ()) -> Image.Image:
    """Outline each detection, and name it where the box is large enough not to be buried by that.

    Args:
        labels: the model's classes, whose order gives each its colour.
    """
    image = Image.fromarray(rgb)
    canvas = ImageDraw.Draw(image)
    longest_side = max(image.size)
    rows = list(zip(found.xyxy.tolist(), found.scores.tolist(), found.labels.tolist(), strict=True))
    for (left, top, right, bottom), score, label in reversed(rows):  # the best ends on top
        number = labels.index(label) if label in labels else zlib.crc32(ascii(label).encode())
        colour = _COLOURS[number % len(_COLOURS)]
        extent = max(right - left, bottom - top)
        stroke = max(1, round(min(max(2, longest_side / 300), extent / 16)))
        canvas.rectangle(
            (left, top, max(left, right - 1), max(top, bottom - 1)), outline=colour, width=stroke
        )
        size = round(min(max(_SMALLEST_TEXT + 2, longest_side / 45), extent / 2.5))
        if size >= _SMALLEST_TEXT:
            text = f"{' '.join(label.split())[:40]} {score:.2f}"
            width, height = canvas.textlength(text, _font(size)) + size / 2, size * 1.3
            x, y = max(0, min(left, image.width - width)), top - height if top >= height else top
            canvas.rectangle((x, y, x + width, y + height), fill=colour)
            canvas.text((x + width / 2, y + height / 2), text, "black", _font(size), anchor="mm")
    return image


@functools.lru_cache(maxsize=64)
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
