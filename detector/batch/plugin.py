"""What runs on a Dask worker."""

from pathlib import Path
from typing import Any

from distributed import WorkerPlugin, get_worker

from detector.base.cores import limit_library_threads
from detector.base.errors import DetectorError
from detector.batch.job import Job, Outcome
from detector.batch.remote import gather_notes, with_notes
from detector.batch.tasks import Task


class JobPlugin(WorkerPlugin):
    """Keeps the job on a worker for the length of a run."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def setup(self, worker: Any) -> None:
        # As in a local run: Dask's threads fill the cores, and sums come out in the same order.
        self._limits = limit_library_threads()
        gather_notes()

    def teardown(self, worker: Any) -> None:
        self._limits.restore_original_limits()


def run_task(plugin_name: str, task: Task) -> Outcome:
    worker: Any = get_worker()
    job: Job = worker.plugins[plugin_name].job
    outcome = with_notes(job(task))
    if outcome.result.error and task.frame is None and not Path(job.home, task.source.name).parent.exists():
        # Otherwise a whole archive would get error lines.
        raise DetectorError(
            f"The worker at {worker.address} cannot see {task.source.name}; workers need the same paths."
        )
    return outcome
