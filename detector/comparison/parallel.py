"""The parallel loop of a comparison."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import joblib
from threadpoolctl import threadpool_limits

from detector.base.progress import Progress

T = TypeVar("T")


def in_parallel(
    function: Callable[[Any], T], tasks: Sequence[Any], phase: str, jobs: int | None, progress: Progress
) -> list[T]:
    """Threads, so that tasks share their arrays. With one BLAS thread each, `jobs` changes no result."""
    results = []
    progress(phase, 0, len(tasks))
    with threadpool_limits(1):
        parallel = joblib.Parallel(jobs or -1, backend="threading", return_as="generator")
        for result in parallel(joblib.delayed(function)(task) for task in tasks):
            results.append(result)
            progress(phase, len(results), len(tasks))
    return results
