"""Ensembles of kernel machines: the voting combination (VCC) and the adaptive one (ACC)."""

import dataclasses
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from detector.base.records import require
from detector.machines.collapse import collapse_ensemble, merged_terms
from detector.machines.decisions import EnsembleDecision
from detector.machines.estimators import (
    TwoClassMachine,
    check_positive,
    checked_examples,
    checked_features,
    fitted_kernel,
    warn_of_trouble,
)
from detector.machines.kernels.algebra import Kernel
from detector.machines.kernels.families import Linear
from detector.machines.kernels.registry import make_kernel
from detector.machines.leave_one_out import LeaveOneOutBounds, Voter, leave_one_out_bounds
from detector.machines.machine import KernelMachine
from detector.machines.solvers.problem import Problem, solve
from detector.machines.splits import draw_seeds, stratified_folds

Machines = KernelMachine | Sequence[KernelMachine] | None
Subsample = float | Sequence[ArrayLike]
_USUAL_MEMBERS = 30


class _Plan(NamedTuple):
    """Everything that decides one member, drawn before any is trained."""

    problem: Problem
    rows: np.ndarray
    example_weights: np.ndarray
    seed: int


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
        plans = self._plan(x, y)
        self._voters = self._train(plans, x, signs)
        self.support_, self._committee = self._assemble(self._voters, x)
        outputs = self._committee.member_outputs(x).astype(float)
        self.weights_, self.intercept_ = self._combine(outputs, plans, x, signs)
        self._committee.weights, self._committee.offset = self.weights_, self.intercept_
        self.subsamples_ = [plan.rows for plan in plans]
        self.support_vectors_ = self._committee.vectors
        self.margins_ = signs * (outputs @ self.weights_ + self.intercept_)
        self.decision_ = collapse_ensemble(self._committee)
        return self

    def member_outputs(self, X: ArrayLike) -> np.ndarray:
        """The (n, members) outputs that `weights_` combines."""
        check_is_fitted(self)
        return self._committee.member_outputs(checked_features(self, X))

    def terms(self) -> dict[Kernel, np.ndarray]:
        """For each kernel, its coefficients over `support_vectors_` in the sum of real outputs."""
        return merged_terms(self._committee)

    def machines(self) -> list[KernelMachine]:
        """The unfitted machines that the members copy in turn."""
        given = KernelMachine() if self.machine is None else self.machine
        machines = list(given) if isinstance(given, Sequence) else [given]
        require(
            machines and all(isinstance(machine, KernelMachine) for machine in machines),
            f"An ensemble's machine must be a KernelMachine or a list of them, not {given!r}.",
        )
        return machines

    def _combine(
        self, outputs: np.ndarray, plans: list[_Plan], x: np.ndarray, signs: np.ndarray
    ) -> tuple[np.ndarray, float]:
        raise NotImplementedError

    def _plan(self, x: np.ndarray, y: np.ndarray) -> list[_Plan]:
        machines = self.machines()
        check_positive("members", self.members, whole=True, optional=True)
        listed = [len(each) for each in (self.subsample, self.machine) if isinstance(each, Sequence)]
        count = self.members or max(listed, default=_USUAL_MEMBERS)
        columns = _portion("features", self.features, x.shape[1])
        # Widths come from the whole set, so that members share a kernel and merge into one expansion.
        problems = [machine.problem(fitted_kernel(machine, x)) for machine in machines]
        weights = [machine.example_weights(y, np.ones(len(y))) for machine in machines]
        plans = []
        for member, seed in enumerate(draw_seeds(self.random_state, count)):
            generator, turn = np.random.default_rng(seed), member % len(machines)
            rows, problem = self._rows(member, len(x), generator), problems[turn]
            if columns < x.shape[1]:
                chosen = np.sort(generator.choice(x.shape[1], columns, replace=False))
                kernel = make_kernel(machines[turn].kernel, machines[turn].degree).on_columns(chosen)
                kernel.check(x.shape[1])
                problem = dataclasses.replace(problem, kernel=kernel.with_width(machines[turn].sigma, x))
            plans.append(_Plan(problem, rows, weights[turn], seed))
        return plans

    def _rows(self, member: int, total: int, generator: np.random.Generator) -> np.ndarray:
        if isinstance(self.subsample, str) or not isinstance(self.subsample, Sequence) or not self.subsample:
            return np.sort(
                generator.choice(total, _portion("subsample", self.subsample, total), replace=False)
            )
        rows = np.unique(self.subsample[member % len(self.subsample)])
        require(
            rows.dtype.kind in "iu" and len(rows) and 0 <= rows[0] <= rows[-1] < total,
            f"Each subsample must list one or more rows from 0 to {total - 1}.",
        )
        return rows

    def _train(self, plans: list[_Plan], x: np.ndarray, signs: np.ndarray) -> list[Voter]:
        tasks = (
            delayed(_train_member)(problem, rows, x[rows], signs[rows], weights[rows], seed)
            for problem, rows, weights, seed in plans
        )
        voters = Parallel(self.n_jobs, prefer="threads")(tasks)
        warn_of_trouble(voter.solution for voter in voters)
        return voters

    def _assemble(self, voters: list[Voter], x: np.ndarray) -> tuple[np.ndarray, EnsembleDecision]:
        """The rows that support any member, and the members as an equal vote over those rows."""
        supports = [voter.rows[voter.solution.support] for voter in voters]
        support = np.unique(np.concatenate(supports))
        coefficients = np.zeros((len(voters), len(support)))
        for member, (voter, rows) in enumerate(zip(voters, supports, strict=True)):
            coefficients[member, np.searchsorted(support, rows)] = voter.solution.coefficients
        kernels = [voter.solution.problem.kernel for voter in voters]
        offsets = np.array([voter.solution.offset for voter in voters])
        equal, signs = np.full(len(voters), 1 / len(voters)), bool(getattr(self, "signs", False))
        return support, EnsembleDecision(kernels, x[support], coefficients, offsets, equal, signs=signs)


class VCC(_Ensemble):
    """The voting combination: the mean of its members' real outputs.

    Parameters
    ----------
    machine : the KernelMachine that members copy, or a list that they copy in turn.
    members : how many; 30 by default, or one for each item if `machine` or `subsample` is a list.
    subsample : the share (a float) or number (an int) of examples that each member draws without
        replacement, or a list of arrays of rows.
    features : the share or number of features that each member draws.
    n_jobs : joblib workers. The result does not depend on it.
    random_state : fixes the draws, whatever the machines' settings are.

    Attributes
    ----------
    weights_, intercept_ : the output is member_outputs(X) @ weights_ + intercept_.
    subsamples_ : the rows that each member saw.
    support_, support_vectors_ : the examples that support any member.
    margins_ : y F(x) for each training example.
    decision_ : the cheapest exact form of the output.
    """

    def _combine(
        self, outputs: np.ndarray, plans: list[_Plan], x: np.ndarray, signs: np.ndarray
    ) -> tuple[np.ndarray, float]:
        return self._committee.weights, 0.0

    def leave_one_out_bounds(self) -> LeaveOneOutBounds:
        """Upper bounds on the number of leave-one-out errors, with the subsamples held fixed."""
        check_is_fitted(self)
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

    def _plan(self, x: np.ndarray, y: np.ndarray) -> list[_Plan]:
        check_positive("combiner_C", self.combiner_C)
        check_positive("folds", self.folds, whole=True, optional=True)
        require(self.folds != 1, "folds must be 2 or more, or None to use the members' own outputs.")
        require(self.signs in (True, False), f"signs must be true or false, not {self.signs!r}.")
        return super()._plan(x, y)

    def _combine(
        self, outputs: np.ndarray, plans: list[_Plan], x: np.ndarray, signs: np.ndarray
    ) -> tuple[np.ndarray, float]:
        if self.folds is not None:
            outputs = self._out_of_fold_outputs(self.folds, plans, x, signs)
        mean = outputs.mean(axis=0)
        spread = float(np.sqrt(outputs.var(axis=0).sum()))
        scale = spread if spread > 1e-12 else 1.0
        scaled = (outputs - mean) / scale
        combiner = solve(Problem(Linear(), C=self.combiner_C), scaled, signs, plans[0].example_weights, 0)
        warn_of_trouble([combiner])
        weights = combiner.coefficients @ scaled[combiner.support] / scale
        return weights, float(combiner.offset - weights @ mean)

    def _out_of_fold_outputs(
        self, folds: int, plans: list[_Plan], x: np.ndarray, signs: np.ndarray
    ) -> np.ndarray:
        outputs = np.zeros((len(x), len(plans)))
        for held in stratified_folds(signs, folds, np.random.default_rng(plans[0].seed + 1)):
            # A member with nothing left to learn from abstains.
            able = [member for member, plan in enumerate(plans) if not held[plan.rows].all()]
            if able:
                reduced = [plans[t]._replace(rows=plans[t].rows[~held[plans[t].rows]]) for t in able]
                _, committee = self._assemble(self._train(reduced, x, signs), x)
                outputs[np.ix_(held, np.array(able))] = committee.member_outputs(x[held])
        return outputs


def _train_member(
    problem: Problem, rows: np.ndarray, x: np.ndarray, signs: np.ndarray, weights: np.ndarray, seed: int
) -> Voter:
    return Voter.of(solve(problem, x, signs, weights, seed), rows, x)


def _portion(name: str, amount: Any, total: int) -> int:
    check_positive(name, amount)
    if isinstance(amount, numbers.Integral):
        require(int(amount) <= total, f"{name} is {amount}, but there are only {total} to draw from.")
        return int(amount)
    require(amount <= 1, f"{name} is a share up to 1.0 or a whole number, not {amount!r}.")
    return max(1, round(amount * total))
