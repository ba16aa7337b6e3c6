"""Running a model over labelled images, to measure it."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from detector.base.cores import in_parallel, use_cores
from detector.base.errors import DetectorError, InvalidValueError
from detector.base.progress import Progress, silent
from detector.evaluation.goals import Goal, choose, shortfall
from detector.evaluation.results import ClassResult, Evaluation
from detector.evaluation.whole_images import as_verdicts, images_with, images_without
from detector.io.dataset import UNNAMED, LabelledImage
from detector.io.labels.reading import DatasetSource, read_dataset
from detector.io.near_duplicates import are_among, fingerprint
from detector.io.unreadable import UnreadableError
from detector.model import Detector, load
from detector.scanning.boxes import sizes
from detector.scanning.detections import Detections


def evaluate(
    model: Detector | str | os.PathLike[str],
    dataset: DatasetSource,
    *,
    labels: Sequence[str] | str | None = None,
    threshold: float | None = None,
    recall: float | None = None,
    precision: float | None = None,
    without: str | os.PathLike[str] | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    label_frame: str | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Measure a model on scenes with boxes. Of a set that is split, the test part is used.

    Args:
        model: a Detector, or what `load` takes.
        labels: the classes to measure; by default, all that both the model and the data have.
        threshold: the score at which to take precision, recall and counts; by default, the model's own.
        recall, precision: in place of a threshold, take each class's that just reaches this.
        without: a folder of images with no object. The data set may then be a folder of images with one.
        min_size, max_size: as in `Detector.detect`. Objects outside these heights still count.
        label_frame: what the boxes were drawn on: "upright", "stored" or "resized".
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise InvalidValueError(f"The threshold is a probability from 0 to 1, not {threshold}.")
    goal = _goal(threshold, recall, precision)
    if jobs is not None and jobs < 1:
        raise InvalidValueError(f"The number of jobs must be at least 1, not {jobs}.")
    detector = load(model) if isinstance(model, str | os.PathLike) else model
    data = read_dataset(dataset, purpose="test", label_frame=label_frame)
    notes: list[str] = []
    images = [image for image in data.images if not image.partial]
    if partial := len(data.images) - len(images):
        notes.append(f"Left out, as they are not marked as fully labelled: {partial} of the images.")
    is_by_image = without is not None and not _classes_in(images)
    images += images_with(data, detector.labels) if is_by_image else []
    images += [] if without is None else images_without(without)
    if not _classes_in(images):
        hint = " Give --without to judge whole images; `detector compare` measures crops." * bool(data.crops)
        kind = "only crops" if data.crops else "no fully labelled object"
        raise DetectorError(f"Evaluation needs whole images with boxes, and this data set has {kind}.{hint}")
    wanted = [labels] if isinstance(labels, str) else list(labels or [])
    pairs = _pair_classes(list(detector.labels), _classes_in(images), wanted, notes)

    trained_on = detector.training.get("fingerprints", [])
    fingerprints: list[str] = []

    def detect(image: LabelledImage) -> Detections | UnreadableError:
        try:
            pixels = image.read()
        except UnreadableError as error:
            return error
        if trained_on:
            fingerprints.append(fingerprint(pixels))
        found = detector.detect(pixels, threshold=0, min_size=min_size, max_size=max_size)
        return as_verdicts(found, pixels) if is_by_image else found

    scanned: dict[LabelledImage, Detections] = {}
    with use_cores(jobs):
        outcomes = in_parallel(detect, images, lambda done, total: progress("Detecting", done, total))
    for image, outcome in zip(images, outcomes, strict=True):
        if isinstance(outcome, UnreadableError):
            notes.append(f"{outcome} It was left out.")
        else:
            scanned[image] = outcome
    if seen := sum(are_among(fingerprints, trained_on)):
        notes.insert(
            0,
            f"The model was trained on {seen} of these {len(scanned)} images, or on copies of them, so the "
            "figures flatter it. Measure it on other images.",
        )
    least = detector.thresholds if threshold is None else dict.fromkeys(detector.labels, threshold)
    results = {
        own: ClassResult(
            name, least[own], list(scanned), [each[each.labels == own] for each in scanned.values()]
        )
        for name, own in pairs.items()
        if name in _classes_in(list(scanned))
    }
    if not results:
        raise DetectorError(f"No image with an object could be read. {notes[-1]}")
    choices = {own: choose(result.curve, goal) for own, result in results.items()} if goal else {}
    if goal:
        notes += filter(
            None, (shortfall(each.label, each.curve, goal, choices[own]) for own, each in results.items())
        )
    chosen = {own: choice.threshold for own, choice in choices.items() if choice}
    least |= chosen
    reported = [_reported(found, least, pairs) for found in scanned.values()]
    final = [
        replace(result, threshold=least[own], reported=reported, choice=choices.get(own))
        for own, result in results.items()
    ]
    notes += [] if is_by_image else _size_notes(final, min_size, max_size)
    # What is said of reading them as crops does not hold for whole images.
    problems = [problem for problem in data.problems if not is_by_image or problem.endswith("skipped.")]
    return Evaluation(final, notes, problems, chosen, is_by_image, len(images) - len(scanned))


def _goal(threshold: float | None, recall: float | None, precision: float | None) -> Goal | None:
    if [threshold, recall, precision].count(None) < 2:
        raise InvalidValueError("Give only one of a threshold, a recall and a precision.")
    goal = None if precision is None else Goal("precision", precision)
    goal = goal if recall is None else Goal("recall", recall)
    if goal and not 0 < goal.least <= 1:
        raise InvalidValueError(
            f"The {goal.measure} is a share above 0 and up to 1, such as 0.95, not {goal.least:g}."
        )
    return goal


def _reported(found: Detections, least: dict[str, float], pairs: dict[str, str]) -> Detections:
    """What passes the thresholds, under the data set's names."""
    found = found[found.scores >= np.array([least[label] for label in found.labels.tolist()])]
    names = {own: name for name, own in pairs.items()}
    return replace(found, labels=np.array([names.get(own, own) for own in found.labels.tolist()], str))


def _classes_in(images: list[LabelledImage]) -> list[str]:
    return sorted({str(label) for image in images for label in image.labels[~image.ignored]})


def _pair_classes(
    in_model: list[str], in_data: list[str], wanted: list[str], notes: list[str]
) -> dict[str, str]:
    """For each class of the data that is to be measured, the model's name for it."""
    for name in wanted:
        if not (_namesake(name, in_data) or (in_data == [UNNAMED] and _namesake(name, in_model))):
            raise DetectorError(f"The data set has no class {name!r}; it has {', '.join(in_data)}.")
    chosen = list(dict.fromkeys(_namesake(name, in_data) or UNNAMED for name in wanted)) or in_data
    pairs = {name: own for name in chosen if (own := _namesake(name, in_model))}
    candidates = [own for name in wanted if (own := _namesake(name, in_model))] or in_model
    if not pairs and len(chosen) == len(candidates) == 1 and (wanted or UNNAMED in chosen + candidates):
        notes.append(f"The model's class {candidates[0]!r} was taken for the data set's {chosen[0]!r}.")
        return {chosen[0]: candidates[0]}
    unknown = [name for name in chosen if name not in pairs]
    if not pairs or (wanted and unknown):
        hint = " If the names mean the same, give the data set's with --label." * (
            len(in_model) == 1 and not pairs
        )
        hint += " Say with --label which class the boxes are." * (chosen == [UNNAMED])
        raise DetectorError(
            f"The model finds {', '.join(in_model)}, but not the data set's {', '.join(unknown)}.{hint}"
        )
    if unknown:
        notes.append(f"Not measured, as the model does not know them: {', '.join(unknown)}.")
    if not wanted and (absent := [own for own in in_model if own not in pairs.values()]):
        notes.append(f"Not measured, as the data set has none: {', '.join(absent)}.")
    return pairs


def _namesake(name: str, names: list[str]) -> str | None:
    return (
        name
        if name in names
        else next((other for other in names if other.casefold() == name.casefold()), None)
    )


def _size_notes(results: list[ClassResult], min_size: float | None, max_size: float | None) -> list[str]:
    boxes = np.concatenate([image.objects(result.label) for result in results for image in result.images])
    heights = sizes(boxes)[:, 1]
    outside = np.count_nonzero((heights < (min_size or 0)) | (heights > (max_size or np.inf)))
    return [f"The sizes asked for leave out {outside} of the objects, which still count."] * bool(outside)
