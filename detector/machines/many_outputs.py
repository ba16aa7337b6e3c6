"""Machines with many outputs, such as one for each class, that share every matrix and every factorisation.

Each also gives the machine that leaves out each fold of the examples, at little more cost, because a fold's
part of the normal equations can be subtracted from the whole.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.linalg

from detector.base.cores import in_parallel
from detector.machines.kernels.families import Gaussian
from detector.machines.kernels.pairs import Pairs, Points, row_dots
from detector.machines.many_decisions import SharedKernelDecisions

ROWS_AT_ONCE, BLOCKS_AT_ONCE = 2048, 8
KEPT_VALUES = 30_000_000
"""Of the centred and weighted examples. The rest are made again at each step, to bound the memory."""

JITTER = 1e-3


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
        roots = np.sqrt(weights / weights.sum()).astype(np.float32)[:, None]
        folds = np.zeros(len(x), int) if folds is None else folds
        count = int(folds.max()) + 1 if folds.any() else 0
        mean = roots[:, 0] ** 2 @ x
        groups = [np.flatnonzero(folds == fold) for fold in range(max(count, 1))]
        blocks = [rows[at : at + ROWS_AT_ONCE] for rows in groups for at in range(0, len(rows), ROWS_AT_ONCE)]

        def design_of(rows: np.ndarray) -> np.ndarray:
            design = np.ones((len(rows), x.shape[1] + 1), np.float32)
            np.subtract(x[rows], mean, out=design[:, :-1])
            design *= roots[rows]
            return design

        def prepare(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            design = design_of(rows)
            return design, design.T @ design

        designs: list[np.ndarray] = []
        grams = np.zeros((len(groups), x.shape[1] + 1, x.shape[1] + 1), np.float32)
        for start in range(0, len(blocks), BLOCKS_AT_ONCE):
            batch = blocks[start : start + BLOCKS_AT_ONCE]
            for rows, (design, gram) in zip(batch, in_parallel(prepare, batch), strict=True):
                grams[folds[rows[0]]] += gram
                if len(designs) * ROWS_AT_ONCE * x.shape[1] < KEPT_VALUES:
                    designs.append(design)
        whole = grams.sum(0, dtype=float)
        if penalty is None:
            penalty = np.eye(x.shape[1]) * (whole.trace() - 1 + 1e-6)
        whole[:-1, :-1] += self.ridge * penalty
        whole.flat[:: len(whole) + 1] += 1e-6 * whole.diagonal().mean()  # above the rounding of float32

        def factorise(fold: int) -> Any:
            system = whole - grams[fold] if fold < count else whole.copy()
            return scipy.linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)

        factors = in_parallel(factorise, range(count + 1))

        def solve(current: np.ndarray | None) -> np.ndarray:
            def pull(index: int) -> np.ndarray:
                rows = blocks[index]
                design = designs[index] if index < len(designs) else design_of(rows)
                wanted = np.repeat((targets[rows] * roots[rows]).astype(np.float32)[:, None], count + 1, 1)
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
            return np.stack(solved, 1).astype(np.float32)

        previous = current = solve(None)
        for step in range(self.hinge_steps):
            previous, current = current, solve(current + (current - previous) * np.float32(step / (step + 2)))
        current[-1] -= np.tensordot(mean, current[:-1], 1)
        self.weights_, self.fold_weights_ = current[:, -1].copy(), current[:, :-1].transpose(1, 0, 2).copy()
        return self

    def held_out_outputs(self, x: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Each row's outputs from the machine that left its fold out; with no folds, from the only one."""
        weights = self.fold_weights_ if len(self.fold_weights_) else self.weights_[None]
        flat = weights.transpose(1, 0, 2).reshape(weights.shape[1], -1)
        return (x @ flat[:-1] + flat[-1]).reshape(len(x), len(weights), -1)[np.arange(len(x)), folds]


@dataclass(eq=False)
class SharedKernelMachine:
    """A Gaussian kernel machine for each output, all on the same Nyström centres.

    Args:
        centres: how many examples become centres. They are drawn in proportion to their weights.
        width: the kernel's 2σ², as a multiple of the mean squared distance between centres.
        ridge, hinge_steps: see `ManyOutputRidge`. The ridge multiplies the kernel's squared norm.

    Attributes:
        decisions_: the fitted machines.
        held_out_: (examples, outputs), each from the machines that left its fold out.
    """

    centres: int = 1000
    width: float = 1.0
    ridge: float = 1e-5
    hinge_steps: int = 8
    random_state: int = 0

    def fit(self, x: np.ndarray, targets: np.ndarray, sample_weight: np.ndarray, folds: np.ndarray) -> Self:
        draws = np.random.default_rng(self.random_state).exponential(size=len(x)) / sample_weight
        # In half precision they take half the room in a model file.
        points = Points(x[np.argsort(draws)[: self.centres]].astype(np.float16).astype(np.float32))
        centred = points.centred[1]
        kernel = Gaussian(sigma=float(np.sqrt(self.width * row_dots(centred, centred).mean() + 1e-6)))
        values = np.empty((len(x), len(centred)), np.float32)

        def fill(start: int) -> None:
            values[start : start + ROWS_AT_ONCE] = kernel.evaluate(
                Pairs(x[start : start + ROWS_AT_ONCE], points)
            )

        in_parallel(fill, range(0, len(x), ROWS_AT_ONCE))
        norm = kernel.evaluate(Pairs(points.values, points)) + JITTER * np.eye(len(centred))
        ridge = ManyOutputRidge(self.ridge, self.hinge_steps)
        weights = ridge.fit(values, targets, sample_weight, folds, norm).weights_
        self.decisions_ = SharedKernelDecisions(kernel, points.values, weights[:-1], weights[-1])
        self.held_out_ = ridge.held_out_outputs(values, folds)
        return self
