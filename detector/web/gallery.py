"""The images that the page may ask for. It names them by id, so no request ever holds a path."""

import itertools
import os
import re
import secrets
import tempfile
import threading
from collections.abc import Container
from functools import cache, cached_property
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from detector.base.errors import DetectorError
from detector.io.atomic import write_atomically
from detector.io.files import suffix_of, walk
from detector.io.images import FORMATS, IMAGE_SUFFIXES, open_image
from detector.io.unreadable import UnreadableError
from detector.web.entries import digest
from detector.web.places import Places, stamp


class MissingError(DetectorError):
    """The page asked for something that is not there, or no longer."""


class Photo(NamedTuple):
    """An image of the folder, or one that was dropped on the page and lies in a temporary folder."""

    id: str
    name: str
    path: Path
    dropped: bool = False

    def version(self) -> str:
        """It changes when the file does. An edit names the version that it was made on."""
        return "-".join(map(str, stamp(self.path)[:2]))

    def shown(self) -> dict[str, object]:
        return {"id": self.id, "name": self.name, "dropped": self.dropped, "version": self.version()}


class Gallery:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._lock = threading.Lock()
        self._dropped: dict[str, Photo] = {}
        self._temporary: tempfile.TemporaryDirectory[str] | None = None
        self.problems: list[str] = []

    @cached_property
    def _listed(self) -> dict[str, Photo]:
        self.refresh()
        return self._listed

    def refresh(self) -> None:
        names = sorted(walk(str(self._places.folder), IMAGE_SUFFIXES), key=_natural_order)
        # Resolving every path would take seconds in a large folder, and only links need it.
        is_inside = cache(lambda folder: Path(os.path.realpath(folder)).is_relative_to(self._places.folder))

        def is_held(path: Path) -> bool:
            if os.path.islink(path):  # noqa: PTH114
                return self._places.holds(path)
            return is_inside(os.path.dirname(path)) and os.path.isfile(path)  # noqa: PTH113, PTH120

        photos = list(map(self.named, names))
        self._listed = {photo.id: photo for photo in photos if is_held(photo.path)}
        self.problems = [
            f"Left out {photo.name}: it cannot be opened, or is a link that leads out of the folder."
            for photo in photos
            if photo.id not in self._listed
        ]

    def id_of(self, name: str) -> str:
        """No other folder has this id, though it have a photo of this name."""
        return digest((str(self._places.folder), name))

    def in_folder(self) -> list[Photo]:
        return list(self._listed.values())

    def photos(self) -> list[Photo]:
        with self._lock:
            return [*reversed(self._dropped.values()), *self._listed.values()]

    def find(self, photo_id: str) -> Photo:
        photo = self._listed.get(photo_id) or self._dropped.get(photo_id)
        if photo is None:
            raise MissingError("There is no such image. Reload the page to list the folder again.")
        if not (photo.dropped or self._places.holds(photo.path)):
            raise MissingError(f"{photo.name} is no longer in the folder.")
        return photo

    def drop(self, name: str, content: bytes) -> Photo:
        """Hold a photo until the server stops, or until it is removed."""
        name = "".join(filter(str.isprintable, PureWindowsPath(name).name)).lstrip(". ")[-100:] or "photo"
        photo_id = secrets.token_hex(8)
        with self._lock:
            self._temporary = self._temporary or tempfile.TemporaryDirectory(prefix="detector-app-")
            path = Path(self._temporary.name, photo_id)
        write_atomically(path, content)
        try:
            with open_image(path) as file:
                suffixes = FORMATS[file.read(scale=1 / 8).format or "JPEG"]
        except UnreadableError as error:
            path.unlink()
            raise UnreadableError(name, error.cause) from error
        photo = Photo(photo_id, name if suffix_of(name) in suffixes else name + suffixes[0], path, True)
        with self._lock:
            self._dropped[photo_id] = photo
        return photo

    def remove_dropped(self, photo_id: str) -> None:
        with self._lock:
            if photo := self._dropped.pop(photo_id, None):
                photo.path.unlink()

    def keep(self, photo_id: str, labelled: Container[str]) -> Photo:
        """Move a dropped photo into the folder, under a name that no file has and no labels had."""
        with self._lock, self._places.locked("photos"):
            photo = self.find(photo_id)
            if not photo.dropped:
                return photo
            stem, suffix = os.path.splitext(photo.name)  # noqa: PTH122
            names = itertools.chain([photo.name], (f"{stem}-{n}{suffix}" for n in itertools.count(2)))
            unlabelled = (self.named(name) for name in names if name not in labelled)
            kept = next(each for each in unlabelled if not os.path.lexists(each.path))
            write_atomically(kept.path, photo.path.read_bytes())
            self._dropped.pop(photo_id).path.unlink()
            self._listed = {**self._listed, kept.id: kept}
            return kept

    def close(self) -> None:
        if self._temporary:
            self._temporary.cleanup()

    def named(self, name: str) -> Photo:
        return Photo(self.id_of(name), name, self._places.folder / name)


def _natural_order(name: str) -> list[list[str | int]]:
    """Puts `photo 2` before `photo 10`, whatever their letter case."""
    parts = (re.split(r"([0-9]+)", part) for part in name.casefold().split("/"))
    return [[int(piece) if place % 2 else piece for place, piece in enumerate(part)] for part in parts]
