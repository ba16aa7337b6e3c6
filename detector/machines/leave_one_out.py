"""Upper bounds on the number of leave-one-out errors, for one machine or a vote of several."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detector.base.records import require
from detector.machines.kernels.algebra import INDEFINITE
from detector.machines.kernels.pairs import row_blocks
from detector.machines.solvers.problem import Solution


@dataclasses.dataclass(frozen=True)
class LeaveOneOutBounds:
    """Bounds on how many of the `examples` would be misclassified if left out, one at a time.

    pointwise: the examples whose margin is at most their own term in F. The tightest of them.
    support_vectors: the examples that are support vectors or errors.
    margin: E_1 + Σ_t β_t D_t² Σ α, over the examples with a margin of 1 or more.
    best_margin: the same kind of bound at the margin `best_delta`, which makes it least.
    radius_margin: E_1 + Σ_t β_t D_t²/ρ_t². None unless every machine has a hard margin.
    proved: False with a free offset, for which they are heuristics.
    """

    examples: int
    pointwise: int
    support_vectors: int
    margin: float
    best_margin: float
    best_delta: float
    radius_margin: float | None
    proved: bool


class Voter(NamedTuple):
    """A machine, the training rows that it saw, and K(x, x) for each of them."""

    solution: Solution
    rows: np.ndarray
    self_similarities: np.ndarray

    @classmethod
    def of(cls, solution: Solution, rows: np.ndarray, x: np.ndarray) -> "Voter":
        """`x` holds just those rows."""
        kernel = solution.problem.kernel
        similarities = kernel.diagonal(x).astype(float) + (solution.problem.offset == "penalised")
        if kernel.order == 1 and len(solution.support):
            # Such a kernel has no origin of its own in feature space: take the support vectors' mean.
            vectors = x[solution.support]
            means = np.concatenate([kernel(x[part], vectors).mean(axis=1) for part in row_blocks(*x.shape)])
            similarities += means[solution.support].mean() - 2 * means
        return cls(solution, rows, similarities)


def leave_one_out_bounds(voters: Sequence[Voter], margins: np.ndarray) -> LeaveOneOutBounds:
    """The bounds for an equal vote, whose margins y F(x) on the training set are given."""
    problems = [voter.solution.problem for voter in voters]
    require(
        all(problem.kernel.order != INDEFINITE for problem in problems),
        "The leave-one-out bounds need a positive semidefinite kernel; use cross-validation instead.",
    )
    alpha, similarities = np.zeros((2, len(voters), len(margins)))
    for t, voter in enumerate(voters):
        alpha[t, voter.rows] = np.maximum(voter.solution.alpha, 0)
        similarities[t, voter.rows] = voter.self_similarities * (voter.solution.alpha > 0)
    slack = max(problem.tol for problem in problems)
    margins = np.where(np.abs(margins - 1) <= slack, 1.0, margins)
    inside, squared_radii = margins < 1, similarities.max(axis=1)
    best_margin, best_delta = _best_margin_bound(alpha, similarities, margins)
    radius_margin = None
    if all(_has_hard_margin(voter.solution) for voter in voters):
        squared_norms = np.array([voter.solution.squared_norm for voter in voters])
        radius_margin = float(inside.sum() + np.mean(squared_radii * squared_norms))
    return LeaveOneOutBounds(
        examples=len(margins),
        # A tie counts as an error, and rounding must not break it.
        pointwise=int(np.sum((alpha * similarities).mean(axis=0) * (1 + 1e-9) >= margins)),
        support_vectors=int(np.sum(alpha.any(axis=0) | (margins <= 0))),
        margin=float(inside.sum() + np.mean(squared_radii * alpha[:, ~inside].sum(axis=1))),
        best_margin=best_margin,
        best_delta=best_delta,
        radius_margin=radius_margin,
        proved=all(problem.offset != "free" for problem in problems),
    )


def _has_hard_margin(solution: Solution) -> bool:
    return solution.problem.loss == "hinge" and solution.margins.min() >= 1 - solution.problem.tol


def _best_margin_bound(
    alpha: np.ndarray, similarities: np.ndarray, margins: np.ndarray
) -> tuple[float, float]:
    """Between two margins the bound only falls as δ grows, so the best δ is one of the margins."""
    order = np.argsort(-margins)
    deltas = margins[order]
    spans = np.maximum.accumulate(similarities[:, order], axis=1) * np.cumsum(alpha[:, order], axis=1)
    last_of_ties = np.flatnonzero((deltas > 0) & np.append(deltas[1:] < deltas[:-1], True))
    bounds = len(margins) - 1 - last_of_ties + spans.mean(axis=0)[last_of_ties] / deltas[last_of_ties]
    if bounds.min(initial=math.inf) > len(margins):
        return float(len(margins)), math.inf
    return float(bounds.min()), float(deltas[last_of_ties[bounds.argmin()]])
