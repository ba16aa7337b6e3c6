"""Counting tracks that cross lines, and that enter and leave zones.

An object is where the centre of its box is. It has changed sides only once it is a tenth of its size past
the edge, so that one which stands on a line is not counted again and again. The event then gets the
time of the frame in which it passed the edge itself.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from detector.tracking.association import MEMORY_SECONDS

Point = tuple[float, float]

_MARGIN = 0.1


class Sighting(NamedTuple):
    """A tracked box in one frame: its centre, and the shorter of its sides."""

    frame: int
    time: float
    track: int
    label: str
    centre: Point
    size: float


class Event(NamedTuple):
    """`kind` is cross, enter or exit. Only an exit has `seconds`, the time spent inside."""

    at: Sighting
    region: str
    kind: str
    direction: str
    seconds: float | None = None


@dataclass(frozen=True)
class Line:
    name: str
    start: Point
    end: Point

    def depth(self, point: Point) -> float:
        """The distance from the endless line, positive to the right of it or below it."""
        (x, y), (across, down) = self.start, self._span
        distance = ((point[0] - x) * down - (point[1] - y) * across) / math.hypot(across, down)
        return distance * math.copysign(1, down if abs(down) >= abs(across) else -across)

    @property
    def directions(self) -> tuple[str, str]:
        """As seen in the picture, whichever end was given first."""
        return ("left", "right") if abs(self._span[1]) >= abs(self._span[0]) else ("up", "down")

    def is_met(self, before: Point, after: Point) -> bool:
        """Whether a step from one side to the other passes between the ends."""
        share = self.depth(before) / (self.depth(before) - self.depth(after))
        point = (before[0] + share * (after[0] - before[0]), before[1] + share * (after[1] - before[1]))
        return _distance(point, self.start, self.end) < 1e-6

    @property
    def _span(self) -> Point:
        return self.end[0] - self.start[0], self.end[1] - self.start[1]


@dataclass(frozen=True)
class Zone:
    name: str
    corners: tuple[Point, ...]

    def depth(self, point: Point) -> float:
        """The distance from the outline, positive inside."""
        x, y = point
        edges = list(pairwise([*self.corners, self.corners[0]]))
        crossings = sum(
            (y1 > y) != (y2 > y) and x < x1 + (y - y1) / (y2 - y1) * (x2 - x1) for (x1, y1), (x2, y2) in edges
        )
        return min(_distance(point, *edge) for edge in edges) * (1 if crossings % 2 else -1)


def _distance(point: Point, start: Point, end: Point) -> float:
    span, offset = complex(*end) - complex(*start), complex(*point) - complex(*start)
    along = min(max((offset / span).real, 0), 1) if span else 0
    return abs(offset - along * span)


@dataclass
class _Side:
    """Where one track stands with one region.

    Attributes:
        since: its first sighting on this side.
        passed: the sightings before and after it passed the edge, if it has and is not yet clear of it.
    """

    is_positive: bool
    since: Sighting
    passed: tuple[Sighting, Sighting] | None = None


@dataclass
class EventFinder:
    """For one video, whose frames it is given in order."""

    regions: Sequence[Line | Zone]
    _tracks: dict[int, tuple[Sighting, list[_Side]]] = field(default_factory=dict)

    def add(self, time: float, sightings: Sequence[Sighting]) -> list[Event]:
        events: list[Event] = []
        for now in sightings:
            if now.track in self._tracks:
                before, sides = self._tracks[now.track]
                for region, side in zip(self.regions, sides, strict=True):
                    events += _step(region, side, before, now)
            else:
                sides = [_Side(region.depth(now.centre) > 0, now) for region in self.regions]
                events += [Event(now, zone.name, "enter", "appeared") for zone, _ in self._inside(sides)]
            self._tracks[now.track] = now, sides
        return events + self.end(time - MEMORY_SECONDS)

    def end(self, before: float = math.inf) -> list[Event]:
        """Close the tracks that were last seen before this time. Those inside a zone leave it."""
        ended = [
            self._tracks.pop(track) for track, (last, _) in list(self._tracks.items()) if last.time < before
        ]
        return [
            Event(last, zone.name, "exit", "vanished", last.time - side.since.time)
            for last, sides in ended
            for zone, side in self._inside(sides)
        ]

    def _inside(self, sides: list[_Side]) -> Iterator[tuple[Zone, _Side]]:
        for region, side in zip(self.regions, sides, strict=True):
            if isinstance(region, Zone) and side.is_positive:
                yield region, side


def _step(region: Line | Zone, side: _Side, before: Sighting, now: Sighting) -> Iterator[Event]:
    depth = region.depth(now.centre)
    if (depth > 0) == side.is_positive:
        side.passed = None
        return
    last, first = side.passed = side.passed or (before, now)
    if abs(depth) < _MARGIN * now.size:
        return
    if isinstance(region, Line):
        if region.is_met(last.centre, first.centre):
            yield Event(first, region.name, "cross", region.directions[depth > 0])
    elif depth > 0:
        yield Event(first, region.name, "enter", "in")
    else:
        yield Event(first, region.name, "exit", "out", first.time - side.since.time)
    side.is_positive, side.since, side.passed = depth > 0, first, None
