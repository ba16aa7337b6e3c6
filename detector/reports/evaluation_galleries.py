"""Small pictures of mistakes, with their surroundings."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw

from detector.evaluation.mistakes import Mistake
from detector.io.dataset import LabelledImage
from detector.reports.page import image_uri

LABEL_COLOUR, DETECTION_COLOUR = "#22e06a", "#ff3df2"
_SIDE = 224
_CONTEXT = 1.7  # a tile's side, in longer sides of the box
_LEAST_CONTEXT = 48  # pixels, so that a tiny box is not just a blur


def draw_tiles(false_alarms: Iterable[Mistake], misses: Iterable[Mistake]) -> dict[Mistake, str]:
    """A data URI for each mistake. Every image is decoded once."""
    by_image: dict[LabelledImage, list[tuple[Mistake, str, str]]] = defaultdict(list)
    for mistake in false_alarms:
        by_image[mistake.image].append((mistake, DETECTION_COLOUR, LABEL_COLOUR))
    for mistake in misses:
        by_image[mistake.image].append((mistake, LABEL_COLOUR, DETECTION_COLOUR))
    tiles = {}
    for image, mistakes in by_image.items():
        picture = Image.fromarray(image.read())
        for mistake, colour, nearby_colour in mistakes:
            tiles[mistake] = image_uri(np.asarray(_tile(picture, mistake, colour, nearby_colour)))
    return tiles


def _tile(picture: Image.Image, mistake: Mistake, colour: str, nearby_colour: str) -> Image.Image:
    start, end, size = mistake.xyxy[:2], mistake.xyxy[2:], np.array(picture.size)
    side = max(min(max(end - start) * _CONTEXT, max(size)), max(end - start), _LEAST_CONTEXT)
    # Slide the view to stay on the image; where it is the larger, centre the image in it.
    corner = np.where(
        side < size, np.clip((start + end - side) / 2, 0, np.maximum(size - side, 0)), (size - side) / 2
    )
    left, top = corner.round().astype(int).tolist()
    side = round(side)
    tile = picture.crop((left, top, left + side, top + side)).resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)
    canvas = ImageDraw.Draw(tile)
    boxes = (np.vstack([mistake.nearby, mistake.xyxy]) - [left, top, left, top]) * (_SIDE / side)
    for box in boxes[:-1][(boxes[:-1, 2:] > 0).all(1) & (boxes[:-1, :2] < _SIDE).all(1)]:
        canvas.rectangle(box.tolist(), outline=nearby_colour, width=2)
    canvas.rectangle(boxes[-1].tolist(), outline=colour, width=4)
    return tile
