"""What held-out scores decide: each class's calibration and default threshold, and its figures."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from detector.evaluation.curves import Curve
from detector.evaluation.matching import Matches, match
from detector.learning.sampling import judge
from detector.learning.scenes import Scene
from detector.scanning.candidates import Candidates
from detector.scanning.component import Calibration, Component

BACKGROUNDS_PER_ALARM = 30

Figures = dict[str, dict[str, float]]


def matches_by_class(component: Component, scene: Scene, found: Candidates) -> list[Matches]:
    """The verdicts on what suppression leaves of the candidates that passed the component's stages."""
    size = scene.width, scene.height
    kept = component.suppression(component.claims(found, size), size)
    unknown, matches = ~judge(scene, kept.boxes, len(component.classes)).usable, []
    for kind in range(len(component.classes)):
        own = kept.classes == kind
        verdicts = match(kept.boxes[own], kept.scores[own], scene.objects[scene.classes == kind])
        matches.append(dataclasses.replace(verdicts, excused=unknown[own] & ~verdicts.hits))
    return matches


def choose_carry(
    component: Component, trials: Mapping[float, Sequence[list[Matches]]], measured: Collection[int]
) -> tuple[Component, Sequence[list[Matches]]]:
    """With the best of the shares that its last stage was tried with, the usual one first; and its trial."""

    def merit(carry: float) -> float:
        curves = [Curve([row[kind] for row in trials[carry]]) for kind in measured]
        # The fewer the objects, the larger the gain that it takes to leave the usual share.
        caution = abs(carry - next(iter(trials))) * 2 / (sum(curve.objects for curve in curves) + 10)
        return float(np.mean([curve.average_precision() for curve in curves])) - caution

    best, classes = max(trials, key=merit), list(component.classes)
    for kind in measured if 0 in trials else ():
        classes[kind] = dataclasses.replace(
            classes[kind], alone=fit_logistic([row[kind] for row in trials[0]])
        )
    return dataclasses.replace(component.with_last_stage(carry=best), classes=tuple(classes)), trials[best]


def calibrate(
    component: Component, scenes: Sequence[Scene], matches: Sequence[list[Matches]], measured: Collection[int]
) -> tuple[Component, Figures]:
    """From each held-out scene's `matches_by_class`, for the classes whose indices are `measured`."""
    classes, figures = list(component.classes), {}
    for index in measured:
        own, kind = [row[index] for row in matches], classes[index]
        curve, calibration = Curve(own), fit_logistic(own)
        empty = [
            part for part, scene in zip(own, scenes, strict=True) if scene.background and not scene.is_crop
        ]
        threshold = choose_threshold(curve, calibration, empty)
        classes[index] = dataclasses.replace(kind, calibration=calibration, threshold=threshold)
        figures[kind.label] = figures_at(curve, calibration, threshold)
    return dataclasses.replace(component, classes=tuple(classes)), figures


def figures_at(curve: Curve, calibration: Calibration, threshold: float) -> dict[str, float]:
    score = (np.log(threshold / (1 - threshold)) - calibration.offset) / calibration.slope
    precision, recall = curve.precision_recall_at(score)
    return {
        "images": curve.images,
        "objects": curve.objects,
        "ap": round(curve.average_precision(), 4),
        "precision": round(precision, 4),
        "recall": round(recall, 4),
    }


def mean_ap(figures: Figures) -> float:
    """With nothing measured it is 1, so that nothing else seems better."""
    return float(np.mean([own["ap"] for own in figures.values()] or [1.0]))


def fit_logistic(matches: list[Matches]) -> Calibration:
    """Platt's curve, drawn towards what a margin of one usually means, in case there are few detections."""
    scores = np.concatenate([image.scores[~image.excused] for image in matches])
    hits = np.concatenate([image.hits[~image.excused] for image in matches])
    usual, stiffness = np.array([Calibration().slope, Calibration().offset]), np.array([0.25, 0.5])

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logits, pull = parameters[0] * scores + parameters[1], stiffness * (parameters - usual)
        errors = expit(logits) - hits
        value = (np.logaddexp(0, logits) - hits * logits).sum() + pull @ (parameters - usual) / 2
        return value, np.array([errors @ scores, errors.sum()]) + pull

    slope, offset = minimize(loss, usual, jac=True, bounds=[(0.5, 20), (None, None)]).x
    return Calibration(float(slope), float(offset))


def choose_threshold(curve: Curve, calibration: Calibration, backgrounds: list[Matches]) -> float:
    """Calibrated scores give the best F1 at half of that F1. It is raised until backgrounds stay quiet."""
    best_f1 = (2 * curve.right / (curve.right + curve.wrong + curve.objects)).max(initial=0)
    threshold = max(best_f1 / 2, 0.01) if best_f1 else 0.5
    alarms = -np.sort(-np.concatenate([np.zeros(0), *(image.scores for image in backgrounds)]))
    allowed = len(backgrounds) // BACKGROUNDS_PER_ALARM
    if 0 < allowed < len(alarms):
        threshold = max(threshold, float(calibration(alarms[allowed])))
    return round(float(min(threshold, 0.9)), 2)
