import numpy as np
import pytest
from sklearn.svm import SVC

from detector import DetectorError
from detector.machines import ACC, VCC, KernelMachine


def test_a_vote_is_the_mean_of_machines_trained_apart(blobs):
    x, y = blobs()
    machines = [KernelMachine(sigma=1), KernelMachine("polynomial", loss="square"), KernelMachine(sigma=3)]
    vote = VCC(machines, members=6).fit(x, y)
    outputs = [
        machines[t % 3].fit(x[rows], y[rows]).decision_function(x) for t, rows in enumerate(vote.subsamples_)
    ]
    np.testing.assert_allclose(vote.member_outputs(x).T, outputs, atol=1e-8)
    np.testing.assert_allclose(vote.decision_function(x), np.mean(outputs, axis=0), atol=1e-8)


def test_shared_support_vectors_are_stored_once(blobs):
    vectors = VCC().fit(*blobs()).decision_.vectors
    assert len(np.unique(vectors, axis=0)) == len(vectors)


@pytest.mark.parametrize("signs", [False, True])
def test_acc_is_a_linear_svm_on_the_outputs(blobs, signs):
    x, y = blobs()
    ensemble = ACC(members=8, signs=signs).fit(x, y)
    outputs = ensemble.member_outputs(x)
    assert np.all(np.abs(outputs) == 1) == signs
    peer = SVC(kernel="linear", C=1 / outputs.var(axis=0).sum(), tol=1e-6).fit(outputs, y)
    np.testing.assert_allclose(ensemble.decision_function(x), peer.decision_function(outputs), atol=2e-3)


def test_out_of_fold_weights_see_through_a_member_that_memorises(blobs):
    (x, y), (held, truth) = blobs(200, gap=2), blobs(500, gap=2, seed=1)
    machines = [KernelMachine(sigma=0.01, C=100), KernelMachine("linear")]
    fooled, wary = (ACC(machines, subsample=1.0, folds=folds).fit(x, y) for folds in (None, 5))
    assert fooled.score(held, truth) < 0.8 < 0.88 < wary.score(held, truth)


@pytest.mark.parametrize("kind", [VCC, ACC])
def test_the_worker_count_changes_nothing(blobs, kind):
    x, y = blobs()
    serial, parallel = (kind(members=6, features=3, n_jobs=jobs).fit(x, y) for jobs in (1, 3))
    np.testing.assert_array_equal(serial.decision_function(x), parallel.decision_function(x))


def test_subsamples_depend_on_the_seed_alone(blobs):
    x, y = blobs()
    first, second, other = (
        np.array(VCC(KernelMachine(C=cost), members=3, random_state=seed).fit(x, y).subsamples_)
        for cost, seed in ((1, 0), (9, 0), (1, 1))
    )
    assert first.shape == (3, 32) and np.all(np.diff(first) > 0)
    assert np.array_equal(first, second) and not np.array_equal(first, other)


def test_a_member_with_one_class_is_a_constant(blobs):
    x, y = blobs()
    vote = VCC(members=9, subsample=1).fit(x, y)
    np.testing.assert_allclose(vote.decision_function(x), y[np.ravel(vote.subsamples_)].mean())
    assert np.all(ACC(members=9, subsample=1, folds=2).fit(x, y).predict(x) == -1)


@pytest.mark.parametrize(
    "settings",
    [
        {"machine": SVC()},
        {"machine": []},
        {"members": 0},
        {"subsample": 1.5},
        {"subsample": 81},
        {"subsample": "half"},
        {"subsample": [[0, 80]]},
        {"features": 5},
        {"folds": 1},
    ],
)
def test_bad_settings_are_refused(blobs, settings):
    with pytest.raises(DetectorError, match=next(iter(settings))):
        ACC(**settings).fit(*blobs())
