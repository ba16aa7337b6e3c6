"""Counting tracks that cross lines, and that enter and leave zones.

An object has changed sides only once it is a tenth of its size past the edge, so that one which stands on
a line is not counted again and again. The event then gets the time at which it passed the edge itself.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from detector.base.errors import InvalidValueError
from detector.scanning.detections import Detections
from detector.tracking.association import MEMORY_SECONDS
from detector.tracking.outlines import Edge, Point, distance, edges_of, is_in_view, is_inside
from detector.tracking.tracker import USUAL_RATE

_MARGIN = 0.1
_FURTHEST = 1e6
_INSET = 0.5  # pixels; feet at the picture's edge are inside a zone that reaches it


class Event(NamedTuple):
    """`kind` is cross, enter or exit. Only an exit has `seconds`, the time spent inside."""

    frame: int
    time: float
    track: int
    label: str
    kind: str
    direction: str
    seconds: float | None = None


class _Sighting(NamedTuple):
    frame: int
    time: float
    track: int
    label: str
    point: Point

    def event(self, kind: str, direction: str, seconds: float | None = None) -> Event:
        return Event(self.frame, self.time, self.track, self.label, kind, direction, seconds)


@dataclass
class _Side:
    """Where one track stands.

    Attributes:
        since: its first sighting on this side.
        passed: the sightings before and after it passed the edge, if it has and is not yet clear of it.
    """

    is_positive: bool
    since: _Sighting
    last: _Sighting
    passed: tuple[_Sighting, _Sighting] | None = None


class Region:
    """What lines and zones share."""

    def __init__(self, points: Sequence[Sequence[float]], name: str, feet: bool) -> None:
        try:
            self._given = np.array(points, float).reshape(len(points), 2)
        except (TypeError, ValueError):
            raise InvalidValueError(f"The points of {name} must be pairs of x and y, not {points}.") from None
        if not (np.abs(self._given) <= _FURTHEST).all():
            raise InvalidValueError(f"The points of {name} must be pixels or fractions, not {points}.")
        self.name, self.feet = name, feet
        self.counts: Counter[str] = Counter()
        self._sides: dict[int, _Side] = {}
        self._frame = -1
        self._size: tuple[int, ...] | None = None
        self._edges: list[Edge] = []

    def points(self, width: int, height: int) -> list[Point]:
        """Its points in the pixels of a frame. One that no object in that frame could meet is refused."""
        is_fraction = ((self._given >= 0) & (self._given <= 1)).all()
        points = [(x, y) for x, y in (self._given * ((width, height) if is_fraction else 1)).tolist()]
        if not (
            any(is_in_view(edge, width, height) for edge in edges_of(points))
            or is_inside((width / 2, height / 2), edges_of(points))
        ):
            raise InvalidValueError(
                f"The picture has {width}×{height} pixels, and {self.name} lies outside it."
            )
        return points

    def update(
        self,
        detections: Detections,
        image: np.ndarray | tuple[int, int],
        time: float | None = None,
        frame: int | None = None,
    ) -> list[Event]:
        """Take the next frame's tracked detections, and give what has happened.

        Args:
            image: the frame, or only its width and height.
            time, frame: the frame's seconds and number. By default frames are counted, at 25 a second.
        """
        if detections.tracks is None and len(detections):
            raise InvalidValueError(
                f"Give {self.name} the detections that Tracker.update returns, which have ids."
            )
        width, height = size = image.shape[1::-1] if isinstance(image, np.ndarray) else image
        if size != self._size:
            self._size, self._edges = size, edges_of(self.points(width, height))
        self._frame = self._frame + 1 if frame is None else frame
        time = self._frame / USUAL_RATE if time is None else time
        events: list[Event] = []
        tracks = [] if detections.tracks is None else detections.tracks.tolist()
        for track, label, box in zip(
            tracks, detections.labels.tolist(), detections.xyxy.tolist(), strict=True
        ):
            left, top, right, bottom = box
            point = (left + right) / 2, min(bottom, height - _INSET) if self.feet else (top + bottom) / 2
            if track >= 0:
                now = _Sighting(self._frame, time, track, label, point)
                events += self._step(now, _MARGIN * min(right - left, bottom - top))
        self.counts.update(event.direction if event.kind == "cross" else event.kind for event in events)
        return events + self.end(time - MEMORY_SECONDS)

    def end(self, before: float = math.inf) -> list[Event]:
        """Close the tracks that were last seen before this time, and by default all, as when a video ends."""
        ended = [
            self._sides.pop(track) for track, side in list(self._sides.items()) if side.last.time < before
        ]
        events = [event for side in ended for event in self._vanish(side)]
        self.counts.update(event.kind for event in events)
        return events

    def _step(self, now: _Sighting, margin: float) -> Iterator[Event]:
        depth = self._depth(now.point)
        if (side := self._sides.get(now.track)) is None:
            self._sides[now.track] = side = _Side(depth > 0, now, now)
            yield from self._appear(side)
        before, side.last = side.last, now
        if (depth > 0) == side.is_positive:
            side.passed = None
            return
        last, first = side.passed = side.passed or (before, now)
        if abs(depth) >= margin:
            yield from self._pass(side, last, first)
            side.is_positive, side.since, side.passed = depth > 0, first, None

    def _depth(self, point: Point) -> float:
        """The distance from the edge, with a sign for the side."""
        raise NotImplementedError

    def _pass(self, side: _Side, last: _Sighting, first: _Sighting) -> list[Event]:
        """`last` is on the old side, and `first` on the new."""
        raise NotImplementedError

    def _appear(self, side: _Side) -> list[Event]:
        return []

    def _vanish(self, side: _Side) -> list[Event]:
        return []


class Line(Region):
    """Counts the tracks that cross a line between its two ends.

    Args:
        start, end: x and y in pixels, or in fractions of the frame if all four are from 0 to 1.
        feet: an object is at the middle of its box's bottom edge, and not at its centre.

    Attributes:
        counts: the crossings so far by direction, as seen in the picture: left and right, or up and down.
    """

    def __init__(
        self, start: Sequence[float], end: Sequence[float], name: str = "the line", feet: bool = False
    ) -> None:
        super().__init__([start, end], name, feet)
        if (self._given[0] == self._given[1]).all():
            raise InvalidValueError(f"The ends of {name} must be two different points.")

    def _depth(self, point: Point) -> float:
        """Positive to the right of the endless line, or below it."""
        (x, y), (across, down) = self._edges[0][0], self._span()
        side = ((point[0] - x) * down - (point[1] - y) * across) / math.hypot(across, down)
        return side * math.copysign(1, down if abs(down) >= abs(across) else -across)

    def _pass(self, side: _Side, last: _Sighting, first: _Sighting) -> list[Event]:
        (x1, y1), (x2, y2), (across, down) = last.point, first.point, self._span()
        share = self._depth(last.point) / (self._depth(last.point) - self._depth(first.point))
        is_met = distance((x1 + share * (x2 - x1), y1 + share * (y2 - y1)), self._edges[0]) < 1e-6
        directions = ("right", "left") if abs(down) >= abs(across) else ("down", "up")
        return [first.event("cross", directions[side.is_positive])] if is_met else []

    def _span(self) -> Point:
        start, end = self._edges[0]
        return end[0] - start[0], end[1] - start[1]


class Zone(Region):
    """Counts the tracks that enter and leave a polygon, and times their stays.

    Args:
        corners: x and y of each in pixels, or in fractions of the frame if all are from 0 to 1.
        feet: an object is at the middle of its box's bottom edge, and not at its centre.

    Attributes:
        counts: how many have come to `enter` and to `exit` so far.
    """

    def __init__(
        self, corners: Sequence[Sequence[float]], name: str = "the zone", feet: bool = False
    ) -> None:
        super().__init__(corners, name, feet)
        if len(corners) < 3 or np.linalg.matrix_rank(self._given - self._given[0], 1e-6) < 2:
            raise InvalidValueError(
                f"Give {name} three or more corners that are not in one line, or it has no area."
            )

    @property
    def inside(self) -> dict[int, float]:
        """The ids of those who are inside, each with the seconds of its stay so far."""
        return {
            track: side.last.time - side.since.time for track, side in self._sides.items() if side.is_positive
        }

    def _depth(self, point: Point) -> float:
        """Positive inside. Nothing can be on the other side of an edge that is out of view."""
        width, height = self._size or (0, 0)
        gaps = (distance(point, edge) for edge in self._edges if is_in_view(edge, width, height))
        return min(gaps, default=math.inf) * (1 if is_inside(point, self._edges) else -1)

    def _pass(self, side: _Side, last: _Sighting, first: _Sighting) -> list[Event]:
        return [
            first.event("exit", "out", first.time - side.since.time)
            if side.is_positive
            else first.event("enter", "in")
        ]

    def _appear(self, side: _Side) -> list[Event]:
        return [side.last.event("enter", "appeared")] if side.is_positive else []

    def _vanish(self, side: _Side) -> list[Event]:
        return (
            [side.last.event("exit", "vanished", side.last.time - side.since.time)]
            if side.is_positive
            else []
        )
