"""Running on a Dask cluster: detection's tasks, and the parallel loops of training and comparison."""

import functools
import itertools
import logging
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from detector.base.errors import DetectorError
from detector.base.progress import Progress, silent

if TYPE_CHECKING:
    from detector.batch.job import Job, Outcome, Workers
    from detector.batch.tasks import Task

_SECONDS_TO_CONNECT = 10
_SECONDS_BETWEEN_CHECKS = 2


@contextmanager
def cluster_backend(address: str | None, progress: Progress = silent) -> Iterator[None]:
    """Send joblib's loops to the cluster at this address. With no address, change nothing."""
    if address is None:
        yield
        return
    import joblib

    with _connected(address, progress), joblib.parallel_config(backend="dask", n_jobs=-1):
        yield


@contextmanager
def cluster_workers(
    job: "Job", address: str, is_live: bool, progress: Progress = silent
) -> Iterator["Workers"]:
    """The cluster's workers. Each is sent the job, with its model, once, also if it joins later."""
    with _connected(address, progress) as client:
        from detector.batch.plugin import JobPlugin, run_task
        from detector.batch.remote import TASKS_AHEAD, Started, hand_out

        name = f"detector-{uuid.uuid4().hex}"
        try:
            client.register_plugin(JobPlugin(replace(job, home=str(Path.cwd()))), name=name)
        except Exception as error:
            raise DetectorError(
                f"The workers at {address} cannot take the job ({error}); "
                "they need the same version of kernel-detector, and the same paths."
            ) from error
        numbers = itertools.count()
        threads = _thread_count(client)
        ahead = 1 if is_live else TASKS_AHEAD  # live results must not be late

        def start(task: "Task") -> Any:
            nonlocal threads
            number = next(numbers)
            if number % 256 == 255:
                threads = max(threads, _thread_count(client))
            # Bound first, or Dask would search the task for futures and rebuild it.
            work = functools.partial(run_task, name, task)
            future = client.submit(work, key=f"{name}-{number}", priority=-number)
            return Started(future.done, lambda: _outcome(client, future, task, progress))

        try:
            yield lambda tasks: hand_out(tasks, start, lambda: 2 * threads * ahead)
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.unregister_worker_plugin(name)


def _outcome(client: Any, future: Any, task: "Task", progress: Progress) -> "Outcome":
    from distributed import KilledWorker

    from detector.batch.job import Outcome

    while True:
        try:
            outcome: Outcome = future.result(timeout=_SECONDS_BETWEEN_CHECKS)
            return outcome
        except TimeoutError:
            _wait_for_a_worker(client, progress)
        except KilledWorker:
            return Outcome.failed(task, "every worker that tried it died")


@contextmanager
def _connected(address: str, progress: Progress) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise DetectorError(
            "--scheduler needs the cluster extra: pip install 'kernel-detector[cluster]'"
        ) from None
    for name in ("distributed", "distributed.client"):  # they log tracebacks of what is said below
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise DetectorError(f"No Dask scheduler answers at {address}.") from error
    try:
        _wait_for_a_worker(client, progress)
        yield client
    except Exception as error:
        is_lost = isinstance(error, CancelledError | distributed.comm.CommClosedError)
        if is_lost or (client.status != "running" and not isinstance(error, DetectorError)):
            raise DetectorError(f"The connection to the scheduler at {address} was lost.") from error
        raise
    finally:
        with suppress(OSError):
            client.close()


def _wait_for_a_worker(client: Any, progress: Progress) -> None:
    while not _thread_count(client):
        progress("Waiting for a worker to join the cluster", 0, 0)
        time.sleep(0.2)


def _thread_count(client: Any) -> int:
    return sum(client.nthreads().values())
