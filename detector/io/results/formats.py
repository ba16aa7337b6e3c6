"""The table of result formats. To add one, write its encoder and give it a row here."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from detector.base.errors import InvalidValueError
from detector.io.results import label_files
from detector.io.results.coco_list import writing_coco_list
from detector.io.results.lines import Csv, JsonLines, LineFormat
from detector.io.results.result import Contents, Result, Sink
from detector.io.results.whole import COCO_DESCRIPTION, writing_coco


@dataclass(frozen=True)
class Lines:
    """One file that grows as results come, and from which a run can be resumed.

    Attributes:
        opening: matches the start of a file that any version of the product wrote.
    """

    suffix: str
    opening: bytes
    make: Callable[[Contents], LineFormat]


@dataclass(frozen=True)
class Document:
    """One file that appears when it is whole. `write` takes its path, its contents and the run's tag."""

    suffix: str
    opening: bytes
    write: Callable[[Path, Contents, str], AbstractContextManager[Sink]]


@dataclass(frozen=True)
class PerInput:
    """A folder with a file for each input.

    Attributes:
        encode: gives one result's part of its file, which lies in the folder that it is given.
        is_tracks: it is for video, needs ids, and for a single input may be named as one file.
        needs_images: it names neither its image nor its classes, as in YOLO, so those must be near by.
        is_pose: its rows have keypoints.
    """

    suffix: str
    encode: Callable[[Result, Contents, Path], bytes]
    is_tracks: bool = False
    needs_images: bool = False
    is_pose: bool = False


ResultFormat = Lines | Document | PerInput

FORMATS: dict[str, ResultFormat] = {
    "jsonl": Lines(
        ".jsonl",
        rb'\{"image": "(?:[^"\\]|\\.)*", ("frame": \d+, )?("time": [\d.]+, )?'
        rb'("error": |"width": \d+, "height": \d+, "detections": )',
        lambda contents: JsonLines(),
    ),
    "csv": Lines(
        ".csv",
        rb"image,label,score,x,y,width,height,error(,frame,time)?(,track)?(,right_eye_x[\w,]*)?\r\n",
        lambda contents: Csv(contents.has_frames, contents.has_tracks, contents.has_landmarks),
    ),
    "coco": Document(
        ".json",
        re.escape(f'{{"info": {{"description": "{COCO_DESCRIPTION}"}}, "licenses": [], ').encode()
        + rb'.*\n"images": \[\n',
        lambda path, contents, tag: writing_coco(path, contents.labels, contents.has_landmarks, tag),
    ),
    "mot": PerInput(".txt", label_files.mot_rows, is_tracks=True),
    "yolo": PerInput(".txt", label_files.yolo_rows, needs_images=True),
    "yolo-pose": PerInput(
        ".txt", partial(label_files.yolo_rows, with_landmarks=True), needs_images=True, is_pose=True
    ),
    "voc": PerInput(".xml", label_files.voc_document),
}

COCO_LIST = "coco-results"
"""The format that needs a file of true labels besides."""

_FILE_FORMATS = {
    format.suffix: format
    for format in FORMATS.values()
    if not isinstance(format, PerInput) or format.is_tracks
}


@dataclass(frozen=True)
class Destination:
    """Where the results go, and in which format."""

    path: Path
    format: ResultFormat

    @property
    def is_folder(self) -> bool:
        return (
            isinstance(self.format, PerInput)
            and _FILE_FORMATS.get(self.path.suffix.lower()) is not self.format
        )


def destination(path: Path, name: str | None, ids_from: Path | None = None) -> Destination:
    """In the format of this name, or else in the one that the path's suffix stands for."""
    format = _FILE_FORMATS.get(path.suffix.lower()) if name is None else FORMATS.get(name.lower())
    if ((name or "").lower() == COCO_LIST) != bool(ids_from):
        raise InvalidValueError(
            f"--format {COCO_LIST} and --ids-from go together: the list takes its ids from the true labels."
        )
    if ids_from:
        format = Document(".json", rb'\[\n\{"image_id": ', partial(writing_coco_list, ids_from=ids_from))
    if format is None and name is not None:
        raise InvalidValueError(f"--format is one of {', '.join(FORMATS)} or {COCO_LIST}, not {name}.")
    if format is None:
        *others, last = _FILE_FORMATS
        raise InvalidValueError(
            f"--out must end in {', '.join(others)} or {last}, unlike {path}, or come with a --format."
        )
    chosen = Destination(path, format)
    if chosen.is_folder and (path.is_file() or path.suffix.lower() in (*_FILE_FORMATS, format.suffix)):
        raise InvalidValueError(f"--format {name} has a file for each input, so --out must be a folder.")
    if not chosen.is_folder and path.is_dir():
        raise InvalidValueError(f"Cannot write {path}: it is a folder.")
    return chosen
