"""A pool of worker processes that outlives any of them.

The standard library's pools break or hang when a worker dies, and cannot say which task killed it.
In an archive, one file that crashes a decoder must cost one error line and no more.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

from detector.batch.job import Job, Outcome
from detector.batch.memory import has_room, pixel_budget
from detector.batch.tasks import Task

# A fork starts at once and shares the compiled code, but is safe only on Linux.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
_SECONDS_TO_STOP = 2


@dataclass(eq=False)
class _Ticket:
    task: Task
    answer: Outcome | Exception | None = None


@dataclass(eq=False)
class _Worker:
    """A process, its one task, and the pixels that it has asked for or been allowed."""

    process: Any
    pipe: Connection
    ticket: _Ticket | None = None
    wanted: int = 0
    allowed: int = 0


class ProcessPool:
    """Up to `size` workers, started as they are needed. It is driven by its one caller, with no thread."""

    def __init__(self, job: Job, size: int) -> None:
        self._job, self._size = job, size
        self._workers: list[_Worker] = []
        self._queue: deque[_Ticket] = deque()
        self._is_warm = False

    def start(self, task: Task) -> Callable[[], Outcome]:
        """Hand out a task. The function returned waits for its outcome."""
        ticket = _Ticket(task)
        if self._is_warm:
            self._queue.append(ticket)
            self._exchange(timeout=0)
        else:  # so that the compiled code is loaded once, and not by each worker
            ticket.answer, self._is_warm = self._job(task), True

        def outcome() -> Outcome:
            while ticket.answer is None:
                self._exchange(timeout=None)
            if isinstance(ticket.answer, Exception):
                raise ticket.answer
            return ticket.answer

        return outcome

    def close(self) -> None:
        for worker in self._workers:
            worker.process.terminate()
        for worker in self._workers:
            worker.process.join(_SECONDS_TO_STOP)
            worker.process.kill()
            worker.pipe.close()

    def _exchange(self, timeout: float | None) -> None:
        """Take what the workers have sent, and give the idle ones more."""
        ready = wait([worker.pipe for worker in self._workers], timeout) if self._workers else []
        for worker in [worker for worker in self._workers if worker.pipe in ready]:
            self._receive(worker)
        for worker in self._workers:
            if worker.wanted and has_room(sum(other.allowed for other in self._workers), worker.wanted):
                worker.allowed, worker.wanted = worker.wanted, 0
                _send(worker, None)
        idle = [worker for worker in self._workers if worker.ticket is None]
        while self._queue and (idle or len(self._workers) < self._size):
            worker = idle.pop() if idle else self._add_worker()
            worker.ticket = self._queue.popleft()
            _send(worker, worker.ticket.task)

    def _receive(self, worker: _Worker) -> None:
        try:
            message = worker.pipe.recv()
        except (EOFError, OSError):
            self._workers.remove(worker)
            worker.process.join()
            worker.pipe.close()
            cause = "its worker died; the file may be damaged, or too large for this machine's memory"
            message = Outcome.failed(worker.ticket.task, cause) if worker.ticket else None
        if isinstance(message, int):
            worker.wanted = message
        elif worker.ticket:
            worker.ticket.answer, worker.ticket, worker.allowed = message, None, 0

    def _add_worker(self) -> _Worker:
        # A fork would inherit, for ever held, any lock that another thread holds just now.
        context: Any = multiprocessing.get_context(START_METHOD if threading.active_count() == 1 else "spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(self._job, theirs, self._size), daemon=True)
        process.start()
        theirs.close()
        self._workers.append(_Worker(process, ours))
        return self._workers[-1]


def _send(worker: _Worker, message: Task | None) -> None:
    with suppress(OSError):  # its death is noticed at the next read
        worker.pipe.send(message)


def _serve(job: Job, pipe: Connection, pool_size: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # by an exception, which removes any draft
    threading.Thread(target=_die_with_parent, daemon=True).start()

    @contextmanager
    def reserving(pixels: int) -> Iterator[None]:
        if pixels > pixel_budget() // (2 * pool_size):  # smaller ones cannot add up to much
            pipe.send(pixels)
            pipe.recv()
        yield

    with suppress(EOFError, OSError):
        while True:
            task = pipe.recv()
            try:
                answer: Outcome | Exception = job(task, reserving)
            except Exception as error:
                answer = error
            pipe.send(answer)


def _die_with_parent() -> None:
    """After kill -9, no worker may go on writing beside the resumed run."""
    parent: Any = multiprocessing.parent_process()
    parent.join()
    os._exit(1)
