"""The thesis's bootstrapping: a stage scans every window alone, and learns from its false alarms."""

import logging
from functools import partial

import numpy as np

from detector.base.cores import in_parallel
from detector.base.progress import Report
from detector.learning.proposing import scan_view
from detector.learning.recipe import Bootstrap, Copies, Sampling
from detector.learning.sampling import Samples, are_wrong, draw
from detector.learning.stages import StageLearner
from detector.learning.views import View, Viewer
from detector.scanning.proposers.every_window import EveryWindow
from detector.scanning.readers import Reader
from detector.scanning.stage import Stage, distinct

PATIENCE = 2
"""It ends after so many rounds in a row with no fewer false alarms than the best before."""

_NO_COPIES = Sampling(of_likely=Copies(0, 0, 0), of_objects=())


def add_false_alarms(
    learner: StageLearner, viewer: Viewer, how: Bootstrap, raw: Reader, report: Report
) -> None:
    def worst_of(stage: Stage, view: View) -> tuple[Samples, int]:
        (batch,) = scan_view(EveryWindow(stage, how.stride), view)
        found = distinct(batch.found)
        found = found[are_wrong(view.scene, found.boxes)]
        worst = batch._replace(found=found[: how.worst])
        return draw(view, [worst], raw, _NO_COPIES, stage.decision.outputs, how.worst), (
            found.scores > 0
        ).sum()

    scenes = [scene for scene, fold in viewer.folds.items() if fold and not (scene.partial or scene.is_crop)]
    random, alarms = np.random.default_rng(viewer.recipe.seed), list[float]()
    for number in range(1, 1 + how.rounds * bool(scenes)):
        stage = learner.fit_roughly()
        results = in_parallel(partial(worst_of, stage), viewer.tour(scenes, how.views, random))
        learner.add(Samples.join([samples for samples, _ in results]), stage)
        alarms.append(float(np.mean([count for _, count in results])))
        logging.getLogger("detector.learning").info("Round %d: %.3f false alarms a view", number, alarms[-1])
        report(number / how.rounds)
        if number > np.argmin(alarms) + PATIENCE:
            break
