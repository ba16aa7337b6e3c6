"""The options of `detector detect`, and the combinations that it refuses."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

from detector.base.errors import InvalidValueError


@dataclass(frozen=True)
class DetectOptions:
    """The command's parameters, under the same names, checked before anything is read or written."""

    sources: list[str]
    model: list[str] | None
    threshold: float | None
    min_size: float | None
    max_size: float | None
    exhaustive: bool
    out: Path | None
    counts: Path | None
    draw: Path | None
    crops: Path | None
    blur: Path | None
    solid: bool
    margin: float | None
    jobs: int | None
    resume: bool
    every: int
    scheduler: str | None
    max_pixels: int | None

    def __post_init__(self) -> None:
        self._check_numbers()
        self._check_files()
        self._check_blur()

    def _check_numbers(self) -> None:
        _require(
            self.threshold is None or 0 <= self.threshold <= 1, "--threshold is a probability, from 0 to 1."
        )
        _require(
            self.margin is None or 0 <= self.margin <= 10, "--margin is a share of the box, from 0 to 10."
        )
        for name in ("min_size", "max_size", "jobs", "every", "max_pixels"):
            value = getattr(self, name)
            _require(value is None or 0 < value < math.inf, f"--{name.replace('_', '-')} must be above 0.")
        _require((self.min_size or 0) <= (self.max_size or math.inf), "--min-size is above --max-size.")

    def _check_files(self) -> None:
        suffix = self.out.suffix.lower() if self.out else None
        _require(
            suffix in (None, ".jsonl", ".csv", ".json"),
            f"--out must end in .jsonl, .csv or .json, unlike {self.out}.",
        )
        _require(
            not self.resume or suffix in (".jsonl", ".csv"),
            "--resume needs --out with a .jsonl or .csv file.",
        )
        if self.counts:
            _require(
                self.counts.suffix.lower() == ".csv", f"--counts must end in .csv, unlike {self.counts}."
            )
            _require(
                not self.out or _real(self.out) != _real(self.counts),
                "--out and --counts name the same file.",
            )
        for path in filter(None, (self.out, self.counts)):
            _require(not path.is_dir(), f"Cannot write {path}: it is a folder.")

    def _check_blur(self) -> None:
        if self.blur is None:
            _require(not self.solid and self.margin is None, "--solid and --margin go with --blur.")
            return
        _require(self.every == 1, "--blur refuses --every, since it must look at every frame.")
        for folder in filter(None, (self.draw, self.crops)):
            _require(
                not _real(folder).is_relative_to(_real(self.blur)),
                f"{folder} would show what --blur hides, so choose a folder outside {self.blur} for it.",
            )


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise InvalidValueError(problem)
