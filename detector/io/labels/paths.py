"""Comparing and spelling paths. Nothing here looks at the disk."""

import operator
import os
import unicodedata
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath, PureWindowsPath

from detector.io.images import IMAGE_SUFFIXES, ImageSource


def fold(name: str) -> str:
    """The name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def absolute(path: Path) -> Path:
    """Unlike `resolve`, this keeps links, as data sets are often put together from them."""
    return Path(os.path.normpath(path.absolute()))


def relative_name(path: Path, folder: Path) -> str:
    """The way from the folder to an absolute path, or on another drive, the path itself."""
    return Path(os.path.relpath(path, folder) if path.anchor == absolute(folder).anchor else path).as_posix()


def lies_in(source: ImageSource, folder: Path) -> bool:
    return isinstance(source, Path) and absolute(source).is_relative_to(absolute(folder))


def own_references(label_file: Path, *recorded: str) -> list[str]:
    """For a file that labels one image. Its own name counts for more than a recorded one that differs."""
    stem = fold(label_file.stem)
    agreeing = [name for name in recorded if fold(PureWindowsPath(name).stem) == stem]
    return [*agreeing, label_file.stem, *recorded]


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def without_image_suffix(reference: str) -> PurePosixPath:
    path = PurePosixPath(fold(reference).replace("\\", "/"))
    return path.with_suffix("") if path.suffix in IMAGE_SUFFIXES else path


def shared_end(first: Sequence[str], second: Sequence[str]) -> int:
    """How many of their last steps two paths have in common."""
    return len(list(takewhile(bool, map(operator.eq, first[::-1], second[::-1]))))


def coco_names(relative: str, image: str | Path) -> dict[str, str]:
    """How a COCO file names an image that lies at this path from the file's folder.

    Readers refuse a `file_name` that climbs out of their folder of images, so that one is absolute. `path`
    still finds the image after both have been moved.
    """
    if not relative.startswith("../"):
        return {"file_name": relative}
    return {"file_name": absolute(Path(image)).as_posix(), "path": relative}
