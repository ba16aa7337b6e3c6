"""Precision, recall and miss rate over all thresholds, for one class."""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, Decimal

import numpy as np

from detector.evaluation.matching import Matches


class Curve:
    """What each threshold would give on a set of images, from one `Matches` per image.

    Attributes:
        thresholds: the distinct scores, best first. The other arrays have a value for each.
        right, wrong: the numbers of hits and of false alarms that score at least so much.
    """

    def __init__(self, matches: Sequence[Matches]) -> None:
        self.images = len(matches)
        self.objects = sum(image.objects for image in matches)
        scores = np.concatenate([np.zeros(0), *(image.scores[~image.excused] for image in matches)])
        hits = np.concatenate([np.zeros(0, bool), *(image.hits[~image.excused] for image in matches)])
        order = np.argsort(-scores, kind="stable")
        scores, self._hits = scores[order], hits[order]
        ends_tie = np.ones(len(scores), bool)  # no threshold separates equal scores
        ends_tie[:-1] = scores[:-1] != scores[1:]
        self.thresholds = scores[ends_tie]
        self.right = np.cumsum(self._hits)[ends_tie]
        self.wrong = np.cumsum(~self._hits)[ends_tie]

    @property
    def precision(self) -> np.ndarray:
        return self.right / (self.right + self.wrong)

    @property
    def recall(self) -> np.ndarray:
        return self.right / max(self.objects, 1)

    @property
    def false_alarms_per_image(self) -> np.ndarray:
        return self.wrong / max(self.images, 1)

    def average_precision(self) -> float:
        """The area under the precision-recall curve's upper envelope, as in Pascal VOC since 2010."""
        return float(np.diff(self.recall, prepend=0) @ _envelope(self.precision))

    def coco_average_precision(self) -> float:
        """The envelope's mean at 101 recalls. Like pycocotools, it takes equal scores in their order."""
        right = np.cumsum(self._hits)
        precision = np.append(_envelope(right / np.arange(1, len(right) + 1)), 0)
        reached = np.searchsorted(right / max(self.objects, 1), np.linspace(0, 1, 101))
        return float(precision[reached].mean())

    def recall_at(self, false_alarms: float) -> float:
        """The best recall with at most so many false alarms in the whole set."""
        return float(self.recall[self.wrong <= false_alarms].max(initial=0))

    def recall_at_equal_error(self) -> float:
        """The recall where it meets the precision."""
        return float(np.minimum(self.recall, _envelope(self.precision)).max(initial=0))

    def log_average_miss_rate(self) -> float:
        """The geometric mean of the miss rate at nine rates from 0.01 to 1 false alarm per image."""
        allowed = (np.logspace(-2, 0, 9) * self.images).round(6)  # or a whole number may fall just short
        misses = [1 - self.recall_at(count) for count in allowed]
        return float(np.exp(np.log(np.maximum(misses, 1e-4)).mean()))

    def counts_at(self, threshold: float) -> tuple[int, int]:
        """The numbers of hits and of false alarms that score at least `threshold`."""
        passed = np.count_nonzero(self.thresholds >= threshold)
        return (int(self.right[passed - 1]), int(self.wrong[passed - 1])) if passed else (0, 0)

    def precision_recall_at(self, threshold: float) -> tuple[float, float]:
        """Where nothing passes the threshold, both are 0."""
        right, wrong = self.counts_at(threshold)
        return right / max(right + wrong, 1), right / max(self.objects, 1)

    def best_threshold(self) -> float | None:
        """The score at which F1 is highest, or None if nothing was found."""
        if not self.right.any():
            return None
        return float(self.thresholds[np.argmax(self.right / (self.right + self.wrong + self.objects))])

    def rounded(self, threshold: float) -> float:
        """Rounded down, with enough decimals to keep the very same detections."""
        for places in range(2, 13):
            rounded = float(Decimal(repr(float(threshold))).quantize(Decimal(10) ** -places, ROUND_FLOOR))
            if self.counts_at(rounded) == self.counts_at(threshold):
                break
        return rounded


def _envelope(precision: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(precision[::-1])[::-1]
