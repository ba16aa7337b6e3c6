"""Choosing the boxes of a view to learn from, and the rules that label them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from detector.learning.plan import Copies, Recipe
from detector.learning.rounds import Round
from detector.learning.views import View
from detector.scanning import boxes as geometry
from detector.scanning.cascade import Candidates
from detector.scanning.window import Window

NEGATIVE_OVERLAP = 0.38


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
    excused |= geometry.covered(clipped, view.ignored).max(1, initial=0) > 0.5  # it may be a crowd
    sure = (
        (overlaps > 0.2)
        | (geometry.covered(boxes, view.objects).max(1, initial=0) > 0.7)
        | (geometry.iou(boxes, view.others).max(1, initial=0) > 0.4)
        | view.scene.background
    )
    negative = (overlaps < NEGATIVE_OVERLAP) & ~excused & (sure | (not view.scene.partial))
    return Verdicts(overlaps, nearest, negative, negative & ~sure)


def best_scores(view: View, found: Candidates) -> np.ndarray:
    """Each object's best score among the candidates that find it, or minus infinity."""
    best, verdicts = np.full(len(view.objects), -np.inf), judge(view, found.boxes)
    close = verdicts.overlaps >= 0.5
    np.maximum.at(best, verdicts.nearest[close], found.scores[close])
    return best


def whole_number(mean: float, random: np.random.Generator) -> int:
    return int(mean + random.random())


def pick(mask: np.ndarray, mean: float, random: np.random.Generator) -> np.ndarray:
    """Indices of about `mean` of the true entries, at random."""
    return random.permutation(np.flatnonzero(mask))[: whole_number(mean, random)]


@dataclass(frozen=True)
class Samples:
    """Crops to learn from.

    Attributes:
        inputs: the crops, or their features.
        labels: +1, −1, or 0 for a crop that only teaches refinement.
        steps: the steps from each box to its object, or NaN.
        scenes: a number for the scene of each, so that validation can keep scenes apart.
        suspicion: for a doubtful negative, the score that it had; else minus infinity.
    """

    inputs: np.ndarray
    labels: np.ndarray
    steps: np.ndarray
    scenes: np.ndarray
    suspicion: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, index: np.ndarray) -> "Samples":
        return Samples(*(getattr(self, item.name)[index] for item in fields(self)))

    @classmethod
    def join(cls, parts: Sequence["Samples"]) -> "Samples":
        return cls(*(np.concatenate([getattr(part, item.name) for part in parts]) for item in fields(cls)))

    @property
    def refinable(self) -> np.ndarray:
        return ~np.isnan(self.steps[:, 0])


def trusted(results: Sequence[tuple[Samples, np.ndarray]]) -> Samples:
    """A round's samples, from those of each view and the best scores of its objects.

    Doubtful negatives that outscore most labelled objects are left out, as likely unlabelled ones.
    """
    samples = Samples.join([samples for samples, _ in results])
    scores = np.concatenate([scores for _, scores in results])
    found = scores[np.isfinite(scores)]
    return samples.take(samples.suspicion < np.median(found)) if len(found) else samples


class Budget(NamedTuple):
    """A recipe, with the samples that a round can spend around each object and elsewhere in each view."""

    recipe: Recipe
    per_object: float
    per_view: float

    @classmethod
    def of(cls, recipe: Recipe, samples: float, tour: Round) -> "Budget":
        around = recipe.around_objects * samples
        return cls(recipe, around / tour.objects, (samples - around) / tour.searchable)


def draw(
    view: View,
    scene: int,
    found: Candidates,
    window: Window,
    budget: Budget,
    random: np.random.Generator,
    served: np.ndarray | None = None,
) -> Samples:
    """The crops that the recipe takes from a view, given the candidates in it, best first.

    `served` is for a template, which cannot stretch a box: the mask of the objects that suit its
    window. Their copies are then the only positives, and every box that is made has its shape.
    """
    mined, copies, others = _choose_boxes(view, found, window.aspect, budget, random, served)
    made = np.vstack([copies, others])
    if served is not None:
        sides = np.sqrt(geometry.sizes(made).prod(1))[:, None]
        made = geometry.around(geometry.centres(made), sides * (window.aspect**0.5, window.aspect**-0.5))
    boxes = np.vstack([mined.boxes, made])
    is_mined, is_copy = (
        np.repeat(np.arange(3), list(map(len, (mined.boxes, copies, others)))) == k for k in (0, 1)
    )
    verdicts = judge(view, boxes)
    positive, refinable = (
        verdicts.overlaps >= budget.recipe.positive_overlap,
        verdicts.overlaps >= budget.recipe.refinable_overlap,
    )
    if served is not None:
        positive, refinable = is_copy, refinable & is_mined
    labels = np.where(positive, 1, -verdicts.negative.astype(int))
    steps = np.full((len(boxes), 4), np.nan, np.float32)
    steps[refinable] = geometry.steps_between(boxes[refinable], view.objects[verdicts.nearest[refinable]])
    suspicion = np.where(verdicts.doubtful, np.append(mined.scores, np.full(len(made), -np.inf)), -np.inf)
    useful = (labels != 0) | refinable
    crops = window.crops(view.pyramid, boxes[useful])
    return Samples(crops, labels[useful], steps[useful], np.full(len(crops), scene), suspicion[useful])


def _choose_boxes(
    view: View,
    found: Candidates,
    aspect: float,
    budget: Budget,
    random: np.random.Generator,
    served: np.ndarray | None,
) -> tuple[Candidates, np.ndarray, np.ndarray]:
    """The chosen candidates, the close copies of objects, and the other boxes."""
    recipe, per_object, per_view = budget
    verdicts, around_objects = judge(view, found.boxes), per_object * len(view.objects)
    quota = min(per_view, recipe.in_partial * around_objects) if view.scene.partial else per_view
    hard = np.flatnonzero(verdicts.negative)[: whole_number(recipe.hard * quota, random)]
    close = pick(verdicts.overlaps >= recipe.close_overlap, recipe.close * around_objects, random)
    anywhere = max(quota - len(hard), 0) if recipe.anywhere is None else recipe.anywhere * per_view
    of_others = recipe.exact._replace(
        share=min(1, recipe.other_classes * per_view / max(len(view.others), 1))
    )
    others = [
        _jitter(view.objects, recipe.loose, per_object, random),
        _jitter(view.others, of_others, 1, random),
        _random_boxes(view, whole_number(anywhere, random), aspect, random),
    ]
    copies = _jitter(
        view.objects if served is None else view.objects[served], recipe.exact, per_object, random
    )
    return found.take(np.union1d(hard, close)), copies, np.vstack(others)


def _jitter(boxes: np.ndarray, how: Copies, per_box: float, random: np.random.Generator) -> np.ndarray:
    count = whole_number(how.share * per_box * len(boxes), random)
    copies = boxes[np.resize(random.permutation(len(boxes)), count)]
    resizes = random.normal(0, how.resize, (count, 1)) + random.normal(0, how.resize / 3, (count, 2))
    return geometry.move(copies, np.hstack([random.normal(0, how.shift, (count, 2)), resizes]))


def _random_boxes(view: View, count: int, aspect: float, random: np.random.Generator) -> np.ndarray:
    width, height = view.pyramid.width, view.pyramid.height
    highest = max(min(view.high, height, width / aspect), view.low)
    sizes = (view.low * (highest / view.low) ** random.random((count, 1)) ** 2) * (aspect, 1)
    return geometry.around(sizes / 2 + random.random((count, 2)) * ((width, height) - sizes), sizes)
