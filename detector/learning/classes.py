"""Training one class, from its scenes to its component."""

import dataclasses

import numpy as np

from detector.base.progress import Progress
from detector.features.cells import BORDER
from detector.learning import shapes
from detector.learning.calibration import calibrate
from detector.learning.network_stage import NetworkLearner, has_network
from detector.learning.plan import Plan, StagePlan
from detector.learning.rounds import Session, plan_round
from detector.learning.scenes import Scene, hold_out
from detector.learning.stages import StageLearner, with_last_stage
from detector.learning.survey import choose_rejection
from detector.learning.templates import learn_templates, with_threshold
from detector.learning.views import Viewer
from detector.learning.workers import Workers
from detector.scanning.component import Component, SizeRange
from detector.scanning.stage import UNLIMITED, Stage
from detector.scanning.window import Window

LOWEST_TEMPLATE_SCORE = -1.5
LOWEST_STAGE_SCORE = -1.3
OBJECTS_PER_POSE = 60


def train_class(
    label: str,
    scenes: list[Scene],
    plan: Plan,
    workers: Workers,
    seed: int,
    progress: Progress,
    problems: list[str],
) -> tuple[Component, dict[str, float] | None]:
    """The class's component, and its figures on held-out scenes if there were enough to hold some out."""
    random = np.random.default_rng(seed)
    if not plan.crowds:
        scenes = [dataclasses.replace(scene, crowds=False) for scene in scenes]
    learning, held_out = hold_out(scenes, plan.held_out, random)
    windows = template_windows(scenes, plan)
    stage_windows = [stage_window(scenes, stage) for stage in plan.stages]
    scan_height = min(window.object_height for window in windows)
    sizes = SizeRange(plan.min_size) if plan.min_size else shapes.choose_size_range(scenes, scan_height)
    crop_height = max(window.object_height for window in [*windows, *stage_windows])
    viewer = Viewer(sizes, scan_height, crop_height, plan.cache_bytes)
    session = Session(label, viewer, plan.augmentation, workers, random, progress, problems)

    templates = learn_templates(session, learning, windows, _count_poses(learning, len(windows), plan), plan)
    component = Component(
        label,
        with_threshold(templates, LOWEST_TEMPLATE_SCORE),
        (),
        sizes,
        plan.levels_per_octave,
        *shapes.choose_overlap_limits(scenes),
    )
    session.random = np.random.default_rng([seed, 1])  # so that the stages do not depend on the draws so far
    survey_views = max(plan.objects // 20, 30)
    threshold = choose_rejection(
        session, component, learning, plan.candidates, survey_views, LOWEST_TEMPLATE_SCORE
    )
    component = dataclasses.replace(component, templates=with_threshold(templates, threshold))

    def passing_score(component: Component, survivors: float) -> float:
        return choose_rejection(session, component, learning, survivors, survey_views, LOWEST_STAGE_SCORE)

    for index, (stage_plan, window) in enumerate(zip(plan.stages, stage_windows, strict=True)):
        gate = passing_score(component, plan.stages[index - 1].survivors) if index else -UNLIMITED
        before = with_last_stage(component, threshold=gate) if index else component
        learner = (NetworkLearner if has_network(stage_plan.features) else StageLearner)(
            session, stage_plan, window
        )
        for number in range(stage_plan.rounds):
            phase = f"stage {index + 1}, round {number + 1} of {stage_plan.rounds}"
            learner.gather(
                phase, before, plan_round(learning, plan.objects, plan.stage_views, session.random)
            )
            stage = learner.fit(f"{phase}, fitting")
        component = _then(component, dataclasses.replace(stage, gate=gate))
        for _ in range(stage_plan.passes - 1):
            gate = passing_score(component, stage_plan.survivors)
            mirrored = plan.augmentation.mirror and not component.stages[-1].mirrored
            refiner = stage.refiner if stage_plan.refine_again else None
            again = dataclasses.replace(stage, refiner=refiner, carry=0.5, gate=gate, mirrored=mirrored)
            component = _then(component, again)
    if not held_out:
        return component, None

    component, figures = calibrate(session, component, held_out)
    if plan.refit:
        share = stage_plan.rounds * plan.held_out / (1 - plan.held_out)
        learner.gather(
            "adding the held-out images",
            before,
            plan_round(held_out, plan.objects * share, plan.stage_views, session.random),
            share,
        )
        final = learner.fit("final fit", final=True)
        passes = [_refitted(old, final) for old in component.stages[len(before.stages) :]]
        component = dataclasses.replace(component, stages=(*component.stages[: len(before.stages)], *passes))
    return component, figures


def _then(component: Component, stage: Stage) -> Component:
    """With one more stage. The one before hands on every candidate that is not hopeless."""
    if component.stages:
        component = with_last_stage(component, threshold=LOWEST_STAGE_SCORE)
    return dataclasses.replace(component, stages=(*component.stages, stage))


def _refitted(old: Stage, new: Stage) -> Stage:
    refiner = None if old.refiner is None else new.refiner
    return dataclasses.replace(old, representation=new.representation, decision=new.decision, refiner=refiner)


def template_windows(scenes: list[Scene], plan: Plan) -> list[Window]:
    sizes = shapes.object_sizes(scenes)
    aspects, cells = shapes.log_aspects(sizes), shapes.affordable_cells(sizes, plan.template_cells)
    if plan.augmentation.rotate > 45:  # a turned object's box may then be as wide as it was tall
        aspects = np.concatenate([aspects, -aspects, aspects * 0])
    margin = plan.template_margin * _has_context(scenes)
    return [shapes.cell_window(aspect, cells, margin) for aspect in shapes.choose_aspects(aspects)]


def stage_window(scenes: list[Scene], plan: StagePlan) -> Window:
    if plan.size:
        (width, height), fill = plan.size, plan.fill if _has_context(scenes) else 1
        return Window(width, height, fill * width, fill * height)
    aspect = float(np.median(shapes.log_aspects(shapes.object_sizes(scenes))))
    window = shapes.cell_window(aspect, plan.cells, plan.margin * _has_context(scenes))
    if plan.padded:
        return window
    return dataclasses.replace(window, width=window.width - 2 * BORDER, height=window.height - 2 * BORDER)


def _has_context(scenes: list[Scene]) -> bool:
    """Crops show nothing around the object, so windows learned mostly from them must not look there."""
    return 2 * sum(len(s.objects) for s in scenes if not s.is_crop) >= sum(len(s.objects) for s in scenes)


def _count_poses(scenes: list[Scene], window_shapes: int, plan: Plan) -> int:
    objects = sum(len(scene.objects) for scene in scenes) * (1 + plan.augmentation.mirror)
    by_data = min(objects // (OBJECTS_PER_POSE * window_shapes), 2, shapes.MOST_SHAPES // window_shapes)
    return plan.poses or max(by_data, min(round(plan.augmentation.rotate / 15), 8), 1)
