"""Reading LabelMe: a JSON file for each image, which may hold the image too."""

import math
from pathlib import Path
from typing import Any

from detector.io.labels.draft import (
    UNREADABLE,
    Draft,
    DraftBox,
    DraftImage,
    Edges,
    around_ellipse,
    around_points,
    recorded_size,
)
from detector.io.labels.locating import own_references
from detector.io.labels.values import fields, flag, items, number, quote, records, text


def read_labelme(document: Any, path: Path) -> Draft | None:
    document = fields(document)
    if "shapes" not in document or not {"imagepath", "imagedata"} & set(document):
        return None
    image = DraftImage(
        own_references(path, text(document.get("imagepath"))),
        [_box(shape) for shape in records(document["shapes"])],
        size=recorded_size(document.get("imagewidth"), document.get("imageheight")),
        embedded=text(document.get("imagedata")),
    )
    return Draft(path, "LabelMe", [image], per_image=True)


def _box(shape: dict[str, Any]) -> DraftBox:
    label = text(shape.get("label"))
    ignored = flag(shape.get("difficult")) or flag(fields(shape.get("flags")).get("difficult"))
    return DraftBox(label, _edges(shape), quote(shape.get("points")), ignored)


def _edges(shape: dict[str, Any]) -> Edges:
    points = [[number(value) for value in items(point)] for point in items(shape.get("points"))]
    if any(len(point) != 2 for point in points):
        return UNREADABLE
    if text(shape.get("shape_type")).lower() == "circle" and len(points) == 2:
        radius = math.dist(*points)
        return around_ellipse((points[0][0], points[0][1]), (radius, radius))
    return around_points([x for x, _ in points], [y for _, y in points])
