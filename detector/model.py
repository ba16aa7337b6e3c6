"""Detector: the public face of scanning and of the model file."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from detector.base.cores import in_order
from detector.base.errors import DetectorError, InvalidValueError, MissingPartError
from detector.base.records import Record, get, require
from detector.features.network.runtime import trusting
from detector.io import model_file
from detector.io.atomic import write_atomically
from detector.io.images import ImageSource, read_image
from detector.io.migration import migrated
from detector.scanning.component import Component, ObjectClass
from detector.scanning.detections import Detections
from detector.scanning.scanner import scan
from detector.scanning.turns import scan_turns

SHIPPED = ("face", "person", "everyday", "thesis-face", "thesis-person")


class Detector:
    """A trained model. Get one from `load` or `train`. It never changes, so threads can share it.

    Attributes:
        training: how it did on held-out images when it was trained, with the trainer's advice.
    """

    def __init__(self, components: Sequence[Component], training: Record | None = None) -> None:
        self._components = tuple(components)
        self.training = training or {}
        self._stored: list[Record] = []
        for label, count in Counter(self.labels).items():
            if count > 1:
                raise InvalidValueError(f"Two of the models find {label!r}; run them one at a time.")

    @classmethod
    def combine(cls, models: Sequence["Detector"]) -> "Detector":
        """One detector that finds what all of these find, computing shared feature maps once."""
        distinct = [models[0]] if len(models) == 1 else list({m.fingerprint: m for m in models}.values())
        if len(distinct) == 1:
            return distinct[0]
        return cls([component for model in distinct for component in model._components])

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(kind.label for component in self._components for kind in component.classes)

    @property
    def thresholds(self) -> dict[str, float]:
        """Each class's default threshold."""
        return {kind.label: kind.threshold for component in self._components for kind in component.classes}

    def detect(
        self,
        image: ImageSource,
        threshold: float | Mapping[str, float] | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        exhaustive: bool = False,
        *,
        labels: str | Iterable[str] | None = None,
        turns: bool = False,
    ) -> Detections:
        """Find the objects in one image.

        Args:
            image: a path, an image file's bytes, a Pillow image, or a grey, RGB or RGBA array.
            threshold: the least probability to report; 0 gives every candidate. A dict gives one for each
                class that it names. Default: each class's own.
            min_size, max_size: the box heights to look for, in pixels. Default: each class's own.
            exhaustive: put every window before the kernel machine, and not just the likely ones. Slow.
            labels: the classes to report. Default: all.
            turns: also look at the image turned by 90, 180 and 270 degrees.
        """
        least = self._least_scores(threshold, labels)
        _check_sizes(min_size, max_size)
        parts = [part.exhaustive() if exhaustive else part for part in self._finding(least)]

        def find(pixels: np.ndarray) -> Detections:
            found = scan(pixels, parts, min_size, max_size)
            return found[found.scores >= np.array([least[label] for label in found.labels.tolist()])]

        found = scan_turns(read_image(image), find, find) if turns else find(read_image(image))
        return replace(found, classes=self.labels)

    def detect_many(
        self, images: Iterable[ImageSource], *, jobs: int | None = None, **options: Any
    ) -> Iterator[Detections]:
        """`detect` for each image of a list or a stream, in order. It reads only a few images ahead.

        Args:
            jobs: the number of threads. Default: one for each core.
            options: as for `detect`.
        """
        return in_order(lambda image: self.detect(image, **options), images, jobs)

    def _finding(self, least: Mapping[str, float]) -> list[Component]:
        """The components, cut down to the wanted classes and their rivals."""
        wanted = [kind for part in self._components for kind in part.classes if least[kind.label] < math.inf]
        needed = {label for kind in wanted for label in (kind.label, *kind.rivals)}
        return [
            part.only(needed) for part in self._components if any(k.label in needed for k in part.classes)
        ]

    def _least_scores(
        self, threshold: float | Mapping[str, float] | None, labels: str | Iterable[str] | None
    ) -> dict[str, float]:
        """The probability that each class needs, which no detection of an unwanted class reaches."""
        if isinstance(threshold, Mapping):
            given = dict(threshold)
        else:
            given = {} if threshold is None else dict.fromkeys(self.labels, threshold)
        wanted = self.labels if labels is None else [labels] if isinstance(labels, str) else list(labels)
        for label in (*given, *wanted):
            if label not in self.labels:
                known = ", ".join(map(repr, self.labels))
                raise InvalidValueError(f"The model has no class {label!r}; its classes are {known}.")
        for value in given.values():
            if not 0 <= value <= 1:
                raise InvalidValueError(f"The threshold is a probability from 0 to 1, not {value}.")
        return self.thresholds | given | {label: math.inf for label in self.labels if label not in wanted}

    def revised(
        self, names: Mapping[str, str] | None = None, thresholds: Mapping[str, float] | None = None
    ) -> "Detector":
        """A copy in which these classes have other names, or other default thresholds."""
        least = self._least_scores(thresholds or {}, None)
        new = {label: (names or {}).get(label, label) for label in self.labels}

        def revise(kind: ObjectClass) -> ObjectClass:
            rivals = tuple(new.get(rival, rival) for rival in kind.rivals)
            return replace(kind, label=new[kind.label], threshold=least[kind.label], rivals=rivals)

        components = [replace(part, classes=tuple(map(revise, part.classes))) for part in self._components]
        training = dict(self.training)
        if figures := training.get("held_out"):
            training["held_out"] = {new.get(label, label): each for label, each in figures.items()}
        return Detector(components, training)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. If that fails, any earlier file stays as it was."""
        write_atomically(path, model_file.encode(self.to_record()))

    def to_record(self) -> Record:
        # These name the user's own files, which a model that is passed on should not reveal.
        training = {
            key: value for key, value in self.training.items() if key not in ("problems", "labelling")
        }
        return {"components": [component.to_record() for component in self._components], "training": training}

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that decides the detections. A file's is the same in every release."""
        return model_file.fingerprint(self._stored or self.to_record()["components"])

    def finest_scale(self, min_size: float | None = None, size: tuple[int, int] = (4000, 3000)) -> float:
        """The largest zoom that detection would make of an image of this width and height."""
        return max(
            part.finest_zoom(min_size or part.sizes.for_image(*size)[0], *size) for part in self._components
        )

    def describe(self) -> dict[str, Any]:
        """The classes and how each is found, as JSON values."""
        return {
            "classes": [kind for component in self._components for kind in component.describe()],
            "training": {key: value for key, value in self.training.items() if key != "fingerprints"},
        }

    def __repr__(self) -> str:
        return f"<Detector of {', '.join(self.labels)}>"


def load(model: str | os.PathLike[str] = "face") -> Detector:
    """Open a shipped model by its name, such as "face" or "everyday", or a model file, such as "./face"."""
    path = model_file.shipped_path(str(model)) if model in SHIPPED else Path(model)
    if not os.path.lexists(path):
        raise DetectorError(f"There is no model {model}: give {', '.join(SHIPPED)} or a model file's path.")
    record = model_file.read_record(path)
    try:
        stored = get(record, "components", list)
        require(stored, "it has no class")
        with trusting(model in SHIPPED):
            components = [Component.from_record(migrated(part)) for part in stored]
        detector = Detector(components, get(record, "training", dict))
        detector._stored = stored
        return detector
    except MissingPartError as error:
        raise DetectorError(f"The model {path} needs {error}") from error
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise model_file.damaged(path, error) from error


def _check_sizes(min_size: float | None, max_size: float | None) -> None:
    for name, size in (("minimum", min_size), ("maximum", max_size)):
        if size is not None and not 0 < size < math.inf:
            raise InvalidValueError(f"The {name} size must be a positive number of pixels, not {size}.")
    if min_size and max_size and min_size > max_size:
        raise InvalidValueError(f"The minimum size, {min_size:g}, is above the maximum size, {max_size:g}.")
