"""The fast machines for wide features: a squared hinge, by coordinate descent, in float32."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from detector.base.cores import by_rows
from detector.base.records import require
from detector.machines.collapse import collapse_ensemble
from detector.machines.decisions import Decision, EnsembleDecision, NystroemDecision, side_by_side
from detector.machines.estimators import check_positive, clear_signs, definite_kernel, strongest
from detector.machines.fast import FastMachine, Solved
from detector.machines.kernels.algebra import Kernel
from detector.machines.kernels.families import Linear
from detector.machines.nystroem import NystroemMap, even_odds
from detector.machines.solvers.coordinates import descend

_WHITENING_RIDGE = 1e-2
_ROWS_FOR_SCALES = 1000
_RIDGE_SWEEPS = 8


class FeatureSpace:
    """Examples as a primal solver wants them: centred, and scaled so that one C suits any data.

    With a basis, its whitened kernel values come before the plain features, and each of the two
    parts has a total variance of 1. The solver's weights absorb all that, so scoring never pays for it.
    """

    def __init__(self, x: np.ndarray, basis: NystroemMap | None = None) -> None:
        self.basis = basis
        sample = x[:: max(len(x) // _ROWS_FOR_SCALES, 1)].astype(np.float32)
        self._mean, self._scale = x.mean(0, dtype=float).astype(np.float32), 1 / _spread(sample)
        self._whitening, self._kernel_mean = np.zeros((0, 0), np.float32), np.zeros(0, np.float32)
        if basis is not None:
            values = basis.values(sample)
            whitening = basis.whitening(_WHITENING_RIDGE).astype(np.float32)
            self._whitening, self._kernel_mean = whitening / _spread(values @ whitening), values.mean(0)
        self.split = self._whitening.shape[1]
        self.values = by_rows(self._values_of, x)

    def _values_of(self, x: np.ndarray) -> np.ndarray:
        x = x.astype(np.float32, copy=False)
        plain = (x - self._mean) * self._scale
        if self.basis is None:
            return plain
        return np.hstack([(self.basis.values(x) - self._kernel_mean) @ self._whitening, plain])

    def _undo(self, linear: np.ndarray) -> np.ndarray:
        """A (features + 1, outputs) map on `values`, offsets last, as one on kernel values and features."""
        weights = np.vstack([self._whitening @ linear[: self.split], linear[self.split : -1] * self._scale])
        offsets = linear[-1] - np.append(self._kernel_mean, self._mean) @ weights
        return np.vstack([weights, offsets]).astype(np.float32)

    def vote(self, linear: np.ndarray) -> EnsembleDecision:
        plain, count = self._undo(linear), linear.shape[1]
        return EnsembleDecision.vote([Linear()] * count, plain[:-1].T.copy(), np.eye(count), plain[-1])

    def decision(self, votes: list[EnsembleDecision]) -> Decision:
        inner = side_by_side([collapse_ensemble(vote) for vote in votes])
        return inner if self.basis is None else NystroemDecision(self.basis, inner)

    def regress(self, targets: np.ndarray, cost: float, seed: int = 0) -> np.ndarray:
        """The ridge regression to the targets, as a map on kernel values and features, offsets last."""
        costs = np.full(targets.shape, cost)
        require(
            np.isfinite(self.values.sum() + targets.sum()),
            "A regression was given values that are not finite.",
        )
        return self._undo(descend(self.values, targets, costs, False, 0, _RIDGE_SWEEPS, seed)[0])


def _spread(sample: np.ndarray) -> np.float32:
    return np.float32(np.sqrt(sample.var(0, dtype=float).sum()) or 1)


@dataclass(eq=False, repr=False)
class LinearSVM(FastMachine):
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

    _: KW_ONLY
    C: float = 1.0
    class_weight: dict[Any, float] | str | None = None
    tol: float = 0.05
    max_iter: int = 1000
    random_state: Any = 0

    def check_settings(self) -> None:
        check_positive("C", self.C)
        check_positive("tol", self.tol)
        check_positive("max_iter", self.max_iter, whole=True)

    def feature_space(self, x: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> FeatureSpace:
        self.check_settings()
        return FeatureSpace(x)

    def solve(
        self,
        space: FeatureSpace,
        targets: np.ndarray,
        weights: np.ndarray,
        folds: np.ndarray | None = None,
        columns: np.ndarray | slice = slice(None),
    ) -> Solved:
        signs = clear_signs(targets)
        seen = [weights] if folds is None else [weights * (folds != fold) for fold in range(folds.max() + 2)]
        costs = np.hstack([self.C * each[:, None] * np.abs(signs) for each in seen])
        values = np.ascontiguousarray(space.values[:, columns])
        linear, sweeps, converged = descend(
            values, np.tile(signs, len(seen)), costs, True, self.tol, self.max_iter, self._seed()
        )
        return Solved(np.stack(np.hsplit(linear, len(seen))), sweeps, converged)


@dataclass(eq=False, repr=False)
class NystroemSVM(LinearSVM):
    """A LinearSVM on the features together with their Nyström kernel features.

    Its time grows linearly with the examples, and its size not at all.

    Parameters
    ----------
    kernel : a positive semidefinite kernel, between the leading principal components of the features.
    centres : how many examples become centres, drawn evenly from the classes.
    components : how many principal components the kernel compares.
    width : 2σ², as a multiple of the mean squared distance between examples.
    """

    kernel: str | Kernel = "gaussian"
    _: KW_ONLY
    centres: int = 1000
    components: int = 128
    width: float = 1.0
    tol: float = 0.1

    def check_settings(self) -> None:
        super().check_settings()
        check_positive("centres", self.centres, whole=True)
        check_positive("components", self.components, whole=True)
        check_positive("width", self.width)
        definite_kernel(self.kernel)

    def feature_space(self, x: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> FeatureSpace:
        self.check_settings()
        kernel, odds = definite_kernel(self.kernel), even_odds(strongest(targets))
        return FeatureSpace(
            x, NystroemMap.draw(kernel, x, odds, self.centres, self.components, self.width, self._seed())
        )
