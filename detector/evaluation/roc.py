"""ROC curves of window classifiers: the detection rate against false positives per negative window."""

from dataclasses import dataclass

import numpy as np

from detector.base.records import require


@dataclass(frozen=True, eq=False)
class Roc:
    """The curve's points, from (0, 0) at the highest threshold to (1, 1), along the last axis.

    Leading axes, if any, hold several curves, and every measure then has their shape.
    """

    false_positive_rates: np.ndarray
    detection_rates: np.ndarray

    @classmethod
    def of_counts(cls, positives: np.ndarray, negatives: np.ndarray) -> "Roc":
        """From the number of windows of each class at each of the `score_levels`."""
        return cls(_running_shares(negatives), _running_shares(positives))

    def auc(self) -> np.ndarray:
        """The chance that a positive outscores a negative, a tie counting half."""
        heights = (self.detection_rates[..., 1:] + self.detection_rates[..., :-1]) / 2
        return (heights * np.diff(self.false_positive_rates)).sum(-1)

    def detection_rate(self, false_positive_rate: float) -> np.ndarray:
        """The best detection rate of any threshold that stays within the false-positive rate."""
        within = self.false_positive_rates <= false_positive_rate * (1 + 1e-9)
        return (self.detection_rates * within).max(-1)

    def log_auc(self, lowest_rate: float) -> np.ndarray:
        """The mean of `detection_rate` over a logarithmic axis from `lowest_rate` to 1."""
        edges = np.log(np.maximum(self.false_positive_rates, lowest_rate))
        return (self.detection_rates[..., :-1] * np.diff(edges)).sum(-1) / -np.log(lowest_rate)


def roc_curve(scores: np.ndarray, y: np.ndarray) -> Roc:
    """The curve of windows whose `y` is above zero for the positives."""
    levels, count = score_levels(scores, y)
    positive = np.asarray(y) > 0
    return Roc.of_counts(*(np.bincount(levels[side], minlength=count) for side in (positive, ~positive)))


def score_levels(scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, int]:
    """Each window's level, best first, and the number of levels.

    Each score that a positive has is a level, and so is each gap between them. That keeps every
    corner of the curve, while its length does not grow with the number of negatives.
    """
    scores, positive = np.asarray(scores), np.asarray(y) > 0
    require(positive.any() and not positive.all(), "A ROC curve needs both positives and negatives.")
    require(not np.isnan(scores).any(), "A ROC curve needs scores that are not NaN.")
    marks = np.unique(scores[positive])
    upwards = np.searchsorted(marks, scores, "left") + np.searchsorted(marks, scores, "right")
    return 2 * len(marks) - upwards, 2 * len(marks) + 1


def _running_shares(counts: np.ndarray) -> np.ndarray:
    totals = np.cumsum(counts, axis=-1, dtype=float)
    return np.insert(totals / np.maximum(totals[..., -1:], 1), 0, 0, axis=-1)
