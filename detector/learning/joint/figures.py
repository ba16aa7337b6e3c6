"""What held-out scores decide: each class's calibration and default threshold, and its figures."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from detector.evaluation.curves import Curve
from detector.evaluation.matching import Matches, match
from detector.learning.calibration import choose_threshold, figures_at, fit_logistic
from detector.learning.joint.candidates import judge
from detector.learning.scenes import Scene
from detector.scanning.joint.component import JointComponent
from detector.scanning.joint.scan import Scored, settle

LEAST_IMAGES = 8
"""A class that fewer images show is not measured."""

Figures = dict[str, dict[str, float]]


def matches_by_class(
    component: JointComponent, trials: Sequence[tuple[Scene, Scored]]
) -> list[list[Matches]]:
    matches: list[list[Matches]] = [[] for _ in component.classes]
    for scene, scored in trials:
        found = settle(
            scored, (scene.width, scene.height), component.overlap, component.nesting, component.exclusive
        )
        unknown = ~judge(scene, found.shapes[:, :4], len(matches))[2]
        for kind, listed in enumerate(matches):
            own = found.classes == kind
            verdicts = match(found.shapes[own, :4], found.scores[own], scene.objects[scene.classes == kind])
            listed.append(dataclasses.replace(verdicts, excused=unknown[own] & ~verdicts.hits))
    return matches


def calibrate(
    component: JointComponent, trials: Sequence[tuple[Scene, Scored]], showing: np.ndarray
) -> tuple[JointComponent, Figures]:
    """`trials` are scenes with their held-out scores. `showing` counts the images of each class in all."""
    classes, figures = list(component.classes), {}
    for index, matches in enumerate(matches_by_class(component, trials)):
        curve, kind = Curve(matches), classes[index]
        if showing[index] >= LEAST_IMAGES and curve.objects:
            calibration = fit_logistic(matches)
            empty = [
                own
                for own, (scene, _) in zip(matches, trials, strict=True)
                if scene.background and not scene.is_crop
            ]
            threshold = choose_threshold(curve, calibration, empty)
            classes[index] = dataclasses.replace(kind, calibration=calibration, threshold=threshold)
            figures[kind.label] = figures_at(curve, calibration, threshold)
    return dataclasses.replace(component, classes=tuple(classes)), figures
