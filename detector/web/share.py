"""One share of a whole job, from work that reports in several phases."""

import time
from itertools import pairwise

from detector.base.progress import Progress

STEPS = 1000
SOLE_PHASE = "Training"
"""The default training has only this phase. Other work that has it does not start with it."""

_durations: dict[str, list[float]] = {}


class Share:
    """A Progress that reports its phases as the part of the job from `start` to `end`.

    Work does not say how many phases are to come. So each counts for as long as it took when this process
    last did the same kind of `work`. The first time, a guessed number of `phases` count alike.
    """

    def __init__(self, progress: Progress, work: object, phases: int, start: float, end: float) -> None:
        self._progress, self._key, self._start, self._end = progress, repr(work), start, end
        self._weights = (work is not None and _durations.get(self._key)) or [1.0] * max(phases, 1)
        self._phase: str | None = None
        self._beginnings: list[float] = []
        self._reached = 0.0

    def __enter__(self) -> "Share":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            times = [*self._beginnings, time.monotonic()]
            _durations[self._key] = [end - start + 1e-3 for start, end in pairwise(times)]

    def __call__(self, phase: str, done: int, total: int) -> None:
        if self._phase is None and phase == SOLE_PHASE:
            self._weights = [1.0]
        if phase != self._phase:
            self._phase = phase
            self._beginnings.append(time.monotonic())
        index = len(self._beginnings) - 1
        passed = sum(self._weights[:index]) + sum(self._weights[index : index + 1]) * done / max(
            total, done, 1
        )
        self._reached = max(self._reached, passed / sum(self._weights))
        self._progress(phase, round(STEPS * (self._start + (self._end - self._start) * self._reached)), STEPS)
