"""Feature selection by how strongly the decision function depends on each feature."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags
from sklearn.utils.validation import check_is_fitted

from detector.base.records import require
from detector.machines.decisions import EnsembleDecision, NystroemDecision
from detector.machines.estimators import check_positive, checked_examples
from detector.machines.kernels.pairs import Pairs, Points, row_blocks
from detector.machines.machine import KernelMachine
from detector.machines.primal import LinearSVM
from detector.machines.tuning import Classifier, Tuned, machines_of


def feature_importances(fitted: Classifier | Tuned, x: np.ndarray, within: float | None = None) -> np.ndarray:
    """For each feature, Σ |∂f/∂x| over the support vectors, or over those where |f + b| ≤ `within`.

    `x` holds the examples that it was fitted to.
    """
    check_is_fitted(fitted)
    machine = fitted.estimator_ if isinstance(fitted, Tuned) else fitted
    is_primal = isinstance(machines_of(machine)[0], LinearSVM)
    support = (
        np.flatnonzero(machine.margins_ <= max(machine.margins_.min(), 1)) if is_primal else machine.support_
    )
    if within is not None:
        support = support[np.abs(machine.margins_[support]) <= within + 1e-3]
        require(len(support), f"No support vector has an output within {within} of zero; raise `within`.")
    gradients = _primal_gradients(machine.decision_) if is_primal else _kernel_gradients(machine)
    importances = np.zeros(x.shape[1])
    for rows in row_blocks(len(support), max(len(support), x.shape[1])):
        importances += np.abs(gradients(x[support[rows]].astype(float))).sum(axis=0)
    return importances


def _kernel_gradients(machine: Any) -> Callable[[np.ndarray], np.ndarray]:
    points, terms = Points(np.asarray(machine.support_vectors_, float)), machine.terms()

    def gradients(x: np.ndarray) -> np.ndarray:
        pairs = Pairs(x, points)
        return np.sum([kernel.gradient(pairs, terms[kernel][None]) for kernel in terms], axis=0)

    return gradients


def _primal_gradients(decision: Any) -> Callable[[np.ndarray], np.ndarray]:
    linear: Any = decision.inner if isinstance(decision, NystroemDecision) else decision
    weights = linear.weights @ linear.vectors if isinstance(linear, EnsembleDecision) else linear.weights
    at_centres, plain = np.split(weights, [len(weights) - decision.dimension])
    return lambda x: plain + (decision.basis.gradients(x, at_centres) if len(at_centres) else 0 * x)


def most_important(importances: np.ndarray, count: int) -> np.ndarray:
    """The indices of the `count` most important features, best first."""
    check_positive("The number of features to keep", count, whole=True)
    require(count <= len(importances), f"Cannot keep {count} features: there are only {len(importances)}.")
    return np.argsort(-importances, kind="stable")[:count]


class GradientSelector(SelectorMixin, BaseEstimator):
    """Keeps the features along which a machine's output changes most at its support vectors.

    Parameters
    ----------
    estimator : the machine, VCC, ACC or Tuned to fit and examine; a Gaussian SVM by default.
    count : how many features to keep; half by default.
    within : look only at support vectors where |f + b| is at most this.

    Attributes
    ----------
    estimator_, importances_ : the machine fitted on all features, and each feature's score.
    """

    def __init__(
        self,
        estimator: Classifier | Tuned | None = None,
        *,
        count: int | None = None,
        within: float | None = None,
    ) -> None:
        self.estimator = estimator
        self.count = count
        self.within = within

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, y = checked_examples(self, X, y)
        estimator = KernelMachine() if self.estimator is None else self.estimator
        require(
            isinstance(estimator, Classifier | Tuned),
            f"GradientSelector takes a machine, VCC, ACC or Tuned, not {estimator!r}.",
        )
        check_positive("within", self.within, optional=True)
        self.estimator_ = clone(estimator).fit(x, y)
        self.importances_ = feature_importances(self.estimator_, x, self.within)
        self._kept = most_important(
            self.importances_, -(-x.shape[1] // 2) if self.count is None else self.count
        )
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self._kept)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
