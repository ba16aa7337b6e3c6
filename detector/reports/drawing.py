"""Boxes and their labels, drawn on a copy of an image."""

import functools
import zlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from detector.base.errors import InvalidValueError
from detector.io.images import ImageSource, read_image
from detector.scanning.detections import Detections
from detector.tracking.regions import Region

# Light colours, on which black text can be read.
_COLOURS = ("#ffd60a", "#4cc9f0", "#57e389", "#ff8fab", "#ff9f1c", "#c8a2ff", "#2ee6d6", "#f1f1f1")
_REGION_COLOUR = "#ff2d55"
_SMALLEST_TEXT = 11


def draw(image: ImageSource, detections: Detections, *, regions: Sequence[Region] = ()) -> np.ndarray:
    """A copy of the image as an RGB array, with each detection outlined, and named where it is large enough.

    Args:
        regions: lines and zones to show too.
    """
    copy, found = Image.fromarray(read_image(image)), detections
    canvas = ImageDraw.Draw(copy)
    longest_side = max(copy.size)
    for region in regions:
        with suppress(InvalidValueError):  # a photo among the videos may be too small for it
            points = region.points(*copy.size)
            canvas.line([*points, points[0]], _REGION_COLOUR, max(2, round(longest_side / 300)))
            corner = np.clip(points[0], 4, (copy.width - 50, copy.height - 20)).tolist()
            canvas.text(
                corner, region.name, "white", _font(_SMALLEST_TEXT + 2), stroke_width=2, stroke_fill="black"
            )
    for index in reversed(range(len(found))):  # the best ends on top
        (left, top, right, bottom), label = found.xyxy[index].tolist(), str(found.labels[index])
        track = -1 if found.tracks is None else int(found.tracks[index])
        number = found.classes.index(label) if label in found.classes else zlib.crc32(ascii(label).encode())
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
            x, y = max(0, min(left, copy.width - width)), top - height if top >= height else top
            canvas.rectangle((x, y, x + width, y + height), fill=colour)
            canvas.text((x + width / 2, y + height / 2), text, "black", _font(size), anchor="mm")
    return np.array(copy)


@functools.lru_cache(maxsize=64)
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
