"""Lasting ids for the detections of a video.

A false alarm seldom lasts, so a track gets an id only after it has been seen with confidence for a while.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from detector.base.errors import InvalidValueError
from detector.scanning.detections import Detections
from detector.tracking.association import WEAK_SHARE, Association, Track, least_scores

Extra = TypeVar("Extra")

USUAL_RATE = 25.0
"""The frames a second that are assumed for frames that have no times."""

_PROOF_SECONDS = 0.2  # of confident detections, on two frames at least
_TRIAL_SECONDS = 0.6  # a track that has no id by then starts again
# False alarms get linked by leaps too, so a longer one than this needs a further sighting to bear it out.
_LEAP, _SPEED = 0.6, 1.0  # box sizes, and box sizes a second
_PENDING, _NONE = 0, -1


@dataclass(eq=False)
class _Identity:
    """One track's record. Its class is settled when it is first reported."""

    track: Track
    start: float
    hits: int = 0
    seconds: float = 0.0
    number: int = _PENDING
    label: str | None = None


class Tracker:
    """Gives each object of one video an id that lasts from frame to frame. Ids count from 1.

    Args:
        threshold: the score from which a detection may start a track, for all classes or for each. Those
            down to a fifth of it only continue tracks, which helps through occlusions.
        rate: the frames a second, for frames that come without their time.
    """

    def __init__(self, threshold: float | Mapping[str, float] = 0.0, rate: float = USUAL_RATE) -> None:
        if not 0 < rate < math.inf:
            raise InvalidValueError(f"The rate is a number of frames a second above 0, not {rate}.")
        self._threshold, self._rate = threshold, rate
        self._association = Association()
        self._identities: dict[Track, _Identity] = {}
        self._numbers = itertools.count(1)
        self._frames, self._time = 0, 0.0

    def update(
        self, detections: Detections, image: np.ndarray | None = None, time: float | None = None
    ) -> Detections:
        """The next frame's detections that have an id, with those ids in `tracks`.

        An object gets its id after 0.2 seconds, or at once if it is in the first frame.

        Args:
            image: the frame as a colour or grey array, for the objects' looks and the camera's motion.
            time: the frame's own, in seconds.
        """
        if image is not None and not (isinstance(image, np.ndarray) and image.ndim in (2, 3) and image.size):
            raise InvalidValueError(
                f"The tracker takes a frame as an array of pixels, not {type(image).__name__}."
            )
        if time is not None and self._frames and not time >= self._time:
            raise InvalidValueError(
                f"Times must not fall, but {time} follows {self._time}. Give each video a new Tracker."
            )
        if image is not None and (image.ndim == 2 or image.shape[2] < 3):
            image = np.atleast_3d(image)[:, :, :1].repeat(3, 2)
        identities = self._link(detections, image if image is None else image[:, :, :3], time)
        self._accept_those_always_seen()
        found = _identified(detections, identities)
        return found[found.tracks != _NONE]

    def _link(self, found: Detections, rgb: np.ndarray | None, time: float | None) -> list[_Identity | None]:
        if time is None:
            time = self._time + 1 / self._rate if self._frames else 0.0
        step, self._time = time - self._time if self._frames else 0.0, time
        self._frames += 1
        least = (
            least_scores(found, self._threshold) if isinstance(self._threshold, Mapping) else self._threshold
        )
        usable = np.flatnonzero(found.scores >= WEAK_SHARE * least)
        confident = (found.scores >= least)[usable]
        tracks = self._association.update(time, rgb, found[usable], confident)
        identities: list[_Identity | None] = [None] * len(found)
        for index, track, is_confident in zip(usable.tolist(), tracks, confident.tolist(), strict=True):
            if track is None:
                continue
            identities[index] = each = self._identities.setdefault(track, _Identity(track, time))
            if is_confident and each.number == _PENDING:
                each.hits, each.seconds = each.hits + 1, each.seconds + step
                is_plausible = track.motion.leap <= _LEAP * (each.hits - 1) + _SPEED * step
                if each.hits >= 2 and each.seconds >= _PROOF_SECONDS - 1e-6 and is_plausible:
                    self._accept(each)
        self._end_trials()
        return identities

    def _accept(self, identity: _Identity) -> None:
        identity.track.is_established, identity.number = True, next(self._numbers)

    def _accept_those_always_seen(self) -> None:
        """In a video that is too short for any other proof, being in every frame is enough."""
        for each in self._identities.values():
            if each.number == _PENDING and each.hits == self._frames:
                self._accept(each)

    def _is_overdue(self, identity: _Identity) -> bool:
        """However far apart the frames are, a track that has leapt gets its third."""
        return self._time - identity.start > _TRIAL_SECONDS and not (
            identity.hits == 2 and identity.track.motion.time == self._time
        )

    def _end_trials(self) -> None:
        going = set(self._association.tracks)
        for track, each in list(self._identities.items()):
            if track not in going or (each.number == _PENDING and self._is_overdue(each)):
                each.number = each.number or _NONE
                del self._identities[track]
        self._association.tracks = list(self._identities)


def in_hindsight(
    tracker: Tracker,
    frames: Iterable[tuple[Detections, np.ndarray | None, float | None, Extra]],
    delay: float = 0.0,
) -> Iterator[tuple[Detections, Extra]]:
    """Track a whole video, holding frames back so that each track is reported from its first frame.

    A detection that is on no track has the id -1. A frame with no image is passed through in its place.

    Args:
        frames: what `Tracker.update` takes, and anything that is to come back with the result.
        delay: for at least how many seconds a frame is held, which gives a new track's class more votes.
    """
    held: deque[tuple[float, Detections, list[_Identity | None], Extra]] = deque()
    for found, rgb, time, extra in frames:
        identities = [] if rgb is None else tracker._link(found, rgb, time)
        held.append((tracker._time, found, identities, extra))
        while (
            held and held[0][0] <= tracker._time - delay and all(each.number for each in held[0][2] if each)
        ):
            _, found, identities, extra = held.popleft()
            yield _identified(found, identities), extra
    tracker._accept_those_always_seen()
    for _, found, identities, extra in held:
        yield _identified(found, identities), extra


def _identified(found: Detections, identities: list[_Identity | None]) -> Detections:
    numbers, labels = np.full(len(found), _NONE), found.labels.tolist()
    for index, each in enumerate(identities):
        if each is not None and each.number > 0:
            each.label = each.label or each.track.label
            numbers[index], labels[index] = each.number, each.label
    return replace(found, labels=np.array(labels, str), tracks=numbers)
