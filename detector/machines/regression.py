"""Regression: regularization networks and support vector regression."""

import itertools
import math
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.svm import SVR
from sklearn.utils.validation import check_is_fitted

from detector.base.records import require
from detector.machines.collapse import collapse
from detector.machines.decisions import KernelDecision
from detector.machines.estimators import (
    check_choice,
    check_definite,
    check_positive,
    checked_examples,
    checked_features,
    fitted_kernel,
)
from detector.machines.kernels.algebra import INDEFINITE, Kernel, whole_gram
from detector.machines.solvers.memory import require_memory

_RIDGE_GRID = np.logspace(1, -10, 89)  # in units of G's largest eigenvalue, the smoothest first


@dataclass(eq=False, repr=False)
class RegularizationNetwork(RegressorMixin, BaseEstimator):
    """Minimises (1/l) Σ (y_i − f(x_i) − p(x_i))² + λ‖f‖², where the polynomial p is not penalised.

    Parameters
    ----------
    kernel, sigma, degree, memory : as for KernelMachine. Thin-plate kernels of every degree are allowed.
    lam : λ, or how to choose it: "gcv", or "loo" for exact leave-one-out cross-validation.
    null_space : the degree of p. By default the least that the kernel needs: no p for a definite one.

    Attributes
    ----------
    dual_coef_ : f = Σ_i dual_coef_[i] K(·, x_i).
    lam_, degrees_of_freedom_ : the λ in force, and the trace of the matrix that maps y to the fitted values.
    gcv_, loo_ : the two estimates of the mean squared error at that λ.
    decision_ : the fitted function, unless p has a degree above 0.
    """

    kernel: str | Kernel = "gaussian"
    _: KW_ONLY
    sigma: float | None = None
    degree: int | None = None
    lam: float | str = "gcv"
    null_space: int | None = None
    memory: float | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, targets = checked_examples(self, X, y, numeric=True)
        x, targets = x.astype(float), targets.astype(float)
        if isinstance(self.lam, str):
            check_choice("lam, unless it is a number,", self.lam, ("gcv", "loo"))
        else:
            check_positive("lam", self.lam)
        self.kernel_, self._x = fitted_kernel(self, x), x
        self._degree = self._polynomial_degree(*x.shape)
        require_memory(
            48 * len(x) ** 2, self.memory, f"The Gram matrix of {len(x):,} examples", "Use a sample"
        )

        # The coefficients are orthogonal to the polynomials. In the eigenvectors of G on that
        # subspace, every λ is a division.
        gram, monomials = whole_gram(self.kernel_, x), self._monomials(x)
        if monomials.size:
            basis = scipy.linalg.null_space(monomials.T)
            eigenvalues, vectors = np.linalg.eigh(basis.T @ gram @ basis)
            vectors = basis @ vectors
        else:
            eigenvalues, vectors = np.linalg.eigh(gram)
        if self.kernel_.order != INDEFINITE:
            eigenvalues = np.maximum(eigenvalues, 0)
        ridge = self._choose_ridge(eigenvalues, vectors, targets)

        # Both sets of coefficients are linear in y, and these two maps give the equivalent kernels.
        self._to_dual = (vectors / (eigenvalues + ridge)) @ vectors.T
        fit_monomials = np.linalg.pinv(monomials)
        self._to_polynomial = fit_monomials - (fit_monomials @ gram) @ self._to_dual
        self.dual_coef_, self._polynomial = self._to_dual @ targets, self._to_polynomial @ targets
        if self._degree <= 0:
            self.decision_ = collapse({self.kernel_: self.dual_coef_}, x, float(self._polynomial.sum()))
        self.lam_ = ridge / len(x)
        self.degrees_of_freedom_ = float(len(x) - ridge * np.trace(self._to_dual))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "dual_coef_")
        x = checked_features(self, X).astype(float)
        expansion = KernelDecision(self.kernel_, self._x, self.dual_coef_, 0)
        return expansion(x)[:, 0] + self._monomials(x) @ self._polynomial

    def equivalent_kernels(self, X: ArrayLike) -> np.ndarray:
        """The (n, l) weights b_i(x) with which the prediction is Σ_i y_i b_i(x)."""
        check_is_fitted(self, "dual_coef_")
        x = checked_features(self, X).astype(float)
        return self.kernel_(x, self._x) @ self._to_dual + self._monomials(x) @ self._to_polynomial

    def _polynomial_degree(self, count: int, dimension: int) -> int:
        """The degree of p, which is −1 if there is none."""
        order = self.kernel_.order
        if order == INDEFINITE:
            check_definite(self.kernel_, free_offset=True)
        least = -1 if order == INDEFINITE else int(order) - 1
        degree = least if self.null_space is None else self.null_space
        require(
            self.null_space is None or (isinstance(degree, int | np.integer) and degree >= max(least, 0)),
            f"null_space must be a whole number, and at least {max(least, 0)} for this kernel.",
        )
        terms = math.comb(dimension + degree, dimension)
        require(
            terms < count,
            f"A null space of degree {degree} has {terms} terms, too many for n_samples = {count}; "
            "add examples, or choose a definite kernel.",
        )
        return degree

    def _monomials(self, x: np.ndarray) -> np.ndarray:
        standard = (x - self._x.mean(axis=0)) / (self._x.std(axis=0).max() or 1)
        columns = [
            standard[:, list(factors)].prod(axis=1)
            for degree in range(self._degree + 1)
            for factors in itertools.combinations_with_replacement(range(x.shape[1]), degree)
        ]
        return np.reshape(columns, (len(columns), len(x))).T

    def _choose_ridge(self, eigenvalues: np.ndarray, vectors: np.ndarray, targets: np.ndarray) -> float:
        """λl, with its `gcv_` and `loo_`."""
        if isinstance(self.lam, str):
            ridges = _RIDGE_GRID * (np.abs(eigenvalues).max() or 1)
        else:
            ridges = np.array([self.lam * len(targets)])
        shrinkage = ridges / (eigenvalues[:, None] + ridges)
        residuals = vectors @ (shrinkage * (targets @ vectors)[:, None])
        unexplained = vectors**2 @ shrinkage  # one less each example's leverage
        gcv = np.mean(residuals**2, axis=0) / unexplained.mean(axis=0) ** 2
        loo = np.mean((residuals / np.where(unexplained == 0, 1, unexplained)) ** 2, axis=0)
        best = np.argmin(loo if self.lam == "loo" else gcv)
        self.gcv_, self.loo_ = float(gcv[best]), float(loo[best])
        return float(ridges[best])


@dataclass(eq=False, repr=False)
class SupportVectorRegression(RegressorMixin, BaseEstimator):
    """Minimises ½‖f‖² + C Σ max(0, |y_i − f(x_i) − b| − epsilon), by libsvm, with any of the kernels.

    The other parameters and the attributes are those of KernelMachine.
    """

    kernel: str | Kernel = "gaussian"
    _: KW_ONLY
    sigma: float | None = None
    degree: int | None = None
    C: float = 1.0
    epsilon: float = 0.1
    tol: float = 1e-4
    max_iter: int = 10_000_000
    memory: float | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, targets = checked_examples(self, X, y, numeric=True)
        check_positive("C", self.C)
        check_positive("tol", self.tol)
        if self.epsilon != 0:
            check_positive("epsilon, unless it is 0,", self.epsilon)
        self.kernel_ = fitted_kernel(self, x)
        check_definite(self.kernel_, free_offset=True)
        require_memory(
            8 * len(x) ** 2, self.memory, f"The Gram matrix of {len(x):,} examples", "Use a sample"
        )
        solver = SVR(
            kernel="precomputed", C=self.C, epsilon=self.epsilon, tol=self.tol, max_iter=self.max_iter
        )
        solver.fit(whole_gram(self.kernel_, x), targets)
        self.support_, self.support_vectors_ = solver.support_, x[solver.support_]
        self.dual_coef_, self.intercept_ = solver.dual_coef_[0], float(solver.intercept_[0])
        self.n_iter_ = max(solver.n_iter_, 1)
        self.decision_ = collapse({self.kernel_: self.dual_coef_}, self.support_vectors_, self.intercept_)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "decision_")
        return self.decision_(checked_features(self, X))[:, 0]
