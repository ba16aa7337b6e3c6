import numpy as np
import pytest

from detector.scanning import boxes as geometry
from detector.scanning.suppression import suppress, suppress_and_vote


def plain_suppression(boxes, scores, overlap, nesting):
    inside = geometry.covered(boxes, boxes)
    clash = (geometry.iou(boxes, boxes) > overlap) | (np.maximum(inside, inside.T) > nesting + 1e-12)
    kept = []
    for index in np.argsort(-scores):
        if not clash[index, kept].any():
            kept.append(index)
    return kept


@pytest.mark.parametrize("count", [0, 1, 60, 900])
@pytest.mark.parametrize("nesting", [0.6, 1.0])
def test_suppression_equals_the_plain_quadratic_one(count, nesting):
    random = np.random.default_rng(count)
    boxes = geometry.around(random.uniform(-50, 400, (count, 2)), np.exp(random.normal(3.2, 0.7, (count, 2))))
    scores = random.random(count)
    assert suppress(boxes, scores, 0.3, nesting).tolist() == plain_suppression(boxes, scores, 0.3, nesting)


def test_a_large_crowd_is_kept_whole():
    centres = np.stack(np.meshgrid(np.arange(250.0), np.arange(200.0)), -1).reshape(-1, 2) * 30
    boxes = geometry.around(np.vstack([centres, centres + 1]), np.array([24, 24]))
    kept = suppress(boxes, np.repeat([1.0, 0.5], len(centres)), 0.3)
    assert sorted(kept) == list(range(50_000))


def test_close_boxes_vote_by_their_scores():
    boxes = np.array([[0, 0, 20, 20], [3, 0, 23, 20], [9, 0, 29, 20]], float)
    kept, voted = suppress_and_vote(boxes, np.array([1, 1 - np.log(2) / 2, 0.9]), 0.3)
    assert kept.tolist() == [0]
    np.testing.assert_allclose(voted, [[1, 0, 21, 20]])  # the second has half the say; the third is too far


def test_move_undoes_steps_between():
    boxes, targets = np.array([[10.0, 20, 50, 80]]), np.array([[14.0, 11, 70, 75]])
    np.testing.assert_allclose(geometry.move(boxes, geometry.steps_between(boxes, targets)), targets)
