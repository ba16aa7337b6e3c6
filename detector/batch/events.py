"""From tracked results to the events at lines and zones: their totals, and their CSV file."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from detector.batch.sources import Sources
from detector.batch.tasks import Splitter
from detector.io.atomic import appending
from detector.io.ownership import growing_own
from detector.io.results.cells import encode_rows
from detector.io.results.result import Result, Sink, as_detections
from detector.tracking.regions import Event, Region

HEADER = encode_rows(
    [["image", "frame", "time", "track", "label", "region", "event", "direction", "seconds"]]
)


class EventLog:
    """Counts events over a whole run. The file grows as they happen, so that a live run can be watched.

    Attributes:
        counts: by region, class, and the direction of a crossing or else "enter" or "exit".
        seconds: the time spent inside, by zone and class.
    """

    def __init__(
        self, regions: Sequence[Region], path: Path | None, sources: Sources, splitter: Splitter
    ) -> None:
        self.regions, self.path, self._sources, self._splitter = regions, path, sources, splitter
        self.counts: Counter[tuple[str, str, str]] = Counter()
        self.seconds: dict[tuple[str, str], float] = {}
        self._video, self._has_clock = "", False
        self._size: tuple[int, int] | None = None
        self._write: Callable[[bytes], None] = lambda row: None

    @contextmanager
    def writing(self) -> Iterator[Sink]:
        with ExitStack() as stack:
            if self.path:
                stack.enter_context(growing_own(self.path))
                self._write = stack.enter_context(appending(self.path, "w"))
                self._write(HEADER)
            yield self._add
            self._end_video()

    def _add(self, result: Result) -> None:
        if result.frame is None or result.error is not None:
            return
        if (video := self._sources.video_of(result.image)) != self._video:
            self._end_video()
            self._video, self._has_clock = video, result.time is not None
            # The rows of a resumed CSV do not say how large their picture is.
            self._size = None if result.width else self._splitter.size_of(video)
        if result.width:
            self._size = result.width, result.height
        if self._size is not None:
            found = as_detections(result.found)
            for region in self.regions:
                self._record(region, region.update(found, self._size, result.time, result.frame))

    def _end_video(self) -> None:
        for region in self.regions:
            self._record(region, region.end())

    def _record(self, region: Region, events: list[Event]) -> None:
        for frame, time, track, label, kind, direction, seconds in events:
            self.counts[region.name, label, direction if kind == "cross" else kind] += 1
            stay = round(seconds, 3) if self._has_clock and seconds is not None else None
            if stay is not None:
                self.seconds[region.name, label] = self.seconds.get((region.name, label), 0) + stay
            where = [self._sources.file_of(self._video, frame), frame, time if self._has_clock else None]
            self._write(encode_rows([[*where, track, label, region.name, kind, direction, stay]]))
