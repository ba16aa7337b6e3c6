"""The options of `detector detect`, and the combinations that it refuses."""

import math
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from detector.base.errors import InvalidValueError
from detector.io.live import is_live
from detector.io.results.formats import Destination, Lines, PerInput, destination
from detector.tracking.regions import Line, Region, Zone


@dataclass(frozen=True)
class DetectOptions:
    """The command's parameters, under the same names, checked before anything is read or written."""

    sources: list[str]
    model: list[str] | None
    find: list[str] | None
    label: list[str] | None
    threshold: list[str] | None
    min_size: float | None
    max_size: float | None
    turns: bool
    exhaustive: bool
    boxes: Path | None
    out: Path | None
    format: str | None
    ids_from: Path | None
    counts: Path | None
    overwrite: bool
    draw: Path | None
    blur: Path | None
    solid: bool
    review: Path | None
    spare: list[int] | None
    crops: Path | None
    align: bool
    margin: float | None
    keep_audio: bool
    track: bool
    line: list[str] | None
    zone: list[str] | None
    feet: bool
    events: Path | None
    every: int
    frame_rate: float | None
    reconnect: float | None
    having: list[str] | None
    lacking: list[str] | None
    copy: Path | None
    jobs: int | None
    resume: bool
    scheduler: str | None
    max_pixels: int | None

    def __post_init__(self) -> None:
        self._check_numbers()
        self._check_companions()
        self._check_files()
        self._check_blur()

    @cached_property
    def thresholds(self) -> tuple[float | None, dict[str, float]]:
        """The one for all classes, and those by name."""
        general, by_class = None, {}
        for text in self.threshold or ():
            name, equals, value = text.rpartition("=")
            score = _number(value)
            _require(
                0 <= score <= 1, f"--threshold is a probability from 0 to 1, as P or NAME=P, not {text}."
            )
            if equals:
                by_class[name] = score
            else:
                general = score
        return general, by_class

    @cached_property
    def regions(self) -> list[Region]:
        regions: list[Region] = []
        for number, text in enumerate(self.line or (), 1):
            _require(
                len(set(points := _points(text))) == len(points) == 2,
                f"--line is two different points, X1,Y1,X2,Y2, not {text}.",
            )
            regions.append(Line(points[0], points[1], f"line {number}", self.feet))
        for number, text in enumerate(self.zone or (), 1):
            _require(
                len(set(points := _points(text))) >= 3,
                f"--zone is three or more corners, X1,Y1,X2,Y2,X3,Y3,..., not {text}.",
            )
            regions.append(Zone(points, f"zone {number}", self.feet))
        return regions

    @cached_property
    def destination(self) -> Destination | None:
        return destination(self.out, self.format, self.ids_from) if self.out else None

    @property
    def is_tracking(self) -> bool:
        """A review shows ids, and --spare takes them."""
        return self.wants_tracks or bool(self.review or self.spare)

    @property
    def wants_tracks(self) -> bool:
        """Counting and MOTChallenge text need tracks, so they turn tracking on."""
        format = self.destination and self.destination.format
        return self.track or bool(self.regions) or (isinstance(format, PerInput) and format.is_tracks)

    @property
    def is_live(self) -> bool:
        return any(map(is_live, self.sources))

    @property
    def is_sorting(self) -> bool:
        return bool(self.having or self.lacking)

    @property
    def can_resume(self) -> bool:
        return (
            self.destination is not None
            and isinstance(self.destination.format, Lines)
            and not (self.is_live or self.review)
        )

    def _check_numbers(self) -> None:
        _ = self.thresholds, self.regions  # parsing them checks them
        _require(
            self.margin is None or 0 <= self.margin <= 10, "--margin is a share of the box, from 0 to 10."
        )
        _require(
            self.reconnect is None or self.reconnect >= 0, "--reconnect is a number of seconds from 0 up."
        )
        for name in ("min_size", "max_size", "jobs", "every", "frame_rate", "max_pixels"):
            value = getattr(self, name)
            _require(value is None or 0 < value < math.inf, f"{flag(name)} must be above 0.")
        _require((self.min_size or 0) <= (self.max_size or math.inf), "--min-size is above --max-size.")

    def _check_companions(self) -> None:
        for name in ("solid", "review", "spare"):
            _require(self.blur or not getattr(self, name), f"--{name} can only go with --blur.")
        _require(self.regions or not self.feet, "--feet needs a --line or a --zone.")
        _require(self.wants_tracks or not self.frame_rate, "--frame-rate is for tracking, so add --track.")
        _require(not (self.review and self.resume), "--review must see the whole run, so leave out --resume.")
        _require(
            self.blur or self.crops or self.margin is None, "--margin can only go with --blur or --crops."
        )
        _require(self.crops or not self.align, "--align can only go with --crops.")
        _require(
            self.blur or self.draw or not self.keep_audio, "--keep-audio can only go with --blur or --draw."
        )
        _require(self.out or not (self.format or self.ids_from), "--format and --ids-from need --out.")
        _require(self.regions or not self.events, "--events needs a --line or a --zone.")
        _require(self.is_sorting or not self.copy, "--copy needs --having or --lacking, to choose the files.")
        _require(self.is_live or self.reconnect is None, "--reconnect can only go with a camera or a stream.")
        for name in ("model", "find", "min_size", "max_size", "turns", "exhaustive") if self.boxes else ():
            _require(not getattr(self, name), f"--boxes detects nothing, so leave out {flag(name)}.")
        if self.is_live:
            _require(len(self.sources) == 1, "A camera, a stream or standard input must be the only source.")
            for name in ("resume", "keep_audio", "copy", "boxes"):
                _require(not getattr(self, name), f"{flag(name)} needs files, not a live source.")

    def _check_files(self) -> None:
        _require(self.can_resume or not self.resume, "--resume needs --out with a .jsonl or .csv file.")
        named: dict[Path, str] = {}
        for name in ("out", "counts", "events", "review"):
            if (path := getattr(self, name)) is None:
                continue
            if name != "out":
                suffix = ".html" if name == "review" else ".csv"
                _require(path.suffix.lower() == suffix, f"--{name} must end in {suffix}, unlike {path}.")
                _require(not path.is_dir(), f"Cannot write {path}: it is a folder.")
            earlier = named.setdefault(_real(path), name)
            _require(earlier == name, f"--{earlier} and --{name} name the same file.")
        _require(
            not (self.copy and self.draw) or _real(self.copy) != _real(self.draw),
            "--copy and --draw name the same folder.",
        )

    def _check_blur(self) -> None:
        if self.blur is None:
            return
        _require(self.every == 1, "--blur refuses --every, since it must look at every frame.")
        format = self.destination and self.destination.format
        linking = self.out if isinstance(format, PerInput) and format.needs_images else None
        for folder in filter(None, (self.draw, self.crops, self.copy, self.review, linking)):
            _require(
                not _real(folder).is_relative_to(_real(self.blur)),
                f"{folder} would show what --blur hides, so choose a folder outside {self.blur} for it.",
            )


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _points(text: str) -> list[tuple[float, float]]:
    """No points at all, unless the text is pairs of numbers."""
    values = [_number(part) for part in text.replace(",", " ").split()]
    is_sound = len(values) % 2 == 0 and all(math.isfinite(value) for value in values)
    return list(zip(values[::2], values[1::2], strict=True)) if is_sound else []


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidValueError(problem)
