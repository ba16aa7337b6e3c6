"""Training and scoring every combination, with each representation computed once."""

import operator
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from detector.base.cores import in_parallel
from detector.base.progress import Progress, silent
from detector.comparison.pooled import PooledMap
from detector.comparison.setups import Setup
from detector.comparison.windows import Windows
from detector.features.checking import require_vectors
from detector.features.columns import Columns
from detector.features.registry import Chain, Features, make_representation
from detector.learning.sampling import balanced_weights
from detector.machines.decisions import Decision
from detector.machines.outputs import fit_outputs
from detector.machines.selection import select_features
from detector.machines.specs import make_classifier

T = TypeVar("T")
_BLOCK = 2048  # test windows whose features are in memory at once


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
    representation: Chain | PooledMap = field(repr=False)
    columns: Columns | None = field(repr=False)
    decision: Decision = field(repr=False)
    scores: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32), repr=False)
    seconds: float = 0.0


def train_runs(
    setups: Sequence[Setup],
    training: Windows,
    select: Sequence[int] = (),
    seed: int = 0,
    progress: Progress = silent,
    objects: Mapping[str, Features] | None = None,
    maps: Mapping[str, PooledMap] | None = None,
) -> list[Run]:
    """Train each setup on all its features, and again on each number in `select` that is fewer.

    `objects` has the transformers for which some setups' `features` are only names, and `maps` the fitted
    maps by their setups' `source`.
    """
    specs = list(dict.fromkeys(setup.features for setup in setups if setup.features))
    calls = [(spec, (objects or {}).get(spec, spec), training.pixels, training.y) for spec in specs]
    represented: dict[str, tuple[Chain | PooledMap, np.ndarray]] = {
        name: (pooled, pooled.transform(training)[0]) for name, pooled in (maps or {}).items()
    }
    represented |= zip(specs, _run_all(_represent, calls, "Representing", progress), strict=True)

    def train(phase: str, tasks: list[tuple[Setup, Columns | None]]) -> list[tuple[Run, np.ndarray]]:
        calls = [
            (setup, represented[setup.source][1], training.y, columns, select, seed)
            for setup, columns in tasks
        ]
        results = _run_all(_train, calls, phase, progress) if tasks else []
        return [
            (Run(setup, represented[setup.source][0], columns, decision), best)
            for (setup, columns), (decision, best) in zip(tasks, results, strict=True)
        ]

    longest_first = sorted(setups, key=lambda setup: -represented[setup.source][1].shape[1])
    whole = train("Training", [(setup, None) for setup in longest_first])
    selections: list[tuple[Setup, Columns | None]] = [
        (replace(run.setup, select=count), Columns.of(best[:count]))
        for run, best in whole
        for count in select
        if count <= len(best)
    ]
    runs = [run for run, _ in whole + train("Training on the selections", selections)]
    return sorted(runs, key=lambda run: setups.index(replace(run.setup, select=None)))


def _run_all(
    function: Callable[..., T], calls: Sequence[tuple[Any, ...]], phase: str, progress: Progress
) -> list[T]:
    progress(phase, 0, len(calls))
    tasks = [partial(function, *arguments) for arguments in calls]
    return in_parallel(operator.call, tasks, partial(progress, phase), portable=True)


def _represent(name: str, features: Features, pixels: np.ndarray, y: np.ndarray) -> tuple[Chain, np.ndarray]:
    representation = make_representation(features)
    vectors = representation.fit_transform(pixels, y)
    require_vectors(vectors, name)
    return representation, vectors


def _train(
    setup: Setup,
    vectors: np.ndarray,
    y: np.ndarray,
    columns: Columns | None,
    select: Sequence[int],
    seed: int,
) -> tuple[Decision, np.ndarray]:
    """The decision function and, if it saw every feature, the most useful ones, best first."""
    vectors = columns.transform(vectors) if columns else vectors
    targets, weights = y[:, None].astype(np.float32), balanced_weights(np.where(y > 0, 0, -1))
    estimator = make_classifier(setup.classifier, setup.kernel, seed)
    decision = fit_outputs(estimator, vectors, targets, weights, most=len(y)).decision
    counts = [] if columns else [count for count in select if count < vectors.shape[1]]
    return decision, select_features(decision, vectors, targets, max(counts)) if counts else np.zeros(0)


def score_runs(runs: Sequence[Run], test: Windows, progress: Progress = silent) -> None:
    """Fill in each run's `scores` and `seconds`."""
    tasks, calls = [], []
    for shared in dict.fromkeys(run.representation for run in runs):
        group = [run for run in runs if run.representation is shared]
        # A map needs the images, which only this machine has.
        inputs, seconds = (test.pixels, 0.0) if isinstance(shared, Chain) else shared.transform(test)
        chain = shared if isinstance(shared, Chain) else Chain([])
        deciders = [(run.decision, run.columns) for run in group]
        for run in group:
            run.scores, run.seconds = np.empty(len(test), np.float32), seconds
        for start in range(0, len(test), _BLOCK):
            tasks.append((group, start))
            calls.append((chain, deciders, inputs[start : start + _BLOCK]))
    for (group, start), result in zip(tasks, _run_all(_score, calls, "Scoring", progress), strict=True):
        for run, (scores, seconds) in zip(group, result, strict=True):
            run.scores[start : start + _BLOCK] = scores
            run.seconds += seconds


def _score(
    chain: Chain, deciders: list[tuple[Decision, Columns | None]], inputs: np.ndarray
) -> list[tuple[np.ndarray, float]]:
    """Scores and seconds for runs that share a representation."""
    vectors, shared_seconds = _timed(chain.transform, inputs)
    timings = [
        _timed(decision, columns.transform(vectors) if columns else vectors) for decision, columns in deciders
    ]
    return [(scores[:, 0], shared_seconds + seconds) for scores, seconds in timings]


def _timed(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> tuple[np.ndarray, float]:
    start = time.thread_time()
    return function(values), time.thread_time() - start
