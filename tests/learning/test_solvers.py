import numpy as np
import pytest
from sklearn.svm import LinearSVC

from detector.features.gaussian_map import GaussianMap
from detector.features.patches import PatchKernel
from detector.learning import atoms
from detector.learning.sampling import Samples
from detector.machines.linear_svm import fit_ridge, fit_squared_hinge

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 20)).astype(np.float32)
COSTS = RANDOM.choice([0, 0.05, 0.2], 400)
CONSTANT = np.sqrt((X**2).sum(1).mean() / 4)
WINDOWS = RANDOM.integers(0, 256, (12, 42, 38, 3), np.uint8)


def test_the_svm_agrees_with_liblinear():
    y = np.where(X[:, 0] + X[:, 1] + np.random.default_rng(1).normal(size=400) > 0.7, 1, -1)
    weights, offset = fit_squared_hinge(X, y, COSTS, tolerance=1e-4)
    peer = LinearSVC(C=1, intercept_scaling=CONSTANT, tol=1e-8).fit(X, y, sample_weight=COSTS)
    np.testing.assert_allclose([*weights, offset], [*peer.coef_[0], *peer.intercept_], atol=1e-3)


def test_ridge_agrees_with_the_normal_equations():
    targets = X[:, :2] * 2 + 1 + np.random.default_rng(1).normal(size=(400, 2))
    design = np.column_stack([X, np.full(400, CONSTANT)])
    expected = np.linalg.solve(design.T * 2 * COSTS @ design + np.eye(21), design.T * 2 * COSTS @ targets)
    expected[-1] *= CONSTANT
    np.testing.assert_allclose(fit_ridge(X, targets, COSTS, sweeps=300), expected, atol=1e-3)


def test_the_whitened_map_reproduces_the_gaussian_kernel():
    step = GaussianMap(centres=400, components=5).fit(X)
    points = X[:30] @ step.axes_
    features = step.transform(X[:30]) @ step.whitening()
    np.testing.assert_allclose(
        features @ features.T, np.exp(-((points[:, None] - points) ** 2).sum(2)), atol=0.02
    )


def test_patch_features_match_plain_loops():
    kernel = PatchKernel(atoms=7, pad=False).fit(WINDOWS)
    cells = kernel.cells(WINDOWS[:1])[0]
    matches = np.array(
        [
            [cells[y : y + 3, x : x + 3].ravel() @ kernel.atoms_ + kernel.offsets_ for x in range(4)]
            for y in range(5)
        ]
    )
    expected = [np.maximum(matches[y : y + 3, x : x + 3].max((0, 1)), 0) for y in (0, 2) for x in (0, 1)]
    np.testing.assert_allclose(kernel.transform(WINDOWS[:1])[0], np.ravel(expected), atol=1e-4)


def test_the_second_layer_matches_plain_loops():
    kernel = PatchKernel(atoms=7, upper=5, pad=False).fit(WINDOWS)
    lower, upper = np.split(kernel.transform(WINDOWS[:1])[0], [2 * 2 * 7])
    framed = np.pad(lower.reshape(2, 2, 7), ((1, 1), (1, 1), (0, 0)))
    patches = np.array([framed[y : y + 3, x : x + 3].ravel() for y in (0, 1) for x in (0, 1)])
    expected = np.maximum(patches @ kernel.upper_atoms_ + kernel.upper_offsets_, 0)
    assert expected.any()
    np.testing.assert_allclose(upper, expected.ravel(), atol=1e-4)


@pytest.mark.parametrize(
    ("upper", "name", "index"),
    [
        (0, "atoms_", 0),
        (5, "atoms_", 0),
        (5, "offsets_", 1),
        (5, "upper_atoms_", 4),
        (5, "upper_offsets_", 5),
    ],
)
def test_the_atoms_gradient_matches_finite_differences(upper, name, index):
    random = np.random.default_rng(2)
    kernel = PatchKernel(atoms=7, upper=upper, pad=False, keep=True).fit(WINDOWS)
    steps = random.normal(0, 0.1, (12, 4)).astype(np.float32)
    samples = Samples(WINDOWS, np.tile([1, -1, 0], 4), steps, np.zeros(12), np.zeros(12))
    tuner = atoms.AtomTuner(kernel, samples)
    tuner._head[: 4 * (7 + upper)] = random.normal(0, 0.1, (4 * (7 + upper), 5))

    def loss():
        outputs = (kernel.transform(WINDOWS) - tuner._mean).astype(float) @ tuner._head
        hinge = np.maximum(1 - samples.labels * outputs[:, 0], 0) * (samples.labels != 0)
        return ((hinge**2).sum() + atoms.REFINEMENT_WEIGHT * ((outputs[:, 1:] - steps) ** 2).sum()) / 2

    gradient = tuner._gradients(samples, np.ones((12, len(tuner._mean)), np.float32))[index]
    direction = (gradient / np.linalg.norm(gradient) * 1e-3).astype(np.float32)
    parameter = getattr(kernel, name)
    parameter += direction
    higher = loss()
    parameter -= 2 * direction
    np.testing.assert_allclose(higher - loss(), 2 * (gradient * direction).sum(), rtol=0.03)
