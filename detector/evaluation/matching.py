"""Deciding which detections of one class in one image are right.

The rules are those of Pascal VOC and COCO. Going from the best score down, a detection takes the free
object that it overlaps most, if their intersection over union is at least `min_iou`. One that takes none
is excused if at least that share of its own area lies in an ignore box, and is a false alarm otherwise.
A difficult object excuses a detection only by intersection over union, and only if no object fits better.
"""

from dataclasses import dataclass

import numpy as np

from detector.scanning.boxes import covered, iou
from detector.scanning.neighbours import Overlap, close_pairs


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
    difficult: np.ndarray | None = None,
) -> Matches:
    """Match detections, in any order, to `objects`. All boxes are (n, 4) rows of edges."""
    scores = np.asarray(scores, float)
    xyxy, objects = np.reshape(xyxy, (-1, 4)), np.reshape(objects, (-1, 4))
    rows, columns, overlaps = close_pairs(xyxy, objects, iou, min_iou)
    on_difficult = _best_overlaps(xyxy, difficult, iou, min_iou)
    on_object = np.zeros(len(scores))
    np.maximum.at(on_object, rows, overlaps)
    excused = on_difficult > on_object

    taken, free = np.full(len(scores), -1), np.ones(len(objects), bool)
    order = np.lexsort((columns, -overlaps, rows, -scores[rows]))
    order = order[~excused[rows[order]]]
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if taken[row] < 0 and free[column]:
            taken[row], free[column] = column, False
    excused |= (taken < 0) & (_best_overlaps(xyxy, ignored, covered, min_iou) > 0)
    return Matches(scores, taken, excused, len(objects))


def _best_overlaps(xyxy: np.ndarray, others: np.ndarray | None, overlap: Overlap, least: float) -> np.ndarray:
    """Each detection's greatest overlap with the `others`, or 0 if that is under `least`."""
    best = np.zeros(len(xyxy))
    if others is not None and len(others):
        rows, _, overlaps = close_pairs(xyxy, others, overlap, least)
        np.maximum.at(best, rows, overlaps)
    return best
