import numpy as np
import pytest

from detector.evaluation.curves import Curve
from detector.evaluation.matching import match


def squares(*lefts):
    return np.array([[left, 0, left + 10, 10] for left in lefts], float).reshape(-1, 4)


def test_the_best_score_takes_the_object_and_the_next_takes_its_neighbour():
    matches = match(squares(1, 0, 0, 50), np.array([0.5, 0.9, 0.2, 0.7]), squares(0, 3, 80))
    assert matches.taken.tolist() == [1, 0, -1, -1]
    assert matches.object_scores().tolist() == [0.9, 0.5, -np.inf]


def test_an_ignore_box_excuses_any_number_but_takes_no_hit():
    matches = match(squares(0, 20, 30, 96), np.ones(4), squares(0), np.array([[0, 0, 100, 100.0]]))
    assert matches.excused.tolist() == [False, True, True, False]
    assert matches.false_alarms.tolist() == [False, False, False, True]


def test_a_crowded_image_is_matched_across_blocks():
    objects = squares(*range(0, 8000, 20))
    matches = match(np.vstack([objects, objects]), np.linspace(0, 1, 800), objects)
    assert matches.taken.tolist() == [-1] * 400 + list(range(400))


def test_figures_worked_by_hand():
    """Right, wrong, right, wrong, with four objects in ten images."""
    nothing = match(squares(), np.zeros(0), squares())
    curve = Curve(
        [match(squares(0, 200, 20, 300), np.array([0.9, 0.8, 0.7, 0.6]), squares(0, 20, 40, 60))]
        + [nothing] * 9
    )
    assert curve.average_precision() == pytest.approx((1 + 2 / 3) / 4)
    assert curve.precision_recall_at(0.7) == (2 / 3, 0.5)
    assert curve.counts_at(0.95) == (0, 0)
    assert curve.best_threshold() == 0.7
    assert curve.recall_at_equal_error() == 0.5
    assert curve.log_average_miss_rate() == pytest.approx((0.75**4 * 0.5**5) ** (1 / 9))


def test_equal_scores_count_together_whatever_their_order():
    for found in (squares(0, 50), squares(50, 0)):
        assert Curve([match(found, np.ones(2), squares(0))]).average_precision() == 0.5


def test_no_detections():
    curve = Curve([match(squares(), np.zeros(0), squares(0))])
    assert (curve.average_precision(), curve.coco_average_precision(), curve.best_threshold()) == (0, 0, None)
    assert curve.log_average_miss_rate() == 1
