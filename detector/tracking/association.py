"""Matching each frame's detections to the tracks so far.

This is ByteTrack (Zhang and others, 2022): confident detections are matched first, by their overlap with
each track's predicted box, and weak ones then keep the remaining tracks going through partial occlusion.
Some things are added. The predictions follow the camera, colour weighs each overlap, and a further round
matches by distance, for objects that were hidden for long or that move further than their own width
between frames. Only neighbours are compared, so the cost grows with the number of objects.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from detector.scanning.boxes import around, centres, covered, iou, sizes
from detector.scanning.detections import Detections
from detector.scanning.neighbours import close_pairs
from detector.tracking.camera import Camera
from detector.tracking.colours import colours_of, likeness
from detector.tracking.motion import Motion

WEAK_SHARE = 0.2
"""A detection can continue a track from this share of its class's threshold up."""

MEMORY_SECONDS = 2.0
"""For how long an object may be out of sight and still keep its track."""

_CONFIDENT_OVERLAP, _WEAK_OVERLAP = 0.2, 0.5
_OTHER_CLASS_OVERLAP, _TWIN_OVERLAP = 0.6, 0.8  # one object: under another class now, and under two at once
_RECENT_SECONDS = 0.25  # a weak detection is too little to pick up a track that is older
_REACH, _EAGER_REACH = (2.0, 1.5), (3.5, 4.0)  # of the round by distance: standard deviations, and box sizes
_FIRST_REACH, _LONGEST_REACH = 2.5, 4.0  # box sizes, for an object that was seen in the previous frame
_HEIGHT_RATIO, _LIKENESS, _MOSTLY = 1.4, 0.5, 0.5
_COLOUR_SECONDS = 0.5
_TOUCHING = 1e-9


@dataclass(eq=False)
class Track:
    """One object.

    Attributes:
        votes: for each class, the sum of its scores.
        is_established: it is matched before those that are not. Whoever uses the tracks decides this.
    """

    motion: Motion
    colours: np.ndarray
    votes: Counter[str] = field(default_factory=Counter)
    sightings: int = 0
    is_established: bool = False

    @property
    def label(self) -> str:
        return max(self.votes, key=self.votes.__getitem__)


class Association:
    """The tracks of one video that may still be continued.

    Args:
        is_eager: a missed link does more harm than a wrong one, so every detection gets a track, and
            matching by distance reaches further.
    """

    def __init__(self, is_eager: bool = False) -> None:
        self.tracks: list[Track] = []
        self._is_eager = is_eager
        self._camera = Camera()
        self._previous_time = -np.inf

    def update(
        self, time: float, rgb: np.ndarray | None, found: Detections, confident: np.ndarray
    ) -> list[Track | None]:
        """Each detection's track, if it has one. `confident` is true for those that pass their threshold."""
        predicted = self._predict(time, rgb, found.xyxy[confident])
        colours = np.zeros((len(found), 1)) if rgb is None else colours_of(rgb, found.xyxy)
        matched: list[Track | None] = [None] * len(found)
        if self.tracks and len(found):
            pairs = self._match(time, predicted, found, confident, colours)
            shared = self._shared(predicted, found, {row for row, _ in pairs})
            for row, column in pairs:
                matched[column] = track = self.tracks[row]
                share = min(0.5, (time - track.motion.time) / _COLOUR_SECONDS) * confident[column]
                is_shared = column in shared and track.is_established
                (track.motion.stay_within if is_shared else track.motion.update)(time, found.xyxy[column])
                track.colours = track.colours + share * track.motion.trust * (colours[column] - track.colours)
        is_free = np.array([track is None for track in matched], bool)
        starts = is_free if self._is_eager else is_free & confident & ~_twins(found, is_free)
        for column in np.flatnonzero(starts).tolist():
            matched[column] = track = Track(Motion(time, found.xyxy[column]), colours[column])
            self.tracks.append(track)
        for each, label, score in zip(matched, found.labels.tolist(), found.scores.tolist(), strict=True):
            if each is not None:
                each.votes[label] += score
                each.sightings += 1
        self._previous_time = time
        return matched

    def _predict(self, time: float, rgb: np.ndarray | None, boxes: np.ndarray) -> np.ndarray:
        """Ends the tracks that are over, and gives the boxes of the rest."""
        predicted = np.array([track.motion.box_at(time) for track in self.tracks]).reshape(-1, 4)
        if rgb is not None and (shift := self._camera.shift(rgb, boxes)):
            moved = predicted + np.tile(shift.by, 2)
            # Before a plain background, it takes two objects that jump alike.
            if shift.is_sure or _agreement(moved, boxes) > max(1, _agreement(predicted, boxes) + 0.5):
                predicted = moved
                for track in self.tracks:
                    track.motion.move(shift.by)
        # One that has walked out of the picture must not lend its id to the next who walks in.
        middle = centres(predicted)
        in_view = np.all((middle >= 0) & (middle <= (np.inf if rgb is None else rgb.shape[1::-1])), axis=1)
        goes_on = [
            self._is_recent(track, time)
            or (track.is_established and is_in_view and time - track.motion.time <= MEMORY_SECONDS)
            for track, is_in_view in zip(self.tracks, in_view.tolist(), strict=True)
        ]
        self.tracks = [track for track, is_kept in zip(self.tracks, goes_on, strict=True) if is_kept]
        return predicted[np.array(goes_on, bool)]

    def _shared(self, predicted: np.ndarray, found: Detections, matched: set[int]) -> set[int]:
        """The detections that hold most of a track of their class and height that got none of its own."""
        lost = [row for row, track in enumerate(self.tracks) if track.is_established and row not in matched]
        if self._is_eager or not lost:
            return set()
        rows, columns, _ = close_pairs(predicted[lost], found.xyxy, covered, _MOSTLY)
        same_class = np.array([self.tracks[row].label for row in lost])[rows] == found.labels[columns]
        return set(columns[same_class & _is_as_high(predicted[lost][rows], found.xyxy[columns])].tolist())

    def _is_recent(self, track: Track, time: float) -> bool:
        return track.motion.time == self._previous_time or time - track.motion.time <= _RECENT_SECONDS

    def _reach(self, track: Track, time: float) -> float:
        """In box sizes. Frames that are far apart widen it more than time spent out of sight does."""
        deviations, furthest = _EAGER_REACH if self._is_eager else _REACH
        reach = deviations * track.motion.spread_at(time)
        if track.motion.time != self._previous_time:
            return min(reach, furthest)
        return min(max(reach, _FIRST_REACH * (track.sightings == 1)), _LONGEST_REACH)

    def _match(
        self,
        time: float,
        predicted: np.ndarray,
        found: Detections,
        confident: np.ndarray,
        colours: np.ndarray,
    ) -> list[tuple[int, int]]:
        tracks, size = self.tracks, np.maximum(sizes(predicted), 1)
        reach = np.array([self._reach(track, time) for track in tracks]) * np.sqrt(size.prod(1))
        surroundings = around(centres(predicted), np.maximum(size, 2 * reach[:, None]))
        rows, columns, _ = close_pairs(surroundings, found.xyxy, iou, _TOUCHING)
        own, boxes, sure = predicted[rows], found.xyxy[columns], confident[columns]
        established = np.array([track.is_established for track in tracks])[rows]
        recent = np.array([self._is_recent(track, time) for track in tracks])[rows]
        same_class = np.array([track.label for track in tracks])[rows] == found.labels[columns]
        alike = likeness(np.array([track.colours for track in tracks])[rows], colours[columns])
        overlap = _paired_overlap(own, boxes)
        overlap *= np.where(same_class, 1, overlap >= _OTHER_CLASS_OVERLAP)
        nearness = 1 - np.linalg.norm(centres(own) - centres(boxes), axis=1) / reach[rows]
        is_near = sure & same_class & _is_as_high(own, boxes) & (nearness > 0) & (alike >= _LIKENESS)
        rounds = (
            (overlap, established & sure & (overlap >= _CONFIDENT_OVERLAP)),
            (overlap, established & recent & (overlap >= _WEAK_OVERLAP)),
            (nearness, established & is_near),
            (overlap, ~established & sure & (overlap >= _CONFIDENT_OVERLAP)),
            (nearness, is_near),
            (overlap, recent & (overlap >= _WEAK_OVERLAP)),
        )
        weight = alike * np.where(same_class, 1, _OTHER_CLASS_OVERLAP)
        free_rows, free_columns = np.ones(len(tracks), bool), np.ones(len(found), bool)
        pairs: list[tuple[int, int]] = []
        for closeness, is_allowed in rounds:
            if (is_open := is_allowed & free_rows[rows] & free_columns[columns]).any():
                chosen = _best_pairs(rows[is_open], columns[is_open], (closeness * weight)[is_open])
                free_rows[chosen[0]] = free_columns[chosen[1]] = False
                pairs += zip(*(side.tolist() for side in chosen), strict=True)
        return pairs


def least_scores(found: Detections, thresholds: Mapping[str, float]) -> np.ndarray:
    """Each detection's threshold, which is 0 for a class that has none."""
    return np.array([thresholds.get(label, 0.0) for label in found.labels.tolist()])


def _best_pairs(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of these pairs, those with the highest sum of gains that use no row or column twice."""
    order = np.argsort(-gains, kind="stable")
    for own, other in ((rows, columns), (columns, rows)):  # mostly, each can have its favourite
        favourites = order[np.unique(own[order], return_index=True)[1]]
        if np.bincount(other[favourites]).max() == 1:
            return rows[favourites], columns[favourites]
    from scipy.sparse import csgraph, csr_matrix

    # The solver must match every row, so each gets a spare column with no gain.
    every, real = np.arange(rows.max() + 1), columns.max() + 1
    places = np.concatenate([rows, every]), np.concatenate([columns, real + every])
    costs = csr_matrix((np.concatenate([2 - gains, np.full(len(every), 2.0)]), places))
    rows, columns = csgraph.min_weight_full_bipartite_matching(costs)
    return rows[columns < real], columns[columns < real]


def _is_as_high(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    ratios = np.maximum(sizes(first)[:, 1], 1) / np.maximum(sizes(second)[:, 1], 1)
    return np.maximum(ratios, 1 / ratios) <= _HEIGHT_RATIO


def _paired_overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union, row by row."""
    extent = np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])
    shared = extent.clip(0).prod(1)
    return shared / np.maximum(sizes(first).prod(1) + sizes(second).prod(1) - shared, _TOUCHING)


def _agreement(predicted: np.ndarray, boxes: np.ndarray) -> float:
    """About the number of boxes that lie where one was predicted."""
    return float(close_pairs(predicted, boxes, iou, _WEAK_OVERLAP)[2].sum())


def _twins(found: Detections, is_free: np.ndarray) -> np.ndarray:
    """True for a detection that only repeats, under another class, one that is likelier or has a track."""
    is_twin = np.zeros(len(found), bool)
    if is_free.any() and len(set(found.labels.tolist())) > 1:
        own, other, _ = close_pairs(found.xyxy, found.xyxy, iou, _TWIN_OVERLAP)
        rank = np.lexsort((-found.scores, is_free)).argsort()
        is_twin[own[(found.labels[own] != found.labels[other]) & (rank[other] < rank[own])]] = True
    return is_twin
