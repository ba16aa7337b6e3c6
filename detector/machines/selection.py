"""Feature selection by how strongly the decision function depends on each feature."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags
from sklearn.utils.validation import check_is_fitted

from detector.base.records import require
from detector.machines.estimators import check_positive, checked_examples
from detector.machines.kernels.pairs import Pairs, Points, row_blocks
from detector.machines.machine import KernelMachine
from detector.machines.tuning import Classifier, Tuned


def feature_importances(fitted: Classifier | Tuned, within: float | None = None) -> np.ndarray:
    """For each feature, Σ |∂f/∂x| over the support vectors, or over those where |f + b| ≤ `within`."""
    check_is_fitted(fitted)
    machine = fitted.estimator_ if isinstance(fitted, Tuned) else fitted
    vectors = places = np.asarray(machine.support_vectors_, float)
    if within is not None:
        places = vectors[np.abs(machine.margins_[machine.support_]) <= within + 1e-3]
        require(len(places), f"No support vector has an output within {within} of zero; raise `within`.")
    points, terms, importances = Points(vectors), machine.terms(), np.zeros(vectors.shape[1])
    for rows in row_blocks(len(places), max(vectors.shape)):
        pairs = Pairs(places[rows], points)
        gradients = sum(kernel.gradient(pairs, terms[kernel][None]) for kernel in terms)
        importances += np.abs(gradients).sum(axis=0)
    return importances


def most_important(importances: np.ndarray, count: int) -> np.ndarray:
    """The indices of the `count` most important features, best first."""
    check_positive("The number of features to keep", count, whole=True)
    require(count <= len(importances), f"Cannot keep {count} features: there are only {len(importances)}.")
    return np.argsort(-importances, kind="stable")[:count]


class GradientSelector(SelectorMixin, BaseEstimator):
    """Keeps the features along which a machine's output changes most at its support vectors.

    Parameters
    ----------
    estimator : the KernelMachine, VCC, ACC or Tuned to fit and examine; a Gaussian SVM by default.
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
            f"GradientSelector takes a KernelMachine, VCC, ACC or Tuned, not {estimator!r}.",
        )
        check_positive("within", self.within, optional=True)
        self.estimator_ = clone(estimator).fit(x, y)
        self.importances_ = feature_importances(self.estimator_, self.within)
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
