"""Training one class's cascade: its templates, its stages and its calibration."""

import dataclasses
import logging

import numpy as np

from detector.base.progress import Progress
from detector.features.checking import try_representation
from detector.learning import sampling, shapes
from detector.learning.calibration import calibrate
from detector.learning.plan import Plan, StagePlan
from detector.learning.rounds import Round, Session, plan_round, sample_round
from detector.learning.scenes import Scene, hold_out
from detector.learning.stages import StageLearner
from detector.learning.templates import learn_templates, with_threshold
from detector.learning.views import View, Viewer
from detector.scanning.component import Component, SizeRange
from detector.scanning.stage import UNLIMITED, Stage

LOWEST_TEMPLATE_SCORE = -1.5
LOWEST_STAGE_SCORE = -1.3
LATER_PASS_CARRY = 0.5
CROPS_PER_IMAGE = 40
"""For the budget of candidates, so many crops count as one image."""

BOOTSTRAP_PATIENCE = 2
"""Bootstrapping ends after so many rounds in a row with no fewer false alarms than the best before."""

Figures = dict[str, float]


class CascadeLearner:
    """Making one checks the plan against the windows that the class needs, and reads no pixels."""

    def __init__(
        self, label: str, scenes: list[Scene], plan: Plan, seed: int, progress: Progress, problems: list[str]
    ) -> None:
        self._scenes, self._plan, self._seed = scenes, plan, seed
        random = np.random.default_rng(seed)
        self._learning, self._held_out = hold_out(scenes, plan.held_out, random)
        self._windows = shapes.template_windows(scenes, plan)
        stage_windows = [shapes.stage_window(scenes, stage) for stage in plan.stages]
        for stage, window in zip(plan.stages, stage_windows, strict=True):
            try_representation(stage.features, window.width, window.height, stage.kernel, stage.select)
        scan_height = min(window.object_height for window in self._windows)
        crop_height = max(window.object_height for window in [*self._windows, *stage_windows])
        self._sizes = (
            SizeRange(plan.min_size) if plan.min_size else shapes.choose_size_range(scenes, scan_height)
        )
        viewer = Viewer(self._sizes, scan_height, crop_height, plan.cache_bytes)
        self._session = Session(label, viewer, plan.augmentation, random, progress, problems)

    def learn(self) -> tuple[Component, Figures | None]:
        """The component, and its figures on held-out scenes if there were enough to hold some out."""
        return self.learn_stages(self.learn_templates(), self._plan.stages)

    def learn_templates(self) -> Component:
        """A component with no stage yet."""
        session, plan = self._session, self._plan
        poses = shapes.count_poses(self._learning, len(self._windows), plan)
        templates = learn_templates(session, self._learning, self._windows, poses, plan)
        component = Component(
            session.label,
            with_threshold(templates, LOWEST_TEMPLATE_SCORE),
            (),
            self._sizes,
            plan.levels_per_octave,
            *shapes.choose_overlap_limits(self._scenes),
        )
        threshold = self._score_passed_by(plan.candidates, component, LOWEST_TEMPLATE_SCORE)
        return dataclasses.replace(component, templates=with_threshold(templates, threshold))

    def learn_stages(
        self, component: Component, plans: tuple[StagePlan, ...]
    ) -> tuple[Component, Figures | None]:
        session, gate = self._session, -UNLIMITED
        session.random = np.random.default_rng(
            [self._seed, 1]
        )  # so that they do not depend on the draws so far
        for index, plan in enumerate(plans):
            before = component
            if index:
                gate = self._score_passed_by(plans[index - 1].survivors, component, LOWEST_STAGE_SCORE)
                before = component.with_last_stage(threshold=gate)
            learner = StageLearner(session, plan, shapes.stage_window(self._scenes, plan))
            stage = self._learn_stage(f"stage {index + 1}", learner, plan, before)
            component = self._with_passes(component, dataclasses.replace(stage, gate=gate), plan)
        if not self._held_out:
            return component, None
        component, figures = calibrate(session, component, self._held_out)
        if self._plan.refit:
            share = plan.rounds * self._plan.held_out / (1 - self._plan.held_out)
            learner.gather("adding the held-out images", before, self._round(self._held_out, share), share)
            component = _with_refitted(component, learner.fit("final fit"), plan.passes)
        return component, figures

    def _learn_stage(self, name: str, learner: StageLearner, plan: StagePlan, before: Component) -> Stage:
        for number in range(1, plan.rounds + 1):
            phase = f"{name}, round {number} of {plan.rounds}"
            learner.gather(phase, before, self._round(self._learning))
            stage = learner.fit(f"{phase}, fitting")
        searchable = [scene for scene in self._learning if not (scene.partial or scene.is_crop)]
        alarms: list[float] = []
        while plan.bootstrap and searchable and _still_falling(alarms, plan.bootstrap.rounds):
            phase = f"{name}, all windows, round {len(alarms) + 1}"
            tour = sample_round(searchable, plan.bootstrap.views, self._session.random)
            alarms.append(learner.gather_false_alarms(phase, tour, plan.bootstrap.stride))
            logging.getLogger("detector.learning").info("%s: %.3f false alarms a view", phase, alarms[-1])
            stage = learner.fit(f"{phase}, fitting")
        return stage

    def _with_passes(self, component: Component, stage: Stage, plan: StagePlan) -> Component:
        """Each later pass looks only at the best candidates, and at the mirror image of the pass before."""
        component = _with_stage(component, stage)
        for _ in range(plan.passes - 1):
            again = dataclasses.replace(
                stage,
                refiner=stage.refiner if plan.refine_again else None,
                carry=LATER_PASS_CARRY,
                reach=min(plan.reach, 1),
                gate=self._score_passed_by(plan.survivors, component, LOWEST_STAGE_SCORE),
                mirrored=self._plan.augmentation.mirror and not component.stages[-1].mirrored,
            )
            component = _with_stage(component, again)
        return component

    def _round(self, scenes: list[Scene], share: float = 1.0) -> Round:
        return plan_round(scenes, self._plan.objects * share, self._plan.stage_views, self._session.random)

    def _score_passed_by(self, wrong_per_image: float, component: Component, lowest: float) -> float:
        """The score, `lowest` or more, that so many of the component's wrong candidates per image exceed."""

        def visit(view: View, scene: int, random: np.random.Generator) -> tuple[np.ndarray, float]:
            found = view.candidates(component).distinct()
            wrong = sampling.judge(view, found.boxes).overlaps < sampling.NEGATIVE_OVERLAP
            return found.scores[wrong], 1 / CROPS_PER_IMAGE if view.scene.is_crop else view.share

        scenes, views = self._learning, max(self._plan.objects // 20, 30)
        usable = [s for s in scenes if not s.is_crop] or [s for s in scenes if not s.partial] or scenes
        seen = self._session.run("thresholds", sample_round(usable, views, self._session.random), visit)
        scores = -np.sort(-np.concatenate([scores for scores, _ in seen]))
        allowed = int(wrong_per_image * sum(weight for _, weight in seen))
        return max(float(scores[allowed]), lowest) if allowed < len(scores) else lowest


def _still_falling(alarms: list[float], most_rounds: int) -> bool:
    since_best = len(alarms) - 1 - int(np.argmin(alarms)) if alarms else 0
    return len(alarms) < most_rounds and since_best < BOOTSTRAP_PATIENCE


def _with_stage(component: Component, stage: Stage) -> Component:
    """With one more stage. The one before hands on every candidate that is not hopeless."""
    if component.stages:
        component = component.with_last_stage(threshold=LOWEST_STAGE_SCORE)
    return dataclasses.replace(component, stages=(*component.stages, stage))


def _with_refitted(component: Component, new: Stage, passes: int) -> Component:
    refitted = [
        dataclasses.replace(old, decision=new.decision, refiner=None if old.refiner is None else new.refiner)
        for old in component.stages[-passes:]
    ]
    return dataclasses.replace(component, stages=(*component.stages[:-passes], *refitted))
