"""Classifiers from the SPECs of the command line, such as `vcc:members=30:C=0.5` and `gaussian:sigma=2`."""

import inspect
from typing import Any

from detector import machines
from detector.base.records import require
from detector.base.specs import parse_chain
from detector.machines.estimators import check_choice
from detector.machines.kernels.registry import make_kernel

DEFAULT = "shared"
VARIANTS = {
    "svm": ("hinge", "free"),
    "modified_svm": ("hinge", "penalised"),
    "l2_svm": ("squared_hinge", "free"),
    "smooth_svm": ("squared_hinge", "penalised"),
    "rlsc": ("square", "none"),
    "ls_svm": ("square", "free"),
    "proximal_svm": ("square", "penalised"),
}
"""The KernelMachines that have names, by their loss and offset."""

_SEARCHED = {**dict.fromkeys(VARIANTS, "KernelMachine"), "nystroem": "NystroemSVM", "linear_svm": "LinearSVM"}
_MEMBERS = {DEFAULT: "SharedKernelMachine", **_SEARCHED}
_ENSEMBLES = {"vcc": "VCC", "acc": "ACC"}
CLASSIFIERS = {
    **_MEMBERS,
    **_ENSEMBLES,
    "svdd": "SVDD",
    "svr": "SupportVectorRegression",
    "regularization_network": "RegularizationNetwork",
}
"""Each SPEC's estimator. They are imported by name, since most bring Numba with them."""

_NOT_IN_SPECS = ("kernel", "sigma", "degree", "n_jobs", "random_state")


def make_classifier(classifier: str | None = None, kernel: str | None = None, seed: int = 0) -> Any:
    """The unfitted estimator that two SPECs name. An SVM's `fit` chooses σ and C where they are left out.

    Unknown names and most bad settings are refused here, before any features are computed.
    """
    kernel = kernel or "gaussian"
    usual = DEFAULT if make_kernel(kernel).order == 0 else "svm"
    spec, *others = parse_chain(classifier or usual)
    require(not others, f"A classifier is one name with its settings, and {classifier!r} has several.")
    name = inner = spec.name.replace("-", "_")
    require(
        name in CLASSIFIERS, f"No classifier is called {spec.name!r}; choose from {', '.join(CLASSIFIERS)}."
    )
    given = {key.lower(): value for key, value in spec.settings.items()}
    if name in _ENSEMBLES:
        only_of_svm = given.keys() & _settings_of("svm").keys() - _settings_of(DEFAULT).keys()
        inner = str(given.get("machine", "svm" if only_of_svm else usual)).lower().replace("-", "_")
        check_choice("An ensemble's machine", inner, _MEMBERS)
    known = _settings_of(name) | _settings_of(inner)
    for key in spec.settings:
        require(
            key.lower() in known,
            f"The classifier {name} has no setting {key!r}; its settings are: {', '.join(known.values())}. "
            "A kernel's settings go with the kernel, as in gaussian:sigma=2.",
        )
    settings: dict[str, Any] = {known[key]: value for key, value in given.items()}
    own = {key: settings.pop(key) for key in _settings_of(inner).values() if key in settings}
    if "class_weight" in own:
        check_choice("class_weight", own["class_weight"], ["balanced"])
    named = dict(zip(("loss", "offset"), VARIANTS.get(inner, ()), strict=False))
    estimator = _made(inner, named | own, kernel=kernel, random_state=seed)
    if name in _ENSEMBLES:
        # On a command line, 1 is the whole and not a single example or feature.
        settings |= {key: 1.0 for key in ("subsample", "features") if settings.get(key) == 1}
        estimator = _made(name, settings | {"machine": estimator}, random_state=seed)
    if inner not in _SEARCHED:
        return estimator
    return machines.Tuned(estimator, by="roc", costs=[own["C"]] if "C" in own else None, random_state=seed)


def _settings_of(name: str) -> dict[str, str]:
    """By their spelling in lower case."""
    parameters = inspect.signature(getattr(machines, CLASSIFIERS[name])).parameters
    return {key.lower(): key for key in parameters if key not in _NOT_IN_SPECS}


def _made(name: str, settings: dict[str, Any], **if_taken: Any) -> Any:
    estimator = getattr(machines, CLASSIFIERS[name])(**settings)
    estimator.set_params(**{key: value for key, value in if_taken.items() if hasattr(estimator, key)})
    if hasattr(estimator, "check_settings"):
        estimator.check_settings()
    return estimator
