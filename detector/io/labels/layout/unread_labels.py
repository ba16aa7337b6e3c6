"""Signs that images have labels which could not be read, so that they must not be taken for crops."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from detector.base.errors import DetectorError
from detector.io.labels.formats.recognising import FORMAT_NAMES
from detector.io.labels.layout.locating import LABEL_FOLDERS, is_file
from detector.io.labels.parsing import read_text
from detector.io.labels.paths import fold, is_image

_TABLES = frozenset({".json", ".xml", ".csv", ".tsv", ".jsonl", ".ndjson", ".odgt", ".manifest"})
_PLAIN_TEXTS = frozenset({".txt", ".dat", ".lst", ".info", ".idl", ".pts", ".yaml", ".yml"})
_BINARIES = frozenset({".mat", ".xls", ".xlsx", ".ods", ".parquet", ".tfrecord", ".record"})
SUSPECT_SUFFIXES = _TABLES | _PLAIN_TEXTS | _BINARIES

_MASK_FOLDERS = LABEL_FOLDERS | {"mask", "masks", "pedmasks", "segmentationclass", "segmentationobject"}
_FOUR_NUMBERS = re.compile(r"(?:(?<![\w.])\d+(?:\.\d+)?(?![\w.])[^\d\n]{1,20}){3}\d")
_ADVICE = "If the images are crops, move it away."


def signs_of_labels(images: list[Path], files: list[Path], has_negatives: bool) -> Iterator[str]:
    """A sentence for each of the `files` that seems to label the images.

    Folders of positives and negatives often come with lists of their files, which are then no sign.
    """
    masks = {path for path in images if fold(path.parent.name) in _MASK_FOLDERS}
    photos = {fold(name): path for path in images if path not in masks for name in (path.name, path.stem)}
    for path in files:
        if (path in masks or not is_image(path)) and (photo := photos.get(fold(path.stem))):
            yield f"{path} seems to label {photo.name}, but is not {FORMAT_NAMES}. {_ADVICE}"
        elif has_negatives or not is_file(path):
            continue
        elif path.suffix.lower() in _BINARIES:
            yield f"{path} may hold labels, but is not {FORMAT_NAMES}. {_ADVICE}"
        elif path.suffix.lower() in SUSPECT_SUFFIXES and _describes(path, photos):
            yield f"{path} names its images, but is not {FORMAT_NAMES}. {_ADVICE}"


def _describes(path: Path, photos: dict[str, Path]) -> bool:
    """A table with an image's name in it, or any text with a name or a stem and what could be a box."""
    content = ""
    with suppress(DetectorError):
        content = fold(read_text(path)[:1_000_000])
    if path.suffix.lower() == ".jsonl" and '"detections"' in content:  # as `detect` writes
        return False
    words = {*re.split(r"[\"'<>,;/\\\t\n]", content), *re.split(r"[\"'<>,;:/\\\s]", content)}
    mentioned = words & photos.keys()
    if path.suffix.lower() in _TABLES and any(is_image(Path(word)) for word in mentioned):
        return True
    return bool(mentioned and _FOUR_NUMBERS.search(content))
