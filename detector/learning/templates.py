"""Learning the linear templates that propose candidates."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

from detector.base.errors import DetectorError
from detector.features.cells import CHANNELS, cells_in
from detector.features.hog import Hog
from detector.learning import sampling
from detector.learning.plan import Plan
from detector.learning.rounds import Round, Session, plan_round
from detector.learning.sampling import Samples
from detector.learning.scenes import Scene
from detector.learning.shapes import ASPECT_TOLERANCE, log_aspects
from detector.learning.views import View
from detector.machines.linear_svm import fit_ridge, fit_squared_hinge
from detector.scanning import boxes as geometry
from detector.scanning.dense import Search, scan_levels
from detector.scanning.template import Template
from detector.scanning.window import Window

OBJECTS_FOR_FULL_COST = 100
"""With fewer, the SVM's C shrinks in proportion, because more views of one object are no new evidence."""

REFINER_COST = 0.2
MINING_THRESHOLD = -0.9


@dataclass
class _Shape:
    """A window shape, its samples, and a template for each of its poses."""

    window: Window
    samples: Samples | None = None
    templates: tuple[Template, ...] = ()

    @property
    def aspect(self) -> float:
        return self.window.object_width / self.window.object_height

    def frame(self, boxes: np.ndarray) -> np.ndarray:
        """Boxes of the same centre and area with this shape, since the scan does not stretch."""
        sides = np.sqrt(geometry.sizes(boxes).prod(1))[:, None]
        return geometry.around(geometry.centres(boxes), sides * (self.aspect**0.5, self.aspect**-0.5))


def learn_templates(
    session: Session, scenes: list[Scene], windows: list[Window], poses: int, plan: Plan
) -> tuple[Template, ...]:
    shapes = [_Shape(window) for window in windows]
    cost = min(sum(len(scene.objects) for scene in scenes) / OBJECTS_FOR_FULL_COST, 1.0)
    for number in range(plan.template_rounds + 1):
        tour = plan_round(scenes, plan.objects, plan.template_views, session.random)
        phase = f"templates, round {number + 1} of {plan.template_rounds + 1}"
        gatherer = _Gatherer(shapes, tour, plan)
        found = session.run(phase, tour, gatherer.mine if number else gatherer.draw)
        object_scores = np.concatenate([scores for _, scores in found])
        for index, shape in enumerate(shapes):
            fresh = Samples.join([parts[index] for parts, _ in found]).without_suspects(object_scores)
            shape.samples = Samples.join([shape.samples, fresh]) if shape.samples else fresh
        del found
        shapes = [shape for shape in shapes if shape.samples and {-1, 1} <= set(shape.samples.labels)]
        if not shapes:
            raise DetectorError(
                f"No usable example of {session.label!r} is left: its boxes lie outside the images."
            )
        for shape in shapes:
            _fit(session, shape, poses, cost, refine=number == plan.template_rounds)
    return tuple(template for shape in shapes for template in shape.templates)


@dataclass
class _Gatherer:
    shapes: list[_Shape]
    tour: Round
    plan: Plan

    def __post_init__(self) -> None:
        self.per_object = 0.4 * self.plan.template_samples / self.tour.objects
        self.per_view = 0.6 * self.plan.template_samples / self.tour.searchable

    def draw(self, view: View, scene: int, random: np.random.Generator) -> tuple[list[Samples], np.ndarray]:
        """The labelled objects, against random windows and near misses."""
        aspects = log_aspects(geometry.sizes(view.objects))
        distances = np.abs(aspects[:, None] - np.log([shape.aspect for shape in self.shapes]))
        served = distances <= np.maximum(distances.min(1, keepdims=True), ASPECT_TOLERANCE)
        parts = []
        for index, shape in enumerate(self.shapes):
            positives = shape.frame(
                sampling.jitter(view.objects[served[:, index]], self.per_object, 0.035, 0.05, random)
            )
            misses = sampling.jitter(view.objects, self.per_object / 3, 0.4, 0.5, random)
            others = sampling.jitter(
                view.others, min(1, self.per_view / 4 / max(len(view.others), 1)), 0.03, 0.05, random
            )
            anywhere = sampling.random_boxes(
                view, sampling.whole_number(self.per_view, random), shape.aspect, random
            )
            negatives = shape.frame(np.vstack([misses, others, anywhere]))
            negatives = negatives[sampling.judge(view, negatives).negative]
            boxes = np.vstack([positives, negatives])
            labels = np.repeat([1, -1], [len(positives), len(negatives)])
            unset = np.full((len(boxes), 4), np.nan, np.float32)
            crops = shape.window.crops(view.pyramid, boxes)
            parts.append(
                Samples(crops, labels, unset, np.full(len(boxes), scene), np.full(len(boxes), -np.inf))
            )
        return parts, np.zeros(0)

    def mine(self, view: View, scene: int, random: np.random.Generator) -> tuple[list[Samples], np.ndarray]:
        """The best-scoring wrong windows, and the peaks near objects, which teach refinement."""
        levels = self.plan.levels_per_octave
        searches = [Search(t, view.low, view.high, levels) for shape in self.shapes for t in shape.templates]
        found = iter(scan_levels(view.pyramid, searches))
        parts, object_scores = [], np.full(len(view.objects), -np.inf)
        for shape in self.shapes:
            rows = np.concatenate([next(found) for _ in shape.templates])
            rows = rows[np.argsort(-rows[:, 4])[: 300 + 30 * len(view.objects)]]
            boxes, scores = rows[:, :4], rows[:, 4]
            verdicts = sampling.judge(view, boxes)
            object_scores = np.maximum(object_scores, sampling.best_scores(view, verdicts, scores))
            quota = (
                min(self.per_view, self.per_object * len(view.objects) / 3)
                if view.scene.partial
                else self.per_view
            )
            hard = np.flatnonzero(verdicts.negative)[: sampling.whole_number(quota, random)]
            close = sampling.pick(verdicts.overlaps > 0.42, self.per_object * len(view.objects), random)
            chosen = np.concatenate([hard, close])
            parts.append(
                Samples(
                    shape.window.crops(view.pyramid, boxes[chosen]),
                    np.repeat([-1, 0], [len(hard), len(close)]),
                    sampling.steps_to_objects(view, boxes, verdicts)[chosen],
                    np.full(len(chosen), scene),
                    np.where(verdicts.doubtful, scores, -np.inf)[chosen],
                )
            )
        return parts, object_scores


def _fit(session: Session, shape: _Shape, poses: int, cost: float, refine: bool) -> None:
    assert shape.samples is not None
    labels, seed = shape.samples.labels, session.seed()
    features = session.workers.rows(Hog(pad=False).transform, shape.samples.crops)
    if shape.templates:
        pose_of = np.argmax([features @ t.filters[0].ravel() + t.offsets[0] for t in shape.templates], axis=0)
    else:
        pose_of = np.zeros(len(labels), int)
        pose_of[labels > 0] = _cluster(features[labels > 0], poses, seed)
    mean = features.mean(0)
    features -= mean
    variance = max(float(np.einsum("ij,ij->", features, features)) / len(features), 1e-3)
    size = (5, cells_in(shape.window.height), cells_in(shape.window.width), CHANNELS)

    def fit_pose(pose: int) -> Template:
        assert shape.samples is not None
        positive, negative = (labels > 0) & (pose_of == pose), labels < 0
        balance = np.sqrt(negative.sum() / positive.sum())
        weights, offset = fit_squared_hinge(
            features, labels, (negative + balance * positive) * cost / variance, seed=seed
        )
        linear = np.zeros((len(mean) + 1, 5), np.float32)
        linear[:, 0] = np.append(weights, offset)
        if refine:
            costs = (shape.samples.refinable & (pose_of == pose)) * REFINER_COST / variance
            linear[:, 1:] = fit_ridge(features, shape.samples.steps, costs, seed=seed)
        filters = np.ascontiguousarray(linear[:-1].T).reshape(size)
        return Template(shape.window, filters, linear[-1] - mean @ linear[:-1], MINING_THRESHOLD)

    shape.templates = tuple(session.workers.map(fit_pose, np.unique(pose_of[labels > 0])))


def _cluster(features: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Groups by the direction of gradients alone, so that they are poses and not colours."""
    if count == 1 or len(features) < 20 * count:
        return np.zeros(len(features), int)
    gradients = features.reshape(len(features), -1, CHANNELS)[..., 16:24]
    gradients = (gradients - gradients.mean(2, keepdims=True)).reshape(len(features), -1)
    reduced = PCA(10, random_state=seed).fit_transform(gradients)
    return KMeans(count, n_init=3, random_state=seed).fit_predict(reduced)


def with_threshold(templates: tuple[Template, ...], threshold: float) -> tuple[Template, ...]:
    return tuple(dataclasses.replace(template, threshold=threshold) for template in templates)
