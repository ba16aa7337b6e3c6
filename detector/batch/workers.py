"""Choosing where tasks are done: in this thread, in threads, or in processes."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from detector.base.cores import in_order
from detector.batch.job import Job, Workers

_MANY_FILES = 32


@contextmanager
def local_workers(job: Job, jobs: int, files: int, is_live: bool) -> Iterator[Workers]:
    """Threads start at once and share frames without copying, but part of each detection holds the GIL."""
    ahead = 1 if is_live else 2  # live results must not be late
    if jobs == 1:
        yield lambda tasks: ((task, job(task)) for task in tasks)
    elif files < _MANY_FILES:
        yield lambda tasks: in_order(lambda task: (task, job(task)), tasks, jobs, ahead)
    else:
        from detector.batch.processes import ProcessPool

        with closing(ProcessPool(job, jobs)) as processes:
            yield processes.do
