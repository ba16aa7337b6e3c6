"""`detector.track`: a video's frames with their tracked detections, for programs."""

import math
import os
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from detector.base.errors import InvalidValueError
from detector.batch.job import Job, Tracking
from detector.batch.memory import affordable_jobs
from detector.batch.numbered import in_number_order
from detector.batch.sequences import finished
from detector.batch.sources import Source
from detector.batch.tasks import Splitter, Task
from detector.batch.thresholds import chosen_thresholds
from detector.batch.workers import local_workers
from detector.io.files import find_images
from detector.io.images import ImageSource, read_image
from detector.io.limits import pixel_limit
from detector.io.live import RECONNECT_SECONDS, LiveVideo, is_live
from detector.io.picture import Picture
from detector.io.unreadable import UnreadableError, require_readable
from detector.model import Detector, load
from detector.scanning.detections import Detections

VideoSource = str | os.PathLike[str] | int | Iterable[ImageSource]


@dataclass(frozen=True, eq=False)
class TrackedFrame:
    """One frame of a video.

    Attributes:
        number: from 0. Frames that were skipped or dropped have numbers too.
        time: seconds from the start. Frames that came without times have none.
        image: (rows, columns, 3) uint8 RGB, upright.
        detections: their `tracks` hold the ids.
    """

    number: int
    time: float | None
    image: np.ndarray
    detections: Detections


def track(
    source: VideoSource,
    model: Detector | str | os.PathLike[str] = "person",
    *,
    threshold: float | Mapping[str, float] | None = None,
    labels: str | Iterable[str] | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    every: int = 1,
    jobs: int | None = None,
    reconnect: float = RECONNECT_SECONDS,
    rate: float | None = None,
) -> Generator[TrackedFrame, None, None]:
    """Yield a video's frames with their detections and ids, as `detector detect --track` reports them.

    Args:
        source: a video file, a camera's number, a stream's URL, "-" for standard input, a folder of
            numbered frames, or any iterable of what `Detector.detect` takes.
        model: a Detector, or what `load` takes.
        threshold, labels, min_size, max_size: as for `Detector.detect`.
        every: look at every so many frames.
        jobs: the number of threads that detect. Default: one for each core.
        reconnect: for how many seconds a broken stream is tried again.
        rate: the frames a second of a folder or an iterable. By default, 25 is assumed.

    Raises:
        DetectorError: if the source cannot be read. A damaged video first yields all that it can.
    """
    if every < 1 or (jobs is not None and jobs < 1):
        raise InvalidValueError(f"every and jobs must be 1 or more, not {every} and {jobs}.")
    if rate is not None and not 0 < rate < math.inf:
        raise InvalidValueError(f"The rate is a number of frames a second above 0, not {rate}.")
    model = load(model) if isinstance(model, str | os.PathLike) else model
    given = threshold if isinstance(threshold, Mapping) else {}
    general = None if isinstance(threshold, Mapping) else threshold
    explicit, thresholds = chosen_thresholds(model.thresholds, general, given, labels)
    job = Job(model, thresholds, min_size, max_size, tracking=Tracking(thresholds, explicit))
    tasks, splitter = _tasks(source, every, rate, reconnect)
    with (
        local_workers(
            job, jobs or affordable_jobs(), 1, is_live=splitter is None or bool(splitter.live)
        ) as workers,
        closing(tasks),
    ):
        for task, outcome in finished(workers(tasks), job, splitter, with_pictures=True):
            if task.picture is None or outcome.found is None:
                raise UnreadableError(task.source.name, str(outcome.result.error))
            yield TrackedFrame(task.frame or 0, task.time, task.picture.pixels, outcome.found)


def _tasks(
    source: VideoSource, every: int, rate: float | None, reconnect: float
) -> tuple[Generator[Task, None, None], Splitter | None]:
    if not isinstance(source, str | os.PathLike | int):
        is_image = isinstance(source, bytes) or (
            isinstance(source, np.ndarray) and source.ndim < 4 and source.shape[-1:] <= (4,)
        )
        if is_image or not isinstance(source, Iterable):
            raise InvalidValueError(
                f"track takes a video or an iterable of frames, not one {type(source).__name__}."
            )
        return _supplied(source, every, rate), None
    address = str(source) if isinstance(source, int) else os.fspath(source)
    live = LiveVideo(address, reconnect) if isinstance(source, int) or is_live(address) else None
    if live is None and Path(address).is_dir():
        names = sorted(map(str, find_images(address)), key=in_number_order)
        return _supplied(names, every, rate), None
    name = live.name if live else address
    splitter = Splitter(every, pixel_limit(), animated=True, live=live)
    if not splitter.has_frames([Source(name, name)]):
        require_readable(name)
        raise UnreadableError(name, "its name is not that of a video, nor is it an animation")
    return splitter.tasks(Source(name, name)), splitter


def _supplied(frames: Iterable[ImageSource], every: int, rate: float | None) -> Generator[Task, None, None]:
    for number, frame in islice(enumerate(frames), 0, None, every):
        pixels = read_image(frame).copy()  # frames are held for a while, and their maker may reuse its array
        picture = Picture(pixels, pixels.shape[1], pixels.shape[0])
        yield Task(Source("the frames", "", number), number, number / rate if rate else None, picture)
