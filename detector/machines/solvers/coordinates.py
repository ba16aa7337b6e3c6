"""Linear machines on large dense float32 matrices, by dual coordinate descent.

This is the method of Hsieh, Chang, Lin, Keerthi and Sundararajan (ICML 2008). liblinear has it too,
but copies the matrix into a sparse form four times its size. Both solvers want centred features,
and treat the offset as the weight of one more, constant, feature.
"""

import numpy as np

from detector.base.compiling import compiled


def fit_squared_hinge(
    x: np.ndarray,
    y: np.ndarray,
    costs: np.ndarray,
    tolerance: float = 0.05,
    sweeps: int = 300,
    seed: int = 0,
) -> tuple[np.ndarray, int, bool]:
    """The weights, offset last, that minimise ½‖w‖² + Σ costs·max(0, 1 − y·f)².

    Also gives the sweeps made, and whether they reached the tolerance. Rows of cost 0 are left out.
    """
    norms, constant = _norms(x)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(costs > 0))
    weights = np.zeros(x.shape[1], np.float32)
    offset, made, converged = _descend_hinge(
        x, y.astype(float), costs.astype(float), norms, constant, rows, float(tolerance), int(sweeps), weights
    )
    return np.append(weights, np.float32(offset)), made, converged


def fit_ridge(
    x: np.ndarray, targets: np.ndarray, costs: np.ndarray, sweeps: int = 8, seed: int = 0
) -> np.ndarray:
    """The (features + 1, outputs) map, offsets last, that minimises ½‖W‖² + Σ costs·‖target − f‖²."""
    norms, constant = _norms(x)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(costs > 0))
    weights, offsets = np.zeros((targets.shape[1], x.shape[1]), np.float32), np.zeros(targets.shape[1])
    _descend_ridge(
        x, targets.astype(float), costs.astype(float), norms, constant, rows, sweeps, weights, offsets
    )
    return np.vstack([weights.T, offsets]).astype(np.float32)


def _norms(x: np.ndarray) -> tuple[np.ndarray, float]:
    """Each row's squared norm with the constant feature, and that feature's square."""
    norms = np.einsum("ij,ij->i", x, x).astype(float)
    constant = max(float(norms.mean()) / 4, 1e-6)
    return norms + constant, constant


@compiled
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    value = np.float32(0)
    for j in range(len(a)):
        value += a[j] * b[j]
    return float(value)


@compiled
def _add(weights: np.ndarray, row: np.ndarray, amount: float) -> None:
    factor = np.float32(amount)
    for j in range(len(row)):
        weights[j] += factor * row[j]


@compiled
def _shuffle(rows: np.ndarray, count: int, sweep: int) -> None:
    state = 12345 + sweep
    for i in range(count - 1, 0, -1):
        state = (state * 48271) % 2147483647
        j = state % (i + 1)
        rows[i], rows[j] = rows[j], rows[i]


@compiled
def _descend_hinge(
    x: np.ndarray,
    y: np.ndarray,
    costs: np.ndarray,
    norms: np.ndarray,
    constant: float,
    rows: np.ndarray,
    tolerance: float,
    sweeps: int,
    weights: np.ndarray,
) -> tuple[float, int, bool]:
    alphas, offset, active, last_worst = np.zeros(len(x)), 0.0, len(rows), np.inf
    for sweep in range(sweeps):
        _shuffle(rows, active, sweep)
        whole, worst, position = active == len(rows), 0.0, 0
        while position < active:
            i = rows[position]
            gradient = y[i] * (_dot(x[i], weights) + offset) - 1 + alphas[i] / (2 * costs[i])
            if sweep and alphas[i] == 0 and gradient > min(last_worst, 0.5):  # set aside: far past the margin
                active -= 1
                rows[position], rows[active] = rows[active], i
                continue
            if alphas[i] > 0 or gradient < 0:
                worst = max(worst, abs(gradient))
                change = max(-gradient / (norms[i] + 1 / (2 * costs[i])), -alphas[i])
                alphas[i] += change
                _add(weights, x[i], change * y[i])
                offset += change * y[i] * constant
            position += 1
        last_worst = worst
        if worst < tolerance:
            if whole:
                return offset, sweep + 1, True
            active = len(rows)
    return offset, sweeps, False


@compiled
def _descend_ridge(
    x: np.ndarray,
    targets: np.ndarray,
    costs: np.ndarray,
    norms: np.ndarray,
    constant: float,
    rows: np.ndarray,
    sweeps: int,
    weights: np.ndarray,
    offsets: np.ndarray,
) -> None:
    alphas = np.zeros(targets.shape)
    for sweep in range(sweeps):
        _shuffle(rows, len(rows), sweep)
        for i in rows:
            for k in range(len(offsets)):
                residual = targets[i, k] - _dot(x[i], weights[k]) - offsets[k] - alphas[i, k] / (2 * costs[i])
                change = residual / (norms[i] + 1 / (2 * costs[i]))
                alphas[i, k] += change
                _add(weights[k], x[i], change)
                offsets[k] += change * constant
