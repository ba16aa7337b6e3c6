"""JSON Lines and CSV: the formats that are written as results come, and can be read back to resume."""

import csv
import json
from collections.abc import Iterator
from typing import Any, BinaryIO, Protocol

from detector.io.results.cells import encode_rows, from_text
from detector.io.results.result import Found, Result


class LineFormat(Protocol):
    header: bytes

    def encode(self, result: Result) -> bytes: ...

    def read(self, file: BinaryIO) -> Iterator[tuple[int, Result]]:
        """Each result with the offset at which it starts, up to the last whole line.

        The file stands after the header. A line that makes no sense raises ValueError.
        """


class JsonLines:
    """One object for each image."""

    header = b""

    def encode(self, result: Result) -> bytes:
        line: dict[str, Any] = {"image": result.image, "frame": result.frame, "time": result.time}
        if result.error is None:
            detections = [found._asdict() for found in result.found]
            line |= {"width": result.width, "height": result.height, "detections": detections}
        line["error"] = result.error
        return json.dumps({key: value for key, value in line.items() if value is not None}).encode() + b"\n"

    def read(self, file: BinaryIO) -> Iterator[tuple[int, Result]]:
        offset = file.tell()
        for line in file:
            if not line.endswith(b"\n"):
                return
            try:
                fields = json.loads(line)
                found = [Found(d["label"], d["score"], tuple(d["box"])) for d in fields.pop("detections", [])]
                result = Result(**fields, found=found)
            except (AttributeError, KeyError, TypeError, RecursionError) as error:
                raise ValueError(line) from error
            if not isinstance(result.image, str) or not isinstance(result.frame, int | None):
                raise ValueError(line)
            yield offset, result
            offset += len(line)


class Csv:
    """One row for each detection, or for an image that has none. It does not hold the image's size."""

    def __init__(self, has_frames: bool) -> None:
        columns = ["image", "label", "score", "x", "y", "width", "height", "error"]
        self._columns = columns + ["frame", "time"] * has_frames
        self.header = encode_rows([self._columns])

    def encode(self, result: Result) -> bytes:
        middles: list[list[Any]] = [[found.label, found.score, *found.box] for found in result.found]
        rows = (
            [result.image, *cells, result.error, result.frame, result.time]
            for cells in middles or [[None] * 6]
        )
        return encode_rows(row[: len(self._columns)] for row in rows)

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
                result.found.append(
                    Found(from_text(row["label"]), float(row["score"]), (x, y, width, height))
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
