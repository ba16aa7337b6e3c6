"""`train`: from a data set to a Detector."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from detector.base.cores import use_cores
from detector.base.errors import DetectorError, InvalidValueError
from detector.base.progress import Progress, silent
from detector.base.records import require
from detector.features.learned import GridMap
from detector.features.registry import Features, make_representation
from detector.io.dataset import UNNAMED, Dataset
from detector.io.files import find_images
from detector.io.images import ImageSource
from detector.io.labels.reading import DatasetSource, read_dataset
from detector.learning import advice, duration
from detector.learning.backgrounds import stock_backgrounds
from detector.learning.joint.choices import learn_with_choices
from detector.learning.joint.maps import make_maps
from detector.learning.joint.plan import JointPlan
from detector.learning.options import joint_plan_for, plan_for
from detector.learning.plan import Plan
from detector.learning.scenes import Scene, background_scene, readable, scenes_of
from detector.learning.shapes import has_context
from detector.model import Detector
from detector.scanning import boxes as geometry
from detector.scanning.suppression import RIVAL_OVERLAP

Backgrounds = str | os.PathLike[str] | Iterable[ImageSource]
LEAST_NEGATIVE_CROPS = 100


def train(
    dataset: DatasetSource,
    *,
    labels: str | Sequence[str] | None = None,
    backgrounds: Backgrounds | None = None,
    crops: DatasetSource | None = None,
    partial_labels: bool = False,
    mirror: bool = True,
    rotate: float | None = None,
    window: tuple[int, int] | None = None,
    map: str | None = None,
    features: Features | None = None,
    classifier: str | None = None,
    kernel: str | None = None,
    select: int | None = None,
    label_frame: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
    announce: Callable[[float], None] | None = None,
) -> Detector:
    """Learn to find the labelled classes. The same data, options and seed give the same model.

    Args:
        dataset: a label file or folder in any format that is read, or images and boxes in memory.
        labels: the classes to learn. Default: all of them.
        backgrounds: a folder, or images, with no object in them.
        crops: more positives, as crops that the object fills.
        partial_labels: the labelled images hold many objects with no box.
        mirror: a mirrored object is still of its class.
        rotate: also learn objects turned by up to so many degrees either way.
        window: the width and height, in pixels, at which the kernel stage sees an object.
        map: the SPEC of the feature map. Default: the learned map, with gradient cells if they help.
        features, classifier, kernel, select: SPECs for the kernel stage, and how many features it keeps.
        label_frame: see `detector train --help`.
        jobs: the number of threads. Default: one for each core.
        progress: called with a phase's name, the steps done and the steps in all.
        announce: called once, before the work starts, with about how many seconds it will take.

    Raises:
        DetectorError: if the data or an option cannot be used; the message says why.
    """
    options = (mirror, rotate, window, features, classifier, kernel, select, map)
    joint_plan = joint_plan_for(*options)
    maps = make_maps(joint_plan.maps) if joint_plan else None
    require(
        maps or not (joint_plan and map), "Only a ResNet can be joined to the learned map; leave --map out."
    )
    plan = None if maps else plan_for(*options)
    _check_seed(seed)
    wanted = [labels] if isinstance(labels, str) else list(dict.fromkeys(labels or ()))
    data = read_training_set(dataset, wanted, label_frame)
    wanted = _check_labels(data, wanted)
    if crops is not None:
        data = _with_crops(data, crops, wanted)
    if joint_plan and maps and (map or _has_context(data, wanted)):
        joint_plan = dataclasses.replace(joint_plan, seed=seed)
        return _train_jointly(
            data, wanted, maps, joint_plan, backgrounds, partial_labels, jobs, progress, announce
        )
    plan = plan or plan_for(*options)
    if announce:
        announce(duration.cascade_seconds(len(wanted), jobs))
    return train_to_plan(data, wanted, plan, backgrounds, partial_labels, seed, jobs, progress)


def _has_context(dataset: Dataset, labels: list[str]) -> bool:
    """The learned map looks far around an object, which crops do not show. Gradient cells suit those."""
    return has_context(scenes_of(dataset, labels, False, []))


def _train_jointly(
    dataset: Dataset,
    labels: list[str],
    maps: list[GridMap],
    plan: JointPlan,
    backgrounds: Backgrounds | None,
    partial_labels: bool,
    jobs: int | None,
    progress: Progress,
    announce: Callable[[float], None] | None,
) -> Detector:
    problems, notes = list(dataset.problems), list[str]()
    empty_scenes = _background_scenes(backgrounds, problems)
    with use_cores(jobs):
        scenes = readable(scenes_of(dataset, labels, partial_labels, problems), problems)
        counts = np.bincount([kind for scene in scenes for kind in scene.classes], minlength=len(labels))
        problems += [_left_out(label) for label, count in zip(labels, counts, strict=True) if not count]
        if not counts.any():
            raise DetectorError(f"There is nothing to learn from. {problems[-1]}")
        renumbered = np.cumsum(counts > 0) - 1
        scenes = [dataclasses.replace(scene, classes=renumbered[scene.classes]) for scene in scenes]
        objects = {label: int(count) for label, count in zip(labels, counts, strict=True) if count}
        scenes += readable(empty_scenes, problems)
        if _lacks_negatives(scenes):
            scenes += [background_scene(image) for image in stock_backgrounds()]
            notes += map(advice.lack_of_backgrounds, objects)
        if announce:
            announce(duration.joint_seconds(scenes, len(objects), maps, plan, jobs))
        component, held_out, verdict = learn_with_choices(
            scenes, list(objects), maps, plan, lambda share: progress("Training", int(100 * share), 100)
        )
    progress("Training", 100, 100)
    has_network = any(part.name == "network" for part in maps)
    notes += advice.on_choices(*verdict)
    for label, count in objects.items():
        notes += advice.advise(label, count, held_out.get(label), has_network)
    return Detector(
        [component], {"held_out": held_out, "advice": notes, "problems": list(dict.fromkeys(problems))}
    )


def _check_seed(seed: int) -> None:
    require(seed >= 0, f"The seed must be 0 or more, not {seed}.")


def _left_out(label: str) -> str:
    return f"Left out {label!r}: it has no box of 2 pixels or more on a readable image."


def read_training_set(
    source: DatasetSource, labels: Sequence[str], label_frame: str | None = None
) -> Dataset:
    """Read a data set, in which boxes with no class take the one label that was asked for."""
    return read_dataset(source, label_frame=label_frame, unnamed=labels[0] if len(labels) == 1 else UNNAMED)


def train_to_plan(
    dataset: Dataset,
    labels: list[str],
    plan: Plan,
    backgrounds: Backgrounds | None = None,
    partial_labels: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Detector:
    """Templates and stages for each class in turn. The recipes of the thesis's detectors call it too."""
    from detector.learning.cascades import CascadeLearner  # it needs scikit-learn, which is slow to import

    problems, notes, held_out, components = list(dataset.problems), [], {}, []
    empty_scenes = _background_scenes(backgrounds, problems)
    has_network = any(make_representation(stage.features).has_network for stage in plan.stages)
    with use_cores(jobs):
        for label in labels:
            scenes = scenes_of(dataset, label, partial_labels, problems) + empty_scenes
            objects = sum(len(scene.objects) for scene in scenes)
            if not objects:
                problems.append(_left_out(label))
                continue
            if _lacks_negatives(scenes):
                scenes += [background_scene(image) for image in stock_backgrounds()]
                notes.append(advice.lack_of_backgrounds(label))
            component, figures = CascadeLearner(label, scenes, plan, seed, progress, problems).learn()
            components.append(dataclasses.replace(component, rivals=_rivals(dataset, label, labels)))
            notes += advice.advise(label, objects, figures, has_network)
            if figures:
                held_out[label] = figures
    if not components:
        raise DetectorError(f"There is nothing to learn from. {problems[-1]}")
    return Detector(
        components, {"held_out": held_out, "advice": notes, "problems": list(dict.fromkeys(problems))}
    )


def _check_labels(dataset: Dataset, wanted: list[str]) -> list[str]:
    known = list(dataset.counts())
    if not known:
        raise DetectorError(" ".join(["The data set has no labelled object.", *dataset.problems[:1]]))
    for label in wanted:
        if label not in known:
            raise InvalidValueError(
                f"No object is labelled {label!r}; the classes are {', '.join(map(repr, known))}."
            )
    return wanted or known


def _with_crops(dataset: Dataset, source: DatasetSource, labels: list[str]) -> Dataset:
    extra = read_training_set(source, labels)
    if len(labels) == 1 and len(extra.crops) == 1:
        extra = dataclasses.replace(extra, crops={labels[0]: next(iter(extra.crops.values()))})
    if not set(extra.crops) & set(labels):
        raise DetectorError(
            f"The extra crops hold none of {', '.join(labels)}: give a folder for each class."
        )
    return dataclasses.replace(
        dataset,
        crops={
            name: dataset.crops.get(name, []) + extra.crops.get(name, [])
            for name in dataset.crops | extra.crops
        },
        negative_crops=dataset.negative_crops + extra.negative_crops,
        problems=dataset.problems + extra.problems,
    )


def _background_scenes(backgrounds: Backgrounds | None, problems: list[str]) -> list[Scene]:
    if isinstance(backgrounds, str | os.PathLike):
        folder = Path(backgrounds)
        if not folder.is_dir():
            raise DetectorError(f"There is no folder {folder} to take backgrounds from.")
        backgrounds = find_images(folder)
        if not backgrounds:
            raise DetectorError(f"The backgrounds folder {folder} holds no images.")
    scenes = []
    for source in () if backgrounds is None else backgrounds:
        try:
            scenes.append(background_scene(source))
        except DetectorError as error:
            problems.append(f"Skipped: {error}")
    return scenes


def _lacks_negatives(scenes: list[Scene]) -> bool:
    """True unless some scene has real room beside its objects, or there are many negative crops."""
    searchable = [scene for scene in scenes if not scene.partial]
    if sum(scene.is_crop for scene in searchable) >= LEAST_NEGATIVE_CROPS:
        return False
    whole = [scene for scene in searchable if not scene.is_crop]
    return not any(geometry.sizes(s.objects).prod(1).max(initial=0) < 0.6 * s.width * s.height for s in whole)


def _rivals(dataset: Dataset, label: str, labels: list[str]) -> tuple[str, ...]:
    """The other classes, less those that the labels often put on the same box as this one."""

    def shared_share(other: str) -> float:
        overlaps = [geometry.iou(image.objects(label), image.objects(other)) for image in dataset.images]
        both = sum(int((table > RIVAL_OVERLAP).sum()) for table in overlaps)
        return both / max(np.min([sum(table.shape[side] for table in overlaps) for side in (0, 1)]), 1)

    return tuple(other for other in labels if other != label and shared_share(other) < 0.1)
