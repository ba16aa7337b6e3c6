"""Choosing the boxes of a view to learn from, and the rules that label them."""

from dataclasses import dataclass, fields

import numpy as np

from detector.learning.views import View
from detector.scanning import boxes as geometry

POSITIVE_OVERLAP = 0.6
NEGATIVE_OVERLAP = 0.38
REFINABLE_OVERLAP = 0.35


@dataclass(frozen=True)
class Verdicts:
    """What each of a view's boxes is.

    Attributes:
        overlaps, nearest: its best intersection over union with an object, and that object's index.
        negative: it may serve as a negative.
        doubtful: it is a negative only if the labels are complete.
    """

    overlaps: np.ndarray
    nearest: np.ndarray
    negative: np.ndarray
    doubtful: np.ndarray


def judge(view: View, boxes: np.ndarray) -> Verdicts:
    # Labels may be clipped to the image or not, so a box counts by the better of its two forms.
    clipped = geometry.clip(boxes, view.pyramid.width, view.pyramid.height)
    table = np.maximum(geometry.iou(boxes, view.objects), geometry.iou(clipped, view.objects))
    overlaps = table.max(1, initial=0)
    nearest = table.argmax(1) if len(view.objects) else np.zeros(len(boxes), int)
    excused = geometry.iou(boxes, view.ignored).max(1, initial=0) > 0.3
    if view.scene.crowds:
        excused |= geometry.covered(clipped, view.ignored).max(1, initial=0) > 0.5
    sure = (
        (overlaps > 0.2)
        | (geometry.covered(boxes, view.objects).max(1, initial=0) > 0.7)
        | (geometry.iou(boxes, view.others).max(1, initial=0) > 0.4)
        | view.scene.background
    )
    negative = (overlaps < NEGATIVE_OVERLAP) & ~excused & (sure | (not view.scene.partial))
    return Verdicts(overlaps, nearest, negative, negative & ~sure)


def best_scores(view: View, verdicts: Verdicts, scores: np.ndarray, overlap: float = 0.5) -> np.ndarray:
    """Each object's best score among the boxes that overlap it enough, or minus infinity."""
    best, close = np.full(len(view.objects), -np.inf), verdicts.overlaps >= overlap
    np.maximum.at(best, verdicts.nearest[close], scores[close])
    return best


def whole_number(mean: float, random: np.random.Generator) -> int:
    return int(mean + random.random())


def pick(mask: np.ndarray, mean: float, random: np.random.Generator) -> np.ndarray:
    """Indices of about `mean` of the true entries, at random."""
    return random.permutation(np.flatnonzero(mask))[: whole_number(mean, random)]


def jitter(
    boxes: np.ndarray, mean: float, shift: float, resize: float, random: np.random.Generator
) -> np.ndarray:
    """About `mean` copies of each box, shifted by shares of its size and resized, with these deviations."""
    count = whole_number(mean * len(boxes), random)
    copies = boxes[np.resize(random.permutation(len(boxes)), count)]
    resizes = random.normal(0, resize, (count, 1)) + random.normal(0, resize / 3, (count, 2))
    return geometry.move(copies, np.hstack([random.normal(0, shift, (count, 2)), resizes]))


def random_boxes(view: View, count: int, aspect: float, random: np.random.Generator) -> np.ndarray:
    width, height = view.pyramid.width, view.pyramid.height
    highest = max(min(view.high, height, width / aspect), view.low)
    sizes = (view.low * (highest / view.low) ** random.random((count, 1)) ** 2) * (aspect, 1)
    return geometry.around(sizes / 2 + random.random((count, 2)) * ((width, height) - sizes), sizes)


@dataclass(frozen=True)
class Samples:
    """Crops to learn from.

    Attributes:
        labels: +1, −1, or 0 for a crop that only teaches refinement.
        steps: the steps from each box to its object, or NaN.
        scenes: a number for the scene of each, so that validation can keep scenes apart.
        suspicion: for a doubtful negative, the score that it had; else minus infinity.
    """

    crops: np.ndarray
    labels: np.ndarray
    steps: np.ndarray
    scenes: np.ndarray
    suspicion: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, index: np.ndarray) -> "Samples":
        return Samples(*(getattr(self, item.name)[index] for item in fields(self)))

    @classmethod
    def join(cls, parts: list["Samples"]) -> "Samples":
        return cls(*(np.concatenate([getattr(part, item.name) for part in parts]) for item in fields(cls)))

    def without_suspects(self, object_scores: np.ndarray) -> "Samples":
        """Without the negatives that outscore most labelled objects: those are likely unlabelled ones."""
        found = object_scores[np.isfinite(object_scores)]
        return self.take(self.suspicion < np.median(found)) if len(found) else self

    @property
    def refinable(self) -> np.ndarray:
        return ~np.isnan(self.steps[:, 0])


def steps_to_objects(
    view: View, boxes: np.ndarray, verdicts: Verdicts, overlap: float = REFINABLE_OVERLAP
) -> np.ndarray:
    steps, close = np.full((len(boxes), 4), np.nan, np.float32), verdicts.overlaps >= overlap
    steps[close] = geometry.steps_between(boxes[close], view.objects[verdicts.nearest[close]])
    return steps
