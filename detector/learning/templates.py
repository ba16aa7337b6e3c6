"""Learning the thesis's proposer: linear templates on a hand-made map."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

from detector.base.cores import by_rows, in_parallel
from detector.base.errors import DetectorError
from detector.base.progress import Report, counting, part_of
from detector.base.records import Table
from detector.features.maps import FeatureMap, GradientCells
from detector.learning import windows
from detector.learning.proposing import ProposerLearner
from detector.learning.recipe import Copies, Recipe
from detector.learning.sampling import copies_of, judge, random_boxes
from detector.learning.scenes import LEAST_IMAGES, Scene, has_context
from detector.learning.views import View, Viewer, heights_in
from detector.machines.primal import FeatureSpace, LinearSVM
from detector.machines.selection import most_important
from detector.scanning import boxes as geometry
from detector.scanning.candidates import Candidates
from detector.scanning.proposers import Proposer, Search
from detector.scanning.proposers.filters import Template
from detector.scanning.proposers.templates import Templates
from detector.scanning.sizes import Sizes
from detector.scanning.window import Window
from detector.scanning.zooms import LARGEST_ZOOM, Zoomer

OBJECTS_FOR_FULL_COST = 100
"""With fewer, the SVM's C shrinks in proportion, because more views of one object are no new evidence."""

OBJECTS_PER_POSE, LEAST_VIEWS = 60, 40
SHARE_ON_OBJECTS = 0.4
NEGATIVE_OVERLAP, CLOSE_OVERLAP = 0.38, 0.42
TEMPLATE_REFINER_COST = 0.2
MINING_THRESHOLD = -0.9
SECONDS_PER_CLASS = 25.0


@dataclass(frozen=True)
class TemplateRecipe:
    """Templates for each class, shape and pose.

    Attributes:
        select: how many of the map's features a template's score may use. None: all.
        cells, margin: the object's area and its context on each side, in cells of 4×4 pixels.
        poses: templates for each window shape. None: as many as the data can feed.
        objects, views: a round sees about so many objects, in at most so many views.
        samples: the crops gathered in each round.
        rounds: those against its own mistakes, after a first against random windows.
    """

    feature_map: FeatureMap = field(default_factory=GradientCells)
    select: int | None = None
    cells: float = 48
    margin: float = 1.0
    poses: int | None = None
    levels_per_octave: int = 4
    objects: int = 700
    views: int = 400
    samples: int = 6_000
    rounds: int = 2

    def learner(
        self, scenes: Sequence[Scene], labels: Sequence[str], sizes: Sizes, recipe: Recipe
    ) -> ProposerLearner:
        return TemplateLearner(self, scenes, len(labels), sizes, recipe)


@dataclass(frozen=True, eq=False)
class _Samples(Table):
    """`labels` are +1, −1, or 0 for a crop that only teaches the `steps` to its object."""

    crops: np.ndarray
    labels: np.ndarray
    steps: np.ndarray


@dataclass
class _Shape:
    """A window shape, its samples, and a template for each of its poses."""

    window: Window
    parts: list[_Samples] = field(default_factory=list)
    templates: tuple[Template, ...] = ()


class TemplateLearner(ProposerLearner):
    """It is too slow to fit for every fold, so it leaves out the first, if a class can spare it."""

    lowest = -1.5

    def __init__(
        self, own: TemplateRecipe, scenes: Sequence[Scene], classes: int, sizes: Sizes, recipe: Recipe
    ) -> None:
        self._own, self._sizes, self._recipe = own, sizes, recipe
        self._windows = [self._windows_for([scene.only(kind) for scene in scenes]) for kind in range(classes)]
        self._height = min(window.object_height for group in self._windows for window in group)

    def zoom(self, scene: Scene) -> float:
        return min(self._height / heights_in(scene, self._sizes)[0], LARGEST_ZOOM)

    def seconds(self, viewer: Viewer) -> float:
        return SECONDS_PER_CLASS * len(self._windows)

    def fit(self, viewer: Viewer, report: Report) -> tuple[Proposer, list[Proposer]]:
        templates, count = list[Template](), len(self._windows)
        for kind in range(count):
            scenes = list(viewer.folds)
            folds = [viewer.folds[scene] for scene in scenes if kind in scene.classes]
            if len(folds) >= LEAST_IMAGES and any(folds):
                scenes = [scene for scene in scenes if viewer.folds[scene]]
            templates += self._fit_class(
                viewer, scenes, kind, part_of(report, kind / count, (kind + 1) / count)
            )
        proposer = Templates(tuple(templates), self._own.levels_per_octave)
        return proposer, [proposer] * any(viewer.folds.values())

    def _windows_for(self, scenes: list[Scene]) -> list[Window]:
        own, sizes = self._own, windows.object_sizes(scenes)
        aspects, cells = windows.log_aspects(sizes), windows.affordable_cells(sizes, own.cells)
        if self._recipe.augmentation.turns:
            aspects = np.concatenate([aspects, -aspects, aspects * 0])
        margin = own.margin * has_context(scenes)
        return [
            windows.cell_window(a, cells, margin, own.feature_map) for a in windows.choose_aspects(aspects)
        ]

    def _fit_class(self, viewer: Viewer, scenes: list[Scene], kind: int, report: Report) -> list[Template]:
        own, how, random = (
            self._own,
            self._recipe.augmentation,
            np.random.default_rng([self._recipe.seed, kind]),
        )
        shapes = [_Shape(window) for window in self._windows[kind]]
        holders, others = ([s for s in scenes if (kind in s.classes) == holds] for holds in (True, False))
        objects = sum(int((scene.classes == kind).sum()) for scene in holders)
        by_data = objects * (1 + how.mirror) // (OBJECTS_PER_POSE * len(shapes))
        poses = own.poses or max(
            min(by_data, 2, windows.MOST_SHAPES // len(shapes)), min(round(how.rotate / 15), 8), 1
        )
        wanted = max(round(len(holders) * max(own.objects / objects, 1)), LEAST_VIEWS)
        empty = min(max(len(others), wanted // 3), max(own.views - wanted, own.views // 2)) * bool(others)
        for number in range(own.rounds + 1):
            tour = viewer.tour(holders, min(wanted, own.views - empty), random) + viewer.tour(
                others, empty, random
            )
            per_object = (
                SHARE_ON_OBJECTS * own.samples / max(sum((v.scene.classes == kind).sum() for v in tour), 1)
            )
            per_view = (1 - SHARE_ON_OBJECTS) * own.samples / max(sum(not v.scene.partial for v in tour), 1)
            visit = functools.partial(self._visit, shapes, kind, per_object, per_view)
            found = in_parallel(
                visit, tour, counting(report, *np.divide([number, number + 1], own.rounds + 1))
            )
            for index, shape in enumerate(shapes):
                shape.parts = [_Samples.join([*shape.parts, *(parts[index] for parts in found)])]
            del found
            shapes = [shape for shape in shapes if {-1, 1} <= set(shape.parts[0].labels)]
            if not shapes:
                raise DetectorError("No usable example of a class is left: its boxes lie outside the images.")
            machine = LinearSVM(C=min(objects / OBJECTS_FOR_FULL_COST, 1.0), random_state=self._recipe.seed)
            for shape in shapes:
                shape.templates = _fit(shape, machine, poses, own, refine=number == own.rounds)
        return [template for shape in shapes for template in shape.templates]

    def _visit(
        self, shapes: list[_Shape], kind: int, per_object: float, per_view: float, view: View
    ) -> list[_Samples]:
        """Each shape's samples."""
        scene, image, random = (
            view.scene.only(kind),
            Zoomer(view.pixels()),
            np.random.default_rng([view.random, 4]),
        )
        aspects = windows.log_aspects(geometry.sizes(scene.objects))
        distances = np.abs(aspects[:, None] - np.log([shape.window.aspect for shape in shapes]))
        served = distances <= np.maximum(distances.min(1, keepdims=True), windows.ASPECT_TOLERANCE)
        searches = [
            Search(Templates(shape.templates, self._own.levels_per_octave), *view.heights) for shape in shapes
        ]
        parts = []
        for index, _, found in Templates.propose(image, searches):
            window = shapes[index].window
            if shapes[index].templates:
                boxes, labels, steps = _mistakes(
                    scene, found, per_object * len(scene.objects), per_view, random
                )
            else:
                boxes, labels = _examples(scene, view, served[:, index], window, per_object, per_view, random)
                steps = np.full(boxes.shape, np.nan, np.float32)
            parts.append(_Samples(window.crops(image.pyramid, boxes), labels, steps))
        return parts


def _examples(
    scene: Scene,
    view: View,
    served: np.ndarray,
    window: Window,
    per_object: float,
    per_view: float,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Close copies of the objects that suit the window, against other boxes. All get the window's shape."""
    close, loose = Copies(per_object, 0.035, 0.07), Copies(per_object / 3, 0.4, 0.7)
    of_others = close._replace(each=min(1, per_view / 4 / max(len(scene.others), 1)))
    made = [
        copies_of(boxes, how, random)[1]
        for boxes, how in ((scene.objects[served], close), (scene.objects, loose), (scene.others, of_others))
    ]
    boxes = np.vstack([*made, random_boxes(view, per_view, window.aspect, random)])
    sides = np.sqrt(geometry.areas(boxes))[:, None]
    boxes = geometry.around(geometry.centres(boxes), sides * (window.aspect**0.5, window.aspect**-0.5))
    verdicts = judge(scene, boxes, 1)
    labels = -1 * (verdicts.usable & (verdicts.overlaps[:, 0] < NEGATIVE_OVERLAP))
    labels[: len(made[0])] = 1
    return boxes[labels != 0], labels[labels != 0]


def _mistakes(
    scene: Scene, found: Candidates, on_objects: float, per_view: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best-scoring wrong candidates, and some close ones for the box regression."""
    boxes = found.boxes[np.argsort(-found.scores[:, 0])[: 300 + 30 * len(scene.objects)]]
    overlaps, steps, usable = judge(scene, boxes, 1)
    wrong = usable & (overlaps[:, 0] < NEGATIVE_OVERLAP)
    quota = min(per_view, on_objects / 3) if scene.partial else per_view
    close = random.permutation(np.flatnonzero(overlaps[:, 0] >= CLOSE_OVERLAP))[
        : int(on_objects + random.random())
    ]
    rows = np.append(np.flatnonzero(wrong)[: int(quota + random.random())], close)
    return boxes[rows], -1 * wrong[rows], steps[rows]


def _fit(
    shape: _Shape, machine: LinearSVM, poses: int, recipe: TemplateRecipe, refine: bool
) -> tuple[Template, ...]:
    samples, labels, feature_map = shape.parts[0], shape.parts[0].labels, recipe.feature_map
    grids = by_rows(feature_map.grids, samples.crops)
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
        linear[:, 0] = _fit_score(clone(machine), features, positive, weights, recipe.select)
        if refine and (near := np.isfinite(samples.steps[:, 0]) & (pose_of == pose)).any():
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
