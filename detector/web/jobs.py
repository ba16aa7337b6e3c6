"""Long work in a process of its own, where it cannot hold up the page and can be stopped at once.

The process stays for the next job, because training is quicker on images that it has seen before.
"""

import multiprocessing
import os
import secrets
import signal
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from detector.base.errors import DetectorError
from detector.base.progress import Progress

Finish = Callable[[], None]
"""The step that puts a job's result in place. The server takes it, unless the job was cancelled first."""

Work = Callable[[Progress], Finish | None]
"""It reports its progress as a share of the whole. It and its finish must be picklable."""

NICENESS = 5
_LEAST_SHARE_FOR_A_FORECAST = 0.03


class Jobs:
    """Runs one job at a time. Its state is running, finished, cancelled or failed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._worker: _Worker | None = None
        self._follower: threading.Thread | None = None
        self._status: dict[str, Any] = {"state": "idle"}
        self._started = 0.0
        self._cancelled = False
        self._ending = threading.Lock()

    def status(self) -> dict[str, Any]:
        status = self._status
        return (
            {**status, "seconds": time.monotonic() - self._started}
            if status["state"] == "running"
            else status
        )

    def require_idle(self) -> None:
        if self._status["state"] == "running":
            raise DetectorError("Another job is still running. Wait for it, or cancel it.")

    def start(self, work: Work, **facts: Any) -> None:
        """The facts become part of the status."""
        with self._lock:
            self.require_idle()
            if self._worker is None or not self._worker.process.is_alive():
                self._worker = _Worker()
            self._cancelled, self._started = False, time.monotonic()
            self._status = {"state": "running", "id": secrets.token_hex(4), "share": 0, **facts}
            self._follower = threading.Thread(target=self._follow, args=(self._worker, work), daemon=True)
            self._follower.start()

    def cancel(self) -> None:
        """Returns when the job has ended: as cancelled, or as finished if its result was in place already."""
        with self._ending:
            self._cancelled = is_running = self._status["state"] == "running"
        if is_running:
            self.close()

    def close(self) -> None:
        with self._lock:
            if self._worker and self._follower:
                self._cancelled = True
                self._worker.process.kill()
                self._follower.join()
                self._worker.process.join()

    def _follow(self, worker: "_Worker", work: Work) -> None:
        outcome, first = None, None
        with suppress(EOFError, OSError):
            worker.pipe.send(work)
            while isinstance(message := worker.pipe.recv(), tuple):
                phase, share = message
                first = first or (time.monotonic(), share)  # starting the process says nothing of the pace
                left = seconds_left(time.monotonic() - first[0], first[1], share)
                self._status = {**self._status, "phase": phase, "share": share, "left": left}
            outcome = message
        if outcome is None:
            worker.process.join()
            died = f"The job stopped with status {worker.process.exitcode}. It may have run out of memory."
            outcome = {"state": "failed", "error": died}
        with self._ending:
            if self._cancelled:
                outcome = {"state": "cancelled"}
            elif finish := outcome.pop("result", None):
                outcome = _outcome(finish)
            self._status = {**self.status(), **outcome}


def seconds_left(seconds: float, first_share: float, share: float) -> float | None:
    """At the pace so far, once there is one."""
    gained = share - first_share
    return seconds * (1 - share) / gained if gained >= _LEAST_SHARE_FOR_A_FORECAST else None


class _Worker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would copy other threads' locks
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(far_end,), daemon=True)
        self.process.start()
        far_end.close()


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    threading.Thread(target=_exit_with_server, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    lock = threading.Lock()

    def report(phase: str, done: int, total: int) -> None:
        with lock:
            pipe.send((phase, float(done / max(total, 1))))

    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(_outcome(partial(pipe.recv(), report)))


def _outcome(step: Callable[[], Finish | None]) -> dict[str, Any]:
    try:
        return {"state": "finished", "result": step()}
    except DetectorError as error:
        return {"state": "failed", "error": str(error)}
    except Exception as error:
        traceback.print_exc()
        return {"state": "failed", "error": f"{type(error).__name__}: {error}. The terminal has the details."}


def _exit_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)
