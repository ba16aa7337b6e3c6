"""Writing the crops and copies of a video's frames or a file's pages."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from detector.batch.job import Done, Outcome
from detector.batch.naming import copy_name
from detector.batch.outputs import Outputs
from detector.batch.tasks import Splitter, Task
from detector.io.animations import Animation, writing_animation
from detector.io.copies import Append, writing_pages
from detector.io.live import LiveVideo
from detector.io.ownership import writing_own
from detector.io.picture import Frame, Picture
from detector.io.results.result import Result
from detector.io.unreadable import UnreadableError
from detector.io.video import Video


class _FailedFileError(Exception):
    """Passes through the writers, so that they throw their unfinished files away."""


def painted(
    frames: Iterable[Done], outputs: Outputs, files: Splitter | None, with_pictures: bool
) -> Iterator[Done]:
    """One video's outcomes, each after its outputs are written. A file that fails gets no copy."""
    if files is None or not (outputs.copies or outputs.crops or with_pictures):
        yield from frames
        return
    for _, group in groupby(frames, lambda done: done[0].source):
        try:
            with ExitStack() as stack:
                copier, has_failed = _Copier(outputs, files, stack), False
                for task, outcome in group:
                    # What a live source has given cannot be had again, so its copy is kept when it is lost.
                    has_failed |= outcome.result.error is not None and not files.live
                    if outcome.found is not None:
                        frame = copier.frame(task)
                        task = replace(task, picture=frame.picture)
                        outputs.write_crops(task, frame.picture, outcome.found)
                        if not has_failed:
                            copier.add(task, frame, outcome.result)
                    yield task, outcome
                if has_failed:
                    raise _FailedFileError
                copier.read_to_end()
        except _FailedFileError:
            pass
        except UnreadableError as error:
            yield task, Outcome.failed(task, error.cause)


class _Copier:
    """For one file."""

    def __init__(self, outputs: Outputs, files: Splitter, stack: ExitStack) -> None:
        self._outputs, self._files, self._stack = outputs, files, stack
        self._writers: list[Append] = []
        self._original: Video | Animation | LiveVideo | None = files.live
        self._again: Iterator[Frame] | None = None

    def frame(self, task: Task) -> Frame:
        """A video file is decoded again if its pixels were let go, or for a copy's exact times."""
        if task.source.frame is not None:
            return Frame(0, 0, task.picture or self._files.read_still(task.source.name))
        if task.picture and (task.time is None or self._files.live or not self._outputs.copies):
            return Frame(0, task.time or 0, task.picture)
        if self._again is None:
            self._original = file = self._stack.enter_context(self._files.open(task.source))
            self._again = file.frames(self._files.every)
        if (frame := next(self._again, None)) is None:
            raise UnreadableError(task.source.name, "it changed while it was being copied")
        return frame

    def add(self, task: Task, frame: Frame, result: Result) -> None:
        for index, copy in enumerate(self._outputs.copies):
            if task.source.frame is not None:
                self._outputs.write_copy(copy, task, frame.picture, result)
                continue
            if index == len(self._writers):
                self._writers.append(self._open(copy.folder / copy_name(task.source), task, frame.picture))
            self._writers[index](self._outputs.paint(copy, task, frame.picture.pixels, result), frame.time)

    def read_to_end(self) -> None:
        """To learn when the original ends."""
        deque(self._again or (), maxlen=0)

    def _open(self, path: Path, task: Task, first: Picture) -> Append:
        draft = self._stack.enter_context(writing_own(path, self._outputs.tag))
        if self._original is None:
            return self._stack.enter_context(writing_pages(draft, first.profile))
        if isinstance(self._original, Animation):
            return self._stack.enter_context(writing_animation(draft, self._original))
        from detector.io.video_writing import writing_video

        sound_from = task.source.name if self._outputs.keep_audio else None
        video = writing_video(draft, self._original, first.aspect, sound_from, self._outputs.threads)
        return self._stack.enter_context(video)
