"""Support vector data description: the smallest ball in feature space that holds most of one class."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.svm import OneClassSVM
from sklearn.utils.validation import check_is_fitted

from detector.base.records import require
from detector.machines.decisions import BallDecision
from detector.machines.estimators import check_definite, check_positive, checked_features, fitted_kernel
from detector.machines.kernels.algebra import Kernel, whole_gram
from detector.machines.solvers.memory import require_memory

_USUAL_SHARE_OUTSIDE = 0.1


@dataclass(eq=False, repr=False)
class SVDD(OutlierMixin, BaseEstimator):
    """Minimises R² + C Σ ξ_i, where example i lies ξ_i outside the ball in squared distance.

    Parameters
    ----------
    kernel, sigma, degree, tol, max_iter, memory : as for KernelMachine.
    C : above 1/l. At most 1/C examples fall outside; by default that is a tenth of them.

    Attributes
    ----------
    support_, support_vectors_, dual_coef_ : the centre is Σ_j dual_coef_[j] Φ(vector j).
    radius_, offset_ : R, and −R².
    decision_ : R² less the squared distance from the centre.
    """

    kernel: str | Kernel = "gaussian"
    _: KW_ONLY
    sigma: float | None = None
    degree: int | None = None
    C: float | None = None
    tol: float = 1e-6
    max_iter: int = 10_000_000
    memory: float | None = None

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        x = checked_features(self, X, reset=True)
        check_positive("C", self.C, optional=True)
        check_positive("tol", self.tol)
        count = len(x)
        self.C_ = 1 / (_USUAL_SHARE_OUTSIDE * count) if self.C is None else self.C
        require(
            self.C_ * count > 1,
            f"C = {self.C_:g} is too small for SVDD on {count} examples: their α must sum to 1 and none may "
            f"exceed C. Choose C above 1/{count} = {1 / count:g}; {10 / count:g} leaves a tenth outside.",
        )
        self.kernel_ = fitted_kernel(self, x)
        check_definite(self.kernel_, free_offset=True)
        require_memory(8 * count**2, self.memory, f"The Gram matrix of {count:,} examples", "Use a sample")

        # Where Σα = 1, the dual is that of libsvm's one-class SVM with minus half the squared
        # distance in feature space as its kernel. That holds for every kernel, radial or not.
        closeness, halves = whole_gram(self.kernel_, x), self.kernel_.diagonal(x.astype(float)) / 2
        closeness -= halves
        closeness -= halves[:, None]
        scale = -closeness.mean() or 1.0
        closeness /= abs(scale)
        limit = min(self.C_, 2.0)  # no α exceeds 1, so any larger C gives the same ball
        nu = 1 / (limit * count)
        solver = OneClassSVM(kernel="precomputed", nu=nu, tol=self.tol, max_iter=self.max_iter).fit(closeness)

        self.support_, self.support_vectors_, self.n_iter_ = (
            solver.support_,
            x[solver.support_],
            solver.n_iter_,
        )
        self.dual_coef_ = solver.dual_coef_[0] * limit
        constant = 2 * (solver.intercept_[0] * limit * abs(scale) - self.dual_coef_ @ halves[self.support_])
        self.decision_ = BallDecision(self.kernel_, self.support_vectors_, 2 * self.dual_coef_, constant)
        centre_norm = self.dual_coef_ @ self.kernel_(self.support_vectors_) @ self.dual_coef_
        self.offset_ = -float(constant + centre_norm)
        self.radius_ = max(-self.offset_, 0) ** 0.5
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """R² less the squared distance from the centre: above zero inside the ball."""
        check_is_fitted(self, "decision_")
        return self.decision_(checked_features(self, X))[:, 0]

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Minus the squared distance from the centre."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """1 inside the ball and −1 outside."""
        return np.where(self.decision_function(X) >= 0, 1, -1)
