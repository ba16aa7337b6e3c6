"""COCO and counts: files that are written under a hidden name, and appear when they are whole."""

import json
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from detector.io.labels.formats.coco import COCO_DESCRIPTION
from detector.io.labels.paths import coco_names
from detector.io.ownership import writing_own
from detector.io.results.cells import encode_rows
from detector.io.results.lines import without_nones
from detector.io.results.result import LANDMARK_NAMES, Found, Result, Sink

_VISIBLE = 2


@contextmanager
def writing_counts(path: Path, labels: Sequence[str], has_frames: bool, tag: str = "") -> Iterator[Sink]:
    """A row for each image and a column for each class. A failed image's counts are empty, not zero."""
    with writing_own(path, tag) as draft, draft.open("wb") as file:

        def write(result: Result) -> None:
            counts = Counter(found.label for found in result.found)
            cells = [None if result.error else counts[label] for label in labels]
            file.write(encode_rows([[result.image, *[result.frame, result.time] * has_frames, *cells]]))

        file.write(encode_rows([["image", *["frame", "time"] * has_frames, *labels]]))
        yield write


@contextmanager
def writing_coco(
    path: Path, labels: Sequence[str], has_landmarks: bool = False, tag: str = ""
) -> Iterator[Sink]:
    """A COCO data set with scores. Images that failed are listed apart, so that none passes for empty."""
    category_ids = {label: number for number, label in enumerate(labels, 1)}
    with (
        writing_own(path, tag) as draft,
        draft.open("wb") as file,
        tempfile.TemporaryFile(dir=draft.parent) as annotations_file,
        tempfile.TemporaryFile(dir=draft.parent) as errors_file,
    ):
        images, annotations, errors = JsonList(file), JsonList(annotations_file), JsonList(errors_file)
        folder = path.parent.resolve()

        def write(result: Result) -> None:
            times = without_nones({"frame": result.frame, "time": result.time})
            where = coco_names(seen_from(folder, result.image), result.image) | times
            if result.error is not None:
                errors.append(where | {"error": result.error})
                return
            images.append({"id": images.length + 1, **where, "width": result.width, "height": result.height})
            for found in result.found:
                ids = {
                    "id": annotations.length + 1,
                    "image_id": images.length,
                    "category_id": category_ids[found.label],
                }
                annotations.append(ids | coco_annotation(found, has_landmarks))

        keypoints = {"keypoints": LANDMARK_NAMES, "skeleton": []} if has_landmarks else {}
        categories = [
            {"id": number, "name": label, "supercategory": "", **keypoints}
            for label, number in category_ids.items()
        ]
        opening = {
            "info": {"description": COCO_DESCRIPTION},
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


def coco_annotation(found: Found, has_landmarks: bool) -> dict[str, Any]:
    area = round(found.box[2] * found.box[3], 2)
    fields = {"bbox": found.box, "area": area, "iscrowd": 0, "score": found.score, "track_id": found.track}
    if has_landmarks or found.landmarks:
        points = [value for point in found.landmarks or () for value in (*point, _VISIBLE)]
        fields |= {"keypoints": points or [0, 0, 0] * len(LANDMARK_NAMES), "num_keypoints": len(points) // 3}
    return without_nones(fields)


class JsonList:
    """The items of a JSON list, written one to a line."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.length = 0

    def append(self, item: dict[str, Any]) -> None:
        self._file.write((b",\n" if self.length else b"\n") + json.dumps(item).encode())
        self.length += 1


def seen_from(folder: Path, image: str) -> str:
    """Readers of labels look for a relative name from the file's own folder."""
    if os.path.isabs(image):  # noqa: PTH117 - a Path would intern each of a million names
        return image
    try:
        return os.path.relpath(image, folder).replace(os.sep, "/")
    except ValueError:  # another drive
        return Path(image).absolute().as_posix()
