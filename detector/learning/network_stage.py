"""Learning a stage on a pretrained network. Each crop goes through the network once."""

import dataclasses

import numpy as np

from detector.features.base import Representation
from detector.features.columns import Columns
from detector.features.gaussian_map import GaussianMap
from detector.features.network.representation import Network
from detector.features.registry import Chain, make_representation
from detector.learning import sampling
from detector.learning.heads import Standardised, fit_linear_head
from detector.learning.plan import StagePlan
from detector.learning.rounds import Round, Session
from detector.learning.sampling import Samples
from detector.learning.survey import candidates_in
from detector.learning.views import View
from detector.machines.decisions import Decision
from detector.machines.specs import make_classifier, select_features
from detector.scanning import boxes as geometry
from detector.scanning.cascade import Candidates
from detector.scanning.component import Component
from detector.scanning.stage import UNLIMITED, Stage
from detector.scanning.window import Window

CARRY = 0.4
REFINABLE_OVERLAP = 0.25
"""A network can tell from a small part of an object where the rest is."""


def has_network(spec: str) -> bool:
    return any(isinstance(step, Network) for step in make_representation(spec).steps)


def network_stages(
    usual: StagePlan,
    features: str,
    window: tuple[int, int] | None,
    classifier: str | None,
    kernel: str | None,
    select: int | None,
) -> tuple[StagePlan, StagePlan]:
    """The usual stage, which picks the few candidates that the network has time for, and the network's."""
    make_classifier(classifier or "svm", kernel or "gaussian")
    network = _split(features)[0][-1]
    assert isinstance(network, Network)
    backbone = network.fit().backbone_  # so that a failed download shows before any work is done
    return dataclasses.replace(usual, passes=1, survivors=5), StagePlan(
        features,
        padded=False,
        size=window or (backbone.width, backbone.height),
        fill=1.0 if window else 0.8,
        classifier=classifier,
        kernel=kernel,
        select=select,
        samples=4_000,
        rounds=1,
        cost=1.0,
        passes=2,
        refine_again=False,  # on validation, a second step drifted more often than it helped
        survivors=1.5,
    )


def _split(spec: str) -> tuple[list[Representation], list[Representation]]:
    """The steps up to the network, and those after it."""
    steps = make_representation(spec).steps
    count = 1 + next(index for index, step in enumerate(steps) if isinstance(step, Network))
    return steps[:count], steps[count:]


class NetworkLearner:
    """Used like a StageLearner, but its samples hold the network's features in place of crops."""

    def __init__(self, session: Session, plan: StagePlan, window: Window) -> None:
        self._session, self._plan, self._window = session, plan, window
        self._front = Chain(_split(plan.features)[0])
        self._front.fit(np.zeros((1, window.height, window.width, 3), np.uint8))
        self._parts: list[Samples] = []

    def gather(self, phase: str, before: Component, tour: Round, share: float = 1.0) -> None:
        per_object = 0.6 * share * self._plan.samples / tour.objects
        per_view = 0.4 * share * self._plan.samples / tour.searchable

        def visit(view: View, scene: int, random: np.random.Generator) -> tuple[Samples, np.ndarray]:
            found = candidates_in(view, before).distinct()
            verdicts = sampling.judge(view, found.boxes)
            chosen = self._choose(view, found, verdicts, per_object, per_view, random)
            return self._describe(view, scene, chosen), sampling.best_scores(view, verdicts, found.scores)

        parts = self._session.run(phase, tour, visit)
        object_scores = np.concatenate([scores for _, scores in parts])
        self._parts += [samples.without_suspects(object_scores) for samples, _ in parts]

    def _choose(
        self,
        view: View,
        found: Candidates,
        verdicts: sampling.Verdicts,
        per_object: float,
        per_view: float,
        random: np.random.Generator,
    ) -> Candidates:
        """The best wrong candidates, some that touch an object, and boxes made around the objects."""
        around_objects = per_object * len(view.objects)
        quota = min(per_view, around_objects / 2) if view.scene.partial else per_view
        wrong = np.flatnonzero(verdicts.negative)[: sampling.whole_number(0.85 * quota, random)]
        close = sampling.pick(verdicts.overlaps >= REFINABLE_OVERLAP, 0.3 * around_objects, random)
        mined = found.take(np.union1d(wrong, close))
        aspect = np.median(np.divide(*geometry.sizes(view.objects).T)) if len(view.objects) else 1.0
        made = [
            sampling.jitter(view.objects, 0.35 * per_object, 0.04, 0.07, random),
            sampling.jitter(view.objects, 0.35 * per_object, 0.2, 0.35, random),
            sampling.jitter(view.others, min(1, 0.2 * quota / max(len(view.others), 1)), 0.04, 0.07, random),
            sampling.random_boxes(
                view, sampling.whole_number(max(quota - len(wrong), 0), random), aspect, random
            ),
        ]
        boxes = np.vstack([mined.boxes, *made])
        return Candidates(boxes, np.append(mined.scores, np.full(len(boxes) - len(mined.boxes), -np.inf)))

    def _describe(self, view: View, scene: int, chosen: Candidates) -> Samples:
        boxes, verdicts = chosen.boxes, sampling.judge(view, chosen.boxes)
        labels = (verdicts.overlaps >= sampling.POSITIVE_OVERLAP).astype(int) - verdicts.negative
        steps = sampling.steps_to_objects(view, boxes, verdicts, REFINABLE_OVERLAP)
        suspicion = np.where(verdicts.doubtful, chosen.scores, -np.inf)
        samples = Samples(boxes, labels, steps, np.full(len(boxes), scene), suspicion)
        samples = samples.take((labels != 0) | samples.refinable)
        features = self._front.transform(self._window.crops(view.pyramid, samples.crops))
        return dataclasses.replace(samples, crops=features)

    def fit(self, phase: str, final: bool = False) -> Stage:
        session, plan, samples = self._session, self._plan, Samples.join(self._parts)
        session.report(phase, 0, 1)
        tail, features, labelled = _split(plan.features)[1], samples.crops, samples.labels != 0
        is_own_machine = plan.classifier or plan.kernel or plan.select
        if not (is_own_machine or (tail and isinstance(tail[-1], GaussianMap))):
            tail.append(GaussianMap(centres=600, keep=True, seed=session.seed()))
        for step in tail:
            step.fit(features[labelled], samples.labels[labelled])
            features = session.workers.rows(step.transform, features)
        machine = None
        if is_own_machine:
            machine, columns = self._fit_machine(features[labelled], samples.labels[labelled])
            if columns:
                tail, features = [*tail, columns], columns.transform(features)
        representation = Chain([*self._front.steps, *tail])
        standardised = Standardised(features, representation, session.workers)
        linear, refiner, _ = fit_linear_head(
            standardised, samples, plan.cost or 1.0, session.workers, session.seed()
        )
        session.report(phase, 1, 1)
        decision = linear if machine is None else machine
        return Stage(self._window, representation, decision, refiner, CARRY, -UNLIMITED)

    def _fit_machine(self, features: np.ndarray, labels: np.ndarray) -> tuple[Decision, Columns | None]:
        plan, columns = self._plan, None
        machine = make_classifier(plan.classifier or "svm", plan.kernel or "gaussian", self._session.seed())
        if plan.select:
            columns = Columns.of(select_features(machine, features, labels, plan.select))
            features = columns.transform(features)
        return machine.fit(features, labels).decision_, columns
