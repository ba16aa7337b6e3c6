"""Lists of the images in each part of a set: VOC's and KITTI's `ImageSets`, and Darknet's `train.txt`."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

from detector.base.errors import DetectorError
from detector.io.labels.layout.locating import LABEL_FOLDERS, children, is_file, is_folder
from detector.io.labels.parsing import read_text
from detector.io.labels.parts import is_part, part_named
from detector.io.labels.paths import absolute, fold, shared_end, without_image_suffix
from detector.io.labels.values import content_lines

_SETS_FOLDER = "imagesets"
_LEVELS_UP = 4  # from Annotations/a/b/ or training/label_2/ to the set's own folder


class SplitList:
    """Finds an image's part in some lists. An image that several of them hold takes the first's."""

    def __init__(self, files: list[Path], problems: list[str]) -> None:
        self._by_stem: dict[str, list[tuple[PurePosixPath, str]]] = defaultdict(list)
        for file in files:
            try:
                lines = content_lines(read_text(file))
            except DetectorError as error:
                problems.append(str(error))
                continue
            for _, line in lines:
                listed = without_image_suffix(line)
                self._by_stem[listed.name].append((listed, part_named([file.stem]) or file.stem))

    def part_of(self, path: Path) -> str:
        """`path` is an image, or its own label file."""
        own = PurePosixPath(fold(path.with_suffix("").as_posix()))
        entries = self._by_stem.get(own.name, [])
        return max(entries, key=lambda entry: shared_end(entry[0].parts, own.parts))[1] if entries else ""


class SplitLists:
    """The lists that lie near the label files under `root`."""

    def __init__(self, root: Path, problems: list[str]) -> None:
        self._root, self._problems = absolute(root), problems
        self._held: dict[Path, tuple[SplitList | None, bool]] = {}

    def part_of(self, paths: list[Path], label_file: Path, by_name: str) -> str:
        """`ImageSets` overrules folders' names, as KITTI's `training/` holds its validation part too."""
        below = absolute(label_file)
        for folder in below.parents[:_LEVELS_UP]:
            if folder not in self._held:
                self._held[folder] = self._read(folder)
            lists, is_image_sets = self._held[folder]
            if lists and (is_image_sets or not by_name):
                return next(filter(None, map(lists.part_of, paths)), by_name)
            if not (folder.parent.is_relative_to(self._root) or fold(folder.name) in LABEL_FOLDERS):
                break
        return by_name

    def _read(self, folder: Path) -> tuple[SplitList | None, bool]:
        sets = _subfolders(folder, _SETS_FOLDER)
        for holder in [*(main for each in sets for main in _subfolders(each, "main")), *sets, folder]:
            files = [
                path for path in children(holder) if path.suffix.lower() == ".txt" and is_part(path.stem)
            ]
            if files := sorted(filter(is_file, files), key=_precedence):
                return SplitList(files, self._problems), holder != folder
        return None, False


def set_listed_by(path: Path) -> Path | None:
    """The folder of the set of which this file may list a part."""
    if path.suffix.lower() != ".txt":
        return None
    sets = (folder for folder in absolute(path).parents[:2] if fold(folder.name) == _SETS_FOLDER)
    if folder := next(sets, None):
        return folder.parent
    return path.parent if is_part(path.stem) else None


def _subfolders(folder: Path, name: str) -> list[Path]:
    return [path for path in children(folder) if fold(path.name) == name and is_folder(path)]


def _precedence(file: Path) -> int:
    """`trainval` adds only what `val` lacks. KITTI's test ids repeat those of its other parts."""
    name = "trainval" if fold(file.stem) == "trainval" else part_named([file.stem])
    return ("train", "validation", "trainval", "test", "").index(name)
