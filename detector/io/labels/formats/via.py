"""Reading the VGG Image Annotator's JSON and CSV, versions 1 and 2."""

from collections import Counter
from pathlib import Path
from typing import Any

from detector.base.errors import DetectorError
from detector.io.labels.draft import (
    Draft,
    DraftBox,
    DraftImage,
    Edges,
    around_ellipse,
    around_points,
    from_corner_and_size,
)
from detector.io.labels.parsing import parse_json
from detector.io.labels.tables import find_table
from detector.io.labels.values import fields, flag, items, number, quote, records, text

_CLASS_ATTRIBUTES = ("label", "labels", "class", "classes", "category", "type", "name", "object")
_COLUMNS = {"file": ("filename",), "shape": ("regionshapeattributes",), "attributes": ("regionattributes",)}

Region = tuple[dict[str, Any], dict[str, Any]]  # its shape, and the user's attributes


def read_via_json(document: Any, path: Path) -> Draft | None:
    top = fields(document)
    if {"project", "file", "view", "metadata"} <= set(top):
        raise DetectorError(f"{path} is a project of VIA 3; only the files of VIA 1 and 2 can be read.")
    listing = top.get("_via_img_metadata", document)
    entries = [entry for entry in _members(listing) if {"filename", "regions"} <= set(entry)]
    if not entries:
        return None
    regions: dict[str, list[Region]] = {}
    for entry in entries:
        regions.setdefault(text(entry["filename"]), []).extend(
            (fields(region.get("shape_attributes")), fields(region.get("region_attributes")))
            for region in _members(entry["regions"])
        )
    return _fill(Draft(path, "VIA JSON"), regions)


def read_via_csv(content: str, path: Path) -> Draft | None:
    draft = Draft(path, "VIA CSV")
    rows = find_table(content, _COLUMNS, {"file", "shape"}, draft)
    if rows is None:
        return None
    regions: dict[str, list[Region]] = {}
    for row in rows:
        of_image = regions.setdefault(row.cells["file"], [])
        try:
            shape, attributes = (
                fields(parse_json(row.cells.get(name) or "{}", path)) for name in ("shape", "attributes")
            )
        except DetectorError:
            draft.report(f"the region {row.written} is not valid JSON; skipped.")
            continue
        if shape:  # an image without regions has a row with an empty one
            of_image.append((shape, attributes))
    return _fill(draft, regions)


def _members(collection: object) -> list[dict[str, Any]]:
    """Version 1 has maps where version 2 has lists."""
    return records(list(collection.values()) if isinstance(collection, dict) else collection)


def _fill(draft: Draft, regions: dict[str, list[Region]]) -> Draft:
    key = _class_attribute([attributes for of_image in regions.values() for _, attributes in of_image], draft)
    for name, of_image in regions.items():
        boxes = [DraftBox(_choice(own.get(key)), _edges(shape), quote(shape)) for shape, own in of_image]
        draft.images.append(DraftImage([name], boxes))
    return draft


def _class_attribute(attributes: list[dict[str, Any]], draft: Draft) -> str:
    """Users name the attribute themselves. Take one with a usual name, or else the one most filled in."""
    uses = Counter(key for own in attributes for key, value in own.items() if _choice(value))
    key = next((key for key in _CLASS_ATTRIBUTES if key in uses), None) or max(
        uses, key=uses.__getitem__, default=""
    )
    if len(uses) > 1:
        draft.report(f"of the region attributes {quote(sorted(uses))}, {quote(key)} was taken as the class.")
    return key


def _choice(value: object) -> str:
    """A text's content, or a group of check boxes' first ticked one."""
    if isinstance(value, dict):
        return next((name for name, ticked in value.items() if flag(ticked)), "")
    return text(value)


def _edges(shape: dict[str, Any]) -> Edges:
    kind = text(shape.get("name")).lower()
    if "width" in shape:
        return from_corner_and_size([shape.get(name) for name in ("x", "y", "width", "height")])
    if kind in ("circle", "ellipse", "point"):
        radius = shape.get("r", 0 if kind == "point" else None)
        centre = number(shape.get("cx")), number(shape.get("cy"))
        radii = number(shape.get("rx", radius)), number(shape.get("ry", radius))
        return around_ellipse(centre, radii, number(shape.get("theta", 0)))
    return around_points(items(shape.get("all_points_x")), items(shape.get("all_points_y")))
