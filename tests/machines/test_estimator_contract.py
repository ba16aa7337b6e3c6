import pytest
import sklearn
from sklearn.utils.estimator_checks import check_estimator

from detector import machines
from detector.machines import KernelMachine


@pytest.mark.parametrize(
    "estimator",
    [
        KernelMachine(),
        KernelMachine(loss="squared_hinge", offset="penalised"),
        KernelMachine(loss="square", offset="none"),
        machines.SharedKernelMachine(),
        machines.ACC(machines.SharedKernelMachine(), members=3),
        machines.LinearSVM(),
        machines.NystroemSVM(),
        machines.VCC(members=3),
        machines.ACC(members=3),
        machines.Tuned(costs=[1, 10]),
        machines.SVDD(),
        machines.RegularizationNetwork(),
        machines.SupportVectorRegression(),
        machines.GradientSelector(),
    ],
    ids=repr,
)
def test_scikit_learns_checks_pass(estimator):
    # A primal machine scales its features, and draws its centres, whatever the examples' weights are.
    is_primal = isinstance(estimator, machines.LinearSVM)
    # In scikit-learn 1.6 the check itself gives its two fits different labels.
    differs = is_primal or sklearn.__version__.startswith("1.6.")
    excused = {"check_sample_weight_equivalence_on_dense_data": "see above"} if differs else None
    results = check_estimator(estimator, expected_failed_checks=excused, on_fail=None, on_skip=None)
    failures = {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}
    assert len(results) > 40 and not failures
