"""Choosing σ and C: by a validation split, cross-validation, the leave-one-out bound or the ROC curve."""

import functools
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from detector.base.cores import in_parallel
from detector.base.records import require
from detector.machines.ensembles import ACC, VCC
from detector.machines.error_bounds import validation_bound
from detector.machines.estimators import (
    IndefiniteKernelWarning,
    Machine,
    check_choice,
    check_positive,
    checked_examples,
    fitted_kernel,
    machines_of,
)
from detector.machines.fast import FastMachine
from detector.machines.kernels.families import natural_width
from detector.machines.kernels.registry import make_kernel
from detector.machines.machine import KernelMachine
from detector.machines.solvers.problem import kernel_spread
from detector.machines.splits import draw_evenly, draw_seeds, stratified_folds, validation_split

Classifier = KernelMachine | FastMachine | VCC | ACC

_WIDTH_FACTORS, _QUICK_WIDTH_FACTORS = (0.25, 0.5, 1, 2, 4), (0.5, 1, 2)
_COST_FACTORS, _QUICK_COST_FACTORS = (0.1, 1, 10, 100), (1, 10, 100)
_FAST_COSTS = (0.1, 0.3, 1.0, 3.0)
_MOST_SEARCHED = 2000
_MOST_CROSS_VALIDATED = 700


class Candidate(NamedTuple):
    """A σ and a C. None leaves the machine's own setting alone."""

    sigma: float | None
    C: float | None


@dataclass(eq=False, repr=False)
class Tuned(Machine):
    """A machine, VCC or ACC with the best σ and C of a grid, refitted on all the examples.

    Parameters
    ----------
    estimator : what to tune; a Gaussian SVM by default.
    by : "validation" (a 70/30 split), "cross_validation", "bound" (the pointwise one; not for ACC), or
        "roc". That costs about one fit: it tries a smaller grid with one machine, a KernelMachine on
        2,000 examples at most, and judges by the held-out area under the ROC curve. It suits a detector,
        which sets its own threshold, and a rare class, of which the error rate says little.
    sigmas : the widths to try. By default, multiples of the natural width, unless the machine has a σ.
    costs : the C to try. By default, multiples of 1 over the examples' variance in feature space.
    folds : for cross-validation.

    Attributes
    ----------
    estimator_ : the refitted winner. Of equals, the one nearest the middle of the grid wins.
    sigma_, C_ : its settings; None for one that was not searched.
    errors_ : the error rate, the bound on it, or the area above the ROC curve, for each (σ, C).
    error_bound_ : by validation only: with probability 0.95, the most that the winner errs before refitting.
    """

    estimator: Classifier | None = None
    _: KW_ONLY
    by: str = "validation"
    sigmas: Sequence[float] | None = None
    costs: Sequence[float] | None = None
    folds: int = 5
    n_jobs: int | None = None
    random_state: Any = 0

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Search and refit. `groups` numbers the examples' sources, which by="roc" keeps on one side."""
        x, y = checked_examples(self, X, y)
        signs = self._learn_classes(y)[:, 0]
        estimator = KernelMachine() if self.estimator is None else self.estimator
        self._check_settings(estimator)
        candidates = self._candidates(machines_of(estimator)[0], x)
        self.errors_: dict[Candidate, float] = {}
        self.error_bound_: float | None = None
        # A class with one example cannot be both learnt and validated, so the middle of the grid serves.
        if len(candidates) > 1 and min(np.sum(signs > 0), np.sum(signs < 0)) > 1:
            generator = np.random.default_rng(draw_seeds(self.random_state, 1))
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", IndefiniteKernelWarning)  # the refit says it once
                if self.by == "roc":
                    self._search_by_roc(machines_of(estimator)[0], candidates, x, y, groups, generator)
                else:
                    self._search(estimator, candidates, x, y, generator)
        best = min(candidates, key=lambda candidate: self.errors_.get(candidate, 0))
        self.sigma_, self.C_ = best
        self.estimator_ = with_settings(estimator, best).fit(x, y)
        self.decision_ = self.estimator_.decision_
        return self

    def machines(self) -> list[Any]:
        return machines_of(KernelMachine() if self.estimator is None else self.estimator)

    def _check_settings(self, estimator: Classifier) -> None:
        require(
            isinstance(estimator, Classifier),
            f"Tuned takes one of this package's classifiers, not {estimator!r}.",
        )
        check_choice("by", self.by, ("validation", "cross_validation", "bound", "roc"))
        check_positive("folds", self.folds, whole=True)
        require(self.folds > 1, "folds must be 2 or more.")
        require(
            self.by != "bound" or not isinstance(estimator, ACC),
            "No leave-one-out bound holds for ACC; choose by='validation' or by='cross_validation'.",
        )
        require(
            self.by != "bound" or not isinstance(machines_of(estimator)[0], FastMachine),
            "The leave-one-out bound needs a KernelMachine; choose by='validation' or by='roc'.",
        )
        for name, grid in (("sigmas", self.sigmas), ("costs", self.costs)):
            require(
                grid is None or (np.ndim(grid) == 1 and len(grid)), f"{name} must list one or more numbers."
            )

    def _candidates(self, machine: Any, x: np.ndarray) -> list[Candidate]:
        """The grid, from its middle outwards."""
        is_fast, quick = isinstance(machine, FastMachine), self.by == "roc"
        has_width = not is_fast and make_kernel(machine.kernel).lacks_width
        require(
            has_width or self.sigmas is None, "sigmas were given, but the kernel has no width left to set."
        )
        sigmas: Sequence[float | None] = [None] if self.sigmas is None else self.sigmas
        if self.sigmas is None and has_width and machine.sigma is None:
            width = natural_width(x)
            sigmas = [factor * width for factor in (_QUICK_WIDTH_FACTORS if quick else _WIDTH_FACTORS)]
        placed = []
        for row, sigma in enumerate(sigmas):
            costs: Sequence[float | None] = [None] if self.costs is None else self.costs
            if self.costs is None and is_fast:
                costs = _FAST_COSTS
            elif self.costs is None and machine.lam is None and machine.max_norm is None:
                spread = kernel_spread(fitted_kernel(with_settings(machine, Candidate(sigma, None)), x), x)
                costs = [factor / spread for factor in (_QUICK_COST_FACTORS if quick else _COST_FACTORS)]
            for column, cost in enumerate(costs):
                distance = abs(row - (len(sigmas) - 1) / 2) + abs(column - (len(costs) - 1) / 2)
                placed.append((distance, Candidate(sigma, cost)))
        return [candidate for _, candidate in sorted(placed, key=lambda pair: pair[0])]

    def _search(
        self,
        estimator: Classifier,
        candidates: list[Candidate],
        x: np.ndarray,
        y: np.ndarray,
        generator: np.random.Generator,
    ) -> None:
        """Fill in `errors_`."""
        held_out = {
            "bound": [],
            "validation": [validation_split(y, generator)],
            "cross_validation": stratified_folds(y, self.folds, generator),
        }[self.by]
        error = functools.partial(_error, x=x, y=y, held_out=held_out)
        tried = [with_settings(estimator, candidate) for candidate in candidates]
        errors = in_parallel(error, tried, jobs=self.n_jobs, portable=True)
        self.errors_ = dict(zip(candidates, errors, strict=True))
        if self.by == "validation":
            self.error_bound_ = validation_bound(
                min(self.errors_.values()), len(candidates), held_out[0].sum()
            )

    def _search_by_roc(
        self,
        machine: Any,
        candidates: list[Candidate],
        x: np.ndarray,
        y: np.ndarray,
        groups: ArrayLike | None,
        generator: np.random.Generator,
    ) -> None:
        signs = self._signs(y)
        require(groups is None or np.shape(groups) == y.shape, "groups must have an entry for each example.")
        is_fast = isinstance(machine, FastMachine)
        space = machine.feature_space(x, signs[:, None], np.ones(len(x))) if is_fast else None
        rows = slice(None) if space else draw_evenly(signs, _MOST_SEARCHED, generator)
        x, y, signs = x[rows], y[rows], signs[rows]
        folds = _roc_folds(signs, None if groups is None else np.asarray(groups)[rows], generator)

        def held_out_scores(tried: Any, held: np.ndarray) -> np.ndarray:
            if space is None:
                return tried.fit(x[~held], y[~held]).decision_function(x[held])
            linear = tried.solve(space, signs[:, None], tried.example_weights(y, 1.0 * ~held)).maps[-1, :, 0]
            return (space.values @ linear[:-1])[held]

        def error(candidate: Candidate) -> float:
            tried = with_settings(machine, candidate)
            areas = [roc_auc_score(signs[held], held_out_scores(tried, held)) for held in folds]
            # Differences smaller than this are noise, and should not pull the choice from the middle.
            return round(1 - float(np.mean(areas)), 3)

        if folds:
            self.errors_ = dict(
                zip(candidates, in_parallel(error, candidates, jobs=self.n_jobs), strict=True)
            )


def _roc_folds(
    signs: np.ndarray, groups: np.ndarray | None, generator: np.random.Generator
) -> list[np.ndarray]:
    """Masks of examples to hold out, each with both classes on both sides."""
    few = len(signs) <= _MOST_CROSS_VALIDATED
    if groups is None:
        folds = stratified_folds(signs, 3, generator) if few else [validation_split(signs, generator)]
    else:
        thirds = np.unique(groups, return_inverse=True)[1] % 3
        folds = [thirds == third for third in range(3 if few else 1)]
    return [held for held in folds if len(set(signs[held])) == len(set(signs[~held])) == 2]


def with_settings(estimator: Any, candidate: Candidate) -> Any:
    settings = {key: value for key, value in candidate._asdict().items() if value is not None}
    machines = [clone(machine).set_params(**settings) for machine in machines_of(estimator)]
    if not isinstance(estimator, VCC | ACC):
        return machines[0]
    return clone(estimator).set_params(
        machine=machines if isinstance(estimator.machine, Sequence) else machines[0]
    )


def _error(estimator: Any, x: np.ndarray, y: np.ndarray, held_out: list[np.ndarray]) -> float:
    if not held_out:
        return estimator.fit(x, y).leave_one_out_bounds().pointwise / len(x)
    wrong = [estimator.fit(x[~held], y[~held]).predict(x[held]) != y[held] for held in held_out]
    return float(np.concatenate(wrong).mean())
