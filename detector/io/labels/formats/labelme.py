"""Reading LabelMe: a JSON file for each image, which may hold the image too."""

import math
from pathlib import Path
from typing import Any

from detector.io.labels.draft import (
    IGNORE_ATTRIBUTES,
    UNREADABLE,
    Draft,
    DraftBox,
    DraftImage,
    Edges,
    around_ellipse,
    around_points,
    join_groups,
    recorded_size,
)
from detector.io.labels.paths import own_references
from detector.io.labels.values import fields, flag, identifier, items, number, quote, records, text

_IGNORE = "__ignore__"


def read_labelme(document: Any, path: Path) -> Draft | None:
    document = fields(document)
    if "shapes" not in document or not {"imagepath", "imagedata"} & set(document):
        return None
    image = DraftImage(
        own_references(path, text(document.get("imagepath"))),
        _boxes(records(document["shapes"])),
        size=recorded_size(document.get("imagewidth"), document.get("imageheight")),
        embedded=text(document.get("imagedata")),
    )
    return Draft(path, "LabelMe", [image], per_image=True)


def _boxes(shapes: list[dict[str, Any]]) -> list[DraftBox]:
    """`_background_` cuts holes in other shapes, and a point in a group is an object's keypoint."""
    shapes = [
        shape
        for shape in shapes
        if text(shape.get("label")) != "_background_"
        and not (_group(shape) and text(shape.get("shape_type")) == "point")
    ]
    return join_groups(list(map(_box, shapes)), list(map(_group, shapes)))


def _group(shape: dict[str, Any]) -> str:
    return "" if text(shape.get("label")) == _IGNORE else identifier(shape.get("group_id"))


def _box(shape: dict[str, Any]) -> DraftBox:
    label, written = text(shape.get("label")), quote(shape.get("points"))
    if label == _IGNORE:
        return DraftBox("", _edges(shape), written, ignored=True)
    marks = fields(shape.get("flags"))
    is_ignored = any(flag(marks.get(name)) for name in IGNORE_ATTRIBUTES)
    is_difficult = flag(shape.get("difficult")) or flag(marks.get("difficult"))
    return DraftBox(label, _edges(shape), written, is_ignored, is_difficult)


def _edges(shape: dict[str, Any]) -> Edges:
    points = [[number(value) for value in items(point)] for point in items(shape.get("points"))]
    if any(len(point) != 2 for point in points):
        return UNREADABLE
    if text(shape.get("shape_type")).lower() == "circle" and len(points) == 2:
        radius = math.dist(*points)
        return around_ellipse((points[0][0], points[0][1]), (radius, radius))
    return around_points([x for x, _ in points], [y for _, y in points])
