"""From the user's options to a training plan. An option changes only what it names."""

import dataclasses
from typing import Any

from detector.base.errors import InvalidValueError
from detector.features.maps import make_map
from detector.features.registry import Chain, Features, make_representation
from detector.learning.plan import NETWORK_RECIPE, Augmentation, Plan, StagePlan
from detector.machines.specs import make_classifier

SMALLEST_WINDOW, LARGEST_WINDOW = 8, 256


def plan_for(
    mirror: bool = True,
    rotate: float | None = None,
    window: tuple[int, int] | None = None,
    features: Features | None = None,
    classifier: str | None = None,
    kernel: str | None = None,
    select: int | None = None,
    feature_map: str | None = None,
) -> Plan:
    """Options are checked here, so that a mistake shows before any work is done."""
    if rotate is not None and not 0 <= rotate <= 180:
        raise InvalidValueError(f"The rotation is from 0 to 180 degrees, not {rotate:g}.")
    if window is not None and not SMALLEST_WINDOW <= min(window) <= max(window) <= LARGEST_WINDOW:
        raise InvalidValueError(
            f"A window's sides are from {SMALLEST_WINDOW} to {LARGEST_WINDOW} pixels, "
            f"not {window[0]}x{window[1]}."
        )
    if select is not None and select < 1:
        raise InvalidValueError(f"The number of features to select must be at least 1, not {select}.")
    usual, features = StagePlan(), None if features == "" else features
    stage = dataclasses.replace(
        usual,
        features=usual.features if features is None else features,
        padded=features is None,
        size=window,
        classifier=classifier or ("svm" if kernel else usual.classifier),  # a kernel alone means its SVM
        kernel=kernel or usual.kernel,
        select=select,
    )
    make_classifier(stage.classifier, stage.kernel)
    representation = make_representation(stage.features)
    representation.require_savable()
    return Plan(
        Augmentation(mirror=mirror) if rotate is None else Augmentation(mirror, rotate),
        feature_map=make_map(feature_map or "cells"),
        stages=_with_network(stage, representation) if representation.has_network else (stage,),
    )


def _with_network(stage: StagePlan, representation: Chain) -> tuple[StagePlan, StagePlan]:
    """The usual stage, which picks the few candidates that a network has time for, and the network's."""
    network: Any = representation.split_after_network()[0].steps[-1]
    backbone = network.fit().backbone_  # so that a failed download shows before any work is done
    return StagePlan(passes=1, survivors=5), dataclasses.replace(
        stage,
        size=stage.size or (backbone.width, backbone.height),
        fill=1.0 if stage.size else 0.8,
        classifier="nystroem:centres=600:C=1" if stage.classifier == "nystroem" else stage.classifier,
        recipe=NETWORK_RECIPE,
        samples=4_000,
        rounds=1,
        carry=0.4,
        refine_again=False,  # on validation, a second step drifted more often than it helped
        survivors=1.5,
    )
