"""Training jointly, with what validation chooses: whether gradient cells and full turns help."""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detector.features.learned import CellGrid, GridMap
from detector.learning.joint.figures import Figures
from detector.learning.joint.learner import Report, learn
from detector.learning.joint.plan import JointPlan
from detector.learning.scenes import Scene
from detector.scanning.joint.component import JointComponent

TRIAL_SCENES = 20
"""Alternatives are tried on the first scenes with objects. That bounds the time, and keeps the verdict."""

CLEAR_GAIN = 0.04
"""In AP. An alternative must gain this much, and also as much as one more object found."""


class Verdict(NamedTuple):
    """The gains in cross-validated AP; 0 for an alternative that was not tried or did not clearly help."""

    cells: float = 0.0
    turns: float = 0.0


_verdicts: dict[bytes, Verdict] = {}


def learn_with_choices(
    scenes: Sequence[Scene], labels: Sequence[str], maps: Sequence[GridMap], plan: JointPlan, report: Report
) -> tuple[JointComponent, Figures, Verdict]:
    first = sorted(scenes, key=lambda scene: not len(scene.objects))[:TRIAL_SCENES]
    trial_plan = dataclasses.replace(plan, classifier=None)
    key = _fingerprint(first, maps, trial_plan)
    trials: list[tuple[JointComponent, Figures]] = []
    # The share of the progress that three trials take, beside the training that follows them.
    share = 0.0 if key in _verdicts or not plan.choose else 3 / (3 + max(len(scenes) / 40, 1))
    if share:

        def attempt(own_maps: Sequence[GridMap], own_plan: JointPlan) -> float:
            done = len(trials)
            trials.append(
                learn(first, labels, own_maps, own_plan, lambda part: report(share * (done + part) / 3))
            )
            return float(np.mean([figures["ap"] for figures in trials[-1][1].values()] or [1.0]))

        usual, verdict = attempt(maps, trial_plan), Verdict()
        needed = CLEAR_GAIN + 1 / max(sum(len(scene.objects) for scene in first), 1)
        if usual + needed < 1:
            quick = _quicker(trial_plan)
            cells = attempt([*maps, CellGrid()], quick) - usual
            turns = attempt(maps, dataclasses.replace(quick, rotate=180)) - usual if plan.rotate < 90 else 0
            verdict = Verdict(*(gain if gain > needed else 0 for gain in (cells, turns)))
        _verdicts[key] = verdict
    verdict = _verdicts.get(key, Verdict())
    if trials and not verdict.cells and len(first) == len(scenes) and plan == trial_plan:
        return *trials[0], verdict
    maps = [*maps, CellGrid()] if verdict.cells else maps
    return *learn(scenes, labels, maps, plan, lambda part: report(share + (1 - share) * part)), verdict


def _quicker(plan: JointPlan) -> JointPlan:
    """It takes about half the time, and loses much less than a clear gain."""
    return dataclasses.replace(
        plan,
        views=plan.views * 3 // 4,
        windows=plan.windows * 2 // 3,
        samples=(plan.samples[0] * 2 // 3, plan.samples[1]),
        centres=plan.centres // 2,
    )


def _fingerprint(scenes: Sequence[Scene], maps: Sequence[GridMap], plan: JointPlan) -> bytes:
    digest = hashlib.sha256(repr((plan, [part.identity for part in maps])).encode())
    for scene in scenes:
        digest.update(repr((scene.width, scene.height, scene.partial, scene.background)).encode())
        for array in (scene.read(), scene.objects, scene.classes, scene.ignored, scene.others):
            digest.update(array.tobytes() + b"|")
    return digest.digest()
