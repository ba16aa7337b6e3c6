"""The optimality conditions of a kernel machine, which need nothing from the solver but its answer."""

import dataclasses

import numpy as np


@dataclasses.dataclass(frozen=True)
class Certificate:
    """How far a machine is from the optimum. It is true when `violation` is within the tolerance.

    `violation` is the largest error in any condition: in units of the margin, or for a condition
    on the α themselves as a share of their size. `duality_gap` is the most by which the objective
    could still fall, as a share of the objective.
    """

    holds: bool
    violation: float
    duality_gap: float

    def __bool__(self) -> bool:
        return self.holds


def losses(loss: str, margins: np.ndarray) -> np.ndarray:
    shortfall = 1 - margins if loss == "square" else np.maximum(1 - margins, 0)
    return shortfall if loss == "hinge" else shortfall**2


def certify(
    loss: str,
    offset_kind: str,
    alpha: np.ndarray,
    offset: float,
    signs: np.ndarray,
    margins: np.ndarray,
    costs: np.ndarray,
    tolerance: float,
) -> Certificate:
    """Check α_i ∈ −costs_i ∂V(margins_i) for every example, and the condition on the offset."""
    shortfall, shares = 1 - margins, alpha / costs
    if loss == "hinge":
        off_margin = np.maximum(shortfall * (shares < 1 - 1e-9), -shortfall * (alpha > 0))
        errors = np.max([off_margin, shares - 1, -alpha / (np.abs(alpha).max() or 1)], axis=0)
    else:
        errors = np.abs(shares / 2 - (shortfall if loss == "square" else np.maximum(shortfall, 0)))
    balance = float(signs @ alpha)
    offset_error = {
        "none": abs(offset),
        "penalised": abs(offset - balance),
        "free": abs(balance) / (np.abs(alpha).sum() or 1),
    }[offset_kind]
    violation = float(max(errors.max(), offset_error))

    squared_norm = alpha @ margins - offset * balance + (offset**2 if offset_kind == "penalised" else 0)
    primal = squared_norm / 2 + costs @ losses(loss, margins)
    dual = alpha.sum() - squared_norm / 2 - (0 if loss == "hinge" else alpha @ shares / 4)
    return Certificate(violation <= tolerance, violation, float(abs(primal - dual) / primal))
