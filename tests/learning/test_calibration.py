"""From scores to probabilities and a default threshold."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from detector.evaluation.curves import Curve
from detector.evaluation.matching import match
from detector.learning.calibration import choose_threshold, fit_logistic
from detector.scanning.component import Calibration

BOX = np.array([[0.0, 0, 10, 10]])


def image(score, right):
    """One detection, and an object that it hits or none at all."""
    return match(BOX, np.array([score]), BOX[: int(right)])


@pytest.fixture(scope="module")
def drawn():
    random = np.random.default_rng(0)
    scores = random.normal(0, 1, 3000)
    hits = random.random(3000) < expit(1.5 * scores - 1)
    return scores, hits, [image(*pair) for pair in zip(scores, hits, strict=True)]


def test_the_curve_is_that_of_logistic_regression(drawn):
    scores, hits, matches = drawn
    ours, peer = fit_logistic(matches), LogisticRegression(C=1e6).fit(scores[:, None], hits)
    np.testing.assert_allclose(
        [ours.slope, ours.offset], [peer.coef_.item(), peer.intercept_.item()], atol=0.01
    )
    confident = (ours(scores) > 0.6) & (ours(scores) < 0.8)
    assert hits[confident].mean() == pytest.approx(0.7, abs=0.06)


def test_a_few_separable_detections_do_not_give_certainty():
    calibration = fit_logistic([image(0.5, True), image(-0.5, False)])
    assert 0.7 < calibration(np.array(0.5)) < 0.9


def test_a_weak_class_gets_a_threshold_that_finds_something():
    hits = np.random.default_rng(0).random(400) < np.linspace(0.02, 0.2, 400)
    matches = [image(score, hit) for score, hit in zip(np.linspace(-1, 0, 400), hits, strict=True)]
    calibration = fit_logistic(matches)
    assert choose_threshold(Curve(matches), calibration, []) < calibration(np.array(-0.2)) < 0.25


def test_the_threshold_is_near_the_best_f1_and_rises_until_backgrounds_are_quiet(drawn):
    scores, hits, matches = drawn
    curve, truth = Curve(matches), Calibration(1.5, -1)

    def f1(threshold):
        passed = truth(scores) >= threshold
        return 2 * (passed & hits).sum() / (passed.sum() + hits.sum())

    assert f1(choose_threshold(curve, truth, [])) > max(map(f1, np.linspace(0, 1, 101))) - 0.01
    alarms = np.linspace(-1, 1.5, 60)
    raised = choose_threshold(curve, truth, [image(score, False) for score in alarms])
    assert (truth(alarms) > raised + 0.005).sum() == 2  # one background in thirty
