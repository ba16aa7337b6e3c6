"""Everything that finds several classes at once, on feature maps that they share."""

from dataclasses import asdict, dataclass, field
from typing import Self

import numpy as np

from detector.base.records import Record, get, get_array, get_float, get_int, require
from detector.features.layers import Layer
from detector.features.learned import LARGEST_STRIDE, GridMap, grid_map_from_record
from detector.machines.many_decisions import ManyDecisions, many_decisions_from_record
from detector.scanning.component import Calibration
from detector.scanning.joint.pooling import Pooling
from detector.scanning.joint.proposer import Proposer
from detector.scanning.joint.scales import Scales, Sizes


@dataclass(frozen=True)
class JointClass:
    """One class of a component.

    Attributes:
        scorer: which of the first stage's linear machines proposes it.
        threshold: the default probability that a detection needs.
    """

    label: str
    scorer: int
    calibration: Calibration = field(default_factory=Calibration)
    threshold: float = 0.5

    @classmethod
    def from_record(cls, record: Record, scorers: int) -> Self:
        calibration = Calibration.from_record(get(record, "calibration", dict))
        scorer = get_int(record, "scorer", 0, scorers - 1)
        return cls(get(record, "label", str), scorer, calibration, get_float(record, "threshold", 0, 1))


@dataclass(frozen=True, eq=False)
class JointComponent:
    """Linear machines propose boxes at every cell of the layers. A kernel machine then scores each candidate.

    Attributes:
        decisions: from pooled features to a score for each class.
        refiner: (features + 1, 4) linear map, offsets last, from those to the steps that refine a box.
        linear_share: the share of a candidate's final score that comes from the linear machine.
        overlap, nesting: how far two objects of one class may overlap; see `suppress`.
        exclusive: no object belongs to two of the classes.
    """

    classes: tuple[JointClass, ...]
    maps: tuple[GridMap, ...]
    layers: tuple[Layer, ...]
    sizes: Sizes
    scales: Scales
    proposer: Proposer
    pooling: Pooling
    decisions: ManyDecisions
    refiner: np.ndarray
    linear_share: float
    overlap: float
    nesting: float
    exclusive: bool = True

    @property
    def thresholds(self) -> dict[str, float]:
        return {kind.label: kind.threshold for kind in self.classes}

    def to_record(self) -> Record:
        return {
            "classes": [asdict(kind) for kind in self.classes],
            "maps": [feature_map.to_record() for feature_map in self.maps],
            "layers": [layer.to_record() for layer in self.layers],
            "sizes": asdict(self.sizes),
            "scales": self.scales.to_record(),
            "proposer": self.proposer.to_record(),
            "pooling": self.pooling.to_record(),
            "classifier": self.decisions.to_record(),
            **{
                key: getattr(self, key)
                for key in ("refiner", "linear_share", "overlap", "nesting", "exclusive")
            },
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        proposer = Proposer.from_record(get(record, "proposer", dict))
        decisions = many_decisions_from_record(get(record, "classifier", dict))
        component = cls(
            tuple(
                JointClass.from_record(kind, proposer.scorers.shape[1])
                for kind in get(record, "classes", list)
            ),
            tuple(map(grid_map_from_record, get(record, "maps", list))),
            tuple(map(Layer.from_record, get(record, "layers", list))),
            Sizes.from_record(get(record, "sizes", dict)),
            Scales.from_record(get(record, "scales", dict)),
            proposer,
            Pooling.from_record(get(record, "pooling", dict)),
            decisions,
            get_array(record, "refiner", (decisions.dimension + 1, 4)),
            get_float(record, "linear_share", 0, 1),
            get_float(record, "overlap", 0, 1),
            get_float(record, "nesting", 0, 1),
            get(record, "exclusive", bool),
        )
        component._try_on_blank_image()
        return component

    def _try_on_blank_image(self) -> None:
        """Parts that do not fit one another fail here, when the file is opened."""
        require(self.classes and self.layers, "it has no class or no layer")
        blank = np.zeros((LARGEST_STRIDE, LARGEST_STRIDE, 3), np.uint8)
        grids, cell = [grid for part in self.maps for grid in part.grids(blank)], np.zeros((1, 2), int)
        for layer in self.layers:
            values = layer(grids)
            require(len(values) * layer.stride == len(blank), "a layer does not have the stated stride")
            self.proposer.scores(values)
            scores = self.decisions(self.pooling(values, cell, self.proposer.shapes(values, cell)[:, :4]))
            require(scores.shape == (1, len(self.classes)), "its classifier does not fit its classes")
