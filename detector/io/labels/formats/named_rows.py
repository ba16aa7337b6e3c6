"""Text files for one image, whose rows have a class's name and pixels: KITTI, DOTA and the OID toolkit."""

import math
import re

from detector.io.labels.draft import UNREADABLE, DraftBox, around_points, from_corners
from detector.io.labels.values import content_lines, number, quote

_KITTI_COUNTS = (7, 14, 15)  # of numbers: up to the box, with the 3D box too, and with a score
_DOTA_ROW = re.compile(r"((?:[-+]?[\d.][\d.,eE+-]*\s+){8})(?![-+\d.,eE]+(?:\s|$))(\S.*?)(?:\s([012]))?")
_DOTA_HEADERS = ("imagesource", "gsd", "acquisition")


def is_kitti_row(line: str) -> bool:
    """Truncation, occlusion and angle come before the corners."""
    _, values = _split(line)
    return len(values) in _KITTI_COUNTS and values[1] in range(-1, 4) and _are_corners(values[3:7])


def is_corner_row(line: str) -> bool:
    name, values = _split(line)
    return math.isnan(number(name)) and len(values) == 4 and _are_corners(values)


def is_dota_row(line: str) -> bool:
    """Four corners, a name, and whether the object is difficult."""
    return bool(_DOTA_ROW.fullmatch(line))


def dota_boxes(content: str) -> list[DraftBox]:
    boxes = []
    for place, line in content_lines(content):
        written = f'"{quote(line)}" (line {place})'
        if row := _DOTA_ROW.fullmatch(line):
            values = row[1].split()
            edges = around_points(values[::2], values[1::2])
            boxes.append(DraftBox(row[2].strip(), edges, written, difficult=row[3] in ("1", "2")))
        elif not line.lower().strip("'\"").startswith(_DOTA_HEADERS):
            boxes.append(DraftBox("", UNREADABLE, written))
    return boxes


def kitti_boxes(content: str) -> list[DraftBox]:
    """`DontCare` marks a region in which objects of any class have no box."""
    boxes = _boxes(content, first_corner=3, counts=_KITTI_COUNTS)
    for box in boxes:
        if box.label.lower() == "dontcare":
            box.label, box.ignored = "", True
    return boxes


def corner_boxes(content: str) -> list[DraftBox]:
    return _boxes(content, first_corner=0, counts=(4,))


def _boxes(content: str, first_corner: int, counts: tuple[int, ...]) -> list[DraftBox]:
    boxes = []
    for place, line in content_lines(content):
        name, values = _split(line)
        edges = from_corners(values[first_corner:][:4]) if len(values) in counts else UNREADABLE
        boxes.append(DraftBox(name, edges, f'"{quote(line)}" (line {place})'))
    return boxes


def _split(line: str) -> tuple[str, list[float]]:
    """The name, which may have several words, and the numbers that end the line."""
    words = line.split()
    values = [number(word) for word in words]
    end = 1 + max((place for place, value in enumerate(values) if math.isnan(value)), default=0)
    return " ".join(words[:end]), values[end:]


def _are_corners(values: list[float]) -> bool:
    """In pixels, unlike YOLO's fractions."""
    left, top, right, bottom = values
    return left < right and top < bottom and min(right, bottom) > 2
