"""Fitting any estimator as a stage's classifier: a score for each class, with and without each fold."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor

from detector.base.records import require
from detector.machines.decisions import Decision, LinearDecision, side_by_side
from detector.machines.estimators import clear_signs, machines_of, strongest
from detector.machines.fast import FastMachine
from detector.machines.nystroem import halved

MOST_FOR_FAST, MOST_FOR_EXACT, MOST_FOR_EACH = 30_000, 6_000, 4_000

LEAST_IN_SAMPLE = 5
"""With fewer positives or negatives in its sample, an output is constant."""


class Fitted(NamedTuple):
    """A stage's classifier.

    Attributes:
        estimator: unfitted. With one output it keeps the σ and C that were chosen, for fitting again.
        by_fold: the decision that was fitted without fold 0, without fold 1, and so on.
    """

    decision: Decision
    estimator: Any
    by_fold: list[Decision]


def capacity(estimator: Any) -> int:
    """The most examples that are worth gathering for it."""
    return MOST_FOR_FAST if isinstance(machines_of(estimator)[0], FastMachine) else MOST_FOR_EXACT


def fit_outputs(
    estimator: Any,
    x: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None = None,
    folds: np.ndarray | None = None,
    odds: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    most: int | None = None,
) -> Fitted:
    """Fit copies of the estimator to (n, outputs) targets from −1 to 1.

    An estimator of one output is fitted for each in turn, on a sample, and only the first fold is held out.

    Args:
        weights: rows of weight 0 are left out. Only estimators of many outputs heed the other values.
        folds: numbers each row's fold from 0.
        odds: how much each row is preferred as a negative in such a sample.
        groups: rows of one group stay on one side in a search for σ and C.
        most: the size of such a sample. By default it is smaller if there are several slow fits to make.
    """
    weights = np.ones(len(x)) if weights is None else weights
    folds = folds if folds is not None and folds.any() else None
    if getattr(estimator, "many_outputs", False):
        fitted = clone(estimator)
        by_fold = fitted.fit_targets(x, strongest(targets), targets, weights, folds)
        return Fitted(fitted.decision_, estimator, by_fold)
    single = targets.shape[1] == 1
    quick = single and (folds is None or capacity(estimator) == MOST_FOR_FAST)
    most = most or (capacity(estimator) if quick else MOST_FOR_EACH)
    seed, least = getattr(estimator, "random_state", 0), 1 if single and folds is None else LEAST_IN_SAMPLE

    def fit_each(usable: np.ndarray) -> tuple[Decision, Any]:
        decisions, settled = [], estimator
        for column in targets.T:
            signs = clear_signs(column) * usable
            rows = _sample(signs, np.ones(len(x)) if odds is None else odds, most, seed)
            if min(np.sum(signs[rows] > 0), np.sum(signs[rows] < 0)) < least:
                decisions.append(LinearDecision(np.zeros(x.shape[1], np.float32), 0))
                continue
            fitted = _fit(clone(estimator), x[rows], column[rows], None if groups is None else groups[rows])
            decisions.append(fitted.decision_)
            settled = clone(getattr(fitted, "estimator_", fitted)) if single else estimator
        return side_by_side(decisions), settled

    by_fold = [] if folds is None else [fit_each((weights > 0) & (folds != 0))[0]]
    return Fitted(*fit_each(weights > 0), by_fold)


def _sample(signs: np.ndarray, odds: np.ndarray, most: int, seed: int) -> np.ndarray:
    """At most so many of the rows that have a sign, in order. The two signs are drawn about equally."""
    positive = signs > 0
    chances = np.where(positive, 1, odds) / np.bincount(positive)[1 * positive]
    keys = np.random.default_rng(seed).exponential(size=len(signs)) / chances
    return np.sort(np.flatnonzero(signs)[np.argsort(keys[signs != 0])[:most]])


def _fit(estimator: Any, x: np.ndarray, targets: np.ndarray, groups: np.ndarray | None) -> Any:
    if capacity(estimator) == MOST_FOR_EXACT:
        x = halved(x)  # its support vectors go into the model file
    if is_classifier(estimator):
        searches = {"groups": groups} if "by" in estimator.get_params(deep=False) else {}
        estimator.fit(x, np.where(targets > 0, 1, -1), **searches)
    elif is_regressor(estimator):
        estimator.fit(x, targets)
    else:
        estimator.fit(x[targets > 0])
    require(hasattr(estimator, "decision_"), f"{estimator!r} has no form that a model file can hold.")
    return estimator
