"""Matching each frame's detections to the tracks so far.

This is ByteTrack (Zhang and others, 2022): confident detections are matched first, by their overlap with
each track's predicted box, and weak ones then keep the remaining tracks going through partial occlusion.
Two things are added. Colour weighs each overlap, and a further round matches by distance, for objects that
were hidden for long or that move further than their own width between frames.
"""

from dataclasses import dataclass

import numpy as np

from detector.scanning.boxes import centres, iou, sizes
from detector.scanning.detections import Detections
from detector.tracking.colours import colours_of, likeness
from detector.tracking.motion import Motion

WEAK_SHARE = 0.2
"""A detection can continue a track from this share of its class's threshold up."""

MEMORY_SECONDS = 2.0
"""For how long an object may be out of sight and still keep its track."""

_CONFIDENT_OVERLAP, _WEAK_OVERLAP = 0.2, 0.5
_RECENT_SECONDS = 0.25  # a weak detection is too little to pick up a track that is older
_REACH, _EAGER_REACH = (2.0, 1.5), (3.5, 4.0)  # of the round by distance: standard deviations, and box sizes
_HEIGHT_RATIO, _LIKENESS = 1.4, 0.5
_COLOUR_SECONDS = 0.5


@dataclass(eq=False)
class Track:
    """One object.

    Attributes:
        is_established: it is matched before those that are not. Whoever uses the tracks decides this.
    """

    label: str
    motion: Motion
    colours: np.ndarray
    is_established: bool = False


class Association:
    """The tracks of one video that may still be continued.

    Args:
        is_eager: a missed link does more harm than a wrong one, so weak detections start tracks too, and
            matching by distance reaches further.
    """

    def __init__(self, is_eager: bool = False) -> None:
        self.tracks: list[Track] = []
        self._is_eager = is_eager
        self._previous_time = -np.inf

    def update(
        self, time: float, rgb: np.ndarray, found: Detections, confident: np.ndarray
    ) -> list[Track | None]:
        """Each detection's track, if it has one. `confident` is true for those that pass their threshold."""
        self.tracks = [track for track in self.tracks if self._may_continue(track, time, rgb.shape[1::-1])]
        colours = colours_of(rgb, found.xyxy)
        matched: list[Track | None] = [None] * len(found)
        if self.tracks and len(found):
            for row, column in self._match(time, found, confident, colours):
                matched[column] = track = self.tracks[row]
                if confident[column]:
                    share = min(0.5, (time - track.motion.time) / _COLOUR_SECONDS)
                    track.colours = track.colours + share * (colours[column] - track.colours)
                track.motion.update(time, found.xyxy[column])
        for column in np.flatnonzero(confident | self._is_eager).tolist():
            if matched[column] is None:
                matched[column] = track = Track(
                    found.labels[column], Motion(time, found.xyxy[column]), colours[column]
                )
                self.tracks.append(track)
        self._previous_time = time
        return matched

    def _is_recent(self, track: Track, time: float) -> bool:
        return track.motion.time == self._previous_time or time - track.motion.time <= _RECENT_SECONDS

    def _may_continue(self, track: Track, time: float, size: tuple[int, ...]) -> bool:
        if self._is_recent(track, time):
            return True
        # One that has walked out of the picture must not lend its id to the next who walks in.
        x, y = centres(track.motion.box_at(time)[None])[0]
        is_in_view = 0 <= x <= size[0] and 0 <= y <= size[1]
        return track.is_established and is_in_view and time - track.motion.time <= MEMORY_SECONDS

    def _match(
        self, time: float, found: Detections, confident: np.ndarray, colours: np.ndarray
    ) -> list[tuple[int, int]]:
        from scipy.optimize import linear_sum_assignment

        predicted = np.array([track.motion.box_at(time) for track in self.tracks])
        established = np.array([[track.is_established] for track in self.tracks])
        recent = np.array([[self._is_recent(track, time)] for track in self.tracks])
        alike = likeness(np.array([track.colours for track in self.tracks]), colours)
        overlap = iou(predicted, found.xyxy)
        nearness = self._nearness(time, predicted, found.xyxy)
        rounds = (
            (overlap, established & confident & (overlap >= _CONFIDENT_OVERLAP)),
            (overlap, established & recent & (overlap >= _WEAK_OVERLAP)),
            (overlap, ~established & confident & (overlap >= _CONFIDENT_OVERLAP)),
            (nearness, confident & (nearness > 0) & (alike >= _LIKENESS)),
            (overlap, recent & (overlap >= _WEAK_OVERLAP)),
        )
        is_open = np.array([[track.label] for track in self.tracks]) == found.labels
        pairs = []
        for closeness, is_allowed in rounds:
            gain = closeness * alike * (is_allowed & is_open)
            if gain.any():
                for row, column in zip(*linear_sum_assignment(gain, maximize=True), strict=True):
                    if gain[row, column]:
                        pairs.append((row, column))
                        is_open[row] = is_open[:, column] = False
        return pairs

    def _nearness(self, time: float, predicted: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """1 at the predicted centre, and 0 at the limit of its uncertainty or for a box of another height."""
        spreads = np.array([[track.motion.spread_at(time)] for track in self.tracks])
        own, other = np.maximum(sizes(predicted), 1), np.maximum(sizes(boxes), 1)
        deviations, furthest = _EAGER_REACH if self._is_eager else _REACH
        reach = np.minimum(deviations * spreads, furthest) * np.sqrt(own.prod(1, keepdims=True))
        distance = np.linalg.norm(centres(predicted)[:, None] - centres(boxes), axis=2)
        is_as_high = np.abs(np.log(own[:, 1:] / other[:, 1])) <= np.log(_HEIGHT_RATIO)
        return np.maximum(1 - distance / reach, 0) * is_as_high
