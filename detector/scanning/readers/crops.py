"""A candidate's features, computed on a crop."""

from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from detector.base.records import Record, get, get_int
from detector.features.inputs import luma
from detector.features.registry import Chain
from detector.features.resampling import mirror
from detector.machines.decisions import Decision
from detector.scanning import boxes as geometry
from detector.scanning.candidates import Candidates, Site
from detector.scanning.readers import Reader
from detector.scanning.window import Window

PIXELS_AT_ONCE = 300_000
SIZE_STEP = 1.13


@dataclass(frozen=True, eq=False)
class Crops(Reader):
    """A representation of each candidate's window.

    Attributes:
        mirrored: it looks at each crop's mirror image, which gives a second pass a second opinion.
        reach: in place of a refiner, it scores 3×3 places at 3 sizes around a box, so many of its pixels
            and size steps apart, and moves the box to the best. That suits features that need alignment.
    """

    name = "crops"
    window: Window
    representation: Chain
    mirrored: bool = False
    reach: int = 0

    @property
    def batch(self) -> int:
        return max(PIXELS_AT_ONCE // (self.window.width * self.window.height * (27 if self.reach else 1)), 1)

    @property
    def object_height(self) -> float:
        return self.window.object_height

    def __call__(self, site: Site, found: Candidates) -> np.ndarray:
        return self.representation.transform(self._crops(self.window, site, found.boxes))

    def judge(
        self, site: Site, found: Candidates, decision: Decision, refiner: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.reach:
            return self._search_around(site, found.boxes, decision)
        if self.mirrored and refiner is not None:
            refiner = refiner * np.array([-1, 1, 1, 1], np.float32)
        boxes, scores = super().judge(site, found, decision, refiner)
        return np.where(np.isnan(boxes), found.boxes, boxes), scores

    def score_windows(self, regions: np.ndarray, decision: Decision, stride: int) -> np.ndarray:
        """(n, rows, columns, classes) scores of the windows in (n, height, width, 3) regions."""
        if self.representation.steps[0].sees_grey:
            regions = luma(regions)
        shape = (self.window.height, self.window.width, *regions.shape[3:])
        views = np.lib.stride_tricks.sliding_window_view(regions, (1, *shape))[:, ::stride, ::stride]
        features = self.representation.transform(np.array(views).reshape(-1, *shape))
        return decision(features).reshape(*views.shape[:3], -1)

    def _crops(self, window: Window, site: Site, boxes: np.ndarray) -> np.ndarray:
        crops = window.crops(site.image.pyramid, boxes)
        return mirror(crops) if self.mirrored else crops

    def _search_around(
        self, site: Site, boxes: np.ndarray, decision: Decision
    ) -> tuple[np.ndarray, np.ndarray]:
        window, reach = self.window, self.reach
        wider = replace(window, width=window.width + 2 * reach, height=window.height + 2 * reach)
        sizes = geometry.sizes(boxes)[:, None] * SIZE_STEP ** np.array([[0], [-reach], [reach]])
        tried = geometry.around(geometry.centres(boxes).repeat(3, axis=0), sizes.reshape(-1, 2))
        scores = self.score_windows(self._crops(wider, site, tried), decision, reach)
        scores = scores[:, :, ::-1] if self.mirrored else scores
        best = scores.max(3).reshape(len(boxes), 27).argmax(1) + 27 * np.arange(len(boxes))
        which, down, across = np.unravel_index(best, scores.shape[:3])
        shifts = reach * (np.column_stack([across, down]) - 1) / (window.object_width, window.object_height)
        return geometry.move(tried[which], np.hstack([shifts, 0 * shifts])), scores[which, down, across]

    def describe(self) -> Record:
        steps = self.representation.steps
        return {
            "window": str(self.window),
            "features": "+".join(step.name for step in steps),
            "networks": [step.origin() for step in steps if hasattr(step, "origin")],
        }

    def to_record(self) -> Record:
        parts = {"window": asdict(self.window), "representation": self.representation.to_record()}
        return {"name": self.name, **parts, "mirrored": self.mirrored, "reach": self.reach}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(
            Window.from_record(get(record, "window", dict)),
            Chain.from_record(get(record, "representation", dict)),
            get(record, "mirrored", bool),
            get_int(record, "reach", 0, 8),
        )
