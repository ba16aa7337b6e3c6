"""Classifiers from the SPECs of the command line, such as `vcc:members=30:C=0.5` and `gaussian:sigma=2`."""

from typing import Any

import numpy as np
from sklearn.base import clone

from detector.base.records import require
from detector.base.specs import parse_chain
from detector.machines.ensembles import ACC, VCC
from detector.machines.estimators import check_choice
from detector.machines.kernels.registry import make_kernel
from detector.machines.machine import VARIANTS, KernelMachine
from detector.machines.primal import LinearSVM, NystroemSVM
from detector.machines.selection import feature_importances, most_important
from detector.machines.tuning import Classifier, Tuned

_ENSEMBLES: dict[str, type[VCC | ACC]] = {"vcc": VCC, "acc": ACC}
_PRIMAL_SETTINGS = ("C", "class_weight", "tol", "max_iter")
_KERNEL_SETTINGS = (*_PRIMAL_SETTINGS, "lam", "max_norm", "loss", "offset", "centres", "memory")
_MACHINE_SETTINGS = {
    **dict.fromkeys(VARIANTS, _KERNEL_SETTINGS),
    "nystroem": (*_PRIMAL_SETTINGS, "centres", "components", "width"),
    "linear_svm": _PRIMAL_SETTINGS,
}
_ENSEMBLE_SETTINGS = {
    "vcc": ("machine", "members", "subsample", "features"),
    "acc": ("machine", "members", "subsample", "features", "signs", "folds", "combiner_C"),
}
CLASSIFIERS = (*_MACHINE_SETTINGS, *_ENSEMBLES)


def make_classifier(classifier: str = "svm", kernel: str = "gaussian", seed: int = 0) -> Tuned:
    """The unfitted estimator that two SPECs name. Its `fit` chooses σ and C where they are left out.

    Unknown names and most bad settings are refused here, before any features are computed.
    """
    spec, *others = parse_chain(classifier)
    require(not others, f"A classifier is one name with its settings, and {classifier!r} has several.")
    name = spec.name.replace("-", "_")
    require(
        name in CLASSIFIERS, f"No classifier is called {spec.name!r}; choose from {', '.join(CLASSIFIERS)}."
    )
    inner = name
    if name in _ENSEMBLES:
        asked = {key.lower(): value for key, value in spec.settings.items()}.get("machine", "svm")
        inner = str(asked).lower().replace("-", "_")
        check_choice("An ensemble's machine", inner, _MACHINE_SETTINGS)
    known = {key.lower(): key for key in (*_ENSEMBLE_SETTINGS.get(name, ()), *_MACHINE_SETTINGS[inner])}
    for key in spec.settings:
        require(
            key.lower() in known,
            f"The classifier {name} has no setting {key!r}; its settings are: {', '.join(known.values())}. "
            "A kernel's settings go with the kernel, as in gaussian:sigma=2.",
        )
    settings: dict[str, Any] = {known[key.lower()]: value for key, value in spec.settings.items()}
    own = {key: settings.pop(key) for key in _MACHINE_SETTINGS[inner] if key in settings}
    estimator: Classifier = _make_machine(inner, kernel, own | {"random_state": seed})
    if name in _ENSEMBLES:
        # On a command line, 1 is the whole and not a single example or feature.
        settings |= {key: 1.0 for key in ("subsample", "features") if settings.get(key) == 1}
        settings |= {"machine": estimator, "random_state": seed}
        estimator = _ENSEMBLES[name](**settings)
        estimator.check_settings()
    return Tuned(estimator, by="roc", costs=[own["C"]] if "C" in own else None, random_state=seed)


def _make_machine(name: str, kernel: str, settings: dict[str, Any]) -> KernelMachine | LinearSVM:
    if "class_weight" in settings:
        check_choice("class_weight", settings["class_weight"], ["balanced"])
    checked_kernel = make_kernel(kernel)
    if name in VARIANTS:
        machine = KernelMachine.named(name, kernel=kernel, **settings)
        machine.problem(checked_kernel)
        return machine
    primal = NystroemSVM(kernel, **settings) if name == "nystroem" else LinearSVM(**settings)
    primal.check_settings()
    return primal


def select_features(estimator: Classifier | Tuned, X: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    """The indices of the `count` features that matter most to the estimator, best first.

    An estimator that is already fitted on these features is examined as it is; otherwise a copy is fitted.
    """
    most_important(np.zeros(X.shape[1]), count)  # refuses a bad count before the fit
    if not (hasattr(estimator, "decision_") and estimator.n_features_in_ == X.shape[1]):
        estimator = clone(estimator).fit(X, y)
    return most_important(feature_importances(estimator, X), count)
