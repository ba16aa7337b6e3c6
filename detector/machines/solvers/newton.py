"""Newton's method in the primal, for explicit features: the linear kernel and the Nyström approximation.

It needs a few dozen passes over the examples however many of them are support vectors, and bad
scaling does not slow it. The hinge is rounded off around the current α, which then take the values
that the rounded problem gives; this is the augmented Lagrangian method, and it ends at the true hinge.
"""

import numpy as np
import scipy.linalg
from scipy.optimize import brentq

from detector.machines.kernels.pairs import row_blocks
from detector.machines.solvers.grams import FactoredGram

_SHARPENING = 4
_SHARPEST = 2000.0
_MOST_STEPS = 1000


class Primal:
    """Minimises ½|w|² + Σ costs V(signs (features·w + b)). `point` is w with b appended."""

    def __init__(
        self, gram: FactoredGram, signs: np.ndarray, costs: np.ndarray, loss: str, offset: str
    ) -> None:
        self._gram, self._signs, self._costs, self._loss = gram, signs, costs, loss
        size = gram.features.shape[1] + 1
        self._has_offset = offset != "none"
        self._penalties = np.append(np.ones(size - 1), offset != "free")
        self._limits = (-np.inf if loss == "square" else 0.0), (1.0 if loss == "hinge" else np.inf)
        # α/cost is clip(anchors + sharpness × (1 − margin)); only the hinge moves these two.
        self._anchors, self._sharpness = np.zeros(len(signs)), 2.0
        self._curved, self._moments = np.zeros(len(signs), bool), np.zeros((size, size))
        self.point, self.outputs = np.zeros(size), np.zeros(len(signs))
        self.coefficients = np.zeros(len(signs))
        self.steps = 0

    def solve(self, tolerance: float, max_steps: int) -> bool:
        """Move until no margin is off by `tolerance`. Says whether that was reached."""
        while self.steps < min(max_steps, _MOST_STEPS):
            settled = self._step(tolerance)
            if not settled:
                continue
            shares = self._signs * self.coefficients / self._costs
            if (
                self._loss != "hinge"
                or np.abs(shares - self._anchors).max() <= self._sharpness * tolerance / 2
            ):
                return True
            self._anchors, self._sharpness = shares, min(self._sharpness * _SHARPENING, _SHARPEST)
        return False

    def _shares(self, outputs: np.ndarray) -> np.ndarray:
        return np.clip(self._anchors + self._sharpness * (1 - self._signs * outputs), *self._limits)

    def _step(self, tolerance: float) -> bool:
        """One Newton step with an exact line search. Says whether the rounded problem is now solved."""
        self.steps += 1
        pulls, shares = self._signs * self._costs, self._shares(self.outputs)
        self._update_moments((self._limits[0] < shares) & (shares < self._limits[1]))
        rows, coefficients = np.flatnonzero(shares), pulls * shares
        wanted = np.append(
            self._gram.weights(rows, coefficients[rows]), coefficients.sum() * self._has_offset
        )
        hessian = self._sharpness * self._moments
        hessian.flat[:: len(hessian) + 1] += self._penalties + 1e-12 * hessian.diagonal()
        hessian[-1, -1] = hessian[-1, -1] or self._costs.sum()
        factor = scipy.linalg.cho_factor(hessian.T, overwrite_a=True, check_finite=False)
        direction = scipy.linalg.cho_solve(factor, wanted - self._penalties * self.point, check_finite=False)
        features = self._gram.features
        change = (features @ direction[:-1].astype(features.dtype)).astype(float) + direction[-1]

        def slope(length: float) -> float:
            penalty = (self._penalties * direction) @ (self.point + length * direction)
            return penalty - (pulls * change) @ self._shares(self.outputs + length * change)

        length = 1.0
        if slope(0) < 0:
            while slope(length) < 0 and length < 1e6:
                length *= 2
            length = brentq(slope, 0, length, xtol=1e-14) if slope(length) > 0 else length
        self.point += length * direction
        # Taking α from the rounded outputs would cost them the digits that large features magnify.
        unclipped = self._anchors + self._sharpness * (1 - self._signs * self.outputs)
        unclipped -= self._sharpness * length * self._signs * change
        self.coefficients = pulls * np.clip(unclipped, *self._limits)
        self.outputs += length * change
        return np.abs(change).max() * max(length, 1) <= tolerance / 10

    def _update_moments(self, curved: np.ndarray) -> None:
        """Keep Σ cost φφᵀ over the examples where the loss is curved, by visiting those that changed."""
        if np.sum(curved != self._curved) >= curved.sum():
            self._moments[:], self._curved[:] = 0, False
        for changed, sign in ((curved & ~self._curved, 1), (self._curved & ~curved, -1)):
            indices = np.flatnonzero(changed)
            for part in row_blocks(len(indices), len(self.point) // 4):
                scales = np.sqrt(self._costs[indices[part]])
                features = self._gram.features[indices[part]] * scales[:, None]
                scaled = np.column_stack([features, scales * self._has_offset])
                self._moments += sign * (scaled.T @ scaled)
        self._curved = curved
