"""The folder's labels and classes. An edit is on the disk before anyone is told that it was saved."""

import secrets
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from detector.base.errors import DetectorError
from detector.io.atomic import write_atomically
from detector.io.labels.workbench import PhotoMark
from detector.web.class_list import ClassList
from detector.web.entries import BLANK, Box, Entry, Labels
from detector.web.existing import Existing
from detector.web.label_file import (
    Encoder,
    Retired,
    read_retired,
    write_rejected,
    write_replaced,
    write_retired,
)
from detector.web.places import Places, stamp
from detector.web.sources import gather

_CHANGED_ELSEWHERE = "The classes were changed elsewhere."


class Edit(NamedTuple):
    """New labels for an image, and the revision that the user saw when making them."""

    base: str
    labels: Labels
    size: tuple[int, int]


class ConflictError(DetectorError):
    """These images, or their labels, are no longer those that were edited."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(f"{names[0]} or its labels were changed elsewhere.")
        self.names = names


@dataclass(frozen=True)
class Snapshot:
    """The labels at one moment.

    Attributes:
        entries: by image name, with those of images that have gone, since they may come back.
        replaced: the names whose file is no longer the photo that was labelled. Their labels are set aside.
    """

    entries: Mapping[str, Entry] = field(default_factory=dict)
    classes: ClassList = field(default_factory=ClassList)
    replaced: frozenset[str] = frozenset()

    def entry(self, name: str) -> Entry:
        return BLANK if name in self.replaced else self.entries.get(name, BLANK)

    def shown(self, name: str) -> dict[str, Any]:
        if name in self.replaced:
            return BLANK.shown | {"set_aside": self.entries[name].shown}
        return self.entry(name).shown


class LabelStore:
    """The entries in `workbench.json`, over the `existing` ones that other label files hold."""

    def __init__(self, places: Places, existing: Existing) -> None:
        self._places, self.existing = places, existing
        self._lock = threading.RLock()
        self._encoder = Encoder()
        self._run = secrets.token_hex(4)
        self._changes: list[Iterable[str]] = []
        self._now = Snapshot()
        self._read()

    def snapshot(self) -> Snapshot:
        """The files are read again if another program has changed them."""
        with self._lock:
            if self._stamps() != self._seen:
                self._read()
            return self._now

    def changes(self, since: str | None) -> tuple[Snapshot, set[str] | None, str]:
        """The labels, the names that changed after the cursor `since` (None: all), and the next cursor."""
        with self._lock:
            now, (run, _, count) = self.snapshot(), (since or "").partition("-")
            is_known = run == self._run and count.isdecimal()
            names = set().union(*self._changes[int(count) :]) if is_known else None
            return now, names, f"{self._run}-{len(self._changes)}"

    def check_photos(self, names: Iterable[str] | None = None) -> Snapshot:
        """Look whether these files, or all, are still the photos that were labelled."""
        with self._lock:
            now = self.snapshot()
            names = now.entries if names is None else names
            checked = {name: now.entries[name] for name in names if name in now.entries}
            marked = {name: self._marked(name, entry) for name, entry in checked.items()}
            fitting = {name: entry for name, entry in marked.items() if entry is not None}
            replaced = (now.replaced | checked.keys()) - fitting.keys()
            if replaced != now.replaced or any(entry is not checked[name] for name, entry in fitting.items()):
                self._take(Snapshot({**now.entries, **fitting}, now.classes, replaced))
            return self._now

    def save(self, edits: Mapping[str, Edit]) -> Snapshot:
        """Make all the edits or none. One that is there already is no conflict, so a retry is safe."""
        with self._writing():
            now = self.check_photos(edits)
            classes, ids = _with_classes_of(edits.values(), now.classes)
            new = {name: self._edited(now, name, edit, ids) for name, edit in edits.items()}
            overtaken = [
                name
                for name, edit in edits.items()
                if now.entry(name).revision not in (edit.base, new[name].revision)
            ]
            if overtaken:
                raise ConflictError(overtaken)
            for name in now.replaced & edits.keys():
                write_replaced(self._places, name, now.entries[name], now.classes)
            after = Snapshot({**now.entries, **new}, classes, now.replaced - edits.keys())
            if any(new[name].labels.rejected != now.entries.get(name, BLANK).labels.rejected for name in new):
                write_rejected(self._places, after.entries)
            return self._write(after)

    def name_class(self, kind: str, name: str, renames: bool) -> None:
        """Add a class, or rename it. Like the two changes below, it may be repeated without harm."""
        with self._writing() as now:
            is_taken = not renames and now.classes.names.get(kind, name) != name
            if is_taken or now.classes.retired.get(kind) or (renames and kind in now.classes.retired):
                raise DetectorError(_CHANGED_ELSEWHERE)
            if now.classes.names.get(kind) != name:
                # Other files' labels of this class keep its old name, so these are copies no longer.
                changed = {image: _changed(now.entries[image]) for image in _boxes_of(kind, now)}
                self._write(
                    Snapshot({**now.entries, **changed}, now.classes.having(kind, name), now.replaced)
                )

    def retire_class(self, kind: str, into: str | None, most_boxes: int | None = None) -> None:
        """Merge a class into another, or remove it. The user agreed to lose `most_boxes` boxes."""
        with self._writing() as now:
            if kind not in now.classes.names and now.classes.retired.get(kind, "") == into:
                return
            if kind not in now.classes.names or into == kind or (into and into not in now.classes.names):
                raise DetectorError(_CHANGED_ELSEWHERE)
            boxes, classes = _boxes_of(kind, now), now.classes.retiring(kind, into)
            if most_boxes is not None and sum(map(len, boxes.values())) > most_boxes:
                raise DetectorError("It has been given more boxes elsewhere.")
            place = list(now.classes.names).index(kind)
            write_retired(self._places, kind, Retired(name=now.classes.names[kind], place=place, boxes=boxes))
            changed = {
                image: _changed(now.entries[image], now.entries[image].labels.relabelled(classes.present))
                for image in boxes
            }
            self._write(Snapshot({**now.entries, **changed}, classes, now.replaced))

    def restore_class(self, kind: str) -> None:
        """Undo `retire_class`. Later edits stay."""
        with self._writing() as now:
            former = read_retired(self._places, kind)
            into = now.classes.retired.get(kind)
            changed = {
                image: _restored(now.entries[image], boxes, into and now.classes.last_of(into))
                for image, boxes in former.boxes.items()
                if image in now.entries
            }
            classes = now.classes.having(kind, former.name, former.place)
            self._write(Snapshot({**now.entries, **changed}, classes, now.replaced))

    def flush(self) -> None:
        """Bring the file up to date with the other label files, for a job that is about to read it."""
        with self._writing():
            self._write(self.check_photos())

    @contextmanager
    def _writing(self) -> Iterator[Snapshot]:
        with self._lock, self._places.locked("labels"):
            yield self.snapshot()

    def _edited(self, now: Snapshot, name: str, edit: Edit, ids: Mapping[str, str]) -> Entry:
        old, labels = now.entry(name), edit.labels.relabelled(ids.get)
        same = [box.xyxy for box in old.labels.boxes] == [box.xyxy for box in labels.boxes]
        # Marking thousands of imported images as done or not must not have to read them all.
        is_known = old.photo and (old.photo.sha256 or same)
        photo = old.photo if is_known else PhotoMark.of(self._places.folder / name, hashed=True)
        return _changed(
            Entry(labels, edit.size, old.background and same, old.crop and same and labels.done, photo)
        )

    def _marked(self, name: str, entry: Entry) -> Entry | None:
        """The entry with its photo's present date, to save hashing it again, or None for another photo."""
        path, known = self._places.folder / name, entry.photo
        found = PhotoMark.of(path)
        if found is None or (known and known[:2] == found[:2]):
            return entry
        if known and not known.fits(path):
            return None
        return replace(entry, photo=found._replace(sha256=known.sha256 if known else ""))

    def _read(self) -> None:
        stamps = self._stamps()
        self._take(Snapshot(*gather(self._places, self.existing)))
        self._seen = stamps
        self.check_photos()
        self._encoder.encode(self._now.entries, self._now.classes)  # so that the first edit is quick too

    def _write(self, after: Snapshot) -> Snapshot:
        write_atomically(self._places.labels, self._encoder.encode(after.entries, after.classes))
        self._seen = self._stamps()
        self._take(after)
        return after

    def _take(self, after: Snapshot) -> None:
        before, self._now = self._now, after
        changed = {name for name, entry in after.entries.items() if before.entries.get(name) is not entry}
        gone = before.entries.keys() - after.entries.keys()
        self._changes.append(changed | gone | (before.replaced ^ after.replaced))

    def _stamps(self) -> list[tuple[int, ...]]:
        return [stamp(path) for path in (self._places.labels, self._places.rejected, *self.existing.related)]


def _with_classes_of(edits: Iterable[Edit], classes: ClassList) -> tuple[ClassList, dict[str, str]]:
    """And each box's class. One that was removed meanwhile comes back, rather than its box being lost."""
    ids = {}
    for kind in dict.fromkeys(box.label for edit in edits for box in edit.labels.boxes):
        last = classes.last_of(kind)
        ids[kind] = last if last in classes.names else classes.called(classes.name_of(last)) or last
        if ids[kind] not in classes.names:
            classes = classes.having(last, classes.name_of(last))
    return classes, ids


def _boxes_of(kind: str, now: Snapshot) -> dict[str, list[Box]]:
    boxes = {
        name: [box for box in each.labels.boxes if box.label == kind] for name, each in now.entries.items()
    }
    return {name: found for name, found in boxes.items() if found}


def _changed(entry: Entry, labels: Labels | None = None) -> Entry:
    return replace(entry, labels=labels or entry.labels, imported=False, edited=time.time_ns() // 10**6)


def _restored(entry: Entry, former: list[Box], merged_into: str | None) -> Entry:
    boxes = {box.id: box for box in entry.labels.boxes}
    for box in former:
        if merged_into is None:
            boxes.setdefault(box.id, box)
        elif box.id in boxes and boxes[box.id].label == merged_into:
            boxes[box.id] = boxes[box.id].model_copy(update={"label": box.label})
    return _changed(entry, entry.labels.model_copy(update={"boxes": tuple(boxes.values())}))
