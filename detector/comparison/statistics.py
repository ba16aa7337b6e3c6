"""Figures for each run's scores, and how much of them is the luck of the test set."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse, special

from detector.evaluation.roc import Roc, roc_curve, score_levels

RESAMPLES = 1000
_RESAMPLES_AT_ONCE = 100
_FEWEST_FALSE_POSITIVES = 2


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% bootstrap interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Resampled:
    """A figure from 0 to 1, on the test set and on bootstrap samples that the figures to compare share.

    Attributes:
        groups: how many independent images hold a positive.
    """

    value: float
    samples: np.ndarray
    groups: int

    def estimate(self) -> Estimate:
        return Estimate(self.value, *np.quantile(self.samples, [0.025, 0.975]).tolist())

    def error_of_lead(self, other: "Resampled") -> float:
        return float(np.std(self.samples - other.samples) * np.sqrt(self.groups / max(self.groups - 1, 1)))

    def p_value(self, other: "Resampled") -> float:
        """Of a paired t test, but never below the chance that every image favours the same run by luck."""
        ratio = abs(self.value - other.value) / max(self.error_of_lead(other), 1e-12)
        return max(2 * float(special.stdtr(max(self.groups - 1, 1), -ratio)), 2.0 ** (1 - self.groups))

    def lead_over(self, other: "Resampled", comparisons: int = 1) -> Estimate:
        """The paired difference. Its interval holds for that many comparisons at once (Bonferroni)."""
        lead, level = self.value - other.value, 0.05 / max(comparisons, 1)
        if 2.0 ** (1 - self.groups) >= level:
            return Estimate(lead, -1.0, 1.0)
        margin = float(special.stdtrit(self.groups - 1, 1 - level / 2)) * self.error_of_lead(other)
        return Estimate(lead, lead - margin, lead + margin)


@dataclass(frozen=True, eq=False)
class Figures:
    """What one run's test scores amount to.

    Attributes:
        log_auc: the mean detection rate over the logarithmic axis, from the lowest fixed rate to 1.
        detection_rates: for each fixed false-positive rate.
        resampled: the log AUC again, for comparing runs that were measured together.
    """

    log_auc: Estimate
    auc: Estimate
    detection_rates: dict[float, Estimate]
    roc: Roc = field(repr=False)
    resampled: Resampled = field(repr=False)

    def lead_over(self, other: "Figures", comparisons: int = 1) -> Estimate:
        return self.resampled.lead_over(other.resampled, comparisons)


def fixed_rates(negatives: int) -> list[float]:
    """The powers of ten, from 0.1 down, that this many negatives can measure."""
    return [1 / 10**k for k in range(1, 10) if k == 1 or negatives >= _FEWEST_FALSE_POSITIVES * 10**k]


def measure(all_scores: list[np.ndarray], y: np.ndarray, groups: np.ndarray, seed: int = 0) -> list[Figures]:
    """The figures of several runs on one test set.

    The bootstrap draws whole groups, since crops of one image are not independent, and draws those
    with and without a positive apart, so that every sample has positives.
    """
    rates = fixed_rates(int((y <= 0).sum()))
    groups = np.unique(groups, return_inverse=True)[1]
    has_positive = np.bincount(groups, y > 0) > 0
    tallies = [_tally(scores, y, groups) for scores in all_scores]
    resampled: list[list[np.ndarray]] = [[] for _ in all_scores]
    random = np.random.default_rng(seed)
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
        draws = draw_groups(has_positive, _RESAMPLES_AT_ONCE, random)
        for samples, (positives, negatives) in zip(resampled, tallies, strict=True):
            samples.append(_measures(Roc.of_counts((positives @ draws).T, (negatives @ draws).T), rates))
    return [
        _figures(roc_curve(scores, y), np.hstack(samples), rates, int(has_positive.sum()))
        for scores, samples in zip(all_scores, resampled, strict=True)
    ]


def _tally(scores: np.ndarray, y: np.ndarray, groups: np.ndarray) -> list[sparse.csr_array]:
    """For the positives and the negatives, the number of windows by score level and group."""
    levels, count = score_levels(scores, y)
    shape = (count, groups.max() + 1)
    return [
        sparse.csr_array((np.ones(side.sum()), (levels[side], groups[side])), shape)
        for side in (y > 0, y <= 0)
    ]


def draw_groups(strata: np.ndarray, samples: int, random: np.random.Generator) -> np.ndarray:
    """(groups, samples): how often each group is drawn."""
    draws = np.zeros((samples, len(strata)))
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        for sample in draws:
            sample += np.bincount(random.choice(members, len(members)), minlength=len(strata))
    return np.ascontiguousarray(draws.T)


def _measures(roc: Roc, rates: list[float]) -> np.ndarray:
    return np.array([roc.log_auc(rates[-1]), roc.auc(), *map(roc.detection_rate, rates)])


def _figures(roc: Roc, resampled: np.ndarray, rates: list[float], groups: int) -> Figures:
    table = np.vstack([_measures(roc, rates), np.quantile(resampled, [0.025, 0.975], axis=1)])
    log_auc, auc, *detection_rates = (Estimate(*column) for column in table.T.tolist())
    return Figures(
        log_auc,
        auc,
        dict(zip(rates, detection_rates, strict=True)),
        roc,
        Resampled(log_auc.value, resampled[0], groups),
    )
