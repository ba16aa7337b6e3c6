"""Copies of videos and multi-page TIFFs, which are put together a frame at a time."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, suppress
from itertools import groupby
from pathlib import Path

import numpy as np

from detector.batch.job import Outcome
from detector.batch.naming import copy_name
from detector.batch.tasks import Task
from detector.io.copies import writing_pages
from detector.io.video import is_video, writing_video


class _FailedFileError(Exception):
    """Passes through the writers, so that they throw their drafts away."""


def writing_sequences(
    outcomes: Iterable[tuple[Task, Outcome]], folders: Sequence[Path]
) -> Generator[tuple[Task, Outcome], None, None]:
    """Pass the outcomes on. A file's copies are in place before the next file's first outcome is."""
    for source, frames in groupby(outcomes, lambda pair: pair[0].source):
        with suppress(_FailedFileError), ExitStack() as stack:
            writers: list[Callable[[np.ndarray], None]] = []
            has_failed = False
            for task, outcome in frames:
                has_failed |= outcome.result.error is not None
                if outcome.painted and not has_failed:
                    if not writers:
                        for path in (folder / copy_name(source) for folder in folders):
                            writer = (
                                writing_video(path, task.rate)
                                if is_video(source.name)
                                else writing_pages(path)
                            )
                            writers.append(stack.enter_context(writer))
                    for append, pixels in zip(writers, outcome.painted, strict=True):
                        append(pixels)
                yield task, outcome
            if has_failed:
                raise _FailedFileError
