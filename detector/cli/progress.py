"""Progress on standard error: bars on a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from detector.base.progress import Progress
from detector.cli.messages import printable, say

_SECONDS_BETWEEN_LINES = 5.0
_SECONDS_BETWEEN_REDRAWS = 0.1


@contextmanager
def terminal_progress(transient: bool = False) -> Iterator[Progress]:
    """A Progress for the length of a job. A total of 0 means that it is not known.

    Args:
        transient: the bars vanish at the end, and a job of a few seconds prints no line.
    """
    if not sys.stderr.isatty():
        yield _Lines(transient)
        return
    bars = _Bars(transient)
    with bars.display:
        yield bars


class _Lines:
    """A line when a phase starts, and every few seconds while it lasts."""

    def __init__(self, quiet_start: bool) -> None:
        self._quiet_start = quiet_start
        self._phase: str | None = None
        self._last_line = time.monotonic()

    def __call__(self, phase: str, done: int, total: int) -> None:
        now = time.monotonic()
        is_new = phase != self._phase and not self._quiet_start
        if is_new or now - self._last_line >= _SECONDS_BETWEEN_LINES:
            say(f"{phase}: {done:,} of {total:,}" if total > 1 else phase)
            self._phase, self._last_line = phase, now


class _Bars:
    """A bar for each phase. It is redrawn by its callers, so that it needs no thread of its own."""

    def __init__(self, transient: bool) -> None:
        from rich import progress
        from rich.console import Console

        self.display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=Console(stderr=True, soft_wrap=True),
            auto_refresh=False,
            transient=transient,
            redirect_stdout=sys.stdout.isatty(),  # what is printed goes above the bars
        )
        self._tasks: dict[str, progress.TaskID] = {}
        self._last_redraw = 0.0

    def __call__(self, phase: str, done: int, total: int) -> None:
        if phase not in self._tasks:
            self._tasks[phase] = self.display.add_task(printable(phase), total=total or None)
        now = time.monotonic()
        redraw = done == total or now - self._last_redraw >= _SECONDS_BETWEEN_REDRAWS
        self.display.update(self._tasks[phase], completed=done, total=total or None, refresh=redraw)
        if redraw:
            self._last_redraw = now
