"""What the fast machines share: each is a linear machine for every output, on one explicit set of features.

The features are the costly part, so outputs, folds, an ensemble's members and a search for C share them.
"""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from detector.machines.decisions import Decision, EnsembleDecision
from detector.machines.estimators import Machine, checked_examples, checked_weights, warn_of_early_stop
from detector.machines.solvers.ridge import outputs_of


class Space(Protocol):
    """The examples as a solver sees them. The first `split` columns of `values` are kernel features."""

    values: np.ndarray
    split: int

    def vote(self, linear: np.ndarray) -> EnsembleDecision:
        """The equal vote of the columns of a (columns + 1, members) map on `values`, offsets last."""

    def decision(self, votes: list[EnsembleDecision]) -> Decision:
        """The cheapest decision on the plain features that has one output for each vote."""


class Solved(NamedTuple):
    """`maps` is (folds + 1, columns + 1, outputs): a linear map without each fold, then one from all rows."""

    maps: np.ndarray
    steps: int
    converged: bool = True


class FastMachine(Machine):
    many_outputs = True

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Solve the problem. `y` holds classes, or a column of 0 and 1 for each output."""
        x, y = checked_examples(self, X, y)
        self.fit_targets(x, y, self._learn_classes(y), checked_weights(sample_weight, len(y)))
        return self

    def fit_targets(
        self,
        x: np.ndarray,
        y: np.ndarray,
        targets: np.ndarray,
        counts: np.ndarray,
        folds: np.ndarray | None = None,
    ) -> list[Decision]:
        """Fit (n, outputs) targets from −1 to 1. Gives the decision without each fold.

        `y` has the classes, for `class_weight`.
        """
        weights = self.example_weights(y, counts)
        space = self.feature_space(x, targets, weights)
        maps, self.n_iter_, converged = self.solve(space, targets, weights, folds)
        warn_of_early_stop(converged)
        *by_fold, self.decision_ = (
            space.decision([space.vote(column[:, None]) for column in linear.T]) for linear in maps
        )
        self.margins_ = self._as_given(np.sign(targets) * outputs_of(maps, space.values))
        return by_fold

    def check_settings(self) -> None:
        """Refuse what no data could make right."""
        raise NotImplementedError

    def feature_space(self, x: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Space:
        raise NotImplementedError

    def solve(
        self,
        space: Any,
        targets: np.ndarray,
        weights: np.ndarray,
        folds: np.ndarray | None = None,
        columns: np.ndarray | slice = slice(None),
    ) -> Solved:
        """The linear maps on some columns of its own space's `values`. Rows of weight 0 are left out."""
        raise NotImplementedError
