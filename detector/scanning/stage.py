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
SIZE_STEP = 1.13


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
        reach: in place of a refiner, it scores 3×3 places at 3 sizes around a box, so many of its pixels
            and size steps apart, and moves the box to the best. That suits features that need alignment.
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
        window, reach = self.window, self.reach
        wider = replace(window, width=window.width + 2 * reach, height=window.height + 2 * reach)
        sizes = geometry.sizes(boxes)[:, None] * SIZE_STEP ** np.array([[0], [-reach], [reach]])
        tried = geometry.around(geometry.centres(boxes).repeat(3, axis=0), sizes.reshape(-1, 2))
        scores = np.zeros((len(tried), 3, 3))
        batch = max(PIXELS_AT_ONCE // (9 * window.width * window.height), 1)
        for start in range(0, len(tried), batch):
            regions = wider.crops(pyramid, tried[start : start + batch])
            found = self.score_windows(mirror(regions) if self.mirrored else regions, reach)
            scores[start : start + batch] = found[..., ::-1] if self.mirrored else found
        best = scores.reshape(len(boxes), 27).argmax(1) + 27 * np.arange(len(boxes))
        which, down, across = np.unravel_index(best, scores.shape)
        shifts = reach * (np.column_stack([across, down]) - 1) / (window.object_width, window.object_height)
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
            **({"reach": self.reach} if self.reach else {}),  # a version 1 model keeps its fingerprint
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
