import numpy as np
import pytest
from sklearn import metrics

from detector import DetectorError
from detector.evaluation.roc import roc_curve


@pytest.mark.parametrize("distinct_scores", [1, 2, 7, 10**9])
@pytest.mark.parametrize("seed", range(3))
def test_the_curve_and_its_measures_match_scikit_learn_ties_included(distinct_scores, seed):
    random = np.random.default_rng(seed)
    y = np.where(np.arange(340) < 40, 1, -1)
    scores = np.floor(distinct_scores * random.random(340) ** np.where(y > 0, 0.4, 1))
    roc = roc_curve(scores, y)
    rates, detected, _ = metrics.roc_curve(y, scores, drop_intermediate=False)

    assert roc.auc() == pytest.approx(metrics.roc_auc_score(y, scores))
    ours = set(zip(roc.false_positive_rates, roc.detection_rates, strict=True))
    assert ours <= set(zip(rates, detected, strict=True))
    for rate in [0, 0.001, 0.05, 0.1, 1, *rates]:
        assert roc.detection_rate(rate) == detected[rates <= rate].max()
    sampled = [detected[rates <= rate].max() for rate in np.logspace(-2, 0, 2000)]
    assert roc.log_auc(0.01) == pytest.approx(np.mean(sampled), abs=1e-3)


@pytest.mark.parametrize(("scores", "y"), [([1, 2], [1, 1]), ([1, 2], [-1, -1]), ([1, np.nan], [1, -1])])
def test_a_curve_needs_both_classes_and_real_scores(scores, y):
    with pytest.raises(DetectorError, match="ROC curve needs"):
        roc_curve(np.array(scores), np.array(y))
