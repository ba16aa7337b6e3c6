"""Detector: the public face of scanning and of the model file."""

import hashlib
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from detector.base.cores import in_order
from detector.base.errors import DetectorError, InvalidValueError, MissingPartError
from detector.base.records import Record, get, require
from detector.io import model_file
from detector.io.atomic import write_atomically
from detector.io.images import ImageSource, read_image
from detector.scanning.component import Component
from detector.scanning.descriptions import describe
from detector.scanning.detections import Detections
from detector.scanning.joint.component import JointComponent
from detector.scanning.scanner import AnyComponent, scan
from detector.scanning.turns import scan_turns

SHIPPED = ("face", "person", "thesis-face", "thesis-person")


class Detector:
    """A trained model. Get one from `load` or `train`. It never changes, so threads can share it.

    Attributes:
        training: how it did on held-out images when it was trained, with the trainer's advice.
    """

    def __init__(self, components: Sequence[AnyComponent], training: Record | None = None) -> None:
        self._components = tuple(components)
        self.training = training or {}
        for label in self.labels:
            if self.labels.count(label) > 1:
                raise InvalidValueError(f"Two of the models find {label!r}; run them one at a time.")

    @classmethod
    def combine(cls, models: Sequence["Detector"]) -> "Detector":
        """One detector that finds what all of these find, computing shared feature maps once."""
        distinct = [models[0]] if len(models) == 1 else list({m.fingerprint: m for m in models}.values())
        if len(distinct) == 1:
            return distinct[0]
        return cls([component for model in distinct for component in model._components])

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(label for component in self._components for label in _thresholds(component))

    @property
    def thresholds(self) -> dict[str, float]:
        """Each class's default threshold."""
        return {label: value for part in self._components for label, value in _thresholds(part).items()}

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
            exhaustive: score every window with the last stage alone, instead of running the cascade. Slow.
            labels: the classes to report. Default: all.
            turns: also look at the image turned by 90, 180 and 270 degrees.
        """
        least = self._least_scores(threshold, labels)
        _check_sizes(min_size, max_size)

        def find(pixels: np.ndarray) -> Detections:
            found = scan(pixels, self._components, min_size, max_size, exhaustive)
            return found[found.scores >= np.array([least[label] for label in found.labels.tolist()])]

        return scan_turns(read_image(image), find) if turns else find(read_image(image))

    def detect_many(
        self, images: Iterable[ImageSource], *, jobs: int | None = None, **options: Any
    ) -> Iterator[Detections]:
        """`detect` for each image of a list or a stream, in order. It reads only a few images ahead.

        Args:
            jobs: the number of threads. Default: one for each core.
            options: as for `detect`.
        """
        return in_order(lambda image: self.detect(image, **options), images, jobs)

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

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. If that fails, any earlier file stays as it was."""
        # The problems name the user's own files, which a model that is passed on should not reveal.
        training = {key: value for key, value in self.training.items() if key != "problems"}
        write_atomically(path, model_file.encode({**self._record(), "training": training}))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that decides the detections. A new format version does not change it."""
        return hashlib.sha256(model_file.encode(self._record(), version=1)).hexdigest()[:16]

    def finest_scale(self, min_size: float | None = None) -> float:
        """The largest zoom of an image that detection would make, to find objects from this height up."""
        return max(_finest_scale(component, min_size) for component in self._components)

    def describe(self) -> dict[str, Any]:
        """The classes and how each is found, as JSON values."""
        return {
            "classes": [kind for component in self._components for kind in describe(component)],
            "training": self.training,
        }

    def _record(self) -> Record:
        return {"components": [component.to_record() for component in self._components]}

    def __repr__(self) -> str:
        return f"<Detector of {', '.join(self.labels)}>"


def load(model: str | os.PathLike[str] = "face") -> Detector:
    """Open "face", "person", "thesis-face", "thesis-person" or a model file, such as "./face"."""
    path = model_file.shipped_path(str(model)) if model in SHIPPED else Path(model)
    if not os.path.lexists(path):
        raise DetectorError(f"There is no model {model}: give {', '.join(SHIPPED)} or a model file's path.")
    record = model_file.read_record(path)
    try:
        components = [
            JointComponent.from_record(part) if "classes" in part else Component.from_record(part)
            for part in get(record, "components", list)
        ]
        require(components, "it has no class")
        return Detector(components, get(record, "training", dict))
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


def _thresholds(component: AnyComponent) -> dict[str, float]:
    return (
        component.thresholds
        if isinstance(component, JointComponent)
        else {component.label: component.threshold}
    )


def _finest_scale(component: AnyComponent, min_size: float | None) -> float:
    if isinstance(component, JointComponent):
        return component.scales.zooms(min_size or component.sizes.low, 0, 1, 1)[0].factor
    windows = [part.window for part in component.templates] + [part.window for part in component.stages]
    height = max(window.object_height for window in windows)
    return height / (min_size or min(component.sizes.low, component.sizes.floor) or 1)
