"""Feature selection by how strongly the decision function depends on each feature."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags
from sklearn.utils.validation import check_is_fitted

from detector import machines
from detector.base.cores import by_rows
from detector.base.records import require
from detector.machines import decisions
from detector.machines.collapse import merged_terms
from detector.machines.decisions import Decision
from detector.machines.estimators import Machine, check_positive, checked_examples
from detector.machines.kernels.pairs import Pairs, Points


def select_features(decision: Decision, x: np.ndarray, targets: np.ndarray, count: int) -> np.ndarray:
    """The features that matter most to a decision that was fitted to these targets, best first."""
    margins = np.sign(targets) * by_rows(decision, x)
    return most_important(_importances(decision, x[_on_the_margin(margins)]), count)


def _on_the_margin(margins: np.ndarray) -> np.ndarray:
    """The rows that would be an SVM's support vectors, for any output."""
    least = margins.reshape(len(margins), -1).min(1)
    return np.flatnonzero(least <= max(least.min(), 1 + 1e-3))


def _importances(decision: Decision, x: np.ndarray) -> np.ndarray:
    """For each feature, Σ |∂f/∂x| over the rows and the outputs."""
    return by_rows(lambda rows: np.abs(list(_gradients(decision, rows.astype(float)))).sum(0), x).sum(0)


def _gradients(decision: Decision, x: np.ndarray) -> Iterator[np.ndarray]:
    """For each output, its gradient at each row. A vote of signs counts as one of real outputs."""
    match decision:
        case decisions.LinearDecision(weights=weights):
            yield np.broadcast_to(weights, x.shape)
        case decisions.QuadraticDecision(matrix=matrix, weights=weights):
            yield x @ matrix + x @ matrix.T + weights
        case decisions.KernelDecision(kernel=kernel, vectors=vectors, coefficients=coefficients):
            pairs = Pairs(x, Points(vectors.astype(float)))
            yield from (kernel.gradient(pairs, row[None]) for row in np.atleast_2d(coefficients.T))
        case decisions.EnsembleDecision(vectors=vectors):
            pairs, terms = Pairs(x, Points(vectors.astype(float))), merged_terms(decision)
            yield np.sum([kernel.gradient(pairs, terms[kernel][None]) for kernel in terms], axis=0)
        case decisions.NystroemDecision(basis=basis, inner=inner):
            for slopes in _gradients(inner, basis.expand(x)):
                at_centres, plain = np.hsplit(slopes, [len(basis.centres)])
                yield plain + basis.gradients(x, at_centres)
        case decisions.SeparateDecisions(members=members):
            for member in members:
                yield from _gradients(member, x)


def most_important(importances: np.ndarray, count: int) -> np.ndarray:
    """The indices of the `count` most important features, best first."""
    check_positive("The number of features to keep", count, whole=True)
    require(count <= len(importances), f"Cannot keep {count} features: there are only {len(importances)}.")
    return np.argsort(-importances, kind="stable")[:count]


@dataclass(eq=False, repr=False)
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

    estimator: Machine | None = None
    _: KW_ONLY
    count: int | None = None
    within: float | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, y = checked_examples(self, X, y)
        estimator = machines.KernelMachine() if self.estimator is None else self.estimator
        require(
            isinstance(estimator, Machine),
            f"GradientSelector takes a machine, VCC, ACC or Tuned, not {estimator!r}.",
        )
        check_positive("within", self.within, optional=True)
        self.estimator_ = clone(estimator).fit(x, y)
        fitted = getattr(self.estimator_, "estimator_", self.estimator_)
        support = fitted.support_ if hasattr(fitted, "support_") else _on_the_margin(fitted.margins_)
        if self.within is not None:
            support = support[
                np.abs(fitted.margins_).reshape(len(x), -1)[support].min(1) <= self.within + 1e-3
            ]
            require(
                len(support), f"No support vector has an output within {self.within} of zero; raise `within`."
            )
        self.importances_ = _importances(fitted.decision_, x[support])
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
