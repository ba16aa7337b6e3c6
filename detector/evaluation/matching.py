"""Deciding which detections of one class in one image are right.

The rules are those of Pascal VOC and COCO. Going from the best score down, a detection takes the free
object that it overlaps most, if their intersection over union is at least `min_iou`. One that takes none
is excused if at least that share of its own area lies in an ignore box, and is a false alarm otherwise.
"""

from dataclasses import dataclass

import numpy as np

from detector.scanning.boxes import covered, iou

_BLOCK = 256  # detections at a time, so that a crowded image needs no huge table of overlaps


@dataclass(frozen=True, eq=False)
class Matches:
    """The verdict on each detection, in the order in which they were given.

    Attributes:
        scores: (n,) the detections' scores.
        taken: (n,) the index of the object that each one found, or -1.
        excused: (n,) true for those that are neither right nor wrong.
        objects: how many objects there were to find.
    """

    scores: np.ndarray
    taken: np.ndarray
    excused: np.ndarray
    objects: int

    @property
    def hits(self) -> np.ndarray:
        return self.taken >= 0

    @property
    def false_alarms(self) -> np.ndarray:
        return ~self.hits & ~self.excused

    def object_scores(self) -> np.ndarray:
        """For each object, the score of the detection that found it, or minus infinity."""
        scores = np.full(self.objects, -np.inf)
        scores[self.taken[self.hits]] = self.scores[self.hits]
        return scores


def match(
    xyxy: np.ndarray,
    scores: np.ndarray,
    objects: np.ndarray,
    ignored: np.ndarray | None = None,
    min_iou: float = 0.5,
) -> Matches:
    """Match detections, in any order, to `objects`. All boxes are (n, 4) rows of edges."""
    scores = np.asarray(scores, float)
    taken = np.full(len(scores), -1)
    excused = np.zeros(len(scores), bool)
    free = np.ones(len(objects), bool)
    order = np.argsort(-scores, kind="stable")
    for start in range(0, len(order), _BLOCK):
        block = order[start : start + _BLOCK]
        overlaps = iou(xyxy[block], objects)
        for row in np.flatnonzero((overlaps >= min_iou).any(axis=1)):
            available = overlaps[row] * free
            best = available.argmax()
            if available[best] >= min_iou:
                taken[block[row]], free[best] = best, False
        if ignored is not None and len(ignored):
            excused[block] = (covered(xyxy[block], ignored) >= min_iou).any(axis=1)
    return Matches(scores, taken, excused & (taken < 0), len(objects))
