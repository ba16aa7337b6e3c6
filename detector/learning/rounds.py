"""A round: one pass over many views of the scenes, in parallel."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from detector.base.cores import in_parallel
from detector.base.errors import DetectorError
from detector.base.progress import Progress
from detector.learning.plan import Augmentation
from detector.learning.scenes import Scene
from detector.learning.views import View, Viewer

R = TypeVar("R")
MOST_REPEATS = 60
LEAST_VIEWS = 40


@dataclass(frozen=True)
class Round:
    """The scenes to view, as indices with repeats, and how many objects they hold in all."""

    scenes: list[Scene]
    order: np.ndarray

    @property
    def objects(self) -> int:
        return max(sum(len(self.scenes[index].objects) for index in self.order), 1)

    @property
    def searchable(self) -> int:
        """The views that give negatives away from their objects."""
        return max(sum(not self.scenes[index].partial for index in self.order), 1)


def plan_round(scenes: list[Scene], objects: float, most_views: int, random: np.random.Generator) -> Round:
    """Every scene once, and those with objects again until about so many objects are seen.

    Past `most_views` it is a random part of that, in which scenes without objects get at most half.
    """
    counts = np.array([len(scene.objects) for scene in scenes])
    holders, empty = np.flatnonzero(counts), np.flatnonzero(counts == 0)
    repeats = float(np.clip(objects / max(counts.sum(), 1), 1, MOST_REPEATS))
    views = max(math.ceil(repeats * len(holders)), LEAST_VIEWS * (repeats > 1) * bool(len(holders)))
    empty_views = max(len(empty), min(views // 3, math.ceil(repeats) * len(empty)))
    empty_views = min(empty_views, max(most_views - views, most_views // 2))
    views = min(views, most_views - empty_views)
    order = [np.resize(random.permutation(holders), views), np.resize(random.permutation(empty), empty_views)]
    return Round(scenes, random.permutation(np.concatenate(order)))


def sample_round(scenes: list[Scene], views: int, random: np.random.Generator) -> Round:
    """So many views, of scenes drawn evenly."""
    return Round(scenes, np.resize(random.permutation(len(scenes)), views))


@dataclass
class Session:
    """What all the phases of training one class share."""

    label: str
    viewer: Viewer
    augmentation: Augmentation
    random: np.random.Generator
    progress: Progress
    problems: list[str]

    def seed(self) -> int:
        return int(self.random.integers(2**31))

    def report(self, phase: str, done: int, total: int) -> None:
        self.progress(f"{self.label}: {phase}", done, total)

    def run(
        self,
        phase: str,
        tour: Round,
        visit: Callable[[View, int, np.random.Generator], R],
        augment: bool = True,
    ) -> list[R]:
        """Call `visit` with each view, its scene's index and a generator of its own."""
        seed = self.seed()

        def run_one(position: int) -> R | DetectorError:
            index, random = int(tour.order[position]), np.random.default_rng([seed, position])
            try:
                view = self.viewer.view(tour.scenes[index], self.augmentation if augment else None, random)
            except DetectorError as error:  # a sound header, but damaged pixels
                return error
            return visit(view, index, random)

        outcomes = in_parallel(run_one, range(len(tour.order)), functools.partial(self.report, phase))
        self.problems += [f"Skipped: {error}" for error in outcomes if isinstance(error, DetectorError)]
        results = [outcome for outcome in outcomes if not isinstance(outcome, DetectorError)]
        if not results:
            raise DetectorError(f"None of the images for {self.label!r} can be read. {self.problems[-1]}")
        return results
