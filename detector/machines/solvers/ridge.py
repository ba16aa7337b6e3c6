"""Linear machines with many outputs, which share every matrix and every factorisation.

The machine that leaves out a fold of the examples costs little more, because the fold's part of the normal
equations can be subtracted from the whole.
"""

import contextlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.linalg

from detector.base.cores import in_parallel
from detector.base.errors import InvalidValueError
from detector.base.records import require

ROWS_AT_ONCE, BLOCKS_AT_ONCE = 2048, 8
KEPT_VALUES = 30_000_000
"""Of the centred and weighted examples. The rest are made again at each step, to bound the memory."""


@dataclass(eq=False)
class ManyOutputRidge:
    """Linear machines that minimise the weighted mean of a squared loss, plus ridge × the squared weights.

    Args:
        ridge: relative to the features' total variance.
        hinge_steps: with more than 0, an output below a target of −1 costs nothing, as in the squared hinge.
            Each step moves those targets to the present outputs, and solves again with the same factor.

    Attributes:
        weights_: (features + 1, outputs), offsets last.
        fold_weights_: (folds, features + 1, outputs), each fitted without that fold.
        maps_: those, and then `weights_`.
    """

    ridge: float = 1e-3
    hinge_steps: int = 0

    def fit(
        self,
        x: np.ndarray,
        targets: np.ndarray,
        sample_weight: np.ndarray | None = None,
        folds: np.ndarray | None = None,
        penalty: np.ndarray | None = None,
    ) -> Self:
        """`folds` numbers each row's fold from 0. With a `penalty` matrix P, the ridge multiplies wᵀPw."""
        weights = np.ones(len(x)) if sample_weight is None else sample_weight
        kind = np.result_type(x, np.float32)
        roots = np.sqrt(weights / weights.sum()).astype(kind)[:, None]
        folds = np.zeros(len(x), int) if folds is None else folds
        count = int(folds.max()) + 1 if folds.any() else 0
        mean = roots[:, 0] ** 2 @ x
        groups = [np.flatnonzero((folds == fold) & (weights > 0)) for fold in range(max(count, 1))]
        blocks = [rows[at : at + ROWS_AT_ONCE] for rows in groups for at in range(0, len(rows), ROWS_AT_ONCE)]

        def design_of(rows: np.ndarray) -> np.ndarray:
            design = np.ones((len(rows), x.shape[1] + 1), kind)
            np.subtract(x[rows], mean, out=design[:, :-1])
            design *= roots[rows]
            return design

        def prepare(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            design = design_of(rows)
            return design, design.T @ design

        designs: list[np.ndarray] = []
        grams = np.zeros((len(groups), x.shape[1] + 1, x.shape[1] + 1), kind)
        for start in range(0, len(blocks), BLOCKS_AT_ONCE):
            batch = blocks[start : start + BLOCKS_AT_ONCE]
            for rows, (design, gram) in zip(batch, in_parallel(prepare, batch), strict=True):
                grams[folds[rows[0]]] += gram
                if len(designs) * ROWS_AT_ONCE * x.shape[1] < KEPT_VALUES:
                    designs.append(design)
        whole = grams.sum(0, dtype=float)
        require(
            np.isfinite(whole.sum() + targets.sum()), "A regression was given values that are not finite."
        )
        if penalty is None:
            penalty = np.eye(x.shape[1]) * (whole.trace() - 1 + 1e-6)
        whole[:-1, :-1] += self.ridge * penalty
        scales = np.append(np.full(x.shape[1], whole.diagonal()[:-1].mean()), 1)

        def factorise(fold: int) -> Any:
            # The least lift of the diagonal that outweighs the rounding of float32.
            for lift in 2 * np.logspace(-6, 0, 7):
                system = whole - grams[fold] if fold < count else whole.copy()
                system.flat[:: len(whole) + 1] += lift * scales
                with contextlib.suppress(np.linalg.LinAlgError):
                    return scipy.linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)
            raise InvalidValueError("A regression has no solution on these features.")

        factors = in_parallel(factorise, range(count + 1))

        def solve(current: np.ndarray | None) -> np.ndarray:
            def pull(index: int) -> np.ndarray:
                rows = blocks[index]
                design = designs[index] if index < len(designs) else design_of(rows)
                wanted = np.repeat((targets[rows] * roots[rows]).astype(kind)[:, None], count + 1, 1)
                if current is not None:
                    outputs = (design @ current.reshape(len(whole), -1)).reshape(wanted.shape)
                    wanted = np.where(targets[rows, None] <= -1, np.minimum(wanted, outputs), wanted)
                if count:
                    wanted[:, folds[rows[0]]] = 0
                return design.T @ wanted.reshape(len(rows), -1)

            sides = np.sum(in_parallel(pull, range(len(blocks))), 0).reshape(len(whole), count + 1, -1)
            solved = [
                scipy.linalg.cho_solve(f, sides[:, i], check_finite=False) for i, f in enumerate(factors)
            ]
            return np.stack(solved, 1).astype(kind)

        previous = current = solve(None)
        for step in range(self.hinge_steps):
            previous, current = current, solve(current + (current - previous) * (step / (step + 2)))
        current[-1] -= np.tensordot(mean, current[:-1], 1)
        self.maps_ = current.transpose(1, 0, 2).copy()
        self.weights_, self.fold_weights_ = self.maps_[-1], self.maps_[:-1]
        return self


def outputs_of(maps: np.ndarray, x: np.ndarray, folds: np.ndarray | None = None) -> np.ndarray:
    """Each row's outputs from the linear map that left its fold out, or else from the last, which saw all."""
    if folds is None:
        return x @ maps[-1, :-1] + maps[-1, -1]
    outputs = np.empty((len(x), maps.shape[2]), maps.dtype)
    for fold in np.unique(folds):
        linear, rows = maps[min(fold, len(maps) - 1)], folds == fold
        outputs[rows] = x[rows] @ linear[:-1] + linear[-1]
    return outputs
