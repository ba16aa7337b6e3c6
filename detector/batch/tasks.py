"""Splitting inputs into tasks: one for a still image, and one for each page or frame of the rest."""

import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from detector.base.errors import InvalidValueError
from detector.batch.sources import Source
from detector.io.animations import Animation, is_animation, open_animation
from detector.io.files import suffix_of
from detector.io.images import FORMATS, image_size, open_image
from detector.io.live import LiveVideo
from detector.io.picture import Picture
from detector.io.results.result import Result
from detector.io.unreadable import UnreadableError
from detector.io.video import Video, is_video, open_video
from detector.tracking.regions import Region
from detector.tracking.tracker import USUAL_RATE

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
        content: the bytes of a still image that is not on disk.
    """

    source: Source
    frame: int | None = None
    time: float | None = None
    picture: Picture | None = None
    error: str | None = None
    frames: int = 0
    saved: Result | None = None
    content: bytes | None = None

    @property
    def size(self) -> tuple[int, int]:
        return (self.picture.width, self.picture.height) if self.picture else (0, 0)

    @property
    def pixels(self) -> int:
        return math.prod(self.size)

    @property
    def is_in_film(self) -> bool:
        """Whether it is a frame of a moving picture, and not a photo or a page."""
        return self.time is not None or self.source.frame is not None

    @property
    def clock(self) -> float:
        """Its time, or if it has none, the one that tracking assumes."""
        return (self.frame or 0) / USUAL_RATE if self.time is None else self.time


@dataclass(frozen=True)
class Splitter:
    """How inputs become tasks.

    Attributes:
        animated: an animated image is read as a video. Otherwise it counts as its first frame.
        live: the input, if it is not a file.
        regions: a video in which one of them is out of view gets an error.
        rate: the frames a second of numbered frames, if it is known.
    """

    every: int
    max_pixels: int
    animated: bool = False
    live: LiveVideo | None = None
    boxes: "SavedBoxes | None" = None
    regions: Sequence[Region] = ()
    rate: float | None = None

    def has_frames(self, sources: Iterable[Source]) -> bool:
        return any(
            source.frame is not None or self._is_moving(source) or self._has_pages(source)
            for source in sources
        )

    def tasks(self, source: Source, start: int = 0) -> Generator[Task, None, None]:
        """An input's tasks, from the frame or page `start` on."""
        try:
            saved = self.boxes.of(source.name) if self.boxes else {}
            with closing(self._split(source, start)) as tasks:
                for task in tasks:
                    for region in self.regions if task.picture else ():
                        region.points(*task.size)
                    # A still image may be listed with a frame number or without.
                    is_own = (
                        len(saved) == 1
                        and task.frame == source.frame
                        and not (self.boxes and self.boxes.is_for_one_input)
                    )
                    own = next(iter(saved.values())) if is_own else saved.get(task.frame or 0)
                    yield replace(task, saved=own) if own else task
        except UnreadableError as error:
            yield Task(source, source.frame, error=error.cause)
        except InvalidValueError as error:
            yield Task(source, source.frame, error=str(error).replace("The", "the", 1).rstrip("."))

    def size_of(self, name: str) -> tuple[int, int] | None:
        """The width and height of a file's first picture, if it can be read."""
        with closing(self._split(Source(name, name), 0)) as tasks:
            first = next(tasks)
        with suppress(UnreadableError):
            return first.size if first.picture else image_size(name)
        return None

    def read_still(self, name: str) -> Picture:
        with open_image(name, self.max_pixels) as file:
            return file.read()

    def open(self, source: Source) -> AbstractContextManager[Video | Animation]:
        return (open_video if is_video(source.name) else open_animation)(source.name, self.max_pixels)

    def _split(self, source: Source, start: int) -> Generator[Task, None, None]:
        if source.frame is not None:
            yield from [self._numbered_task(source, source.frame)] if source.frame % self.every == 0 else []
        elif self._is_moving(source):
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

    def _numbered_task(self, source: Source, number: int) -> Task:
        task = Task(source, number, round(number / self.rate, 3) if self.rate else None)
        try:
            return replace(task, picture=self.read_still(source.name))
        except UnreadableError as error:
            return replace(task, error=error.cause)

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
