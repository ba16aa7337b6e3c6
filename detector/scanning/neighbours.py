"""Finding the boxes that touch, without comparing each with every other."""

from collections.abc import Callable, Iterator

import numpy as np

Overlap = Callable[[np.ndarray, np.ndarray], np.ndarray]

_LARGEST_TABLE = 4096  # pairs that are compared outright
_SMALLEST_GROUP = 16


def _neighbourhoods(boxes: np.ndarray, others: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The indices of each small group of `boxes`, with those of all the `others` that may touch it.

    The groups are the leaves of a k-d tree on the four edges, so large boxes end up apart from small ones.
    """
    pending = [(np.arange(len(boxes)), np.arange(len(others)))]
    while pending:
        group, near = pending.pop()
        if len(group) <= _SMALLEST_GROUP or len(group) * len(near) <= _LARGEST_TABLE:
            yield group, near
            continue
        edges, candidates = boxes[group], others[near]
        for half in np.array_split(group[np.argsort(edges[:, np.ptp(edges, axis=0).argmax()])], 2):
            low, high = boxes[half, :2].min(0), boxes[half, 2:].max(0)
            pending.append((half, near[((candidates[:, :2] < high) & (candidates[:, 2:] > low)).all(1)]))


def neighbours_of_each(boxes: np.ndarray, others: np.ndarray) -> list[np.ndarray]:
    """For each box, the indices of some of the `others`, among which are all that touch it."""
    found = {index: near for group, near in _neighbourhoods(boxes, others) for index in group.tolist()}
    return [found[index] for index in range(len(boxes))]


def close_pairs(
    boxes: np.ndarray, others: np.ndarray, overlap: Overlap, least: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair whose `overlap` is at least `least`: its box's index, the other's, and the overlap."""
    found = []
    for group, near in _neighbourhoods(boxes, others):
        table = overlap(boxes[group], others[near])
        rows, columns = np.nonzero(table >= least)
        found.append((group[rows], near[columns], table[rows, columns]))
    rows, columns, overlaps = map(np.concatenate, zip(*found, strict=True))
    return rows, columns, overlaps
