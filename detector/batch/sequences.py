"""What is done to a file's pages or frames in order, after the workers: tracking, crops and copies."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from detector.batch.job import Job, Outcome
from detector.batch.naming import copy_name
from detector.batch.notes import repeat_notes
from detector.batch.sources import Source
from detector.batch.tasks import Splitter, Task
from detector.io.animations import Animation, writing_animation
from detector.io.copies import Append, writing_pages
from detector.io.live import LiveVideo
from detector.io.ownership import writing_own
from detector.io.picture import Frame, Picture
from detector.io.results.result import rounded
from detector.io.unreadable import UnreadableError
from detector.io.video import Video
from detector.scanning.detections import Detections
from detector.tracking.coverage import Coverage
from detector.tracking.tracker import Tracker, least_scores

Done = tuple[Task, Outcome]

PAGES_A_SECOND = 25
"""Pages have no times, so tracking takes them for frames at this rate."""

# How far ahead hiding looks. A file is decoded a second time for its copy, but live frames wait in memory.
_FILE_SECONDS_AHEAD, _LIVE_SECONDS_AHEAD = 5.0, 1.5


class _FailedFileError(Exception):
    """Passes through the writers, so that they throw their unfinished files away."""


def finished(outcomes: Iterable[Done], job: Job, splitter: Splitter) -> Generator[Done, None, None]:
    """The outcomes as reported. A file's copies are in place before the next file's first outcome."""
    for source, group in groupby(outcomes, lambda done: done[0].source):
        with suppress(_FailedFileError), ExitStack() as stack:
            copier = _Copier(source, job, splitter, stack)
            has_failed = False
            for task, outcome in _reported(group, job, splitter, copier):
                repeat_notes(outcome)
                # What a live source has given cannot be had again, so its copy is kept when it is lost.
                has_failed |= outcome.result.error is not None and not splitter.live
                if task.picture is not None and outcome.found is not None:
                    job.outputs.write_crops(task, task.picture, outcome.found)
                    if job.outputs.copies and not has_failed:
                        copier.add(task, outcome.found)
                yield task, outcome
            if has_failed:
                raise _FailedFileError
            copier.write_until(np.inf)


def _reported(group: Iterable[Done], job: Job, splitter: Splitter, copier: "_Copier") -> Iterator[Done]:
    """One file's outcomes, with only the detections that are tracked, or that pass their thresholds."""
    has_ids = splitter.boxes is not None and splitter.boxes.has_tracks
    tracker: Tracker[Done] | None = Tracker(job.tracking.starts) if job.tracking and not has_ids else None
    least = job.tracking.reported if job.tracking else job.thresholds

    def report(decided: Iterable[tuple[Detections, Done]]) -> Iterator[Done]:
        for found, (task, outcome) in decided:
            if outcome.found is not None:
                found = found[found.scores >= least_scores(found, least)]
                outcome = replace(outcome, result=replace(outcome.result, found=rounded(found)), found=found)
            yield task, outcome

    for task, outcome in group:
        if task.picture is None or outcome.found is None:
            yield from report(
                tracker.skip((task, outcome)) if tracker else [(Detections.empty(), (task, outcome))]
            )
            continue
        rgb, found = task.picture.pixels, outcome.found
        copier.look_ahead(task, found)
        clock = (task.frame or 0) / PAGES_A_SECOND if task.time is None else task.time
        yield from report(
            tracker.add(clock, rgb, found, (task, outcome)) if tracker else [(found, (task, outcome))]
        )
    yield from report(tracker.finish() if tracker else [])


class _Copier:
    """Paints one file's copies. Where they hide something, it keeps some seconds behind the detections."""

    def __init__(self, source: Source, job: Job, splitter: Splitter, stack: ExitStack) -> None:
        self._source, self._outputs, self._splitter, self._stack = source, job.outputs, splitter, stack
        self._thresholds, self._coverage = job.thresholds, Coverage(job.thresholds)
        self._on_pages: dict[int | None, Detections] = {}
        self._ahead = (_LIVE_SECONDS_AHEAD if splitter.live else _FILE_SECONDS_AHEAD) * job.outputs.hides
        self._waiting: deque[tuple[Task, Detections]] = deque()
        self._writers: list[Append] = []
        self._original: Video | Animation | LiveVideo | None = splitter.live
        self._again: Iterator[Frame] | None = None

    def look_ahead(self, task: Task, found: Detections) -> None:
        """Take all that was detected, since what is hidden must not depend on what is tracked."""
        if self._outputs.hides and task.time is None:
            self._on_pages[task.frame] = found[found.scores >= least_scores(found, self._thresholds)]
        elif self._outputs.hides and task.time is not None and task.picture is not None:
            self._coverage.add(task.time, task.picture.pixels, found)

    def add(self, task: Task, found: Detections) -> None:
        if task.time is not None and self._original is None:
            self._original = file = self._stack.enter_context(self._splitter.open(self._source))
            self._again = file.frames(self._splitter.every)
        self._waiting.append((replace(task, picture=None) if self._again else task, found))
        self.write_until(0 if task.time is None else task.time - self._ahead)

    def write_until(self, time: float) -> None:
        while self._waiting and (self._waiting[0][0].time or 0) <= time:
            task, found = self._waiting.popleft()
            try:
                frame = (
                    Frame(0, task.time or 0, task.picture) if task.picture else next(self._again or iter(()))
                )
            except StopIteration:
                raise UnreadableError(self._source.name, "it changed while it was being copied") from None
            self._write(task, frame, found)
        if time == np.inf and self._again:
            deque(self._again, maxlen=0)  # to learn when it ends

    def _write(self, task: Task, frame: Frame, found: Detections) -> None:
        paths = (copy.folder / copy_name(self._source) for copy in self._outputs.copies)
        self._writers = self._writers or [self._open_writer(path, frame.picture) for path in paths]
        for copy, append in zip(self._outputs.copies, self._writers, strict=True):
            painted = copy.paint(frame.picture.pixels, self._to_hide(task) if copy.hides else found)
            append(np.asarray(painted), frame.time)

    def _to_hide(self, task: Task) -> Detections:
        if task.time is None:
            return self._on_pages.pop(task.frame)
        regions = self._coverage.regions(task.time)
        return Detections(regions, np.ones(len(regions)), np.full(len(regions), ""))

    def _open_writer(self, path: Path, first: Picture) -> Append:
        draft = self._stack.enter_context(writing_own(path, self._outputs.tag))
        if self._original is None:
            return self._stack.enter_context(writing_pages(draft))
        if isinstance(self._original, Animation):
            return self._stack.enter_context(writing_animation(draft, self._original))
        from detector.io.video_writing import writing_video

        sound_from = self._source.name if self._outputs.keep_audio else None
        video = writing_video(draft, self._original, first.aspect, sound_from, self._outputs.threads)
        return self._stack.enter_context(video)
