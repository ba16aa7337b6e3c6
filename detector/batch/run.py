"""A whole run: from the inputs, through the workers, to the results."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from detector.base.progress import Progress, silent
from detector.batch import events, safety
from detector.batch.events import EventLog
from detector.batch.job import Done, Job, Workers, without_guesses
from detector.batch.journal import Journal
from detector.batch.label_folders import LabelFolder
from detector.batch.sequences import finished
from detector.batch.sources import Source, Sources
from detector.batch.tasks import Splitter
from detector.batch.workers import local_workers
from detector.io.ownership import locked, refuse_foreign
from detector.io.results.cells import encode_rows
from detector.io.results.formats import Destination, Document, Lines, PerInput
from detector.io.results.result import Contents, Result, Sink
from detector.io.results.whole import writing_counts

_UNDER_LOCK = "locked"  # the tag of the temporary file of an output that no other run can be writing


class Review(Protocol):
    """A file that is made from the pictures as well as the results."""

    path: Path

    def writing(self) -> AbstractContextManager[Callable[[Done], None]]: ...


@dataclass(frozen=True)
class Run:
    """What to do, and where the results go.

    Attributes:
        settings: all that a resumed run must have in common with the first, by the name that a user knows.
        other_inputs: files that are read besides the sources, such as the models.
        originals: the folder into which a listener copies inputs.
        scheduler: the address of a Dask cluster, which is used in place of `jobs` local cores.
    """

    job: Job
    sources: Sources
    splitter: Splitter
    contents: Contents
    settings: dict[str, object]
    other_inputs: Sequence[str]
    out: Destination | None
    counts: Path | None
    events: EventLog | None
    review: Review | None
    originals: Path | None
    resume: bool
    overwrite: bool
    jobs: int
    scheduler: str | None

    def execute(
        self, listeners: Sequence[AbstractContextManager[Sink]] = (), progress: Progress = silent
    ) -> None:
        """Do every input. The listeners are given each result in order, those of the resumed run first."""
        with ExitStack() as stack:
            journal = self._claim_outputs(stack)
            # The cluster comes next, so that a wrong address leaves earlier results as they were.
            workers = stack.enter_context(self._workers(progress))
            safety.make_folders(self._image_folders(), self.sources.skipped)
            safety.mark_blurred(self.job.outputs)
            position = _Position(len(self.sources), progress)
            review = stack.enter_context(self.review.writing()) if self.review else lambda done: None

            def results(pending: Iterable[tuple[Source, int]]) -> Iterator[Result]:
                tasks = (task for source, start in pending for task in self.splitter.tasks(source, start))
                outcomes = workers(tasks)
                for task, outcome in stack.enter_context(
                    closing(finished(outcomes, self.job, self.splitter))
                ):
                    review((task, outcome))
                    yield outcome.result
                    position.count(outcome.result)
                    position.show(task.frame if task.source.frame is None else None, task.frames)

            sinks = [stack.enter_context(each) for each in (*self._writers(), *listeners)]
            pending: Iterator[tuple[Source, int]] = ((source, 0) for source in self.sources)
            if journal is not None:
                stack.enter_context(journal.writing())
                if journal.is_resumed:
                    safety.remove_crops(journal.to_do(), self.job.outputs.crops, self.contents.labels)
                if journal.outdated:
                    journal.revise(results((source, 0) for source in journal.outdated), _UNDER_LOCK)
                position.restart()
                _feed(journal.kept(), [*sinks, position.count])
                sinks.insert(0, stack.enter_context(journal.adding()))
                pending = journal.stamped_pending()
            _feed(results(pending), sinks)

    def _claim_outputs(self, stack: ExitStack) -> Journal | None:
        """Refuse what must not be overwritten, and lock the result files. Nothing is changed yet."""
        files = self._files()
        folder = self._label_folder()
        labels = folder.targets() if folder else []
        safety.protect_searched(self._image_folders(), self.sources.skipped)
        safety.protect_inputs(
            itertools.chain(self.other_inputs, (source.name for source in self.sources)),
            itertools.chain(map(str, files), labels, self._image_targets(self.sources)),
        )
        for path in files:
            stack.enter_context(locked(path))
        journal, to_do = None, iter(self.sources)
        if self.out and isinstance(self.out.format, Lines):
            journal = Journal(self.out.path, self.out.format.make(self.contents), self.settings, self.sources)
            if self.resume and journal.is_started():
                outputs = self.job.outputs
                journal.plan_resuming(bool(outputs.copies or self.job.tracking), outputs.are_there)
                to_do = (source for source, _ in journal.to_do())
            if self.resume:
                del files[self.out.path]
        if not self.overwrite:
            safety.protect_blurred(self.sources, self._showing_folders())
            for path, opening in files.items():
                refuse_foreign([str(path)], opening)
            refuse_foreign(itertools.chain(labels, self._image_targets(to_do)))
        return journal

    def _files(self) -> dict[Path, bytes | None]:
        """The single files that are written, each with a pattern for how the product's own begin."""
        files: dict[Path, bytes | None] = {}
        if self.out and not self.out.is_folder:
            files[self.out.path] = None if isinstance(self.out.format, PerInput) else self.out.format.opening
        if self.counts:
            classes = re.escape(encode_rows([["image", *self.contents.labels]]).removeprefix(b"image"))
            files[self.counts] = b"image(,frame,time)?" + classes
        if self.events and self.events.path:
            files[self.events.path] = re.escape(events.HEADER)
        if self.review:
            files[self.review.path] = None
        return files

    def _image_folders(self) -> list[Path]:
        outputs = self.job.outputs
        return [*(copy.folder for copy in outputs.copies), *filter(None, (outputs.crops, self.originals))]

    def _showing_folders(self) -> list[Path]:
        """Those that get pictures in which nothing is hidden."""
        blurred = [copy.folder for copy in self.job.outputs.copies if copy.hides]
        is_linked = self.out and isinstance(self.out.format, PerInput) and self.out.format.needs_images
        shown = [folder for folder in self._image_folders() if folder not in blurred]
        return [*shown, self.out.path] if self.out and is_linked else shown

    def _image_targets(self, sources: Iterable[Source]) -> Iterator[str]:
        return safety.image_targets(sources, self.job.outputs, self.originals)

    def _label_folder(self) -> LabelFolder | None:
        if self.out and isinstance(self.out.format, PerInput):
            return LabelFolder(self.out, self.out.format, self.sources, self.contents)
        return None

    def _workers(self, progress: Progress) -> AbstractContextManager[Workers]:
        if self.scheduler is None:
            return local_workers(self.job, self.jobs, len(self.sources), bool(self.splitter.live))
        from detector.batch.cluster import cluster_workers

        return cluster_workers(self.job, self.scheduler, bool(self.splitter.live), progress)

    def _writers(self) -> Iterator[AbstractContextManager[Sink]]:
        if self.out and isinstance(self.out.format, Document):
            yield self.out.format.write(self.out.path, self.contents, _UNDER_LOCK)
        if folder := self._label_folder():
            yield folder.writing(self.overwrite)
        if self.counts:
            yield _counting(
                writing_counts(self.counts, self.contents.labels, self.contents.has_frames, _UNDER_LOCK)
            )
        if self.events:
            yield _counting(self.events.writing())


@contextmanager
def _counting(writer: AbstractContextManager[Sink]) -> Iterator[Sink]:
    with writer as sink:
        yield lambda result: sink(without_guesses(result))


def _feed(results: Iterable[Result], sinks: Sequence[Sink]) -> None:
    for result in results:
        for sink in sinks:
            sink(result)


class _Position:
    """How far a run has come: in files, and within a long one in frames."""

    def __init__(self, total: int, progress: Progress) -> None:
        self._total, self._progress = total, progress
        self.restart()

    def restart(self) -> None:
        self._files = 0
        self._current: str | None = None

    def count(self, result: Result) -> None:
        self._files += result.image != self._current
        self._current = result.image

    def show(self, frame: int | None, frames: int) -> None:
        if frame is not None:
            self._progress("Frames", frame + 1, max(frames, frame + 1) if frames else 0)
        if self._total > 1:
            self._progress("Files", min(self._files, self._total), self._total)
