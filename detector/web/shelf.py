"""The models that the page may choose from, and what each has found."""

import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from detector.base.errors import DetectorError
from detector.batch.job import Job
from detector.batch.sources import Source
from detector.batch.tasks import Task
from detector.io.results.result import Result
from detector.learning.large import keeping_tokens
from detector.model import SHIPPED, Detector, load
from detector.web.class_list import ClassList
from detector.web.gallery import MissingError, Photo
from detector.web.history import History, key_of
from detector.web.places import Places, stamp
from detector.words import from_words

LOWEST_SCORE = 0.01
"""The low end of the page's slider. Everything from here up is sent, so that it needs no request."""


class Finder:
    """One model with one setting, which looks at each image once."""

    def __init__(self, model: Detector, min_size: float | None) -> None:
        self.model = model
        self._job = Job(keeping_tokens(model), dict.fromkeys(model.labels, LOWEST_SCORE), min_size)
        self._results: dict[Path, tuple[tuple[int, ...], Result]] = {}

    def find(self, photo: Photo, threshold: float | None = LOWEST_SCORE) -> Result:
        """With no threshold, each class has its own."""
        version, known = stamp(photo.path), self._results.get(photo.path)
        if known is None or known[0] != version:
            known = version, self._job(Task(Source(str(photo.path), photo.name))).result
            self._results[photo.path] = known
        least = self.model.thresholds if threshold is None else dict.fromkeys(self.model.labels, threshold)
        return replace(known[1], found=[each for each in known[1].found if each.score >= least[each.label]])

    def gives_landmarks(self) -> bool:
        return self._job.try_out().landmarks is not None


class Shelf:
    """The shipped models, those named on the command line, those at the top of the folder, and the kept ones.

    The page asks for a model by its `key`, which for a file is its hash. So a file that is replaced
    cannot change what an open image shows.
    """

    def __init__(self, places: Places, named: Sequence[str] = ()) -> None:
        self._places, self._named = places, list(named)
        self.history = History(places)
        self._lock = threading.Lock()
        self._load = lru_cache(16)(lambda source, key: load(source))
        self._finder = lru_cache(4)(Finder)
        self.refresh()
        for source in named:
            self._model(source)

    def refresh(self) -> None:
        """List the top of the folder again."""
        self._files = sorted(self._places.folder.glob("[!.]*.safetensors"))

    def add_words(self, names: Sequence[str]) -> str:
        """Put a model of these names at the top of the folder, and give its file's name."""
        model = from_words(names)
        words = "-".join(re.findall(r"\w+", " ".join(model.labels)))[:40]
        path = self._places.folder / f"find-{words}-{model.fingerprint[:6]}.safetensors"
        with self._places.locked("words"):
            model.save(path)
        self.refresh()
        return path.name

    def finder(self, key: str, min_size: float | None) -> Finder:
        kept = (self.history.path(number) for number in self.history.records())
        sources = [*map(str, filter(self._places.holds, kept)), *self._sources().values()]
        source = next((each for each in sources if _key(each) == key), None)
        if source is None:
            raise MissingError("That model's file has changed or gone. Choose a model again.")
        model = self._model(source)
        with self._lock:
            return self._finder(model, min_size)

    def shown(self, classes: ClassList) -> list[dict[str, Any]]:
        """The models, the likeliest choice first. One that cannot be loaded says why.

        `classes` of each has the present class of every label, and `names` what to call those that remain.
        """
        models: list[dict[str, Any]] = []
        for name, source in self._sources().items():
            facts = {"name": name, "key": _key(source), "own": source == str(self._places.model)}
            try:
                model = self._model(source)
                models.append(
                    facts
                    | {"thresholds": model.thresholds}
                    | self.naming(_key(source), model.labels, classes)
                )
            except DetectorError as error:
                models.append(facts | {"error": str(error)})
        for number, record in reversed(self.history.records().items()):
            facts = {
                "name": f"Model {number}",
                "number": number,
                "error": self.history.problem(number, record),
            }
            models.append(facts | record.model_dump() | _naming(record.present_classes(classes), classes))
        return models

    def naming(self, key: str, labels: Sequence[str], classes: ClassList) -> dict[str, dict[str, Any]]:
        """A model that is not the folder's own keeps its names, though its proposals join these classes."""
        for record in reversed(self.history.records().values()):
            if record.key == key:
                return _naming(record.present_classes(classes), classes)
        present = {label: classes.called(label) or classes.present(label) for label in labels}
        if key == key_of(self._places.model):
            return _naming(present, classes)
        return {"classes": present, "names": {label: label for label in labels}}

    def usual(self) -> str:
        """The name of the model that a new page starts with."""
        return next(iter(self._sources()))

    def _model(self, source: str) -> Detector:
        with self._lock:
            return self._load(source, _key(source))

    def _sources(self) -> dict[str, str]:
        paths = filter(self._places.holds, [self._places.model, *self._files])
        files = {path.name: str(path) for path in paths}
        own = [name for name in files if name == self._places.model.name]
        return {name: files.get(name, name) for name in [*self._named, *own, *SHIPPED, *files]}


def _naming(present: dict[str, str | None], classes: ClassList) -> dict[str, dict[str, Any]]:
    return {
        "classes": present,
        "names": {label: classes.name_of(kind) for label, kind in present.items() if kind},
    }


def _key(source: str) -> str:
    return source if source in SHIPPED else key_of(Path(source))
