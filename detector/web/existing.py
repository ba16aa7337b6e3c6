"""Labels that were in the folder before the workbench. They are only ever read."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from detector.base.errors import DetectorError
from detector.io.dataset import UNNAMED, Dataset
from detector.io.images import ImageSource, image_size
from detector.io.labels.assembling import assemble
from detector.io.labels.discovery import discover
from detector.io.labels.draft import Draft
from detector.io.labels.frames import LabelFrame
from detector.io.labels.locating import lies_in, relative_name
from detector.web.entries import Entry, Labels, identified


@dataclass
class Existing:
    """Entries by image name, the formats that they came in, and what was wrong with them."""

    entries: dict[str, Entry] = field(default_factory=dict)
    formats: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def read_existing(folder: Path, own_file: Path, frame: LabelFrame | None = None) -> Existing:
    """Whatever `detector train` would find, apart from the workbench's own file and a model's detections."""
    try:
        found = discover(folder)
    except DetectorError as error:
        return Existing(problems=[str(error)])
    found.drafts = [draft for draft in found.drafts if draft.file != own_file and _is_labels(draft)]
    found.images = []  # images without labels are what the user came for, and no problem
    dataset = assemble(found, purpose="all", frame=frame, unnamed=UNNAMED, keep_duplicates=False)
    entries = {
        # Labels that needed a frame are no plain copy: without it, their own file would say something else.
        relative_name(source, folder): replace(entry, imported=frame is None)
        for source, entry in _entries(dataset)
        if isinstance(source, Path) and lies_in(source, folder)
    }
    return Existing(entries, list(dataset.origins), found.problems + dataset.problems)


def _is_labels(draft: Draft) -> bool:
    """Any folder of photos reads as crops. Only one with negatives in it is surely meant so."""
    has_negatives = bool(draft.images) or any(crop.label is None for crop in draft.crops)
    return not draft.predicted and (has_negatives or not draft.crops)


def _entries(dataset: Dataset) -> list[tuple[ImageSource, Entry]]:
    entries = []
    for image in dataset.images:
        rows = zip(image.labels.tolist(), image.xyxy.tolist(), image.ignored.tolist(), strict=True)
        boxes = identified(dict(zip(("label", "xyxy", "ignored"), row, strict=True)) for row in rows)
        entries.append(
            (image.source, Entry(Labels(boxes=boxes, done=not image.partial), image.size, image.background))
        )
    positives = [(crop, [label]) for label, crops in dataset.crops.items() for crop in crops]
    for crop, labels in [*positives, *((crop, []) for crop in dataset.negative_crops)]:
        if isinstance(crop, Path):
            size = image_size(crop)
            boxes = identified({"label": label, "xyxy": (0, 0, *size)} for label in labels)
            entries.append((crop, Entry(Labels(boxes=boxes, done=True), size, crop=True)))
    return entries
