"""Boxes and their labels, drawn on a copy of an image."""

import functools
import zlib
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from detector.scanning.detections import Detections
from detector.tracking.regions import Line, Zone

# Light colours, on which black text can be read.
_COLOURS = ("#ffd60a", "#4cc9f0", "#57e389", "#ff8fab", "#ff9f1c", "#c8a2ff", "#2ee6d6", "#f1f1f1")
_REGION_COLOUR = "#ff2d55"
_SMALLEST_TEXT = 11


def draw(
    rgb: np.ndarray, found: Detections, labels: tuple[str, ...] = (), regions: Sequence[Line | Zone] = ()
) -> Image.Image:
    """Outline each detection, and name it where the box is large enough not to be buried by that.

    Args:
        labels: the model's classes, whose order gives each its colour. A track has a colour of its own.
        regions: the lines and zones at which tracks are counted.
    """
    image = Image.fromarray(rgb)
    canvas = ImageDraw.Draw(image)
    longest_side = max(image.size)
    for region in regions:
        points = (
            [region.start, region.end] if isinstance(region, Line) else [*region.corners, region.corners[0]]
        )
        canvas.line(points, _REGION_COLOUR, max(2, round(longest_side / 300)))
        corner = np.clip(points[0], 4, (image.width - 50, image.height - 20)).tolist()
        canvas.text(
            corner, region.name, "white", _font(_SMALLEST_TEXT + 2), stroke_width=2, stroke_fill="black"
        )
    for index in reversed(range(len(found))):  # the best ends on top
        (left, top, right, bottom), label = found.xyxy[index].tolist(), str(found.labels[index])
        track = -1 if found.tracks is None else int(found.tracks[index])
        number = labels.index(label) if label in labels else zlib.crc32(ascii(label).encode())
        colour = _COLOURS[(number if track < 0 else track) % len(_COLOURS)]
        extent = max(right - left, bottom - top)
        stroke = max(1, round(min(max(2, longest_side / 300), extent / 16)))
        canvas.rectangle(
            (left, top, max(left, right - 1), max(top, bottom - 1)), outline=colour, width=stroke
        )
        if found.landmarks is not None and np.isfinite(found.landmarks[index]).all():
            for point in found.landmarks[index].tolist():
                canvas.circle(point, max(0.5, min(stroke, extent / 40)), colour)
        size = round(min(max(_SMALLEST_TEXT + 2, longest_side / 45), extent / 2.5))
        name = " ".join(label.split())[:40]
        text = f"{name} {found.scores[index]:.2f}" if track < 0 else f"{name} #{track}"
        if size < _SMALLEST_TEXT:  # an id is worth showing on the smallest box
            size, text = _SMALLEST_TEXT, "" if track < 0 else str(track)
        if text:
            width, height = canvas.textlength(text, _font(size)) + size / 2, size * 1.3
            x, y = max(0, min(left, image.width - width)), top - height if top >= height else top
            canvas.rectangle((x, y, x + width, y + height), fill=colour)
            canvas.text((x + width / 2, y + height / 2), text, "black", _font(size), anchor="mm")
    return image


@functools.lru_cache(maxsize=64)
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
