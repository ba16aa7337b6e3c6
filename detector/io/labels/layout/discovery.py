"""Finding the labels that a user means by naming a folder or a file."""

import string
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from detector.base.errors import DetectorError
from detector.io.files import walk
from detector.io.images import IMAGE_SUFFIXES
from detector.io.labels.draft import Draft
from detector.io.labels.formats import open_images, opencv, yolo
from detector.io.labels.formats.coco import is_overshadowed
from detector.io.labels.formats.recognising import FORMAT_NAMES, LABEL_SUFFIXES, read_label_file
from detector.io.labels.formats.yolo_config import YAML_SUFFIXES, YoloConfig, is_config, read_config
from detector.io.labels.layout.class_names import name_codes
from detector.io.labels.layout.crop_folders import read_crop_folders
from detector.io.labels.layout.locating import (
    IMAGE_FOLDERS,
    LABEL_FOLDERS,
    ImageFinder,
    children,
    counterpart,
    is_file,
    is_folder,
)
from detector.io.labels.layout.split_lists import SplitList, set_listed_by
from detector.io.labels.layout.text_folders import read_text_folders
from detector.io.labels.layout.unread_labels import SUSPECT_SUFFIXES, signs_of_labels
from detector.io.labels.layout.yolo_parts import listed_images
from detector.io.labels.parts import is_part, part_named
from detector.io.labels.paths import absolute, fold, is_image, lies_in
from detector.io.labels.workbench import WORKBENCH_FILE

_SKIPPED = " It was skipped."
_WORKBENCH_LEVELS = 3


@dataclass
class Discovery:
    """The labels that were found.

    Attributes:
        root: the folder from which images are named.
        images: all the images in the folder that the user named.
        within: that folder, if the labels lie outside it and may cover other images too.
        chosen: the list of a part's images, if the user named that.
        missing_parts: a sentence for each part that the labels name, but that is not there.
    """

    root: Path
    drafts: list[Draft] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    images: list[Path] = field(default_factory=list)
    within: Path | None = None
    is_on_disk: bool = True
    chosen: SplitList | None = None
    missing_parts: list[str] = field(default_factory=list)


def discover(path: Path) -> Discovery:
    found = _at(path)
    for draft in found.drafts:
        if draft.format == open_images.FORMAT:
            name_codes(draft)
    return found


def _at(path: Path) -> Discovery:
    if is_folder(path):
        return _in_folder(path)
    if not is_file(path):
        raise DetectorError(f"There is no label file or folder {path}.")
    if is_image(path):
        raise DetectorError(f"{path} is an image. Name a label file, or a folder of images.")
    found = _from_config(path) if is_config(path) else None
    return found or _from_file(path)


def _read_files(paths: Iterable[Path], problems: list[str], config: YoloConfig | None = None) -> list[Draft]:
    """The drafts of those that are label files. One that is broken does not stop the others."""
    drafts, texts = [], {}
    paths = [path for path in paths if path.suffix.lower() in LABEL_SUFFIXES]
    instances = {path for path in paths if path.name.startswith("instances_")}
    for path in paths:
        if not is_file(path) or is_overshadowed(path, instances):
            continue
        try:
            result = read_label_file(path)
        except DetectorError as error:
            problems.append(f"{error}{_SKIPPED}")
            continue
        if isinstance(result, Draft):
            drafts.append(result)
        elif path.suffix.lower() == ".txt" and not is_config(path):
            texts[path] = result
    return drafts + read_text_folders(texts, config, problems)


def _in_folder(folder: Path) -> Discovery:
    files = [folder / name for name in walk(str(folder), {*LABEL_SUFFIXES, *YAML_SUFFIXES, *IMAGE_SUFFIXES})]
    found = _from_listing(folder, files) or Discovery(folder)
    found.images = list(filter(is_image, files))
    unread = [path for path in files if not found.drafts or path.suffix.lower() != ".txt"]
    drafts = _read_files(unread, found.problems) + found.drafts
    found.drafts = [draft for draft in drafts if not draft.predicted] or drafts
    if len(found.drafts) < len(drafts):
        found.problems += [f"{draft.file} holds detections; left out." for draft in drafts if draft.predicted]
    outside: list[Path] = []
    if found.images and all(draft.file.name == WORKBENCH_FILE for draft in found.drafts):
        outside = _look_outside(found)
    _add_outer(found, _read_files(outer_workbench_files(folder), []))
    for draft in found.drafts:
        draft.revises = draft.file.name == WORKBENCH_FILE
    return found if found.drafts else _as_crops(found, outside)


def outer_workbench_files(folder: Path) -> list[Path]:
    """Where a workbench on a folder around this one keeps its edits."""
    return [above / WORKBENCH_FILE for above in absolute(folder).parents[:_WORKBENCH_LEVELS]]


def _as_crops(found: Discovery, outside: list[Path]) -> Discovery:
    """Images without labels are crops, unless there are signs of labels that could not be read."""
    crops = read_crop_folders(found.root, found.images)
    has_negatives = any(crop.label is None for crop in crops.crops)
    inside = [found.root / name for name in walk(str(found.root), SUSPECT_SUFFIXES)]
    signs = signs_of_labels(found.images, inside + outside + found.images, has_negatives)
    unread = list(dict.fromkeys(problem.removesuffix(_SKIPPED) for problem in found.problems))
    causes = [] if has_negatives else unread[:2]
    if (causes := causes or list(islice(signs, 1))) or not found.images:
        causes = causes or [f"It needs images, or labels as {FORMAT_NAMES}."]
        raise DetectorError(" ".join([f"{found.root} holds no labels that can be read.", *causes]))
    return Discovery(found.root, [crops], found.problems)


def _from_listing(folder: Path, files: list[Path]) -> Discovery | None:
    """The YOLO labels that the folder's own `data.yaml` lists."""
    configs = [path for path in files if path.suffix.lower() in YAML_SUFFIXES and path.parent == folder]
    for path in sorted(filter(is_file, configs), key=lambda path: path.stem != "data"):
        with suppress(DetectorError):  # it is reported later, as the source of the class names
            if found := _from_config(path):
                return found
    return None


def _look_outside(found: Discovery) -> list[Path]:
    """A folder such as `images/` often has its labels next to it. Returns the files there that are none."""
    folder = absolute(found.root)
    holders = [folder.parent, *([folder.parent.parent] if fold(folder.parent.name) in IMAGE_FOLDERS else [])]
    beside = [path for holder in holders for path in children(holder)]
    is_usual = fold(folder.name) in {*IMAGE_FOLDERS, "data"} or is_part(folder.name.rstrip(string.digits))
    if not (is_usual or len(holders) > 1):
        beside = [path for path in beside if fold(folder.name) in fold(path.stem)]
    beside = [path for path in beside if part_named([path.name]) in ("", part_named(folder.parts[-2:]))]
    label_folders = {path for path in beside if fold(path.name) in LABEL_FOLDERS}
    image_folders = {image.parent for image in found.images}
    label_folders |= set(filter(None, (counterpart(path, "images", "labels") for path in image_folders)))
    problems: list[str] = []
    files = beside + [path for each in sorted(label_folders) for path in children(each)]
    drafts = _read_files((path for path in files if path.name != WORKBENCH_FILE), problems)
    if _add_outer(found, drafts):
        found.problems += problems
    understood = {draft.file for draft in drafts}
    return [
        path
        for path in files
        if path.suffix.lower() in SUSPECT_SUFFIXES and path not in understood and path.name != WORKBENCH_FILE
    ]


def _add_outer(found: Discovery, drafts: list[Draft]) -> bool:
    """Add those that label images in the folder, and say whether there were any."""
    folder, before = absolute(found.root), len(found.drafts)
    finder = ImageFinder(folder)
    for draft in drafts:
        if draft.file.name == WORKBENCH_FILE:  # its names are exact, and a namesake is another photo
            draft.images = [
                each for each in draft.images if lies_in(draft.file.parent / each.references[0], folder)
            ]
        sources = (
            source
            for image in draft.images
            if image.boxes or draft.per_image or image.background or image.workbench
            for source in finder.sources_of(image, draft.file)
        )
        if not draft.predicted and any(lies_in(source, folder) for source in sources):
            found.drafts.append(draft)
            found.within = found.within if draft.file.name == WORKBENCH_FILE else folder
    return len(found.drafts) > before


def _from_config(path: Path) -> Discovery | None:
    """The YOLO labels that go with a `data.yaml` or a `classes.txt`, if there are any."""
    found = Discovery(path.parent)
    config = read_config(path)
    if config is None:
        return None
    parts, found.missing_parts = listed_images(config, found.problems)
    folders = dict.fromkeys(
        counterpart(each, "images", "labels") or each
        for each in dict.fromkeys(image.parent for image in parts)
    )
    files = [file for folder in folders for file in children(folder)]
    files = files or [path.parent / name for name in walk(str(path.parent), {".txt"})]
    drafts = _read_files((file for file in files if file.suffix.lower() == ".txt"), found.problems, config)
    found.drafts = [draft for draft in drafts if draft.format == yolo.FORMAT]
    for draft in found.drafts if parts else []:
        draft.images = [image for image in draft.images if image.source is None or image.source in parts]
        for image in draft.images:
            image.part = parts.get(image.source, "") if isinstance(image.source, Path) else ""
    return found if found.drafts else None


def _from_file(path: Path) -> Discovery:
    """Where a format spreads over several files, one of them stands for its whole folder."""
    found, draft = Discovery(path.parent), read_label_file(path)
    if isinstance(draft, Draft) and not draft.per_image and draft.format != opencv.FORMAT:
        found.drafts = [draft]
        return found
    if not isinstance(draft, Draft) and not yolo.has_yolo_rows(draft) and (folder := set_listed_by(path)):
        found = _in_folder(folder)
        found.chosen, found.images = SplitList([path], found.problems), []
        return found
    others = [other for other in children(path.parent) if other.name != path.name]
    if isinstance(draft, Draft) and draft.format == opencv.FORMAT:
        lists = _read_files(
            (other for other in others if other.suffix.lower() not in (".json", ".xml", ".npz")), []
        )
        lists = [each for each in lists if each.format == opencv.FORMAT]
        found.drafts = [
            draft,
            *(each for each in lists if _lists_backgrounds(each) != _lists_backgrounds(draft)),
        ]
        return found
    alike = sorted([path, *(other for other in others if other.suffix.lower() == path.suffix.lower())])
    drafts = _read_files(alike, found.problems)
    own = next((each for each in drafts if each.file == path), None)
    if own is None:
        refusal = f"{path} is not a label file in a known format: {FORMAT_NAMES}."
        raise DetectorError(" ".join([refusal, *found.problems[:1]]))
    found.drafts = [each for each in drafts if each.format == own.format]
    if len(found.drafts) > 1:
        found.problems.append(f"{path} labels one image, so the {own.format} files beside it were read too.")
    return found


def _lists_backgrounds(draft: Draft) -> bool:
    return all(image.background for image in draft.images)
