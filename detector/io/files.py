"""Finding files in folders, in an order that is the same on every system."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from detector.base.errors import DetectorError
from detector.io.images import IMAGE_SUFFIXES

OUTPUT_MARKER = ".detector-output"
"""Lies in a folder of copies or crops that `detect` made among its inputs. Searches stay out of it."""

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}


def find_images(folder: str | os.PathLike[str]) -> list[Path]:
    """The image files in a folder and its subfolders, by name. There may be none."""
    if not Path(folder).is_dir():
        raise DetectorError(f"There is no folder {folder}.")
    paths = (Path(folder, name) for name in walk(os.fspath(folder), IMAGE_SUFFIXES))
    return [path for path in paths if os.path.isfile(path)]  # noqa: PTH113 - it never raises


def suffix_of(name: str) -> str:
    """The extension in lower case. A Path would intern each of a million names."""
    return os.path.splitext(name)[1].lower()  # noqa: PTH122


def walk(
    folder: str, suffixes: Collection[str], skip: Callable[[str], bool] = lambda real_path: False
) -> Iterator[str]:
    """The files with these suffixes, as paths below `folder` with forward slashes.

    Hidden names, such as macOS's `._` files, and subfolders that are marked as output are left out.
    Links are followed, but no folder is entered twice. Dangling links and folders that cannot be
    listed are included, so that whoever reads them reports them.

    Args:
        skip: is given each subfolder's real path, and says whether to stay out of it.
    """
    root = Path(os.path.realpath(folder))
    entered = {str(root)}
    pending = [("", True)]
    while pending:
        name, is_folder = pending.pop()
        if not is_folder:
            yield name
            continue
        path = root / name
        if name:
            real = os.path.realpath(path)
            leads_back = real != str(path) and _is_covered(Path(real), root)
            if leads_back or real in entered or skip(real) or is_output_folder(real):
                continue
            entered.add(real)
        try:
            pending += sorted(_entries(path, f"{name}/" if name else "", suffixes), reverse=True)
        except OSError as error:
            if not name:
                raise DetectorError(f"Cannot list the folder {folder}: {error.strerror}.") from error
            yield name


def is_output_folder(folder: str) -> bool:
    return os.path.lexists(f"{folder}/{OUTPUT_MARKER}")


def _is_covered(target: Path, root: Path) -> bool:
    """Whether a link leads above the root, or to a folder that the walk reaches under its own name."""
    if target.is_relative_to(root):
        return not any(_is_hidden(part) for part in target.relative_to(root).parts)
    return root.is_relative_to(target)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _entries(folder: Path, prefix: str, suffixes: Collection[str]) -> Iterator[tuple[str, bool]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if _is_hidden(entry.name):
                continue
            try:
                is_folder = entry.is_dir()
            except OSError:  # a link to itself
                is_folder = False
            if is_folder or suffix_of(entry.name) in suffixes:
                yield prefix + entry.name, is_folder
