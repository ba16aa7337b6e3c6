"""Reading COCO: `bbox` is left, top, width and height, and crowds are ignore boxes."""

from pathlib import Path
from typing import Any

from detector.base.errors import DetectorError
from detector.io.labels.draft import (
    IGNORE_ATTRIBUTES,
    Draft,
    DraftBox,
    DraftImage,
    Edges,
    around_points,
    around_turned,
    from_corner_and_size,
    recorded_size,
)
from detector.io.labels.values import fields, flag, identifier, items, number, quote, records, text

COCO_DESCRIPTION = "Model-labelled by kernel-detector"
_OTHER_TASKS = ("captions", "person_keypoints", "stuff", "panoptic")


def is_overshadowed(path: Path, instances: set[Path]) -> bool:
    """Whether it is one of the files that COCO ships beside the boxes in these `instances_*.json`."""
    if path.name.startswith("image_info"):
        return any(other.parent == path.parent for other in instances)
    tasks = (task for task in _OTHER_TASKS if path.name.startswith(f"{task}_"))
    return any(path.with_name(path.name.replace(task, "instances", 1)) in instances for task in tasks)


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
    draft.classes = list(names.values())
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
    if annotations and not any({"bbox", "segmentation"} & set(annotation) for annotation in annotations):
        raise DetectorError(f"{path} is COCO, but its annotations have no boxes.")
    if masks := _masks_marked_as_crowds(annotations):
        draft.report(f"{len(masks)} masks have iscrowd, as CVAT gives every mask; they were read as objects.")
        for annotation in masks:
            annotation["iscrowd"] = False
    is_ours = text(fields(document.get("info")).get("description")) == COCO_DESCRIPTION
    draft.predicted = all("score" in annotation for annotation in annotations) if annotations else is_ours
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
            images[key].boxes.append(_box(annotation, names.get(category) or category, written))
    if frames:
        draft.report(f"{len(frames)} entries are frames of a video or later pages, not image files; skipped.")
    draft.images = list(images.values())
    return draft


def _image(record: dict[str, Any]) -> DraftImage:
    name, path = text(record.get("file_name")), text(record.get("path"))
    return DraftImage(
        [path, name] if path.startswith("../") else [name, path],
        size=recorded_size(record.get("width"), record.get("height")),
        background=flag(record.get("background")),
        crop=flag(record.get("crop")),
        partial=not flag(record.get("done", True)),
        workbench=fields(record.get("workbench")),
    )


def _masks_marked_as_crowds(annotations: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """CVAT's annotations are known by their `occluded` attribute. No true set has nothing but crowds."""
    masks = [one for one in annotations if flag(one.get("iscrowd")) and fields(one.get("segmentation"))]
    if len(masks) == len(annotations) > 1:
        return masks
    return [mask for mask in masks if "occluded" in fields(mask.get("attributes"))]


def _box(annotation: dict[str, Any], label: str, written: str) -> DraftBox:
    attributes = fields(annotation.get("attributes"))
    is_marked = flag(annotation.get("iscrowd")) or flag(annotation.get("ignore"))
    is_difficult = flag(attributes.get("difficult")) or (is_marked and flag(annotation.get("difficult")))
    is_ignored = is_marked or is_difficult or any(flag(attributes.get(name)) for name in IGNORE_ATTRIBUTES)
    return DraftBox(label, _edges(annotation, attributes), written, is_ignored, is_difficult)


def _edges(annotation: dict[str, Any], attributes: dict[str, Any]) -> Edges:
    """CVAT writes a turned box unturned, with its rotation. An outline is written as it lies."""
    if box := annotation.get("bbox"):
        degrees = 0 if annotation.get("segmentation") else number(attributes.get("rotation") or 0)
        return around_turned(from_corner_and_size(items(box)), degrees)
    outline = [value for polygon in items(annotation.get("segmentation")) for value in items(polygon)]
    return around_points(outline[::2], outline[1::2])
