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
from detector.model import load
from detector.web.class_list import ClassList
from detector.web.gallery import MissingError
from detector.web.places import Places, stamp


class Scores(BaseModel):
    """A model's figures on the held-out images, whose labels then had the hash `basis`.

    Attributes:
        classes: by id, for those that the images show.
        is_one_scene: the held-out images are near-duplicates of the others.
    """

    basis: str
    images: int
    ap: float
    classes: dict[str, dict[str, float | None]]
    is_one_scene: bool = False


class Record(BaseModel):
    """What is known of a model. One that was trained elsewhere has no options and no number of images.

    Attributes:
        key: its file's hash.
        basis: the hash of the labels that it learned from.
        previous: the number of the model that was in use until then.
        classes: the ids of the classes that its labels meant when it came. Without one, a label is an id.
        held_back: why it did not take the place of the model in use.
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
    classes: dict[str, str] = {}
    held_back: str | None = None

    def present_classes(self, classes: ClassList) -> dict[str, str | None]:
        """For each label, the class that has its objects now."""
        return {label: classes.present(self.classes.get(label, label)) for label in self.thresholds}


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

    def add(self, content: bytes, classes: ClassList, facts: dict[str, Any]) -> None:
        """Keep a new model, and put it to use unless something speaks against that."""
        self.keep_the_one_in_use(classes)
        with self._places.locked("models"):
            previous, path = self.in_use(), self._next_path()
            is_chosen = self._is_chosen()
            self._set_chosen(is_chosen)
            write_atomically(path, content)
            record = _first_record(path).model_copy(update=facts | {"previous": previous})
            if previous and not self.problem(previous, old := self._record(previous)):
                record.held_back = (
                    f"you chose model {previous}" if is_chosen else _doubt(record, old, classes)
                )
            self._write(int(path.stem), record)
            if not record.held_back:
                write_atomically(self._places.model, content)
                self._set_chosen(False)

    def set_scores(self, number: int, scores: Scores) -> None:
        with self._places.locked("models"):
            self._write(number, self._record(number).model_copy(update={"scores": scores}))

    def use(self, number: int, classes: ClassList) -> None:
        """No new model replaces it by itself, unless it is the latest."""
        records = self.records()
        if number not in records:
            raise MissingError(f"There is no model {number}.")
        if problem := self.problem(number, records[number]):
            raise DetectorError(problem)
        self.keep_the_one_in_use(classes)
        with self._places.locked("models"):
            self._set_chosen(number < max(records))
            write_atomically(self._places.model, self.path(number).read_bytes())

    def keep_the_one_in_use(self, classes: ClassList) -> None:
        """It may come from a terminal or from an earlier version, and be the only copy."""
        with self._places.locked("models"):
            if key_of(self._places.model) and self.in_use() is None:
                path, record = self._next_path(), _first_record(self._places.model)
                write_atomically(path, self._places.model.read_bytes())
                record.classes = {label: classes.called(label) or label for label in record.thresholds}
                self._write(int(path.stem), record)

    def _is_chosen(self) -> bool:
        try:
            return json.loads(self._places.choice.read_bytes()) is True
        except (OSError, ValueError):
            return self.in_use() not in (None, max(self.records(), default=None))

    def _set_chosen(self, is_chosen: bool) -> None:
        write_atomically(self._places.choice, json.dumps(is_chosen).encode())

    def _next_path(self) -> Path:
        return self.path(max(self.records(), default=0) + 1)

    def _record(self, number: int) -> Record:
        path = self.path(number)
        return _read_record(path, stamp(path), stamp(path.with_suffix(".json")))

    def _write(self, number: int, record: Record) -> None:
        write_atomically(self.path(number).with_suffix(".json"), json.dumps(record.model_dump()).encode())


def _doubt(new: Record, old: Record, classes: ClassList) -> str | None:
    """Why the new model may be the worse. AP counts to the two decimals that the page shows."""
    lost = set(old.present_classes(classes).values()) - set(new.present_classes(classes).values())
    if names := [name for kind, name in classes.names.items() if kind in lost]:
        return f"it does not know {', '.join(names)}"
    if not (new.scores and old.scores and new.scores.basis == old.scores.basis):
        return "no held-out image shows yet whether it is better"
    return "it is worse on the held-out images" if round(new.scores.ap, 2) < round(old.scores.ap, 2) else None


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
