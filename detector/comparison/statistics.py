"""Figures for each run's scores, and how much of them is the luck of the test set."""

from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np
from scipy import sparse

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
class Figures:
    """What one run's test scores amount to.

    Attributes:
        log_auc: the mean detection rate over the logarithmic axis, from the lowest fixed rate to 1.
        detection_rates: for each fixed false-positive rate.
        resampled: the log AUC on each bootstrap sample. Runs measured together share the samples.
    """

    log_auc: Estimate
    auc: Estimate
    detection_rates: dict[float, Estimate]
    roc: Roc = field(repr=False)
    resampled: np.ndarray = field(repr=False)

    def lead_over(self, other: "Figures", comparisons: int = 1) -> Estimate:
        """The paired difference in log AUC. Its interval holds for that many comparisons at once."""
        lead = self.log_auc.value - other.log_auc.value
        deviations = NormalDist().inv_cdf(1 - 0.025 / max(comparisons, 1))  # Bonferroni
        margin = deviations * float(np.std(self.resampled - other.resampled))
        return Estimate(lead, lead - margin, lead + margin)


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
        draws = _draw_groups(has_positive, random)
        for samples, (positives, negatives) in zip(resampled, tallies, strict=True):
            samples.append(_measures(Roc.of_counts((positives @ draws).T, (negatives @ draws).T), rates))
    return [
        _figures(roc_curve(scores, y), np.hstack(samples), rates)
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


def _draw_groups(strata: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(groups, samples): how often each group is drawn."""
    draws = np.zeros((_RESAMPLES_AT_ONCE, len(strata)))
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        for sample in draws:
            sample += np.bincount(random.choice(members, len(members)), minlength=len(strata))
    return np.ascontiguousarray(draws.T)


def _measures(roc: Roc, rates: list[float]) -> np.ndarray:
    return np.array([roc.log_auc(rates[-1]), roc.auc(), *map(roc.detection_rate, rates)])


def _figures(roc: Roc, resampled: np.ndarray, rates: list[float]) -> Figures:
    table = np.vstack([_measures(roc, rates), np.quantile(resampled, [0.025, 0.975], axis=1)])
    log_auc, auc, *detection_rates = (Estimate(*column) for column in table.T.tolist())
    return Figures(log_auc, auc, dict(zip(rates, detection_rates, strict=True)), roc, resampled[0])
