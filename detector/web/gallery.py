"""The images that the page may ask for. It names them by id, so no request ever holds a path."""

import hashlib
import itertools
import os
import secrets
import tempfile
import threading
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from detector.base.errors import DetectorError
from detector.io.atomic import write_atomically
from detector.io.files import suffix_of, walk
from detector.io.images import FORMATS, IMAGE_SUFFIXES, open_image
from detector.io.unreadable import UnreadableError
from detector.web.places import Places

MOST_DROPPED = 50


class MissingError(DetectorError):
    """The page asked for something that is not there, or no longer."""


class Photo(NamedTuple):
    """An image of the folder, or one that was dropped on the page and lies in a temporary folder."""

    id: str
    name: str
    path: Path
    dropped: bool = False

    def shown(self) -> dict[str, object]:
        return {"id": self.id, "name": self.name, "dropped": self.dropped}


class Gallery:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._lock = threading.Lock()
        self._listed: dict[str, Photo] = {}
        self._dropped: dict[str, Photo] = {}
        self._temporary: tempfile.TemporaryDirectory[str] | None = None
        self.problems: list[str] = []
        self.refresh()

    def refresh(self) -> None:
        names = list(walk(str(self._places.folder), IMAGE_SUFFIXES))
        photos = [photo for photo in map(self._in_folder, names) if self._places.holds(photo.path)]
        self._listed = {photo.id: photo for photo in photos}
        left_out = len(names) - len(photos)
        problem = (
            f"Left out {left_out} of the images: they are links that lead out of the folder, or unreadable."
        )
        self.problems = [problem] if left_out else []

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
        """Hold a photo until the server stops, or until many more have come."""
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
            if len(self._dropped) > MOST_DROPPED:
                self._dropped.pop(next(iter(self._dropped))).path.unlink()
        return photo

    def keep(self, photo_id: str) -> Photo:
        """Move a dropped photo into the folder, under a name that is still free."""
        with self._lock:
            photo = self.find(photo_id)
            if not photo.dropped:
                return photo
            stem, suffix = os.path.splitext(photo.name)  # noqa: PTH122
            names = itertools.chain([photo.name], (f"{stem}-{n}{suffix}" for n in itertools.count(2)))
            kept = next(each for each in map(self._in_folder, names) if not os.path.lexists(each.path))
            write_atomically(kept.path, photo.path.read_bytes())
            self._dropped.pop(photo_id).path.unlink()
            self._listed = {**self._listed, kept.id: kept}
            return kept

    def close(self) -> None:
        if self._temporary:
            self._temporary.cleanup()

    def _in_folder(self, name: str) -> Photo:
        return Photo(id_of(name), name, self._places.folder / name)


def id_of(name: str) -> str:
    return hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:16]
