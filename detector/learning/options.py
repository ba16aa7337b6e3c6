"""From the user's options to a training plan."""

import dataclasses

from detector.base.errors import InvalidValueError
from detector.features.registry import make_representation
from detector.learning.network_stage import has_network, network_stages
from detector.learning.plan import Augmentation, Plan, StagePlan
from detector.machines.specs import make_classifier

SMALLEST_WINDOW, LARGEST_WINDOW = 8, 256


def plan_for(
    mirror: bool = True,
    rotate: float | None = None,
    window: tuple[int, int] | None = None,
    features: str | None = None,
    classifier: str | None = None,
    kernel: str | None = None,
    select: int | None = None,
) -> Plan:
    """Every option is checked here, so that a mistake shows before any work is done."""
    if rotate is not None and not 0 <= rotate <= 180:
        raise InvalidValueError(f"The rotation is from 0 to 180 degrees, not {rotate:g}.")
    if window is not None and not SMALLEST_WINDOW <= min(window) <= max(window) <= LARGEST_WINDOW:
        raise InvalidValueError(
            f"A window's sides are from {SMALLEST_WINDOW} to {LARGEST_WINDOW} pixels, "
            f"not {window[0]}x{window[1]}."
        )
    if select is not None and select < 1:
        raise InvalidValueError(f"The number of features to select must be at least 1, not {select}.")
    augmentation = Augmentation(mirror=mirror) if rotate is None else Augmentation(mirror, rotate)
    return Plan(augmentation, stages=_stages(window, features, classifier, kernel, select))


def _stages(
    window: tuple[int, int] | None,
    features: str | None,
    classifier: str | None,
    kernel: str | None,
    select: int | None,
) -> tuple[StagePlan, ...]:
    usual = StagePlan()
    if not (window or features or classifier or kernel or select):
        return (usual,)
    features = features or ("hog" if classifier or kernel or select else "patches:keep=true")
    if has_network(features):
        return network_stages(usual, features, window, classifier, kernel, select)
    steps = make_representation(features).steps
    chosen = StagePlan(features, size=window, margin=0, padded=False, epochs=0, passes=1)
    if classifier or kernel or select:
        make_classifier(classifier or "svm", kernel or "gaussian")
        return (
            dataclasses.replace(
                chosen, classifier=classifier or "svm", kernel=kernel or "gaussian", select=select
            ),
        )
    if steps[-1].name != "nystroem":
        chosen = dataclasses.replace(chosen, features=f"{features}+nystroem:keep=true")
    return (chosen,)
