"""Whose labels count, where the folder's own file, other workbenches and other programs label one image."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from detector.base.errors import DetectorError
from detector.io.labels.paths import absolute
from detector.web.class_list import ClassList
from detector.web.entries import Entry
from detector.web.existing import Existing
from detector.web.label_file import read_labels
from detector.web.places import Places


def gather(places: Places, existing: Existing) -> tuple[dict[str, Entry], ClassList]:
    """The latest edit counts, then another program's file, and then a workbench's copy of such a file."""
    entries, classes = read_labels(places)
    outside = dict(existing.entries)
    edits = {name: (entry.edited, False) for name, entry in entries.items() if not entry.imported}
    for file in filter(Path.is_file, existing.related):
        is_outer = not file.is_relative_to(places.folder)
        for name, entry in _of_another_workbench(file, places.folder):
            own, rival = entries.get(name), edits.get(name)
            if entry.imported:
                if own is None:
                    outside.setdefault(name, entry)
            elif rival is None or (entry.edited, is_outer) > rival:
                edits[name], outside[name] = (entry.edited, is_outer), replace(entry, imported=True)
                if own:
                    entries[name] = replace(own, imported=True)
    counting = {
        name: entry for name, entry in outside.items() if _gives_way(entries.get(name), entry, classes)
    }
    used = {box.label for entry in counting.values() for box in entry.labels.boxes}
    declared = [name for name in existing.declared if name in used or not classes.knows(name)]
    classes = classes.naming([*declared, *sorted(used)])
    ids = {name: kind for kind, name in classes.names.items()}
    for name, entry in counting.items():
        entries[name] = replace(entry, labels=entry.labels.relabelled(ids.get))
    return entries, classes


def _of_another_workbench(file: Path, folder: Path) -> Iterator[tuple[str, Entry]]:
    """Its entries for this folder's images, with the names of their classes."""
    try:
        entries, classes = read_labels(Places(file.parent, file.parent))
    except DetectorError:  # it is never written from here, and its own workbench reports it
        return
    for name, entry in entries.items():
        if (path := absolute(file.parent / name)).is_relative_to(folder):
            labels = entry.labels.relabelled(classes.name_of).model_copy(update={"rejected": ()})
            yield path.relative_to(folder).as_posix(), replace(entry, labels=labels)


def _gives_way(own: Entry | None, original: Entry, classes: ClassList) -> bool:
    """A copy does, if its original has changed."""
    if own is None:
        return True
    return (
        own.imported and replace(own, labels=own.labels.relabelled(classes.name_of)).lesson != original.lesson
    )
