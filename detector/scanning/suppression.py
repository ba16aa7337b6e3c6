"""Keeping one box for each object."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from detector.base.records import Record, Table, get, get_float
from detector.features.tensors import END, Value, op, positions
from detector.scanning import boxes as geometry
from detector.scanning.candidates import ABSENT, Candidates
from detector.scanning.neighbours import neighbourhoods

VOTING_OVERLAP = 0.55
RIVAL_OVERLAP = 0.6
SAME_OBJECT_OVERLAP = 0.5
DEMOTED_SCORE, DEMOTED_SLOPE, DEMOTED_CEILING = -0.9, 0.3, 1.5
GREEDY_ROUNDS = 6
PAIRS_AT_ONCE = 16_000
_BITS = 1 << np.arange(64, dtype=np.uint64)


@dataclass(frozen=True, eq=False)
class Claims(Table):
    """Boxes and landmarks, each with one class's index and its score for that class."""

    boxes: np.ndarray
    landmarks: np.ndarray
    scores: np.ndarray
    classes: np.ndarray

    @classmethod
    def of(cls, found: Candidates, classes: int, threshold: float, image_size: tuple[int, int]) -> Self:
        """One for each score above the threshold, if its box shows in the image."""
        boxes, scores = geometry.clip(found.boxes, *image_size), found.scores
        passes = (scores > threshold) & (geometry.sizes(boxes) >= 1).all(1, keepdims=True)
        rows, kinds = np.divmod(np.flatnonzero(np.broadcast_to(passes, (len(boxes), classes))), classes)
        return cls(boxes[rows], found.landmarks[rows], scores[rows, kinds % scores.shape[1]], kinds)

    @classmethod
    def in_graph(cls, found: Candidates, classes: int, threshold: float, image_size: Value) -> Self:
        boxes = geometry.clip(found.boxes, *image_size)
        passes = (found.scores > threshold) & ~(geometry.sizes(boxes).min(1, keepdims=True) < 1)
        scores = np.where(passes, found.scores, ABSENT).reshape(-1)
        entries = present(scores)
        rows, kinds = entries / np.array(classes), entries % np.array(classes)
        return cls(boxes[rows], found.landmarks[rows], scores[entries], kinds)


@dataclass(frozen=True)
class Suppression:
    """Close boxes of a class are averaged, and the best stays.

    A box that overlaps a better one more than the class's objects usually do is most often a duplicate,
    but at times a second object. It is demoted: it stays, with a score too low to pass by default.

    Attributes:
        overlap, nesting: how far two objects of one class may overlap; see `suppress`.
        exclusive: no object belongs to two classes, so where they claim one box the less likely are demoted.
    """

    overlap: float = SAME_OBJECT_OVERLAP
    nesting: float = 1.0
    exclusive: bool = False

    def __call__(self, claims: Claims, image_size: tuple[int, int]) -> Claims:
        apart = _apart(claims.classes, image_size[0])
        boxes, scores = claims.boxes + apart, claims.scores.astype(float)
        kept, voted = suppress_and_vote(boxes, scores, max(self.overlap, SAME_OBJECT_OVERLAP))
        scores = _demote(scores[kept], suppress(voted, scores[kept], self.overlap, self.nesting))
        boxes, classes = geometry.clip(voted - apart[kept], *image_size), claims.classes[kept]
        if self.exclusive and classes.any():
            scores = _demote(scores, suppress(boxes, scores, RIVAL_OVERLAP))
        return Claims(boxes, claims.landmarks[kept], scores, classes)

    def to_graph(self, claims: Claims, image_size: Value) -> Claims:
        apart, overlap = _apart(claims.classes, image_size[0]), max(self.overlap, SAME_OBJECT_OVERLAP)
        boxes, scores = claims.boxes + apart, claims.scores
        kept = suppress_in_graph(boxes, scores, overlap)
        table = geometry.iou(boxes[kept], boxes)
        owners = op("ArgMax", (table > overlap).astype(float), axis=0).astype(float)
        owned = (owners == positions(kept)[:, None]).astype(float)
        weights = owned * _votes(np.minimum(scores - scores[kept, None], 0), table)
        voted = weights @ boxes / (weights.sum(1, keepdims=True) + 1e-9)
        scores = _demote_in_graph(voted, scores[kept], self.overlap, self.nesting)
        boxes = geometry.clip(voted - apart[kept], *image_size)
        if self.exclusive:
            scores = _demote_in_graph(boxes, scores, RIVAL_OVERLAP, 1)
        return Claims(boxes, claims.landmarks[kept], scores, claims.classes[kept])

    @classmethod
    def from_record(cls, record: Record) -> Self:
        overlap, nesting = (get_float(record, key, 0, 1) for key in ("overlap", "nesting"))
        return cls(overlap, nesting, get(record, "exclusive", bool))


def suppress(boxes: np.ndarray, scores: np.ndarray, overlap: float, nesting: float = 1.0) -> np.ndarray:
    """Indices, best first, of the boxes that no better kept box suppresses.

    Two boxes clash when their intersection over union exceeds `overlap`, or when more than
    `nesting` of the smaller lies inside the larger. Time grows nearly in proportion to the boxes.
    """
    return _assign(boxes, scores, overlap, nesting)[0]


def suppress_and_vote(boxes: np.ndarray, scores: np.ndarray, overlap: float) -> tuple[np.ndarray, np.ndarray]:
    """Like `suppress`, and also each kept box averaged with the close ones that it suppressed."""
    kept, owners = _assign(boxes, scores, overlap, 1.0)
    others = boxes[owners]
    common = np.hstack([np.maximum(boxes, others)[:, :2], np.minimum(boxes, others)[:, 2:]])
    shared = geometry.areas(common)
    weights = _votes(
        scores - scores[owners], shared / (geometry.areas(boxes) + geometry.areas(others) - shared)
    )
    sums = np.array([np.bincount(owners, weights * edge, len(boxes))[kept] for edge in (*boxes.T, 1)])
    return kept, (sums[:4] / sums[4]).T


def present(scores: Value) -> Value:
    """A graph's indices of the scores that are not ABSENT, and always 0: some operators fail on nothing."""
    return op("NonZero", (scores > ABSENT / 2) | (positions(scores) < 1)).reshape(-1)


def suppress_in_graph(boxes: Value, scores: Value, overlap: float) -> Value:
    return op("NonMaxSuppression", boxes[None], scores[None, None], np.array([END - 1]), [overlap])[:, 2]


def _assign(
    boxes: np.ndarray, scores: np.ndarray, overlap: float, nesting: float
) -> tuple[np.ndarray, np.ndarray]:
    """The kept boxes, best first; and for each box the best kept one that it clashes with, or else itself."""
    owners = np.arange(len(boxes))

    def settle_few(rows: np.ndarray) -> np.ndarray:
        few, kept = np.asfortranarray(boxes[rows]), 0  # a bit for each
        for index, rivals in enumerate((_clash(few, few, overlap, nesting) @ _BITS[: len(few)]).tolist()):
            if rivals := rivals & kept:
                owners[rows[index]] = rows[(rivals & -rivals).bit_length() - 1]
            else:
                kept |= 1 << index
        return rows[owners[rows] == rows]

    def settle(rows: np.ndarray) -> np.ndarray:
        """The best few are settled first, and their winners rule out most of the rest in one step."""
        kept = []
        while len(rows) > len(_BITS):
            count = max(len(rows) // 8, len(_BITS))
            winners, rows = settle(rows[:count]), rows[count:]
            rest, best = boxes[rows], boxes[winners]
            for group, near in neighbourhoods(rest, best, PAIRS_AT_ONCE):
                table = _clash(best[near], np.asfortranarray(rest[group]), overlap, nesting)
                if len(lost := np.flatnonzero(table.any(0))):
                    owners[rows[group[lost]]] = winners[near[table[:, lost].argmax(0)]]
            kept.append(winners)
            rows = rows[owners[rows] == rows]
        return np.concatenate([*kept, settle_few(rows)])

    # Ties do not depend on the order of arrival.
    return settle(np.lexsort((boxes[:, 0], boxes[:, 1], -scores))), owners


def _clash(a: np.ndarray, b: np.ndarray, overlap: float, nesting: float) -> np.ndarray:
    shared, first, second = geometry.shared_areas(a, b), geometry.areas(a)[:, None], geometry.areas(b)
    share = overlap / (1 + overlap)
    clash = shared > share * first + share * second
    return clash | (shared > np.minimum(nesting * first, nesting * second)) if nesting < 1 else clash


def _apart(classes: np.ndarray, width: Value) -> np.ndarray:
    """Shifts that put the classes side by side, so that one pass serves them all."""
    return classes.astype(float)[:, None] * (width + 1) * [1, 0, 1, 0]


def _votes(score_differences: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
    return np.where(overlaps > VOTING_OVERLAP, np.exp(2 * score_differences), 0)


def _demoted(scores: np.ndarray) -> np.ndarray:
    return np.minimum(scores, DEMOTED_SCORE + DEMOTED_SLOPE * np.minimum(scores, DEMOTED_CEILING))


def _demote(scores: np.ndarray, spared: np.ndarray) -> np.ndarray:
    lowered = _demoted(scores)
    lowered[spared] = scores[spared]
    return lowered


def _demote_in_graph(boxes: Value, scores: Value, overlap: float, nesting: float) -> Value:
    """Greedy suppression by matrices: each round settles one more link of any chain of clashing boxes."""
    beaten_by = (_clash(boxes, boxes, overlap, nesting) & (scores > scores[:, None])).astype(float)
    spared = scores > ABSENT / 2
    for _ in range(GREEDY_ROUNDS):
        spared = (beaten_by * spared.astype(float)).sum(1) < 0.5
    return np.where(spared, scores, _demoted(scores))
