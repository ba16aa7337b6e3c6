"""Carrying a model's warnings from a worker in another process to the user."""

import warnings
from dataclasses import replace
from typing import Any

from detector.base.errors import DetectorWarning
from detector.batch.job import Outcome

_gathered: list[str] = []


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


def repeat_notes(outcome: Outcome) -> None:
    for note in outcome.notes:
        warnings.warn(note, DetectorWarning, stacklevel=2)
