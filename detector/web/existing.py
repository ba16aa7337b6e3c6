"""Labels that other programs made in the folder or beside it. They are only ever read."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from detector.base.errors import DetectorError
from detector.io.dataset import UNNAMED, Dataset
from detector.io.images import ImageSource, image_size
from detector.io.labels.assembling import assemble
from detector.io.labels.draft import Draft
from detector.io.labels.frames import LabelFrame
from detector.io.labels.layout.discovery import discover, outer_workbench_files
from detector.io.labels.paths import fold, lies_in, relative_name
from detector.io.labels.workbench import WORKBENCH_FILE
from detector.web.entries import Entry, Labels, identified


@dataclass
class Existing:
    """What was found.

    Attributes:
        entries: by image name. Their boxes have the names of their classes in place of ids.
        declared: the classes that the files list, whether or not they have boxes.
        related: where workbenches on folders inside this one, or around it, keep their labels.
    """

    entries: dict[str, Entry] = field(default_factory=dict)
    declared: list[str] = field(default_factory=list)
    formats: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    related: list[Path] = field(default_factory=list)


def read_existing(folder: Path, images: list[str], frame: LabelFrame | None = None) -> Existing:
    """Whatever `detector train` would find, apart from workbenches' files and a model's detections."""
    holders = {name.rpartition("/")[0] for name in images}
    inner = {above for holder in map(Path, holders) for above in [holder, *holder.parents]} - {Path()}
    related = [*sorted(folder / each / WORKBENCH_FILE for each in inner), *outer_workbench_files(folder)]
    if not images:
        return Existing(related=related)
    try:
        found = discover(folder)
    except DetectorError as error:
        return Existing(problems=[str(error)], related=related)
    found.drafts = [draft for draft in found.drafts if _is_labels(draft)]
    found.images = []  # images without labels are what the user came for, and no problem
    dataset = assemble(found, purpose="all", frame=frame, unnamed=UNNAMED, keep_duplicates=False)
    entries = {
        # Labels that needed a frame are no plain copy: without it, their own file would say something else.
        relative_name(source, folder): replace(entry, imported=frame is None, inherited=True)
        for source, entry in _entries(dataset)
        if isinstance(source, Path) and lies_in(source, folder)
    }
    used = {fold(box.label): box.label for entry in entries.values() for box in entry.labels.boxes}
    listed = (" ".join(name.split()) for draft in found.drafts for name in draft.classes)
    declared = [used.get(fold(name), name) for name in dict.fromkeys(listed) if name]
    return Existing(entries, declared, list(dataset.origins), found.problems + dataset.problems, related)


def _is_labels(draft: Draft) -> bool:
    """Any folder of photos reads as crops. Only one with negatives in it is surely meant so."""
    has_negatives = bool(draft.images) or any(crop.label is None for crop in draft.crops)
    return draft.file.name != WORKBENCH_FILE and not draft.predicted and (has_negatives or not draft.crops)


def _entries(dataset: Dataset) -> list[tuple[ImageSource, Entry]]:
    entries = []
    for image in dataset.images:
        difficult = image.ignored & (False if image.difficult is None else image.difficult)
        columns = {
            "label": image.labels,
            "xyxy": image.xyxy,
            "ignored": image.ignored,
            "difficult": difficult,
        }
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        boxes = identified(dict(zip(columns, row, strict=True)) for row in rows)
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
