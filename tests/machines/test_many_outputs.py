import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel

from detector import DetectorError
from detector.machines import VCC, SharedKernelMachine
from detector.machines.decisions import decision_from_record
from detector.machines.outputs import fit_outputs
from detector.machines.selection import select_features
from detector.machines.solvers.ridge import ManyOutputRidge, outputs_of
from detector.machines.specs import CLASSIFIERS, VARIANTS, make_classifier


@pytest.fixture
def problem():
    random = np.random.default_rng(0)
    x = random.normal(1, 1, (300, 6)).astype(np.float32)
    targets = np.where(x[:, :3] + x[:, 3:] ** 2 > 3, 1.0, -1.0)
    return x, targets, random.uniform(0.5, 2, 300), np.arange(300) % 3


def test_the_whole_and_each_fold_agree_with_scikit_learn(problem):
    x, targets, weights, folds = problem
    machine = ManyOutputRidge(0.01).fit(x, targets, weights, folds, np.eye(6))
    held_out = outputs_of(machine.maps_, x, folds)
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
    decisions = SharedKernelMachine(lam=0.01, steps=0).fit(x, targets > 0).decision_
    gram = rbf_kernel(x, gamma=0.5 / decisions.kernel.squared_width)
    system = np.block([[gram + 0.01 * 80 * np.eye(80), np.ones((80, 1))], [np.ones(80), 0]])
    solved = np.linalg.solve(system, np.vstack([targets, np.zeros(3)]))
    np.testing.assert_allclose(decisions(x), gram @ solved[:-1] + solved[-1], atol=0.02)


def test_the_bound_on_memory_does_not_change_the_ridge_machines(monkeypatch):
    random = np.random.default_rng(0)
    x, folds = random.normal(size=(300, 5)).astype(np.float32), np.arange(300) % 3
    targets = np.sign(x[:, :2] + random.normal(size=(300, 2)))
    monkeypatch.setattr("detector.machines.solvers.ridge.ROWS_AT_ONCE", 16)
    kept = ManyOutputRidge(hinge_steps=3).fit(x, targets, folds=folds)
    monkeypatch.setattr("detector.machines.solvers.ridge.KEPT_VALUES", 200)
    remade = ManyOutputRidge(hinge_steps=3).fit(x, targets, folds=folds)
    assert np.array_equal(kept.fold_weights_, remade.fold_weights_)
    assert np.array_equal(kept.weights_, remade.weights_)


def test_a_fold_with_no_rows_or_with_all_of_them_is_no_fault(problem):
    x, targets, weights, _ = problem
    machine = ManyOutputRidge().fit(1e4 * x, targets, weights, np.full(300, 1))
    np.testing.assert_allclose(machine.fold_weights_[0], machine.weights_, rtol=1e-4)
    assert np.isfinite(machine.maps_).all() and not machine.fold_weights_[1].any()
    assert np.average(
        outputs_of(machine.maps_, 1e4 * x, np.full(300, 3)) - targets, 0, weights
    ) == pytest.approx(0, abs=1e-3)


SINGLES = [name + ":C=1" * (name in VARIANTS) for name in CLASSIFIERS if name not in ("vcc", "acc")]
ENSEMBLES = ["vcc:members=3", "acc:members=3", "acc:members=3:signs=true", "vcc:members=3:machine=svm:C=1"]


@pytest.mark.parametrize("spec", [*SINGLES, *ENSEMBLES])
def test_every_estimator_scores_many_classes_and_holds_a_fold_out(problem, spec):
    x, targets, weights, folds = problem
    fitted = fit_outputs(make_classifier(spec), x, targets, weights, folds, np.ones(300))
    first = folds == 0
    # A ball around the positives, or three signs, rank only roughly.
    least = 0.7 if "signs" in spec else 0.5 if spec == "svdd" else 0.85
    assert roc_auc_score(targets[first] > 0, fitted.by_fold[0](x[first])) > least
    np.testing.assert_allclose(
        decision_from_record(fitted.decision.to_record())(x), fitted.decision(x), atol=2e-3
    )


@pytest.mark.parametrize("spec", ["shared", "vcc:members=3", "svm:C=1"])
def test_a_held_out_score_knows_nothing_of_its_own_label(problem, spec):
    x, targets, weights, folds = problem
    flipped = np.where(folds[:, None] == 0, -targets, targets)
    honest, misled = (
        fit_outputs(make_classifier(spec), x, each, weights, folds).by_fold[0](x)
        for each in (targets, flipped)
    )
    np.testing.assert_allclose(honest, misled, atol=1e-3)


def test_a_vote_of_many_outputs_is_one_expansion_and_the_mean_of_its_members(problem):
    x, targets, *_ = problem
    vote = VCC(SharedKernelMachine(centres=50), members=4).fit(x, targets > 0)
    assert vote.decision_.coefficients.shape == (50, 3)
    np.testing.assert_allclose(vote.decision_function(x), vote.member_outputs(x).mean(1), atol=1e-3)


@pytest.mark.parametrize("spec", ["shared", "nystroem:C=1", "svm:C=1", "acc:members=3:signs=true"])
def test_selection_serves_every_output(problem, spec):
    x, targets = problem[0], problem[1][:, :2]
    decision = fit_outputs(make_classifier(spec), x, targets).decision
    assert set(select_features(decision, x, targets, 4)) == {0, 1, 3, 4}
    with pytest.raises(DetectorError, match="only 6"):
        select_features(decision, x, targets, 7)


def test_the_default_fits_without_numba():
    code = """
import sys, numpy as np
from detector.machines import outputs, selection, specs
x = np.random.default_rng(0).normal(size=(50, 3))
selection.select_features(outputs.fit_outputs(specs.make_classifier(), x, np.sign(x)).decision, x, x, 2)
print('numba' in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
