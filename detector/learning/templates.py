"""Learning the linear templates that propose candidates."""

import dataclasses
import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

from detector.base.cores import by_rows, in_parallel
from detector.base.errors import DetectorError
from detector.features.maps import FeatureMap, GradientCells
from detector.learning import sampling
from detector.learning.plan import TEMPLATE_MINING, TEMPLATE_START, Plan
from detector.learning.rounds import Session, plan_round
from detector.learning.sampling import Samples
from detector.learning.scenes import Scene
from detector.learning.shapes import ASPECT_TOLERANCE, log_aspects
from detector.learning.views import View
from detector.machines.primal import FeatureSpace, LinearSVM
from detector.machines.selection import most_important
from detector.scanning import boxes as geometry
from detector.scanning.cascade import gather
from detector.scanning.dense import Search, scan_levels
from detector.scanning.template import Template
from detector.scanning.window import Window

OBJECTS_FOR_FULL_COST = 100
"""With fewer, the SVM's C shrinks in proportion, because more views of one object are no new evidence."""

TEMPLATE_REFINER_COST = 0.2
MINING_THRESHOLD = -0.9


@dataclass
class _Shape:
    """A window shape, its samples, and a template for each of its poses."""

    window: Window
    parts: list[Samples] = field(default_factory=list)
    templates: tuple[Template, ...] = ()


def learn_templates(
    session: Session, scenes: list[Scene], windows: list[Window], poses: int, plan: Plan
) -> tuple[Template, ...]:
    """First the objects against random windows; then, in each further round, against their own mistakes."""
    shapes, rounds = [_Shape(window) for window in windows], plan.template_rounds + 1
    cost = min(sum(len(scene.objects) for scene in scenes) / OBJECTS_FOR_FULL_COST, 1.0)
    for number in range(1, rounds + 1):
        tour = plan_round(scenes, plan.objects, plan.template_views, session.random)
        budget = sampling.Budget.of(
            TEMPLATE_MINING if number > 1 else TEMPLATE_START, plan.template_samples, tour
        )
        visit = functools.partial(_visit, shapes, budget, plan.levels_per_octave)
        found = session.run(f"templates, round {number} of {rounds}", tour, visit)
        for index, shape in enumerate(shapes):
            fresh = sampling.trusted([(parts[index], scores) for parts, scores in found])
            shape.parts = [Samples.join([*shape.parts, fresh])]
        del found
        shapes = [shape for shape in shapes if {-1, 1} <= set(shape.parts[0].labels)]
        if not shapes:
            raise DetectorError(
                f"No usable example of {session.label!r} is left: its boxes lie outside the images."
            )
        for shape in shapes:
            machine = LinearSVM(C=cost, random_state=session.seed())
            shape.templates = _fit(shape, machine, poses, plan, refine=number == rounds)
    return tuple(template for shape in shapes for template in shape.templates)


def with_threshold(templates: tuple[Template, ...], threshold: float) -> tuple[Template, ...]:
    return tuple(dataclasses.replace(template, threshold=threshold) for template in templates)


def _visit(
    shapes: list[_Shape],
    budget: sampling.Budget,
    levels_per_octave: int,
    view: View,
    scene: int,
    random: np.random.Generator,
) -> tuple[list[Samples], np.ndarray]:
    """Each shape's samples, and each object's best score."""
    searches = [
        Search(t, view.low, view.high, levels_per_octave) for shape in shapes for t in shape.templates
    ]
    scanned = iter(scan_levels(view.pyramid, searches))
    aspects = log_aspects(geometry.sizes(view.objects))
    distances = np.abs(aspects[:, None] - np.log([shape.window.aspect for shape in shapes]))
    served = distances <= np.maximum(distances.min(1, keepdims=True), ASPECT_TOLERANCE)
    parts, object_scores = [], np.full(len(view.objects), -np.inf)
    for index, shape in enumerate(shapes):
        found = gather([np.zeros((0, 5)), *(next(scanned) for _ in shape.templates)])
        found = found.take(np.argsort(-found.scores)[: 300 + 30 * len(view.objects)])
        object_scores = np.maximum(object_scores, sampling.best_scores(view, found))
        parts.append(sampling.draw(view, scene, found, shape.window, budget, random, served[:, index]))
    return parts, object_scores


def _fit(shape: _Shape, machine: LinearSVM, poses: int, plan: Plan, refine: bool) -> tuple[Template, ...]:
    samples, labels, feature_map = shape.parts[0], shape.parts[0].labels, plan.feature_map
    grids = by_rows(feature_map.grids, samples.inputs)
    features = grids.reshape(len(grids), -1)
    if shape.templates:
        pose_of = np.argmax([features @ t.filters[0].ravel() + t.offsets[0] for t in shape.templates], axis=0)
    else:
        pose_of = np.zeros(len(labels), int)
        pose_of[labels > 0] = _cluster(grids[labels > 0], feature_map, poses, machine.random_state)

    def fit_pose(pose: int) -> Template:
        positive, negative = (labels > 0) & (pose_of == pose), labels < 0
        weights = negative + np.sqrt(negative.sum() / positive.sum()) * positive
        linear = np.zeros((features.shape[1] + 1, 5), np.float32)
        linear[:, 0] = _fit_score(clone(machine), features, positive, weights, plan.template_select)
        if refine and (near := samples.refinable & (pose_of == pose)).any():
            space = FeatureSpace(features[near])
            linear[:, 1:] = space.regress(samples.steps[near], TEMPLATE_REFINER_COST, machine.random_state)
        filters = np.ascontiguousarray(linear[:-1].T).reshape(5, *grids.shape[1:])
        return Template(shape.window, filters, linear[-1].copy(), MINING_THRESHOLD, feature_map)

    return tuple(in_parallel(fit_pose, np.unique(pose_of[labels > 0])))


def _fit_score(
    machine: Any, features: np.ndarray, y: np.ndarray, weights: np.ndarray, select: int | None
) -> np.ndarray:
    """The weights, offset last. To select, it drops the weakest third of the features, again and again."""
    linear, kept = np.zeros(features.shape[1] + 1, np.float32), np.arange(features.shape[1])
    decision = machine.fit(features, y, weights).decision_
    while select and len(kept) > select:
        best = most_important(np.abs(decision.weights), max(2 * len(kept) // 3, select))
        kept, features = kept[best], features.take(best, axis=1)
        decision = machine.fit(features, y, weights).decision_
    linear[kept], linear[-1] = decision.weights, decision.offset
    return linear


def _cluster(grids: np.ndarray, feature_map: FeatureMap, count: int, seed: int) -> np.ndarray:
    """Groups by the direction of edges alone, so that they are poses and not colours."""
    if count == 1 or len(grids) < 20 * count:
        return np.zeros(len(grids), int)
    edges = grids[..., 16:24] if isinstance(feature_map, GradientCells) else grids
    edges = (edges - edges.mean(3, keepdims=True)).reshape(len(grids), -1)
    reduced = PCA(10, random_state=seed).fit_transform(edges)
    return KMeans(count, n_init=3, random_state=seed).fit_predict(reduced)
