"""A component's candidates on their way through its stages."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detector.scanning.pyramid import Pyramid
from detector.scanning.stage import Stage
from detector.scanning.suppression import suppress

DUPLICATE_OVERLAP = 0.65
"""Candidates that overlap more than this would get much the same answer from the next stage."""


class Candidates(NamedTuple):
    boxes: np.ndarray
    scores: np.ndarray

    def take(self, index: np.ndarray) -> "Candidates":
        return Candidates(self.boxes[index], self.scores[index])

    def distinct(self) -> "Candidates":
        """Without near duplicates, best first."""
        return self.take(suppress(self.boxes, self.scores, DUPLICATE_OVERLAP))


def gather(found: Sequence[np.ndarray]) -> Candidates:
    """The candidates of several templates, as one set."""
    rows = np.concatenate(found)
    return Candidates(rows[:, :4], rows[:, 4])


def run_stages(pyramid: Pyramid, stages: Sequence[Stage], candidates: Candidates) -> Candidates:
    for stage in stages:
        candidates = candidates.distinct()
        boxes, own_scores = opinions(pyramid, stage, candidates)
        scores = stage.carry * candidates.scores + (1 - stage.carry) * own_scores
        candidates = Candidates(boxes, scores).take(scores > stage.threshold)
    return candidates


def opinions(pyramid: Pyramid, stage: Stage, candidates: Candidates) -> Candidates:
    """The stage's own boxes and scores. Candidates under its gate keep theirs."""
    boxes, scores, seen = candidates.boxes.copy(), candidates.scores.copy(), candidates.scores > stage.gate
    boxes[seen], scores[seen] = stage.judge(pyramid, boxes[seen])
    return Candidates(boxes, scores)
