"""Fitting the linear stage: a machine for each class and one for the box, on windows of cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detector.base.cores import in_parallel
from detector.learning.joint.plan import JointPlan
from detector.learning.joint.views import Frame, View
from detector.machines.many_outputs import ManyOutputRidge
from detector.scanning import boxes as geometry
from detector.scanning.joint.proposer import Proposer, windows

CENTRAL, NEAR = 0.16, 0.36
"""A cell this near an object's centre, in box sizes, is positive; up to NEAR it only learns the box."""

NEGATIVE, UNUSED = -1, -2
MOST_SCORERS = 8


class CellLabels(NamedTuple):
    """For each cell of a frame: its object, NEGATIVE or UNUSED; and whether it is central."""

    owners: np.ndarray
    central: np.ndarray
    boxes: np.ndarray


class Windows(NamedTuple):
    """Sampled windows. `classes` is NEGATIVE for the background, and `distances` are to the box's sides."""

    features: np.ndarray
    classes: np.ndarray
    central: np.ndarray
    distances: np.ndarray
    folds: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Windows"]) -> "Windows":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def label_cells(view: View, frame: Frame, shape: tuple[int, ...], stride: int) -> CellLabels:
    def in_cells(boxes: np.ndarray) -> np.ndarray:
        return (boxes - np.tile(frame.tile.corner, 2)) / np.tile(frame.tile.step * stride, 2)

    def region(box: np.ndarray, reach: float, least: float = 0.5) -> tuple[slice, slice]:
        left, top, right, bottom = box.tolist()
        spans = []
        for low, high in ((top, bottom), (left, right)):
            centre, half = (low + high) / 2, max(reach * (high - low), least)
            spans.append(slice(max(round(centre - half), 0), max(round(centre + half), 0)))
        return spans[0], spans[1]

    scene, objects = view.scene, in_cells(view.scene.objects)
    owners, central = np.full(shape[:2], UNUSED if scene.partial else NEGATIVE), np.zeros(shape[:2], bool)
    if scene.partial:
        for box in np.vstack([objects, in_cells(scene.others)]):
            owners[region(box, 0.6)] = NEGATIVE
    for box in in_cells(scene.ignored):
        owners[region(box, 0.5)] = UNUSED
    sides = np.sqrt(geometry.sizes(objects).prod(1)) * stride
    in_band = (sides >= frame.zoom.smallest) & (sides <= frame.zoom.largest)
    order = np.argsort(-sides)
    for index in order[~in_band[order] & (sides[order] < 1.6 * frame.zoom.largest)]:
        owners[region(objects[index], NEAR, 1)] = UNUSED
    for index in order[in_band[order]]:
        owners[region(objects[index], NEAR, 1)] = index
    for index in order[in_band[order]]:
        core = region(objects[index], CENTRAL, 0.7)
        owners[core], central[core] = index, True
    return CellLabels(owners, central, objects)


def _windows(view: View, values: np.ndarray, labels: CellLabels, flat: np.ndarray, spacing: int) -> Windows:
    cells = np.column_stack(np.divmod(flat, values.shape[1]))
    owners, distances = labels.owners.flat[flat], np.zeros((len(flat), 4))
    owned, classes = owners >= 0, np.full(len(flat), NEGATIVE)
    classes[owned] = view.scene.classes[owners[owned]]
    distances[owned] = (labels.boxes[owners[owned]] - np.tile(cells[owned, ::-1] + 0.5, 2)) * (-1, -1, 1, 1)
    folds = np.full(len(flat), view.fold)
    return Windows(windows(values, cells, spacing), classes, labels.central.flat[flat], distances, folds)


def _draw(odds: np.ndarray, count: float, random: np.random.Generator) -> np.ndarray:
    """The indices of about `count` entries, in proportion to their odds."""
    possible = np.flatnonzero(odds)
    keys = random.exponential(size=len(possible)) / odds.flat[possible]
    count = min(int(count + random.random()), len(possible))
    return possible[np.argpartition(keys, count - 1)[:count]] if count else possible[:0]


class ProposalLearner:
    """Samples windows from views whose layer is at hand, fits, adds the hardest negatives, and fits again."""

    def __init__(
        self, views: Sequence[View], layers: Sequence[list[np.ndarray]], stride: int, spacing: int
    ) -> None:
        self.views, self.layers, self.stride, self.spacing = views, layers, stride, spacing
        self.labels: dict[Frame, CellLabels] = {}
        self.cells = sum(values[..., 0].size for frames in layers for values in frames)

    def fit(self, class_count: int, plan: JointPlan) -> tuple[list[Proposer], np.ndarray]:
        """The proposer from all views, then one without each fold; and each class's scorer."""
        counts = np.bincount(
            np.concatenate([view.scene.classes for view in self.views]), minlength=class_count
        )
        shares = np.sqrt(counts) / np.sqrt(counts).sum()
        per_object = plan.windows * shares / np.maximum(counts, 1)
        indices = range(len(self.views))
        samples = Windows.join(
            [
                part
                for parts in in_parallel(lambda i: self._sample(i, per_object, plan), indices)
                for part in parts
            ]
        )
        scorers = _group_classes(samples, class_count)
        owned = samples.classes != NEGATIVE
        # An error in the box counts relative to the box.
        importance = (1 + samples.central[owned]) / (samples.distances[owned].sum(1) + 2) ** 2
        boxes = ManyOutputRidge(plan.window_ridge).fit(
            samples.features[owned], samples.distances[owned], importance, samples.folds[owned]
        )
        samples = Windows(*(column[samples.central | ~owned] for column in samples))
        first = Proposer(
            self.spacing, _fit_scorers(samples, scorers, plan, False).weights_, boxes.weights_, 0
        )
        mined = in_parallel(lambda index: self._mine(index, first, plan), indices)
        machine = _fit_scorers(
            Windows.join([samples, *(part for parts in mined for part in parts)]), scorers, plan, True
        )
        fitted = [(machine.weights_, boxes.weights_)]
        for fold, weights in enumerate(machine.fold_weights_):
            fitted.append(
                (weights, boxes.fold_weights_[fold] if fold < len(boxes.fold_weights_) else boxes.weights_)
            )
        return [Proposer(self.spacing, *pair, -np.inf) for pair in fitted], scorers

    def _sample(self, index: int, per_object: np.ndarray, plan: JointPlan) -> list[Windows]:
        view, parts = self.views[index], []
        random = np.random.default_rng([view.random, 1])
        for frame, values in zip(view.frames, self.layers[index], strict=True):
            labels = self.labels[frame] = label_cells(view, frame, values.shape, self.stride)
            chosen = [
                _draw(labels.owners == NEGATIVE, plan.windows * labels.owners.size / self.cells, random)
            ]
            for kind, share in ((labels.central, 0.6), (~labels.central, 0.3)):
                cells = np.flatnonzero((labels.owners >= 0) & kind)
                owners = labels.owners.flat[cells]
                chances = share * per_object[view.scene.classes[owners]] / np.bincount(owners)[owners]
                chosen.append(cells[random.random(len(cells)) < chances])
            parts.append(_windows(view, values, labels, np.concatenate(chosen), self.spacing))
        return parts

    def _mine(self, index: int, proposer: Proposer, plan: JointPlan) -> list[Windows]:
        view = self.views[index]
        pairs = list(zip(view.frames, self.layers[index], strict=True))
        odds = [
            np.maximum(proposer.scores(values).max(0) + 0.8, 0).ravel() ** 3
            * (self.labels[frame].owners.ravel() == NEGATIVE)
            for frame, values in pairs
        ]
        chosen = _draw(
            np.concatenate(odds), plan.windows / len(self.views), np.random.default_rng([view.random, 2])
        )
        starts = np.cumsum([0, *map(len, odds)])
        return [
            _windows(
                view,
                values,
                self.labels[frame],
                chosen[(chosen >= start) & (chosen < end)] - start,
                self.spacing,
            )
            for (frame, values), start, end in zip(pairs, starts, starts[1:], strict=False)
        ]


def _fit_scorers(samples: Windows, scorers: np.ndarray, plan: JointPlan, final: bool) -> ManyOutputRidge:
    positive = samples.classes != NEGATIVE
    targets = np.full((len(positive), scorers.max() + 1), -1, np.float32)
    targets[positive, scorers[samples.classes[positive]]] = 1
    machine = ManyOutputRidge(plan.window_ridge, plan.window_steps if final else 0)
    return machine.fit(
        samples.features, targets, balanced_weights(samples.classes), samples.folds if final else None
    )


def balanced_weights(classes: np.ndarray) -> np.ndarray:
    """Weights that lift each class's positives part of the way to balancing the negatives."""
    counts = np.bincount(classes + 1)
    return np.maximum(counts[0] / np.maximum(counts, 1) / 2, 1)[classes + 1] ** 0.5


def _group_classes(samples: Windows, class_count: int) -> np.ndarray:
    """Each class's scorer. Beyond MOST_SCORERS, classes that look alike share one, to bound the time."""
    if class_count <= MOST_SCORERS:
        return np.arange(class_count)
    from scipy.cluster import hierarchy

    members = (samples.classes == np.arange(class_count)[:, None]) & samples.central
    means = members.astype(np.float32) @ samples.features / np.maximum(members.sum(1, keepdims=True), 1)
    return hierarchy.cut_tree(hierarchy.linkage(means, "ward"), MOST_SCORERS)[:, 0]
