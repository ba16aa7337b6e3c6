"""The jobs: training a model, scoring the models on the held-out images, and comparing representations."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import detector
from detector.base.progress import Progress
from detector.io import model_file
from detector.io.atomic import write_atomically
from detector.io.dataset import UNNAMED, Dataset, LabelledImage
from detector.io.labels.assembling import assemble
from detector.io.labels.formats.coco import read_coco
from detector.io.labels.layout.discovery import Discovery
from detector.io.unreadable import UnreadableError
from detector.web import held_out
from detector.web.class_list import ClassList
from detector.web.entries import Entry
from detector.web.history import History, Scores
from detector.web.jobs import Finish
from detector.web.label_file import Encoder
from detector.web.places import Places
from detector.web.scoring import score
from detector.web.share import Share

SPARE_SCANS = 100
"""After training, earlier models are scored again, the latest first, while that takes this many scans."""

# Only first guesses for the progress bar; see `Share`.
_PHASES_PER_CLASS = 8
_COMPARISON_PHASES = 6


@dataclass(frozen=True)
class Task:
    """The labels as they were when the job began. Later edits must not reach it, or its record would lie."""

    places: Places
    entries: Mapping[str, Entry]
    classes: ClassList
    options: dict[str, Any]

    @cached_property
    def split(self) -> held_out.Split:
        return held_out.split(held_out.assign_sides(self.places, self.entries), self.entries, self.classes)

    @cached_property
    def dataset(self) -> Dataset:
        draft = read_coco(json.loads(Encoder().encode(self.entries, self.classes)), self.places.labels)
        found = Discovery(self.places.folder, [draft] if draft else [])
        return assemble(found, purpose="all", frame=None, unnamed=UNNAMED, keep_duplicates=False)

    @cached_property
    def scored_images(self) -> list[LabelledImage]:
        """None at all, unless one has an object."""
        images = [each for each in self.dataset.images if each.name in self.split.scoring and _decodes(each)]
        return images if Dataset(images).counts() else []


def _decodes(image: LabelledImage) -> bool:
    try:
        return bool(image.read().size)
    except UnreadableError:
        return False


def train_model(task: Task, progress: Progress) -> Finish:
    """The new model is kept only by the job's finish, so a cancelled job leaves none."""
    history = History(task.places)
    history.keep_the_one_in_use(task.classes)
    images = [each for each in task.dataset.images if each.name in task.split.training]
    training = replace(task.dataset, images=images)
    count = len(training.counts())
    with Share(progress, ("train", task.options, count), _PHASES_PER_CLASS * count, 0, 0.9) as report:
        model = detector.train(training, **task.options, progress=report)
    classes = {label: task.classes.called(label) or label for label in model.labels}
    previous, spare = history.in_use(), SPARE_SCANS // max(len(task.split.scoring), 1)
    earlier = [each for each in reversed(history.records()) if each != previous][:spare]
    with Share(progress, None, 1, 0.9, 0.93) as report:
        scores = _scores(task, model, classes, partial(_as, "scoring", report))
    _score_kept(task, {previous, *earlier}, progress, 0.93)
    facts = {
        "options": task.options,
        "classes": classes,
        "images": task.split.done,
        "basis": task.split.training_hash,
        "problems": model.training.get("problems", []),
        "scores": scores,
    }
    return partial(history.add, model_file.encode(model.to_record()), task.classes, facts)


def score_models(task: Task, progress: Progress) -> None:
    history = History(task.places)
    history.keep_the_one_in_use(task.classes)
    _score_kept(task, history.records(), progress, 0)


def _score_kept(task: Task, numbers: Collection[int | None], progress: Progress, start: float) -> None:
    """Score those of these models whose figures are out of date."""
    history = History(task.places)
    due = {
        number: record
        for number, record in reversed(history.records().items())
        if number in numbers
        and not history.problem(number, record)
        and not (record.scores and record.scores.basis == task.split.scoring_hash)
    }
    with Share(progress, None, len(due), start, 1) as report:
        for number, record in due.items():
            model, phase = detector.load(history.path(number)), f"scoring model {number}"
            if scores := _scores(
                task, model, record.present_classes(task.classes), partial(_as, phase, report)
            ):
                history.set_scores(number, scores)


def _scores(
    task: Task, model: detector.Detector, own: Mapping[str, str | None], progress: Progress
) -> Scores | None:
    if not task.scored_images:
        return None
    scores = score(model, own, task.scored_images, task.classes, task.split.scoring_hash, progress)
    return scores.model_copy(update={"is_one_scene": held_out.is_one_scene(task.places, task.entries)})


def _as(phase: str, report: Progress, _: str, done: int, total: int) -> None:
    report(phase, done, total)


def compare_representations(task: Task, progress: Progress) -> None:
    from detector.reports.comparison import write_comparison_report

    places = task.places
    with Share(progress, ("compare", task.options), _COMPARISON_PHASES, 0, 0.9) as report:
        comparison = detector.compare(task.dataset, **task.options, progress=report)
    progress("writing the report", 9, 10)
    command = comparison.train_command(places.labels)
    winner = comparison.train_options() | {"basis": held_out.hash_of(task.entries)}
    with places.locked("comparison"):
        places.winner.unlink(missing_ok=True)  # so that no report ever stands beside another's winner
        write_comparison_report(comparison, places.report.parent, places.folder.name, command)
        write_atomically(places.winner, json.dumps(winner).encode())
