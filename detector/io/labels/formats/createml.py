"""Reading CreateML's JSON, whose `x` and `y` are a box's centre. labelImg writes one file for each image."""

from pathlib import Path, PureWindowsPath
from typing import Any

from detector.io.labels.draft import Draft, DraftBox, DraftImage, from_centre_and_size
from detector.io.labels.values import fields, quote, records, text


def read_createml(document: Any, path: Path) -> Draft | None:
    entries = [
        (text(entry.get("image") or entry.get("imagefilename")), records(shapes))
        for entry in records(document)
        if isinstance(shapes := entry.get("annotations", entry.get("annotation")), list)
    ]
    shapes = [shape for _, of_image in entries for shape in of_image]
    if not any(name for name, _ in entries) or (shapes and not any("coordinates" in one for one in shapes)):
        return None
    images = [DraftImage([name], list(map(_box, of_image))) for name, of_image in entries]
    per_image = len(entries) == 1 and PureWindowsPath(entries[0][0]).stem == path.stem
    return Draft(path, "CreateML", images, per_image=per_image)


def _box(shape: dict[str, Any]) -> DraftBox:
    place = fields(shape.get("coordinates"))
    edges = from_centre_and_size([place.get(name) for name in ("x", "y", "width", "height")])
    return DraftBox(text(shape.get("label")), edges, quote(place))
