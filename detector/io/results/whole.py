"""COCO and counts: files that are streamed to a draft, and appear when they are whole."""

import json
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from detector.io.atomic import replacing
from detector.io.results.cells import encode_rows
from detector.io.results.result import Result

Sink = Callable[[Result], None]


@contextmanager
def writing_counts(path: Path, labels: Sequence[str], has_frames: bool) -> Iterator[Sink]:
    """A row for each image and a column for each class. A failed image's counts are empty, not zero."""
    with replacing(path) as draft, draft.open("wb") as file:

        def write(result: Result) -> None:
            counts = Counter(found.label for found in result.found)
            cells = [None if result.error else counts[label] for label in labels]
            file.write(encode_rows([[result.image, *[result.frame, result.time] * has_frames, *cells]]))

        file.write(encode_rows([["image", *["frame", "time"] * has_frames, *labels]]))
        yield write


@contextmanager
def writing_coco(path: Path, labels: Sequence[str]) -> Iterator[Sink]:
    """A COCO data set with scores. Images that failed are listed apart, so that none passes for empty."""
    category_ids = {label: number for number, label in enumerate(labels, 1)}
    with (
        replacing(path) as draft,
        draft.open("wb") as file,
        tempfile.TemporaryFile(dir=draft.parent) as annotations_file,
        tempfile.TemporaryFile(dir=draft.parent) as errors_file,
    ):
        images, annotations, errors = _JsonList(file), _JsonList(annotations_file), _JsonList(errors_file)
        folder = path.parent.resolve()

        def write(result: Result) -> None:
            where = {
                "file_name": _seen_from(folder, result.image),
                "frame": result.frame,
                "time": result.time,
            }
            where = {key: value for key, value in where.items() if value is not None}
            if result.error is not None:
                errors.append(where | {"error": result.error})
                return
            images.append({"id": images.length + 1, **where, "width": result.width, "height": result.height})
            for label, score, box in result.found:
                ids = {
                    "id": annotations.length + 1,
                    "image_id": images.length,
                    "category_id": category_ids[label],
                }
                annotations.append(
                    {**ids, "bbox": box, "area": round(box[2] * box[3], 2), "iscrowd": 0, "score": score}
                )

        categories = [
            {"id": number, "name": label, "supercategory": ""} for label, number in category_ids.items()
        ]
        opening = {
            "info": {"description": "Model-labelled by kernel-detector"},
            "licenses": [],
            "categories": categories,
        }
        file.write(json.dumps(opening).removesuffix("}").encode() + b',\n"images": [')
        yield write
        for key, spooled in ((b"annotations", annotations_file), (b"errors", errors_file)):
            file.write(b'\n],\n"%s": [' % key)
            spooled.seek(0)
            shutil.copyfileobj(spooled, file)
        file.write(b"\n]}\n")


class _JsonList:
    """The items of a JSON list, written one to a line."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.length = 0

    def append(self, item: dict[str, Any]) -> None:
        self._file.write((b",\n" if self.length else b"\n") + json.dumps(item).encode())
        self.length += 1


def _seen_from(folder: Path, image: str) -> str:
    """Readers of COCO look for a relative name from the file's own folder."""
    if os.path.isabs(image):  # noqa: PTH117 - a Path would intern each of a million names
        return image
    try:
        return os.path.relpath(image, folder).replace(os.sep, "/")
    except ValueError:  # another drive
        return Path(image).absolute().as_posix()
