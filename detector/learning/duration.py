"""About how long training will take. Costs are processor seconds on the machine of docs/performance.md."""

import timeit
from collections.abc import Sequence

import numpy as np

from detector.base.cores import core_count
from detector.features.learned import GridMap
from detector.learning.joint.learner import zoomed_pixels
from detector.learning.joint.maps import learned_map
from detector.learning.joint.plan import JointPlan
from detector.learning.scenes import Scene

PER_MEGAPIXEL = {"learned": 0.08, "cells": 0.03, "network": 0.35}
FITTING, TRIALS, ESTIMATOR_PER_CLASS, CASCADE_PER_CLASS = 3.5, 6.0, 8.0, 45.0
PROBE_SIDE, PROBE_SECONDS = 320, 0.0038
PARALLEL_SHARE = 0.8


def joint_seconds(
    scenes: Sequence[Scene], classes: int, maps: Sequence[GridMap], plan: JointPlan, jobs: int | None
) -> float:
    viewing = zoomed_pixels(scenes, plan) / 1e6 * sum(PER_MEGAPIXEL[part.name] for part in maps)
    fitting = FITTING * min(1 + len(scenes) / 100, 4) + ESTIMATOR_PER_CLASS * classes * bool(plan.classifier)
    return _on_this_machine(viewing + fitting + TRIALS * plan.choose, jobs)


def cascade_seconds(classes: int, jobs: int | None) -> float:
    """A cascade samples a fixed number of windows, however many images there are."""
    return _on_this_machine(CASCADE_PER_CLASS * classes, jobs)


def _on_this_machine(seconds: float, jobs: int | None) -> float:
    probe, image = learned_map(), np.zeros((PROBE_SIDE, PROBE_SIDE, 3), np.uint8)
    slowness = min(timeit.repeat(lambda: probe.grids(image), number=1, repeat=4)) / PROBE_SECONDS
    return (
        seconds * slowness * (1 - PARALLEL_SHARE + PARALLEL_SHARE / min(jobs or core_count(), core_count()))
    )
