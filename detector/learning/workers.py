"""Threads for training. Work is cut up the same way for any number of them, so the model is too."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from detector.base.cores import core_count
from detector.base.errors import InvalidValueError

T = TypeVar("T")
R = TypeVar("R")
ROWS_AT_ONCE = 128


class Workers:
    def __init__(self, executor: ThreadPoolExecutor | None, count: int) -> None:
        self._executor, self._count = executor, count

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """The results in order, with only a few computed ahead."""
        if self._executor is None:
            yield from map(function, items)
            return
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(self._executor.submit(function, item))
            if len(running) > 4 * self._count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def rows(self, function: Callable[[np.ndarray], np.ndarray], array: np.ndarray) -> np.ndarray:
        """`function` of a large array, a few rows at a time."""
        first = function(array[:1])
        result = np.empty((len(array), *first.shape[1:]), first.dtype)

        def fill(start: int) -> None:
            result[start : start + ROWS_AT_ONCE] = function(array[start : start + ROWS_AT_ONCE])

        deque(self.map(fill, range(0, len(array), ROWS_AT_ONCE)), maxlen=0)
        return result


@contextmanager
def start_workers(jobs: int | None) -> Iterator[Workers]:
    if jobs is not None and jobs < 1:
        raise InvalidValueError(f"The number of jobs must be at least 1, not {jobs}.")
    count = jobs or core_count()
    executor = ThreadPoolExecutor(count) if count > 1 else None
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield Workers(executor, count)
    finally:
        cv2.setNumThreads(opencv_threads)
        if executor:
            executor.shutdown(cancel_futures=True)
