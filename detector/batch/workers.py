"""Doing tasks on this machine's cores, with the outcomes in the tasks' order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import NamedTuple

from detector.batch.job import Job, Outcome
from detector.batch.memory import pixel_budget
from detector.batch.tasks import Task

Workers = Callable[[Iterable[Task], int], Iterator[tuple[Task, Outcome]]]
"""Does tasks, of which it starts so many ahead for each worker."""

TASKS_AHEAD = 8
"""Enough that one slow image leaves no core idle. A live source takes 1, so that results are not late."""

_MANY_FILES = 32


class Started(NamedTuple):
    """A task that has been handed out: whether it is done, and a function that waits for its outcome."""

    is_done: Callable[[], bool]
    outcome: Callable[[], Outcome]


@contextmanager
def local_workers(job: Job, jobs: int, files: int) -> Iterator[Workers]:
    """The calling thread for one job, threads for a few files, and processes for many.

    Threads start at once and share frames without copying, but part of each detection holds the GIL.
    """
    if jobs == 1:
        yield lambda tasks, ahead: ((task, job(task)) for task in tasks)
        return
    if files >= _MANY_FILES:
        from detector.batch.processes import ProcessPool

        with closing(ProcessPool(job, jobs)) as processes:
            yield lambda tasks, ahead: in_order(tasks, processes.start, lambda: jobs * ahead)
        return
    pool = ThreadPoolExecutor(jobs)

    def start(task: Task) -> Started:
        future = pool.submit(job, task)
        return Started(future.done, future.result)

    try:
        yield lambda tasks, ahead: in_order(tasks, start, lambda: jobs * ahead)
    finally:
        pool.shutdown(cancel_futures=True)


def in_order(
    tasks: Iterable[Task], start: Callable[[Task], Started], most: Callable[[], int]
) -> Iterator[tuple[Task, Outcome]]:
    """Keep the workers busy, but have only `most` tasks waiting, so that memory does not grow."""
    pending: deque[tuple[Task, Started]] = deque()
    pixels = 0
    for task in tasks:
        pending.append((task, start(task)))
        pixels += task.pixels
        while pending and (len(pending) > most() or pixels > pixel_budget() or pending[0][1].is_done()):
            oldest, started = pending.popleft()
            pixels -= oldest.pixels
            yield oldest, started.outcome()
    for task, started in pending:
        yield task, started.outcome()
