"""Doing tasks on this machine's cores, with the outcomes in the tasks' order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

from detector.batch.job import Job, Outcome
from detector.batch.memory import pixel_budget
from detector.batch.tasks import Task

Workers = Callable[[Iterable[Task]], Iterator[tuple[Task, Outcome]]]

_MANY_FILES = 32
_TASKS_AHEAD_PER_WORKER = 8  # enough that one slow image leaves no core idle


@contextmanager
def local_workers(job: Job, jobs: int, files: int) -> Iterator[Workers]:
    """The calling thread for one job, threads for a few files, and processes for many.

    Threads start at once and share frames without copying, but part of each detection holds the GIL.
    """
    if jobs == 1:
        yield lambda tasks: ((task, job(task)) for task in tasks)
        return
    if files >= _MANY_FILES:
        from detector.batch.processes import ProcessPool

        with closing(ProcessPool(job, jobs)) as processes:
            yield lambda tasks: in_order(tasks, processes.start, lambda: jobs)
        return
    pool = ThreadPoolExecutor(jobs)
    try:
        yield lambda tasks: in_order(tasks, lambda task: pool.submit(job, task).result, lambda: jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def in_order(
    tasks: Iterable[Task], start: Callable[[Task], Callable[[], Any]], workers: Callable[[], int]
) -> Iterator[tuple[Task, Outcome]]:
    """Keep the workers busy, but start only a few tasks ahead, so that memory does not grow.

    Args:
        start: hands out a task, and gives a function that waits for its outcome.
        workers: how many there are now.
    """
    pending: deque[tuple[Task, Callable[[], Outcome]]] = deque()
    pixels = 0
    for task in tasks:
        pending.append((task, start(task)))
        pixels += task.pixels
        while len(pending) > _TASKS_AHEAD_PER_WORKER * workers() or pixels > pixel_budget():
            oldest, wait = pending.popleft()
            pixels -= oldest.pixels
            yield oldest, wait()
    for task, wait in pending:
        yield task, wait()
