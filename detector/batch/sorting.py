"""Choosing the files that have some classes and lack others."""

import filecmp
import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from detector.batch.sources import Source
from detector.io.ownership import writing_own
from detector.io.results.result import Result, Sink


@contextmanager
def choosing(
    having: Collection[str], lacking: Collection[str], take: Callable[[str], None]
) -> Iterator[Sink]:
    """Give `take` the name of each file that qualifies, over all its frames. One that failed never does."""
    image, labels, is_sound = "", set[str](), False

    def end_file() -> None:
        if is_sound and labels.issuperset(having) and labels.isdisjoint(lacking):
            take(image)

    def add(result: Result) -> None:
        nonlocal image, labels, is_sound
        if result.image != image:
            end_file()
            image, labels, is_sound = result.image, set(), True
        labels.update(found.label for found in result.found)
        is_sound &= result.error is None

    yield add
    end_file()


def copy_original(source: Source, folder: Path, tag: str) -> None:
    """Byte for byte, and with its time of change. A resumed run leaves a copy that is already there."""
    path = folder / source.mirrored
    if not (path.is_file() and filecmp.cmp(source.name, path)):
        with writing_own(path, tag, durable=False) as draft:
            status = Path(source.name).stat()
            shutil.copyfile(source.name, draft)
            os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
