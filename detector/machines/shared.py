"""SharedKernelMachine, the detector's default classifier."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from detector.base.cores import by_rows
from detector.machines.collapse import merged_terms
from detector.machines.decisions import Decision, EnsembleDecision, SharedKernelDecision, side_by_side
from detector.machines.estimators import check_positive, definite_kernel
from detector.machines.fast import FastMachine, Solved
from detector.machines.kernels.algebra import Kernel, require_finite
from detector.machines.nystroem import NystroemMap
from detector.machines.solvers.ridge import ROWS_AT_ONCE, ManyOutputRidge

USUAL_CENTRES, USUAL_EXAMPLES = 800, 9_000
MOST_KERNEL_VALUES = 80_000_000
"""Examples times centres. Fitting holds that matrix in memory."""

_JITTER = 1e-3


class KernelSpace:
    """The examples' kernel values at the centres, scaled to a mean K(c, c) of 1. `norm` gives ‖f‖²."""

    def __init__(self, x: np.ndarray, basis: NystroemMap) -> None:
        self.kernel, self.centres, self.split = basis.kernel, basis.centres, len(basis.centres)
        gram = basis.values(self.centres).astype(float)
        self._size = float(gram.diagonal().mean()) or 1.0
        self.norm = gram / self._size + _JITTER * np.eye(self.split)
        self.values = require_finite(by_rows(lambda rows: basis.values(rows) / self._size, x, ROWS_AT_ONCE))

    def vote(self, linear: np.ndarray) -> EnsembleDecision:
        coefficients = linear[:-1].T / self._size
        return EnsembleDecision.vote(
            [self.kernel] * len(coefficients), self.centres, coefficients, linear[-1]
        )

    def decision(self, votes: list[EnsembleDecision]) -> Decision:
        if votes[0].signs:
            return side_by_side(votes)
        coefficients = np.column_stack([merged_terms(vote)[self.kernel] for vote in votes])
        offsets = np.array([vote.offset + vote.weights @ vote.offsets for vote in votes])
        kind = self.centres.dtype
        return SharedKernelDecision(
            self.kernel, self.centres, coefficients.astype(kind), offsets.astype(kind)
        )


@dataclass(eq=False, repr=False)
class SharedKernelMachine(FastMachine):
    """A kernel machine for each class, all on the same Nyström centres. It is the detector's default.

    It minimises the mean squared error plus λ‖f‖², where an output below a target of −1 costs nothing.
    All outputs share one factorisation, so one more class costs little to fit or to score.

    Parameters
    ----------
    kernel : a positive semidefinite kernel. It is scaled to a mean K(x, x) of 1, so one λ suits any data.
    centres : how many examples become centres, drawn in proportion to their weights. By default 800, and
        beyond 9,000 examples more, with the square root of their number.
    width : 2σ², as a multiple of the mean squared distance between centres, unless the kernel has a σ.
    lam : λ.
    C : the cost of the loss, in place of λ = 1/(2Cl), where l is the sum of the weights.
    steps : how often the targets of −1 move down to the outputs below them. 0 gives ridge regression.
    class_weight : a dict from class to weight, or "balanced".

    Attributes
    ----------
    margins_ : y f(x) for each training example, and for each output if there are several.
    decision_ : the fitted function.
    """

    kernel: str | Kernel = "gaussian"
    _: KW_ONLY
    centres: int | None = None
    width: float = 1.0
    lam: float = 3e-5
    C: float | None = None
    steps: int = 8
    class_weight: dict[Any, float] | str | None = None
    random_state: Any = 0

    def check_settings(self) -> None:
        definite_kernel(self.kernel)
        check_positive("centres", self.centres, whole=True, optional=True)
        check_positive("width", self.width)
        check_positive("lam", self.lam)
        check_positive("C", self.C, optional=True)
        if self.steps != 0:
            check_positive("steps, unless it is 0,", self.steps, whole=True)

    def feature_space(self, x: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> KernelSpace:
        self.check_settings()
        more = min(int(USUAL_CENTRES * (len(x) / USUAL_EXAMPLES) ** 0.5), MOST_KERNEL_VALUES // len(x))
        count, kernel = self.centres or max(more, USUAL_CENTRES), definite_kernel(self.kernel)
        return KernelSpace(x, NystroemMap.draw(kernel, x, weights, count, None, self.width, self._seed()))

    def solve(
        self,
        space: KernelSpace,
        targets: np.ndarray,
        weights: np.ndarray,
        folds: np.ndarray | None = None,
        columns: np.ndarray | slice = slice(None),
    ) -> Solved:
        ridge = ManyOutputRidge(1 / (2 * self.C * weights.sum()) if self.C else self.lam, self.steps)
        ridge.fit(space.values[:, columns], targets, weights, folds, space.norm[columns][:, columns])
        return Solved(ridge.maps_, self.steps + 1)
