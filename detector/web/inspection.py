"""Finding the folder's unreadable images, in the background."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from detector.io.images import image_size
from detector.io.unreadable import UnreadableError
from detector.web.gallery import Photo
from detector.web.previews import preview

DECODING_SECONDS = 30
"""Every header is read. A file that was cut short shows only when decoded, which is too slow for all."""


class Inspection:
    def __init__(self) -> None:
        self._causes: dict[str, tuple[Photo, str, str]] = {}
        self._decoded: set[tuple[str, str]] = set()
        self._photos: Sequence[Photo] = ()

    def start(self, photos: Sequence[Photo]) -> None:
        """This takes the place of an inspection that is still going on."""
        self._photos = photos
        threading.Thread(target=self._inspect, args=(photos,), daemon=True).start()

    def stop(self) -> None:
        self._photos = ()

    def unreadable(self) -> dict[str, str]:
        """By id, what is wrong with each file that has not changed since it failed."""
        causes = dict(self._causes).values()
        return {photo.id: cause for photo, version, cause in causes if photo.version() == version}

    @contextmanager
    def watching(self, photo: Photo) -> Iterator[None]:
        """Notes a failure to read the photo, and lets it pass."""
        version = photo.version()
        try:
            yield
        except UnreadableError as error:
            self._causes[photo.id] = photo, version, error.cause
            raise UnreadableError(photo.name, error.cause) from error

    def _inspect(self, photos: Sequence[Photo]) -> None:
        def unseen() -> Iterator[Photo]:
            for photo in photos:
                if self._photos is photos and (photo.id, photo.version()) not in self._decoded:
                    yield photo

        for photo in unseen():
            with suppress(UnreadableError), self.watching(photo):
                image_size(photo.path)
        deadline = time.monotonic() + DECODING_SECONDS
        for photo in unseen():
            if time.monotonic() > deadline:
                break
            self._decoded.add((photo.id, photo.version()))
            with suppress(UnreadableError), self.watching(photo):
                preview(photo.path, 16)
