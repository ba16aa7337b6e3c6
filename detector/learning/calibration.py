"""What the held-out scenes decide: the stages' weights, the probabilities and the default threshold."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from detector.evaluation.curves import Curve
from detector.evaluation.matching import Matches, match
from detector.learning import sampling
from detector.learning.rounds import Round, Session
from detector.learning.scenes import Scene
from detector.learning.views import View
from detector.scanning import boxes as geometry
from detector.scanning.cascade import Candidates, opinions
from detector.scanning.component import Calibration, Component
from detector.scanning.scanner import settle

CARRIES = (0.0, 0.15, 0.3, 0.5, 0.7)
BACKGROUNDS_PER_ALARM = 30


@dataclass(frozen=True)
class _Trial:
    """One held-out scene's verdicts, for each value of CARRIES."""

    scene: Scene
    matches: list[Matches]


def calibrate(
    session: Session, component: Component, scenes: list[Scene]
) -> tuple[Component, dict[str, float]]:
    """The component, adjusted on scenes that it has not seen, and its figures on them."""
    before, last = dataclasses.replace(component, stages=component.stages[:-1]), component.stages[-1]

    def visit(view: View, scene: int, random: np.random.Generator) -> _Trial:
        found = view.candidates(before).distinct()
        boxes, own = opinions(view.pyramid, last, found)
        mixes = [Candidates(boxes, carry * found.scores + (1 - carry) * own) for carry in CARRIES]
        return _Trial(view.scene, [_match(view, settle(component, mix, view.pyramid)) for mix in mixes])

    trials = session.run("held-out images", Round(scenes, np.arange(len(scenes))), visit, augment=False)
    curves = [Curve([trial.matches[index] for trial in trials]) for index in range(len(CARRIES))]
    # The fewer the objects, the larger the gain that it takes to leave the usual weight.
    caution = np.abs(np.array(CARRIES) - last.carry) * 2 / (curves[0].objects + 10)
    best = int(np.argmax([curve.average_precision() for curve in curves] - caution))
    calibration = fit_logistic([trial.matches[best] for trial in trials])
    threshold = choose_threshold(
        curves[best], calibration, [t.matches[best] for t in trials if _is_empty(t.scene)]
    )
    adjusted = dataclasses.replace(
        component.with_last_stage(carry=CARRIES[best]),
        calibration=calibration,
        exhaustive_calibration=fit_logistic([trial.matches[0] for trial in trials]),
        threshold=threshold,
    )
    return adjusted, figures_at(curves[best], calibration, threshold)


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


def _is_empty(scene: Scene) -> bool:
    return scene.background and not scene.is_crop


def _match(view: View, found: Candidates) -> Matches:
    objects = geometry.clip(view.objects, view.pyramid.width, view.pyramid.height)
    matches = match(found.boxes, found.scores, objects, view.ignored)
    if not view.scene.partial:
        return matches
    verdicts = sampling.judge(view, found.boxes)
    unknown = ~matches.hits & ~verdicts.negative & (verdicts.overlaps < sampling.NEGATIVE_OVERLAP)
    return dataclasses.replace(matches, excused=matches.excused | unknown)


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
    threshold = max(best_f1 / 2, 0.25)
    alarms = -np.sort(-np.concatenate([np.zeros(0), *(image.scores for image in backgrounds)]))
    allowed = len(backgrounds) // BACKGROUNDS_PER_ALARM
    if 0 < allowed < len(alarms):
        threshold = max(threshold, float(calibration(alarms[allowed])))
    return round(float(min(threshold, 0.9)), 2)
