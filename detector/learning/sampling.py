"""Choosing the boxes of a view to learn from, and the rules that label them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from detector.base.records import Table
from detector.learning.proposing import Batch
from detector.learning.recipe import Copies, Sampling
from detector.learning.scenes import Scene
from detector.learning.views import View
from detector.scanning import boxes as geometry
from detector.scanning.candidates import Candidates
from detector.scanning.readers import Reader

NEGATIVE = -1
WRONG_OVERLAP = 0.35
POSITIVE_TARGET = -0.1
LIKELY_SCORE = -0.2


class Verdicts(NamedTuple):
    """What each of a scene's boxes is.

    Attributes:
        overlaps: (n, classes) its best intersection over union with an object of each class.
        steps: from it to its object, or NaN.
        usable: false if it may show an object with no label.
    """

    overlaps: np.ndarray
    steps: np.ndarray
    usable: np.ndarray


def judge(scene: Scene, boxes: np.ndarray, class_count: int) -> Verdicts:
    clipped = geometry.clip(boxes, scene.width, scene.height)
    table, overlaps = geometry.iou(clipped, scene.objects), np.zeros((len(boxes), class_count))
    for kind in np.unique(scene.classes):
        overlaps[:, kind] = table[:, scene.classes == kind].max(1)
    best, steps = overlaps.max(1), np.full((len(boxes), 4), np.nan, np.float32)
    if (close := best > WRONG_OVERLAP).any():
        steps[close] = geometry.steps_between(boxes[close], scene.objects[table[close].argmax(1)])
    excused = geometry.covered(clipped, scene.ignored).max(1, initial=0) > 0.5
    if scene.partial:
        excused |= (
            (best < 0.2)
            & (geometry.covered(clipped, scene.objects).max(1, initial=0) < 0.7)
            & (geometry.iou(clipped, scene.others).max(1, initial=0) < 0.4)
        )
    return Verdicts(overlaps, steps, ~excused | (best > 0.5))


def are_wrong(scene: Scene, boxes: np.ndarray) -> np.ndarray:
    overlaps, _, usable = judge(scene, boxes, scene.classes.max(initial=0) + 1)
    return usable & (overlaps.max(1) <= WRONG_OVERLAP)


@dataclass(frozen=True, eq=False)
class Samples(Table):
    """What a stage learns from.

    Attributes:
        inputs: features, or the crops that they will be computed from.
        scores: the best that each had so far.
        targets: (n, classes) the scores that the classifier should give.
        groups: a number for each scene, or for each group of near-duplicates.
    """

    inputs: np.ndarray
    scores: np.ndarray
    targets: np.ndarray
    steps: np.ndarray
    usable: np.ndarray
    folds: np.ndarray
    groups: np.ndarray

    @property
    def classes(self) -> np.ndarray:
        return np.where(self.targets.max(1) > POSITIVE_TARGET, self.targets.argmax(1), NEGATIVE)


def draw(
    view: View, batches: Sequence[Batch], reader: Reader, how: Sampling, classes: int, most: int
) -> Samples:
    """At most so many of the view's candidates and made boxes, the right and likely wrong ones first."""
    random = np.random.default_rng([view.random, 3])
    parts = [_with_made_boxes(view, batch, how, len(batches), random) for batch in batches]
    scores = np.concatenate([part.scores[:, 0] for part in parts])
    overlaps, steps, usable = judge(view.scene, np.vstack([part.boxes for part in parts]), classes)
    targets = np.interp(overlaps, how.overlaps, (-1, 1)).astype(np.float32)
    right, odds = targets.max(1) > POSITIVE_TARGET, np.exp(2 * np.minimum(scores, 0.5))
    kinds = targets[right].argmax(1)
    odds[right] = 3 * (len(kinds) / np.bincount(kinds)[kinds]) ** 0.5
    kept = np.ones(len(scores), bool)
    kept[np.argsort(random.exponential(size=len(odds)) / odds + 1e9 * ~usable)[most:]] = False
    masks = np.split(kept, np.cumsum(list(map(len, parts)))[:-1])
    inputs = [reader(batch.site, part[mask]) for batch, part, mask in zip(batches, parts, masks, strict=True)]
    origin = np.full((2, len(kept)), [[view.fold], [view.group]])
    return Samples(
        np.concatenate(inputs), *(column[kept] for column in (scores, targets, steps, usable, *origin))
    )


def _with_made_boxes(
    view: View, batch: Batch, how: Sampling, batches: int, random: np.random.Generator
) -> Candidates:
    """Copies of the objects let the stage also learn those that the proposer missed."""
    site, found, objects = batch
    found = Candidates.of(found.boxes, found.scores.max(1, keepdims=True), found.cells)
    likely = found[found.scores[:, 0] > LIKELY_SCORE]
    rows, boxes = copies_of(likely.boxes, how.of_likely, random)
    parts = [found, Candidates.of(boxes, likely.scores[rows], likely.cells[rows])]
    for copies in how.of_objects:
        rows, boxes = copies_of(objects, copies, random)
        parts.append(Candidates.of(boxes, np.zeros((len(rows), 1)), site.cells_under(objects)[rows]))
    if how.anywhere:
        boxes = random_boxes(view, how.anywhere / batches, 1, random)
        parts.append(Candidates.of(boxes, np.full((len(boxes), 1), -1.0), site.cells_under(boxes)))
    return Candidates.join(parts)


def copies_of(boxes: np.ndarray, how: Copies, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The index of the box that each copy is of, and the copies."""
    first = random.random() if how.each % 1 else 0
    rows = (np.arange(first, len(boxes) * how.each) / (how.each or 1)).astype(int)
    steps = random.normal(size=(len(rows), 4)) * np.repeat([how.shift, how.resize], 2)
    return rows, geometry.move(boxes[rows], steps)


def random_boxes(view: View, mean: float, aspect: float, random: np.random.Generator) -> np.ndarray:
    (low, high), extent = view.heights, np.array([view.scene.width, view.scene.height])
    count, highest = int(mean + random.random()), max(min(high, extent[1], extent[0] / aspect), low)
    sizes = (low * (highest / low) ** random.random((count, 1)) ** 2) * (aspect, 1)
    return geometry.around(sizes / 2 + random.random((count, 2)) * (extent - sizes), sizes)


def balanced_weights(classes: np.ndarray) -> np.ndarray:
    """Weights that lift each class's positives part of the way to balancing the negatives."""
    counts = np.bincount(classes + 1)
    return np.maximum(counts[0] / np.maximum(counts, 1) / 2, 1)[classes + 1] ** 0.5
