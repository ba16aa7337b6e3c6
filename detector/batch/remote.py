"""What worker processes and a cluster share: keeping them busy, and bringing their warnings to the user."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from detector.base.errors import DetectorWarning
from detector.batch.job import Done, Outcome
from detector.batch.memory import pixel_budget
from detector.batch.tasks import Task

TASKS_AHEAD = 8
"""For each worker: enough that one slow image leaves no core idle."""

_gathered: list[str] = []


class Started(NamedTuple):
    """A task that has been handed out: whether it is done, and a function that waits for its outcome."""

    is_done: Callable[[], bool]
    outcome: Callable[[], Outcome]


def hand_out(
    tasks: Iterable[Task], start: Callable[[Task], Started], most: Callable[[], int]
) -> Iterator[Done]:
    """The outcomes in order. Only `most` tasks are ever waiting, so that memory does not grow."""
    pending: deque[tuple[Task, Started]] = deque()
    pixels = 0
    for task in tasks:
        pending.append((task, start(task)))
        pixels += task.pixels
        while pending and (len(pending) > most() or pixels > pixel_budget() or pending[0][1].is_done()):
            pixels -= pending[0][0].pixels
            yield _collected(*pending.popleft())
    for task, started in pending:
        yield _collected(task, started)


def _collected(task: Task, started: Started) -> Done:
    outcome = started.outcome()
    for note in outcome.notes:
        warnings.warn(note, DetectorWarning, stacklevel=2)
    return task, outcome


def gather_notes() -> None:
    """Keep this process's warnings for `with_notes`. Catching them for each task is not thread-safe."""
    show_other = warnings.showwarning

    def keep(message: Warning | str, *place: Any, **more: Any) -> None:
        if isinstance(message, DetectorWarning):
            _gathered.append(str(message))
        else:
            show_other(message, *place, **more)

    warnings.simplefilter("always", DetectorWarning)
    warnings.showwarning = keep


def with_notes(outcome: Outcome) -> Outcome:
    notes = tuple(_gathered)
    del _gathered[: len(notes)]
    return replace(outcome, notes=notes)
