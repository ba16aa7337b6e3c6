"""The fast machines: a squared hinge on explicit features, which may include Nyström's kernel features."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from detector.base.cores import ROWS_AT_ONCE, in_parallel
from detector.base.records import require
from detector.machines.basis import KernelBasis
from detector.machines.decisions import Decision, LinearDecision, NystroemDecision
from detector.machines.estimators import (
    TwoClassMachine,
    check_positive,
    checked_examples,
    checked_weights,
    class_weighted,
    warn_of_early_stop,
)
from detector.machines.kernels.algebra import Kernel
from detector.machines.kernels.registry import make_kernel
from detector.machines.solvers.coordinates import fit_ridge, fit_squared_hinge
from detector.machines.solvers.nystrom import whitening_of
from detector.machines.splits import draw_seeds

_WHITENING_RIDGE = 1e-2
_ROWS_FOR_SCALES = 1000


class FeatureSpace:
    """Examples as a primal solver wants them: centred, and scaled so that one C suits any data.

    With a basis, its whitened kernel values come before the plain features, and each of the two
    parts has a total variance of 1. The solver's weights absorb all that, so scoring never pays for it.
    """

    def __init__(self, x: np.ndarray, basis: KernelBasis | None = None) -> None:
        self.basis = basis
        sample = x[:: max(len(x) // _ROWS_FOR_SCALES, 1)].astype(np.float32)
        self._mean, self._scale = x.mean(0, dtype=float).astype(np.float32), 1 / _spread(sample)
        self._whitening, self._kernel_mean = np.zeros((0, 0), np.float32), np.zeros(0, np.float32)
        if basis is not None:
            values = basis.values(sample)
            whitening = whitening_of(basis.kernel, basis.centres, _WHITENING_RIDGE).astype(np.float32)
            self._whitening, self._kernel_mean = whitening / _spread(values @ whitening), values.mean(0)
        split = self._whitening.shape[1]
        self.values = np.empty((len(x), split + x.shape[1]), np.float32)

        def fill(start: int) -> None:
            rows = x[start : start + ROWS_AT_ONCE].astype(np.float32, copy=False)
            out = self.values[start : start + ROWS_AT_ONCE]
            out[:, split:] = (rows - self._mean) * self._scale
            if basis is not None:
                out[:, :split] = (basis.values(rows) - self._kernel_mean) @ self._whitening

        in_parallel(fill, range(0, len(x), ROWS_AT_ONCE))

    def undo(self, linear: np.ndarray) -> np.ndarray:
        """A (features + 1, outputs) map on `values`, offsets last, as one on kernel values and features."""
        split = self._whitening.shape[1]
        weights = np.vstack([self._whitening @ linear[:split], linear[split:-1] * self._scale])
        offsets = linear[-1] - np.append(self._kernel_mean, self._mean) @ weights
        return np.vstack([weights, offsets]).astype(np.float32)

    def wrap(self, decision: Decision) -> Decision:
        """A decision on what `undo` maps from, as one on the plain features."""
        return decision if self.basis is None else NystroemDecision(self.basis, decision)

    def regress(self, targets: np.ndarray, cost: float, seed: int = 0) -> np.ndarray:
        """The ridge regression to the targets, in the form that `undo` gives."""
        return self.undo(fit_ridge(self.values, targets, np.full(len(targets), cost), seed=seed))


def _spread(sample: np.ndarray) -> np.float32:
    return np.float32(np.sqrt(sample.var(0, dtype=float).sum()) or 1)


class LinearSVM(TwoClassMachine):
    """A linear machine with the squared hinge, for many examples of many features. It works in float32.

    Parameters
    ----------
    C : the cost of the loss, on features that are centred and scaled to a total variance of 1.
    class_weight : a dict from class to weight, or "balanced".
    tol : the largest error allowed in a margin.
    max_iter : the most sweeps that the solver makes before it stops and warns.

    Attributes
    ----------
    margins_ : y f(x) for each training example.
    n_iter_ : the sweeps made.
    decision_ : the fitted function.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 0.05,
        max_iter: int = 1000,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Solve the problem. A weight multiplies an example's C."""
        x, y = checked_examples(self, X, y)
        signs = self._learn_classes(y)
        weights = self.example_weights(y, checked_weights(sample_weight, len(y)))
        space = self.feature_space(x, signs)
        linear, self.n_iter_, converged = self.solve(space.values, signs, weights)
        warn_of_early_stop(converged)
        self.margins_ = signs * (space.values @ linear[:-1] + linear[-1])
        plain = space.undo(linear[:, None])[:, 0]
        self.decision_ = space.wrap(LinearDecision(plain[:-1], plain[-1]))
        return self

    def check_settings(self) -> None:
        check_positive("C", self.C)
        check_positive("tol", self.tol)
        check_positive("max_iter", self.max_iter, whole=True)

    def feature_space(self, x: np.ndarray, signs: np.ndarray) -> FeatureSpace:
        """The costly part of a fit, which an ensemble's members and a search for C share."""
        self.check_settings()
        return FeatureSpace(x)

    def solve(
        self, values: np.ndarray, signs: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, int, bool]:
        """The weights on a space's `values`, offset last; the sweeps; and whether they converged."""
        seed = draw_seeds(self.random_state, 1)[0]
        return fit_squared_hinge(values, signs, self.C * weights, self.tol, self.max_iter, seed)

    def example_weights(self, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return class_weighted(self.class_weight, y, counts)


class NystroemSVM(LinearSVM):
    """A LinearSVM on the features together with their Nyström kernel features. It is the detector's default.

    Its time grows linearly with the examples, and its size not at all.

    Parameters
    ----------
    kernel : a positive semidefinite kernel, between the leading principal components of the features.
    centres : how many examples become centres, drawn evenly from the two classes.
    components : how many principal components the kernel compares.
    width : 2σ², as a multiple of the mean squared distance between examples.
    """

    def __init__(
        self,
        kernel: str | Kernel = "gaussian",
        *,
        centres: int = 1000,
        components: int = 128,
        width: float = 1.0,
        C: float = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 0.1,
        max_iter: int = 1000,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            C=C, class_weight=class_weight, tol=tol, max_iter=max_iter, random_state=random_state
        )
        self.kernel = kernel
        self.centres = centres
        self.components = components
        self.width = width

    def check_settings(self) -> None:
        super().check_settings()
        check_positive("centres", self.centres, whole=True)
        check_positive("components", self.components, whole=True)
        check_positive("width", self.width)
        require(
            make_kernel(self.kernel).order == 0,
            "The nystroem classifier needs a positive semidefinite kernel, like gaussian.",
        )

    def feature_space(self, x: np.ndarray, signs: np.ndarray) -> FeatureSpace:
        self.check_settings()
        kernel, seed = make_kernel(self.kernel), draw_seeds(self.random_state, 1)[0]
        kernel.check(min(self.components, *x.shape))
        basis = KernelBasis.draw(kernel, x, signs, self.centres, self.components, self.width, seed)
        return FeatureSpace(x, basis)
