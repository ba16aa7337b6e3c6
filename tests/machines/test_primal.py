"""The fast machines, alone and in ensembles."""

import threading

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from detector.base.cores import use_cores
from detector.machines import (
    ACC,
    VCC,
    GradientSelector,
    KernelMachine,
    LinearSVM,
    NystroemSVM,
    SharedKernelMachine,
    Tuned,
    members,
)
from detector.machines.collapse import reduce_rank
from detector.machines.decisions import decision_from_record
from detector.machines.primal import FeatureSpace
from detector.machines.solvers.coordinates import descend
from detector.machines.specs import make_classifier

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 6)).astype(np.float32)
WEIGHTS = RANDOM.choice([0, 0.5, 2], 400)
RINGS = np.where(X[:, 1] ** 2 + X[:, 3] ** 2 < 1.4, 1, -1)


def test_the_linear_machine_agrees_with_liblinear_on_scaled_features():
    y = np.where(X[:, 0] + X[:, 1] + np.random.default_rng(1).normal(size=400) > 0.7, 1, -1)
    ours = LinearSVM(C=0.7, tol=1e-4).fit(50 * X + 9, y, WEIGHTS)
    scaled = (X - X.mean(0)) / np.sqrt(X.var(0).sum())
    peer = LinearSVC(C=0.7, intercept_scaling=0.5, tol=1e-8).fit(scaled, y, sample_weight=WEIGHTS)
    np.testing.assert_allclose(ours.decision_function(50 * X + 9), peer.decision_function(scaled), atol=2e-3)


def test_ridge_agrees_with_the_normal_equations():
    targets = X[:, :2] * 2 + 1 + np.random.default_rng(1).normal(size=(400, 2))
    constant, costs = np.sqrt((X**2).sum(1).mean() / 4), WEIGHTS / 10
    design = np.column_stack([X, np.full(400, constant)])
    expected = Ridge(0.5, fit_intercept=False).fit(design, targets, costs).coef_.T
    expected[-1] *= constant
    ours = descend(X, targets, np.column_stack([costs, costs]), False, 0, 300, 0)[0]
    np.testing.assert_allclose(ours, expected, atol=1e-3)


def test_the_kernel_features_reproduce_the_gaussian_kernel():
    basis = NystroemSVM(centres=400).fit(X, RINGS).decision_.basis
    points, features = X @ basis.axes, FeatureSpace(X, basis).values[:, :-6]
    gram = np.exp(-((points[:, None] - points) ** 2).sum(2))
    centred = gram - gram.mean(0) - gram.mean(1)[:, None] + gram.mean()
    np.testing.assert_allclose(features @ features.T, centred / centred.diagonal().mean(), atol=0.03)


@pytest.mark.parametrize(
    "spec",
    [
        "shared",
        "vcc:members=4:features=0.8",
        "acc:members=5:signs=true:folds=2",
        "nystroem:centres=80",
        "vcc:machine=nystroem:members=4:centres=80",
        "vcc:machine=nystroem:members=4:centres=80:features=0.8",
        "acc:machine=nystroem:members=5:centres=80:signs=true:folds=2",
    ],
)
@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_it_learns_what_no_line_can_at_any_scale_and_survives_its_record(spec, scale):
    x = X * np.float32(scale)
    fitted = make_classifier(spec).fit(x[:300], RINGS[:300])
    assert np.mean(fitted.predict(x[300:]) == RINGS[300:]) > 0.7  # a line gets about 0.55
    np.testing.assert_allclose(
        getattr(fitted, "estimator_", fitted).margins_,
        RINGS[:300] * fitted.decision_function(x[:300]),
        atol=1e-3,
    )
    again = decision_from_record(fitted.decision_.to_record())
    np.testing.assert_allclose(again(x), fitted.decision_(x), atol=1e-4)


def test_a_vote_is_the_mean_of_machines_that_each_saw_their_rows():
    machine = NystroemSVM(centres=50, tol=1e-3)
    vote = VCC(machine, members=3).fit(X, RINGS)
    alone = [
        machine.fit(X, RINGS, np.isin(np.arange(400), rows)).decision_function(X) for rows in vote.subsamples_
    ]
    np.testing.assert_allclose(vote.member_outputs(X), np.transpose(alone), atol=1e-3)
    np.testing.assert_allclose(vote.decision_function(X), np.mean(alone, 0), atol=1e-3)
    assert vote.decision_.inner.name == "linear"


@pytest.mark.parametrize("estimator", [NystroemSVM(max_iter=1), ACC(LinearSVM(max_iter=1), members=2)])
def test_stopping_early_is_not_silent(estimator):
    with pytest.warns(ConvergenceWarning):
        estimator.fit(X, RINGS)


@pytest.mark.parametrize("machine", [NystroemSVM(centres=80), SharedKernelMachine(centres=80)])
def test_selection_follows_the_slopes(machine):
    selector = GradientSelector(machine, count=2).fit(X, RINGS)
    score, inside = (
        selector.estimator_.decision_function,
        X[selector.estimator_.margins_ <= 1.001].astype(float),
    )
    slopes = [np.abs(score(inside + step) - score(inside - step)).sum() / 2e-4 for step in 1e-4 * np.eye(6)]
    np.testing.assert_allclose(selector.importances_, slopes, rtol=1e-3)
    assert selector.get_support(indices=True).tolist() == [1, 3]


def test_a_search_by_groups_is_not_fooled_by_copies():
    noise = np.repeat(np.random.default_rng(2).choice([-1, 1], 100), 4)
    copies, tuned = np.repeat(X[:100], 4, axis=0), Tuned(by="roc", sigmas=[0.3], costs=[1, 10])
    assert max(tuned.fit(copies, noise).errors_.values()) < 0.05
    assert min(tuned.fit(copies, noise, groups=np.arange(400) // 4).errors_.values()) > 0.3


def test_members_train_side_by_side_when_there_are_cores(monkeypatch):
    meeting, train = threading.Barrier(2, timeout=20), members._train_member
    alone = VCC(members=4).fit(X, RINGS).decision_function(X)
    monkeypatch.setattr(members, "_train_member", lambda task: (meeting.wait(), train(task))[1])
    with use_cores(2):
        np.testing.assert_allclose(VCC(members=4).fit(X, RINGS).decision_function(X), alone, atol=1e-6)


def test_a_reduced_set_is_exact_at_full_rank_and_keeps_the_main_axes():
    exact = KernelMachine("polynomial").fit(X + 3, RINGS).decision_
    full, two = (decision_from_record(reduce_rank(exact, X + 3, rank).to_record()) for rank in (6, 2))
    np.testing.assert_allclose(full(X + 3), exact(X + 3), atol=0.05)
    assert two.axes.shape == (6, 2) and np.corrcoef(two(X + 3).T, exact(X + 3).T)[0, 1] > 0.99
