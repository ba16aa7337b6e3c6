"""A stage: read each candidate's features, score it and refine its box."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from detector.base.records import Record, get, get_array, get_float
from detector.machines.decisions import Decision, SeparateDecisions, decision_from_record
from detector.scanning.candidates import ABSENT, Candidates, Site
from detector.scanning.readers import Reader, reader_from_record
from detector.scanning.sizes import UNLIMITED
from detector.scanning.suppression import present, suppress, suppress_in_graph

DUPLICATE_OVERLAP = 0.7


def distinct(found: Candidates, overlap: float = DUPLICATE_OVERLAP) -> Candidates:
    """Without the candidates that would get much the same answer from a stage as a better one."""
    return found[suppress(found.boxes, found.scores.max(1), overlap)] if overlap < 1 else found


@dataclass(frozen=True, eq=False)
class Stage:
    """A reader, a classifier with a score for each class, and a rejection threshold.

    Attributes:
        refiner: the linear map, offsets last, from `decision.expand`'s features to the four steps that
            refine a box; or None.
        carry: the share of a candidate's new score that comes from its score so far.
        threshold: the new score that a candidate needs to go on.
        gate: the score so far that a candidate needs to be looked at. The others go on as they are.
        distinct: candidates that overlap a better one by more than this are dropped first.
    """

    reader: Reader
    decision: Decision
    refiner: np.ndarray | None
    carry: float
    threshold: float
    gate: float = -UNLIMITED
    distinct: float = DUPLICATE_OVERLAP

    def __call__(self, site: Site, found: Candidates) -> Candidates:
        found = distinct(found, self.distinct)
        found = self.mix(found, self.opinions(site, found))
        return found[found.scores.max(1) > self.threshold]

    def opinions(self, site: Site, found: Candidates) -> Candidates:
        """With its own boxes and scores. Candidates under its gate keep theirs."""
        boxes, scores = found.boxes.copy(), found.scores + np.zeros(self.decision.outputs, np.float32)
        seen = np.flatnonzero(found.scores.max(1) > self.gate)
        for start in range(0, len(seen), self.reader.batch):
            rows = seen[start : start + self.reader.batch]
            boxes[rows], scores[rows] = self.reader.judge(site, found[rows], self.decision, self.refiner)
        return replace(found, boxes=boxes, scores=scores)

    def mix(self, before: Candidates, own: Candidates) -> Candidates:
        return replace(own, scores=self.carry * before.scores + (1 - self.carry) * own.scores)

    def to_graph(self, site: Site, found: Candidates) -> Candidates:
        found = found[present(found.scores.max(1))]
        found = found[suppress_in_graph(found.boxes, found.scores.max(1), self.distinct)]
        features, best = self.reader.to_graph(site, found), found.scores.max(1, keepdims=True)
        scores = np.where(best > self.gate, self.decision.to_graph(features), found.scores)
        boxes = np.where(
            best > self.gate, self.reader.refined(found.boxes, features, self.refiner), found.boxes
        )
        found = self.mix(found, replace(found, boxes=boxes, scores=scores))
        passes = (best > ABSENT / 2) & (found.scores.max(1, keepdims=True) > self.threshold)
        return replace(found, scores=np.where(passes, found.scores, ABSENT))

    def describe(self) -> Record:
        first = self.decision.members[0] if isinstance(self.decision, SeparateDecisions) else self.decision
        return self.reader.describe() | {"classifier": first.name}

    def to_record(self) -> Record:
        return {
            "reader": self.reader.to_record(),
            "classifier": self.decision.to_record(),
            **{key: getattr(self, key) for key in ("refiner", "carry", "threshold", "gate", "distinct")},
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(
            reader_from_record(get(record, "reader", dict)),
            decision_from_record(get(record, "classifier", dict)),
            None if record.get("refiner") is None else get_array(record, "refiner", (None, 4)),
            get_float(record, "carry", 0, 1),
            get_float(record, "threshold"),
            get_float(record, "gate"),
            get_float(record, "distinct", 0, 1),
        )
