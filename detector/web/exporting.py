"""Detections as a file to download, written by the code of `detector detect --out`."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from detector.base.errors import InvalidValueError
from detector.io.results.formats import Document, Lines, destination
from detector.io.results.result import Contents, Result
from detector.web.gallery import Photo
from detector.web.shelf import Finder


def export(
    finder: Finder, photos: Sequence[Photo], threshold: float | None, names: Mapping[str, str], file: Path
) -> bytes:
    """The content of `file`, which lies in the folder as the user wrote it.

    COCO has absolute paths, to work wherever it is saved.

    Args:
        names: for each of the model's classes that is wanted, what to call it.
    """

    def result_of(photo: Photo) -> Result:
        result = finder.find(photo, threshold)
        found = [each._replace(label=names[each.label]) for each in result.found if each.label in names]
        return replace(result, found=found)

    contents = Contents(tuple(dict.fromkeys(names.values())), has_landmarks=finder.gives_landmarks())
    with tempfile.TemporaryDirectory() as folder:
        out = destination(Path(folder, file.name), None)
        if isinstance(out.format, Lines):
            lines = out.format.make(contents)
            results = (
                replace(result_of(each), image=(file.parent / each.name).as_posix()) for each in photos
            )
            return lines.header + b"".join(map(lines.encode, results))
        if not isinstance(out.format, Document):
            raise InvalidValueError(f"{file.suffix} is for video.")
        with out.format.write(out.path, contents, "") as write:
            for photo in photos:
                write(result_of(photo))
        return out.path.read_bytes()
