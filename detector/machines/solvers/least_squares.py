"""The square loss, whose coefficients solve one linear system."""

import numpy as np
import scipy.linalg

from detector.machines.kernels.algebra import INDEFINITE, Kernel
from detector.machines.kernels.pairs import row_blocks
from detector.machines.solvers.grams import whole_gram


def solve_exactly(
    kernel: Kernel, x: np.ndarray, targets: np.ndarray, ridge: np.ndarray, offset: str
) -> tuple[np.ndarray, float]:
    """The c and b of (G + diag(ridge))c + b = targets, where b is 0, Σc, or whatever makes Σc = 0."""
    system = whole_gram(kernel, x)
    means = system.mean(axis=0)
    if offset == "free":
        # Centring changes nothing where Σc = 0, and makes a conditionally definite kernel definite.
        system -= means
        system -= (means - means.mean())[:, None]
    system += offset == "penalised"
    system.flat[:: len(x) + 1] += ridge
    sides = np.column_stack([targets, np.ones(len(x))])
    # The transpose is the same matrix in the order that LAPACK can overwrite.
    kind = "sym" if kernel.order == INDEFINITE else "pos"
    coefficients, from_ones = _solve(system.T, sides, kind).T
    if offset != "free":
        return coefficients, float(coefficients.sum()) * (offset == "penalised")
    centred_offset = coefficients.sum() / from_ones.sum()
    coefficients = coefficients - centred_offset * from_ones
    return coefficients, float(centred_offset - means @ coefficients)


def solve_on_features(
    features: np.ndarray, targets: np.ndarray, costs: np.ndarray, offset: str
) -> tuple[np.ndarray, float]:
    """The w and b that minimise ½|w|² + Σ costs (targets − features·w − b)²."""
    size = features.shape[1] + 1
    system, side = np.eye(size), np.zeros(size)
    system[-1, -1] = offset != "free"
    for rows in row_blocks(*features.shape):
        scales = np.sqrt(2 * costs[rows])
        scaled = np.column_stack([features[rows] * scales[:, None], scales * (offset != "none")])
        system += scaled.T @ scaled
        side += (scales * targets[rows]) @ scaled
    solution = _solve(system, side, "pos")
    return solution[:-1], float(solution[-1])


def _solve(system: np.ndarray, sides: np.ndarray, kind: str) -> np.ndarray:
    if kind == "sym":
        return scipy.linalg.solve(system, sides, assume_a="sym", overwrite_a=True, check_finite=False)
    factor = scipy.linalg.cho_factor(system, overwrite_a=True, check_finite=False)
    return scipy.linalg.cho_solve(factor, sides, check_finite=False)
