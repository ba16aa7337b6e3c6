"""Everything that finds one class of object."""

import math
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import numpy as np

from detector.base.records import Record, get, get_float, get_int, require
from detector.scanning.dense import Search
from detector.scanning.stage import UNLIMITED, Stage
from detector.scanning.template import Template


@dataclass(frozen=True)
class SizeRange:
    """The box heights to look for, unless the caller gives others.

    `low` and `high` are pixels. The shares are the same limits as fractions of an image's mean side,
    and widen the range for images of another resolution than the training images, down to `floor`.
    """

    low: float
    high: float = UNLIMITED
    low_share: float = 1.0
    high_share: float = 0.0
    floor: float = UNLIMITED

    def for_image(self, width: int, height: int) -> tuple[float, float]:
        side = math.sqrt(width * height)
        return min(self.low, max(self.low_share * side, self.floor)), max(self.high, self.high_share * side)

    @classmethod
    def from_record(cls, record: Record) -> "SizeRange":
        return cls(*(get_float(record, item.name, 0, UNLIMITED) for item in fields(cls)))


@dataclass(frozen=True)
class Calibration:
    """The logistic curve from a score to the probability that a detection is right."""

    slope: float = 3.0
    offset: float = 0.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-np.clip(self.slope * scores + self.offset, -50, 50)))

    @classmethod
    def from_record(cls, record: Record) -> "Calibration":
        return cls(get_float(record, "slope", 0), get_float(record, "offset"))


@dataclass(frozen=True, eq=False)
class Component:
    """Templates, one for each shape or pose, propose candidates, which then pass through the stages.

    Attributes:
        overlap, nesting: how far two objects of this class may overlap; see `suppress`.
        calibration: for the cascade's score.
        exhaustive_calibration: for the last stage's own score.
        threshold: the default probability that a detection needs.
        rivals: the classes that an object of this one cannot also belong to.
    """

    label: str
    templates: tuple[Template, ...]
    stages: tuple[Stage, ...]
    sizes: SizeRange
    levels_per_octave: int
    overlap: float
    nesting: float
    calibration: Calibration = field(default_factory=Calibration)
    exhaustive_calibration: Calibration = field(default_factory=Calibration)
    threshold: float = 0.5
    rivals: tuple[str, ...] = ()

    def searches(self, low: float, high: float) -> list[Search]:
        return [Search(template, low, high, self.levels_per_octave) for template in self.templates]

    def with_last_stage(self, **changes: Any) -> "Component":
        return replace(self, stages=(*self.stages[:-1], replace(self.stages[-1], **changes)))

    def to_record(self) -> Record:
        return {
            "label": self.label,
            "templates": [template.to_record() for template in self.templates],
            "stages": [stage.to_record() for stage in self.stages],
            "sizes": asdict(self.sizes),
            "levels_per_octave": self.levels_per_octave,
            "overlap": self.overlap,
            "nesting": self.nesting,
            "calibration": asdict(self.calibration),
            "exhaustive_calibration": asdict(self.exhaustive_calibration),
            "threshold": self.threshold,
            "rivals": list(self.rivals),
        }

    @classmethod
    def from_record(cls, record: Record) -> "Component":
        templates, stages, rivals = (get(record, key, list) for key in ("templates", "stages", "rivals"))
        require(templates and stages, "a class has no template or no stage")
        require(all(isinstance(rival, str) for rival in rivals), "a class name is not text")
        return cls(
            get(record, "label", str),
            tuple(map(Template.from_record, templates)),
            tuple(map(Stage.from_record, stages)),
            SizeRange.from_record(get(record, "sizes", dict)),
            get_int(record, "levels_per_octave", 1, 16),
            get_float(record, "overlap", 0, 1),
            get_float(record, "nesting", 0, 1),
            Calibration.from_record(get(record, "calibration", dict)),
            Calibration.from_record(get(record, "exhaustive_calibration", dict)),
            get_float(record, "threshold", 0, 1),
            tuple(rivals),
        )
