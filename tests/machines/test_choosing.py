"""Choosing settings and features, from Python and from SPECs."""

import numpy as np
import pytest

from detector import DetectorError
from detector.machines import ACC, VCC, GradientSelector, KernelMachine, Tuned
from detector.machines.estimators import machines_of
from detector.machines.specs import make_classifier


def rings(count, seed=0):
    """Only features 1 and 3 matter, and neither does so linearly."""
    x = np.random.default_rng(seed).normal(size=(count, 5))
    return x, np.where(x[:, 1] ** 2 + x[:, 3] ** 2 < 1.4, 1, -1)


@pytest.mark.parametrize("by", ["validation", "cross_validation", "bound"])
@pytest.mark.parametrize("estimator", [KernelMachine(), VCC(members=4)])
def test_tuning_avoids_useless_widths(by, estimator):
    x, y = rings(200)
    tuned = Tuned(estimator, by=by, sigmas=[0.01, 1000, 1.5], costs=[1, 3], folds=3).fit(x, y)
    assert tuned.sigma_ == 1.5 and len(tuned.errors_) == 6
    assert len(tuned.estimator_.margins_) == 200
    assert (tuned.error_bound_ is not None) == (by == "validation")


def test_no_bound_tunes_acc():
    with pytest.raises(DetectorError, match="ACC"):
        Tuned(ACC(), by="bound").fit(*rings(30))


@pytest.mark.parametrize("estimator", [KernelMachine(), KernelMachine("polynomial"), ACC(members=5), Tuned()])
@pytest.mark.parametrize("within", [None, 1.0])
def test_the_selector_finds_the_features_that_matter(estimator, within):
    x, y = rings(200)
    selector = GradientSelector(estimator, count=2, within=within).fit(x, y)
    np.testing.assert_array_equal(selector.transform(x), x[:, [1, 3]])


def test_importances_are_summed_slopes_at_the_support_vectors():
    selector = GradientSelector(VCC([KernelMachine(), KernelMachine("polynomial")])).fit(*rings(60))
    score, vectors = selector.estimator_.decision_function, selector.estimator_.support_vectors_
    slopes = [np.abs(score(vectors + step) - score(vectors - step)).sum() / 2e-5 for step in 1e-5 * np.eye(5)]
    np.testing.assert_allclose(selector.importances_, slopes, rtol=1e-6)


@pytest.mark.parametrize("kernel", ["gaussian", "linear", "inverse_multiquadric", "multiquadric"])
def test_chosen_settings_follow_the_scale_of_the_features(blobs, kernel):
    x, y = blobs()
    small, large = (
        make_classifier("svm", kernel).fit(x * k, y).decision_function(x * k) for k in (1e-3, 1e3)
    )
    np.testing.assert_allclose(small, large, atol=1e-2)


def test_given_settings_are_kept():
    fitted = make_classifier("acc:members=3:c=0.5:subsample=1:loss=square", "gaussian:sigma=2").fit(
        *rings(50)
    )
    ensemble = fitted.estimator_
    assert (ensemble.machine.C, ensemble.machine.loss, ensemble.decision_.kernel.sigma) == (0.5, "square", 2)
    assert np.shape(ensemble.subsamples_) == (3, 50)
    assert pytest.approx(1) == make_classifier("rlsc:lam=0.01").fit(*rings(50)).estimator_.C_


@pytest.mark.parametrize(("count", "positives"), [(2, 1), (40, 1), (40, 2), (2500, 5)])
@pytest.mark.parametrize("name", ["shared", "svm"])
def test_a_rare_class_is_learnt(name, count, positives):
    x, y = np.random.default_rng(0).normal(size=(count, 3)), np.arange(count) < positives
    x[y] += 5
    scores = make_classifier(name).fit(x, y).decision_function(x)
    assert scores[y].min() > scores[~y].max()


@pytest.mark.parametrize(
    ("classifier", "kernel", "machine"),
    [
        (None, None, "SharedKernelMachine"),
        (None, "polynomial", "SharedKernelMachine"),
        ("acc:C=1", None, "SharedKernelMachine"),
        (None, "multiquadric", "KernelMachine"),
        ("vcc:loss=square", None, "KernelMachine"),
    ],
)
def test_the_default_machine_serves_wherever_it_can(classifier, kernel, machine):
    assert type(machines_of(make_classifier(classifier, kernel))[0]).__name__ == machine


@pytest.mark.parametrize(
    ("classifier", "kernel", "message"),
    [
        ("forest", "linear", "choose from shared, svm"),
        ("svm+vcc", "linear", "one name"),
        ("svm:members=3", "linear", "no setting 'members'"),
        ("svm:sigma=3", "gaussian", "go with the kernel"),
        ("svm:C=big", "linear", "C must be"),
        ("vcc:members=2.5", "linear", "whole number"),
        ("rlsc", "multiquadric", "offset='free'"),
        ("vcc:subsample=1.5", "linear", "share up to 1.0"),
        ("vcc:machine=forest", "linear", "must be one of"),
        ("nystroem:centres=0", "gaussian", "centres must be"),
        ("nystroem", "tanh", "positive semidefinite"),
        ("svm", "cubic", "No kernel"),
    ],
)
def test_bad_specs_are_refused_before_fitting(classifier, kernel, message):
    with pytest.raises(DetectorError, match=message):
        make_classifier(classifier, kernel)
