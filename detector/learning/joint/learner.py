"""The joint learner: from scenes to one component for all their classes, and its cross-validated figures.

The images are dealt into folds. A view's candidates come from the linear machines that did not see its fold,
so the kernel machine learns from mistakes like those that new images will bring.
"""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from detector.base.cores import in_parallel
from detector.features.learned import GridMap
from detector.learning.joint import sizing
from detector.learning.joint.candidates import Candidates, fit_classifier, fit_refiner, gather
from detector.learning.joint.figures import Figures, calibrate
from detector.learning.joint.plan import JointPlan
from detector.learning.joint.projection import fit_layer
from detector.learning.joint.proposals import ProposalLearner
from detector.learning.joint.views import View, Viewer
from detector.learning.scenes import Scene
from detector.learning.shapes import choose_overlap_limits
from detector.scanning import boxes as geometry
from detector.scanning.joint.component import JointClass, JointComponent
from detector.scanning.joint.scan import Scored
from detector.scanning.neighbours import close_pairs
from detector.scanning.suppression import RIVAL_OVERLAP

LOWEST_PROPOSAL = -0.9
SURVEYED_VIEWS = 16
HELD_PIXELS = 75_000_000
"""The linear stage learns from the first views, up to so many zoomed pixels, whose layer stays in memory."""

MOST_MEASURED_CANDIDATES = 15_000

Report = Callable[[float], None]
"""Takes the share of the work that is done. It may raise, to cancel."""


def learn(
    scenes: Sequence[Scene], labels: Sequence[str], maps: Sequence[GridMap], plan: JointPlan, report: Report
) -> tuple[JointComponent, Figures]:
    sizes = sizing.choose_sizes(scenes, plan)
    scales, typical_side = sizing.choose_scales(scenes, sizes, plan)
    viewer = Viewer(maps, sizes, scales, plan)
    jobs = _view_jobs(scenes, len(labels), plan)
    held_count = max(int(np.searchsorted(np.cumsum([viewer.pixels(job[0]) for job in jobs]), HELD_PIXELS)), 1)
    first_part = 0.8 * (held_count / len(jobs)) ** 0.5

    def between(start: float, end: float) -> Callable[[int, int], None]:
        return lambda done, total: report(start + (end - start) * done / total)

    views = in_parallel(lambda job: viewer.view(*job), jobs[:held_count], between(0, 0.4 * first_part))
    layer = fit_layer(views, [stride for part in maps for stride in part.strides], plan)

    def layers_of(view: View) -> list[np.ndarray]:
        return [layer(frame.grids) for frame in view.frames]

    layers = in_parallel(layers_of, views, between(0.4 * first_part, 0.55 * first_part))
    spacing = sizing.window_spacing(typical_side, layer.stride)
    (proposer, *by_fold), scorers = ProposalLearner(views, layers, layer.stride, spacing).fit(
        len(labels), plan
    )
    report(0.85 * first_part)

    def candidates_of(index: int, threshold: float, most: int | None) -> tuple[Scene, Candidates]:
        view = views[index] if index < len(views) else viewer.view(*jobs[index])
        own = [
            [(values, layer.stride)] for values in (layers[index] if index < len(views) else layers_of(view))
        ]
        unseen = dataclasses.replace(
            by_fold[view.fold] if view.fold < len(by_fold) else proposer, threshold=threshold
        )
        return view.scene, gather(view, own, unseen, plan.pooling, len(labels), most)

    surveyed = range(min(SURVEYED_VIEWS, len(views)))
    threshold = _choose_rejection(
        in_parallel(lambda i: _wrong_scores(candidates_of(i, LOWEST_PROPOSAL, None)[1]), surveyed), plan
    )
    measured = min(
        len(scenes), MOST_MEASURED_CANDIDATES // int(plan.candidates + 3 * _objects_per_scene(scenes)) + 1
    )
    most = int(np.clip(plan.samples[0] * len(jobs) / plan.views, *plan.samples) / len(jobs)) + 1
    gathered = in_parallel(
        lambda index: candidates_of(index, threshold, None if index < measured else most),
        range(len(jobs)),
        between(0.85 * first_part, 0.8),
    )
    plain = [(scene, len(part.folds)) for scene, part in gathered[:measured]]
    found = Candidates.join([part for _, part in gathered])
    del gathered, views[:], layers[:]

    refiner, steps = fit_refiner(found, plan)
    report(0.88)
    decisions, own_scores = fit_classifier(found, plan)
    report(0.98)
    component = JointComponent(
        tuple(JointClass(label, int(scorer)) for label, scorer in zip(labels, scorers, strict=True)),
        tuple(maps),
        (layer,),
        sizes,
        scales,
        dataclasses.replace(proposer, threshold=threshold),
        plan.pooling,
        decisions,
        refiner,
        plan.linear_share,
        *choose_overlap_limits(_by_class(scenes)),
        exclusive=_are_exclusive(scenes),
    )
    scores = plan.linear_share * found.scores[:, scorers] + (1 - plan.linear_share) * own_scores
    boxes, trials, start = geometry.move(found.shapes, steps), [], 0
    for (scene, count), (_, _, fold) in zip(plain, jobs, strict=False):
        if plan.classifier is None or fold == 0:
            trials.append((scene, Scored(boxes[start : start + count], scores[start : start + count])))
        start += count
    return calibrate(component, trials, _images_by_class(scenes, len(labels)))


def zoomed_pixels(scenes: Sequence[Scene], plan: JointPlan) -> float:
    """About how many pixels go through the feature maps."""
    sizes = sizing.choose_sizes(scenes, plan)
    viewer = Viewer((), sizes, sizing.choose_scales(scenes, sizes, plan)[0], plan)
    return _repeats(scenes, plan) * sum(map(viewer.pixels, scenes))


def _repeats(scenes: Sequence[Scene], plan: JointPlan) -> int:
    return max(round(plan.views / len(scenes)), 2)


def _images_by_class(scenes: Sequence[Scene], class_count: int) -> np.ndarray:
    return np.bincount(np.concatenate([np.unique(scene.classes) for scene in scenes]), minlength=class_count)


def _view_jobs(scenes: Sequence[Scene], class_count: int, plan: JointPlan) -> list[tuple[Scene, int, int]]:
    """Each view's scene, number and fold, the plain views first. Any first part of them shows every class."""
    counts, seen, ranked = _images_by_class(scenes, class_count), np.zeros(class_count + 1, int), []
    for scene in scenes:
        rarest = min(scene.classes, key=lambda kind: counts[kind], default=class_count)
        ranked.append((seen[rarest], rarest, scene))
        seen[rarest] += 1
    ranked.sort(key=lambda entry: entry[:2])
    folds = np.array([(rank + rarest) % plan.folds for rank, rarest, _ in ranked])
    folds = np.unique(folds, return_inverse=True)[1] * (counts.sum() >= plan.folds)
    return [
        (entry[2], number, int(fold))
        for number in range(_repeats(scenes, plan))
        for entry, fold in zip(ranked, folds, strict=True)
    ]


def _wrong_scores(found: Candidates) -> np.ndarray:
    return found.scores.max(1)[found.targets.max(1) <= -1]


def _choose_rejection(wrong: list[np.ndarray], plan: JointPlan) -> float:
    scores, allowed = -np.sort(-np.concatenate(wrong)), int(plan.candidates * len(wrong))
    return float(scores[allowed]) if allowed < len(scores) else LOWEST_PROPOSAL


def _objects_per_scene(scenes: Sequence[Scene]) -> float:
    return sum(len(scene.objects) for scene in scenes) / len(scenes)


def _by_class(scenes: Sequence[Scene]) -> list[Scene]:
    return [
        dataclasses.replace(scene, objects=scene.objects[scene.classes == kind])
        for scene in scenes
        for kind in np.unique(scene.classes)
    ]


def _are_exclusive(scenes: Sequence[Scene]) -> bool:
    """False if the labels often put some class on the same box as another."""
    shared = [np.zeros(0, int)]
    for scene in scenes:
        first, second, _ = close_pairs(scene.objects, scene.objects, geometry.iou, RIVAL_OVERLAP)
        shared.append(scene.classes[first[scene.classes[first] != scene.classes[second]]])
    counts = np.bincount(np.concatenate([scene.classes for scene in scenes]))
    return bool((np.bincount(np.concatenate(shared), minlength=len(counts)) <= 0.1 * counts + 1).all())
