"""Which input is meant by a path in saved results. Cameras reuse names, so a name alone proves nothing."""

# ruff: noqa: PTH100, PTH113, PTH118 - a Path would intern each of a million names

import ntpath
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from detector.io.ownership import own_file_test
from detector.io.stamps import key_of, read_settings, stamp_of


def pair_up(inputs: Iterable[str], listed: Iterable[str], results: Path) -> dict[str, str]:
    """For each input that is listed beyond doubt, the path under which it is."""
    stamps, is_own = read_settings(results)[1], own_file_test()
    by_file: dict[str, str] = {}
    lost: dict[str, list[str]] = defaultdict(list)
    for name in listed:
        # It may start from the current folder or from the file's own, and lead to a namesake from either.
        files = {os.path.realpath(os.path.join(start, name)) for start in ("", results.parent)}
        files = set(filter(os.path.lexists, files))
        if size := stamps.get(key_of(name), b"").partition(b" ")[0]:
            files = {file for file in files if stamp_of(file).partition(b" ")[0] == size}
        if len(files) > 1:
            files = {file for file in files if not (os.path.isfile(file) and is_own(file))}
        if len(files) == 1:
            by_file.setdefault(files.pop(), name)
        elif not files:
            lost[parts(name)[-1]].append(name)

    def is_moved(name: str, image: str) -> bool:
        stamp = stamps.get(key_of(name))
        return stamp == stamp_of(image) if stamp else _ends_alike(name, image)

    pairs, guesses = {}, {}
    for image in inputs:
        if (known := by_file.get(os.path.realpath(image))) is not None:
            pairs[image] = known
        elif len(names := [name for name in lost.get(parts(image)[-1], []) if is_moved(name, image)]) == 1:
            guesses[image] = names[0]
    claims = Counter(guesses.values())
    return pairs | {image: name for image, name in guesses.items() if claims[name] == 1}


def parts(name: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", ntpath.normpath(name)) if part not in ("", ".", "..")]


def _ends_alike(name: str, image: str) -> bool:
    """The input's path ends with all of the listed one, or a full path ends with the input's as given."""
    wanted, given = parts(name), parts(image)
    if parts(os.path.abspath(image))[-len(wanted) :] == wanted:
        return True
    is_full = name.startswith(("/", "\\")) or name[1:2] == ":"
    return is_full and len(given) > 1 and wanted[-len(given) :] == given
