import numpy as np
import pytest
from scipy.stats import binomtest

from detector.comparison.statistics import fixed_rates, measure

Y = np.repeat([1, -1], [200, 600])
ALONE = np.arange(800)


def scores(separation, seed):
    return np.random.default_rng(seed).normal(separation * (Y > 0))


def width(estimate):
    return estimate.high - estimate.low


def test_the_interval_of_the_auc_agrees_with_delongs_variance():
    run = scores(1.2, 0)
    wins = run[Y > 0, None] > run[Y < 0]
    deviation = np.sqrt(wins.mean(1).var() / 200 + wins.mean(0).var() / 600)
    [figures] = measure([run], Y, ALONE)
    assert figures.auc.value == pytest.approx(wins.mean())
    assert width(figures.auc) == pytest.approx(2 * 1.96 * deviation, rel=0.1)


def test_more_crops_of_the_same_images_do_not_narrow_the_interval():
    run = scores(1.2, 0)
    [once] = measure([run], Y, ALONE)
    [repeated] = measure([np.tile(run, 4)], np.tile(Y, 4), np.tile(ALONE, 4))
    assert width(repeated.auc) == pytest.approx(width(once.auc))


def test_pairing_tells_a_small_steady_gap_from_noise():
    run = scores(1.5, 0)
    first, slightly_worse, as_good = measure([run, run - 0.1 * (Y > 0), scores(1.5, 1)], Y, ALONE)
    assert slightly_worse.log_auc.high > first.log_auc.value
    assert first.lead_over(slightly_worse).low > 0
    assert first.lead_over(as_good).low < 0 < first.lead_over(as_good).high
    assert width(first.lead_over(as_good, comparisons=10)) > width(first.lead_over(as_good))


def test_only_rates_that_the_negatives_can_measure_are_reported():
    assert fixed_rates(5) == [0.1]
    assert fixed_rates(23_572) == [0.1, 0.01, 0.001, 0.0001]


@pytest.mark.parametrize(("images", "is_real"), [(1, False), (2, False), (5, False), (6, True)])
def test_a_few_images_prove_no_lead_however_large(images, is_real):
    y, groups = np.repeat([1, -1], 60), np.r_[np.arange(60) % images, 100 + np.arange(60)]
    perfect, wrong = measure([1.0 * y, -1.0 * y], y, groups)
    assert (perfect.lead_over(wrong).low > 0) == is_real
    assert perfect.resampled.p_value(wrong.resampled) == pytest.approx(binomtest(images, images).pvalue)
