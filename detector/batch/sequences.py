"""What is done to a video's frames or a file's pages in order, after the workers: tracking and hiding."""

import warnings
from collections import deque
from collections.abc import Generator, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, compress, groupby

import numpy as np

from detector.base.errors import DetectorWarning
from detector.batch.copier import painted
from detector.batch.job import Done, Job, Outcome
from detector.batch.tasks import Splitter, Task
from detector.io.results.result import rounded
from detector.scanning.detections import Detections
from detector.tracking.association import least_scores
from detector.tracking.coverage import Coverage
from detector.tracking.tracker import Tracker, in_hindsight

# How far ahead hiding and the vote on a class look. A file is decoded again, but live frames wait in memory.
_FILE_SECONDS, _LIVE_HIDING_SECONDS, _LIVE_VOTING_SECONDS = 5.0, 1.5, 0.6


@dataclass
class _Frame:
    """`paths` are those of the `Coverage`, one for each of `found`."""

    task: Task
    outcome: Outcome
    found: Detections
    paths: list[Hashable] = field(default_factory=list)


def finished(
    outcomes: Iterable[Done], job: Job, files: Splitter | None, with_pictures: bool = False
) -> Generator[Done, None, None]:
    """The outcomes as reported. A file's copies are in place before the next file's first outcome.

    Args:
        files: reads the inputs. None for frames that a program supplies.
        with_pictures: the caller needs each task's picture.
    """
    for _, group in groupby(outcomes, lambda done: done[0].source.video):
        first = next(group)
        if first[0].frame is None:
            yield first
            continue
        frames = (_Frame(*done, done[1].found or Detections.empty()) for done in chain([first], group))
        decided = _decided(frames, job, first[0].is_in_film, can_replay=files is not None and not files.live)
        yield from painted(map(_reported, decided), job.outputs, files, with_pictures)


def _decided(frames: Iterable[_Frame], job: Job, is_film: bool, can_replay: bool) -> Iterator[_Frame]:
    """One video's frames, with what is to be reported. What is hidden does not depend on what gets an id."""
    coverage = Coverage(job.thresholds, job.follows_saved_ids) if job.outputs.hides and is_film else None
    starts = job.tracking.starts if job.tracking else None
    votes = is_film and len(starts or ()) > 1

    def seen() -> Iterator[tuple[Detections, np.ndarray | None, float, _Frame]]:
        for frame in frames:
            rgb = frame.task.picture.pixels if frame.task.picture and not frame.outcome.result.error else None
            if coverage and rgb is not None:
                frame.paths = coverage.link(frame.task.clock, rgb, frame.found)
            if can_replay and (coverage or votes):
                frame.task = replace(frame.task, picture=None)
            yield frame.found, rgb, frame.task.clock, frame

    if starts is None:
        tracked = (frame for *_, frame in seen())
    else:
        delay = (_FILE_SECONDS if can_replay else _LIVE_VOTING_SECONDS) * votes
        tracked = (replace(frame, found=ids) for ids, frame in in_hindsight(Tracker(starts), seen(), delay))
    if coverage is None:
        return _chosen(_unspared(tracked, job), job)
    return _covered(_unspared(tracked, job), coverage, _FILE_SECONDS if can_replay else _LIVE_HIDING_SECONDS)


def _unspared(frames: Iterable[_Frame], job: Job) -> Iterator[_Frame]:
    unseen = set(job.outputs.spared)
    for frame in frames:
        if job.outputs.spared and frame.found.tracks is not None:
            unseen -= set(frame.found.tracks.tolist())
            is_spared = job.outputs.spares(frame.found)
            frame.outcome = replace(frame.outcome, bare=frame.found[is_spared])
            frame.found, frame.paths = frame.found[~is_spared], list(compress(frame.paths, ~is_spared))
        yield frame
    if unseen:
        warnings.warn(f"There is no track {min(unseen)} to spare.", DetectorWarning, stacklevel=2)


def _covered(frames: Iterable[_Frame], coverage: Coverage, ahead: float) -> Iterator[_Frame]:
    """Each frame with all that is hidden in it, which is known only some seconds later."""
    waiting: deque[_Frame] = deque()

    def decide(frame: _Frame) -> _Frame:
        size = frame.outcome.result.width, frame.outcome.result.height
        return _leaving(frame, *coverage.decide(frame.task.clock, frame.found, frame.paths, *size))

    for frame in frames:
        coverage.add(frame.task.clock, frame.found, frame.paths)
        waiting.append(frame)
        while waiting[0].task.clock < frame.task.clock - ahead:
            yield decide(waiting.popleft())
    yield from map(decide, waiting)


def _chosen(frames: Iterable[_Frame], job: Job) -> Iterator[_Frame]:
    """Each frame with the detections that pass their thresholds, and that are on a track if that is asked."""
    for frame in frames:
        found = frame.found
        if job.tracking is None or job.outputs.hides:
            is_kept = found.scores >= least_scores(found, job.thresholds)
        else:
            is_kept = found.scores >= least_scores(found, job.tracking.reported)
            is_kept &= job.tracking.starts is None or found.tracks != -1
        yield _leaving(frame, found[is_kept], found[~is_kept])


def _leaving(frame: _Frame, kept: Detections, rest: Detections) -> _Frame:
    bare = Detections.merge([frame.outcome.bare, rest]) if frame.outcome.bare else rest
    return replace(frame, found=kept, outcome=replace(frame.outcome, bare=bare))


def _reported(frame: _Frame) -> Done:
    if frame.outcome.result.error is not None:
        return frame.task, frame.outcome
    result = replace(frame.outcome.result, found=rounded(frame.found))
    return frame.task, replace(frame.outcome, result=result, found=frame.found)
