"""What the estimators share: checking input and settings, and predicting from a Decision."""

import contextlib
import math
import numbers
import warnings
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from detector.base.errors import InvalidValueError
from detector.base.records import require
from detector.machines.decisions import Decision
from detector.machines.kernels.algebra import INDEFINITE, Kernel
from detector.machines.kernels.registry import make_kernel
from detector.machines.splits import draw_seeds


class IndefiniteKernelWarning(UserWarning):
    """The kernel is not positive semidefinite, so the answer need not be the optimum."""


def check_positive(name: str, value: Any, whole: bool = False, optional: bool = False) -> None:
    kind = numbers.Integral if whole else numbers.Real
    fits = isinstance(value, kind) and not isinstance(value, bool) and 0 < value < math.inf  # type: ignore[operator]
    noun = "whole number" if whole else "finite number"
    require(fits or (optional and value is None), f"{name} must be a {noun} above zero, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    fits = isinstance(value, str) and value in choices
    require(fits, f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def checked_features(estimator: BaseEstimator, x: ArrayLike, reset: bool = False) -> np.ndarray:
    """`x` as a finite matrix of float32 or float64."""
    with _as_our_error():
        features = validate_data(
            estimator, x, reset=reset, dtype=[float, np.float32], ensure_all_finite=False
        )
    return _finite(features)


def checked_examples(
    estimator: BaseEstimator, x: ArrayLike, y: ArrayLike, reset: bool = True, numeric: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    y = y if y is None else np.asarray(y)
    several = getattr(estimator, "many_outputs", False) and np.ndim(y) == 2 and np.shape(y)[1] > 1
    with _as_our_error():
        features, targets = validate_data(
            estimator,
            x,
            y,
            reset=reset,
            dtype=[float, np.float32],
            ensure_all_finite=False,
            y_numeric=numeric,
            multi_output=several,
        )
        if not numeric:
            check_classification_targets(targets)
    return _finite(features), targets


def checked_weights(sample_weight: ArrayLike | None, count: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(count)
    weights = np.asarray(sample_weight, float)
    require(weights.shape == (count,), f"sample_weight has shape {weights.shape}, not ({count},).")
    require(np.all(np.isfinite(weights) & (weights >= 0)), "Sample weights must be finite and not negative.")
    require(weights.any(), "Every sample weight is zero; at least one must be above zero.")
    return weights


def class_weighted(class_weight: Any, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each example's own weight times that of its class."""
    if class_weight is None:
        return counts
    classes, indices = np.unique(y, return_inverse=True)
    if class_weight == "balanced":
        totals = np.bincount(indices, counts)
        return counts * (totals.sum() / len(classes) / np.where(totals > 0, totals, 1))[indices]
    require(isinstance(class_weight, dict), "class_weight must be a dict, 'balanced' or None.")
    try:
        by_class = compute_class_weight(class_weight, classes=classes, y=y)
    except ValueError as error:
        raise InvalidValueError(str(error)) from None
    require(np.all(np.isfinite(by_class) & (by_class > 0)), "Class weights must be above zero.")
    return counts * by_class[indices]


def fitted_kernel(estimator: Any, x: np.ndarray, weights: np.ndarray | None = None) -> Kernel:
    """The kernel that an estimator's `kernel`, `sigma` and `degree` ask for on these examples."""
    check_positive("sigma", estimator.sigma, optional=True)
    kernel = make_kernel(estimator.kernel, estimator.degree)
    kernel.check(x.shape[1])
    return kernel.with_width(estimator.sigma, x, weights)


def definite_kernel(spec: str | Kernel) -> Kernel:
    kernel = make_kernel(spec)
    require(kernel.order == 0, "Nyström's centres need a positive semidefinite kernel, like gaussian.")
    return kernel


def check_definite(kernel: Kernel, free_offset: bool) -> None:
    """Refuse a kernel that needs more unpenalised terms than there are; warn of an indefinite one."""
    if kernel.order == INDEFINITE:
        message = (
            "This kernel is indefinite: the answer may be a local optimum, with no certificate or bound."
        )
        warnings.warn(message, IndefiniteKernelWarning, stacklevel=3)
        return
    require(
        kernel.order <= 1,
        "A thin-plate kernel of degree 2 or more needs a polynomial null space, which only "
        "RegularizationNetwork has; use that, or thin_plate:degree=1.",
    )
    require(
        kernel.order == 0 or free_offset,
        "Multiquadric and thin-plate kernels are only conditionally definite; use them with offset='free'.",
    )


def warn_of_early_stop(converged: bool) -> None:
    if not converged:
        message = "The solver stopped short of the optimum. Scale the features, lower C, or raise max_iter."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def strongest(targets: np.ndarray) -> np.ndarray:
    """For (n, outputs) targets, each row's class: the output of its highest positive target, or −1."""
    return np.where(targets.max(1) > 0, targets.argmax(1), -1)


def clear_signs(targets: np.ndarray) -> np.ndarray:
    """Targets from −1 to 1 as the labels of a two-class problem, with 0 for those that are in doubt."""
    return (targets > 0.3).astype(float) - (targets < -0.7)


def machines_of(estimator: Any) -> list[Any]:
    """The single machines inside a search or an ensemble, or else the estimator itself."""
    return estimator.machines() if hasattr(estimator, "machines") else [estimator]


class Machine(ClassifierMixin, BaseEstimator):
    """A classifier whose fitted form is `decision_`.

    For two classes it has one output, above zero for `classes_[1]`. One of `many_outputs` also takes more
    classes, or a column of labels for each output.
    """

    many_outputs = False
    classes_: np.ndarray
    decision_: Decision

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """f(x) + b for each row, computed in float32 if X is float32."""
        check_is_fitted(self, "decision_")
        return self._as_given(self.decision_(checked_features(self, X)))

    def predict(self, X: ArrayLike) -> np.ndarray:
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return np.where(scores > 0, self.classes_[-1:], self.classes_[:1]).astype(self.classes_.dtype)
        return self.classes_[scores.argmax(1)] if self._flags is None else (scores > 0).astype(self._flags)

    def example_weights(self, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return class_weighted(self.get_params()["class_weight"], y if y.ndim == 1 else strongest(y), counts)

    def _learn_classes(self, y: np.ndarray) -> np.ndarray:
        """Note the classes, and give the labels as (n, outputs) targets of ±1."""
        self._flags = y.dtype if y.ndim == 2 else None
        if y.ndim == 2:
            require(np.isin(y, (0, 1)).all(), "A y of several columns must hold only 0 and 1.")
            self.classes_ = np.arange(y.shape[1])
            return np.where(y, 1.0, -1.0)
        self.classes_ = np.unique(y)
        if len(self.classes_) <= 2:
            return self._signs(y)[:, None]
        require(
            self.many_outputs,
            f"Only binary classification is supported, and y has {len(self.classes_)} classes; "
            "use a SharedKernelMachine, or wrap the machine in scikit-learn's OneVsRestClassifier.",
        )
        return np.where(y[:, None] == self.classes_, 1.0, -1.0)

    def _signs(self, y: np.ndarray) -> np.ndarray:
        if len(self.classes_) == 1 and y.dtype.kind in "biuf":
            return np.where(y > 0, 1.0, -1.0)
        return np.where(y == self.classes_[-1], 1.0, -1.0)

    def _seed(self) -> int:
        return draw_seeds(self.get_params()["random_state"], 1)[0]

    @staticmethod
    def _as_given(values: np.ndarray) -> np.ndarray:
        """Without the last axis if there is one output, as scikit-learn has it."""
        return values[..., 0] if values.shape[-1] == 1 else values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = tags.classifier_tags.multi_label = self.many_outputs
        return tags


@contextlib.contextmanager
def _as_our_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InvalidValueError(str(error)) from None


def _finite(x: np.ndarray) -> np.ndarray:
    if not (np.isfinite(x.min()) and np.isfinite(x.max())):
        row, column = np.argwhere(~np.isfinite(x))[0]
        raise InvalidValueError(
            f"X contains NaN or infinity, first in row {row}, column {column}. "
            "Drop such rows, or fill them in with scikit-learn's SimpleImputer."
        )
    return x
