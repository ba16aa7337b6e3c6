"""From the user's options to a training plan. An option changes only what it names."""

import dataclasses
from typing import Any

from detector.base.errors import InvalidValueError
from detector.base.records import require
from detector.base.specs import parse_chain
from detector.features.maps import make_map
from detector.features.registry import Chain, Features, make_representation
from detector.learning.joint.plan import JointPlan
from detector.learning.plan import NETWORK_RECIPE, Augmentation, Plan, StagePlan
from detector.machines.kernels.registry import make_kernel
from detector.scanning.joint.pooling import Pooling

SMALLEST_WINDOW, LARGEST_WINDOW = 8, 256


def joint_plan_for(
    mirror: bool = True,
    rotate: float | None = None,
    window: tuple[int, int] | None = None,
    features: Features | None = None,
    classifier: str | None = None,
    kernel: str | None = None,
    select: int | None = None,
    feature_map: str | None = None,
) -> JointPlan | None:
    """None if the options ask for templates on a hand-made map, or for a representation of crops."""
    maps = [str(spec) for spec in parse_chain(feature_map or "learned")]
    if "learned" not in [spec.partition(":")[0] for spec in maps]:
        return None
    require(
        sorted(maps) in (["learned"], ["cells", "learned"]),
        f"The map {feature_map!r} is not possible; the learned map is given as learned or as learned+cells.",
    )
    is_network = isinstance(features, str) and _is_dense_network(features)
    if window or select is not None or (features and not is_network):
        require(
            not feature_map,
            "The learned map pools its own features, so it takes no --window or --select, and no --features "
            "but network; leave those out, or give --map cells.",
        )
        return None
    _check_rotation(rotate)
    estimator = classifier or ("svm" if kernel else None)
    if estimator:
        _check_classifier(estimator, kernel or "gaussian")
        make_kernel(kernel or "gaussian").check((1 + Pooling.grid**2) * JointPlan.channels)
    return JointPlan(
        maps=(*sorted(maps, reverse=True), *([str(features)] if is_network else [])),
        choose=not (feature_map or is_network),
        mirror=mirror,
        rotate=JointPlan.rotate if rotate is None else rotate,
        classifier=estimator,
        kernel=kernel or "gaussian",
    )


def _is_dense_network(features: str) -> bool:
    if not features.strip().lower().startswith("network"):  # module:Class is no SPEC, so it is not parsed
        return False
    first, *others = parse_chain(features)
    return first.name == "network" and not others and not {"size", "grid"} & set(first.settings)


def _check_classifier(classifier: str, kernel: str) -> None:
    from detector.machines.specs import make_classifier  # scikit-learn is slow to import

    make_classifier(classifier, kernel)


def _check_rotation(rotate: float | None) -> None:
    if rotate is not None and not 0 <= rotate <= 180:
        raise InvalidValueError(f"The rotation is from 0 to 180 degrees, not {rotate:g}.")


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
    _check_rotation(rotate)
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
    _check_classifier(stage.classifier, stage.kernel)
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
