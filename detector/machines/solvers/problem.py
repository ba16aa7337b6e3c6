"""One two-class problem, and its solution by the solver that suits it."""

import dataclasses
import math
import warnings
from collections.abc import Iterable

import numpy as np
from scipy.optimize import brentq

from detector.base.errors import InvalidValueError
from detector.machines.estimators import warn_of_early_stop
from detector.machines.kernels.algebra import Kernel, whole_gram
from detector.machines.kernels.families import Linear
from detector.machines.solvers.dual import SMALL_PROBLEM, Dual
from detector.machines.solvers.grams import FactoredGram, Gram, LazyGram, NystroemGram, StoredGram
from detector.machines.solvers.least_squares import solve_least_squares
from detector.machines.solvers.memory import budget, require_memory
from detector.machines.solvers.newton import Primal
from detector.machines.splits import draw_evenly

_NORM_SEARCH_DECADES = 6
# On explicit features the dual solver is the quicker, unless examples are many or it crawls.
_MOST_FOR_DUAL = 20_000
_PATIENCE_PER_EXAMPLE = 50


@dataclasses.dataclass(frozen=True)
class Problem:
    """The settings of a KernelMachine, checked and with nothing left to choose from the data."""

    kernel: Kernel
    loss: str = "hinge"
    offset: str = "free"
    C: float = 1.0
    lam: float | None = None
    max_norm: float | None = None
    centres: int | None = None
    tol: float = 1e-4
    max_iter: int = 10_000_000
    memory: float | None = None


@dataclasses.dataclass
class Solution:
    """f(x) + b = Σ_j coefficients[j] K(x, examples[support[j]]) + offset."""

    problem: Problem
    C: float
    support: np.ndarray
    coefficients: np.ndarray
    offset: float
    offset_interval: tuple[float, float]
    alpha: np.ndarray
    margins: np.ndarray
    steps: int = 1
    converged: bool = True
    cache_overflowed: bool = False

    @property
    def squared_norm(self) -> float:
        """‖f‖², with b² if the offset is penalised. A free offset drops out, as Σ yα = 0."""
        return max(float(self.alpha @ self.margins), 0.0)


def solve(problem: Problem, x: np.ndarray, signs: np.ndarray, weights: np.ndarray, seed: int) -> Solution:
    """Solve for examples `x` with labels ±1 and positive weights."""
    if problem.offset == "free" and abs(signs.sum()) == len(signs):
        return _constant(problem, signs)
    try:
        trainer = _Trainer(problem, x, signs, weights, seed)
        if problem.max_norm is not None:
            return trainer.within_norm(problem.max_norm)
        return trainer.at(problem.C if problem.lam is None else 1 / (2 * problem.lam * weights.sum()))
    except np.linalg.LinAlgError:
        raise InvalidValueError(
            "The kernel matrix is singular at this C; lower C, or scale the features to about 0 to 1."
        ) from None


def warn_of_trouble(solutions: Iterable[Solution]) -> None:
    solutions = list(solutions)
    warn_of_early_stop(all(solution.converged for solution in solutions))
    if any(solution.cache_overflowed for solution in solutions):
        message = (
            "The Gram matrix did not fit in memory, so rows were computed again and again. "
            "Set centres=2000 for the Nyström solver, or raise `memory` (in MB)."
        )
        warnings.warn(message, RuntimeWarning, stacklevel=3)


def kernel_spread(kernel: Kernel, x: np.ndarray) -> float:
    """The variance of the examples in feature space. A natural C is about its reciprocal."""
    gram = whole_gram(kernel, x[:: -(-len(x) // 256)])
    spread = gram.diagonal().mean() - gram.mean()
    return float(spread) if spread > 1e-12 * np.abs(gram).max() else 1.0


def _constant(problem: Problem, signs: np.ndarray) -> Solution:
    offset, alpha = float(signs[0]), np.zeros(len(signs))
    return Solution(
        problem, problem.C, np.zeros(0, int), np.zeros(0), offset, (offset,) * 2, alpha, alpha + 1
    )


class _Trainer:
    """Solves one problem at any C, keeping the kernel values from one C to the next."""

    def __init__(
        self, problem: Problem, x: np.ndarray, signs: np.ndarray, weights: np.ndarray, seed: int
    ) -> None:
        self.problem, self.x, self.signs, self.weights = problem, x, signs, weights
        self.gram = self._choose_gram(seed)

    def _choose_gram(self, seed: int) -> Gram | None:
        problem, (count, dimension) = self.problem, self.x.shape
        if problem.centres is not None and problem.centres < count:
            needed = self.x.itemsize * count * problem.centres + 32 * problem.centres**2
            require_memory(
                needed, problem.memory, f"Comparing {count:,} examples with the centres", "Use fewer"
            )
            centres = draw_evenly(self.signs, problem.centres, np.random.default_rng(seed))
            return NystroemGram(problem.kernel, self.x, centres)
        if isinstance(problem.kernel, Linear) and count > dimension:
            return FactoredGram(np.ascontiguousarray(self.x, float))
        if problem.loss == "square":
            remedy = "Set centres=2000 for the Nyström solver, use a VCC of small subsamples"
            require_memory(8 * count**2, problem.memory, f"The Gram matrix of {count:,} examples", remedy)
            return None
        if count <= SMALL_PROBLEM:
            return StoredGram(problem.kernel, self.x)
        return LazyGram(problem.kernel, self.x, budget(problem.memory))

    def at(self, cost: float) -> Solution:
        if self.gram is None:
            return self._least_squares(cost)
        if not isinstance(self.gram, FactoredGram):
            return self._dual(cost, self.gram, self.problem.max_iter)
        if self.problem.loss != "square" and len(self.x) <= _MOST_FOR_DUAL:
            patience = min(self.problem.max_iter, _PATIENCE_PER_EXAMPLE * len(self.x))
            if (solution := self._dual(cost, self.gram, patience)).converged:
                return solution
        return self._primal(cost, self.gram)

    def within_norm(self, limit: float) -> Solution:
        """The norm grows with C, so bracket the limit by decades and then close in."""

        def excess(log_cost: float) -> float:
            return math.sqrt(self.at(math.exp(log_cost)).squared_norm) / limit - 1

        decade = math.log(10)
        low = -math.log(kernel_spread(self.problem.kernel, self.x) * self.weights.mean())
        while excess(low) > 0:
            low -= decade
        for _ in range(_NORM_SEARCH_DECADES):
            if excess(low + decade) > 0:
                return self.at(math.exp(brentq(excess, low, low + decade, xtol=1e-6)))
            low += decade
        return self.at(math.exp(low))

    def _least_squares(self, cost: float) -> Solution:
        ridge = 0.5 / (cost * self.weights)
        coefficients, offset = solve_least_squares(
            self.problem.kernel, self.x, self.signs, ridge, self.problem.offset
        )
        return self._solution(cost, coefficients, offset, self.signs - ridge * coefficients)

    def _primal(self, cost: float, gram: FactoredGram) -> Solution:
        problem = self.problem
        primal = Primal(gram, self.signs, cost * self.weights, problem.loss, problem.offset)
        converged = primal.solve(problem.tol, problem.max_iter)
        weights, offset = primal.point[:-1], primal.point[-1]
        if not isinstance(gram, NystroemGram):
            # The answer is kept as a sum over examples, which huge features round beyond use.
            summed = gram.times(np.arange(len(self.x)), primal.coefficients) + offset
            converged &= bool(np.abs(summed - primal.outputs).max() < max(problem.tol, 0.01))
        solution = self._solution(cost, primal.coefficients, offset, primal.outputs, weights)
        solution.steps, solution.converged = primal.steps, converged
        return self._with_offset_interval(solution)

    def _dual(self, cost: float, gram: Gram, max_steps: int) -> Solution:
        problem, signs, costs = self.problem, self.signs, cost * self.weights
        hinge = problem.loss == "hinge"
        reach = signs * (costs if hinge else np.inf)
        ridge = np.zeros(len(signs)) if hinge else 0.5 / costs
        bias, free = float(problem.offset == "penalised"), problem.offset == "free"
        dual = Dual(gram, signs, np.minimum(reach, 0), np.maximum(reach, 0), ridge, bias, free)
        converged = dual.solve(problem.tol, max_steps)
        free_offset = sum(dual.offset_limits()) / 2 if free else 0.0
        outputs = signs - dual.residuals - ridge * dual.coefficients + free_offset
        solution = self._solution(
            cost, dual.coefficients, free_offset + bias * dual.coefficients.sum(), outputs
        )
        solution.steps, solution.converged = max(dual.steps, 1), converged
        solution.cache_overflowed = isinstance(gram, LazyGram) and gram.overflowed
        return self._with_offset_interval(solution)

    def _with_offset_interval(self, solution: Solution) -> Solution:
        """The hinge's free offset can slide until a margin reaches 1 that its α does not allow past it."""
        if (self.problem.loss, self.problem.offset) != ("hinge", "free"):
            return solution
        slides, shares = self.signs * (1 - solution.margins), solution.alpha / (solution.C * self.weights)
        below_cost, above_zero = shares < 1 - 1e-9, shares > 1e-9
        down = slides[np.where(self.signs > 0, below_cost, above_zero)].max(initial=-np.inf)
        up = slides[np.where(self.signs > 0, above_zero, below_cost)].min(initial=np.inf)
        if self.problem.tol < up - down < np.inf:
            solution.offset_interval = float(solution.offset + down), float(solution.offset + up)
            solution.offset += float(down + up) / 2
            solution.margins += self.signs * (down + up) / 2
        return solution

    def _solution(
        self,
        cost: float,
        coefficients: np.ndarray,
        offset: float,
        outputs: np.ndarray,
        feature_weights: np.ndarray | None = None,
    ) -> Solution:
        support = np.flatnonzero(coefficients)
        expansion = coefficients[support]
        if isinstance(self.gram, NystroemGram):
            if feature_weights is None:
                feature_weights = self.gram.weights(support, expansion)
            support, expansion = self.gram.centres, self.gram.whitening @ feature_weights
        alpha, margins, offset = self.signs * coefficients, self.signs * outputs, float(offset)
        return Solution(self.problem, cost, support, expansion, offset, (offset, offset), alpha, margins)
