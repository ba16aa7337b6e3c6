"""Worker processes, on the standard library's pool, in a run that outlives any of them.

That pool breaks as a whole when a worker dies, and cannot say which task killed it. So the tasks that were
under way are done again one at a time in a new pool, and only one that kills its worker again gets an error.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from detector.base.errors import DetectorError
from detector.batch.job import Done, Job, Outcome, Reserving
from detector.batch.memory import pixel_budget
from detector.batch.remote import TASKS_AHEAD, Started, gather_notes, hand_out, with_notes
from detector.batch.tasks import Task

# A fork starts at once and shares the loaded model, but is safe only on Linux.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"

_TRIES_TO_START = 3
_PARCEL = 4  # tasks that are sent together, since sending costs a tenth of searching a small photo
_DIED = "its worker died; the file may be damaged, or too large for this machine's memory"

_worker: tuple[Job, Reserving]


@dataclass(eq=False)
class _Ticket:
    """`future` is that of the task's parcel, once it has been sent, and `place` is its place there."""

    task: Task
    future: Future[list[Outcome]] = field(default_factory=Future)
    place: int = 0


class ProcessPool:
    """`size` workers, which start with the first task."""

    def __init__(self, job: Job, size: int) -> None:
        self._job, self._size = job, size
        self._pool: ProcessPoolExecutor | None = None
        self._open: list[_Ticket] = []
        self._unsent: list[_Ticket] = []
        self._others = set(multiprocessing.active_children())
        self._cleanup = ExitStack()
        job.try_out()  # so that the model warms up once, and not in each fork

    def do(self, tasks: Iterable[Task]) -> Iterator[Done]:
        return hand_out(tasks, self._start, lambda: self._size * TASKS_AHEAD)

    def _start(self, task: Task) -> Started:
        self._unsent.append(ticket := _Ticket(task))
        if len(self._unsent) == _PARCEL:
            self._send()

        def outcome() -> Outcome:
            if ticket in self._unsent:
                self._send()
            if _is_broken(ticket.future):
                self._recover()
            self._open.remove(ticket)
            return ticket.future.result()[ticket.place]

        return Started(lambda: ticket.future.done(), outcome)

    def close(self) -> None:
        """Stop the workers, in the middle of a task if need be."""
        for process in set(multiprocessing.active_children()) - self._others:
            process.terminate()
        if self._pool is not None:
            self._pool.shutdown()
        self._pool = None
        self._cleanup.close()

    def _send(self) -> None:
        future = self._submit(_do, [ticket.task for ticket in self._unsent])
        for place, ticket in enumerate(self._unsent):
            ticket.future, ticket.place = future, place
        self._open, self._unsent = self._open + self._unsent, []

    def _recover(self) -> None:
        self.close()
        for ticket in self._open:
            if not ticket.future.done() or _is_broken(ticket.future):
                self._require_a_pool()
                ticket.future, ticket.place = self._submit(_do, [ticket.task]), 0
                if _is_broken(ticket.future):
                    self.close()
                    ticket.future = Future()
                    ticket.future.set_result([Outcome.failed(ticket.task, _DIED)])

    def _require_a_pool(self) -> None:
        """One that answers, so that a death at the start is not blamed on a file."""
        for _ in range(_TRIES_TO_START):
            if not _is_broken(self._submit(os.getpid)):
                return
            self.close()
        raise DetectorError("The worker processes die as they start. Try --jobs 1, which needs none.")

    def _submit(self, function: Any, *arguments: Any) -> Future[Any]:
        self._pool = self._pool or self._new_pool()
        try:
            with _holding_ctrl_c():  # this is where processes start
                return self._pool.submit(function, *arguments)
        except BrokenExecutor as error:
            broken: Future[Any] = Future()
            broken.set_exception(error)
            return broken

    def _new_pool(self) -> ProcessPoolExecutor:
        # A fork would inherit, for ever held, any lock that another thread holds, a library's too.
        method = START_METHOD if psutil.Process().num_threads() == 1 else "spawn"
        job: Job | Path = self._job
        if method != "fork":  # writing it into the pipe would block for ever if the worker died as it starts
            job = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()), "job")
            job.write_bytes(pickle.dumps(self._job))
        context = multiprocessing.get_context(method)
        large = pixel_budget() // (2 * self._size)  # smaller images cannot add up to much
        return ProcessPoolExecutor(self._size, context, _prepare, (job, large, context.Lock()))


def _is_broken(future: Future[Any]) -> bool:
    """Waits for it."""
    return isinstance(future.exception(), BrokenExecutor)


@contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """Python drops a KeyboardInterrupt that is raised in the hooks around a fork, so it is put off."""
    if sys.platform == "win32":
        yield
        return
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _prepare(job: Job | Path, large: int, one_at_a_time: Any) -> None:
    global _worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_die_with_parent, daemon=True).start()
    gather_notes()
    job = job if isinstance(job, Job) else pickle.loads(job.read_bytes())
    _worker = job, lambda pixels: one_at_a_time if pixels > large else nullcontext()


def _do(tasks: list[Task]) -> list[Outcome]:
    job, reserving = _worker
    with suppress(SystemExit):
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # by an exception, which removes temporary files
        try:
            return [with_notes(job(task, reserving)) for task in tasks]
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os._exit(1)  # the pool's own loop would catch the exception and carry on


def _die_with_parent() -> None:
    """After kill -9, no worker may go on writing beside the resumed run."""
    parent: Any = multiprocessing.parent_process()
    parent.join()
    os._exit(1)
