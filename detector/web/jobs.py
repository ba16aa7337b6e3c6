"""Long work in a process of its own, where it cannot hold up the page and can be stopped at once."""

import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from detector.base.errors import DetectorError
from detector.base.progress import Progress

Work = Callable[[Progress], None]
"""It must be picklable, and leaves its result in a file."""

NICENESS = 5


class Jobs:
    """Runs one job at a time. Its state is running, finished, cancelled or failed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: BaseProcess | None = None
        self._follower: threading.Thread | None = None
        self._status: dict[str, Any] = {"state": "idle"}
        self._cancelled = False

    def status(self) -> dict[str, Any]:
        status = self._status
        return {**status, "seconds": time.time() - status["started"]} if self._is_running() else status

    def start(self, kind: str, work: Work) -> None:
        with self._lock:
            if self._is_running():
                raise DetectorError("Another job is still running. Wait for it, or cancel it.")
            context = multiprocessing.get_context("spawn")  # a fork would copy other threads' locks
            news, sender = context.Pipe(duplex=False)
            self._process = context.Process(target=_run, args=(work, sender), daemon=True)
            self._process.start()
            sender.close()
            self._cancelled = False
            self._status = {"state": "running", "kind": kind, "started": time.time(), "phases": []}
            self._follower = threading.Thread(target=self._follow, args=(self._process, news), daemon=True)
            self._follower.start()

    def cancel(self) -> None:
        """Returns when the process has gone. Results are written atomically, so none is left in part."""
        with self._lock:
            if self._process and self._follower and self._is_running():
                self._cancelled = True
                self._process.kill()
                self._follower.join()

    def _is_running(self) -> bool:
        return bool(self._status["state"] == "running")

    def _follow(self, process: BaseProcess, news: Any) -> None:
        ending = None
        with news, suppress(EOFError, OSError):
            while isinstance(message := news.recv(), tuple):
                phase, done, total = message
                phases = self._status["phases"]
                phases = phases if phases[-1:] == [phase] else [*phases, phase]
                self._status = {**self._status, "phases": phases, "done": done, "total": total}
            ending = message
        process.join()
        if ending is None:
            died = f"The job stopped with status {process.exitcode}. There may not be enough memory for it."
            ending = {"state": "cancelled"} if self._cancelled else {"state": "failed", "error": died}
        self._status = {**self.status(), **ending}


def _run(work: Work, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    threading.Thread(target=_exit_with_server, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    lock = threading.Lock()

    def send(message: object) -> None:
        with lock:
            sender.send(message)

    try:
        work(lambda phase, done, total: send((phase, int(done), int(total))))
    except DetectorError as error:
        send({"state": "failed", "error": str(error)})
    except Exception as error:
        traceback.print_exc()
        send({"state": "failed", "error": f"{type(error).__name__}: {error}. The terminal has the details."})
    else:
        send({"state": "finished"})


def _exit_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)
