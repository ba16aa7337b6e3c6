import itertools

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC, LinearSVC

from detector import DetectorError
from detector.machines import KernelMachine, make_kernel
from detector.machines.estimators import IndefiniteKernelWarning
from detector.machines.machine import LOSSES, OFFSETS

every_variant = pytest.mark.parametrize(("loss", "offset"), list(itertools.product(LOSSES, OFFSETS)))


def assert_same_outputs(first, second, x, tolerance=1e-3):
    np.testing.assert_allclose(first.decision_function(x), second.decision_function(x), atol=tolerance)


@pytest.mark.parametrize("count", [80, 900])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"sigma": 2, "C": 10}, {"gamma": 1 / 8, "C": 10}),
        ({"kernel": "linear"}, {"kernel": "linear"}),
        (
            {"kernel": "polynomial", "C": 0.1},
            {"kernel": "poly", "degree": 2, "gamma": 1, "coef0": 1, "C": 0.1},
        ),
        ({"sigma": 1, "class_weight": "balanced"}, {"gamma": 0.5, "class_weight": "balanced"}),
    ],
)
def test_agrees_with_libsvm(blobs, ours, theirs, count):
    x, y = blobs(count)
    x -= x.mean(axis=0)
    assert_same_outputs(KernelMachine(**ours).fit(x, y), SVC(tol=1e-6, **theirs).fit(x, y), x, 3e-3)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("offset", ["none", "penalised"])
def test_agrees_with_liblinear(blobs, loss, offset):
    x, y = blobs()
    peer = LinearSVC(loss=loss, fit_intercept=offset == "penalised", tol=1e-8, max_iter=10**6, random_state=0)
    assert_same_outputs(KernelMachine("linear", loss=loss, offset=offset).fit(x, y), peer.fit(x, y), x)


def test_rlsc_is_kernel_ridge(blobs):
    x, y = blobs()
    machine = KernelMachine.named("RLSC", sigma=1, lam=0.01).fit(x, y)
    peer = KernelRidge(alpha=0.01 * len(x), kernel="rbf", gamma=0.5).fit(x, y)
    np.testing.assert_allclose(machine.decision_function(x), peer.predict(x), atol=1e-9)


@every_variant
@pytest.mark.parametrize(("kernel", "count"), [("gaussian", 80), ("polynomial", 600), ("linear", 600)])
def test_certificate_holds_and_fails_when_perturbed(blobs, loss, offset, kernel, count):
    x, y = blobs(count)
    weights = np.random.default_rng(0).integers(0, 3, count)
    machine = KernelMachine(kernel, C=0.5, loss=loss, offset=offset, class_weight={1: 2}).fit(x, y, weights)
    certificate = machine.certificate(x, y, weights)
    assert certificate and certificate.duality_gap < 1e-4
    np.testing.assert_allclose(machine.margins_, y * machine.decision_function(x), atol=1e-7)
    machine.intercept_ += 0.02
    assert not machine.certificate(x, y, weights)
    machine.intercept_ -= 0.02
    machine.dual_coef_[0] *= 0.8
    assert not machine.certificate(x, y, weights)


@every_variant
def test_badly_scaled_features_do_not_stall_a_linear_machine(blobs, loss, offset):
    x, y = blobs(300)
    x = (x + 3) * [1e-2, 1, 1e2, 3e3]
    assert KernelMachine("linear", loss=loss, offset=offset).fit(x, y).certificate(x, y)


@every_variant
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_primal_solver_agrees_with_the_dual(blobs, monkeypatch, loss, offset, dtype):
    x, y = blobs(300)
    machine = KernelMachine(centres=25, loss=loss, offset=offset, class_weight={1: 3})
    expected = machine.fit(x, y).decision_function(x)
    monkeypatch.setattr("detector.machines.solvers.problem._MOST_FOR_DUAL", 0)
    np.testing.assert_allclose(machine.fit(x.astype(dtype), y).decision_function(x), expected, atol=5e-3)
    assert machine.n_iter_ < 100


@pytest.mark.parametrize("loss", LOSSES)
def test_a_penalised_offset_is_the_kernel_plus_one(blobs, loss):
    x, y = blobs()
    penalised = KernelMachine("linear", loss=loss, offset="penalised").fit(x, y)
    plus_one = KernelMachine("polynomial", degree=1, loss=loss, offset="none").fit(x, y)
    assert_same_outputs(penalised, plus_one, x)
    assert penalised.norm_ == pytest.approx(plus_one.norm_, abs=1e-3)


@every_variant
@pytest.mark.parametrize("limit", [0.01, 3.0])
def test_a_norm_limit_is_the_machine_at_some_cost(blobs, loss, offset, limit):
    x, y = blobs()
    machine = KernelMachine(loss=loss, offset=offset, max_norm=limit).fit(x, y)
    gram = machine.kernel_(machine.support_vectors_) + (offset == "penalised")
    assert np.sqrt(machine.dual_coef_ @ gram @ machine.dual_coef_) == pytest.approx(limit, rel=1e-3)
    assert_same_outputs(machine, KernelMachine(loss=loss, offset=offset, C=machine.C_).fit(x, y), x)


def test_a_slack_norm_limit_gives_the_hard_margin():
    machine = KernelMachine("linear", max_norm=100).fit([[0.0], [4.0], [9.0]], [-1, 1, 1])
    assert (machine.norm_, machine.intercept_) == pytest.approx((0.5, -1))


def test_the_offset_interval_is_where_the_loss_is_flat(blobs):
    machine = KernelMachine("linear", C=0.1).fit([[1.0], [-1.0]], [1, -1])
    assert machine.offset_interval_ == pytest.approx((-0.8, 0.8))
    assert machine.intercept_ == pytest.approx(0)
    machine = KernelMachine().fit(*blobs())
    assert machine.offset_interval_ == (machine.intercept_, machine.intercept_)


@pytest.mark.parametrize("kernel", ["multiquadric", "thin_plate:degree=1"])
@pytest.mark.parametrize("loss", LOSSES)
def test_conditionally_definite_kernels_need_a_free_offset(blobs, kernel, loss):
    x, y = blobs()
    machine = KernelMachine(kernel, loss=loss).fit(x, y)
    assert machine.certificate(x, y)
    assert np.sum(machine.margins_ <= 0) < machine.leave_one_out_bounds().pointwise
    with pytest.raises(DetectorError, match="offset='free'"):
        KernelMachine(kernel, loss=loss, offset="penalised").fit(x, y)


@every_variant
def test_an_indefinite_kernel_warns_and_has_no_certificate(blobs, loss, offset):
    x, y = blobs(gap=4)
    with pytest.warns(IndefiniteKernelWarning):
        machine = KernelMachine("tanh:scale=0.2", C=0.01, loss=loss, offset=offset).fit(x, y)
    assert np.corrcoef(machine.decision_function(x), y)[0, 1] > 0.9
    with pytest.raises(DetectorError, match="indefinite"):
        machine.certificate(x, y)


@every_variant
def test_nystrom_is_exact_when_the_centres_span_the_feature_space(blobs, loss, offset):
    x, y = blobs(600)
    settings = {"kernel": "polynomial", "loss": loss, "offset": offset, "C": 0.1}
    machine = KernelMachine(centres=30, **settings).fit(x, y)
    assert len(machine.support_vectors_) == 30
    assert_same_outputs(machine, KernelMachine(**settings).fit(x, y), x, 5e-3)


def test_nystrom_comes_close_in_float32(blobs):
    (x, y), (held, truth) = blobs(1500, gap=2), blobs(2000, gap=2, seed=1)
    machine = KernelMachine(centres=150).fit(x.astype("f"), y)
    assert machine.score(held, truth) == pytest.approx(SVC().fit(x, y).score(held, truth), abs=0.005)


def test_an_unbounded_indefinite_problem_is_refused(blobs):
    with pytest.warns(IndefiniteKernelWarning), pytest.raises(DetectorError, match="no minimum"):
        KernelMachine("tanh", loss="squared_hinge", C=100).fit(*blobs())


def test_features_too_large_for_the_arithmetic_warn(blobs):
    x, y = blobs()
    with pytest.warns(ConvergenceWarning, match="Scale the features"):
        KernelMachine("linear").fit(x * 1e9, y)


def test_a_full_cache_warns_and_changes_nothing(blobs):
    x, y = blobs(700)
    with pytest.warns(RuntimeWarning, match="centres"):
        cramped = KernelMachine(memory=0.2).fit(x, y)
    assert_same_outputs(cramped, KernelMachine().fit(x, y), x)


def test_stopping_early_warns_and_fails_the_certificate(blobs):
    x, y = blobs()
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not KernelMachine(max_iter=5).fit(x, y).certificate(x, y)


@every_variant
@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
def test_featureless_examples_give_a_constant(loss, offset, kernel):
    x, y = np.zeros((6, 2)), [1, 1, 1, 1, -1, -1]
    assert KernelMachine(kernel, loss=loss, offset=offset).fit(x, y).certificate(x, y)


@pytest.mark.parametrize("label", [-1, 1])
def test_one_class_needs_an_offset_that_is_not_free(blobs, label):
    x, y = blobs()[0], np.full(80, label)
    assert np.all(label * KernelMachine(offset="penalised").fit(x, y).decision_function(x) > 0)
    with pytest.raises(DetectorError, match=r"one class.*SVDD"):
        KernelMachine().fit(x, y)


def test_bad_features_are_refused(blobs):
    x, y = blobs()
    with pytest.raises(DetectorError, match="overflows"):
        KernelMachine("polynomial").fit(x * 1e100, y)
    x[3, 2] = np.nan
    with pytest.raises(DetectorError, match=r"NaN.*row 3, column 2.*SimpleImputer"):
        KernelMachine().fit(x, y)


def test_a_huge_gram_matrix_is_refused_before_it_is_made(blobs):
    with pytest.raises(DetectorError, match=r"Gram matrix of 1,000,000 examples.*centres"):
        KernelMachine(loss="square").fit(*blobs(10**6, 2))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"C": 0}, "C must be"),
        ({"C": 2, "lam": 1}, "only one"),
        ({"loss": "log"}, "hinge, squared_hinge, square"),
        ({"offset": None}, "none, free, penalised"),
        ({"kernel": "thin_plate"}, "RegularizationNetwork"),
        ({"kernel": "multiquadric", "centres": 5}, "positive semidefinite"),
        ({"kernel": make_kernel("linear").on_columns([9])}, "from 0 to 3"),
        ({"class_weight": {1: -1}}, "above zero"),
    ],
)
def test_bad_settings_are_refused(blobs, settings, message):
    with pytest.raises(DetectorError, match=message):
        KernelMachine(**settings).fit(*blobs())
