"""From tracked results to the events at lines and zones: their totals, and their CSV file."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from detector.batch.sequences import PAGES_A_SECOND
from detector.io.atomic import appending
from detector.io.ownership import growing_own
from detector.io.results.cells import encode_rows
from detector.io.results.result import Result, Sink
from detector.tracking.regions import Event, EventFinder, Line, Sighting, Zone

HEADER = encode_rows(
    [["image", "frame", "time", "track", "label", "region", "event", "direction", "seconds"]]
)


class EventLog:
    """Counts events over a whole run. The file grows as they happen, so that a live run can be watched.

    Attributes:
        counts: by region, class, and the direction of a crossing or else "enter" or "exit".
        seconds: the time spent inside, by zone and class.
    """

    def __init__(self, regions: Sequence[Line | Zone], path: Path | None) -> None:
        self.regions, self.path = regions, path
        self.counts: Counter[tuple[str, str, str]] = Counter()
        self.seconds: dict[tuple[str, str], float] = {}
        self._finder, self._last = EventFinder(regions), Result("")
        self._write: Callable[[bytes], None] = lambda row: None

    @contextmanager
    def writing(self) -> Iterator[Sink]:
        with ExitStack() as stack:
            if self.path:
                stack.enter_context(growing_own(self.path))
                self._write = stack.enter_context(appending(self.path, "w"))
                self._write(HEADER)
            yield self._add
            self._record(self._finder.end())

    def _add(self, result: Result) -> None:
        if result.frame is None or result.error is not None:
            return
        if result.image != self._last.image:
            self._record(self._finder.end())
        self._last = result
        time = result.frame / PAGES_A_SECOND if result.time is None else result.time
        sightings = [
            Sighting(result.frame, time, track, label, (x + width / 2, y + height / 2), min(width, height))
            for label, _, (x, y, width, height), track, _ in result.found
            if track is not None
        ]
        self._record(self._finder.add(time, sightings))

    def _record(self, events: list[Event]) -> None:
        has_clock = self._last.time is not None
        for at, region, kind, direction, seconds in events:
            self.counts[region, at.label, direction if kind == "cross" else kind] += 1
            stay = round(seconds, 3) if has_clock and seconds is not None else None
            if stay is not None:
                self.seconds[region, at.label] = self.seconds.get((region, at.label), 0) + stay
            where = [self._last.image, at.frame, at.time if has_clock else None]
            self._write(encode_rows([[*where, at.track, at.label, region, kind, direction, stay]]))
