"""Everything that the server knows about one folder."""

import json
import threading
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from detector.base.errors import DetectorError
from detector.io.files import walk
from detector.io.images import IMAGE_SUFFIXES
from detector.io.labels.frames import LabelFrame
from detector.io.labels.layout.locating import is_folder
from detector.web import held_out
from detector.web.class_list import ClassList
from detector.web.entries import BLANK, Entry
from detector.web.existing import read_existing
from detector.web.gallery import Gallery
from detector.web.guard import LARGEST_UPLOAD
from detector.web.inspection import Inspection
from detector.web.jobs import Jobs
from detector.web.places import Places, stamp
from detector.web.shelf import Shelf
from detector.web.store import LabelStore
from detector.web.work import Task

_MANY_IMAGES = 300


class Workbench:
    """Opening a folder writes nothing to it."""

    def __init__(
        self, folder: Path, models: Sequence[str] = (), label_frame: LabelFrame | None = None
    ) -> None:
        if not is_folder(folder):
            raise DetectorError(f"There is no folder {folder}. Name a folder of images.")
        self.places = places = Places(folder.resolve(), folder)
        self.shelf = Shelf(places, models)
        self.gallery = Gallery(places)
        self.inspection = Inspection()
        self.jobs = Jobs()
        self._label_frame, self._opening = label_frame, threading.Lock()
        self._store: LabelStore | None = None
        if len(list(islice(walk(str(places.folder), IMAGE_SUFFIXES), _MANY_IMAGES))) < _MANY_IMAGES:
            _ = self.store  # so that the terminal tells of a damaged file

    @property
    def store(self) -> LabelStore:
        """A large folder's labels are read when they are first needed, after the page has shown."""
        with self._opening:
            if self._store is None:
                names = [photo.name for photo in self.gallery.in_folder()]
                self._store = LabelStore(
                    self.places, read_existing(self.places.folder, names, self._label_frame)
                )
            return self._store

    @property
    def has_labels_ready(self) -> bool:
        return self._store is not None

    def listing(self) -> list[dict[str, object]]:
        """The folder as it is now."""
        self.gallery.refresh()
        return [photo.shown() for photo in self.gallery.photos()]

    def overview(self) -> dict[str, Any]:
        """All that a page needs to show the images."""
        self.shelf.refresh()
        return {
            "folder": str(self.places.folder),
            "folder_id": self.places.id,
            "label_file": str(self.places.given / self.places.labels.name),
            "images": self.listing(),
            "usual_model": self.shelf.usual(),
            "blank": BLANK.shown,
            "largest_upload": LARGEST_UPLOAD,
            "has_labels_ready": self.has_labels_ready,
        }

    def details(self) -> dict[str, Any]:
        """The labels and the models, which may take a while."""
        self.store.check_photos()
        existing = self.store.existing
        details = {"formats": existing.formats, "problems": self.gallery.problems + existing.problems}
        details |= self.news(None)
        self.inspection.start(self.gallery.in_folder())
        return details

    def news(self, since: str | None) -> dict[str, Any]:
        """What may change while a page is open. Of the labels, only what changed after the cursor `since`."""
        job = self.jobs.status()  # first, so that a finished job never comes with older results
        now, names, cursor = self.store.changes(since)
        has_report = self.places.holds(self.places.report)
        return {
            "job": job,
            "models": self.shelf.shown(now.classes),
            "report": str(stamp(self.places.report)[0]) if has_report else None,
            "has_winner": self.places.holds(self.places.winner),
            "unreadable": self.inspection.unreadable(),
            "classes": now.classes.shown(),
            "entries": {
                self.gallery.id_of(n): now.shown(n) for n in (now.entries if names is None else names)
            },
            "is_whole": names is None,
            "cursor": cursor,
        }

    def describe(self, names: Sequence[str]) -> dict[str, dict[str, Any]]:
        """By id, these images' labels and the versions of their files."""
        now, photos = self.store.check_photos(names), map(self.gallery.named, names)
        return {photo.id: now.shown(photo.name) | {"version": photo.version()} for photo in photos}

    def standing(self) -> dict[str, Any]:
        """The held-out images, and the hashes that a model's record has unless it is out of date."""
        sides, (entries, classes) = held_out.read_sides(self.places), self._present()
        split = held_out.split(sides, entries, classes)
        coming = held_out.split(held_out.with_new_images(sides, entries), entries, classes).scoring
        return {
            "held_out": [self.gallery.id_of(name) for name, is_held in sides.items() if is_held],
            "scorable": any(entries[name].classes for name in coming),
            "training": split.training_hash,
            "scoring": split.scoring_hash,
            "is_report_stale": self.winner().get("basis") != held_out.hash_of(entries),
        }

    def winner(self) -> dict[str, Any]:
        """The options of the latest comparison's best row, and the hash of its labels, if there is one."""
        try:
            return dict(json.loads(self.places.winner.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def task(self, options: dict[str, Any]) -> Task:
        self.jobs.require_idle()
        if not any(entry.labels.done and entry.classes for entry in self._present()[0].values()):
            raise DetectorError("Draw boxes on some images and mark them as done first.")
        self.store.flush()
        return Task(self.places, *self._present(), options)

    def close(self) -> None:
        self.inspection.stop()
        self.jobs.close()
        self.gallery.close()

    def _present(self) -> tuple[dict[str, Entry], ClassList]:
        now = self.store.snapshot()
        entries = ((photo.name, now.entry(photo.name)) for photo in self.gallery.in_folder())
        return {name: entry for name, entry in entries if entry.lesson}, now.classes
