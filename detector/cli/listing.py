"""What `detector detect` shows while it runs: results on standard output, the rest on standard error."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Sequence

from detector.batch.events import EventLog
from detector.batch.job import without_guesses
from detector.batch.sources import Sources
from detector.cli.messages import printable, say
from detector.io.results.lines import JsonLines
from detector.io.results.result import Result
from detector.tracking.regions import Line

_DIRECTIONS = ("left", "right"), ("up", "down")
_WIDEST_NAME = 32  # with the other columns, this fills 80; a longer name pushes its own row along


def print_json_line(result: Result) -> None:
    sys.stdout.write(JsonLines().encode(result).decode())
    sys.stdout.flush()


def print_name(name: str) -> None:
    """A pipe gets the name's own bytes, so that the next program can open the file."""
    if sys.stdout.isatty() or "\n" in name:
        print(printable(name).replace("\n", "\\n"), flush=True)
    else:
        sys.stdout.buffer.write(os.fsencode(name) + b"\n")
        sys.stdout.buffer.flush()


def say_event_totals(log: EventLog) -> None:
    for region in log.regions:
        labels = sorted({label for name, label, _ in log.counts if name == region.name})
        if not labels:
            say(
                f"{region.name.capitalize()}: nothing {'crossed' if isinstance(region, Line) else 'entered'}."
            )
        for label in labels:
            if isinstance(region, Line):
                pairs = [
                    pair for pair in _DIRECTIONS if any(log.counts[region.name, label, way] for way in pair)
                ]
                totals = ", ".join(
                    f"{log.counts[region.name, label, way]:,} {way}" for pair in pairs for way in pair
                )
            else:
                entries, seconds = (
                    log.counts[region.name, label, "enter"],
                    log.seconds.get((region.name, label)),
                )
                totals = f"{entries:,} {'entry' if entries == 1 else 'entries'}"
                totals += "" if seconds is None else f", {seconds / entries:.1f} s inside on average"
            say(f"{region.name.capitalize()}, {label}: {totals}.")


class Table:
    """Rows that are printed as results come, so the columns' widths are fixed beforehand."""

    def __init__(self, names: Iterable[str], labels: Sequence[str], has_tracks: bool) -> None:
        self._has_tracks = has_tracks
        self._name_width = min(_WIDEST_NAME, max(len("image"), *map(len, names)))
        self._label_width = max(map(len, ["label", *labels]))
        self._has_header = False

    def __call__(self, result: Result) -> None:
        lines = []
        if not self._has_header:
            self._has_header = True
            if result.frame is not None:
                self._name_width += len(" #00000")
            lines.append(
                self._row(
                    "image", "label", "score", "x", "y", "width", "height", *["track"] * self._has_tracks
                )
            )
        name = result.image if result.frame is None else f"{result.image} #{result.frame}"
        for label, score, box, track, _ in result.found:
            numbers = box if track is None else (*box, track)
            lines.append(self._row(name, label, f"{score:.2f}", *(f"{value:.0f}" for value in numbers)))
        if not result.found:
            lines.append(self._row(name, f"error: {result.error}" if result.error else "-"))
        print("\n".join(lines), flush=True)

    def _row(self, name: str, label: str, *numbers: str) -> str:
        cells = [name.ljust(self._name_width), label.ljust(self._label_width), *(n.rjust(6) for n in numbers)]
        return printable("  ".join(cells).rstrip()).replace("\n", "\\n")


class Tally:
    """Counts the detections or the tracks, and speaks up about those that the user must look at.

    Args:
        say_errors: false if the table shows them.
        say_empty: name the files in which nothing was found, since their blurred copies hide nothing.
    """

    def __init__(self, say_errors: bool, say_empty: bool, sources: Sources) -> None:
        self._say_errors, self._say_empty, self._sources = say_errors, say_empty, sources
        self._objects: Counter[str] = Counter()
        self._current: str | None = None
        self._tracks: Counter[str] = Counter()
        self._ids: set[int] = set()
        self._video, self._is_moving = "", False
        self._last_failed: str | None = None
        self._frames = self._empty_frames = self._files = self._frames_in_all = 0
        self.done = self.failed = 0

    def __call__(self, result: Result) -> None:
        result = without_guesses(result)
        if (video := self._sources.video_of(result.image)) != self._video:
            self._video, self._ids = video, set()
        if result.image != self._current:
            self._end_file()
            self._current = result.image
            self._files += 1
        if result.error is not None:
            self.failed += result.image != self._last_failed
            self._last_failed = result.image
            if self._say_errors:
                say(f"Cannot read {result.image}: {result.error}.")
            return
        self.done += 1
        self._frames += 1
        self._frames_in_all += result.frame is not None
        self._empty_frames += not result.found
        self._is_moving = result.time is not None
        for found in result.found:
            self._objects[found.label] += 1
            if found.track is not None and found.track not in self._ids:
                self._ids.add(found.track)
                self._tracks[found.label] += 1

    def finish(self) -> None:
        self._end_file()
        found = ", ".join(
            f"{label} × {count:,}" for label, count in sorted((self._tracks or self._objects).items())
        )
        files = f"{self._files:,} file{'s' * (self._files != 1)}"
        frames = f" ({self._frames_in_all:,} frames)" if self._frames_in_all > 1 else ""
        failed = f"; {self.failed:,} failed" if self.failed else ""
        if self.done:
            verb = "Tracked" if self._tracks else "Found"
            say(f"{verb} {found or 'nothing'} in {files}{frames}{failed}.")

    def _end_file(self) -> None:
        if self._say_empty and self._empty_frames and self._current != self._last_failed:
            part = f"{self._empty_frames:,} of {self._frames:,} frames of " if self._frames > 1 else ""
            is_bridged = self._is_moving and self._empty_frames < self._frames
            hidden = "only the paths of nearby detections are" if is_bridged else "nothing is"
            say(f"Nothing was found, so {hidden} hidden, in {part}{self._current}")
        self._frames = self._empty_frames = 0
