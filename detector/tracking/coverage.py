"""The regions to hide in each frame of a video, so that an object stays hidden where it was not detected.

Weak detections are linked into tracks too. A track with one confident detection is covered as a whole:
at each detection, across each gap, and for a while before and after, along its direction of travel. The
further a frame is from a detection, the less is known, and so the wider the region.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np

from detector.scanning import boxes as geometry
from detector.scanning.detections import Detections
from detector.tracking.association import MEMORY_SECONDS, Association
from detector.tracking.tracker import least_scores

_REACH_SECONDS = 1.0  # before a track's first detection, and after its last
_FIT_SECONDS = 0.5  # of detections, from which the velocity at an end is taken
_GROWTH = 0.5  # box sizes a second, on each side
_JITTER = 0.1  # of a detection's place, in box sizes
_UNKNOWN_SPEED = 2.0  # box sizes a second, for an object that was seen once
_MOST_DOUBT = 0.75  # box sizes; a track is not extended to where its place is less certain than this


@dataclass
class _Path:
    times: list[float] = field(default_factory=list)
    boxes: list[np.ndarray] = field(default_factory=list)
    is_confident: bool = False


class Coverage:
    """For one video. Add frames some seconds ahead of those that are asked about, and ask in order.

    Args:
        thresholds: for each class, the score from which a detection must be hidden.
    """

    def __init__(self, thresholds: Mapping[str, float]) -> None:
        self._thresholds = thresholds
        self._association = Association(is_eager=True)
        self._paths: dict[Hashable, _Path] = {}

    def add(self, time: float, rgb: np.ndarray, found: Detections) -> None:
        """Detections that come with ids keep them."""
        confident = found.scores >= least_scores(found, self._thresholds)
        keys: list[Hashable]
        if found.tracks is not None and len(set(found.tracks.tolist()) - {-1}) == len(found):
            keys = found.tracks.tolist()
        else:
            tracks = self._association.update(time, rgb, found, confident)
            for track, is_confident in zip(tracks, confident, strict=True):
                if track is not None and is_confident:
                    track.is_established = True
            keys = list(tracks)
        for key, box, is_confident in zip(keys, found.xyxy, confident, strict=True):
            path = self._paths.setdefault(key, _Path())
            path.times.append(time)
            path.boxes.append(box)
            path.is_confident |= is_confident

    def regions(self, time: float) -> np.ndarray:
        """(n, 4) boxes, which may reach outside the frame."""
        regions: list[np.ndarray] = []
        for key, path in list(self._paths.items()):
            if path.times[-1] < time - MEMORY_SECONDS:
                del self._paths[key]
                continue
            past = max(0, bisect_left(path.times, time - _REACH_SECONDS - _FIT_SECONDS) - 1)
            del path.times[:past], path.boxes[:past]
            if (
                path.is_confident
                and path.times[0] - _REACH_SECONDS <= time <= path.times[-1] + _REACH_SECONDS
            ):
                regions += _regions(path, time)
        boxes = np.array(regions).reshape(-1, 4)
        # A detection's own place is uncertain too, and no less so across a narrow box, such as a profile's.
        return boxes + _JITTER * np.sqrt(geometry.sizes(boxes).prod(1, keepdims=True)) * (-1, -1, 1, 1)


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
