"""Running a model over labelled images, to measure it."""

import os
from collections.abc import Sequence

import numpy as np

from detector.base.cores import in_parallel, use_cores
from detector.base.errors import DetectorError, InvalidValueError
from detector.base.progress import Progress, silent
from detector.evaluation.results import ClassResult, Evaluation
from detector.io.dataset import UNNAMED, LabelledImage
from detector.io.labels.reading import DatasetSource, read_dataset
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
        min_size, max_size: as in `Detector.detect`. Objects outside these heights still count.
        label_frame: what the boxes were drawn on: "upright", "stored" or "resized".
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise InvalidValueError(f"The threshold is a probability from 0 to 1, not {threshold}.")
    if jobs is not None and jobs < 1:
        raise InvalidValueError(f"The number of jobs must be at least 1, not {jobs}.")
    detector = load(model) if isinstance(model, str | os.PathLike) else model
    data = read_dataset(dataset, purpose="test", label_frame=label_frame)
    notes: list[str] = []
    images = [image for image in data.images if not image.partial]
    if not _classes_in(images):
        kind = "only crops; `detector compare` measures those" if data.crops else "no fully labelled object"
        raise DetectorError(f"Evaluation needs whole images with boxes, and this data set has {kind}.")
    if partial := len(data.images) - len(images):
        notes.append(f"Left out, as they are not marked as fully labelled: {partial} of the images.")
    wanted = [labels] if isinstance(labels, str) else list(labels or [])
    pairs = _pair_classes(list(detector.labels), _classes_in(images), wanted, notes)

    def detect(image: LabelledImage) -> Detections | UnreadableError:
        try:
            return detector.detect(image.read(), threshold=0, min_size=min_size, max_size=max_size)
        except UnreadableError as error:
            return error

    scanned: dict[LabelledImage, Detections] = {}
    with use_cores(jobs):
        outcomes = in_parallel(detect, images, lambda done, total: progress("Detecting", done, total))
    for image, outcome in zip(images, outcomes, strict=True):
        if isinstance(outcome, UnreadableError):
            notes.append(f"{outcome} It was left out.")
        else:
            scanned[image] = outcome
    results = [
        ClassResult(
            name,
            detector.thresholds[own_name] if threshold is None else threshold,
            list(scanned),
            [found[found.labels == own_name] for found in scanned.values()],
        )
        for name, own_name in pairs.items()
        if name in _classes_in(list(scanned))
    ]
    if not results:
        raise DetectorError(f"No image with an object could be read. {notes[-1]}")
    return Evaluation(results, notes + _size_notes(results, min_size, max_size), data.problems)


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
