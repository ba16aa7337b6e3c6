"""Using this machine's cores: the one parallel loop, and the one limit on libraries' own threads.

Work is cut up in the same way for any number of threads, and each piece runs on one, so the
number never changes a result.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from detector.base.records import require

T = TypeVar("T")
R = TypeVar("R")
ROWS_AT_ONCE = 128

_thread_count = ContextVar("thread_count", default=1)  # a loop's own threads see 1, so loops do not nest


def core_count() -> int:
    """The cores that this process may use, within any container's quota."""
    import joblib

    return int(joblib.cpu_count())


def limit_library_threads() -> threadpool_limits:
    """Give BLAS and OpenMP one thread from now on. Used in a `with`, it is undone at the end."""
    return threadpool_limits(1)


@contextmanager
def use_cores(jobs: int | None) -> Iterator[None]:
    """Inside, each `in_parallel` has so many threads, by default one for each core, and libraries one."""
    import cv2

    with limit_library_threads(), ExitStack() as undo:
        undo.callback(_thread_count.reset, _thread_count.set(_checked(jobs)))
        undo.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        yield


def in_order(
    function: Callable[[T], R], items: Iterable[T], jobs: int | None, ahead: int = 1
) -> Generator[R, None, None]:
    """`function` of each item, on so many threads, by default one for each core.

    Items are taken only as results are, `ahead` for each thread. Closing it drops those that have not begun.
    """
    count, running = _checked(jobs), deque[Future[R]]()
    pool = ThreadPoolExecutor(count)
    try:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > count * ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_parallel(
    function: Callable[[T], R],
    items: Iterable[T],
    report: Callable[[int, int], None] | None = None,
    *,
    jobs: int | None = None,
    portable: bool = False,
) -> list[R]:
    """All the results of `in_order`, on the threads that `use_cores` allows.

    Args:
        report: called in this thread with the items done and the items in all. It may raise, to cancel.
        jobs: a number of threads as scikit-learn counts them, in place of that of `use_cores`.
        portable: the function and items can be pickled, so they go to a cluster if joblib is set to one.
    """
    items, results = list(items), []
    count = _thread_count.get() if jobs is None else jobs if jobs > 0 else core_count() + 1 + jobs
    outcomes = _on_cluster(function, items, jobs) if portable else None
    if outcomes is None and min(count, len(items)) > 1:
        outcomes = in_order(function, items, count, len(items))
    with closing(outcomes or (function(item) for item in items)) as stream:
        for outcome in stream:
            results.append(outcome)
            if report:
                report(len(results), len(items))
    return results


def by_rows(
    function: Callable[[np.ndarray], np.ndarray], array: np.ndarray, rows: int = ROWS_AT_ONCE
) -> np.ndarray:
    """`function` of a large array, so many rows at a time and in parallel."""
    first = function(array[:1])
    result = np.empty((len(array), *first.shape[1:]), first.dtype)

    def fill(start: int) -> None:
        result[start : start + rows] = function(array[start : start + rows])

    in_parallel(fill, range(0, len(array), rows))
    return result


def _checked(jobs: int | None) -> int:
    require(jobs is None or jobs >= 1, f"The number of jobs must be at least 1, not {jobs}.")
    return jobs or core_count()


def _on_cluster(
    function: Callable[[T], R], items: list[T], jobs: int | None
) -> Generator[R, None, None] | None:
    """The results from the joblib backend in force, or None if that is this process's threads."""
    import joblib

    if getattr(joblib.parallel.get_active_backend(prefer="threads")[0], "supports_sharedmem", False):
        return None
    calls = (joblib.delayed(_on_one_thread)(function, item) for item in items)
    return joblib.Parallel(jobs, return_as="generator")(calls)


def _on_one_thread(function: Callable[[Any], R], item: Any) -> R:
    limit_library_threads()  # not undone, since other tasks may be running on that worker
    return function(item)
