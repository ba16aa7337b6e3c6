"""The workbench's label file. An edit is on the disk before anyone is told that it was saved."""

import json
import threading
from collections.abc import Mapping
from typing import NamedTuple

from pydantic import ValidationError

from detector.base.errors import DetectorError
from detector.io.atomic import write_atomically
from detector.io.dataset import Dataset
from detector.io.labels.coco import read_coco
from detector.io.labels.coco_writing import write_coco
from detector.io.labels.values import fields, records
from detector.web.entries import BLANK, Box, Entry, Labels
from detector.web.places import Places, stamp


class Edit(NamedTuple):
    """New labels for an image, and the revision that the user saw when making them."""

    base: str
    labels: Labels
    size: tuple[int, int]


class ConflictError(DetectorError):
    """Someone else changed these images first."""

    def __init__(self, current: dict[str, Entry]) -> None:
        super().__init__(f"The labels of {next(iter(current))} were changed elsewhere.")
        self.current = current


class LabelStore:
    """Entries by image name. Those in the file take the place of the `existing` ones.

    The entries of images that have gone are kept, since the images may come back.
    """

    def __init__(self, places: Places, existing: Mapping[str, Entry]) -> None:
        self._places, self._existing = places, existing
        self._lock = threading.RLock()
        self._entries: dict[str, Entry] = dict(existing)
        self._seen: tuple[tuple[int, ...], tuple[int, ...]] = ((), ())
        self.entries()

    def entries(self) -> Mapping[str, Entry]:
        """A snapshot. The files are read again if another program has changed them."""
        if not self._lock.acquire(blocking=False):
            return self._entries  # a long write must not hold up the next image
        try:
            stamps = self._stamps()
            if stamps != self._seen:
                self._entries, self._seen = {**self._existing, **_read(self._places)}, stamps
            return self._entries
        finally:
            self._lock.release()

    def save(self, edits: Mapping[str, Edit]) -> dict[str, Entry]:
        """Make all the edits or none. One that is there already is no conflict, so a retry is safe."""
        with self._lock:
            before = self.entries()
            old = {name: before.get(name, BLANK) for name in edits}
            overtaken = {
                name: old[name]
                for name, edit in edits.items()
                if old[name].labels.revision not in (edit.base, edit.labels.revision)
            }
            if overtaken:
                raise ConflictError(overtaken)
            new = {name: _edited(old[name], edit) for name, edit in edits.items()}
            after = {**before, **new}
            _write_labels(self._places, after)
            if any(new[name].labels.rejected != old[name].labels.rejected for name in edits):
                _write_rejected(self._places, after)
            self._entries, self._seen = after, self._stamps()
            return new

    def _stamps(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return stamp(self._places.labels), stamp(self._places.rejected)


def _edited(old: Entry, edit: Edit) -> Entry:
    same = old.labels.boxes == edit.labels.boxes
    return Entry(edit.labels, edit.size, old.background and same, old.crop and same and edit.labels.done)


def _write_labels(places: Places, entries: Mapping[str, Entry]) -> None:
    dataset = Dataset()
    for name, entry in entries.items():
        path = places.folder / name
        if not entry.crop:
            dataset.images.append(entry.as_image(path))
        elif not path.exists():
            continue  # a crop's label is only its folder's name
        elif entry.labels.boxes:
            dataset.crops.setdefault(entry.labels.boxes[0].label, []).append(path)
        else:
            dataset.negative_crops.append(path)
    write_coco(dataset, places.labels)


def _write_rejected(places: Places, entries: Mapping[str, Entry]) -> None:
    """They have a file of their own, where no reader of COCO can take them for labels."""
    rejected = {name: entry.shown["rejected"] for name, entry in entries.items() if entry.labels.rejected}
    write_atomically(places.rejected, json.dumps(rejected).encode())


def _read_rejected(places: Places) -> dict[str, tuple[Box, ...]]:
    try:
        listed = json.loads(places.rejected.read_bytes())
        return {name: tuple(Box(**box) for box in boxes) for name, boxes in listed.items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}  # at worst some proposals come back


def _read(places: Places) -> dict[str, Entry]:
    """Unlike `read_dataset` this skips nothing: the next edit would erase whatever was left out."""
    path, rejected, entries = places.labels, _read_rejected(places), {}
    try:
        document = json.loads(path.read_bytes())
        draft = read_coco(document, path)
        if draft is None or draft.problems:
            raise ValueError(draft.problems[0].removeprefix(f"{path}: ") if draft else "it is not COCO")
        if draft.predicted:
            raise ValueError("it holds a model's detections")
        for image, record in zip(draft.images, records(fields(document)["images"]), strict=True):
            name = record.get("file_name")  # as written: the reader strips spaces, which a name may have
            if not isinstance(name, str) or name in entries or image.size is None:
                raise ValueError(f"the image {name!r} is listed twice, or has no name or no size")
            boxes = tuple(Box(label=box.label, xyxy=box.edges, ignored=box.ignored) for box in image.boxes)
            labels = Labels(boxes=boxes, done=not image.partial, rejected=rejected.get(name, ()))
            size = int(image.size[0]), int(image.size[1])
            entries[name] = Entry(labels, size, image.background, image.crop)
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        is_box = isinstance(error, ValidationError)
        cause = "a box has no class, width or height" if is_box else str(error).rstrip(".")
        raise DetectorError(
            f"Cannot use {path}: {cause}. Mend it or move it away; it was not changed."
        ) from error
    return entries
