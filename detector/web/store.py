"""The folder's labels and classes. An edit is on the disk before anyone is told that it was saved."""

import secrets
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from detector.base.errors import DetectorError
from detector.io.atomic import write_atomically
from detector.io.labels.workbench import PhotoMark
from detector.web.class_list import ClassList
from detector.web.entries import BLANK, Box, Entry, Labels
from detector.web.label_file import Encoder, read_labels, write_rejected, write_replaced
from detector.web.places import Places, stamp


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

    def __init__(self, places: Places, existing: Mapping[str, Entry]) -> None:
        self._places, self._existing = places, existing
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
            new = {name: self._edited(now, name, edit) for name, edit in edits.items()}
            overtaken = [
                name
                for name, edit in edits.items()
                if now.entry(name).revision not in (edit.base, new[name].revision)
            ]
            if overtaken:
                raise ConflictError(overtaken)
            for name in now.replaced & edits.keys():
                write_replaced(self._places, name, now.entries[name])
            classes = now.classes.including(box.label for each in new.values() for box in each.labels.boxes)
            after = Snapshot({**now.entries, **new}, classes, now.replaced - edits.keys())
            if any(new[name].labels.rejected != now.entries.get(name, BLANK).labels.rejected for name in new):
                write_rejected(self._places, after.entries)
            return self._write(after)

    def add_class(self, name: str) -> None:
        with self._writing() as now:
            self._write(replace(now, classes=now.classes.including([name])))

    def restore_class(self, name: str, place: int, boxes: Mapping[str, list[Box]], was_removed: bool) -> None:
        """Undo a merge or a removal, given the boxes that `rename_class` returned. Later edits stay."""
        with self._writing() as now:
            changed = {image: _restored(now.entries[image], boxes[image], was_removed) for image in boxes}
            classes = now.classes.including(
                [name, *(b.label for each in boxes.values() for b in each)], place
            )
            self._write(Snapshot({**now.entries, **changed}, classes, now.replaced))

    def rename_class(self, old: str, new: str | None) -> dict[str, list[Box]]:
        """Rename, merge or, with None, remove a class. Returns each image's boxes of it, as they were."""
        with self._writing() as now:
            if old not in now.classes.names:
                raise DetectorError(f"There is no class {old} any more. It was changed elsewhere.")
            classes = now.classes.renaming(old, new)
            boxes = {n: [box for box in e.labels.boxes if box.label == old] for n, e in now.entries.items()}
            boxes = {name: found for name, found in boxes.items() if found}
            changed = {name: _relabelled(now.entries[name], classes) for name in boxes}
            self._write(Snapshot({**now.entries, **changed}, classes, now.replaced))
            return boxes

    def flush(self) -> None:
        """Bring the file up to date with the other label files, for a job that is about to read it."""
        with self._writing():
            self._write(self.check_photos())

    @contextmanager
    def _writing(self) -> Iterator[Snapshot]:
        with self._lock, self._places.locked("labels"):
            yield self.snapshot()

    def _edited(self, now: Snapshot, name: str, edit: Edit) -> Entry:
        # A box of a class that was removed meanwhile brings the class back, rather than being lost.
        old, labels = (
            now.entry(name),
            edit.labels.relabelled(lambda each: now.classes.present_name(each) or each),
        )
        same = [box.xyxy for box in old.labels.boxes] == [box.xyxy for box in labels.boxes]
        # Marking thousands of imported images as done or not must not have to read them all.
        is_known = old.photo and (old.photo.sha256 or same)
        photo = old.photo if is_known else PhotoMark.of(self._places.folder / name, hashed=True)
        return Entry(labels, edit.size, old.background and same, old.crop and same and labels.done, photo)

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
        own, classes = read_labels(self._places)
        entries = {**self._existing, **own}
        for name, original in self._existing.items():
            if name in own and own[name].imported and own[name].lesson != original.lesson:
                entries[name] = original  # its own file was edited after the copy was made
        used = {box.label for entry in entries.values() for box in entry.labels.boxes}
        self._take(Snapshot(entries, classes.including(sorted(used))))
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

    def _stamps(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return stamp(self._places.labels), stamp(self._places.rejected)


def _relabelled(entry: Entry, classes: ClassList) -> Entry:
    labels = entry.labels.relabelled(classes.present_name)
    return replace(entry, labels=labels, imported=False)


def _restored(entry: Entry, former: list[Box], was_removed: bool) -> Entry:
    boxes = {box.id: box for box in entry.labels.boxes}
    for box in former:
        if was_removed or box.id in boxes:
            boxes[box.id] = boxes.get(box.id, box).model_copy(update={"label": box.label})
    labels = Labels(boxes=tuple(boxes.values()), done=entry.labels.done, rejected=entry.labels.rejected)
    return replace(entry, labels=labels)
