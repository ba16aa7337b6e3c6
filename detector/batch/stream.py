"""`detector.track`: a video's frames with their tracked detections, for programs."""

import os
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from detector.base.cores import core_count
from detector.base.errors import InvalidValueError
from detector.batch.job import Job, Tracking
from detector.batch.sequences import finished
from detector.batch.sources import Source
from detector.batch.tasks import Splitter
from detector.batch.thresholds import chosen_thresholds
from detector.batch.workers import local_workers
from detector.io.limits import pixel_limit
from detector.io.live import RECONNECT_SECONDS, LiveVideo, is_live
from detector.io.unreadable import UnreadableError, require_readable
from detector.model import Detector, load
from detector.scanning.detections import Detections


@dataclass(frozen=True, eq=False)
class TrackedFrame:
    """One frame of a video.

    Attributes:
        number: from 0. Frames that were skipped or dropped have numbers too.
        time: seconds from the start. The pages of a TIFF have none.
        image: (rows, columns, 3) uint8 RGB, upright.
        detections: their `tracks` hold the ids.
    """

    number: int
    time: float | None
    image: np.ndarray
    detections: Detections


def track(
    source: str | os.PathLike[str] | int,
    model: Detector | str | os.PathLike[str] = "person",
    *,
    threshold: float | Mapping[str, float] | None = None,
    labels: str | Iterable[str] | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    every: int = 1,
    jobs: int | None = None,
    reconnect: float = RECONNECT_SECONDS,
) -> Generator[TrackedFrame, None, None]:
    """Yield a video's frames with their detections and ids, as `detector detect --track` reports them.

    Args:
        source: a video file, a camera's number, a stream's URL, or "-" for standard input.
        model: a Detector, or what `load` takes.
        threshold, labels, min_size, max_size: as for `Detector.detect`.
        every: look at every so many frames.
        jobs: the number of threads that detect. Default: one for each core.
        reconnect: for how many seconds a broken stream is tried again.

    Raises:
        DetectorError: if the source cannot be read. A damaged video first yields all that it can.
    """
    if every < 1 or (jobs is not None and jobs < 1):
        raise InvalidValueError(f"every and jobs must be 1 or more, not {every} and {jobs}.")
    model = load(model) if isinstance(model, str | os.PathLike) else model
    given = threshold if isinstance(threshold, Mapping) else {}
    general = None if isinstance(threshold, Mapping) else threshold
    explicit, thresholds = chosen_thresholds(model.thresholds, general, given, labels)
    job = Job(model, thresholds, min_size, max_size, tracking=Tracking(thresholds, explicit))
    address = str(source) if isinstance(source, int) else os.fspath(source)
    live = LiveVideo(address, reconnect) if isinstance(source, int) or is_live(address) else None
    name = live.name if live else address
    splitter = Splitter(every, pixel_limit(), animated=True, live=live)
    if not splitter.has_frames([Source(name, name)]):
        require_readable(name)
        raise UnreadableError(name, "its name is not that of a video, nor is it an animation")
    with (
        local_workers(job, jobs or core_count(), files=1) as workers,
        closing(splitter.tasks(Source(name, name))) as tasks,
    ):
        for task, outcome in finished(workers(tasks, 1 if live else 2), job, splitter):
            if task.picture is None or outcome.found is None:
                raise UnreadableError(name, str(outcome.result.error))
            yield TrackedFrame(task.frame or 0, task.time, task.picture.pixels, outcome.found)
