"""Reading YOLO: a text file for each image, with rows of class, centre and size as fractions of the image."""

import math
from collections.abc import Iterator

from detector.io.labels.draft import UNREADABLE, DraftBox, Edges
from detector.io.labels.formats.yolo_config import YoloConfig
from detector.io.labels.formats.yolo_layouts import Layout
from detector.io.labels.values import content_lines, number, quote, split_numbers

FORMAT = "YOLO"


def has_yolo_rows(content: str) -> bool:
    return any(_are_numbers(row[:5]) for row in _long_rows(content))


def may_be_yolo(content: str) -> bool:
    """An empty file is YOLO too, and some tools write a class's name in place of its number."""
    return not content_lines(content[:10_000]) or any(_are_numbers(row[1:5]) for row in _long_rows(content))


def _long_rows(content: str) -> Iterator[list[str]]:
    rows = (split_numbers(line) for _, line in content_lines(content[:10_000]))
    return (row for row in rows if len(row) >= 5)


def _are_numbers(values: list[str]) -> bool:
    return not any(math.isnan(number(value)) for value in values)


def yolo_boxes(content: str, layout: Layout, config: YoloConfig | None) -> tuple[list[DraftBox], list[str]]:
    """One file's boxes, and what is wrong with them."""
    names = config.names if config else {}
    boxes: dict[tuple[str, Edges, float], DraftBox] = {}
    faults = []
    for place, line in content_lines(content):
        index, *values = split_numbers(line) or [""]
        written = f'"{quote(line)}" (line {place})'
        edges, degrees = layout.box([number(value) for value in values])
        if number(index).is_integer():
            index = str(int(number(index)))
        elif not math.isnan(number(index)):
            edges = UNREADABLE  # the class is missing, and the other values have moved up
        if config and names and index not in names and index not in names.values() and edges != UNREADABLE:
            faults.append(f"the box {written} has a class that {config.file.name} does not name.")
        key = (index if edges != UNREADABLE else written, edges, degrees)
        if key in boxes:
            faults.append(f"the box {written} is a duplicate; skipped.")
        else:
            boxes[key] = DraftBox(names.get(index, index), edges, written, degrees=degrees)
    return list(boxes.values()), faults
