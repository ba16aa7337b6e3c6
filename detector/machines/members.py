"""Training an ensemble's members, each on its own draw of examples and features."""

import dataclasses
from typing import NamedTuple

import numpy as np

from detector.base.cores import by_rows, in_parallel
from detector.machines.decisions import EnsembleDecision
from detector.machines.estimators import fitted_kernel, warn_of_early_stop, warn_of_trouble
from detector.machines.kernels.families import Linear
from detector.machines.kernels.registry import make_kernel
from detector.machines.leave_one_out import Voter
from detector.machines.machine import KernelMachine
from detector.machines.primal import LinearSVM
from detector.machines.solvers.problem import Problem, solve


class Draw(NamedTuple):
    """What decides one member, drawn before any is trained. `columns` is None for all features."""

    member: int
    rows: np.ndarray
    columns: np.ndarray | None
    seed: int


class Committee(NamedTuple):
    """The members as an equal vote. For KernelMachines, also their solutions and support rows."""

    decision: EnsembleDecision
    voters: list[Voter]
    support: np.ndarray


@dataclasses.dataclass
class _Members:
    machines: list
    x: np.ndarray
    y: np.ndarray
    signs: np.ndarray
    vote_by_sign: bool
    jobs: int | None

    def __post_init__(self) -> None:
        self.example_weights = [m.example_weights(self.y, np.ones(len(self.y))) for m in self.machines]

    def _equal_vote(
        self, kernels: list, vectors: np.ndarray, coefficients: np.ndarray, offsets: np.ndarray
    ) -> EnsembleDecision:
        weights = np.full(len(kernels), 1 / len(kernels))
        return EnsembleDecision(kernels, vectors, coefficients, offsets, weights, signs=self.vote_by_sign)


class KernelMembers(_Members):
    """Copies of KernelMachines, in turn."""

    machines: list[KernelMachine]

    def __post_init__(self) -> None:
        super().__post_init__()
        # Widths come from the whole set, so that members share a kernel and merge into one expansion.
        self._problems = [machine.problem(fitted_kernel(machine, self.x)) for machine in self.machines]

    def train(self, draws: list[Draw]) -> Committee:
        tasks = [
            (
                self._problem(draw),
                self.x,
                self.signs,
                self.example_weights[draw.member % len(self.machines)],
                draw,
            )
            for draw in draws
        ]
        voters = in_parallel(_train_member, tasks, jobs=self.jobs, portable=True)
        warn_of_trouble(voter.solution for voter in voters)
        supports = [voter.rows[voter.solution.support] for voter in voters]
        support = np.unique(np.concatenate(supports))
        coefficients = np.zeros((len(voters), len(support)))
        for member, (voter, rows) in enumerate(zip(voters, supports, strict=True)):
            coefficients[member, np.searchsorted(support, rows)] = voter.solution.coefficients
        kernels = [voter.solution.problem.kernel for voter in voters]
        offsets = np.array([voter.solution.offset for voter in voters])
        return Committee(self._equal_vote(kernels, self.x[support], coefficients, offsets), voters, support)

    def outputs(self, decision: EnsembleDecision, rows: np.ndarray | slice) -> np.ndarray:
        return by_rows(decision.member_outputs, self.x[rows]).astype(float)

    def _problem(self, draw: Draw) -> Problem:
        turn = draw.member % len(self.machines)
        if draw.columns is None:
            return self._problems[turn]
        machine = self.machines[turn]
        kernel = make_kernel(machine.kernel, machine.degree).on_columns(draw.columns)
        kernel.check(self.x.shape[1])
        return dataclasses.replace(self._problems[turn], kernel=kernel.with_width(machine.sigma, self.x))


def _train_member(task: tuple[Problem, np.ndarray, np.ndarray, np.ndarray, Draw]) -> Voter:
    problem, x, signs, weights, (_, rows, _, seed) = task
    seen = x[rows]
    return Voter.of(solve(problem, seen, signs[rows], weights[rows], seed), rows, seen)


class PrimalMembers(_Members):
    """Copies of a LinearSVM or a NystroemSVM. They share its centres, so their vote costs as much as one.

    A member that draws features takes the same share of the kernel features.
    """

    machines: list[LinearSVM]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._space = self.machines[0].feature_space(self.x, self.signs)
        self.basis = self._space.basis

    def train(self, draws: list[Draw]) -> Committee:
        solved = in_parallel(self._solve, draws, jobs=self.jobs)
        warn_of_early_stop(all(converged for _, converged in solved))
        linear = self._space.undo(np.column_stack([weights for weights, _ in solved]))
        vote = self._equal_vote([Linear()] * len(draws), linear[:-1].T.copy(), np.eye(len(draws)), linear[-1])
        return Committee(vote, [], np.zeros(0, int))

    def outputs(self, decision: EnsembleDecision, rows: np.ndarray | slice) -> np.ndarray:
        def of_rows(x: np.ndarray) -> np.ndarray:
            return decision.member_outputs(x if self.basis is None else self.basis.expand(x))

        return by_rows(of_rows, self.x[rows]).astype(float)

    def _solve(self, draw: Draw) -> tuple[np.ndarray, bool]:
        values, weights = self._space.values, self.example_weights[0]
        if draw.columns is None:
            drawn = np.isin(np.arange(len(values)), draw.rows)
            linear, _, converged = self.machines[0].solve(values, self.signs, weights * drawn)
            return linear, converged
        split, share = values.shape[1] - self.x.shape[1], len(draw.columns) / self.x.shape[1]
        of_kernel = np.random.default_rng(draw.seed).permutation(split)[: round(share * split)]
        columns, linear = (
            np.append(of_kernel, split + draw.columns),
            np.zeros(values.shape[1] + 1, np.float32),
        )
        linear[np.append(columns, -1)], _, converged = self.machines[0].solve(
            values[np.ix_(draw.rows, columns)], self.signs[draw.rows], weights[draw.rows]
        )
        return linear, converged
