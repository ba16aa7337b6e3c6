import itertools

import numpy as np
import pytest

from detector import DetectorError, machines
from detector.machines import VCC, KernelMachine
from detector.machines.machine import LOSSES

proved_cases = pytest.mark.parametrize(
    ("loss", "offset", "cost"), list(itertools.product(LOSSES, ["none", "penalised"], [0.3, 30]))
)


def machine_errors(machine, x, y):
    others = ~np.eye(len(x), dtype=bool)
    return sum(
        y[i] * machine.fit(x[rest], y[rest]).decision_function(x[[i]])[0] <= 0
        for i, rest in enumerate(others)
    )


def assert_all_hold(bounds, errors):
    assert bounds.proved
    assert 0 < errors <= bounds.pointwise <= min(bounds.support_vectors, bounds.best_margin + 1e-6)
    assert bounds.best_margin <= bounds.margin + 1e-6
    assert bounds.radius_margin is None or errors <= bounds.radius_margin


@proved_cases
@pytest.mark.parametrize("kernel", ["gaussian:sigma=1.5", "polynomial"])
def test_one_machines_bounds_hold_against_retraining(blobs, loss, offset, cost, kernel):
    x, y = blobs(30, gap=1.5)
    machine = KernelMachine(kernel, C=cost, loss=loss, offset=offset)
    assert_all_hold(machine.fit(x, y).leave_one_out_bounds(), machine_errors(machine, x, y))


@proved_cases
def test_a_votes_bounds_hold_against_retraining(blobs, loss, offset, cost):
    x, y = blobs(30, gap=1.5)
    machine = KernelMachine(sigma=1.5, C=cost, loss=loss, offset=offset)
    vote = VCC(machine, members=5).fit(x, y)
    without = [VCC(machine, subsample=[rows[rows != i] for rows in vote.subsamples_]) for i in range(30)]
    errors = sum(y[i] * without[i].fit(x, y).decision_function(x[[i]])[0] <= 0 for i in range(30))
    assert_all_hold(vote.leave_one_out_bounds(), errors)


def test_bounds_match_their_formulas(blobs):
    x, y = blobs()
    machine = KernelMachine(sigma=2, offset="none").fit(x, y)
    alpha, margins, bounds = machine.alpha_, machine.margins_.round(6), machine.leave_one_out_bounds()

    def at(delta):
        return np.sum(margins < delta) + alpha[margins >= delta].sum() / delta

    assert bounds.pointwise == np.sum(alpha >= margins)
    assert bounds.support_vectors == len(machine.support_)
    assert bounds.margin == pytest.approx(at(1))
    assert bounds.best_margin == pytest.approx(min(map(at, margins[margins > 0])), rel=1e-4)
    assert not KernelMachine().fit(x, y).leave_one_out_bounds().proved


def test_radius_margin_is_withheld_where_it_would_be_wrong():
    x = np.column_stack([np.ones(10), np.eye(10)])
    x, y = np.vstack([x, x.mean(axis=0)]), np.array([1] * 10 + [-1])
    machine = KernelMachine("linear", offset="none", C=100)
    bounds = machine.fit(x, y).leave_one_out_bounds()
    assert bounds.radius_margin is None
    assert bounds.pointwise == machine_errors(machine, x, y) == 11
    separating = KernelMachine("linear", offset="none").fit([[2.0], [-2.0], [5.0]], [1, -1, 1])
    assert separating.leave_one_out_bounds().radius_margin == pytest.approx(1)


def test_validation_bound_and_excess_risk():
    assert machines.validation_bound(0.1, 20, 1000) == pytest.approx(0.1 + np.sqrt(np.log(1600) / 1000))
    assert machines.validation_bound(0.1, 20, 2) == 1
    # At one point with P(y = 1) = 0.7, f = 0 is the cheapest wrong answer: 0.4 above the Bayes error.
    for loss, least in (("hinge", 0.6), ("square", 0.84)):
        assert machines.excess_risk_transform(0.4, loss) == pytest.approx(1 - least)
        assert machines.excess_error_bound(1 - least, loss) == pytest.approx(0.4)


def test_margin_distribution(blobs):
    x, y = blobs()
    vote = VCC(members=3).fit(x, y)
    assert machines.margin_distribution(vote, [-9, 0, 9]) == pytest.approx([0, 1 - vote.score(x, y), 1])


@pytest.mark.parametrize("count", [50, 150])
def test_capacity(blobs, count):
    x, y = blobs(count)
    machine = KernelMachine().fit(x, y)
    found = machines.capacity(machine, x, gamma=0.5)
    assert found.v_gamma == pytest.approx(4 * machine.norm_**2)
    assert found.empirical_v_gamma == pytest.approx(
        4 * np.linalg.eigvalsh(machine.kernel_(x))[-1] * found.v_gamma
    )
    assert found.margin_bound == 1
    assert machines.capacity(KernelMachine("polynomial").fit(x, y), x).v_gamma == 15


def test_structural_risk_picks_the_norm_that_clears_the_margin():
    y = np.tile([1, -1], 1000)
    x = y[:, None] * np.linspace(1, 2, 2000)[:, None]
    best = machines.minimise_structural_risk(KernelMachine("linear"), x, y, [0.6, 1.5])
    growth = np.log(34 * np.e * 2000) * np.log2(578 * 2000)
    assert best.max_norm == 1.5
    assert machines.capacity(best, x).margin_bound == pytest.approx(np.sqrt((growth + np.log(80)) / 1000))
    with pytest.raises(DetectorError, match="eta"):
        machines.capacity(best, x, eta=2)
