"""Ensembles of kernel machines: the voting combination (VCC) and the adaptive one (ACC)."""

import numbers
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from detector.base.records import require
from detector.machines.decisions import Decision
from detector.machines.estimators import (
    Machine,
    check_positive,
    checked_examples,
    checked_features,
    clear_signs,
    strongest,
)
from detector.machines.fast import FastMachine
from detector.machines.kernels.families import Linear
from detector.machines.leave_one_out import LeaveOneOutBounds, leave_one_out_bounds
from detector.machines.machine import KernelMachine
from detector.machines.members import Draw, FastMembers, KernelMembers
from detector.machines.solvers.problem import Problem, solve, warn_of_trouble
from detector.machines.splits import draw_seeds, stratified_folds

Machines = KernelMachine | FastMachine | Sequence[KernelMachine] | None
Members = KernelMembers | FastMembers
Subsample = float | Sequence[ArrayLike]
_USUAL_MEMBERS = 30


@dataclass(eq=False, repr=False)
class _Ensemble(Machine):
    machine: Machines = None
    _: KW_ONLY
    members: int | None = None
    subsample: Subsample = 0.4
    features: float = 1.0
    n_jobs: int | None = None
    random_state: Any = 0

    @property
    def many_outputs(self) -> bool:  # type: ignore[override]
        return isinstance(self.machine, FastMachine)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, y = checked_examples(self, X, y)
        targets = self._learn_classes(y)
        require(len(self.classes_) > 1, "The training set has only one class; add examples of the other.")
        self.fit_targets(x, y, targets, np.ones(len(y)))
        return self

    def fit_targets(
        self,
        x: np.ndarray,
        y: np.ndarray,
        targets: np.ndarray,
        counts: np.ndarray,
        folds: np.ndarray | None = None,
    ) -> list[Decision]:
        """Like a fast machine's. With `folds`, the combination too is learnt from held-out outputs."""
        draws, machines = self._draw(np.flatnonzero(counts), x.shape[1]), self.machines()
        weights = [machine.example_weights(y, counts) for machine in machines]
        members: Members = (
            FastMembers(machines[0], x, targets, weights[0], folds)
            if self.many_outputs
            else KernelMembers(machines, x, targets, weights)
        )
        (*by_fold, self._votes), outputs, self._voters, support = members.train(draws, self.n_jobs)
        outputs = self._combine(outputs.astype(float), members, draws, targets, weights[0])
        self.weights_ = self._as_given(np.column_stack([vote.weights for vote in self._votes]))
        self.intercept_ = self._as_given(np.array([vote.offset for vote in self._votes]))[()]
        self.subsamples_ = [draw.rows for draw in draws]
        self.margins_ = self._as_given(np.sign(targets) * outputs)
        self.decision_ = members.decision(self._votes)
        if self._voters:
            self.support_, self.support_vectors_ = support, self._votes[0].vectors
        for votes in by_fold:
            for vote, whole in zip(votes, self._votes, strict=True):
                vote.weights, vote.offset, vote.signs = whole.weights, whole.offset, whole.signs
        return [members.decision(votes) for votes in by_fold]

    def member_outputs(self, X: ArrayLike) -> np.ndarray:
        """The (n, members) outputs that `weights_` combines, with a last axis if there are many outputs."""
        check_is_fitted(self)
        x = self.decision_.expand(checked_features(self, X))
        return self._as_given(np.stack([vote.member_outputs(x) for vote in self._votes], 2))

    def machines(self) -> list[Any]:
        """The unfitted machines that the members copy in turn."""
        given = KernelMachine() if self.machine is None else self.machine
        machines = list(given) if isinstance(given, Sequence) else [given]
        require(
            self.many_outputs or (machines and all(isinstance(m, KernelMachine) for m in machines)),
            "An ensemble's machine must be a KernelMachine or a list of them, a SharedKernelMachine, "
            f"a NystroemSVM or a LinearSVM, not {given!r}.",
        )
        return machines

    def check_settings(self) -> None:
        """Refuse what no data could make right."""
        check_positive("members", self.members, whole=True, optional=True)
        _check_portion("features", self.features)
        if not _lists_rows(self.subsample):
            _check_portion("subsample", self.subsample)

    def _combine(
        self,
        outputs: np.ndarray,
        members: Members,
        draws: list[Draw],
        targets: np.ndarray,
        weights: np.ndarray,
    ) -> np.ndarray:
        """Set the votes' weights from the members' outputs, and give the combined outputs."""
        return outputs.mean(1)

    def _draw(self, usable: np.ndarray, features: int) -> list[Draw]:
        self.check_settings()
        listed = [len(each) for each in (self.subsample, self.machine) if isinstance(each, Sequence)]
        count = self.members or max(listed, default=_USUAL_MEMBERS)
        kept, draws = _portion("features", self.features, features), []
        for member, seed in enumerate(draw_seeds(self.random_state, count)):
            generator = np.random.default_rng(seed)
            rows = usable[self._rows(member, len(usable), generator)]
            columns = np.sort(generator.choice(features, kept, replace=False)) if kept < features else None
            draws.append(Draw(member, rows, columns, seed))
        return draws

    def _rows(self, member: int, total: int, generator: np.random.Generator) -> np.ndarray:
        if not _lists_rows(self.subsample):
            return np.sort(
                generator.choice(total, _portion("subsample", self.subsample, total), replace=False)
            )
        rows = np.unique(self.subsample[member % len(self.subsample)])
        require(
            rows.dtype.kind in "iu" and len(rows) and 0 <= rows[0] <= rows[-1] < total,
            f"Each subsample must list one or more rows from 0 to {total - 1}.",
        )
        return rows


class VCC(_Ensemble):
    """The voting combination: the mean of its members' real outputs.

    Parameters
    ----------
    machine : the KernelMachine that members copy, or a list that they copy in turn; or a LinearSVM, or a
        SharedKernelMachine or NystroemSVM, whose centres they share. These three take many outputs.
    members : how many; 30 by default, or one for each item if `machine` or `subsample` is a list.
    subsample : the share (a float) or number (an int) of examples that each member draws without
        replacement, or a list of arrays of rows.
    features : the share or number of features that each member draws.
    n_jobs : threads, or the workers of the joblib backend in force. The result does not depend on it.
    random_state : fixes the draws, whatever the machines' settings are.

    Attributes
    ----------
    weights_, intercept_ : the output is member_outputs(X) @ weights_ + intercept_.
    subsamples_ : the rows that each member saw.
    support_, support_vectors_ : the examples that support any member that is a KernelMachine.
    margins_ : y F(x) for each training example.
    decision_ : the cheapest exact form of the output.
    """

    def leave_one_out_bounds(self) -> LeaveOneOutBounds:
        """Upper bounds on the number of leave-one-out errors, with the subsamples held fixed."""
        check_is_fitted(self)
        require(self._voters, "The leave-one-out bounds need members that are KernelMachines.")
        return leave_one_out_bounds(self._voters, self.margins_)


@dataclass(eq=False, repr=False)
class ACC(_Ensemble):
    """The adaptive combination: a linear SVM on its members' outputs. Otherwise it is like VCC.

    Parameters
    ----------
    signs : combine the members' signs in place of their real outputs.
    folds : learn the weights from out-of-fold outputs, for which members are retrained this many times.
    combiner_C : the linear SVM's C, for outputs scaled by one factor to a total variance of 1.
    """

    _: KW_ONLY
    signs: bool = False
    folds: int | None = None
    combiner_C: float = 1.0

    def check_settings(self) -> None:
        super().check_settings()
        check_positive("combiner_C", self.combiner_C)
        check_positive("folds", self.folds, whole=True, optional=True)
        require(self.folds != 1, "folds must be 2 or more, or None to use the members' own outputs.")
        require(self.signs in (True, False), f"signs must be true or false, not {self.signs!r}.")

    def _combine(
        self,
        outputs: np.ndarray,
        members: Members,
        draws: list[Draw],
        targets: np.ndarray,
        weights: np.ndarray,
    ) -> np.ndarray:
        taught = outputs if self.folds is None else self._out_of_fold(self.folds, members, draws, targets)
        if self.signs:
            outputs, taught = np.sign(outputs), np.sign(taught)
        for output, (vote, signs) in enumerate(zip(self._votes, clear_signs(targets).T, strict=True)):
            rows, vote.signs = np.flatnonzero(signs * weights), bool(self.signs)
            if len(np.unique(signs[rows])) == 2:  # otherwise the equal vote stands
                vote.weights, vote.offset = self._weigh(taught[rows, :, output], signs[rows], weights[rows])
        return np.column_stack(
            [outputs[..., i] @ vote.weights + vote.offset for i, vote in enumerate(self._votes)]
        )

    def _weigh(self, outputs: np.ndarray, signs: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, float]:
        mean = outputs.mean(axis=0)
        spread = float(np.sqrt(outputs.var(axis=0).sum()))
        scale = spread if spread > 1e-12 else 1.0
        scaled = (outputs - mean) / scale
        combiner = solve(Problem(Linear(), C=self.combiner_C), scaled, signs, costs, 0)
        warn_of_trouble([combiner])
        weights = combiner.coefficients @ scaled[combiner.support] / scale
        return weights, float(combiner.offset - weights @ mean)

    def _out_of_fold(
        self, folds: int, members: Members, draws: list[Draw], targets: np.ndarray
    ) -> np.ndarray:
        outputs = np.zeros((len(targets), len(draws), targets.shape[1]))
        for held in stratified_folds(strongest(targets), folds, np.random.default_rng(draws[0].seed + 1)):
            # A member with nothing left to learn from abstains.
            able = [
                draw._replace(rows=draw.rows[~held[draw.rows]]) for draw in draws if not held[draw.rows].all()
            ]
            if able:
                columns = np.array([draw.member for draw in able])
                outputs[np.ix_(held, columns)] = members.train(able, self.n_jobs).outputs[held]
        return outputs


def _lists_rows(subsample: Any) -> TypeGuard[Sequence[ArrayLike]]:
    return isinstance(subsample, Sequence) and not isinstance(subsample, str) and len(subsample) > 0


def _check_portion(name: str, amount: Any) -> None:
    check_positive(name, amount)
    is_count = isinstance(amount, numbers.Integral)
    require(is_count or amount <= 1, f"{name} is a share up to 1.0 or a whole number, not {amount!r}.")


def _portion(name: str, amount: Any, total: int) -> int:
    if isinstance(amount, numbers.Integral):
        require(int(amount) <= total, f"{name} is {amount}, but there are only {total} to draw from.")
        return int(amount)
    return max(1, round(amount * total))
