"""About how long training will take. Costs are processor seconds on the machine of docs/performance.md."""

import timeit

import numpy as np

from detector.base.cores import core_count
from detector.learning.learner import Learner
from detector.learning.maps import learned_map
from detector.learning.recipe import CropRecipe

FITTING, TRYING_TURNS, ESTIMATOR_PER_CLASS, CROPS = 3.5, 3.0, 8.0, 12.0
PROBE_SIDE, PROBE_SECONDS = 320, 0.0038
PARALLEL_SHARE = 0.8


def seconds_to_learn(learner: Learner, jobs: int | None) -> float:
    seconds = learner.proposing.seconds(learner.viewer) + TRYING_TURNS * learner.recipe.try_turns
    for stage in learner.recipe.stages:
        seconds += FITTING * min(1 + len(learner.scenes) / 100, 4) + CROPS * isinstance(
            stage.features, CropRecipe
        )
        seconds += ESTIMATOR_PER_CLASS * len(learner.labels) * bool(stage.classifier)
    probe, image = learned_map(), np.zeros((PROBE_SIDE, PROBE_SIDE, 3), np.uint8)
    slowness = min(timeit.repeat(lambda: probe.grids(image), number=1, repeat=4)) / PROBE_SECONDS
    return (
        seconds * slowness * (1 - PARALLEL_SHARE + PARALLEL_SHARE / min(jobs or core_count(), core_count()))
    )
