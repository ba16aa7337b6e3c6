"""Making sure, before a run starts, that it will overwrite no input and none of the user's own files."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from detector.base.errors import DetectorError
from detector.batch.naming import CROP_ENDING, copy_name, crop_stem, crop_word
from detector.batch.outputs import Outputs
from detector.batch.sources import SUFFIXES, Source
from detector.io.atomic import WriteError, write_atomically
from detector.io.files import OUTPUT_MARKER, is_output_folder, walk
from detector.io.ownership import own_file_test

_BLURRED_MARKER = ".detector-blurred"


def image_targets(sources: Iterable[Source], outputs: Outputs, originals: Path | None) -> Iterator[str]:
    """Every copy that these inputs may get, and every crop of theirs that is there already.

    Args:
        originals: a folder that gets unchanged copies.
    """
    copies = [copy.folder for copy in outputs.copies if copy.folder.is_dir()]
    has_originals, has_crops = (bool(folder and folder.is_dir()) for folder in (originals, outputs.crops))
    stems: set[str] = set()
    for source in sources if copies or has_originals or has_crops else ():
        yield from (f"{folder}/{copy_name(source)}" for folder in copies)
        if has_originals:
            yield f"{originals}/{source.mirrored}"
        if has_crops:
            stems.add(f"{outputs.crops}/{crop_stem(source)}")
    yield from (ending.string for _, ending in _crops(stems))


def remove_crops(to_do: Iterable[tuple[Source, int]], folder: Path | None, labels: Iterable[str]) -> None:
    """Those of the results that a resumed run makes again, from the frame given, which may now be fewer."""
    starts = {f"{folder}/{crop_stem(source)}": start for source, start in (to_do if folder else ())}
    words, is_own = set(map(crop_word, labels)), own_file_test()
    for stem, ending in _crops(starts):
        if int(ending["frame"] or 0) >= starts[stem] and ending["word"] in words and is_own(ending.string):
            Path(ending.string).unlink()


def _crops(stems: Collection[str]) -> Iterator[tuple[str, re.Match[str]]]:
    """For each crop that exists, its stem and the match of its whole path."""
    for place in filter(os.path.isdir, {stem.rpartition("/")[0] for stem in stems}):
        for path in (f"{place}/{name}" for name in os.listdir(place)):  # noqa: PTH208
            for index in (index for index in range(len(place), len(path)) if path[index] == "-"):
                if path[:index] in stems and (ending := CROP_ENDING.fullmatch(path, index)):
                    yield path[:index], ending
                    break


def mark_blurred(outputs: Outputs) -> None:
    for copy in outputs.copies:
        if copy.hides:
            write_atomically(copy.folder / _BLURRED_MARKER, b"")


def protect_blurred(sources: Iterable[Source], showing: Sequence[Path]) -> None:
    """Refuse to put bare pictures among the copies of an earlier --blur, which are meant for publishing."""
    below = {source.mirrored.rpartition("/")[0] for source in sources} if showing else set()
    places = {Path(os.path.realpath(folder / part)) for folder in showing for part in below}
    for folder in sorted({folder for place in places for folder in (place, *place.parents)}):
        if os.path.lexists(folder / _BLURRED_MARKER) and any(walk(str(folder), SUFFIXES)):
            raise DetectorError(
                f"{folder} holds blurred copies, and this would put bare pictures there. "
                "Choose another folder, or add --overwrite."
            )


def protect_inputs(inputs: Iterable[str], targets: Iterable[str]) -> None:
    """Refuse a target that is an input, under whatever name."""
    identities = None
    for target in targets:
        if (identity := _identity(target)) is None:
            continue
        if identities is None:
            identities = np.sort(np.fromiter((_identity(path) or 0 for path in inputs), np.int64))
        if identities[identities.searchsorted(identity) % len(identities)] == identity:
            raise DetectorError(f"Writing {target} would overwrite an input, so choose another place for it.")


def protect_searched(folders: Sequence[Path], among_inputs: set[str]) -> None:
    """Refuse an output folder that a search of the inputs skipped, if the user's own images are in it."""
    for folder in folders:
        is_unmarked = os.path.realpath(folder) in among_inputs and not is_output_folder(str(folder))
        if is_unmarked and folder.is_dir() and any(walk(str(folder), SUFFIXES)):
            raise DetectorError(
                f"The folder {folder} is among the inputs and holds images of its own, "
                "so choose another for the output."
            )


def make_folders(folders: Sequence[Path], among_inputs: set[str]) -> None:
    """Those among the inputs are marked, so that later searches stay out of them."""
    for folder in folders:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if os.path.realpath(folder) in among_inputs:
                (folder / OUTPUT_MARKER).touch()
        except OSError as error:
            raise WriteError.of(folder, error) from error


def _identity(path: str) -> int | None:
    """The same number for every name of one file."""
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path would intern each of a million names
    except (OSError, ValueError):
        return None
    return hash((status.st_dev, status.st_ino or os.path.realpath(path)))
