"""The parallel loops of a comparison. With one BLAS thread for each task, `jobs` changes no result."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import joblib
from threadpoolctl import threadpool_limits

from detector.base.progress import Progress

T = TypeVar("T")


def in_threads(
    function: Callable[[Any], T], tasks: Sequence[Any], phase: str, jobs: int | None, progress: Progress
) -> list[T]:
    """For work that must stay on this machine, such as reading the user's files."""
    with joblib.parallel_config(backend="threading"):
        return anywhere(function, [(task,) for task in tasks], phase, jobs, progress)


def anywhere(
    function: Callable[..., T],
    calls: Sequence[tuple[Any, ...]],
    phase: str,
    jobs: int | None,
    progress: Progress,
) -> list[T]:
    """On the cluster if there is one, and else in threads, which share their arrays."""
    results = []
    progress(phase, 0, len(calls))
    with threadpool_limits(1):
        parallel = joblib.Parallel(jobs or -1, prefer="threads", return_as="generator")
        for result in parallel(joblib.delayed(_on_one_thread)(function, *arguments) for arguments in calls):
            results.append(result)
            progress(phase, len(results), len(calls))
    return results


def _on_one_thread(function: Callable[..., T], *arguments: Any) -> T:
    threadpool_limits(1)  # for a cluster's worker. It is not undone, since other tasks may be running there
    return function(*arguments)
