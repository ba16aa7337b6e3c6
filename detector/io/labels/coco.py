"""Reading COCO: `bbox` is left, top, width and height, and crowds are ignore boxes."""

from pathlib import Path
from typing import Any

from detector.io.labels.draft import (
    Draft,
    DraftBox,
    DraftImage,
    Edges,
    around_points,
    from_corner_and_size,
    recorded_size,
)
from detector.io.labels.values import fields, flag, identifier, items, number, quote, records, text


def read_coco(document: Any, path: Path) -> Draft | None:
    """None if the JSON document is something else."""
    document = fields(document)
    listed = records(document.get("images"))
    if not any("file_name" in image for image in listed) and not {"images", "annotations"} <= set(document):
        return None
    draft = Draft(path, "COCO")
    names = {
        identifier(kind.get("id")): text(kind.get("name")) for kind in records(document.get("categories"))
    }
    images: dict[str, DraftImage] = {}
    frames = set()
    for record in listed:
        key, image = identifier(record.get("id")), _image(record)
        if number(record.get("frame")) > 0 or (record.get("time") and "frame" in record):
            frames.add(key)
        elif images.setdefault(key, image) is not image:
            draft.report(
                f"{quote(image.references[0])} has the id {quote(key)} of an earlier image; skipped."
            )
    annotations = records(document.get("annotations"))
    draft.predicted = bool(annotations) and all("score" in annotation for annotation in annotations)
    for annotation in annotations:
        written = f"{quote(annotation.get('bbox'))} (annotation {quote(annotation.get('id'))})"
        key, category = identifier(annotation.get("image_id")), identifier(annotation.get("category_id"))
        if key in frames:
            continue
        if key not in images:
            draft.report(f"the box {written} is for the image id {quote(key)}, which is not listed; skipped.")
        elif names and category not in names:
            draft.report(
                f"the box {written} has the category {quote(category)}, which is not listed; skipped."
            )
        else:
            ignored = flag(annotation.get("iscrowd")) or flag(annotation.get("ignore"))
            images[key].boxes.append(
                DraftBox(names.get(category) or category, _edges(annotation), written, ignored)
            )
    if frames:
        draft.report(f"{len(frames)} entries are frames of a video or later pages, not image files; skipped.")
    draft.images = list(images.values())
    return draft


def _image(record: dict[str, Any]) -> DraftImage:
    return DraftImage(
        [text(record.get("file_name")), text(record.get("path"))],
        size=recorded_size(record.get("width"), record.get("height")),
        background=flag(record.get("background")),
        crop=flag(record.get("crop")),
        partial=not flag(record.get("done", True)),
        workbench=fields(record.get("workbench")),
    )


def _edges(annotation: dict[str, Any]) -> Edges:
    if box := annotation.get("bbox"):
        return from_corner_and_size(items(box))
    outline = [value for polygon in items(annotation.get("segmentation")) for value in items(polygon)]
    return around_points(outline[::2], outline[1::2])
