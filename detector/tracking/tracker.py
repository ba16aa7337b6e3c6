"""Lasting ids for the detections of a video.

A false alarm seldom lasts, so a track gets an id only after it has been seen with confidence for a while.
Frames are held back until that is decided, so that a track is reported from its first frame.
"""

import itertools
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from detector.scanning.detections import Detections
from detector.tracking.association import WEAK_SHARE, Association, Track

Extra = TypeVar("Extra")

_PROOF_SECONDS = 0.2  # of confident detections, on two frames at least
_TRIAL_SECONDS = 0.6  # a track that has no id by then starts again


@dataclass(eq=False)
class _Trial:
    """One track's record. `number` is its id, which is 0 until it has one, and -1 if it never will."""

    start: float
    hits: int = 0
    seconds: float = 0.0
    number: int = 0


class Tracker(Generic[Extra]):
    """For one video. Ids count from 1, across all classes.

    Args:
        thresholds: for each class, the score from which a detection is confident and may start a track.
    """

    def __init__(self, thresholds: Mapping[str, float]) -> None:
        self._thresholds = thresholds
        self._association = Association()
        self._trials: dict[Track, _Trial] = {}
        self._held: deque[tuple[Detections, list[_Trial], Extra]] = deque()
        self._numbers = itertools.count(1)
        self._frames, self._time = 0, 0.0

    def add(
        self, time: float, rgb: np.ndarray, found: Detections, extra: Extra
    ) -> list[tuple[Detections, Extra]]:
        """Take a frame, and give those that are now decided: their tracked detections, and their `extra`."""
        least = least_scores(found, self._thresholds)
        usable = found.scores >= WEAK_SHARE * least
        found, confident = found[usable], (found.scores >= least)[usable]
        tracks = self._association.update(time, rgb, found, confident)
        step, self._time = time - self._time if self._frames else 0.0, time
        self._frames += 1
        for track, is_confident in zip(tracks, confident, strict=True):
            if track is not None and is_confident and not track.is_established:
                trial = self._trials.setdefault(track, _Trial(time))
                trial.hits, trial.seconds = trial.hits + 1, trial.seconds + step
                if trial.hits >= 2 and trial.seconds >= _PROOF_SECONDS - 1e-6:
                    track.is_established, trial.number = True, next(self._numbers)
        has_track = np.array([track is not None for track in tracks], bool)
        self._held.append((found[has_track], [self._trials[track] for track in tracks if track], extra))
        self._end_trials(time)
        return list(self._decided())

    def skip(self, extra: Extra) -> list[tuple[Detections, Extra]]:
        """As `add`, for a frame that could not be read."""
        self._held.append((Detections.empty(), [], extra))
        return list(self._decided())

    def finish(self) -> list[tuple[Detections, Extra]]:
        """The frames still held. In a video too short for any proof, being in every frame is enough."""
        for trial in self._trials.values():
            trial.number = trial.number or (next(self._numbers) if trial.hits == self._frames else -1)
        return list(self._decided())

    def _end_trials(self, time: float) -> None:
        going = set(self._association.tracks)
        for track, trial in list(self._trials.items()):
            if track not in going or (not trial.number and time - trial.start > _TRIAL_SECONDS):
                trial.number = trial.number or -1
                del self._trials[track]
        self._association.tracks = list(self._trials)

    def _decided(self) -> Iterator[tuple[Detections, Extra]]:
        while self._held and all(trial.number for trial in self._held[0][1]):
            found, trials, extra = self._held.popleft()
            numbers = np.array([trial.number for trial in trials], int)
            yield replace(found, tracks=numbers)[numbers > 0], extra


def least_scores(found: Detections, thresholds: Mapping[str, float]) -> np.ndarray:
    """Each detection's threshold, which is 0 for a class that has none."""
    return np.array([thresholds.get(label, 0.0) for label in found.labels.tolist()])
