"""A later stage of the cascade: crop each candidate, represent it, score it and refine its box."""

from dataclasses import dataclass, replace

import numpy as np

from detector.base.records import Record, get, get_array, get_float, get_int, require
from detector.features.inputs import luma
from detector.features.registry import Chain
from detector.features.resampling import mirror
from detector.machines.decisions import Decision, decision_from_record
from detector.scanning import boxes as geometry
from detector.scanning.pyramid import Pyramid
from detector.scanning.window import Window

PIXELS_AT_ONCE = 300_000
UNLIMITED = 1e9
SEARCHED_SIZES = 1.13 ** np.array([0, -1, 1, -2, 2])


@dataclass(frozen=True, eq=False)
class Stage:
    """A representation, a classifier and a rejection threshold.

    Attributes:
        refiner: the linear map, offsets last, from `decision.expand`'s features to the four steps that
            refine a box; or None.
        carry: the share of a candidate's new score that comes from its score so far.
        threshold: the new score that a candidate needs to go on.
        gate: the score so far that a candidate needs to be looked at. The others go on as they are.
        mirrored: it looks at each crop's mirror image, which gives a second pass a second opinion.
        reach: in place of a refiner, it scores every window up to so many of its pixels from a box, at
            five sizes, and moves the box to the best. That suits features that need exact alignment.
    """

    window: Window
    representation: Chain
    decision: Decision
    refiner: np.ndarray | None
    carry: float
    threshold: float
    gate: float = -UNLIMITED
    mirrored: bool = False
    reach: int = 0

    def judge(self, pyramid: Pyramid, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The refined boxes, and this stage's own scores."""
        if self.reach:
            return self._search_around(pyramid, boxes)
        scores, steps = np.zeros(len(boxes)), np.zeros((len(boxes), 4))
        batch = max(PIXELS_AT_ONCE // (self.window.width * self.window.height), 1)
        for start in range(0, len(boxes), batch):
            part = slice(start, start + batch)
            crops = self.window.crops(pyramid, boxes[part])
            features = self.decision.expand(
                self.representation.transform(mirror(crops) if self.mirrored else crops)
            )
            scores[part] = self.decision.score_expanded(features)
            if self.refiner is not None:
                steps[part] = features @ self.refiner[:-1] + self.refiner[-1]
        if self.mirrored:
            steps[:, 0] *= -1
        return geometry.move(boxes, np.nan_to_num(steps)), scores

    def score_windows(self, regions: np.ndarray, stride: int = 1) -> np.ndarray:
        """(n, rows, columns) scores of the windows in (n, height, width, 3) regions."""
        if self.representation.steps[0].sees_grey:
            regions = luma(regions)
        shape = (self.window.height, self.window.width, *regions.shape[3:])
        views = np.lib.stride_tricks.sliding_window_view(regions, (1, *shape))[:, ::stride, ::stride]
        features = self.representation.transform(np.array(views).reshape(-1, *shape))
        return self.decision(features).reshape(views.shape[:3])

    def _search_around(self, pyramid: Pyramid, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        window, side = self.window, 2 * self.reach + 1
        wider = replace(window, width=window.width + side - 1, height=window.height + side - 1)
        sizes = (geometry.sizes(boxes)[:, None] * SEARCHED_SIZES[:, None]).reshape(-1, 2)
        tried = geometry.around(geometry.centres(boxes).repeat(len(SEARCHED_SIZES), axis=0), sizes)
        scores = np.zeros((len(tried), side, side))
        batch = max(PIXELS_AT_ONCE // (side**2 * window.width * window.height), 1)
        for start in range(0, len(tried), batch):
            regions = wider.crops(pyramid, tried[start : start + batch])
            found = self.score_windows(mirror(regions) if self.mirrored else regions)
            scores[start : start + batch] = found[..., ::-1] if self.mirrored else found
        per_box = len(SEARCHED_SIZES) * side**2
        best = scores.reshape(len(boxes), per_box).argmax(1) + per_box * np.arange(len(boxes))
        which, down, across = np.unravel_index(best, scores.shape)
        shifts = (np.column_stack([across, down]) - self.reach) / (window.object_width, window.object_height)
        return geometry.move(tried[which], np.hstack([shifts, 0 * shifts])), scores.ravel()[best]

    def to_record(self) -> Record:
        return {
            "window": self.window.to_record(),
            "representation": self.representation.to_record(),
            "classifier": self.decision.to_record(),
            "refiner": self.refiner,
            "carry": self.carry,
            "threshold": self.threshold,
            "gate": self.gate,
            "mirrored": self.mirrored,
            "reach": self.reach,
        }

    @classmethod
    def from_record(cls, record: Record) -> "Stage":
        window = Window.from_record(get(record, "window", dict))
        representation = Chain.from_record(get(record, "representation", dict))
        decision = decision_from_record(get(record, "classifier", dict))
        blank = representation.transform(np.zeros((1, window.height, window.width, 3), np.uint8))
        require(
            blank.shape == (1, decision.dimension), "a stage's classifier does not fit its representation"
        )
        shape = (decision.expand(blank).shape[1] + 1, 4)
        refiner = None if record.get("refiner") is None else get_array(record, "refiner", shape)
        carry = get_float(record, "carry", 0, 1)
        threshold, gate = get_float(record, "threshold"), get_float(record, "gate")
        reach = get_int(record, "reach", 0, 8) if "reach" in record else 0  # format version 1 has none
        mirrored = get(record, "mirrored", bool)
        return cls(window, representation, decision, refiner, carry, threshold, gate, mirrored, reach)
