import copy
import json
import subprocess
import sys

import numpy as np
import pytest

from detector import DetectorError
from detector.machines import ACC, SVDD, VCC, KernelMachine, SharedKernelMachine, make_kernel
from detector.machines.decisions import decision_from_record

SQUARE = make_kernel("polynomial")
MIXED = SQUARE.on_columns([2, 0]) + make_kernel("linear").mapped(np.arange(8).reshape(2, 4) / 8)
ESTIMATORS = [
    (KernelMachine("linear"), "linear"),
    (KernelMachine("polynomial:degree=1:scale=2", offset="none"), "linear"),
    (KernelMachine("polynomial:scale=0.5", offset="penalised"), "quadratic"),
    (KernelMachine(MIXED), "quadratic"),
    (KernelMachine(MIXED * make_kernel("gaussian")), "kernel"),
    (VCC(KernelMachine("linear"), members=4, features=2), "linear"),
    (ACC([KernelMachine("linear"), KernelMachine(SQUARE)], members=4), "quadratic"),
    (VCC(members=4), "kernel"),
    (VCC(members=4, features=2), "ensemble"),
    (ACC(KernelMachine("linear"), members=4, signs=True), "ensemble"),
    (SharedKernelMachine(lam=0.01), "shared-kernel"),
    (SVDD("polynomial"), "ball"),
]


@pytest.mark.parametrize(("estimator", "name"), ESTIMATORS)
def test_the_cheapest_form_is_exact_and_survives_its_record(blobs, estimator, name):
    x, y = blobs()
    decision = estimator.fit(x, y).decision_
    assert decision.name == name
    if not isinstance(estimator, SVDD):
        np.testing.assert_allclose(decision(x)[:, 0], y * estimator.margins_, atol=1e-8)
    record = decision.to_record()
    json.dumps(record, default=lambda array: array.shape)
    single = x.astype(np.float32)
    scores = decision_from_record(record)(single)
    assert scores.dtype == np.float32
    np.testing.assert_array_equal(scores, decision(single))
    np.testing.assert_allclose(scores, decision(x), atol=1e-3)
    assert decision(single[:0]).shape == (0, 1)
    with pytest.raises(DetectorError, match="4 features"):
        decision(single[:, :3])


def test_few_support_vectors_are_cheaper_than_a_quadratic_form(blobs):
    assert KernelMachine("polynomial").fit(*blobs(20, 50)).decision_.name == "kernel"


def places(record, path=()):
    for key, value in record.items() if isinstance(record, dict) else enumerate(record):
        yield (*path, key), value
        if isinstance(value, dict | list):
            yield from places(value, (*path, key))


@pytest.mark.parametrize("estimator", [estimator for estimator, _ in ESTIMATORS])
def test_a_damaged_record_is_refused_or_still_scores(blobs, estimator):
    x, y = blobs()
    record, refused = estimator.fit(x, y).decision_.to_record(), 0
    for (*parents, last), value in places(record):
        damages = [None, "sum", -1, 10**400, float("nan"), [], [[1]], {}, np.zeros(0), np.zeros((2, 0))]
        if isinstance(value, np.ndarray):
            damages += [value[1:], value[..., 1:], value * np.nan, value[None]]
        for damage in damages:
            holder = damaged = copy.deepcopy(record)
            for key in parents:
                holder = holder[key]
            holder[last] = damage
            try:
                decision = decision_from_record(damaged)
            except DetectorError:
                refused += 1
            else:
                assert np.isfinite(decision(np.ones((2, decision.dimension), np.float32))).all()
    assert refused > 25


def test_endless_nesting_is_refused(blobs):
    record = KernelMachine().fit(*blobs()).decision_.to_record()
    record["kernel"] = loop = {"name": "sum"}
    loop["left"] = loop["right"] = loop
    with pytest.raises(DetectorError, match="nested"):
        decision_from_record(record)


def test_decisions_import_nothing_heavy():
    code = "import sys, detector.machines.decisions; print({'sklearn', 'scipy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
