"""The misses and false alarms of one class, each with its likely cause."""

from dataclasses import dataclass

import numpy as np

from detector.evaluation.matching import match
from detector.evaluation.results import ClassResult
from detector.io.dataset import LabelledImage
from detector.scanning.boxes import covered, iou
from detector.scanning.detections import Detections
from detector.scanning.neighbours import neighbours_of_each

UNLABELLED = "nothing is labelled here"
_NEAR = 0.2  # the IoU from which a box is taken to aim at an object


@dataclass(frozen=True, eq=False)
class Mistake:
    """A box that is wrong or was missed.

    Attributes:
        score: a false alarm's own; for a miss, that of the candidate which found it too faintly or as
            another class, if any.
        nearby: (n, 4) the labels around a false alarm, or the detections around a miss.
    """

    image: LabelledImage
    xyxy: np.ndarray
    score: float | None
    cause: str
    nearby: np.ndarray


def false_alarms(result: ClassResult) -> list[Mistake]:
    """The most confident first."""
    mistakes = []
    for image, found, matches in zip(result.images, result.found, result.matches, strict=True):
        wrong = found[matches.false_alarms & (found.scores >= result.threshold)]
        around = neighbours_of_each(wrong.xyxy, image.xyxy)
        for box, score, near in zip(wrong.xyxy, wrong.scores.tolist(), around, strict=True):
            cause = _why_wrong(box, image.xyxy[near], image.labels[near], result.label)
            mistakes.append(Mistake(image, box, score, cause, image.xyxy))
    return sorted(mistakes, key=lambda mistake: -(mistake.score or 0))


def _why_wrong(box: np.ndarray, labelled: np.ndarray, labels: np.ndarray, label: str) -> str:
    overlaps, own = iou(box[None], labelled)[0], labels == label
    best_own = overlaps[own].max(initial=0)
    if best_own >= 0.5:
        return "a second box on one object"
    if overlaps[~own].max(initial=0) >= 0.5:
        return f"labelled as {labels[(overlaps * ~own).argmax()]}"
    if best_own >= _NEAR:
        return _poor_fit(best_own)
    return "a part of a labelled object" if (covered(box[None], labelled[own]) >= 0.8).any() else UNLABELLED


def misses(result: ClassResult) -> list[Mistake]:
    """Those that the model came least near to first."""
    mistakes = []
    for index, (image, found) in enumerate(zip(result.images, result.found, strict=True)):
        shown = found.xyxy[found.scores >= result.threshold]
        objects, scores = image.objects(result.label), result.matches[index].object_scores().tolist()
        rivals = _misnamed(result.reported[index] if result.reported else found[:0], image, result.label)
        for box, score, near in zip(objects, scores, neighbours_of_each(objects, shown), strict=True):
            if score >= result.threshold:
                continue
            if len(same := rivals[iou(box[None], rivals.xyxy)[0] >= 0.5]):
                cause = f"found as {same.labels[0]}"
                mistakes.append(Mistake(image, box, float(same.scores[0]), cause, same.xyxy[:1]))
            else:
                faint = score if score >= 0 else None
                mistakes.append(Mistake(image, box, faint, _why_missed(box, faint, shown[near]), shown))
    return sorted(mistakes, key=lambda mistake: -1 if mistake.score is None else mistake.score)


def _misnamed(reported: Detections, image: LabelledImage, label: str) -> Detections:
    """The detections of other classes that lie on no object of their own class."""
    wrong = reported.labels != label
    for other in set(reported.labels[wrong].tolist()):
        own = np.flatnonzero(reported.labels == other)
        wrong[own] = match(
            reported.xyxy[own], reported.scores[own], image.xyxy[image.labels == other]
        ).false_alarms
    return reported[wrong]


def _why_missed(box: np.ndarray, score: float | None, detections: np.ndarray) -> str:
    overlap = iou(box[None], detections).max(initial=0)
    if score is not None:
        return "found, but below the threshold"
    if overlap >= 0.5:
        return "its box went to a neighbour"
    return _poor_fit(overlap) if overlap >= _NEAR else "not found at any threshold"


def _poor_fit(overlap: float) -> str:
    return f"the box fits poorly (IoU {min(overlap, 0.49):.2f})"
