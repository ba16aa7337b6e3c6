import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from detector.machines.many_outputs import ManyOutputRidge, SharedKernelMachine


@pytest.fixture
def problem():
    random = np.random.default_rng(0)
    x = random.normal(1, 1, (300, 6)).astype(np.float32)
    targets = np.where(x[:, :3] + x[:, 3:] ** 2 > 3, 1.0, -1.0)
    return x, targets, random.uniform(0.5, 2, 300), np.arange(300) % 3


def test_the_whole_and_each_fold_agree_with_scikit_learn(problem):
    x, targets, weights, folds = problem
    machine = ManyOutputRidge(0.01).fit(x, targets, weights, folds, np.eye(6))
    held_out = machine.held_out_outputs(x, folds)
    for fold, ours in enumerate([*machine.fold_weights_, machine.weights_]):
        seen = folds != fold
        peer = Ridge(0.01 * weights.sum()).fit(x[seen], targets[seen], weights[seen])
        np.testing.assert_allclose(ours, np.vstack([peer.coef_.T, peer.intercept_]), atol=1e-3)
        np.testing.assert_allclose(held_out[~seen], peer.predict(x)[~seen], atol=1e-3)


def test_the_hinge_steps_reach_the_minimum_of_the_loss(problem):
    x, targets, weights, _ = problem

    def loss(w):
        errors = x @ w[:-1] + w[-1] - targets[:, 0]
        errors = np.where(targets[:, 0] < 0, np.maximum(errors, 0), errors)
        return np.average(errors**2, weights=weights) + 0.01 * w[:-1] @ w[:-1]

    ours = ManyOutputRidge(0.01, 60).fit(x, targets, weights, penalty=np.eye(6)).weights_[:, 0]
    np.testing.assert_allclose(ours, minimize(loss, np.zeros(7)).x, atol=5e-3)


def test_with_every_example_a_centre_it_is_kernel_ridge_regression(problem):
    x, targets = problem[0][:80].astype(np.float16).astype(np.float32), problem[1][:80]
    decisions = (
        SharedKernelMachine(80, ridge=0.01, hinge_steps=0)
        .fit(x, targets, np.ones(80), np.zeros(80, int))
        .decisions_
    )
    gram = rbf_kernel(x, gamma=0.5 / decisions.kernel.squared_width)
    system = np.block([[gram + 0.01 * 80 * np.eye(80), np.ones((80, 1))], [np.ones(80), 0]])
    solved = np.linalg.solve(system, np.vstack([targets, np.zeros(3)]))
    np.testing.assert_allclose(decisions(x), gram @ solved[:-1] + solved[-1], atol=0.02)


def test_the_bound_on_memory_does_not_change_the_ridge_machines(monkeypatch):
    random = np.random.default_rng(0)
    x, folds = random.normal(size=(300, 5)).astype(np.float32), np.arange(300) % 3
    targets = np.sign(x[:, :2] + random.normal(size=(300, 2)))
    monkeypatch.setattr("detector.machines.many_outputs.ROWS_AT_ONCE", 16)
    kept = ManyOutputRidge(hinge_steps=3).fit(x, targets, folds=folds)
    monkeypatch.setattr("detector.machines.many_outputs.KEPT_VALUES", 200)
    remade = ManyOutputRidge(hinge_steps=3).fit(x, targets, folds=folds)
    assert np.array_equal(kept.fold_weights_, remade.fold_weights_)
    assert np.array_equal(kept.weights_, remade.weights_)
