"""Linear machines on large dense float32 matrices, by dual coordinate descent.

This is the method of Hsieh, Chang, Lin, Keerthi and Sundararajan (ICML 2008). liblinear has it too,
but copies the matrix into a sparse form four times its size. Both solvers want centred features,
and treat the offset as the weight of one more, constant, feature.
"""

import numpy as np

from detector.base.compiling import compiled
from detector.base.cores import in_parallel


def descend(
    x: np.ndarray,
    targets: np.ndarray,
    costs: np.ndarray,
    hinge: bool,
    tolerance: float,
    sweeps: int,
    seed: int,
) -> tuple[np.ndarray, int, bool]:
    """The (features + 1, outputs) map, offsets last, that minimises ½‖W‖² + Σ costs·(target − f)².

    With `hinge` the targets are ±1, and an output beyond its target costs nothing. `costs` has the shape of
    `targets`, and 0 leaves a row out. Also gives the most sweeps made, and whether they converged.
    """
    norms = np.einsum("ij,ij->i", x, x).astype(float)
    constant = max(float(norms.mean()) / 4, 1e-6)

    def fit(output: int) -> tuple[np.ndarray, int, bool]:
        wanted, own_costs, ones = (
            targets[:, output].astype(float),
            costs[:, output].astype(float),
            np.ones(len(x)),
        )
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(own_costs > 0))
        weights, problem = (
            np.zeros(x.shape[1], np.float32),
            (wanted, ones, 0.0) if hinge else (ones, wanted, -1e300),
        )
        offset, made, converged = _descend(
            x, *problem, own_costs, norms + constant, constant, rows, float(tolerance), int(sweeps), weights
        )
        return np.append(weights, np.float32(offset)), made, converged

    columns, made, converged = zip(*in_parallel(fit, range(targets.shape[1])), strict=True)
    return np.column_stack(columns), max(made), all(converged)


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
def _descend(
    x: np.ndarray,
    y: np.ndarray,
    goals: np.ndarray,
    least: float,
    costs: np.ndarray,
    norms: np.ndarray,
    constant: float,
    rows: np.ndarray,
    tolerance: float,
    sweeps: int,
    weights: np.ndarray,
) -> tuple[float, int, bool]:
    """Draws each y·f to its goal, with no α below `least`."""
    alphas, offset, active, last_worst = np.zeros(len(x)), 0.0, len(rows), np.inf
    for sweep in range(sweeps):
        _shuffle(rows, active, sweep)
        whole, worst, position = active == len(rows), 0.0, 0
        while position < active:
            i = rows[position]
            gradient = y[i] * (_dot(x[i], weights) + offset) - goals[i] + alphas[i] / (2 * costs[i])
            if sweep and alphas[i] == least and gradient > min(last_worst, 0.5):  # far past the margin
                active -= 1
                rows[position], rows[active] = rows[active], i
                continue
            if alphas[i] > least or gradient < 0:
                worst = max(worst, abs(gradient))
                change = max(-gradient / (norms[i] + 1 / (2 * costs[i])), least - alphas[i])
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
