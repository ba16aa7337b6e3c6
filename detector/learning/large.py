"""Learning on the large model. Its boxes and its scores for the names need no fitting; a stage does."""

import contextlib
import hashlib
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from detector.base.cores import in_parallel
from detector.base.progress import Report, counting
from detector.features.network.large import LargeModel
from detector.io.atomic import WriteError, replacing
from detector.learning.proposing import Batch, ProposerLearner, scan_view
from detector.learning.recipe import Recipe
from detector.learning.scenes import Scene
from detector.learning.views import View, Viewer, heights_in
from detector.model import Detector
from detector.scanning.proposers import Proposer
from detector.scanning.proposers.names import NameProposer
from detector.scanning.sizes import UNLIMITED, Sizes
from detector.words import name_proposer

KEPT_BYTES = 2 * 2**30
SECONDS_PER_VIEW = 0.7


def tokens_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "detector", "tokens")


class KeepingModel(LargeModel):
    """It keeps the tokens that it computed last on disk, so that it sees each training image once."""

    def tokens(self, pixels: np.ndarray) -> np.ndarray:
        key = hashlib.sha256(f"{self.sha256} {pixels.shape}".encode() + pixels.tobytes()).hexdigest()
        path = tokens_folder() / f"{key}.npy"
        with contextlib.suppress(OSError, ValueError, EOFError):
            os.utime(path)
            return np.load(path)
        tokens = super().tokens(pixels)
        with contextlib.suppress(OSError, WriteError):  # then they are only computed again
            with replacing(path, durable=False) as draft:
                np.save(draft, tokens)
            newest = sorted(path.parent.glob("*.npy"), key=os.path.getmtime, reverse=True)
            for old in newest[KEPT_BYTES // (self.side**2 * tokens[0, 0].nbytes) :]:
                old.unlink()
        return tokens


def keeping_tokens(model: Detector) -> Detector:
    """The same detector, for images that will be seen again."""
    return Detector([replace(part, proposer=_keeping(part.proposer)) for part in model._components])


def _keeping(proposer: Proposer) -> Proposer:
    if not isinstance(proposer, NameProposer):
        return proposer
    return replace(proposer, model=KeepingModel(**asdict(proposer.model)))


@dataclass(frozen=True)
class LargeRecipe:
    """The large model's boxes, scored for the classes' names."""

    def learner(
        self, scenes: Sequence[Scene], labels: Sequence[str], sizes: Sizes, recipe: Recipe
    ) -> ProposerLearner:
        return LargeLearner(labels, sizes)


class LargeLearner(ProposerLearner):
    lowest = -UNLIMITED

    def __init__(self, labels: Sequence[str], sizes: Sizes) -> None:
        self._proposer, self._sizes = name_proposer(labels)[0].with_threshold(self.lowest), sizes

    def zoom(self, scene: Scene) -> float:
        low = heights_in(scene, self._sizes)[0]
        return min(self._proposer.finest_zoom(low, scene.width, scene.height), 1)

    def seconds(self, viewer: Viewer) -> float:
        return SECONDS_PER_VIEW * len(viewer.views)

    def fit(self, viewer: Viewer, report: Report) -> tuple[Proposer, list[Proposer]]:
        in_parallel(lambda view: len(self.scan(self._proposer, view, False)), viewer.views, counting(report))
        folds = max(viewer.folds.values())
        return self._proposer, [self._proposer] * (folds and folds + 1)

    def scan(self, proposer: Proposer, view: View, with_pixels: bool) -> list[Batch]:
        return scan_view(_keeping(proposer), view)
