"""Geometry of lines and polygons."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

Point = tuple[float, float]
Edge = tuple[Point, Point]


def edges_of(corners: Sequence[Point]) -> list[Edge]:
    """All the way round, so a line has two."""
    return list(pairwise([*corners, corners[0]]))


def distance(point: Point, edge: Edge) -> float:
    span, offset = complex(*edge[1]) - complex(*edge[0]), complex(*point) - complex(*edge[0])
    along = min(max((offset / span).real, 0), 1) if span else 0
    return abs(offset - along * span)


def is_inside(point: Point, edges: Sequence[Edge]) -> bool:
    x, y = point
    crossed = (
        (y1 > y) != (y2 > y) and x < x1 + (y - y1) / (y2 - y1) * (x2 - x1) for (x1, y1), (x2, y2) in edges
    )
    return sum(crossed) % 2 == 1


@lru_cache(1024)
def is_in_view(edge: Edge, width: int, height: int) -> bool:
    """Whether a part of it is within the picture, and not only on its border."""
    first, last = 0.0, 1.0
    for start, stop, size in zip(*edge, (width, height), strict=True):
        if start != stop:
            low, high = sorted((-start / (stop - start), (size - start) / (stop - start)))
            first, last = max(first, low), min(last, high)
        elif not 0 < start < size:
            return False
    return first < last
