"""A later stage of the cascade: crop each candidate, represent it, score it and refine its box."""

from dataclasses import dataclass

import numpy as np

from detector.base.records import Record, get, get_array, get_float, require
from detector.features.registry import Chain
from detector.features.resampling import mirror
from detector.machines.decisions import Decision, decision_from_record
from detector.scanning import boxes as geometry
from detector.scanning.pyramid import Pyramid
from detector.scanning.window import Window

PIXELS_AT_ONCE = 300_000
UNLIMITED = 1e9


@dataclass(frozen=True, eq=False)
class Stage:
    """A representation, a classifier and a rejection threshold.

    Attributes:
        refiner: the linear map, offsets last, from `decision.expand`'s features to the four steps that
            refine a box; or None.
        carry: the share of a candidate's new score that comes from its score so far.
        threshold: the new score that a candidate needs to go on.
        gate: the score so far that a candidate needs to be looked at. The others go on as they are.
        mirrored: it looks at each crop's mirror image, which gives a second pass a second opinion.
    """

    window: Window
    representation: Chain
    decision: Decision
    refiner: np.ndarray | None
    carry: float
    threshold: float
    gate: float = -UNLIMITED
    mirrored: bool = False

    def judge(self, pyramid: Pyramid, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The refined boxes, and this stage's own scores."""
        scores, steps = np.zeros(len(boxes)), np.zeros((len(boxes), 4))
        batch = max(PIXELS_AT_ONCE // (self.window.width * self.window.height), 1)
        for start in range(0, len(boxes), batch):
            part = slice(start, start + batch)
            crops = self.window.crops(pyramid, boxes[part])
            features = self.decision.expand(
                self.representation.transform(mirror(crops) if self.mirrored else crops)
            )
            scores[part] = self.decision.score_expanded(features)
            if self.refiner is not None:
                steps[part] = features @ self.refiner[:-1] + self.refiner[-1]
        if self.mirrored:
            steps[:, 0] *= -1
        return geometry.move(boxes, np.nan_to_num(steps)), scores

    def to_record(self) -> Record:
        return {
            "window": self.window.to_record(),
            "representation": self.representation.to_record(),
            "classifier": self.decision.to_record(),
            "refiner": self.refiner,
            "carry": self.carry,
            "threshold": self.threshold,
            "gate": self.gate,
            "mirrored": self.mirrored,
        }

    @classmethod
    def from_record(cls, record: Record) -> "Stage":
        window = Window.from_record(get(record, "window", dict))
        representation = Chain.from_record(get(record, "representation", dict))
        decision = decision_from_record(get(record, "classifier", dict))
        blank = representation.transform(np.zeros((1, window.height, window.width, 3), np.uint8))
        require(
            blank.shape == (1, decision.dimension), "a stage's classifier does not fit its representation"
        )
        shape = (decision.expand(blank).shape[1] + 1, 4)
        refiner = None if record.get("refiner") is None else get_array(record, "refiner", shape)
        carry = get_float(record, "carry", 0, 1)
        threshold, gate = get_float(record, "threshold"), get_float(record, "gate")
        return cls(
            window, representation, decision, refiner, carry, threshold, gate, get(record, "mirrored", bool)
        )
