"""Learning a later stage from what the cascade before it lets through."""

import dataclasses

import numpy as np

from detector.features.gaussian_map import GaussianMap
from detector.features.patches import PatchKernel
from detector.features.registry import Chain, make_representation
from detector.learning import sampling
from detector.learning.atoms import AtomTuner
from detector.learning.heads import Standardised, choose_cost, fit_linear_head
from detector.learning.plan import StagePlan
from detector.learning.rounds import Round, Session
from detector.learning.sampling import Samples
from detector.learning.survey import candidates_in
from detector.learning.views import View
from detector.machines.decisions import Decision
from detector.scanning.cascade import Candidates
from detector.scanning.component import Component
from detector.scanning.stage import UNLIMITED, Stage
from detector.scanning.window import Window

MOST_FITTED = 30_000
"""To bound memory, the primal solver sees no more samples than this, or than one round gathers."""

MOST_FOR_KERNEL_MACHINE = 6_000
MOST_FOR_REPRESENTATION = 4_000
CARRY = 0.3


class StageLearner:
    """Keeps a stage's samples, so that it can gather more and fit again."""

    def __init__(self, session: Session, plan: StagePlan, window: Window) -> None:
        self._session, self._plan, self._window = session, plan, window
        self._representation = make_representation(plan.features)
        self._samples: Samples | None = None
        self._tuner: AtomTuner | None = None
        self._cost = plan.cost
        self._stage: Stage | None = None

    def gather(self, phase: str, before: Component, tour: Round, share: float = 1.0) -> None:
        """Add samples from the candidates of `before`. The negatives are those that this stage likes best."""
        per_object = 0.5 * share * self._plan.samples / tour.objects
        per_view = 0.5 * share * self._plan.samples / tour.searchable

        def visit(view: View, scene: int, random: np.random.Generator) -> tuple[Samples, np.ndarray]:
            found = candidates_in(view, before).distinct()
            if self._stage is not None:
                found = self._rescore(view, found, self._stage, per_view)
            return self._choose(view, scene, found, per_object, per_view, random)

        parts = self._session.run(phase, tour, visit)
        object_scores = np.concatenate([scores for _, scores in parts])
        fresh = [samples.without_suspects(object_scores) for samples, _ in parts]
        self._samples = Samples.join([self._samples, *fresh] if self._samples else fresh)

    def _rescore(self, view: View, found: Candidates, stage: Stage, per_view: float) -> Candidates:
        verdicts = sampling.judge(view, found.boxes)
        wanted = verdicts.overlaps >= sampling.REFINABLE_OVERLAP
        wanted[np.flatnonzero(verdicts.negative)[: int(6 * per_view) + 10]] = True
        found = found.take(wanted)
        refined, own_scores = stage.judge(view.pyramid, found.boxes)
        scores = stage.carry * found.scores + (1 - stage.carry) * own_scores
        boxes = found.boxes
        if self._plan.passes > 1:  # it will also meet the boxes that it has refined
            boxes = np.where(np.arange(len(boxes))[:, None] % 2, refined, boxes)
        return Candidates(boxes, scores).take(np.argsort(-scores))

    def _choose(
        self,
        view: View,
        scene: int,
        found: Candidates,
        per_object: float,
        per_view: float,
        random: np.random.Generator,
    ) -> tuple[Samples, np.ndarray]:
        verdicts = sampling.judge(view, found.boxes)
        around_objects = per_object * len(view.objects)
        quota = min(per_view, around_objects / 4) if view.scene.partial else per_view
        hard = np.flatnonzero(verdicts.negative)[: sampling.whole_number(quota, random)]
        close = sampling.pick(verdicts.overlaps >= sampling.NEGATIVE_OVERLAP, 0.4 * around_objects, random)
        mined = found.take(np.concatenate([hard, close]))
        made = [
            sampling.jitter(view.objects, 0.4 * per_object, 0.04, 0.06, random),
            sampling.jitter(view.objects, 0.2 * per_object, 0.25, 0.4, random),  # near misses
            sampling.jitter(
                view.others, min(1, 0.1 * per_view / max(len(view.others), 1)), 0.04, 0.06, random
            ),
            sampling.random_boxes(view, sampling.whole_number(0.05 * per_view, random), self._aspect, random),
        ]
        boxes = np.vstack([mined.boxes, *made])
        scores = np.append(mined.scores, np.full(len(boxes) - len(mined.scores), -np.inf))
        chosen = sampling.judge(view, boxes)
        labels = (chosen.overlaps >= sampling.POSITIVE_OVERLAP).astype(int) - chosen.negative
        steps = sampling.steps_to_objects(view, boxes, chosen)
        useful = (labels != 0) | ~np.isnan(steps[:, 0])
        samples = Samples(
            self._window.crops(view.pyramid, boxes[useful]),
            labels[useful],
            steps[useful],
            np.full(useful.sum(), scene),
            np.where(chosen.doubtful, scores, -np.inf)[useful],
        )
        return samples, sampling.best_scores(view, verdicts, found.scores)

    @property
    def _aspect(self) -> float:
        return self._window.object_width / self._window.object_height

    def fit(self, phase: str, final: bool = False) -> Stage:
        """Fit to all that was gathered. When `final`, the representation stays as it is."""
        assert self._samples is not None
        session, plan = self._session, self._plan
        session.report(phase, 0, 1)
        if plan.classifier or plan.kernel or plan.select:
            representation, decision = self._fit_kernel_machine(self._hardest(MOST_FOR_KERNEL_MACHINE))
            refiner = None
        else:
            samples = self._hardest(max(MOST_FITTED, plan.samples))
            if not final:
                self._fit_representation(phase, samples)
            representation = self._representation
            features = Standardised(
                session.workers.rows(representation.transform, samples.crops), representation, session.workers
            )
            self._cost = self._cost or choose_cost(features, samples, session.workers, session.seed())
            decision, refiner, _ = fit_linear_head(
                features, samples, self._cost, session.workers, session.seed()
            )
        session.report(phase, 1, 1)
        self._stage = Stage(self._window, representation, decision, refiner, CARRY, -UNLIMITED)
        return self._stage

    def _hardest(self, count: int) -> Samples:
        """Half at random, and half the worst classified of the rest."""
        assert self._samples is not None
        samples, stage = self._samples, self._stage
        if self._plan.classifier or self._plan.kernel or self._plan.select:
            samples = samples.take(samples.labels != 0)
        if len(samples) <= count:
            return samples
        order = self._session.random.permutation(len(samples))
        if stage is not None:
            scores = self._session.workers.rows(
                lambda crops: stage.decision(stage.representation.transform(crops)), samples.crops
            )
            margins, rest = np.where(samples.labels, samples.labels * scores, np.inf), order[count // 2 :]
            order[count // 2 :] = rest[np.argsort(margins[rest], kind="stable")]
        return samples.take(np.sort(order[:count]))

    def _fit_representation(self, phase: str, samples: Samples) -> None:
        assert self._samples is not None
        session, first, last = self._session, self._representation.steps[0], self._representation.steps[-1]
        few = samples.take(sampling.pick(samples.labels != 0, MOST_FOR_REPRESENTATION, session.random))
        before_last = (
            Chain(self._representation.steps[:-1]) if isinstance(last, GaussianMap) else self._representation
        )
        if self._stage is None:
            before_last.fit(few.crops, few.labels)
        if self._plan.epochs and isinstance(first, PatchKernel):
            self._tuner = self._tuner or AtomTuner(first, samples, session.augmentation.mirror)
            self._tuner.tune(
                self._samples,
                self._plan.epochs,
                session.workers,
                session.seed(),
                lambda done, total: session.report(f"{phase}, atoms", done, total),
            )
        if isinstance(last, GaussianMap):
            last.set_params(seed=session.seed()).fit(
                session.workers.rows(before_last.transform, few.crops), few.labels
            )
            # Half precision is ample here, and the model file then stores these in half the space.
            last.axes_, last.centres_ = (
                a.astype(np.float16).astype(np.float32) for a in (last.axes_, last.centres_)
            )

    def _fit_kernel_machine(self, samples: Samples) -> tuple[Chain, Decision]:
        from detector.features.columns import Columns
        from detector.machines.specs import make_classifier, select_features

        plan, representation = self._plan, make_representation(self._plan.features)
        features = representation.fit_transform(samples.crops, samples.labels)
        machine = make_classifier(plan.classifier or "svm", plan.kernel or "gaussian", self._session.seed())
        if plan.select:
            columns = Columns.of(select_features(machine, features, samples.labels, plan.select))
            representation, features = Chain([*representation.steps, columns]), columns.transform(features)
        return representation, machine.fit(features, samples.labels).decision_


def with_last_stage(component: Component, **changes: float) -> Component:
    last = dataclasses.replace(component.stages[-1], **changes)  # type: ignore[arg-type]
    return dataclasses.replace(component, stages=(*component.stages[:-1], last))
