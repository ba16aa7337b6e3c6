"""Boxes and their suppression as a graph. It mirrors scanning/boxes.py and scanning/suppression.py."""

import numpy as np

from detector.export.tensors import END, Tensor, join
from detector.scanning import suppression
from detector.scanning.boxes import LARGEST_STEP

ABSENT = -10.0
"""The score of a row that only keeps a tensor from being empty, or that a later step drops."""

GREEDY_ROUNDS = 4


def sizes(boxes: Tensor) -> Tensor:
    return boxes.columns(2, 4) - boxes.columns(0, 2)


def centres(boxes: Tensor) -> Tensor:
    return (boxes.columns(0, 2) + boxes.columns(2, 4)) / 2


def around(centre: Tensor, size: Tensor) -> Tensor:
    return join([centre - size / 2, centre + size / 2], 1)


def move(boxes: Tensor, steps: Tensor) -> Tensor:
    size, steps = sizes(boxes), steps.op("Clip", -LARGEST_STEP, LARGEST_STEP)
    return around(centres(boxes) + steps.columns(0, 2) * size, size * steps.columns(2).op("Exp"))


def clip(boxes: Tensor, extent: Tensor) -> Tensor:
    return boxes.op("Max", 0).op("Min", join([extent, extent], 0))


def present(scores: Tensor) -> Tensor:
    """The indices of the scores that are not ABSENT, and always 0, since some operators fail on nothing."""
    return ((scores > ABSENT / 2) | (scores.positions() < 1)).op("NonZero").reshape(-1)


def suppress(boxes: Tensor, scores: Tensor, overlap: float) -> Tensor:
    """The indices of the kept boxes, best first."""
    chosen = boxes.expand_dims(0).op(
        "NonMaxSuppression", scores.expand_dims(0, 1), np.array([END - 1]), [overlap]
    )
    return chosen.take(np.array(2), axis=1)


def _overlaps(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """For each pair, the shared area over the union, and over the smaller box."""
    low = a.columns(0, 2).expand_dims(1).op("Max", b.columns(0, 2))
    extent = (a.columns(2, 4).expand_dims(1).op("Min", b.columns(2, 4)) - low).op("Relu")
    shared = extent.op("ReduceProd", np.array([2]), keepdims=0)
    first, second = sizes(a).reduce("Prod"), sizes(b).reduce("Prod").reshape(1, -1)
    return shared / (first + second - shared + 1e-9), shared / (first.op("Min", second) + 1e-9)


def vote(kept: Tensor, boxes: Tensor, scores: Tensor, overlap: float) -> Tensor:
    """Each kept box, averaged with the close ones that it suppressed."""
    table = _overlaps(boxes.take(kept), boxes)[0]
    owners = (table > overlap).floats().op("ArgMax", axis=0).floats()
    owned = owners.op("Equal", kept.positions().expand_dims(1)) & (table > suppression.VOTING_OVERLAP)
    weights = ((scores - scores.take(kept).expand_dims(1)).op("Min", 0) * 2).op("Exp") * owned.floats()
    return weights @ boxes / (weights.reduce("Sum") + 1e-9)


def demote_crowded(boxes: Tensor, scores: Tensor, overlap: float, nesting: float) -> Tensor:
    """Greedy suppression by matrices: each round settles one more link of any chain of clashing boxes."""
    union, smaller = _overlaps(boxes, boxes)
    clash = (union > overlap) | (smaller > nesting) if nesting < 1 else union > overlap
    beaten_by = (clash & (scores > scores.expand_dims(1))).floats()
    spared = scores > ABSENT / 2
    for _ in range(GREEDY_ROUNDS):
        spared = (beaten_by * spared.floats()).reduce("Sum").reshape(-1) < 0.5
    lowered = (
        scores.op("Min", suppression.DEMOTED_CEILING) * suppression.DEMOTED_SLOPE + suppression.DEMOTED_SCORE
    )
    return spared.op("Where", scores, scores.op("Min", lowered))
