"""Everything that the server knows about one folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detector.base.errors import DetectorError
from detector.io.labels.frames import LabelFrame
from detector.io.labels.locating import is_folder
from detector.web import held_out
from detector.web.entries import BLANK, Entry
from detector.web.existing import Existing, read_existing
from detector.web.gallery import Gallery
from detector.web.guard import LARGEST_UPLOAD
from detector.web.inspection import Inspection
from detector.web.jobs import Jobs
from detector.web.places import Places, stamp
from detector.web.shelf import Shelf
from detector.web.store import LabelStore
from detector.web.work import Task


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
        has_images = bool(self.gallery.photos())
        self.existing = read_existing(places.folder, places.labels, label_frame) if has_images else Existing()
        self.store = LabelStore(places, self.existing.entries)
        self.inspection = Inspection()
        self.jobs = Jobs()

    def overview(self) -> dict[str, Any]:
        """All that a page needs to start. The folder is listed anew."""
        self.gallery.refresh()
        self.shelf.refresh()
        self.store.check_photos()
        overview = {
            "folder": str(self.places.folder),
            "folder_id": self.places.id,
            "label_file": str(self.places.given / self.places.labels.name),
            "images": [photo.shown() for photo in self.gallery.photos()],
            "blank": BLANK.shown,
            "formats": self.existing.formats,
            "problems": self.gallery.problems + self.existing.problems,
            "largest_upload": LARGEST_UPLOAD,
            **self.news(None),
        }
        self.inspection.start(self.gallery.in_folder())
        return overview

    def news(self, since: str | None) -> dict[str, Any]:
        """What may change while a page is open. Of the labels, only what changed after the cursor `since`."""
        job = self.jobs.status()  # first, so that a finished job never comes with older results
        now, names, cursor = self.store.changes(since)
        has_report = self.places.holds(self.places.report)
        return {
            "job": job,
            "models": self.shelf.shown(),
            "report": str(stamp(self.places.report)[0]) if has_report else None,
            "has_winner": self.places.holds(self.places.winner),
            "unreadable": self.inspection.unreadable(),
            "classes": now.classes.model_dump(),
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
        sides, entries = held_out.read_sides(self.places), self._present_entries()
        split = held_out.split(held_out.with_new_images(sides, entries), entries)
        ids = [self.gallery.id_of(name) for name, is_held in sides.items() if is_held]
        hashes = {"training": split.training_hash, "scoring": split.scoring_hash}
        return {"held_out": ids, "scorable": any(entries[name].classes for name in split.scoring), **hashes}

    def task(self, options: dict[str, Any]) -> Task:
        """Make the files ready for a job."""
        self.jobs.require_idle()
        if not any(entry.labels.done and entry.classes for entry in self._present_entries().values()):
            raise DetectorError("Draw boxes on some images and mark them as done first.")
        self.store.flush()
        entries = self._present_entries()
        split = held_out.split(held_out.assign_sides(self.places, entries), entries)
        return Task(self.places, split, self.store.snapshot().classes, options)

    def close(self) -> None:
        self.inspection.stop()
        self.jobs.close()
        self.gallery.close()

    def _present_entries(self) -> dict[str, Entry]:
        now = self.store.snapshot()
        return {photo.name: now.entry(photo.name) for photo in self.gallery.in_folder()}
