"""The jobs: training a model, scoring the models on the held-out images, and comparing representations."""

import json
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import detector
from detector.base.progress import Progress
from detector.io.atomic import write_atomically
from detector.io.dataset import Dataset
from detector.io.labels.reading import read_dataset
from detector.web.class_list import ClassList
from detector.web.held_out import Split
from detector.web.history import History, Scores
from detector.web.places import Places
from detector.web.share import Share

SPARE_SCANS = 100
"""After training, earlier models are scored again, the latest first, while that takes this many scans."""

_FIGURES = ("objects", "ap", "precision", "recall")
# Only first guesses for the progress bar; see `Share`.
_PHASES_PER_CLASS = 8
_COMPARISON_PHASES = 5


class Task(NamedTuple):
    places: Places
    split: Split
    classes: ClassList
    options: dict[str, Any]


def train_model(task: Task, progress: Progress) -> None:
    """The new model is kept before anything else is done, and is put to use last."""
    history, dataset = History(task.places), read_dataset(task.places.labels)
    history.keep_the_one_in_use()
    previous = history.in_use()
    training = replace(dataset, images=[each for each in dataset.images if each.name in task.split.training])
    classes = len(task.options.get("labels") or training.counts())
    with Share(progress, ("train", task.options, classes), _PHASES_PER_CLASS * classes, 0, 0.9) as report:
        model = detector.train(training, **task.options, progress=report)
    number = history.add(
        model,
        options=task.options,
        images=task.split.done,
        basis=task.split.training_hash,
        previous=previous,
        problems=model.training.get("problems", []),
    )
    spare = SPARE_SCANS // max(len(task.split.scoring), 1)
    earlier = [each for each in reversed(history.records()) if each not in (number, previous)][:spare]
    _score(task, dataset, {number, previous, *earlier}, progress, 0.9)
    history.use(number)


def score_models(task: Task, progress: Progress) -> None:
    history = History(task.places)
    history.keep_the_one_in_use()
    _score(task, read_dataset(task.places.labels), history.records(), progress, 0)


def _score(
    task: Task, dataset: Dataset, numbers: Collection[int | None], progress: Progress, start: float
) -> None:
    """Score those of these models whose figures are out of date."""
    history = History(task.places)
    held_out = Dataset(
        [image for image in dataset.images if image.name in task.split.scoring and not image.partial]
    )
    due = [
        number
        for number, record in reversed(history.records().items())
        if number in numbers
        and not history.problem(number, record)
        and not (record.scores and record.scores.basis == task.split.scoring_hash)
    ]
    with Share(progress, None, len(due), start, 1) as report:
        for number in due if held_out.counts() else []:
            classes = _figures(
                detector.load(history.path(number)),
                held_out,
                task.classes,
                partial(_as, f"scoring model {number}", report),
            )
            ap = float(np.mean([figures["ap"] for figures in classes.values()]))
            scores = Scores(
                basis=task.split.scoring_hash, images=len(held_out.images), ap=ap, classes=classes
            )
            history.set_scores(number, scores)


def _as(phase: str, report: Progress, _: str, done: int, total: int) -> None:
    report(phase, done, total)


def _figures(
    model: detector.Detector, held_out: Dataset, classes: ClassList, progress: Progress
) -> dict[str, Any]:
    """By each class's present name. The model scores 0 for a class that it does not know."""
    counts = held_out.counts()
    own_names = {classes.present_name(label): label for label in model.labels}
    own_names |= {label: label for label in model.labels if classes.present_name(label) == label}
    known = {name: own_names[name] for name in counts if name in own_names}
    measured = {}
    if known:
        images = [
            replace(image, labels=np.array([known.get(label, label) for label in image.labels], str))
            for image in held_out.images
        ]
        measured = detector.evaluate(
            model, Dataset(images), labels=list(known.values()), progress=progress
        ).classes
    unknown = {"ap": 0.0, "precision": None, "recall": 0.0}
    found = {name: measured.get(known.get(name), unknown | {"objects": counts[name]}) for name in counts}
    return {name: {key: figures[key] for key in _FIGURES} for name, figures in found.items()}


def compare_representations(task: Task, progress: Progress) -> None:
    from detector.reports.comparison import write_comparison_report

    places = task.places
    with Share(progress, ("compare", task.options), _COMPARISON_PHASES, 0, 0.9) as report:
        comparison = detector.compare(places.labels, **task.options, progress=report)
    progress("writing the report", 9, 10)
    command = comparison.train_command(places.labels)
    places.winner.unlink(missing_ok=True)  # so that no report ever stands beside another's winner
    write_comparison_report(comparison, places.report.parent, places.folder.name, command)
    write_atomically(places.winner, json.dumps(comparison.train_options()).encode())
