"""KernelMachine: one estimator for three losses and three kinds of offset."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from detector.base.records import require
from detector.machines.certificate import Certificate, certify
from detector.machines.collapse import collapse
from detector.machines.decisions import KernelDecision
from detector.machines.estimators import (
    Machine,
    check_choice,
    check_definite,
    check_positive,
    checked_examples,
    checked_weights,
    definite_kernel,
    fitted_kernel,
)
from detector.machines.kernels.algebra import INDEFINITE, Kernel
from detector.machines.kernels.registry import make_kernel
from detector.machines.leave_one_out import LeaveOneOutBounds, Voter, leave_one_out_bounds
from detector.machines.solvers.problem import Problem, solve, warn_of_trouble
from detector.machines.specs import VARIANTS

LOSSES = ("hinge", "squared_hinge", "square")
OFFSETS = ("none", "free", "penalised")


@dataclass(eq=False, repr=False)
class KernelMachine(Machine):
    """Minimises ½‖f‖² + C Σ_i w_i V(y_i (f(x_i) + b)) over f = Σ_i α_i y_i K(x_i, ·).

    Parameters
    ----------
    kernel : a name, a SPEC such as "polynomial:degree=3", or the result of `make_kernel`.
    sigma, degree : for a kernel that has a width or a degree. The width defaults to suit the data.
    C : the cost of the loss.
    loss : "hinge", "squared_hinge" or "square".
    offset : "none" (b = 0), "free", or "penalised" (adds ½b²).
    lam : λ, in place of C = 1/(2λl), where l is the sum of the weights w.
    max_norm : a limit on ‖f‖, in place of C.
    class_weight : a dict from class to weight, or "balanced".
    centres : restricts f to this many examples drawn by `random_state` (Nyström), for large sets.
    tol : the largest error allowed in a margin.
    max_iter : the most steps that the solver takes before it stops and warns.
    memory : megabytes for kernel values; half of the computer's memory by default.

    Attributes
    ----------
    support_, support_vectors_, dual_coef_, intercept_ : f + b = Σ_j dual_coef_[j] K(·, vector j) + b.
    alpha_, margins_ : α and y(f + b) for each training example.
    offset_interval_ : the least and the greatest optimal b. `intercept_` is midway.
    kernel_, C_, norm_ : the kernel with its width, the C in force, and ‖f‖.
    decision_ : the cheapest exact form of f + b.
    """

    kernel: str | Kernel = "gaussian"
    _: KW_ONLY
    sigma: float | None = None
    degree: int | None = None
    C: float = 1.0
    loss: str = "hinge"
    offset: str = "free"
    lam: float | None = None
    max_norm: float | None = None
    class_weight: dict[Any, float] | str | None = None
    centres: int | None = None
    tol: float = 1e-4
    max_iter: int = 10_000_000
    memory: float | None = None
    random_state: Any = 0

    @classmethod
    def named(cls, variant: str, **settings: Any) -> Self:
        """The machine known in the literature as `variant`, such as "RLSC" or "Proximal SVM"."""
        name = variant.lower().replace("-", "_").replace(" ", "_")
        check_choice("The variant", name, VARIANTS)
        loss, offset = VARIANTS[name]
        return cls(loss=loss, offset=offset).set_params(**settings)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Solve the problem. A weight of 2 counts an example twice, and a weight of 0 leaves it out."""
        x, y = checked_examples(self, X, y)
        signs = self._learn_classes(y)[:, 0]
        counts = checked_weights(sample_weight, len(y))
        weights = self.example_weights(y, counts)
        rows = np.flatnonzero(weights)
        require(
            self.offset != "free" or len(np.unique(signs[rows])) == 2,
            "The training set has only one class, so a free offset has no solution. Add examples "
            "of the other class, use offset='penalised', or describe the one class with SVDD.",
        )
        problem = self.problem(fitted_kernel(self, x, counts))
        seen = x if len(rows) == len(x) else x[rows]
        solution = solve(problem, seen, signs[rows], weights[rows], self._seed())
        warn_of_trouble([solution])

        self._voter = Voter.of(solution, np.arange(len(rows)), seen)
        self.kernel_, self.C_, self.n_iter_ = problem.kernel, solution.C, solution.steps
        self.support_, self.support_vectors_ = rows[solution.support], seen[solution.support]
        self.dual_coef_, self.intercept_ = solution.coefficients, solution.offset
        self.offset_interval_, self.norm_ = solution.offset_interval, solution.squared_norm**0.5
        self.decision_ = collapse({self.kernel_: self.dual_coef_}, self.support_vectors_, self.intercept_)
        self.alpha_, self.margins_ = np.zeros((2, len(x)))
        self.alpha_[rows], self.margins_[rows] = solution.alpha, solution.margins
        self.margins_[weights == 0] = signs[weights == 0] * self.decision_(x[weights == 0])[:, 0]
        return self

    def certificate(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, tolerance: float = 1e-3
    ) -> Certificate:
        """Check from scratch that `dual_coef_` and `intercept_` are the optimum for this training set."""
        check_is_fitted(self)
        x, y = checked_examples(self, X, y, reset=False)
        require(len(x) == len(self.alpha_), "The certificate needs the set that the machine was fitted on.")
        require(self.kernel_.order != INDEFINITE, "An indefinite kernel has no certificate; choose another.")
        require(
            (self.centres or len(x)) >= len(self._voter.rows),
            "A Nyström machine is an approximation and has no certificate; fit it with centres=None.",
        )
        x, signs, alpha = x.astype(float), self._signs(y), np.zeros(len(x))
        alpha[self.support_] = signs[self.support_] * self.dual_coef_
        function = KernelDecision(self.kernel_, x[self.support_], self.dual_coef_, self.intercept_)
        margins = signs * function(x)[:, 0]
        costs = self.C_ * self.example_weights(y, checked_weights(sample_weight, len(y)))
        seen = costs > 0
        require(not alpha[~seen].any(), "The certificate needs the weights that the fit was given.")
        return certify(
            self.loss,
            self.offset,
            alpha[seen],
            self.intercept_,
            signs[seen],
            margins[seen],
            costs[seen],
            tolerance,
        )

    def leave_one_out_bounds(self) -> LeaveOneOutBounds:
        """Upper bounds on the number of leave-one-out errors, with no retraining."""
        check_is_fitted(self)
        return leave_one_out_bounds([self._voter], self._voter.solution.margins)

    def check_settings(self) -> None:
        """Refuse what no data could make right."""
        self.problem(make_kernel(self.kernel, self.degree))

    def problem(self, kernel: Kernel) -> Problem:
        """The checked settings, for the solver."""
        check_choice("loss", self.loss, LOSSES)
        check_choice("offset", self.offset, OFFSETS)
        for name in ("C", "tol"):
            check_positive(name, getattr(self, name))
        for name in ("lam", "max_norm", "memory"):
            check_positive(name, getattr(self, name), optional=True)
        check_positive("max_iter", self.max_iter, whole=True)
        check_positive("centres", self.centres, whole=True, optional=True)
        given = (self.C != 1) + (self.lam is not None) + (self.max_norm is not None)
        require(given <= 1, "C, lam and max_norm are three ways to say one thing; give only one of them.")
        check_definite(kernel, self.offset == "free")
        if self.centres is not None:
            definite_kernel(kernel)
        names = ("loss", "offset", "C", "lam", "max_norm", "centres", "tol", "max_iter", "memory")
        return Problem(kernel, **{name: getattr(self, name) for name in names})
