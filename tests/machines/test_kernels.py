import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.spatial.distance import cdist

from detector import DetectorError
from detector.machines import make_kernel
from detector.machines.kernels.pairs import Pairs, Points

RANDOM = np.random.default_rng(0)
X, Z, A = RANDOM.normal(size=(7, 3)), RANDOM.normal(size=(5, 3)), RANDOM.normal(size=(2, 3))
R, DOTS, GAPS = cdist(X, Z), X @ Z.T, X[:, None] - Z


def spline(degree, t):
    return np.nan_to_num(BSpline.basis_element(np.arange(degree + 2) - (degree + 1) / 2, False)(t))


CASES = [
    (make_kernel("linear"), DOTS),
    (make_kernel("polynomial"), (1 + DOTS) ** 2),
    (make_kernel("poly:degree=3:scale=0.5"), (1 + DOTS / 2) ** 3),
    (make_kernel("gaussian:sigma=2"), np.exp(-(R**2) / 8)),
    (make_kernel("inverse_multiquadric:sigma=2"), (R**2 + 4) ** -0.5),
    (make_kernel("multiquadric:sigma=2"), -((R**2 + 4) ** 0.5)),
    (make_kernel("thin_plate:degree=1"), -R),
    (make_kernel("thin-plate"), R**2 * np.log(R)),
    (make_kernel("thin_plate:degree=3"), R**3),
    (make_kernel("thin_plate:degree=4"), -(R**4) * np.log(R)),
    (make_kernel("tanh:shift=0.3"), np.tanh(DOTS - 0.3)),
    (make_kernel("b_spline:degree=1").on_columns([1]), spline(1, GAPS[..., 1])),
    (make_kernel("b_spline:degree=5").on_columns([1]), spline(5, GAPS[..., 1])),
    (make_kernel("trigonometric").on_columns([0]), np.sin(3.5 * GAPS[..., 0]) / np.sin(GAPS[..., 0] / 2)),
    (make_kernel("gaussian:sigma=1+linear"), np.exp(-(R**2) / 2) + DOTS),
    (
        make_kernel("b_spline").on_columns([0]) * make_kernel("linear").on_columns([2, 1]),
        spline(3, GAPS[..., 0]) * (X[:, 1:] @ Z[:, 1:].T),
    ),
    (make_kernel("polynomial").mapped(A), (1 + X @ A.T @ A @ Z.T) ** 2),
]


@pytest.mark.parametrize(("kernel", "expected"), CASES)
def test_values_match_the_formula(kernel, expected):
    np.testing.assert_allclose(kernel(X, Z), expected, atol=1e-10)
    np.testing.assert_allclose(kernel.diagonal(X), kernel(X).diagonal(), atol=1e-6)
    assert kernel.evaluate(Pairs(X.astype("f"), Points(Z.astype("f")))).dtype == np.float32


@pytest.mark.parametrize("kernel", [kernel for kernel, _ in CASES])
def test_gradient_matches_finite_differences(kernel):
    weights = np.arange(5.0) - 1.5
    expected = [(kernel(X + step, Z) - kernel(X - step, Z)) @ weights / 2e-6 for step in 1e-6 * np.eye(3)]
    found = kernel.gradient(Pairs(X, Points(Z)), weights[None])
    np.testing.assert_allclose(found, np.transpose(expected), rtol=1e-5, atol=1e-6)
    assert np.isfinite(kernel.gradient(Pairs(Z, Points(Z)), weights[None])).all()


@pytest.mark.parametrize("kernel", [kernel for kernel, _ in CASES if kernel.order <= 1])
def test_kernels_are_as_definite_as_they_say(kernel):
    points = np.random.default_rng(1).normal(size=(40, 3))
    centring = np.eye(40) - kernel.order / 40
    assert np.linalg.eigvalsh(centring @ kernel(points) @ centring).min() > -1e-6


def test_distances_keep_their_digits_far_from_the_origin():
    pairs = Pairs((X + 1000).astype("f"), Points((Z + 1000).astype("f")))
    np.testing.assert_allclose(pairs.squared_distances, R**2, atol=2e-3)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gauss", "choose from linear"),
        ("gaussian", "no width"),
        ("gaussian:gamma=1", "its settings are: sigma"),
        ("gaussian:sigma=0", "sigma must be"),
        ("gaussian:sigma=nan", "sigma must be"),
        ("polynomial:degree=1.5", "whole number"),
        ("b_spline:degree=2", "odd degree"),
        ("trigonometric", "takes one feature"),
    ],
)
def test_bad_kernels_are_refused(spec, message):
    with pytest.raises(DetectorError, match=message):
        make_kernel(spec)(X)
