"""Fitting the second stage on the linear stage's own candidates: the kernel machine, and the box refiner."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detector.learning.joint.plan import JointPlan
from detector.learning.joint.proposals import NEGATIVE, balanced_weights
from detector.learning.joint.views import Frame, View
from detector.learning.scenes import Scene
from detector.machines.decisions import Decision, LinearDecision
from detector.machines.many_decisions import ManyDecisions, SeparateDecisions
from detector.machines.many_outputs import ManyOutputRidge, SharedKernelMachine
from detector.scanning import boxes as geometry
from detector.scanning.joint.pooling import Pooling
from detector.scanning.joint.proposer import Proposer
from detector.scanning.joint.scan import Proposals, in_image, pool, propose

WRONG_OVERLAP, RIGHT_OVERLAP = 0.35, 0.7
"""A candidate's target rises from −1 to 1 as its overlap with an object goes from the one to the other."""

POSITIVE_TARGET = -0.1
LIKELY_SCORE, COPIES, JITTER = -0.2, 2, 0.12
MOST_KERNEL_VALUES = 80_000_000
"""Candidates times centres. Fitting holds that matrix in memory."""

SEPARATE_SAMPLES = 4_000
LEAST_OF_EACH = 5
"""With fewer positives or negatives no estimator is fitted, and the linear stage ranks alone."""

Layers = Sequence[tuple[np.ndarray, int]]


class Candidates(NamedTuple):
    """Candidates in a view's pixels.

    Attributes:
        scores: from the linear stage.
        targets: (n, classes) the scores that the kernel machine should give.
        steps: from each box to its object, or NaN.
        usable: false for those that may show an object with no label.
    """

    features: np.ndarray
    shapes: np.ndarray
    scores: np.ndarray
    targets: np.ndarray
    steps: np.ndarray
    usable: np.ndarray
    folds: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Candidates"]) -> "Candidates":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, index: np.ndarray | slice) -> "Candidates":
        return Candidates(*(column[index] for column in self))

    @property
    def classes(self) -> np.ndarray:
        return np.where(self.targets.max(1) > POSITIVE_TARGET, self.targets.argmax(1), NEGATIVE)


def judge(scene: Scene, boxes: np.ndarray, class_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The boxes' targets, their steps, and whether each is usable."""
    clipped = geometry.clip(boxes, scene.width, scene.height)
    table = geometry.iou(clipped, scene.objects)
    overlaps = np.column_stack(
        [table[:, scene.classes == kind].max(1, initial=0) for kind in range(class_count)]
    )
    best, steps = overlaps.max(1), np.full((len(boxes), 4), np.nan, np.float32)
    close = best > WRONG_OVERLAP
    if close.any():
        steps[close] = geometry.steps_between(boxes[close], scene.objects[table[close].argmax(1)])
    excused = geometry.covered(clipped, scene.ignored).max(1, initial=0) > 0.5
    if scene.partial:
        excused |= (
            (best < 0.2)
            & (geometry.covered(clipped, scene.objects).max(1, initial=0) < 0.7)
            & (geometry.iou(clipped, scene.others).max(1, initial=0) < 0.4)
        )
    targets = np.interp(overlaps, (WRONG_OVERLAP, RIGHT_OVERLAP), (-1, 1)).astype(np.float32)
    return targets, steps, ~excused | (best > 0.5)


def _labelled(scene: Scene, frame: Frame, layers: Layers, like: Proposals) -> Proposals:
    """The objects as proposals, so that the kernel machine also learns those that the linear stage missed."""
    boxes = (scene.objects - np.tile(frame.tile.corner, 2)) / np.tile(frame.tile.step, 2)
    sides = np.sqrt(geometry.sizes(boxes).prod(1))
    # With several layers, only the linear stage knows which of them an object belongs on.
    boxes = boxes[(sides >= frame.zoom.smallest) & (sides <= frame.zoom.largest) & (len(layers) == 1)]
    values, stride = layers[0]
    cells = np.clip(geometry.centres(boxes)[:, ::-1] // stride, 0, np.subtract(values.shape[:2], 1)).astype(
        int
    )
    shapes = np.pad(boxes, [(0, 0), (0, like.shapes.shape[1] - 4)])
    return Proposals(np.zeros(len(boxes), int), cells, shapes, np.zeros((len(boxes), like.scores.shape[1])))


def _with_near_misses(proposals: Proposals, labelled: Proposals, random: np.random.Generator) -> Proposals:
    """The likely proposals and the objects again, with boxes as far off as those of new objects will be."""
    likely = Proposals.join([proposals.take(proposals.scores.max(1) > LIKELY_SCORE), labelled])
    copies = likely.take(np.repeat(np.arange(len(likely.cells)), COPIES))
    steps = random.normal(0, JITTER, (len(copies.cells), 4)) * (0.7, 0.7, 1.2, 1.2)
    copies.shapes[:, :4] = geometry.move(copies.shapes[:, :4], steps)
    return Proposals.join([proposals, copies])


def gather(
    view: View,
    layers: Sequence[Layers],
    proposer: Proposer,
    pooling: Pooling,
    class_count: int,
    most: int | None,
) -> Candidates:
    """The view's candidates; or at most so many, the right ones and the likelier wrong ones first."""
    pairs = list(zip(view.frames, layers, strict=True))
    found = [propose(proposer, own, frame.tile, frame.zoom) for frame, own in pairs]
    random = np.random.default_rng([view.random, 3])
    if most is not None:
        found = [
            _with_near_misses(part, _labelled(view.scene, frame, own, part), random)
            for part, (frame, own) in zip(found, pairs, strict=True)
        ]
    shapes = np.concatenate(
        [in_image(part.shapes, frame.tile) for part, frame in zip(found, view.frames, strict=True)]
    )
    scores = np.concatenate([part.scores for part in found])
    targets, steps, usable = judge(view.scene, shapes[:, :4], class_count)
    kept = np.ones(len(shapes), bool)
    if most is not None:
        right = targets.max(1) > POSITIVE_TARGET
        odds = np.exp(2 * np.minimum(scores.max(1), 0.5))
        odds[right] = (
            3 * (right.sum() / np.bincount(targets[right].argmax(1))[targets[right].argmax(1)]) ** 0.5
        )
        keys = random.exponential(size=len(odds)) / odds
        kept[np.argsort(keys + 1e9 * ~usable)[most:]] = False
    masks = np.split(kept, np.cumsum([len(part.cells) for part in found])[:-1])
    features = [
        pool(pooling, own, part.take(mask)) for own, part, mask in zip(layers, found, masks, strict=True)
    ]
    columns = (shapes, scores, targets, steps, usable, np.full(len(shapes), view.fold))
    return Candidates(np.concatenate(features), *(column[kept] for column in columns))


def fit_refiner(found: Candidates, plan: JointPlan) -> tuple[np.ndarray, np.ndarray]:
    """The refiner, and each candidate's steps from one that did not see its fold."""
    rows = np.flatnonzero(np.isfinite(found.steps[:, 0]))
    if len(np.unique(found.folds[rows])) <= found.folds.max() or len(rows) < 20:
        return np.zeros((found.features.shape[1] + 1, 4), np.float32), np.zeros((len(found.folds), 4))
    machine = ManyOutputRidge(plan.refiner_ridge)
    machine.fit(found.features[rows], found.steps[rows], found.targets[rows].max(1) + 1.5, found.folds[rows])
    return machine.weights_, machine.held_out_outputs(found.features, found.folds)


def fit_classifier(found: Candidates, plan: JointPlan) -> tuple[ManyDecisions, np.ndarray]:
    """The decisions, and each candidate's scores from machines that did not see its fold, or else NaN."""
    weights = balanced_weights(found.classes) * found.usable + 1e-9
    if plan.classifier is None:
        centres = int(plan.centres * max(len(weights) / plan.samples[0], 1) ** 0.5)
        centres = min(centres, max(MOST_KERNEL_VALUES // len(weights), plan.centres))
        machine = SharedKernelMachine(centres, plan.width, plan.ridge, random_state=plan.seed)
        machine.fit(found.features, found.targets, weights, found.folds)
        return machine.decisions_, machine.held_out_
    # Another estimator takes too long to fit for every fold, so only the first is held out.
    first, scores = found.folds == 0, np.full(found.targets.shape, np.nan)
    if not first.all():
        scores[first] = _fit_separately(found, weights * ~first + 1e-9, plan)(found.features[first])
    return _fit_separately(found, weights, plan), scores


def _fit_separately(found: Candidates, weights: np.ndarray, plan: JointPlan) -> SeparateDecisions:
    from detector.machines.specs import make_classifier

    decisions: list[Decision] = []
    for targets in found.targets.T:
        positive, clear = targets > 0.3, (np.abs(targets + 0.2) > 0.5) & (weights > 1e-6)
        odds = (
            np.where(positive, 1, np.exp(np.minimum(found.scores.max(1), 0)))
            / np.bincount(positive)[1 * positive]
        )
        keys = np.random.default_rng(plan.seed).exponential(size=len(odds)) / odds
        rows = np.flatnonzero(clear)[np.argsort(keys[clear])[:SEPARATE_SAMPLES]]
        features = found.features[rows].astype(np.float16).astype(np.float32)  # halves the model file
        if min(positive[rows].sum(), (~positive[rows]).sum()) < LEAST_OF_EACH:
            decisions.append(LinearDecision(np.zeros(features.shape[1], np.float32), 0))
            continue
        estimator = make_classifier(plan.classifier or "svm", plan.kernel, plan.seed)
        decisions.append(estimator.fit(features, np.where(positive[rows], 1, -1)).decision_)
    return SeparateDecisions(decisions)
