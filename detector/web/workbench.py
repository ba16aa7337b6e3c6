"""Everything that the server knows about one folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detector.base.errors import DetectorError
from detector.io.labels.frames import LabelFrame
from detector.io.labels.locating import is_folder
from detector.web.entries import BLANK
from detector.web.existing import Existing, read_existing
from detector.web.gallery import Gallery, id_of
from detector.web.guard import LARGEST_UPLOAD
from detector.web.jobs import Jobs
from detector.web.places import Places, stamp
from detector.web.shelf import Shelf
from detector.web.store import LabelStore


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
        self.jobs = Jobs()

    def overview(self) -> dict[str, Any]:
        """All that a page needs to start. The folder is listed anew."""
        self.gallery.refresh()
        return {
            "folder": str(self.places.folder),
            "label_file": str(self.places.given / self.places.labels.name),
            "images": [photo.shown() for photo in self.gallery.photos()],
            "entries": {id_of(name): entry.shown for name, entry in self.store.entries().items()},
            "blank": BLANK.shown,
            "existing": {"ids": list(map(id_of, self.existing.entries)), "formats": self.existing.formats},
            "problems": self.gallery.problems + self.existing.problems,
            "largest_upload": LARGEST_UPLOAD,
            **self.results(),
        }

    def results(self) -> dict[str, Any]:
        """What a job may change. Its status is read first, so a finished job never has older results."""
        job = self.jobs.status()
        report = str(stamp(self.places.report)[0]) if self.places.holds(self.places.report) else None
        return {"job": job, "models": self.shelf.shown(), "report": report}

    def close(self) -> None:
        self.jobs.cancel()
        self.gallery.close()
