"""What the learner needs of each kind of proposer."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from detector.base.progress import Report
from detector.learning.recipe import Recipe
from detector.learning.scenes import Scene
from detector.learning.views import View, Viewer
from detector.scanning.candidates import Candidates, Site
from detector.scanning.proposers import Proposer, Search
from detector.scanning.sizes import Sizes
from detector.scanning.zooms import Zoomer


class Batch(NamedTuple):
    """Candidates of a view, with the labelled boxes that should be among them."""

    site: Site
    found: Candidates
    objects: np.ndarray


class ProposerLearner:
    """Making one reads no pixels.

    Attributes:
        lowest: the least threshold that its proposers are given.
        largest_zoom: see `Viewer`.
    """

    lowest = -0.9
    largest_zoom = 1.0

    def zoom(self, scene: Scene) -> float:
        """The finest zoom at which the scene is scanned."""
        raise NotImplementedError

    def seconds(self, viewer: Viewer) -> float:
        """About the processor time that fitting and scanning all the views take."""
        raise NotImplementedError

    def fit(self, viewer: Viewer, report: Report) -> tuple[Proposer, list[Proposer]]:
        """The proposer, and one that has not seen its fold for each of the first folds."""
        raise NotImplementedError

    def scan(self, proposer: Proposer, view: View, with_pixels: bool) -> list[Batch]:
        """Unless `with_pixels`, the sites need not hold the image."""
        return scan_view(proposer, view)

    def forget(self, views: Sequence[View]) -> None:
        """Free what it keeps of these views."""


class ProposerRecipe(Protocol):
    def learner(
        self, scenes: Sequence[Scene], labels: Sequence[str], sizes: Sizes, recipe: Recipe
    ) -> ProposerLearner: ...


def scan_view(proposer: Proposer, view: View) -> list[Batch]:
    batches = proposer.propose(Zoomer(view.pixels()), [Search(proposer, *view.heights)])
    return [Batch(site, found, view.scene.objects) for _, site, found in batches]
