"""JSON Lines and CSV: the formats that are written as results come, and can be read back to resume."""

import csv
import json
from collections.abc import Iterator
from typing import Any, BinaryIO, Protocol

from detector.io.results.cells import encode_rows, from_text
from detector.io.results.result import LANDMARK_NAMES, Found, Result

LANDMARK_COLUMNS = [f"{name}_{axis}" for name in LANDMARK_NAMES for axis in "xy"]


class LineFormat(Protocol):
    header: bytes

    def encode(self, result: Result) -> bytes: ...

    def read(self, file: BinaryIO) -> Iterator[tuple[int, Result]]:
        """Each result with the offset at which it starts, up to the last whole line.

        The file stands after the header. A line that makes no sense raises ValueError.
        """


def without_nones(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


class JsonLines:
    """One object for each image."""

    header = b""

    def encode(self, result: Result) -> bytes:
        line: dict[str, Any] = {"image": result.image, "frame": result.frame, "time": result.time}
        if result.error is None:
            detections = [without_nones(found._asdict()) for found in result.found]
            line |= {"width": result.width, "height": result.height, "detections": detections}
        line["error"] = result.error
        return json.dumps(without_nones(line)).encode() + b"\n"

    def read(self, file: BinaryIO) -> Iterator[tuple[int, Result]]:
        offset = file.tell()
        for line in file:
            if not line.endswith(b"\n"):
                return
            try:
                fields = json.loads(line)
                found = [Found(**each) for each in fields.pop("detections", [])]
                result = Result(**fields, found=found)
            except (AttributeError, KeyError, TypeError, RecursionError) as error:
                raise ValueError(line) from error
            if not isinstance(result.image, str) or not isinstance(result.frame, int | None):
                raise ValueError(line)
            yield offset, result
            offset += len(line)


class Csv:
    """One row for each detection, or for an image that has none. Reading gives no size and no landmarks."""

    def __init__(self, has_frames: bool, has_tracks: bool = False, has_landmarks: bool = False) -> None:
        self._columns = ["image", "label", "score", "x", "y", "width", "height", "error"]
        self._columns += (
            ["frame", "time"] * has_frames + ["track"] * has_tracks + LANDMARK_COLUMNS * has_landmarks
        )
        self.header = encode_rows([self._columns])

    def encode(self, result: Result) -> bytes:
        shared = {"image": result.image, "error": result.error, "frame": result.frame, "time": result.time}
        rows = [shared | _cells(found) for found in result.found] or [shared]
        return encode_rows([row.get(column) for column in self._columns] for row in rows)

    def read(self, file: BinaryIO) -> Iterator[tuple[int, Result]]:
        start, result = 0, None
        for offset, row in self._rows(file):
            image = from_text(row["image"])
            frame = int(row["frame"]) if row.get("frame") else None
            if result is None or (image, frame) != (result.image, result.frame):
                if result is not None:
                    yield start, result
                time = float(row["time"]) if row.get("time") else None
                start, result = offset, Result(image, frame, time, error=from_text(row["error"]) or None)
            if row["score"]:
                x, y, width, height = (float(row[key]) for key in ("x", "y", "width", "height"))
                track = int(row["track"]) if row.get("track") else None
                result.found.append(
                    Found(from_text(row["label"]), float(row["score"]), (x, y, width, height), track)
                )
        if result is not None:
            yield start, result

    def _rows(self, file: BinaryIO) -> Iterator[tuple[int, dict[str, str]]]:
        offset, record = file.tell(), b""
        for line in file:
            record += line
            is_whole = record.endswith(b"\n") and record.count(b'"') % 2 == 0  # a name may hold a newline
            if is_whole:
                try:
                    cells = next(csv.reader([record.decode()]))
                except csv.Error as error:
                    raise ValueError(record) from error
                yield offset, dict(zip(self._columns, cells, strict=True))
                offset, record = offset + len(record), b""


def _cells(found: Found) -> dict[str, Any]:
    cells = found._asdict() | dict(zip(("x", "y", "width", "height"), found.box, strict=True))
    points = [value for point in found.landmarks or () for value in point]
    return cells | dict(zip(LANDMARK_COLUMNS, points, strict=False))
