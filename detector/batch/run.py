"""A whole run: from the input files, through the workers, to the results."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from detector.base.progress import Progress, silent
from detector.batch.job import Job
from detector.batch.journal import Pending, open_journal
from detector.batch.sequences import writing_sequences
from detector.batch.sources import Sources
from detector.batch.tasks import has_frames, tasks_of
from detector.batch.workers import local_workers
from detector.io.results.lines import Csv, JsonLines
from detector.io.results.result import Result
from detector.io.results.whole import Sink, writing_coco, writing_counts


@dataclass(frozen=True)
class Run:
    """What to do, and where the results go.

    Attributes:
        out: a .jsonl, .csv or .json file.
        settings: all that a resumed run must have in common with the first, by the name that a user knows.
        scheduler: the address of a Dask cluster, which is used in place of `jobs` local cores.
    """

    job: Job
    sources: Sources
    settings: dict[str, object]
    out: Path | None = None
    counts: Path | None = None
    resume: bool = False
    jobs: int = 1
    scheduler: str | None = None

    def execute(self, sinks: Sequence[Sink] = (), progress: Progress = silent) -> None:
        """Do every file. The sinks are given each result in order, those of the resumed run first."""
        job = self.job
        position = _Position(len(self.sources), progress)
        with ExitStack() as stack:
            # The cluster comes first, so that a wrong address leaves earlier results as they were.
            if self.scheduler is None:
                workers = stack.enter_context(local_workers(job, self.jobs, len(self.sources)))
            else:
                from detector.batch.cluster import cluster_workers

                workers = stack.enter_context(cluster_workers(job, self.scheduler, progress))
            sinks, pending = self._open_outputs(stack, [*sinks, position.count])
            tasks = (
                task
                for source, start in pending
                for task in tasks_of(source, job.every, job.max_pixels, start)
            )
            outcomes = writing_sequences(workers(tasks), list(job.copies))
            for task, outcome in stack.enter_context(closing(outcomes)):
                for sink in sinks:
                    sink(outcome.result)
                position.show(task.frame, task.frames)

    def _open_outputs(self, stack: ExitStack, sinks: list[Sink]) -> tuple[list[Sink], Pending]:
        suffix = self.out.suffix.lower() if self.out else None
        labels = self.job.model.labels
        with_frames = bool(suffix == ".csv" or self.counts) and has_frames(self.sources, self.job.max_pixels)
        journal = None
        if self.out and suffix != ".json":
            format = Csv(with_frames) if suffix == ".csv" else JsonLines()
            journal = stack.enter_context(open_journal(self.out, format, self.settings))
        elif self.out:
            sinks.insert(0, stack.enter_context(writing_coco(self.out, labels)))
        if self.counts:
            sinks.insert(0, stack.enter_context(writing_counts(self.counts, labels, with_frames)))
        if journal is None:
            return sinks, ((source, 0) for source in self.sources)

        def replay(result: Result) -> None:
            for sink in sinks:
                sink(result)

        if self.resume:
            pending = journal.resume(self.sources, bool(self.job.copies), replay)
        else:
            pending = journal.restart(self.sources)
        return [journal.append, *sinks], pending


class _Position:
    """How far a run has come: in files, and within a long one in frames."""

    def __init__(self, total: int, progress: Progress) -> None:
        self._total, self._progress = total, progress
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
