"""Bounds on the test error from a validation set, from the margin, and from the excess loss."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from detector.base.records import require
from detector.machines.estimators import check_choice, check_positive, checked_features
from detector.machines.machine import LOSSES, KernelMachine
from detector.machines.solvers.grams import LazyGram
from detector.machines.solvers.memory import budget


@dataclasses.dataclass(frozen=True)
class Capacity:
    """Estimates for the functions whose norm is at most `norm`, on data within `radius`.

    dimension: that of the feature space, D.
    v_gamma: min(D, R²A²/γ²), the order of the V_γ dimension.
    empirical_v_gamma: the same with G's largest eigenvalue for R², times 4 with a free offset.
    margin_bound: on the test error. It is proved only if the norm was fixed before training.
    """

    norm: float
    radius: float
    dimension: float
    v_gamma: float
    empirical_v_gamma: float
    margin_bound: float


def validation_bound(error: float, machines: int, examples: int, eta: float = 0.05) -> float:
    """With probability 1 − eta, the most test error of any of the machines compared on held-out examples."""
    check_positive("machines", machines, whole=True)
    check_positive("examples", examples, whole=True)
    _check_eta(eta)
    return min(1.0, error + math.sqrt((math.log(machines) - math.log(eta / 4)) / examples))


def margin_distribution(machine: Any, deltas: ArrayLike) -> np.ndarray:
    """For each δ, the share of a fitted machine's or ensemble's training examples with a margin below δ."""
    check_is_fitted(machine)
    margins = np.sort(getattr(machine, "estimator_", machine).margins_)
    return np.searchsorted(margins, np.asarray(deltas, float)) / len(margins)


def capacity(machine: KernelMachine, X: ArrayLike, gamma: float = 1.0, eta: float = 0.05) -> Capacity:
    """The capacity of a fitted machine on its training set `X`, for the norm `max_norm` or else `norm_`."""
    require(isinstance(machine, KernelMachine), "Capacity is defined for one KernelMachine.")
    check_is_fitted(machine)
    check_positive("gamma", gamma)
    _check_eta(eta)
    require(machine.kernel_.order == 0, "Capacity needs a positive semidefinite kernel, such as gaussian.")
    x, bias = checked_features(machine, X), machine.offset == "penalised"
    norm = machine.max_norm or machine.norm_
    squared_radius = float(machine.kernel_.diagonal(x).max()) + bias
    dimension = machine.kernel_.rank(x.shape[1]) + bias
    eigenvalue = _largest_eigenvalue(machine, x, bias) * (4 if machine.offset == "free" else 1)
    inside = float(np.mean(machine.margins_ < 1 - machine.tol))
    return Capacity(
        norm=norm,
        radius=math.sqrt(squared_radius),
        dimension=dimension,
        v_gamma=min(dimension, squared_radius * norm**2 / gamma**2),
        empirical_v_gamma=min(dimension, eigenvalue * norm**2 / gamma**2),
        margin_bound=_margin_bound(inside, len(x), min(dimension, 256 * squared_radius * norm**2), eta),
    )


def minimise_structural_risk(
    machine: KernelMachine, X: ArrayLike, y: ArrayLike, norms: Sequence[float], eta: float = 0.05
) -> KernelMachine:
    """Fit a copy for each limit on the norm, and return the one whose margin bound is least.

    Of equals, which bounds of 1 often are, the smallest norm wins.
    """
    require(len(norms), "norms must list one or more limits.")
    fits = (clone(machine).set_params(C=1.0, lam=None, max_norm=norm).fit(X, y) for norm in sorted(norms))
    return min(fits, key=lambda fitted: capacity(fitted, X, eta=eta / len(norms)).margin_bound)


def excess_risk_transform(excess_error: float, loss: str = "hinge") -> float:
    """ψ: the least excess loss of a function whose error rate is this far above the Bayes error."""
    check_choice("loss", loss, LOSSES)
    return abs(excess_error) if loss == "hinge" else excess_error**2


def excess_error_bound(excess_loss: float, loss: str = "hinge") -> float:
    """The inverse of ψ: the most that the error rate can exceed the Bayes error, given the excess loss."""
    check_choice("loss", loss, LOSSES)
    require(excess_loss >= 0, f"An excess loss cannot be negative, as {excess_loss} is.")
    return min(1.0, excess_loss if loss == "hinge" else math.sqrt(excess_loss))


def _margin_bound(share_inside: float, examples: int, dimension: float, eta: float) -> float:
    if dimension > examples:
        return 1.0
    dimension = max(dimension, 1)
    growth = dimension * math.log(34 * math.e * examples / dimension) * math.log2(578 * examples)
    return min(1.0, share_inside + math.sqrt(2 / examples * (growth + math.log(4 / eta))))


def _largest_eigenvalue(machine: KernelMachine, x: np.ndarray, bias: float) -> float:
    if len(x) <= 100:
        return float(np.linalg.eigvalsh(machine.kernel_(x) + bias)[-1])
    gram, rows = LazyGram(machine.kernel_, x, budget(machine.memory)), np.arange(len(x))
    operator = LinearOperator(
        (len(x),) * 2, lambda v: gram.times(rows, v.ravel()) + bias * v.sum(), dtype=float
    )
    start = np.random.default_rng(0).random(len(x))
    return float(eigsh(operator, 1, v0=start, tol=1e-8, return_eigenvectors=False)[0])


def _check_eta(eta: float) -> None:
    require(0 < eta < 1, f"eta is a probability between 0 and 1, not {eta!r}.")
