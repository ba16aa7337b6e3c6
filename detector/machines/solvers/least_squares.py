"""The square loss, whose coefficients solve one linear system."""

import numpy as np
import scipy.linalg

from detector.machines.kernels.algebra import INDEFINITE, Kernel, whole_gram


def solve_least_squares(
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
    if kernel.order == INDEFINITE:
        solved = scipy.linalg.solve(system.T, sides, assume_a="sym", overwrite_a=True, check_finite=False)
    else:
        factor = scipy.linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)
        solved = scipy.linalg.cho_solve(factor, sides, check_finite=False)
    coefficients, from_ones = solved.T
    if offset != "free":
        return coefficients, float(coefficients.sum()) * (offset == "penalised")
    centred_offset = coefficients.sum() / from_ones.sum()
    coefficients = coefficients - centred_offset * from_ones
    return coefficients, float(centred_offset - means @ coefficients)
