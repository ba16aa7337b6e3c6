"""The models that the page may choose from, and what each has found."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from detector.base.errors import DetectorError
from detector.batch.job import Job
from detector.batch.sources import Source
from detector.batch.tasks import Task
from detector.io.results.result import Result
from detector.model import SHIPPED, Detector, load
from detector.web.gallery import MissingError, Photo
from detector.web.places import Places, stamp

LOWEST_SCORE = 0.01
"""The low end of the page's slider. Everything from here up is sent, so that it needs no request."""


class Finder:
    """One model with one setting, which looks at each image once."""

    def __init__(self, model: Detector, min_size: float | None) -> None:
        self.model = model
        self._job = Job(model, dict.fromkeys(model.labels, LOWEST_SCORE), min_size)
        self._results: dict[Path, tuple[tuple[int, ...], Result]] = {}

    def find(self, photo: Photo, threshold: float | None = LOWEST_SCORE) -> Result:
        """With no threshold, each class has its own."""
        version, known = stamp(photo.path), self._results.get(photo.path)
        if known is None or known[0] != version:
            known = version, self._job(Task(Source(str(photo.path), photo.name))).result
            self._results[photo.path] = known
        least = self.model.thresholds if threshold is None else dict.fromkeys(self.model.labels, threshold)
        return replace(known[1], found=[each for each in known[1].found if each.score >= least[each.label]])


class Shelf:
    """The shipped models, those named on the command line, and the model files at the top of the folder."""

    def __init__(self, places: Places, named: Sequence[str] = ()) -> None:
        self._places, self._named = places, list(named)
        self._lock = threading.Lock()
        self._load = lru_cache(16)(lambda source, version: load(source))
        self._finder = lru_cache(4)(Finder)
        for source in named:
            self.model(source)

    def model(self, name: str) -> Detector:
        source = self._sources().get(name)
        if source is None:
            raise MissingError(f"There is no model {name}.")
        with self._lock:
            return self._load(source, stamp(Path(source)))

    def finder(self, name: str, min_size: float | None) -> Finder:
        model = self.model(name)
        with self._lock:
            return self._finder(model, min_size)

    def shown(self) -> list[dict[str, Any]]:
        """The models, the likeliest choice first. One that cannot be loaded says why."""
        models: list[dict[str, Any]] = []
        for name in self._sources():
            try:
                model = self.model(name)
            except DetectorError as error:
                models.append({"name": name, "error": str(error)})
                continue
            own = name == self._places.model.name
            facts = {"fingerprint": model.fingerprint, "thresholds": model.thresholds, "own": own}
            models.append({"name": name, **facts, "training": model.training if own else None})
        return models

    def warm_up(self) -> None:
        """Load the compiled loops while the browser is still starting."""
        with suppress(DetectorError):
            noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
            self.model(next(iter(self._sources()))).detect(noise)

    def _sources(self) -> dict[str, str]:
        files = {path.name: str(path) for path in sorted(self._places.folder.glob("[!.]*.safetensors"))}
        files = {name: path for name, path in files.items() if self._places.holds(Path(path))}
        own = [name for name in files if name == self._places.model.name]
        return {name: files.get(name, name) for name in [*self._named, *own, *SHIPPED, *files]}
