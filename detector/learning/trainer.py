"""`train`: from a data set to a Detector."""

import dataclasses
import math
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from detector.base.cores import in_parallel, use_cores
from detector.base.errors import DetectorError, InvalidValueError
from detector.base.progress import Progress, part_of, silent
from detector.base.records import require
from detector.features.registry import Features
from detector.io.dataset import UNNAMED, Dataset
from detector.io.files import find_images
from detector.io.images import ImageSource
from detector.io.labels.reading import DatasetSource, read_dataset
from detector.io.near_duplicates import fingerprint, group_near_duplicates, thumbnail
from detector.learning import advice, teaching
from detector.learning.calibration import mean_ap
from detector.learning.duration import seconds_to_learn
from detector.learning.known import start_for
from detector.learning.learner import Learner
from detector.learning.options import LARGE, recipe_for
from detector.learning.recipe import Recipe
from detector.learning.scenes import LEAST_IMAGES, Scene, background_scene, has_context, readable, scenes_of
from detector.learning.turning import gain_from_turns
from detector.model import Detector
from detector.scanning import boxes as geometry
from detector.words import Names, from_words

Photos = str | os.PathLike[str] | Iterable[ImageSource]
LEAST_NEGATIVE_CROPS = 100
UNBEATABLE_AP = 0.98
LEAST_TO_COMPARE = 3
"""Images of a class. Rough figures are better than none for choosing between two models."""

ALLOWANCE = 0.02
"""In held-out AP. A shipped model has seen many more scenes than the held-out images can show."""


def train(
    dataset: DatasetSource | Photos,
    *,
    labels: str | Sequence[str] | None = None,
    backgrounds: Photos | None = None,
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
    find: Names | None = None,
    unlabelled: Photos | None = None,
    save_labels: str | os.PathLike[str] | None = None,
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
        map: the SPEC of the feature map. Default: learned, or cells if most examples are crops.
            With "large", a fast model is given instead if its held-out AP is no lower.
        features, classifier, kernel, select: SPECs for the kernel stage, and how many features it keeps.
        find: names, as for `from_words`. `dataset` is then a folder, or images, which the large model labels.
        unlabelled: a folder, or images, which the model of `map="large"` labels for a fast one.
        save_labels: a COCO file for the labels that `find` or `unlabelled` led to.
        label_frame: see `detector train --help`.
        jobs: the number of threads. Default: one for each core.
        progress: called with a phase's name, the steps done and the steps in all.
        announce: called once, before the work starts, with about how many seconds it will take.

    Raises:
        DetectorError: if the data or an option cannot be used; the message says why.
    """
    options = (mirror, rotate, window, features, classifier, kernel, select)
    asked = recipe_for(*options, map)
    require(seed >= 0, f"The seed must be 0 or more, not {seed}.")
    wanted = [labels] if isinstance(labels, str) else list(dict.fromkeys(labels or ()))

    def learn(
        data: Dataset,
        classes: list[str],
        recipe: Recipe,
        announce: Callable[[float], None] | None = None,
        **changes: Any,
    ) -> Detector:
        recipe = dataclasses.replace(recipe, seed=seed, **changes)
        return train_to_recipe(data, classes, recipe, backgrounds, partial_labels, jobs, progress, announce)

    def fit(data: Dataset, spec: str | None, **changes: Any) -> Detector:
        if not (spec or has_context(scenes_of(data, wanted, False, []))):
            spec = "cells"  # the learned map looks far around an object
        return learn(data, wanted, asked if spec == map else recipe_for(*options, spec), announce, **changes)

    def fit_usual(data: Dataset) -> Detector:
        """A shipped model that knows some of the names competes, unless an option names a part."""
        own = fit(data, map)
        if any(options[1:]) or map:
            return own
        with use_cores(jobs):
            start = start_for(data, own.labels, mirror)
        if start is None:
            return own
        model, known, recipe = start
        parts = [learn(data, known, recipe)]
        started, usual = parts[0].training["held_out"], own.training["held_out"]
        gains = [started[label]["ap"] - usual[label]["ap"] for label in started.keys() & usual]
        if sum(gains) < -ALLOWANCE * len(gains):
            return own
        if rest := [label for label in own.labels if label not in known]:
            parts.append(learn(data, rest, asked, try_turns=False))
        notes = [advice.on_start(model, known), *(note for part in parts for note in part.training["advice"])]
        held_out = {label: each for part in parts for label, each in part.training["held_out"].items()}
        components = [component for part in parts for component in part._components]
        return Detector(components, own.training | {"held_out": held_out, "advice": notes})

    def fit_large(data: Dataset) -> Detector:
        """Its boxes miss things that look like no object, so the fast model competes."""
        large = fit(data, LARGE, least_images=LEAST_TO_COMPARE)
        if (reached := mean_ap(large.training["held_out"])) >= UNBEATABLE_AP:
            return large
        fast = fit(data, None, least_images=LEAST_TO_COMPARE, try_turns=False)
        if (other := mean_ap(fast.training["held_out"])) < reached:
            return large
        notes = [note for note in fast.training["advice"] if "--map large" not in note]
        return Detector(
            fast._components, fast.training | {"advice": [advice.on_fast_model(other, reached), *notes]}
        )

    if find is not None:
        require(
            not (wanted or crops is not None or unlabelled is not None or map == LARGE),
            "--find learns from photos alone; leave out --label, --crops, --unlabelled and --map large.",
        )
        photos, data = _photos(dataset, "photos"), Dataset()
        teacher = from_words(find)
    else:
        data = read_training_set(dataset, wanted, label_frame)
        wanted = _check_labels(data, wanted)
        if crops is not None:
            data = _with_crops(data, crops, wanted)
        if unlabelled is None:
            return fit_large(data) if map == LARGE else fit_usual(data)
        photos = _without_labelled(_photos(unlabelled, "unlabelled photos"), data)
        teacher = fit_large(data)
    taught, least_sure = teaching.label_photos(teacher, photos, jobs, progress)
    data = dataclasses.replace(
        data, images=data.images + taught.images, problems=data.problems + taught.problems
    )
    wanted = _found_labels(teacher.labels, data)
    saved = save_labels and str(teaching.save_model_labels(taught, Path(save_labels)))
    model = fit(data, None if map == LARGE else map)
    notes = [*(teacher.training["advice"] if find else ()), advice.AGREEMENT]
    return Detector(
        model._components,
        model.training | {"advice": notes, "labelling": {"saved": saved, "least_sure": least_sure}},
    )


def train_to_recipe(
    dataset: Dataset,
    labels: list[str],
    recipe: Recipe,
    backgrounds: Photos | None = None,
    partial_labels: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
    announce: Callable[[float], None] | None = None,
) -> Detector:
    """The recipes of the thesis's detectors call it too."""

    def report(share: float) -> None:
        progress("Training", int(100 * share), 100)

    with use_cores(jobs):
        data = prepare(dataset, labels, backgrounds, partial_labels)
        learner, notes = Learner(data.scenes, list(data.objects), recipe), data.notes
        if announce:
            announce(seconds_to_learn(learner, jobs))
        share = 0.7 if recipe.try_turns else 1
        component, held_out = learner.learn(part_of(report, 0, share))
        if recipe.try_turns and (gain := gain_from_turns(learner, held_out, part_of(report, share, 1))):
            notes.append(advice.on_turns(gain))
    report(1)
    parts = component.describe()[0]
    kinds = (parts["map"], *(stage["features"] for stage in parts["stages"]))
    has_network = parts["map"] == LARGE or any("network" in text for text in kinds)
    for label, count in data.objects.items():
        notes += advice.advise(label, count, held_out.get(label), has_network)
    training = {"held_out": held_out, "advice": notes, "problems": list(dict.fromkeys(data.problems))}
    return Detector([component], training | {"fingerprints": data.fingerprints})


class Prepared(NamedTuple):
    """The readable scenes, the objects of each class that has any, and the images' fingerprints."""

    scenes: list[Scene]
    objects: dict[str, int]
    fingerprints: list[str]
    notes: list[str]
    problems: list[str]


def prepare(
    dataset: Dataset, labels: list[str], backgrounds: Photos | None = None, partial_labels: bool = False
) -> Prepared:
    problems, notes = list(dataset.problems), list[str]()
    empty_scenes = _background_scenes(backgrounds, problems)
    scenes = readable(scenes_of(dataset, labels, partial_labels, problems), problems)
    counts = np.bincount([kind for scene in scenes for kind in scene.classes], minlength=len(labels))
    objects = {label: int(count) for label, count in zip(labels, counts, strict=True) if count}
    problems += [
        f"Left out {label!r}: it has no box of 2 pixels or more on a readable image."
        for label in labels
        if label not in objects
    ]
    if not objects:
        raise DetectorError(f"There is nothing to learn from. {problems[-1]}")
    labelled, renumbered = len(scenes), np.cumsum(counts > 0) - 1
    scenes += readable(empty_scenes, problems)
    if _lacks_negatives(scenes):
        from detector.learning.backgrounds import stock_backgrounds

        scenes += [background_scene(image) for image in stock_backgrounds()]
        notes += map(advice.lack_of_backgrounds, objects)
    thumbnails = in_parallel(lambda scene: thumbnail(scene.source), scenes)
    groups = group_near_duplicates(thumbnails)
    shown = groups[[bool(len(scene.objects)) for scene in scenes]]
    if len(shown) >= LEAST_IMAGES and np.bincount(shown).max() > len(shown) / 2:
        # Too little would be left to learn from without that group.
        groups = group_near_duplicates(thumbnails, largest=math.ceil(len(shown) / Recipe.folds))
        notes.append(advice.ONE_SCENE)
    scenes = [
        dataclasses.replace(scene, classes=renumbered[scene.classes], group=int(group))
        for scene, group in zip(scenes, groups, strict=True)
    ]
    prints = [
        fingerprint(small)
        for small, scene in zip(thumbnails[:labelled], scenes, strict=False)
        if not scene.is_crop
    ]
    return Prepared(scenes, objects, prints, notes, problems)


def read_training_set(
    source: DatasetSource, labels: Sequence[str], label_frame: str | None = None
) -> Dataset:
    """Read a data set, in which boxes with no class take the one label that was asked for."""
    return read_dataset(source, label_frame=label_frame, unnamed=labels[0] if len(labels) == 1 else UNNAMED)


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


def _photos(photos: Any, role: str) -> list[ImageSource]:
    if not isinstance(photos, str | os.PathLike):
        return list(photos)
    if not Path(photos).is_dir():
        raise DetectorError(f"There is no folder {photos} to take {role} from.")
    if not (found := find_images(photos)):
        raise DetectorError(f"The {role} folder {photos} holds no images.")
    return list(found)


def _without_labelled(photos: list[ImageSource], data: Dataset) -> list[ImageSource]:
    """One folder may hold both kinds."""
    known = {
        Path(image.source).resolve() for image in data.images if isinstance(image.source, str | os.PathLike)
    }
    photos = [
        one for one in photos if not (isinstance(one, str | os.PathLike) and Path(one).resolve() in known)
    ]
    require(photos, "All the photos of --unlabelled are among the labelled ones.")
    return photos


def _found_labels(labels: Sequence[str], data: Dataset) -> list[str]:
    """A name that nothing was found for is noted among the problems."""
    found = [label for label in labels if label in data.counts()]
    missing = ", ".join(repr(label) for label in labels if label not in found)
    sentence = (
        f"No photo surely shows {missing}; try other words, as in NAME=DESCRIPTION, or label a few photos."
    )
    if not found:
        raise DetectorError(
            sentence if data.images else " ".join(["No photo can be read.", *data.problems[:1]])
        )
    data.problems += [sentence] * bool(missing)
    return found


def _background_scenes(backgrounds: Photos | None, problems: list[str]) -> list[Scene]:
    scenes = []
    for source in () if backgrounds is None else _photos(backgrounds, "backgrounds"):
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
