"""The component: a proposer, any number of stages, suppression and calibration."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from detector.base.records import Record, get, get_float, require
from detector.features.tensors import Value, lookup, op, shape_of
from detector.scanning.candidates import ABSENT, Candidates, Site
from detector.scanning.proposers import Proposer, proposer_from_record
from detector.scanning.sizes import Sizes
from detector.scanning.stage import Stage
from detector.scanning.suppression import Claims, Suppression


@dataclass(frozen=True)
class Calibration:
    """The logistic curve from a score to the probability that a detection is right."""

    slope: float = 3.0
    offset: float = 0.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-np.clip(self.slope * scores + self.offset, -50, 50)))

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(get_float(record, "slope", 0), get_float(record, "offset"))


@dataclass(frozen=True)
class ObjectClass:
    """One class of a component.

    Attributes:
        threshold: the default probability that a detection needs.
        alone: the calibration of the last stage's own score, if it can scan without the proposer.
        rivals: classes of other components that an object of this one cannot also belong to.
    """

    label: str
    calibration: Calibration = field(default_factory=Calibration)
    threshold: float = 0.5
    alone: Calibration | None = None
    rivals: tuple[str, ...] = ()

    @classmethod
    def from_record(cls, record: Record) -> Self:
        rivals = tuple(get(record, "rivals", list))
        require(all(isinstance(rival, str) for rival in rivals), "a class name is not text")
        return cls(
            get(record, "label", str),
            Calibration.from_record(get(record, "calibration", dict)),
            get_float(record, "threshold", 0, 1),
            None if record.get("alone") is None else Calibration.from_record(record["alone"]),
            rivals,
        )


@dataclass(frozen=True, eq=False)
class Component:
    """Everything that finds one or more classes."""

    classes: tuple[ObjectClass, ...]
    sizes: Sizes
    proposer: Proposer
    stages: tuple[Stage, ...] = ()
    suppression: Suppression = field(default_factory=Suppression)

    @property
    def lowest_score(self) -> float:
        """What a candidate needs for a class, in the end."""
        return (self.stages[-1] if self.stages else self.proposer).threshold

    def run_stages(self, site: Site, found: Candidates) -> Candidates:
        for stage in self.stages:
            found = stage(site, found)
        return found

    def claims(self, found: Candidates, image_size: tuple[int, int]) -> Claims:
        return Claims.of(found, len(self.classes), self.lowest_score, image_size)

    def calibrated(self, claims: Claims) -> Claims:
        slopes, offsets = (lookup(values, claims.classes) for values in self._curves)
        return replace(claims, scores=Calibration(slopes, offsets)(claims.scores))

    @cached_property
    def _curves(self) -> np.ndarray:
        return np.array([(kind.calibration.slope, kind.calibration.offset) for kind in self.classes]).T

    def to_graph(self, image: Value) -> Claims:
        """From (height, width, 3) bytes. The best come first."""
        parts, image_size = [], (shape_of(image, 1), shape_of(image, 0))
        for site, found in self.proposer.to_graph(image, self.sizes):
            for stage in self.stages:
                found = stage.to_graph(site, found)
            parts.append(found)
        claims = Claims.in_graph(Candidates.join(parts), len(self.classes), self.lowest_score, image_size)
        claims = self.suppression.to_graph(claims, image_size)
        kept = self.calibrated(claims)
        order = op("TopK", kept.scores, op("Shape", kept.scores), results=2)[1]
        return kept[op("Compress", order, (claims.scores > ABSENT / 2)[order], axis=0)]

    def with_last_stage(self, **changes: Any) -> Self:
        return replace(self, stages=(*self.stages[:-1], replace(self.stages[-1], **changes)))

    def exhaustive(self) -> Self:
        """The component that puts every window before the kernel machine."""
        proposer, stages = self.proposer.everywhere(self.stages)
        classes = self.classes
        if len(stages) < len(self.stages):
            classes = tuple(replace(kind, calibration=kind.alone or kind.calibration) for kind in classes)
        return replace(self, classes=classes, proposer=proposer, stages=stages)

    def only(self, labels: Collection[str]) -> Self:
        """Without the work for other classes, unless they bear on the detections of these."""
        kept = [index for index, kind in enumerate(self.classes) if kind.label in labels]
        if self.stages or self.suppression.exclusive or len(kept) == len(self.classes):
            return self
        return replace(self, classes=tuple(self.classes[i] for i in kept), proposer=self.proposer.only(kept))

    def finest_zoom(self, low: float, width: int, height: int) -> float:
        by_stages = [stage.reader.object_height / low for stage in self.stages]
        return max([self.proposer.finest_zoom(low, width, height), *by_stages])

    def describe(self) -> Sequence[Record]:
        """An entry of JSON values for each class."""
        parts = self.sizes.describe() | self.proposer.describe()
        stages = [stage.describe() for stage in self.stages]
        origins = [origin for part in (parts, *stages) for origin in part.pop("networks")]
        parts |= {"stages": stages, "networks": list({part["source"]: part for part in origins}.values())}
        return [
            {"label": kind.label, "threshold": round(kind.threshold, 3), **parts} for kind in self.classes
        ]

    def to_record(self) -> Record:
        return {
            "classes": [asdict(kind) for kind in self.classes],
            "sizes": asdict(self.sizes),
            "proposer": self.proposer.to_record(),
            "stages": [stage.to_record() for stage in self.stages],
            "suppression": asdict(self.suppression),
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        component = cls(
            tuple(map(ObjectClass.from_record, get(record, "classes", list))),
            Sizes.from_record(get(record, "sizes", dict)),
            proposer_from_record(get(record, "proposer", dict)),
            tuple(map(Stage.from_record, get(record, "stages", list))),
            Suppression.from_record(get(record, "suppression", dict)),
        )
        (site, found), count = component.proposer.example(), len(component.classes)
        require(count and found.scores.shape[1] in (1, count), "its proposer does not fit its classes")
        for stage in component.stages:  # parts that do not fit one another fail here
            require(
                stage.reader(site, found).shape[1] == stage.decision.dimension,
                "a classifier does not fit its features",
            )
            scores = stage.reader.judge(site, found, stage.decision, stage.refiner)[1]
            require(scores.shape == (1, count), "a classifier does not fit its classes")
        return component
