"""Training an ensemble's members, each on its own draw of examples and features."""

import dataclasses
from typing import NamedTuple

import numpy as np

from detector.base.cores import by_rows, in_parallel
from detector.machines.collapse import collapse_ensemble
from detector.machines.decisions import Decision, EnsembleDecision
from detector.machines.estimators import fitted_kernel, warn_of_early_stop
from detector.machines.fast import FastMachine, Solved
from detector.machines.kernels.registry import make_kernel
from detector.machines.leave_one_out import Voter
from detector.machines.machine import KernelMachine
from detector.machines.solvers.problem import Problem, solve, warn_of_trouble
from detector.machines.solvers.ridge import outputs_of


class Draw(NamedTuple):
    """What decides one member, drawn before any is trained. `columns` is None for all features."""

    member: int
    rows: np.ndarray
    columns: np.ndarray | None
    seed: int


class Committee(NamedTuple):
    """The members as an equal vote for each output, and their (n, members, outputs) on all the examples.

    `votes` has those without each fold, and then those from all rows. KernelMachines also give their
    solutions and support rows.
    """

    votes: list[list[EnsembleDecision]]
    outputs: np.ndarray
    voters: list[Voter]
    support: np.ndarray


class KernelMembers:
    """Copies of KernelMachines, in turn. `weights` has the examples' weights for each machine."""

    def __init__(
        self, machines: list[KernelMachine], x: np.ndarray, targets: np.ndarray, weights: list[np.ndarray]
    ) -> None:
        self._machines, self._x, self._signs, self._weights = machines, x, targets[:, 0], weights
        # Widths come from the whole set, so that members share a kernel and merge into one expansion.
        self._problems = [machine.problem(fitted_kernel(machine, x)) for machine in machines]

    def train(self, draws: list[Draw], jobs: int | None) -> Committee:
        tasks = [
            (self._problem(draw), self._x, self._signs, self._weights[draw.member % len(self._weights)], draw)
            for draw in draws
        ]
        voters = in_parallel(_train_member, tasks, jobs=jobs, portable=True)
        warn_of_trouble(voter.solution for voter in voters)
        supports = [voter.rows[voter.solution.support] for voter in voters]
        support = np.unique(np.concatenate(supports))
        coefficients = np.zeros((len(voters), len(support)))
        for member, (voter, rows) in enumerate(zip(voters, supports, strict=True)):
            coefficients[member, np.searchsorted(support, rows)] = voter.solution.coefficients
        kernels = [voter.solution.problem.kernel for voter in voters]
        offsets = np.array([voter.solution.offset for voter in voters])
        vote = EnsembleDecision.vote(kernels, self._x[support], coefficients, offsets)
        return Committee([[vote]], by_rows(vote.member_outputs, self._x)[..., None], voters, support)

    def decision(self, votes: list[EnsembleDecision]) -> Decision:
        return collapse_ensemble(votes[0])

    def _problem(self, draw: Draw) -> Problem:
        turn = draw.member % len(self._machines)
        if draw.columns is None:
            return self._problems[turn]
        machine = self._machines[turn]
        kernel = make_kernel(machine.kernel, machine.degree).on_columns(draw.columns)
        kernel.check(self._x.shape[1])
        return dataclasses.replace(self._problems[turn], kernel=kernel.with_width(machine.sigma, self._x))


def _train_member(task: tuple[Problem, np.ndarray, np.ndarray, np.ndarray, Draw]) -> Voter:
    problem, x, signs, weights, (_, rows, _, seed) = task
    seen = x[rows]
    return Voter.of(solve(problem, seen, signs[rows], weights[rows], seed), rows, seen)


class FastMembers:
    """Copies of a fast machine. They share its centres, so their vote costs as much as one machine.

    A member that draws features takes the same share of the kernel features. With `folds`, the members'
    outputs are from fits without each row's fold.
    """

    def __init__(
        self,
        machine: FastMachine,
        x: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        folds: np.ndarray | None,
    ) -> None:
        self._machine, self._targets, self._weights, self._folds = machine, targets, weights, folds
        self._space, self._dimension = machine.feature_space(x, targets, weights), x.shape[1]
        self.decision = self._space.decision

    def train(self, draws: list[Draw], jobs: int | None) -> Committee:
        solved = in_parallel(self._solve, draws, jobs=jobs)
        warn_of_early_stop(all(each.converged for each in solved))
        maps = np.stack([each.maps for each in solved], 2)
        outputs = outputs_of(maps.reshape(*maps.shape[:2], -1), self._space.values, self._folds)
        votes = [[self._space.vote(linear) for linear in fold] for fold in maps.transpose(0, 3, 1, 2)]
        return Committee(votes, outputs.reshape(-1, *maps.shape[2:]), [], np.zeros(0, int))

    def _solve(self, draw: Draw) -> Solved:
        space, weights = self._space, np.zeros(len(self._weights))
        weights[draw.rows] = self._weights[draw.rows]
        if draw.columns is None:
            return self._machine.solve(space, self._targets, weights, self._folds)
        count, width = round(len(draw.columns) / self._dimension * space.split), space.values.shape[1]
        columns = np.random.default_rng(draw.seed).permutation(space.split)[: max(count, 1)]
        if width > space.split:
            columns = np.append(columns, space.split + draw.columns)
        solved = self._machine.solve(space, self._targets, weights, self._folds, columns)
        maps = np.zeros((len(solved.maps), width + 1, self._targets.shape[1]), solved.maps.dtype)
        maps[:, np.append(columns, -1)] = solved.maps
        return solved._replace(maps=maps)
