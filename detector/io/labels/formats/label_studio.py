"""Reading Label Studio's JSON, JSON-MIN and CSV exports, whose coordinates are percentages."""

import math
from pathlib import Path
from typing import Any

from detector.base.errors import DetectorError
from detector.io.images import IMAGE_SUFFIXES
from detector.io.labels.draft import (
    UNREADABLE,
    Draft,
    DraftBox,
    DraftImage,
    Edges,
    around_ellipse,
    around_points,
    around_turned,
    recorded_size,
)
from detector.io.labels.parsing import parse_json
from detector.io.labels.tables import find_table
from detector.io.labels.values import fields, flag, items, number, quote, records, text

_LABEL_KEYS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels")
_GEOMETRY = ("x", "y", "width", "height", "radiusx", "radiusy", "points", "rotation")


def read_label_studio(document: Any, path: Path) -> Draft | None:
    tasks = records(document if isinstance(document, list) else [document])
    if not any(_is_full(task) or _minimal_regions(task) for task in tasks):
        return None
    return _fill(Draft(path, "Label Studio"), tasks)


def read_label_studio_csv(content: str, path: Path) -> Draft | None:
    """JSON-MIN's tasks as rows, with the regions as JSON in a column that the user named."""
    if "original_width" not in content:
        return None
    draft = Draft(path, "Label Studio CSV")
    rows = find_table(content, {"id": ("annotationid", "id")}, {"id"}, draft)
    if rows is None:
        return None
    tasks = []
    for row in rows:
        try:
            cells = [parse_json(cell, path) if "original_width" in cell else cell for cell in row.whole]
        except DetectorError:
            draft.report(f"the regions of {row.written} are not valid JSON; skipped.")
        else:
            tasks.append({str(place): cell for place, cell in enumerate(cells)})
    return _fill(draft, tasks) if any(map(_minimal_regions, tasks)) else None


def _fill(draft: Draft, tasks: list[dict[str, Any]]) -> Draft:
    for task in tasks:
        address = _address(fields(task.get("data")) or task)
        regions = _full_regions(task, address, draft) if _is_full(task) else _minimal_regions(task)
        if regions is None:
            draft.report(f"the task for {quote(address)} has not been labelled; skipped.")
            continue
        sizes = (
            recorded_size(region.get("original_width"), region.get("original_height")) for region in regions
        )
        size = next(filter(None, sizes), None)
        boxes = [_box(region, size or (1.0, 1.0)) for region in regions]
        draft.images.append(DraftImage([address], boxes, size=size, fractions=True))
    return draft


def _is_full(task: dict[str, Any]) -> bool:
    return isinstance(task.get("data"), dict) and ("annotations" in task or "completions" in task)


def _address(data: dict[str, Any]) -> str:
    values = map(text, data.values())
    pictures = (value for value in values if any(suffix in value.lower() for suffix in IMAGE_SUFFIXES))
    return text(data.get("image")) or next(pictures, "")


def _minimal_regions(task: dict[str, Any]) -> list[dict[str, Any]]:
    return [region for value in task.values() for region in records(value) if "original_width" in region]


def _full_regions(task: dict[str, Any], name: str, draft: Draft) -> list[dict[str, Any]] | None:
    """The regions of the task's ground truth, or else of its last annotation."""
    annotations = records(task.get("annotations") or task.get("completions"))
    annotations = [annotation for annotation in annotations if not flag(annotation.get("was_cancelled"))]
    if not annotations:
        return None
    truths = [annotation for annotation in annotations if flag(annotation.get("ground_truth"))]
    if len(annotations) > 1 and not truths:
        draft.report(f"{quote(name)} has {len(annotations)} annotations; the last was used.")
    regions: dict[object, dict[str, Any]] = {}
    for index, result in enumerate(records((truths or annotations)[-1].get("result"))):
        # A shape and its class may be two results with one id.
        regions.setdefault(text(result.get("id")) or index, {}).update(result | fields(result.get("value")))
    return [region for region in regions.values() if {"x", "y", "points", "rle"} & set(region)]


def _box(region: dict[str, Any], size: tuple[float, float]) -> DraftBox:
    label = next((text(name) for key in _LABEL_KEYS for name in items(region.get(key))), "")
    width, height = size
    left, top, right, bottom = _pixel_edges(region, width / 100, height / 100)
    written = quote({key: region[key] for key in _GEOMETRY if key in region} or region.get("type"))
    return DraftBox(label, (left / width, top / height, right / width, bottom / height), written)


def _pixel_edges(region: dict[str, Any], across: float, down: float) -> Edges:
    """Shapes turn in pixels, not in percentages."""
    if "points" in region:
        points = [items(point) for point in items(region["points"])]
        if any(len(point) != 2 for point in points):
            return UNREADABLE
        return around_points([number(x) * across for x, _ in points], [number(y) * down for _, y in points])
    x, y = number(region.get("x")) * across, number(region.get("y")) * down
    degrees = number(region.get("rotation") or 0)
    if "radiusx" in region:
        radii = number(region["radiusx"]) * across, number(region.get("radiusy")) * down
        return around_ellipse((x, y), radii, math.radians(degrees))
    right, bottom = x + number(region.get("width")) * across, y + number(region.get("height")) * down
    return around_turned((x, y, right, bottom), degrees, pivot=(x, y))
