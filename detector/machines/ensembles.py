"""Ensembles of kernel machines: the voting combination (VCC) and the adaptive one (ACC)."""

import numbers
from collections.abc import Sequence
from typing import Any, Self, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from detector.base.records import require
from detector.machines.collapse import collapse_ensemble, merged_terms
from detector.machines.decisions import NystroemDecision
from detector.machines.estimators import (
    TwoClassMachine,
    check_positive,
    checked_examples,
    checked_features,
    warn_of_trouble,
)
from detector.machines.kernels.algebra import Kernel
from detector.machines.kernels.families import Linear
from detector.machines.leave_one_out import LeaveOneOutBounds, leave_one_out_bounds
from detector.machines.machine import KernelMachine
from detector.machines.members import Draw, KernelMembers, PrimalMembers
from detector.machines.primal import LinearSVM
from detector.machines.solvers.problem import Problem, solve
from detector.machines.splits import draw_seeds, stratified_folds

Machines = KernelMachine | LinearSVM | Sequence[KernelMachine] | None
Members = KernelMembers | PrimalMembers
Subsample = float | Sequence[ArrayLike]
_USUAL_MEMBERS = 30


class _Ensemble(TwoClassMachine):
    def __init__(
        self,
        machine: Machines = None,
        *,
        members: int | None = None,
        subsample: Subsample = 0.4,
        features: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.machine = machine
        self.members = members
        self.subsample = subsample
        self.features = features
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, y = checked_examples(self, X, y)
        signs = self._learn_classes(y)
        require(len(self.classes_) == 2, "The training set has only one class; add examples of the other.")
        draws, machines = self._draw(*x.shape), self.machines()
        kind = PrimalMembers if isinstance(machines[0], LinearSVM) else KernelMembers
        members = kind(machines, x, y, signs, bool(getattr(self, "signs", False)), self.n_jobs)
        self._committee, self._voters, support = members.train(draws)
        outputs = members.outputs(self._committee, slice(None))
        self.weights_, self.intercept_ = self._combine(outputs, members, draws, signs)
        self._committee.weights, self._committee.offset = self.weights_, self.intercept_
        self.subsamples_ = [draw.rows for draw in draws]
        self.margins_ = signs * (outputs @ self.weights_ + self.intercept_)
        self.decision_ = collapse_ensemble(self._committee)
        if isinstance(members, KernelMembers):
            self.support_, self.support_vectors_ = support, self._committee.vectors
        elif members.basis is not None:
            self.decision_ = NystroemDecision(members.basis, self.decision_)
        return self

    def member_outputs(self, X: ArrayLike) -> np.ndarray:
        """The (n, members) outputs that `weights_` combines."""
        check_is_fitted(self)
        return self._committee.member_outputs(self.decision_.expand(checked_features(self, X)))

    def terms(self) -> dict[Kernel, np.ndarray]:
        """For each kernel, its coefficients over `support_vectors_` in the sum of real outputs."""
        return merged_terms(self._committee)

    def machines(self) -> list[Any]:
        """The unfitted machines that the members copy in turn."""
        given = KernelMachine() if self.machine is None else self.machine
        machines = list(given) if isinstance(given, Sequence) else [given]
        require(
            isinstance(given, LinearSVM)
            or (machines and all(isinstance(m, KernelMachine) for m in machines)),
            "An ensemble's machine must be a KernelMachine or a list of them, a NystroemSVM or a LinearSVM, "
            f"not {given!r}.",
        )
        return machines

    def check_settings(self) -> None:
        """Refuse what no data could make right."""
        check_positive("members", self.members, whole=True, optional=True)
        _check_portion("features", self.features)
        if not _lists_rows(self.subsample):
            _check_portion("subsample", self.subsample)

    def _combine(
        self, outputs: np.ndarray, members: Members, draws: list[Draw], signs: np.ndarray
    ) -> tuple[np.ndarray, float]:
        raise NotImplementedError

    def _draw(self, examples: int, features: int) -> list[Draw]:
        self.check_settings()
        listed = [len(each) for each in (self.subsample, self.machine) if isinstance(each, Sequence)]
        count = self.members or max(listed, default=_USUAL_MEMBERS)
        kept, draws = _portion("features", self.features, features), []
        for member, seed in enumerate(draw_seeds(self.random_state, count)):
            generator = np.random.default_rng(seed)
            rows = self._rows(member, examples, generator)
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
    machine : the KernelMachine that members copy, or a list that they copy in turn; or a NystroemSVM,
        whose centres they share; or a LinearSVM.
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

    def _combine(
        self, outputs: np.ndarray, members: Members, draws: list[Draw], signs: np.ndarray
    ) -> tuple[np.ndarray, float]:
        return self._committee.weights, 0.0

    def leave_one_out_bounds(self) -> LeaveOneOutBounds:
        """Upper bounds on the number of leave-one-out errors, with the subsamples held fixed."""
        check_is_fitted(self)
        require(self._voters, "The leave-one-out bounds need members that are KernelMachines.")
        return leave_one_out_bounds(self._voters, self.margins_)


class ACC(_Ensemble):
    """The adaptive combination: a linear SVM on its members' outputs. Otherwise it is like VCC.

    Parameters
    ----------
    signs : combine the members' signs in place of their real outputs.
    folds : learn the weights from out-of-fold outputs, for which members are retrained this many times.
    combiner_C : the linear SVM's C, for outputs scaled by one factor to a total variance of 1.
    """

    def __init__(
        self,
        machine: Machines = None,
        *,
        members: int | None = None,
        subsample: Subsample = 0.4,
        features: float = 1.0,
        signs: bool = False,
        folds: int | None = None,
        combiner_C: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            machine,
            members=members,
            subsample=subsample,
            features=features,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        self.signs = signs
        self.folds = folds
        self.combiner_C = combiner_C

    def check_settings(self) -> None:
        super().check_settings()
        check_positive("combiner_C", self.combiner_C)
        check_positive("folds", self.folds, whole=True, optional=True)
        require(self.folds != 1, "folds must be 2 or more, or None to use the members' own outputs.")
        require(self.signs in (True, False), f"signs must be true or false, not {self.signs!r}.")

    def _combine(
        self, outputs: np.ndarray, members: Members, draws: list[Draw], signs: np.ndarray
    ) -> tuple[np.ndarray, float]:
        if self.folds is not None:
            outputs = _out_of_fold_outputs(self.folds, members, draws, signs)
        mean = outputs.mean(axis=0)
        spread = float(np.sqrt(outputs.var(axis=0).sum()))
        scale = spread if spread > 1e-12 else 1.0
        scaled = (outputs - mean) / scale
        combiner = solve(Problem(Linear(), C=self.combiner_C), scaled, signs, members.example_weights[0], 0)
        warn_of_trouble([combiner])
        weights = combiner.coefficients @ scaled[combiner.support] / scale
        return weights, float(combiner.offset - weights @ mean)


def _out_of_fold_outputs(folds: int, members: Members, draws: list[Draw], signs: np.ndarray) -> np.ndarray:
    outputs = np.zeros((len(signs), len(draws)))
    for held in stratified_folds(signs, folds, np.random.default_rng(draws[0].seed + 1)):
        # A member with nothing left to learn from abstains.
        able = [
            draw._replace(rows=draw.rows[~held[draw.rows]]) for draw in draws if not held[draw.rows].all()
        ]
        if able:
            columns = np.array([draw.member for draw in able])
            outputs[np.ix_(held, columns)] = members.outputs(members.train(able).decision, held)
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
