"""Finding the boxes that touch, without comparing each with every other."""

from collections.abc import Callable, Iterator

import numpy as np

Overlap = Callable[[np.ndarray, np.ndarray], np.ndarray]

_SMALLEST_GROUP = 16


def neighbourhoods(
    boxes: np.ndarray, others: np.ndarray, pairs: int = 4096
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The indices of each small group of `boxes`, with those of all the `others` that may touch it.

    The groups are the leaves of a k-d tree on the four edges, so large boxes end up apart from small ones.
    A group is not split further once it makes so few `pairs`.
    """
    edges, other_edges = np.ascontiguousarray(boxes.T), np.ascontiguousarray(others.T)
    pending = [(np.arange(len(boxes)), np.arange(len(others)))]
    while pending:
        group, near = pending.pop()
        if len(group) <= _SMALLEST_GROUP or len(group) * len(near) <= pairs:
            yield group, near
            continue
        own, (left, top, right, bottom) = edges.take(group, 1), other_edges.take(near, 1)
        order = np.argpartition(own[np.ptp(own, axis=1).argmax()], len(group) // 2)
        for half in (order[: len(group) // 2], order[len(group) // 2 :]):
            part = own.take(half, 1)
            low, high = part[:2].min(1), part[2:].max(1)
            touches = (left < high[0]) & (top < high[1]) & (right > low[0]) & (bottom > low[1])
            pending.append((group[half], near[touches]))


def neighbours_of_each(boxes: np.ndarray, others: np.ndarray) -> list[np.ndarray]:
    """For each box, the indices of some of the `others`, among which are all that touch it."""
    found = {index: near for group, near in neighbourhoods(boxes, others) for index in group.tolist()}
    return [found[index] for index in range(len(boxes))]


def close_pairs(
    boxes: np.ndarray, others: np.ndarray, overlap: Overlap, least: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair whose `overlap` is at least `least`: its box's index, the other's, and the overlap."""
    found = []
    for group, near in neighbourhoods(boxes, others):
        table = overlap(boxes[group], others[near])
        rows, columns = np.nonzero(table >= least)
        found.append((group[rows], near[columns], table[rows, columns]))
    rows, columns, overlaps = map(np.concatenate, zip(*found, strict=True))
    return rows, columns, overlaps
