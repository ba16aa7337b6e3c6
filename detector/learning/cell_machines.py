"""Fitting linear machines on windows of cells: one for each class, and one for the box."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from detector.base.cores import in_parallel
from detector.base.records import Table
from detector.learning.frames import Frame
from detector.learning.sampling import NEGATIVE, balanced_weights
from detector.learning.views import View
from detector.machines.solvers.ridge import ManyOutputRidge
from detector.scanning import boxes as geometry
from detector.scanning.proposers.cells import WindowMachines, windows

CENTRAL, NEAR = 0.16, 0.36
"""A cell this near an object's centre, in box sizes, is positive; up to NEAR it only learns the box."""

UNUSED = -2
HINGE_STEPS = 6
MOST_SCORERS = 8


class CellLabels(NamedTuple):
    """For each cell of a frame: its object, NEGATIVE or UNUSED; and whether it is central."""

    owners: np.ndarray
    central: np.ndarray
    boxes: np.ndarray


@dataclass(frozen=True, eq=False)
class Windows(Table):
    """Sampled windows. `classes` is NEGATIVE for the background, and `distances` are to the box's sides."""

    features: np.ndarray
    classes: np.ndarray
    central: np.ndarray
    distances: np.ndarray
    folds: np.ndarray


def label_cells(view: View, frame: Frame, stride: int) -> CellLabels:
    def in_cells(boxes: np.ndarray) -> np.ndarray:
        return frame.tile.from_image(boxes) / stride

    def region(box: np.ndarray, reach: float, least: float = 0.5) -> tuple[slice, slice]:
        left, top, right, bottom = box.tolist()
        spans = []
        for low, high in ((top, bottom), (left, right)):
            centre, half = (low + high) / 2, max(reach * (high - low), least)
            spans.append(slice(max(round(centre - half), 0), max(round(centre + half), 0)))
        return spans[0], spans[1]

    scene, objects = view.scene, in_cells(view.scene.objects)
    central = np.zeros(frame.grids[0].shape[:2], bool)
    owners = np.full(central.shape, UNUSED if scene.partial else NEGATIVE)
    if scene.partial:
        for box in np.vstack([objects, in_cells(scene.others)]):
            owners[region(box, 0.6)] = NEGATIVE
    for box in in_cells(scene.ignored):
        owners[region(box, 0.5)] = UNUSED
    sides, in_band = np.sqrt(geometry.areas(objects)) * stride, frame.answers_for(scene.objects)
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


class MachineLearner:
    """Samples windows from frames that hold one layer each, fits, adds the hardest negatives, and fits again.

    Args:
        count: the positive windows, and each of the two kinds of negative ones.
        ridge: see `ManyOutputRidge`.
    """

    def __init__(
        self, frames: Mapping[View, list[Frame]], stride: int, spacing: int, count: int, ridge: float
    ) -> None:
        self.frames, self.stride, self.spacing, self.count, self.ridge = frames, stride, spacing, count, ridge
        self.labels: dict[Frame, CellLabels] = {}
        self.cells = sum(frame.grids[0][..., 0].size for own in frames.values() for frame in own)

    def fit(self, class_count: int) -> tuple[list[WindowMachines], tuple[int, ...]]:
        """The machines from all views, then those without each fold; and each class's scorer."""
        counts = np.bincount(np.concatenate([v.scene.classes for v in self.frames]), minlength=class_count)
        per_object = self.count * np.sqrt(counts) / np.sqrt(counts).sum() / np.maximum(counts, 1)
        samples = Windows.join(in_parallel(lambda view: self._sample(view, per_object), self.frames))
        scorer_of, owned = _group_classes(samples, class_count), samples.classes != NEGATIVE
        # An error in the box counts relative to the box.
        importance = (1 + samples.central[owned]) / (samples.distances[owned].sum(1) + 2) ** 2
        boxes = ManyOutputRidge(self.ridge).fit(
            samples.features[owned], samples.distances[owned], importance, samples.folds[owned]
        )
        samples = samples[samples.central | ~owned]
        first = WindowMachines(self.spacing, self._fit(samples, scorer_of, False).weights_, boxes.weights_)
        mined = in_parallel(lambda view: self._mine(view, first), self.frames)
        scorers = self._fit(Windows.join([samples, *mined]), scorer_of, True)
        # A last fold with no object has no box machine of its own.
        shapes = [boxes.weights_, *boxes.fold_weights_, *[boxes.weights_] * len(scorers.fold_weights_)]
        pairs = zip([scorers.weights_, *scorers.fold_weights_], shapes, strict=False)
        return [WindowMachines(self.spacing, *pair) for pair in pairs], tuple(scorer_of.tolist())

    def _sample(self, view: View, per_object: np.ndarray) -> Windows:
        random, parts = np.random.default_rng([view.random, 1]), []
        for frame in self.frames[view]:
            labels = self.labels[frame] = label_cells(view, frame, self.stride)
            chosen = [_draw(labels.owners == NEGATIVE, self.count * labels.owners.size / self.cells, random)]
            for kind, share in ((labels.central, 0.6), (~labels.central, 0.3)):
                cells = np.flatnonzero((labels.owners >= 0) & kind)
                owners = labels.owners.flat[cells]
                chances = share * per_object[view.scene.classes[owners]] / np.bincount(owners)[owners]
                chosen.append(cells[random.random(len(cells)) < chances])
            parts.append(_windows(view, frame.grids[0], labels, np.concatenate(chosen), self.spacing))
        return Windows.join(parts)

    def _mine(self, view: View, machines: WindowMachines) -> Windows:
        frames, random, parts = self.frames[view], np.random.default_rng([view.random, 2]), []
        odds = [
            np.maximum(machines.scores(frame.grids[0]).max(0) + 0.8, 0) ** 3
            * (self.labels[frame].owners == NEGATIVE)
            for frame in frames
        ]
        chosen = _draw(np.concatenate(odds, axis=None), self.count / len(self.frames), random)
        for frame, own in zip(frames, odds, strict=True):
            cells, chosen = chosen[chosen < own.size], chosen[chosen >= own.size] - own.size
            parts.append(_windows(view, frame.grids[0], self.labels[frame], cells, self.spacing))
        return Windows.join(parts)

    def _fit(self, samples: Windows, scorer_of: np.ndarray, final: bool) -> ManyOutputRidge:
        positive = samples.classes != NEGATIVE
        targets = np.full((len(positive), scorer_of.max() + 1), -1, np.float32)
        targets[positive, scorer_of[samples.classes[positive]]] = 1
        return ManyOutputRidge(self.ridge, HINGE_STEPS * final).fit(
            samples.features, targets, balanced_weights(samples.classes), samples.folds if final else None
        )


def _group_classes(samples: Windows, class_count: int) -> np.ndarray:
    """Each class's scorer. Beyond MOST_SCORERS, classes that look alike share one, to bound the time."""
    if class_count <= MOST_SCORERS:
        return np.arange(class_count)
    from scipy.cluster import hierarchy

    members = (samples.classes == np.arange(class_count)[:, None]) & samples.central
    means = members.astype(np.float32) @ samples.features / np.maximum(members.sum(1, keepdims=True), 1)
    return hierarchy.cut_tree(hierarchy.linkage(means, "ward"), MOST_SCORERS)[:, 0]
