"""PCA and Fisher features."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.svm import SVC

from detector.features import PCA, Fisher, FisherMixture, Pixels


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def central_differences(function, point, step=1e-6):
    return np.array(
        [function(point + step * unit) - function(point - step * unit) for unit in np.eye(len(point))]
    ).T / (2 * step)


def test_a_full_rotation_gives_the_pixel_machine(rng):
    windows, y = rng.integers(0, 200, (160, 5, 6), np.uint8), np.resize([1, -1], 160)
    windows[y > 0, :2] += 40
    outputs = []
    for representation in (Pixels(), PCA(components="all", rescale=False)):
        vectors = representation.fit(windows[:120], y[:120]).transform(windows)
        machine = SVC(kernel="poly", degree=2, gamma=1, coef0=1, tol=1e-7).fit(vectors[:120], y[:120])
        outputs.append(machine.decision_function(vectors[120:]))
    np.testing.assert_allclose(*outputs, atol=2e-3)


@pytest.mark.parametrize("count", [12, 200])
def test_pca_axes_are_the_uncentred_singular_vectors_of_the_positives(rng, count):
    windows, y = rng.integers(0, 256, (count, 5, 6), np.uint8), np.resize([1, -1], count)
    pca = PCA(components=4).fit(windows, y)
    expected = np.linalg.svd(windows[y > 0].reshape(-1, 30) / 255)[2][:4]
    np.testing.assert_allclose(np.abs(pca.axes_ @ expected.T), np.eye(4), atol=1e-4)
    vectors = pca.transform(windows)
    np.testing.assert_allclose([vectors.min(0), vectors.max(0)], [[0] * 4, [1] * 4], atol=1e-5)


def test_pca_finds_how_many_components_hold_the_energy(rng):
    vectors = 5 + rng.normal(size=(300, 3)) @ rng.normal(size=(3, 20)) + 0.01 * rng.normal(size=(300, 20))
    assert PCA().fit_transform(vectors).shape == (300, 4)


def test_fisher_features_are_whitened_gradients_of_the_log_likelihood(rng):
    examples = rng.normal(size=(400, 4)) @ rng.normal(size=(4, 4))
    fisher = Fisher(components=4).fit(examples)
    axes, points = fisher.axes_.astype(float), rng.normal(size=(5, 4))
    variances = np.linalg.eigvalsh(np.cov(examples.T, bias=True))[::-1]

    def log_likelihood(parameters):
        shift, eigenvalues = np.split(parameters, 2)
        return multivariate_normal(examples.mean(0) + shift @ axes, axes.T * eigenvalues @ axes).logpdf(
            points
        )

    gradients = central_differences(log_likelihood, np.r_[np.zeros(4), variances])
    information = np.r_[1 / variances, 1 / (2 * variances**2)]
    np.testing.assert_allclose(
        fisher.transform(points), gradients / np.sqrt(information), rtol=1e-3, atol=1e-3
    )


def test_fisher_features_of_the_models_own_samples_are_white(rng):
    examples = rng.normal(size=(40_000, 3)) * [3, 2, 1]
    np.testing.assert_allclose(np.cov(Fisher().fit_transform(examples).T), np.eye(6), atol=0.06)


def test_mixture_features_are_whitened_gradients_of_the_log_likelihood(rng):
    examples = np.vstack([rng.normal(size=(200, 3)) * [1, 2, 0.5], rng.normal(2, 1, (100, 3))])
    fisher = FisherMixture(components=3, gaussians=2).fit(examples)
    points = rng.normal(1, 1, (6, 3))
    projected = (points - fisher.mean_) @ fisher.axes_.T
    variances = 1 / np.square(fisher.whiteners_.astype(float)).sum(1)
    rotations = fisher.whiteners_ * np.sqrt(variances)[:, None]

    def log_likelihood(parameters):
        parts = zip(fisher.centres_, rotations, parameters.reshape(2, 2, 3), strict=True)
        densities = [
            multivariate_normal(centre + axes @ shift, axes * eigenvalues @ axes.T).logpdf(projected)
            for centre, axes, (shift, eigenvalues) in parts
        ]
        return logsumexp(densities, axis=0, b=fisher.weights_[:, None])

    gradients = central_differences(log_likelihood, np.hstack([0 * variances, variances]).ravel())
    information = (np.hstack([1 / variances, 1 / (2 * variances**2)]) * fisher.weights_[:, None]).ravel()
    np.testing.assert_allclose(
        fisher.transform(points), gradients / np.sqrt(information), rtol=1e-3, atol=1e-3
    )
