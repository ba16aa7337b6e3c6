"""Training and scoring every combination, with each representation computed once."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from detector.base.errors import InvalidValueError
from detector.base.progress import Progress, silent
from detector.comparison.parallel import in_parallel
from detector.comparison.windows import Windows
from detector.features.columns import Columns
from detector.features.registry import Chain, make_representation
from detector.machines.decisions import Decision
from detector.machines.specs import make_classifier, select_features

_BLOCK = 2048  # test windows whose features are in memory at once


@dataclass(frozen=True)
class Setup:
    """One combination, in the SPECs that `detector train` takes. `select` is None for all features."""

    features: str
    classifier: str = "svm"
    kernel: str = "gaussian"
    select: int | None = None

    def __str__(self) -> str:
        selected = f"select {self.select}" if self.select else ""
        return ", ".join(filter(None, [self.features, self.classifier, self.kernel, selected]))


@dataclass(eq=False)
class Run:
    """A trained combination.

    Attributes:
        representation: fitted, and shared with the other runs of the same features.
        columns: the selected features, if any.
        scores: its outputs on the test windows.
        seconds: the processor time of features and classifier on those windows.
    """

    setup: Setup
    representation: Chain = field(repr=False)
    columns: Columns | None = field(repr=False)
    decision: Decision = field(repr=False)
    scores: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32), repr=False)
    seconds: float = 0.0

    def decide(self, vectors: np.ndarray) -> np.ndarray:
        return self.decision(self.columns.transform(vectors) if self.columns else vectors)


def train_runs(
    setups: Sequence[Setup],
    training: Windows,
    select: Sequence[int] = (),
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> list[Run]:
    """Train each setup on all its features, and again on each number in `select` that is fewer."""

    def represent(spec: str) -> tuple[Chain, np.ndarray]:
        representation = make_representation(spec)
        vectors = representation.fit_transform(training.pixels, training.y)
        if vectors.ndim != 2:
            raise InvalidValueError(f"{spec} gives windows, not features; add a step, as in {spec}+pixels.")
        return representation, vectors

    def train(task: tuple[Setup, Columns | None]) -> Run:
        setup, columns = task
        representation, vectors = represented[setup.features]
        vectors = columns.transform(vectors) if columns else vectors
        machine = make_classifier(setup.classifier, setup.kernel, seed).fit(vectors, training.y)
        if not columns and (counts := [count for count in select if count < vectors.shape[1]]):
            best = select_features(machine, vectors, training.y, max(counts))
            selections[setup] = [(replace(setup, select=n), Columns.of(best[:n])) for n in counts]
        return Run(setup, representation, columns, machine.decision_)

    specs = list(dict.fromkeys(setup.features for setup in setups))
    represented = dict(zip(specs, in_parallel(represent, specs, "Representing", jobs, progress), strict=True))
    selections: dict[Setup, list[tuple[Setup, Columns]]] = {}
    longest_first = sorted(setups, key=lambda setup: -represented[setup.features][1].shape[1])
    runs = in_parallel(train, [(setup, None) for setup in longest_first], "Training", jobs, progress)
    if selections:
        tasks = [task for setup in setups for task in selections.get(setup, [])]
        runs += in_parallel(train, tasks, "Training on the selections", jobs, progress)
    return sorted(runs, key=lambda run: setups.index(replace(run.setup, select=None)))


def score_runs(
    runs: Sequence[Run], pixels: np.ndarray, jobs: int | None = None, progress: Progress = silent
) -> None:
    """Fill in each run's `scores` and `seconds`."""

    def score(task: tuple[Chain, int]) -> list[tuple[Run, float]]:
        representation, start = task
        block = slice(start, start + _BLOCK)
        vectors, shared_seconds = _timed(representation.transform, pixels[block])
        spent = []
        for run in runs:
            if run.representation is representation:
                run.scores[block], seconds = _timed(run.decide, vectors)
                spent.append((run, shared_seconds + seconds))
        return spent

    for run in runs:
        run.scores, run.seconds = np.empty(len(pixels), np.float32), 0.0
    representations = dict.fromkeys(run.representation for run in runs)
    tasks = list(itertools.product(representations, range(0, len(pixels), _BLOCK)))
    for run, seconds in itertools.chain(*in_parallel(score, tasks, "Scoring", jobs, progress)):
        run.seconds += seconds


def _timed(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> tuple[np.ndarray, float]:
    start = time.thread_time()
    return function(values), time.thread_time() - start
