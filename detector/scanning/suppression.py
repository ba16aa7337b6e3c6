"""Keeping one box for each object."""

import numpy as np

from detector.base.compiling import compiled

VOTING_OVERLAP = 0.55
RIVAL_OVERLAP = 0.6
SAME_OBJECT_OVERLAP = 0.5
DEMOTED_SCORE, DEMOTED_SLOPE, DEMOTED_CEILING = -0.9, 0.3, 1.5


def suppress(boxes: np.ndarray, scores: np.ndarray, overlap: float, nesting: float = 1.0) -> np.ndarray:
    """Indices, best first, of the boxes that no better kept box suppresses.

    Two boxes clash when their intersection over union exceeds `overlap`, or when more than
    `nesting` of the smaller lies inside the larger. Time grows in proportion to the boxes.
    """
    order, owners, _ = _assign(boxes, scores, overlap, nesting)
    return order[owners == np.arange(len(order))]


def suppress_and_vote(boxes: np.ndarray, scores: np.ndarray, overlap: float) -> tuple[np.ndarray, np.ndarray]:
    """Like `suppress`, and also each kept box averaged with the close ones that it suppressed."""
    order, owners, overlaps = _assign(boxes, scores, overlap, 1.0)
    boxes, scores = boxes[order], scores[order]
    weights = np.exp(2 * (scores - scores[owners])) * (overlaps > VOTING_OVERLAP)
    sums = np.zeros((len(boxes), 5))
    np.add.at(sums, owners, np.column_stack([boxes * weights[:, None], weights]))
    kept = owners == np.arange(len(order))
    return order[kept], sums[kept, :4] / sums[kept, 4:]


def keep_best(
    boxes: np.ndarray, scores: np.ndarray, overlap: float, nesting: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The indices, voted boxes and scores of one box for each object.

    A box that overlaps a better one more than the class's objects usually do is most often a
    duplicate, but at times a second object. It stays, with a score too low to pass by default.
    """
    kept, voted = suppress_and_vote(boxes, scores, max(overlap, SAME_OBJECT_OVERLAP))
    return kept, voted, demote(scores[kept], suppress(voted, scores[kept], overlap, nesting))


def demote(scores: np.ndarray, spared: np.ndarray) -> np.ndarray:
    """The scores, lowered to where false alarms usually lie, except those at these indices."""
    demoted = np.minimum(scores, DEMOTED_SCORE + DEMOTED_SLOPE * np.minimum(scores, DEMOTED_CEILING))
    demoted[spared] = scores[spared]
    return demoted


def _assign(
    boxes: np.ndarray, scores: np.ndarray, overlap: float, nesting: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    order = np.lexsort((boxes[:, 0], boxes[:, 1], -scores))  # ties do not depend on the order of arrival
    ranked = np.ascontiguousarray(boxes[order], np.float64)
    if len(ranked) < 200:
        squares = np.zeros((len(ranked), 4), np.int64)
    else:
        low, high = ranked[:, :2].min(0), ranked[:, 2:].max(0)
        mean_area = (ranked[:, 2:] - ranked[:, :2]).prod(1).mean()
        side = max(
            np.sqrt(max(mean_area, (high - low).prod() / len(ranked))), (high - low).max() / 4096, 1e-6
        )
        squares = np.maximum((ranked - np.tile(low, 2)) // side, 0).astype(np.int64)
    owners, overlaps = _greedy(ranked, squares, float(overlap), float(nesting))
    return order, owners, overlaps


@compiled
def _greedy(
    boxes: np.ndarray, squares: np.ndarray, overlap: float, nesting: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each box's owner and its overlap with it. Kept boxes are listed in each grid square that they touch."""
    rows, columns, capacity = 1, 1, 0
    for i in range(len(boxes)):
        rows, columns = max(rows, squares[i, 3] + 1), max(columns, squares[i, 2] + 1)
        capacity += max(squares[i, 3] - squares[i, 1] + 1, 0) * max(squares[i, 2] - squares[i, 0] + 1, 0)
    newest = np.full((rows, columns), -1)
    listed, earlier, used = np.empty(capacity, np.int64), np.empty(capacity, np.int64), 0
    owners, overlaps = np.arange(len(boxes)), np.ones(len(boxes))
    for i in range(len(boxes)):
        area = (boxes[i, 2] - boxes[i, 0]) * (boxes[i, 3] - boxes[i, 1])
        for row in range(squares[i, 1], squares[i, 3] + 1):
            for column in range(squares[i, 0], squares[i, 2] + 1):
                entry = newest[row, column]
                while entry >= 0:
                    j, entry = listed[entry], earlier[entry]
                    width = min(boxes[i, 2], boxes[j, 2]) - max(boxes[i, 0], boxes[j, 0])
                    height = min(boxes[i, 3], boxes[j, 3]) - max(boxes[i, 1], boxes[j, 1])
                    if width > 0 and height > 0 and j < owners[i]:
                        shared, other = (
                            width * height,
                            (boxes[j, 2] - boxes[j, 0]) * (boxes[j, 3] - boxes[j, 1]),
                        )
                        ratio = shared / (area + other - shared)
                        if ratio > overlap or (nesting < 1 and shared > nesting * min(area, other)):
                            owners[i], overlaps[i] = j, ratio
        if owners[i] == i:
            for row in range(squares[i, 1], squares[i, 3] + 1):
                for column in range(squares[i, 0], squares[i, 2] + 1):
                    listed[used], earlier[used] = i, newest[row, column]
                    newest[row, column] = used
                    used += 1
    return owners, overlaps
