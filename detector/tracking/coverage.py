"""The regions to hide in each frame of a video, so that an object stays hidden where it was not detected.

Weak detections are linked into tracks too. A track with one confident detection is covered as a whole:
at each detection, across each gap, and for a while before and after, along its direction of travel. The
further a frame is from a detection, the less is known, and so the wider the region.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from detector.scanning import boxes as geometry
from detector.scanning.detections import Detections
from detector.tracking.association import MEMORY_SECONDS, Association, least_scores

_REACH_SECONDS = 1.0  # before a track's first detection, and after its last
_FIT_SECONDS = 0.5  # of detections, from which the velocity at an end is taken
_GROWTH = 0.5  # box sizes a second, on each side
_JITTER = 0.1  # of a detection's place, in box sizes
_UNKNOWN_SPEED = 2.0  # box sizes a second, for an object that was seen once
_MOST_DOUBT = 0.75  # box sizes; a track is not extended to where its place is less certain than this
_SAME_GUESS = 0.9  # a guess is not made again if a saved box holds this share of it


@dataclass
class _Path:
    """`ids` are those that tracking gave its detections, or -1."""

    label: str
    times: list[float] = field(default_factory=list)
    boxes: list[np.ndarray] = field(default_factory=list)
    ids: list[int] = field(default_factory=list)
    is_confident: bool = False


class Coverage:
    """For one video. Each frame is linked, then added, and decided once some seconds more have been added.

    A box that is only guessed has the score 0. If such a box is given, it is hidden but not followed.

    Args:
        thresholds: for each class, the score from which a detection must be hidden.
        by_ids: detections that come with ids are linked by those.
    """

    def __init__(self, thresholds: Mapping[str, float], by_ids: bool = False) -> None:
        self._thresholds, self._by_ids = thresholds, by_ids
        self._association = Association(is_eager=True)
        self._paths: dict[Hashable, _Path] = {}

    def link(self, time: float, rgb: np.ndarray, found: Detections) -> list[Hashable]:
        """For each detection, the key of its path, or None for a guess."""
        if self._by_ids and found.tracks is not None and len(set(found.tracks.tolist()) - {-1}) == len(found):
            return list(found.tracks.tolist())
        seen = found[found.scores > 0]
        confident = seen.scores >= least_scores(seen, self._thresholds)
        tracks = self._association.update(time, rgb, seen, confident)
        for track in filter(None, compress(tracks, confident)):
            track.is_established = True
        keys = iter(tracks)
        return [next(keys) if score > 0 else None for score in found.scores]

    def add(self, time: float, found: Detections, keys: Sequence[Hashable]) -> None:
        confident = found.scores >= least_scores(found, self._thresholds)
        for index, key in enumerate(keys):
            if key is not None:
                path = self._paths.setdefault(key, _Path(str(found.labels[index])))
                path.times.append(time)
                path.boxes.append(found.xyxy[index])
                path.ids.append(-1 if found.tracks is None else int(found.tracks[index]))
                path.is_confident |= confident[index]

    def decide(
        self, time: float, found: Detections, keys: Sequence[Hashable], width: int, height: int
    ) -> tuple[Detections, Detections]:
        """A frame's boxes to hide, with guesses for the paths that it lacks; and its other detections."""
        is_hidden = np.array([key is None or self._paths[key].is_confident for key in keys], bool)
        guesses = self._guesses(time, found, set(keys))
        guesses = replace(guesses, xyxy=geometry.clip(guesses.xyxy, width, height))
        is_needed = (geometry.sizes(guesses.xyxy) >= 1).all(1)
        if (found.scores == 0).any():
            is_needed &= geometry.covered(guesses.xyxy, found.xyxy).max(1) < _SAME_GUESS
        return Detections.merge([found[is_hidden], guesses[is_needed]]), found[~is_hidden]

    def _guesses(self, time: float, found: Detections, present: set[Hashable]) -> Detections:
        """Each has the id of its path's nearest detection, if no other box of the frame has it."""
        boxes, labels, ids = [], [], []
        taken = set() if found.tracks is None else set(found.tracks.tolist())
        for key, path in list(self._paths.items()):
            if path.times[-1] < time - MEMORY_SECONDS:
                del self._paths[key]
                continue
            past = max(0, bisect_left(path.times, time - _REACH_SECONDS - _FIT_SECONDS) - 1)
            del path.times[:past], path.boxes[:past], path.ids[:past]
            is_near = path.times[0] - _REACH_SECONDS <= time <= path.times[-1] + _REACH_SECONDS
            for box in _regions(path, time) if path.is_confident and is_near and key not in present else ():
                number = path.ids[np.abs(np.subtract(path.times, time)).argmin()]
                boxes.append(box)
                labels.append(path.label)
                ids.append(-1 if number in taken else number)
                taken.add(number)
        tracks = None if found.tracks is None and max(ids, default=-1) < 0 else np.array(ids, int)
        return Detections(
            np.reshape(boxes, (-1, 4)), np.zeros(len(ids)), np.array(labels, str), tracks=tracks
        )


def with_room_for_jitter(found: Detections) -> Detections:
    """A detection's own place is uncertain too, and no less so across a narrow box, such as a profile's."""
    room = _JITTER * np.sqrt(geometry.sizes(found.xyxy).prod(1, keepdims=True))
    return replace(found, xyxy=found.xyxy + room * (-1, -1, 1, 1))


def _regions(path: _Path, time: float) -> list[np.ndarray]:
    """One, or none."""
    times, boxes = path.times, path.boxes
    after = bisect_left(times, time)
    if after < len(times) and times[after] == time:
        return [boxes[after]]
    if 0 < after < len(times):
        since, until = time - times[after - 1], times[after] - time
        box = (until * boxes[after - 1] + since * boxes[after]) / (since + until)
        return [_widened(box, _GROWTH * min(since, until))]
    if after:
        near = slice(bisect_left(times, times[-1] - _FIT_SECONDS), None)
        return _extended(
            np.array(times[near]) - times[-1], np.array(boxes[near]), boxes[-1], time - times[-1]
        )
    near = slice(bisect_right(times, times[0] + _FIT_SECONDS))
    return _extended(np.array(times[near]) - times[0], np.array(boxes[near]), boxes[0], time - times[0])


def _extended(times: np.ndarray, boxes: np.ndarray, end: np.ndarray, elapsed: float) -> list[np.ndarray]:
    """The `end` box, moved on at the velocity of a ridge regression and widened by that estimate's error."""
    offsets = times - times.mean()
    information = offsets @ offsets + (_JITTER / _UNKNOWN_SPEED) ** 2
    velocity = offsets @ (boxes[:, :2] + boxes[:, 2:]) / 2 / information
    doubt = abs(elapsed) * _JITTER / np.sqrt(information)
    box = _widened(end + np.tile(velocity * elapsed, 2), float(np.hypot(_GROWTH * elapsed, doubt)))
    return [box] if doubt <= _MOST_DOUBT else []


def _widened(box: np.ndarray, share: float) -> np.ndarray:
    extra = share * (box[2:] - box[:2])
    return box + np.concatenate([-extra, extra])
