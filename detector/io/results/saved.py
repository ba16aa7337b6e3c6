"""Reading results, perhaps corrected by hand, or labels, so that they can stand in for detection."""

import json
import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from detector.base.errors import DetectorError
from detector.io.dataset import UNNAMED, Dataset
from detector.io.labels.draft import Draft
from detector.io.labels.parsing import parse_json, read_text
from detector.io.labels.reading import read_dataset
from detector.io.labels.tables import find_table
from detector.io.labels.values import content_lines, fields, number, records
from detector.io.results.cells import from_text
from detector.io.results.lines import LANDMARK_COLUMNS
from detector.io.results.pairing import pair_up, parts
from detector.io.results.result import LANDMARK_NAMES, Found, Result
from detector.io.unreadable import UnreadableError

_ANY_INPUT = ""  # MOTChallenge text does not name its video
_BOX = ("x", "y", "width", "height")
_COLUMNS = ("image", "label", "score", *_BOX, "error", "frame", "track", *LANDMARK_COLUMNS)
_MOT_ROW = re.compile(r"\s*\d+(\.0*)?\s*,\s*-?\d+(\.0*)?\s*(,\s*[-+.\deE]+\s*){4,}")


class SavedBoxes:
    """The boxes of a file of results, or of labels in any known format.

    Attributes:
        files: those that were read.
        problems: what had to be mended in the labels.
    """

    def __init__(self, path: Path, inputs: Iterable[str]) -> None:
        self.path = path
        self.files = [str(path)]
        self.problems: list[str] = []
        self._by_name: dict[str, dict[int, Result]] = defaultdict(dict)
        for result in self._read():
            known = self._by_name[result.image].setdefault(result.frame or 0, result)
            if known is not result:
                known.found.extend(result.found)
        if not self._by_name:
            raise DetectorError(f"{path} lists no image, so --boxes has nothing to take from it.")
        found = [
            each for frames in self._by_name.values() for result in frames.values() for each in result.found
        ]
        self.labels = tuple(sorted({each.label for each in found}))
        self.has_tracks = any(each.track is not None for each in found)
        self.has_guesses = any(each.score == 0 for each in found)
        self.has_landmarks = any(each.landmarks for each in found)
        self.is_for_one_input = _ANY_INPUT in self._by_name
        self._listed_as = {} if self.is_for_one_input else pair_up(inputs, self._by_name, path)

    def of(self, image: str) -> dict[int, Result]:
        """An input's results by frame. One that has failed or is not surely listed raises UnreadableError."""
        name = _ANY_INPUT if self.is_for_one_input else self._listed_as.get(image)
        if name is None:
            namesakes = (each for each in self._by_name if parts(each)[-1] == parts(image)[-1])
            hint = f"; if it is {twin}, write its full path there" if (twin := next(namesakes, None)) else ""
            raise UnreadableError(image, f"{self.path} does not list it{hint}")
        for result in self._by_name[name].values():
            if result.error:
                raise UnreadableError(image, f"{self.path} lists it as failed ({result.error})")
        return self._by_name[name]

    def _read(self) -> Iterable[Result]:
        path = self.path
        reader = {".jsonl": _json_lines, ".csv": _csv, ".json": _coco, ".txt": _mot}.get(path.suffix.lower())
        if reader and path.is_file() and (results := reader(read_text(path), path)) is not None:
            return results
        dataset = read_dataset(path, purpose="all")
        self.files += [file for files in dataset.origins.values() for file in files]
        self.problems += dataset.problems
        return _labels(dataset)


def _each(path: Path, entries: Iterable[tuple[str, Any]], parse: Callable[[Any], Result]) -> Iterator[Result]:
    """A box that cannot be read stops the run, since skipping it could leave a face bare."""
    for place, entry in entries:
        try:
            yield parse(entry)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
            raise DetectorError(f"Cannot read {path} at {place}: {cause}.") from error


def _found(label: Any, score: Any, box: Any, track: Any = None, points: Any = ()) -> Found:
    """A box that was added by hand needs no score."""
    values = [number(value) for value in box]
    if len(values) != 4 or not all(map(math.isfinite, values)) or min(values[2:]) < 0:
        raise ValueError("a box is four numbers: left, top, width and height")
    x, y, width, height = values
    flat = [number(value) for value in points]
    has_points = len(flat) == 2 * len(LANDMARK_NAMES) and all(map(math.isfinite, flat))
    return Found(
        str(label or UNNAMED),
        number(score) if 0 <= number(score) <= 1 else 1.0,
        (x, y, width, height),
        None if number(track) == -1 else _whole(track),
        tuple(zip(flat[::2], flat[1::2], strict=True)) if has_points else None,
    )


def _whole(value: Any) -> int | None:
    if value in (None, ""):
        return None
    if not (0 <= number(value) < 2**53 and number(value).is_integer()):
        raise ValueError(f"{value} is not a whole number from 0 up")
    return int(number(value))


def _result(name: Any, entry: dict[str, Any], found: list[Found]) -> Result:
    if not isinstance(name, str) or not name or "\0" in name:
        raise ValueError("it names no image")
    size = _whole(entry.get("width")) or 0, _whole(entry.get("height")) or 0
    return Result(name, _whole(entry.get("frame")), None, *size, found, entry.get("error") or None)


def _json_lines(content: str, path: Path) -> Iterable[Result]:
    def parse(line: str) -> Result:
        entry = json.loads(line)
        found = [
            _found(
                each.get("label"),
                each.get("score"),
                each["box"],
                each.get("track"),
                [value for point in each.get("landmarks") or () for value in point],
            )
            for each in ([] if entry.get("error") else entry["detections"])
        ]
        return _result(entry["image"], entry, found)

    return _each(path, ((f"line {place}", line) for place, line in content_lines(content)), parse)


def _csv(content: str, path: Path) -> Iterable[Result] | None:
    def parse(cells: dict[str, str]) -> Result:
        box, points = [cells[name] for name in _BOX], [cells.get(name) for name in LANDMARK_COLUMNS]
        label = from_text(cells.get("label", ""))
        found = [_found(label, cells.get("score"), box, cells.get("track"), points)] if any(box) else []
        return _result(
            from_text(cells["image"]), {name: cells.get(name) for name in ("frame", "error")}, found
        )

    draft = Draft(path, "CSV")
    rows = find_table(content, {name: [name.replace("_", "")] for name in _COLUMNS}, {"image", *_BOX}, draft)
    if draft.problems:
        raise DetectorError(draft.problems[0].replace("; skipped", ""))
    return None if rows is None else _each(path, ((row.written, row.cells) for row in rows), parse)


def _coco(content: str, path: Path) -> Iterable[Result] | None:
    """Only COCO that holds more than labels do: scores, frames or failures."""
    document = fields(parse_json(content, path))
    images, annotations = records(document.get("images")), records(document.get("annotations"))
    if not ("errors" in document or any("score" in each or "frame" in each for each in images + annotations)):
        return None
    names = {str(kind.get("id")): kind.get("name") for kind in records(document.get("categories"))}
    by_id = {str(image.get("id")): image for image in images}

    def listed(image: dict[str, Any]) -> Result:
        result = _result(
            image["path" if str(image.get("path")).startswith("../") else "file_name"], image, []
        )
        return replace(result, image=os.fspath(path.parent / result.image))

    def annotated(entry: dict[str, Any]) -> Result:
        keypoints = [number(value) for value in entry.get("keypoints") or []]
        points = [value for index, value in enumerate(keypoints) if index % 3 < 2 and all(keypoints[2::3])]
        label = names.get(str(entry.get("category_id")))
        found = _found(label, entry.get("score"), entry["bbox"], entry.get("track_id"), points)
        return replace(listed(by_id[str(entry["image_id"])]), found=[found])

    entries = images + records(document.get("errors"))
    return [
        *_each(path, ((f"image {each.get('id')}", each) for each in entries), listed),
        *_each(path, ((f"annotation {each.get('id')}", each) for each in annotations), annotated),
    ]


def _mot(content: str, path: Path) -> Iterable[Result] | None:
    def parse(line: str) -> Result:
        frame, track, x, y, width, height, score, *_ = (*line.split(","), None)
        found = _found(UNNAMED, score, (number(x) - 1, number(y) - 1, width, height), track)
        return Result(_ANY_INPUT, _whole(number(frame) - 1), found=[found])

    lines = content_lines(content)
    if not lines or not _MOT_ROW.fullmatch(lines[0][1][:200]):
        return None
    return _each(path, ((f"line {place}", line) for place, line in lines), parse)


def _labels(dataset: Dataset) -> Iterator[Result]:
    for image in dataset.images:
        if isinstance(image.source, str | os.PathLike):
            rows = zip(image.labels.tolist(), image.xyxy.tolist(), strict=True)
            found = [
                Found(label, 1.0, (x, y, right - x, bottom - y)) for label, (x, y, right, bottom) in rows
            ]
            yield Result(os.fspath(image.source), found=found)
