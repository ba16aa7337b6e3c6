"""Detections as a file to download, in the formats of `detector detect --out`."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from detector.io.results.lines import Csv, JsonLines, LineFormat
from detector.io.results.whole import writing_coco
from detector.web.gallery import Photo
from detector.web.shelf import Finder

Format = Literal["csv", "jsonl", "json"]


def export(
    finder: Finder, photos: Sequence[Photo], threshold: float | None, kind: Format, given: Path
) -> bytes:
    """`given` is the folder as the user wrote it. COCO has absolute paths, to work wherever it is saved."""
    if kind == "json":
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "detections.json")
            with writing_coco(path, finder.model.labels) as write:
                for photo in photos:
                    write(finder.find(photo, threshold))
            return path.read_bytes()
    lines: LineFormat = Csv(has_frames=False) if kind == "csv" else JsonLines()
    names = ((given / photo.name).as_posix() for photo in photos)
    results = (
        replace(finder.find(photo, threshold), image=name) for photo, name in zip(photos, names, strict=True)
    )
    return lines.header + b"".join(map(lines.encode, results))
