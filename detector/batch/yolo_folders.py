"""What makes a folder of YOLO rows a data set: the names of its classes, and its images within reach."""

import filecmp
import os
import shutil
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

import yaml

from detector.base.errors import DetectorError
from detector.io.atomic import replacing
from detector.io.files import walk
from detector.io.images import IMAGE_SUFFIXES
from detector.io.labels.formats.yolo import has_yolo_rows
from detector.io.labels.layout.class_names import nearest_config
from detector.io.labels.parsing import read_text
from detector.io.ownership import foreign, writing_own

COMPANIONS = CLASS_LIST, CONFIG = "classes.txt", "data.yaml"
_KEYPOINTS = {"kpt_shape": [5, 3], "flip_idx": [1, 0, 2, 4, 3]}  # which landmarks change places in a mirror
_UNSPLIT = "# Every image is listed for both parts. Split them before you trust a validation figure.\n"


def class_order(root: Path, targets: Container[str], labels: Sequence[str], is_pose: bool) -> list[str]:
    """The classes by their numbers. Those in the folder stay, since a run may not replace every file."""
    known: dict[str, str] = {}
    for path in _samples(root, targets):
        config = nearest_config(path.parent, [])
        if config is None or not all(index.isdecimal() and len(index) < 6 for index in config.names):
            cause = "no list names its classes"
        elif config.has_keypoints != is_pose:
            cause = f"its rows have {'' if config.has_keypoints else 'no '}keypoints"
        elif any(known.get(index, name) != name for index, name in config.names.items()):
            cause = "its classes are numbered otherwise than in the folders near it"
        else:
            known |= config.names
            continue
        if str(path) not in targets:
            raise DetectorError(f"New labels cannot join {path}, since {cause}. Choose another --out.")
    old = [known.get(str(index), str(index)) for index in range(max(map(int, known), default=-1) + 1)]
    spelled = {_one_line(label): label for label in labels}
    kept = [spelled.get(_one_line(name), name) for name in old]
    return kept + [label for label in labels if label not in kept]


def _samples(root: Path, targets: Container[str]) -> Iterator[Path]:
    """One file of rows from each folder. Those that the run does not replace come first."""
    paths, seen = [root / name for name in walk(str(root), {".txt"})] if root.is_dir() else [], set()
    for path in sorted(paths, key=lambda path: str(path) in targets):
        if path.parent not in seen and _has_rows(path):
            seen.add(path.parent)
            yield path


def _has_rows(path: Path) -> bool:
    try:
        return path.is_file() and has_yolo_rows(read_text(path))
    except DetectorError:
        return False


def _one_line(label: str) -> str:
    return " ".join(label.split())


def write_companions(folder: Path, classes: Sequence[str], is_pose: bool) -> None:
    """labelImg reads the list, and Ultralytics and supervision the YAML."""
    places = [
        os.path.relpath(place, folder.resolve()) for place in _places(folder) if _is_labelled(place, folder)
    ]
    listed = [Path(place).as_posix() for place in places] or ["."]
    parts = {part: listed[0] if len(listed) == 1 else [*listed] for part in ("train", "val")}
    config = parts | {"nc": len(classes), "names": [*classes]} | (_KEYPOINTS if is_pose else {})
    texts = {
        CLASS_LIST: "".join(f"{_one_line(name)}\n" for name in classes),
        CONFIG: _UNSPLIT
        + yaml.safe_dump(config, allow_unicode=True, sort_keys=False, default_flow_style=None),
    }
    for name, text in texts.items():
        with writing_own(folder / name) as draft:
            draft.write_bytes(text.encode(errors="replace"))


def bring_near(image: Path, labels: Path, overwrite: bool) -> None:
    """Make a link to the image, unless it lies where readers look."""
    if any(
        (place / image.name).is_file() and filecmp.cmp(place / image.name, image) for place in _places(labels)
    ):
        return
    link = labels / image.name
    if link.exists() and not overwrite:
        raise foreign(link)
    with replacing(link, durable=False) as draft:
        try:
            draft.symlink_to(os.path.relpath(image.resolve(), labels.resolve()))
        except (OSError, ValueError):  # Windows and memory cards have no links to spare
            shutil.copyfile(image, draft)


def _places(labels: Path) -> list[Path]:
    """Readers look for images beside the labels, and in `images` for `labels`."""
    before, word, after = f"{labels.resolve().as_posix()}/".rpartition("/labels/")
    return [labels.resolve(), *([Path(f"{before}/images/{after}")] if word else [])]


def _is_labelled(place: Path, labels: Path) -> bool:
    names = walk(str(place), IMAGE_SUFFIXES) if place.is_dir() else ()
    return any((labels / name).with_suffix(".txt").exists() for name in names)
