import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVR, OneClassSVM

from detector import DetectorError
from detector.machines import SVDD, KernelMachine, RegularizationNetwork, SupportVectorRegression

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.uniform(-2, 2, (2, 40, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1] + RANDOM.normal(0, 0.2, 40)


def test_a_network_is_kernel_ridge():
    peer = KernelRidge(alpha=0.4, kernel="rbf", gamma=0.5).fit(X, Y)
    np.testing.assert_allclose(
        RegularizationNetwork(sigma=1, lam=0.01).fit(X, Y).predict(NEW), peer.predict(NEW)
    )


@pytest.mark.parametrize(
    ("settings", "theirs"),
    [
        ({"kernel": "thin_plate:degree=1"}, {"kernel": "linear"}),
        ({"kernel": "thin_plate"}, {"kernel": "thin_plate_spline"}),
        ({"kernel": "thin_plate:degree=3"}, {"kernel": "cubic"}),
        ({"kernel": "thin_plate:degree=5"}, {"kernel": "quintic"}),
        ({"kernel": "multiquadric:sigma=1"}, {"kernel": "multiquadric", "epsilon": 1}),
        ({"sigma": 0.5**0.5, "null_space": 1}, {"kernel": "gaussian", "epsilon": 1, "degree": 1}),
    ],
)
def test_null_spaces_agree_with_scipy(settings, theirs):
    network = RegularizationNetwork(lam=0.01, **settings).fit(X, Y)
    expected = RBFInterpolator(X, Y, smoothing=0.4, **theirs)(NEW)
    np.testing.assert_allclose(network.predict(NEW), expected, atol=1e-6)
    np.testing.assert_allclose(network.equivalent_kernels(NEW) @ Y, expected, atol=1e-6)


@pytest.mark.parametrize("kernel", ["gaussian:sigma=1", "thin_plate"])
def test_gcv_and_leave_one_out_match_their_definitions(kernel):
    network = RegularizationNetwork(kernel).fit(X, Y)
    hat = network.equivalent_kernels(X)
    assert network.degrees_of_freedom_ == pytest.approx(hat.trace())
    assert network.gcv_ == pytest.approx(np.mean((Y - hat @ Y) ** 2) / (1 - hat.trace() / 40) ** 2)
    smaller = RegularizationNetwork(kernel, lam=network.lam_ * 40 / 39)
    held_out = [smaller.fit(X[rest], Y[rest]).predict(X[~rest])[0] for rest in ~np.eye(40, dtype=bool)]
    assert network.loo_ == pytest.approx(np.mean((Y - held_out) ** 2))
    for factor in (0.5, 2):
        assert RegularizationNetwork(kernel, lam=network.lam_ * factor).fit(X, Y).gcv_ > network.gcv_
    assert RegularizationNetwork(kernel, lam="loo").fit(X, Y).loo_ <= network.loo_


def test_too_small_a_null_space_is_refused():
    with pytest.raises(DetectorError, match="at least 1"):
        RegularizationNetwork("thin_plate", null_space=0).fit(X, Y)


def test_support_vector_regression_agrees_with_svr():
    ours, peer = SupportVectorRegression(sigma=1, C=3).fit(X, Y), SVR(gamma=0.5, C=3, tol=1e-6).fit(X, Y)
    np.testing.assert_allclose(ours.predict(NEW), peer.predict(NEW), atol=1e-3)
    with pytest.warns(ConvergenceWarning):
        SupportVectorRegression(max_iter=2).fit(X, Y)


def test_regression_on_labels_is_the_classifier_scaled(blobs):
    x, y = blobs()
    regression = SupportVectorRegression(C=0.05 * 2, epsilon=0.95, tol=1e-7).fit(x, y)
    expected = KernelMachine(C=2).fit(x, y).decision_function(x)
    np.testing.assert_allclose(regression.predict(x) / 0.05, expected, atol=1e-3)


def test_svdd_with_a_radial_kernel_is_the_one_class_svm():
    ours = SVDD(sigma=1, C=1 / (0.2 * 40)).fit(X)
    peer = OneClassSVM(gamma=0.5, nu=0.2, tol=1e-7).fit(X)
    np.testing.assert_allclose(
        ours.decision_function(NEW), peer.decision_function(NEW) * 2 * ours.C_, atol=1e-5
    )


def test_svdd_with_a_linear_kernel_is_the_smallest_circle():
    ball = SVDD("linear", C=1).fit([[1, 5], [7, 5], [4, 6], [3, 3]])
    assert ball.radius_ == pytest.approx(3)
    assert ball.score_samples([[4, 5], [4, 9]]) == pytest.approx([0, -16], abs=1e-4)
    assert ball.predict([[4, 7.9], [4, 8.1]]).tolist() == [1, -1]


def test_too_small_a_cost_for_svdd_is_refused():
    with pytest.raises(DetectorError, match="Choose C above 1/40"):
        SVDD(C=0.02).fit(X)


@pytest.mark.parametrize("kind", [SVDD, RegularizationNetwork, SupportVectorRegression])
def test_a_gram_matrix_over_the_budget_is_refused(kind):
    with pytest.raises(DetectorError, match=r"Gram matrix.*memory"):
        kind(memory=0.001).fit(X, Y)
