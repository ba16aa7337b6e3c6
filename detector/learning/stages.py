"""Learning a stage from what the cascade before it lets through."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.base import clone

from detector.base.cores import by_rows
from detector.features.columns import Columns
from detector.features.registry import Chain, make_representation
from detector.learning import sampling
from detector.learning.plan import FALSE_ALARMS_ONLY, StagePlan
from detector.learning.rounds import Round, Session
from detector.learning.sampling import Samples
from detector.learning.views import View
from detector.machines.collapse import reduce_rank
from detector.machines.decisions import Decision
from detector.machines.primal import FeatureSpace, LinearSVM
from detector.machines.specs import make_classifier, select_features
from detector.machines.tuning import machines_of
from detector.scanning.cascade import Candidates
from detector.scanning.component import Component
from detector.scanning.exhaustive import scan_every_window
from detector.scanning.stage import UNLIMITED, Stage
from detector.scanning.window import Window

MOST_FOR_PRIMAL_MACHINE = 30_000
MOST_FOR_KERNEL_MACHINE = 6_000
MOST_FOR_REPRESENTATION = 4_000
REFINER_COST = 0.5


class StageLearner:
    """Keeps a stage's samples, so that it can gather more and fit again.

    The first fit also settles the representation, the selected features, σ and C.
    """

    def __init__(self, session: Session, plan: StagePlan, window: Window) -> None:
        self._session, self._plan, self._window = session, plan, window
        # Samples are kept as they leave a network, so that each crop goes through it only once.
        self._frozen, self._learned = make_representation(plan.features).split_after_network()
        if self._frozen.steps:
            self._frozen.fit(np.zeros((1, window.height, window.width, 3), np.uint8))
        self._machine: Any = make_classifier(plan.classifier, plan.kernel, session.seed())
        is_primal = isinstance(machines_of(self._machine.get_params()["estimator"])[0], LinearSVM)
        self._capacity = plan.fitted or (MOST_FOR_PRIMAL_MACHINE if is_primal else MOST_FOR_KERNEL_MACHINE)
        self._parts: list[Samples] = []
        self._stage: Stage | None = None

    def gather(self, phase: str, before: Component, tour: Round, share: float = 1.0) -> None:
        """Add samples from the candidates of `before`. The negatives are those that this stage likes best."""
        budget = sampling.Budget.of(self._plan.recipe, share * self._plan.samples, tour)

        def visit(view: View, scene: int, random: np.random.Generator) -> tuple[Samples, np.ndarray]:
            found = view.candidates(before).distinct()
            if self._stage is not None:
                found = self._rescore(view, found, self._stage, budget.per_view)
            return self._cut(view, scene, found, budget, random), sampling.best_scores(view, found)

        self._parts.append(sampling.trusted(self._session.run(phase, tour, visit)))

    def gather_false_alarms(self, phase: str, tour: Round, stride: int) -> float:
        """Add the stage's worst mistakes when it scans alone. Gives its false alarms in an average view."""
        stage, budget = self._stage, sampling.Budget.of(FALSE_ALARMS_ONLY, self._plan.samples, tour)
        assert stage is not None

        def visit(view: View, scene: int, random: np.random.Generator) -> tuple[Samples, int]:
            found = scan_every_window(view.pyramid, stage, view.low, view.high, stride).distinct()
            alarms = sampling.judge(view, found.boxes).negative & (found.scores > 0)
            return self._cut(view, scene, found, budget, random), int(alarms.sum())

        parts, alarms = zip(*self._session.run(phase, tour, visit), strict=True)
        self._parts += parts
        return float(np.mean(alarms))

    def fit(self, phase: str) -> Stage:
        """Fit to all that was gathered, or to as much of it as the machine can take."""
        session, plan = self._session, self._plan
        session.report(phase, 0, 1)
        samples = self._hardest()
        labelled = slice(np.count_nonzero(samples.labels))
        y = samples.labels[labelled]
        if self._stage is None:
            self._fit_representation(samples.inputs[labelled], y)
        features = by_rows(self._learned.transform, samples.inputs)
        samples = dataclasses.replace(samples, inputs=features)  # which frees the crops
        if self._stage is None:
            self._machine = self._machine.fit(features[labelled], y, samples.scenes[labelled]).estimator_
        else:
            self._machine = clone(self._machine).fit(features[labelled], y)
        decision = self._machine.decision_
        if plan.rank:
            decision = reduce_rank(decision, features[labelled], plan.rank)
        del features
        samples = samples.take(samples.refinable)
        refiner = (
            None if plan.reach else _fit_refiner(decision, samples.inputs, samples.steps, session.seed())
        )
        representation = Chain([*self._frozen.steps, *self._learned.steps])
        self._stage = Stage(
            self._window, representation, decision, refiner, plan.carry, -UNLIMITED, reach=plan.reach
        )
        session.report(phase, 1, 1)
        return self._stage

    def _cut(
        self, view: View, scene: int, found: Candidates, budget: sampling.Budget, random: np.random.Generator
    ) -> Samples:
        samples = sampling.draw(view, scene, found, self._window, budget, random)
        return dataclasses.replace(samples, inputs=self._frozen.transform(samples.inputs))

    def _rescore(self, view: View, found: Candidates, stage: Stage, per_view: float) -> Candidates:
        verdicts = sampling.judge(view, found.boxes)
        wanted = verdicts.overlaps >= self._plan.recipe.refinable_overlap
        wanted[np.flatnonzero(verdicts.negative)[: int(6 * per_view) + 10]] = True
        found = found.take(wanted)
        refined, own_scores = stage.judge(view.pyramid, found.boxes)
        scores = stage.carry * found.scores + (1 - stage.carry) * own_scores
        boxes = found.boxes
        if self._plan.passes > 1:  # it will also meet the boxes that it has refined
            boxes = np.where(np.arange(len(boxes))[:, None] % 2, refined, boxes)
        return Candidates(boxes, scores).take(np.argsort(-scores))

    def _hardest(self) -> Samples:
        """Half at random and half the worst classified of the rest; then some that only teach refinement."""
        self._parts = [Samples.join(self._parts)]
        samples, stage, count = self._parts[0], self._stage, self._capacity
        order = self._session.random.permutation(np.flatnonzero(samples.labels))
        if len(order) > count and stage is not None:
            scores = by_rows(lambda inputs: stage.decision(self._learned.transform(inputs)), samples.inputs)
            rest = order[count // 2 :]
            order[count // 2 :] = rest[np.argsort((samples.labels * scores)[rest], kind="stable")]
        for_refiner = sampling.pick(samples.labels == 0, count / 2, self._session.random)
        return samples.take(np.append(np.sort(order[:count]), for_refiner))

    def _fit_representation(self, inputs: np.ndarray, y: np.ndarray) -> None:
        few = np.sort(self._session.random.permutation(len(y))[:MOST_FOR_REPRESENTATION])
        self._learned.fit(inputs[few], y[few])
        if self._plan.select:
            features = by_rows(self._learned.transform, inputs)
            columns = Columns.of(select_features(self._machine, features, y, self._plan.select))
            self._learned = Chain([*self._learned.steps, columns])


def _fit_refiner(decision: Decision, features: np.ndarray, steps: np.ndarray, seed: int) -> np.ndarray | None:
    """The box regression, which shares any kernel features that the decision computes."""
    if not len(features):
        return None
    return FeatureSpace(features, getattr(decision, "basis", None)).regress(steps, REFINER_COST, seed)
