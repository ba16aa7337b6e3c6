"""Finding the image that a label file means, though its path be stale, Windows' or in other letter case."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from detector.base.errors import DetectorError
from detector.io.files import find_images
from detector.io.images import IMAGE_SUFFIXES, ImageSource
from detector.io.labels.draft import DraftImage
from detector.io.labels.layout.uploads import original_stems, stem_as_uploaded
from detector.io.labels.parts import part_named
from detector.io.labels.paths import (
    absolute,
    fold,
    relative_name,
    shared_end,
    without_image_suffix,
)

IMAGE_FOLDERS = frozenset({"images", "image", "imgs", "img", "jpegimages", "photos", "pictures", "image_2"})
LABEL_FOLDERS = frozenset(
    {"labels", "label", "annotations", "annotation", "annots", "xml", "xmls", "export", "label_2", "labeltxt"}
)
TWIN_FOLDERS = (("labels", "images"), ("label_2", "image_2"), ("labeltxt", "images"))
"""The usual names of a folder of text files, each with that of its images' folder."""


def children(folder: Path) -> list[Path]:
    """What lies in the folder itself and is not hidden. One that cannot be listed holds nothing."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except (OSError, ValueError):
        return []


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises on a name that is too long)


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112


def counterpart(folder: Path, old: str, new: str) -> Path | None:
    """The folder with its last `images` changed to `labels`, or the like, if that exists."""
    parts = absolute(folder).parts
    places = [index for index, part in enumerate(parts) if fold(part) == old]
    if not places:
        return None
    twins = (path for path in children(Path(*parts[: places[-1]])) if fold(path.name) == new)
    return next(filter(is_folder, (twin.joinpath(*parts[places[-1] + 1 :]) for twin in twins)), None)


class ImageFinder:
    """Looks for images on behalf of the label files under `root`."""

    def __init__(self, root: Path) -> None:
        self._root = absolute(root)
        self._indexes: dict[tuple[Path, bool], dict[str, list[Path]]] = {}
        self._scopes: dict[tuple[Path, str], list[Path]] = {}

    def sources_of(self, image: DraftImage, label_file: Path, part: str = "") -> list[ImageSource]:
        """The images that fit best: one, none, or several if nothing tells them apart.

        A path that leads to a file is taken as it is. Otherwise the name is looked for near the labels,
        though never in another `part` of the set, and at last the name that it had before Label Studio's.
        """
        if image.source is not None:
            return [absolute(image.source) if isinstance(image.source, Path) else image.source]
        label_file = absolute(label_file)
        for reference in filter(None, image.references):
            for spelling in dict.fromkeys([reference, reference.replace("\\", "/"), _from_url(reference)]):
                found = self._follow(spelling, label_file.parent)
                if found := found or self._search(spelling, label_file, part):
                    return [*found]
        for reference in map(_from_url, filter(None, image.references)):
            name = PurePosixPath(fold(reference)).name
            exported = without_image_suffix(name).name
            for stem in original_stems(exported):
                if found := self._search(
                    stem + name.removeprefix(exported), label_file, part, as_uploaded=True
                ):
                    return [*found]
        return []

    def _follow(self, reference: str, folder: Path) -> list[Path]:
        bases = [folder]
        if "/" in reference:  # a bare name that exists elsewhere may well be another image
            bases += [self._root, folder.parent]
            if folder.is_relative_to(Path.cwd()):  # OpenCV's and Darknet's lists start from there
                bases.append(Path.cwd())
        paths = (absolute(base / reference) for base in bases)
        return next(([path] for path in paths if is_file(path) and _may_be_image(path)), [])

    def _search(self, reference: str, label_file: Path, part: str, as_uploaded: bool = False) -> list[Path]:
        wanted = PurePosixPath(fold(reference))
        stem = wanted.stem if wanted.suffix in IMAGE_SUFFIXES else wanted.name
        meant_folder = absolute(label_file.parent / reference).parent
        scopes = self._scopes_of(label_file.parent, part)
        if "/" in reference and meant_folder.is_relative_to(self._root) and is_folder(meant_folder):
            scopes = [meant_folder]  # the path is not stale, so a namesake elsewhere is another image
        for scope in scopes:
            found = self._index(scope, as_uploaded).get(stem, [])
            if part:
                found = [path for path in found if self._part_of(path) in (part, "")]
            if found:
                return _best(found, wanted, label_file)
        return []

    def _part_of(self, image: Path) -> str:
        return part_named(relative_name(image.parent, self._root).split("/"))

    def _scopes_of(self, folder: Path, part: str) -> list[Path]:
        """The labels' own folder, the image folders beside it, then the whole set."""
        if (folder, part) not in self._scopes:
            holders = [path for path in (folder, folder.parent) if fold(path.name) in LABEL_FOLDERS]
            beside = [path for holder in (folder, *holders) for path in children(holder.parent)]
            near = [path for path in beside if fold(path.name) in IMAGE_FOLDERS]
            wide = [holder.parent for holder in holders]
            self._scopes[folder, part] = list(dict.fromkeys([folder, *near, self._root, *wide]))
        return self._scopes[folder, part]

    def _index(self, scope: Path, as_uploaded: bool) -> dict[str, list[Path]]:
        if (scope, as_uploaded) not in self._indexes:
            index: dict[str, list[Path]] = defaultdict(list)
            self._indexes[scope, as_uploaded] = index
            with suppress(DetectorError):  # a folder that cannot be listed holds nothing
                for path in find_images(scope):
                    index[stem_as_uploaded(fold(path.stem)) if as_uploaded else fold(path.stem)].append(path)
        return self._indexes[scope, as_uploaded]


def _may_be_image(path: Path) -> bool:
    return path.suffix.lower() not in (".json", ".xml", ".txt", ".csv")


def _from_url(reference: str) -> str:
    """The path in a web address, or in Label Studio's `/data/local-files/?d=PATH`."""
    path, _, query = reference.replace("\\", "/").partition("?")
    return unquote(query.removeprefix("d=") if query.startswith("d=") else path)


def _best(paths: Iterable[Path], wanted: PurePosixPath, label_file: Path) -> list[Path]:
    """Prefer the longest shared end of the path, then folders that the label file's own path names."""
    label_path = fold("/".join(label_file.parts[-2:]))

    def rank(path: Path) -> tuple[int, int, int]:
        parts = [fold(part) for part in path.parts]
        beside = path.parent == label_file.parent
        return (
            shared_end(parts, wanted.parts),
            beside,
            (parts[-2] in label_path) + (parts[-2] in IMAGE_FOLDERS),
        )

    ranks = {path: rank(path) for path in paths}
    best = max(ranks.values())
    return [path for path, value in ranks.items() if value == best]
