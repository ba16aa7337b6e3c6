"""Starting from a shipped model that knows the classes by name. It proposes, and a stage is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from detector.base.cores import in_parallel
from detector.base.progress import Report
from detector.evaluation.curves import Curve
from detector.evaluation.matching import Matches, match
from detector.io.dataset import Dataset
from detector.learning.proposing import ProposerLearner
from detector.learning.recipe import Augmentation, Recipe, StageRecipe
from detector.learning.scenes import Scene, readable, scenes_of
from detector.learning.sizing import choose_sizes
from detector.learning.views import Viewer
from detector.scanning.component import Component
from detector.scanning.proposers import Proposer
from detector.scanning.readers.pooling import Pooling
from detector.scanning.scanner import scan
from detector.scanning.sizes import Sizes
from detector.words import shipped_classes

TRIED_IMAGES, LEAST_AP = 40, 0.2
"""Below this AP, a name means something else here, or its objects look unlike those in everyday photos."""

STAGE = StageRecipe(Pooling(centre_weight=2.0), candidates=40, carries=(0.6, 0.3, 0.85), lowest=-1.2)


@dataclass(frozen=True)
class GivenProposer:
    """One that is already trained, on other images."""

    proposer: Proposer

    def learner(
        self, scenes: Sequence[Scene], labels: Sequence[str], sizes: Sizes, recipe: Recipe
    ) -> ProposerLearner:
        return _Learner(self.proposer, sizes, recipe.folds)


class _Learner(ProposerLearner):
    def __init__(self, proposer: Proposer, sizes: Sizes, folds: int) -> None:
        self._proposer, self._sizes, self._folds, self.lowest = proposer, sizes, folds, proposer.threshold

    def zoom(self, scene: Scene) -> float:
        size = scene.width, scene.height
        return self._proposer.finest_zoom(self._sizes.for_image(*size)[0], *size)

    def fit(self, viewer: Viewer, report: Report) -> tuple[Proposer, list[Proposer]]:
        return self._proposer, [self._proposer] * self._folds


def start_for(dataset: Dataset, labels: Sequence[str], mirror: bool) -> tuple[str, list[str], Recipe] | None:
    """The shipped model that knows most of the labels, those labels, and the recipe that starts from it."""
    model, component = max(
        shipped_classes(labels).items(), key=lambda pair: len(pair[1].classes), default=("", None)
    )
    if component is None:
        return None
    known = [kind.label for kind in component.classes]
    scenes = [scene for scene in scenes_of(dataset, known, False, []) if len(scene.objects)]
    scenes = readable(scenes[:: len(scenes) // TRIED_IMAGES + 1], [])
    if not scenes or _ap(replace(component, sizes=choose_sizes(scenes, False)), scenes) < LEAST_AP:
        return None
    how = Augmentation(mirror, octaves=(-0.2, 0.2))
    return model, known, Recipe(GivenProposer(component.proposer), (STAGE,), how)


def _ap(component: Component, scenes: Sequence[Scene]) -> float:
    def judge(scene: Scene) -> list[Matches]:
        found = scan(scene.read(), [component])
        parts = [found[found.labels == kind.label] for kind in component.classes]
        return [
            match(own.xyxy, own.scores, scene.objects[scene.classes == index], scene.ignored)
            for index, own in enumerate(parts)
        ]

    curves = [Curve(own) for own in zip(*in_parallel(judge, scenes), strict=True)]
    return float(np.mean([curve.average_precision() for curve in curves if curve.objects]))
