"""Every model that was trained in the folder. `workbench.safetensors` is a copy of the one in use."""

import hashlib
import json
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from detector.base.errors import DetectorError
from detector.io.atomic import write_atomically
from detector.model import Detector, load
from detector.web.gallery import MissingError
from detector.web.places import Places, stamp


class Scores(BaseModel):
    """A model's figures on the held-out images, whose labels then had the hash `basis`."""

    basis: str
    images: int
    ap: float
    classes: dict[str, dict[str, float | None]]


class Record(BaseModel):
    """What is known of a model. One that was trained elsewhere has no options and no number of images.

    Attributes:
        key: its file's hash.
        basis: the hash of the labels that it learned from.
        previous: the number of the model that was in use until then.
    """

    key: str
    date: str
    thresholds: dict[str, float] = {}
    options: dict[str, Any] | None = None
    images: int | None = None
    basis: str | None = None
    previous: int | None = None
    advice: list[str] = []
    problems: list[str] = []
    scores: Scores | None = None


class History:
    """Model N is the file `N.safetensors`, with its record in `N.json`. No model file is ever replaced."""

    def __init__(self, places: Places) -> None:
        self._places = places

    def path(self, number: int) -> Path:
        return self._places.models / f"{number}.safetensors"

    def records(self) -> dict[int, Record]:
        """By number, the oldest first."""
        stems = {path.stem for path in self._places.models.glob("[0-9]*.*")}
        return {number: self._record(number) for number in sorted(map(int, filter(str.isdecimal, stems)))}

    def in_use(self) -> int | None:
        """None if no model is in use, or one that has not been kept yet."""
        key = key_of(self._places.model)
        return max((n for n, record in self.records().items() if key and record.key == key), default=None)

    def problem(self, number: int, record: Record) -> str | None:
        path = self.path(number)
        if not self._places.holds(path):
            return f"{path} is missing."
        return None if key_of(path) == record.key and record.thresholds else f"{path} is damaged."

    def add(self, model: Detector, **facts: Any) -> int:
        with self._places.locked("models"):
            path = self._next_path()
            model.save(path)
            self._write(int(path.stem), _first_record(path).model_copy(update=facts))
        return int(path.stem)

    def set_scores(self, number: int, scores: Scores) -> None:
        self._write(number, self._record(number).model_copy(update={"scores": scores}))

    def use(self, number: int) -> None:
        records = self.records()
        if number not in records:
            raise MissingError(f"There is no model {number}.")
        if problem := self.problem(number, records[number]):
            raise DetectorError(problem)
        self.keep_the_one_in_use()
        write_atomically(self._places.model, self.path(number).read_bytes())

    def keep_the_one_in_use(self) -> None:
        """It may come from a terminal or from an earlier version, and be the only copy."""
        with self._places.locked("models"):
            if key_of(self._places.model) and self.in_use() is None:
                path = self._next_path()
                write_atomically(path, self._places.model.read_bytes())
                self._write(int(path.stem), _first_record(self._places.model))

    def _next_path(self) -> Path:
        return self.path(max(self.records(), default=0) + 1)

    def _record(self, number: int) -> Record:
        path = self.path(number)
        return _read_record(path, stamp(path), stamp(path.with_suffix(".json")))

    def _write(self, number: int, record: Record) -> None:
        write_atomically(self.path(number).with_suffix(".json"), json.dumps(record.model_dump()).encode())


def key_of(path: Path) -> str:
    """A hash of the file, or nothing if it cannot be read."""
    return _hash(path, stamp(path))


@lru_cache(4096)
def _hash(path: Path, version: object) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()[:16] if path.is_file() else ""
    except OSError:
        return ""


@lru_cache(4096)
def _read_record(model: Path, *versions: object) -> Record:
    try:
        return Record.model_validate(json.loads(model.with_suffix(".json").read_bytes()))
    except (OSError, ValueError):
        return _first_record(model)  # a lost record must not take the model with it


def _first_record(path: Path) -> Record:
    """What a model file says of itself."""
    date = datetime.fromtimestamp((stamp(path) or (0,))[0] / 1e9, UTC).isoformat(timespec="seconds")
    record = Record(key=key_of(path), date=date)
    with suppress(DetectorError):
        model = load(path)
        record.thresholds, record.advice = model.thresholds, model.training.get("advice", [])
    return record
