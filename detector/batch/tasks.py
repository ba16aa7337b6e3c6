"""Splitting inputs into tasks: one for a still image, and one for each page or frame of the rest."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from detector.batch.sources import Source
from detector.io.animations import Animation, is_animation, open_animation
from detector.io.files import suffix_of
from detector.io.images import FORMATS, open_image
from detector.io.live import LiveVideo
from detector.io.picture import Picture
from detector.io.results.result import Result
from detector.io.unreadable import UnreadableError
from detector.io.video import Video, is_video, open_video

if TYPE_CHECKING:
    from detector.io.results.saved import SavedBoxes


@dataclass(frozen=True)
class Task:
    """One line of the results, still to be done.

    Attributes:
        picture: a page or frame. These are decoded in order, here; a still image is left to the worker.
        error: why this page or frame could not be decoded.
        frames: how many the file holds, or 0 if that is not known.
        saved: boxes to take in place of detecting.
    """

    source: Source
    frame: int | None = None
    time: float | None = None
    picture: Picture | None = None
    error: str | None = None
    frames: int = 0
    saved: Result | None = None

    @property
    def pixels(self) -> int:
        return self.picture.width * self.picture.height if self.picture else 0


@dataclass(frozen=True)
class Splitter:
    """How inputs become tasks.

    Attributes:
        animated: an animated image is read as a video. Otherwise it counts as its first frame.
        live: the input, if it is not a file.
    """

    every: int
    max_pixels: int
    animated: bool = False
    live: LiveVideo | None = None
    boxes: "SavedBoxes | None" = None

    def has_frames(self, sources: Iterable[Source]) -> bool:
        return any(self._is_moving(source) or self._has_pages(source) for source in sources)

    def tasks(self, source: Source, start: int = 0) -> Generator[Task, None, None]:
        """An input's tasks, from the frame or page `start` on."""
        if self.boxes is None:
            yield from self._split(source, start)
        elif (saved := self.boxes.of(source.name)) is None:
            yield Task(source, error=f"{self.boxes.path} does not list it")
        elif errors := [result.error for result in saved.values() if result.error]:
            yield Task(source, error=f"{self.boxes.path} lists it as failed ({errors[0]})")
        else:
            yield from (
                replace(task, saved=saved.get(task.frame or 0)) for task in self._split(source, start)
            )

    def open(self, source: Source) -> AbstractContextManager[Video | Animation]:
        return (open_video if is_video(source.name) else open_animation)(source.name, self.max_pixels)

    def _split(self, source: Source, start: int) -> Iterator[Task]:
        if self._is_moving(source):
            yield from self._frame_tasks(source, start)
        elif self._has_pages(source):
            yield from self._page_tasks(source, start)
        else:
            yield Task(source)

    def _is_moving(self, source: Source) -> bool:
        return bool(self.live) or is_video(source.name) or (self.animated and is_animation(source.name))

    def _has_pages(self, source: Source) -> bool:
        if suffix_of(source.name) not in FORMATS["TIFF"]:
            return False
        try:
            with open_image(source.name, self.max_pixels) as file:
                return len(file.pages()) > 1
        except UnreadableError:
            return False  # the worker reports it

    def _page_tasks(self, source: Source, start: int) -> Iterator[Task]:
        try:
            with open_image(source.name, self.max_pixels) as file:
                pages = file.pages()
                for number in range(start, len(pages), self.every):
                    try:
                        yield Task(source, number, picture=file.read(pages[number]), frames=len(pages))
                    except UnreadableError as error:
                        yield Task(source, number, error=error.cause, frames=len(pages))
        except UnreadableError as error:
            yield Task(source, error=error.cause)

    def _frame_tasks(self, source: Source, start: int) -> Iterator[Task]:
        video: Video | Animation | LiveVideo | None = self.live
        try:
            with ExitStack() as stack:
                if self.live:
                    length, frames = 0, self.live.frames(self.every, self.max_pixels)
                else:
                    video = file = stack.enter_context(self.open(source))
                    length, frames = file.length, file.frames(self.every, start)
                for number, seconds, picture in frames:
                    yield Task(source, number, round(seconds, 3), picture, frames=length)
        except UnreadableError as error:
            yield Task(source, video.position if video and video.position else None, error=error.cause)
