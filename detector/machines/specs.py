"""Classifiers from the SPECs of the command line, such as `vcc:members=30:C=0.5` and `gaussian:sigma=2`."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from detector.base.records import require
from detector.base.specs import parse_chain
from detector.machines.ensembles import ACC, VCC
from detector.machines.estimators import check_choice, check_positive
from detector.machines.kernels.registry import make_kernel
from detector.machines.machine import VARIANTS, KernelMachine
from detector.machines.selection import feature_importances, most_important
from detector.machines.splits import draw_evenly, stratified_folds, validation_split
from detector.machines.tuning import Candidate, Classifier, Tuned, machines_of, with_settings

_ENSEMBLES: dict[str, type[VCC | ACC]] = {"vcc": VCC, "acc": ACC}
_MACHINE_SETTINGS = (
    "C",
    "lam",
    "max_norm",
    "loss",
    "offset",
    "class_weight",
    "centres",
    "tol",
    "max_iter",
    "memory",
)
_ENSEMBLE_SETTINGS = {
    "vcc": ("members", "subsample", "features"),
    "acc": ("members", "subsample", "features", "signs", "folds", "combiner_C"),
}
CLASSIFIERS = (*VARIANTS, *_ENSEMBLES)
_MOST_SEARCHED = 2000
_MOST_CROSS_VALIDATED = 700


class _QuicklyTuned(Tuned):
    """Searches a small grid with one machine on a sample of the examples, so that it costs about one fit.

    It judges by the area under the ROC curve, because a detector sets its own threshold afterwards
    and because the error rate says little when one class is rare.
    """

    _width_factors = (0.5, 1, 2)
    _cost_factors = (1, 10, 100)

    def _search(
        self,
        estimator: Classifier,
        candidates: list[Candidate],
        x: np.ndarray,
        y: np.ndarray,
        generator: np.random.Generator,
    ) -> None:
        rows = draw_evenly(self._signs(y), _MOST_SEARCHED, generator)
        x, y = x[rows], y[rows]
        few = len(y) <= _MOST_CROSS_VALIDATED
        held_out = stratified_folds(y, 3, generator) if few else [validation_split(y, generator)]
        held_out = [held for held in held_out if len(np.unique(y[held])) == 2]
        for candidate in candidates if held_out else []:
            machine = with_settings(machines_of(estimator)[0], candidate)
            areas = [
                roc_auc_score(y[held], machine.fit(x[~held], y[~held]).decision_function(x[held]))
                for held in held_out
            ]
            # Differences smaller than this are noise, and should not pull the choice from the middle.
            self.errors_[candidate] = round(1 - float(np.mean(areas)), 3)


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
    known = {key.lower(): key for key in (*_ENSEMBLE_SETTINGS.get(name, ()), *_MACHINE_SETTINGS)}
    for key in spec.settings:
        require(
            key.lower() in known,
            f"The classifier {name} has no setting {key!r}; its settings are: {', '.join(known.values())}. "
            "A kernel's settings go with the kernel, as in gaussian:sigma=2.",
        )
    settings: dict[str, Any] = {known[key.lower()]: value for key, value in spec.settings.items()}
    own = {key: settings.pop(key) for key in _MACHINE_SETTINGS if key in settings}
    if "class_weight" in own:
        check_choice("class_weight", own["class_weight"], ["balanced"])
    machine = KernelMachine.named(
        name if name in VARIANTS else "svm", kernel=kernel, random_state=seed, **own
    )
    machine.problem(make_kernel(kernel))
    for key in settings.keys() - {"signs"}:
        check_positive(key, settings[key], whole=key in ("members", "folds"))
    # On a command line, 1 is the whole and not a single example or feature.
    settings |= {key: 1.0 for key in ("subsample", "features") if settings.get(key) == 1}
    estimator = _ENSEMBLES[name](machine, random_state=seed, **settings) if name in _ENSEMBLES else machine
    return _QuicklyTuned(estimator, costs=[own["C"]] if "C" in own else None, random_state=seed)


def select_features(estimator: Classifier | Tuned, X: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    """The indices of the `count` features that matter most to the estimator, best first.

    An estimator that is already fitted on these features is examined as it is; otherwise a copy is fitted.
    """
    most_important(np.zeros(X.shape[1]), count)  # refuses a bad count before the fit
    if not (hasattr(estimator, "decision_") and estimator.n_features_in_ == X.shape[1]):
        estimator = clone(estimator).fit(X, y)
    return most_important(feature_importances(estimator), count)
