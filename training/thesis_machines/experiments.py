"""The measurements. Each gives error rates in per cent, one for each split, in a form that JSON can hold."""

from collections import defaultdict
from typing import Any

import numpy as np

from detector.machines.ensembles import ACC, VCC
from detector.machines.kernels.families import natural_width
from detector.machines.machine import KernelMachine
from detector.machines.splits import validation_split
from detector.machines.tuning import Tuned
from training.thesis_machines.sets import Split

Errors = dict[str, list[float]]
SMALL_C, LARGE_C = 0.5, 50


def large_subsamples(splits: list[Split]) -> Errors:
    """The first table: 30 members on 40% each."""
    return _tuned_errors({"SVM": KernelMachine(), "VCC": VCC(), "ACC": ACC()}, splits)


def small_subsamples(splits: list[Split]) -> Errors:
    """The second table: 100 members on 10% or 5% each."""
    return _tuned_errors(_hundreds([0.1, 0.05]), splits)


def small_subsamples_of_faces(split: Split, far_x: np.ndarray, far_y: np.ndarray) -> dict[str, Errors]:
    """One fit for each entry, on a smaller grid, tested on held-out patches and on the set's test split."""
    sigmas = [factor * natural_width(split.x) for factor in (0.5, 1, 2)]
    near, far = {}, {}
    for name, estimator in _hundreds([0.1, 0.05, 0.01]).items():
        tuned = Tuned(estimator, sigmas=sigmas, costs=[1, 10, 100]).fit(split.x, split.y)
        near[name], far[name] = [_error(tuned, split.test_x, split.test_y)], [_error(tuned, far_x, far_y)]
    return {"faces, held out": near, "faces, test split": far}


def sweep_widths(splits: list[Split]) -> dict[str, Any]:
    """Curves against ln σ, as (splits, widths), under keys such as "VCC free 0.5 bound"."""
    log_sigmas = round(2 * np.log(natural_width(splits[0].x))) / 2 + np.arange(-2, 3.1, 0.5)
    curves: dict[str, list[float]] = defaultdict(list)
    for seed, split in enumerate(splits):
        held = validation_split(split.y, np.random.default_rng(seed))
        for sigma in np.exp(log_sigmas):
            for offset, cost in (("none", SMALL_C), ("free", SMALL_C), ("free", LARGE_C)):
                machine = KernelMachine(sigma=sigma, C=cost, offset=offset)
                estimators: dict[str, Any] = {"SVM": machine, "VCC": VCC(machine, random_state=seed)}
                if offset == "free":
                    estimators["ACC"] = ACC(machine, random_state=seed)
                for name, estimator in estimators.items():
                    for measure, value in _measure(
                        estimator, split, held if cost == LARGE_C else None
                    ).items():
                        curves[f"{name} {offset} {cost} {measure}"].append(value)
    shaped = {key: np.reshape(values, (len(splits), -1)).tolist() for key, values in curves.items()}
    return {"ln sigma": log_sigmas.tolist(), **shaped}


def _measure(estimator: Any, split: Split, held: np.ndarray | None) -> dict[str, float]:
    measures = {"test": _error(estimator.fit(split.x, split.y), split.test_x, split.test_y)}
    if not isinstance(estimator, ACC):
        measures["bound"] = 100 * estimator.leave_one_out_bounds().pointwise / len(split.y)
        if held is not None:
            estimator.fit(split.x[~held], split.y[~held])
            measures["validation"] = _error(estimator, split.x[held], split.y[held])
    return measures


def _hundreds(shares: list[float]) -> dict[str, Any]:
    ensembles = {
        f"{kind.__name__} {share:.0%}": kind(members=100, subsample=share)
        for kind in (VCC, ACC)
        for share in shares
    }
    return ensembles | {"SVM": KernelMachine()}


def _tuned_errors(estimators: dict[str, Any], splits: list[Split]) -> Errors:
    """σ and C are chosen anew within each training split, so no test example has a say."""
    errors: Errors = defaultdict(list)
    for seed, split in enumerate(splits):
        for name, estimator in estimators.items():
            tuned = Tuned(estimator.set_params(random_state=seed), random_state=seed).fit(split.x, split.y)
            errors[name].append(_error(tuned, split.test_x, split.test_y))
    return errors


def _error(fitted: Any, x: np.ndarray, y: np.ndarray) -> float:
    return 100 * (1 - float(fitted.score(x, y)))
