"""Splitting input files into tasks: one for a still image, and one for each page or frame of the rest."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from detector.batch.sources import Source
from detector.io.files import suffix_of
from detector.io.images import FORMATS, open_image
from detector.io.picture import Picture
from detector.io.unreadable import UnreadableError
from detector.io.video import is_video, open_video


@dataclass(frozen=True)
class Task:
    """One line of the results, still to be done.

    Attributes:
        picture: a page or frame. These are decoded in order, here; a still image is left to the worker.
        error: why this page or frame could not be decoded.
        frames: how many the file holds, or 0 if that is not known.
        rate: frames a second, for a copy of this video.
    """

    source: Source
    frame: int | None = None
    time: float | None = None
    picture: Picture | None = None
    error: str | None = None
    frames: int = 0
    rate: float = 0.0

    @property
    def pixels(self) -> int:
        return self.picture.width * self.picture.height if self.picture else 0


def has_frames(sources: Iterable[Source], max_pixels: int) -> bool:
    """Whether any file is a video or has several pages."""
    return any(is_video(source.name) or _has_pages(source, max_pixels) for source in sources)


def tasks_of(source: Source, every: int, max_pixels: int, start: int = 0) -> Iterator[Task]:
    """A file's tasks, from the frame or page `start` on."""
    if is_video(source.name):
        yield from _video_tasks(source, every, max_pixels, start)
    elif _has_pages(source, max_pixels):
        yield from _page_tasks(source, every, max_pixels, start)
    else:
        yield Task(source)


def _has_pages(source: Source, max_pixels: int) -> bool:
    if suffix_of(source.name) not in FORMATS["TIFF"]:
        return False
    try:
        with open_image(source.name, max_pixels) as file:
            return len(file.pages()) > 1
    except UnreadableError:
        return False  # the worker reports it


def _page_tasks(source: Source, every: int, max_pixels: int, start: int) -> Iterator[Task]:
    try:
        with open_image(source.name, max_pixels) as file:
            pages = file.pages()
            for number in range(start, len(pages), every):
                try:
                    yield Task(source, number, picture=file.read(pages[number]), frames=len(pages))
                except UnreadableError as error:
                    yield Task(source, number, error=error.cause, frames=len(pages))
    except UnreadableError as error:
        yield Task(source, error=error.cause)


def _video_tasks(source: Source, every: int, max_pixels: int, start: int) -> Iterator[Task]:
    video = None
    try:
        with open_video(source.name, max_pixels) as video:
            for number, seconds, rgb in video.frames(every, start):
                picture = Picture(rgb, rgb.shape[1], rgb.shape[0])
                yield Task(source, number, round(seconds, 3), picture, None, video.length, video.rate / every)
    except UnreadableError as error:
        yield Task(source, video.position if video and video.position else None, error=error.cause)
