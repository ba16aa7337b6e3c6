"""Making sure, before a run starts, that no output will overwrite an input."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from detector.base.errors import DetectorError
from detector.batch.naming import CROP_NAME, copy_name
from detector.batch.sources import SUFFIXES, Sources
from detector.io.atomic import WriteError
from detector.io.files import walk

_MARKER = ".detector-output"


def protect_inputs(
    sources: Sources, models: Sequence[str], files: Sequence[Path], copies: Sequence[Path], crops: Path | None
) -> None:
    """Refuse outputs that would land on an input, under whatever name, and make the folders.

    Args:
        files: the result files.
        copies: the folders that get a copy of each input.
    """
    folders = [*copies, *([crops] if crops else [])]
    for folder in folders:
        holds_others = os.path.realpath(folder) in sources.skipped and not (folder / _MARKER).exists()
        if holds_others and folder.is_dir() and any(walk(str(folder), SUFFIXES)):
            raise DetectorError(
                f"The folder {folder} is among the inputs and holds images of its own, "
                "so choose another for the output."
            )

    inputs = None
    for target in _existing_targets(sources, files, copies, crops):
        if (identity := _identity(target)) is None:
            continue
        if inputs is None:
            inputs = _identities(itertools.chain(models, (source.name for source in sources)))
        if inputs[inputs.searchsorted(identity) % len(inputs)] == identity:
            raise DetectorError(f"Writing {target} would overwrite an input, so choose another place for it.")

    for folder in folders:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if os.path.realpath(folder) in sources.skipped:
                (folder / _MARKER).touch()
        except OSError as error:
            raise WriteError.of(folder, error) from error


def _existing_targets(
    sources: Sources, files: Sequence[Path], copies: Sequence[Path], crops: Path | None
) -> Iterator[str]:
    """Every path that the run may write and that may be there already."""
    yield from map(str, files)
    for folder in filter(Path.is_dir, copies):
        yield from (f"{folder}/{copy_name(source)}" for source in sources)
    if crops and crops.is_dir():
        for place in {source.mirrored.rpartition("/")[0] for source in sources}:
            if (crops / place).is_dir():
                yield from (str(path) for path in (crops / place).iterdir() if CROP_NAME.search(path.name))


def _identity(path: str) -> int | None:
    """The same number for every name of one file."""
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path would intern each of a million names
    except (OSError, ValueError):
        return None
    return hash((status.st_dev, status.st_ino or os.path.realpath(path)))


def _identities(paths: Iterable[str]) -> np.ndarray:
    return np.sort(np.fromiter((_identity(path) or 0 for path in paths), np.int64))
