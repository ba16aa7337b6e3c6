"""COCO's results: a plain list of detections, with the ids of the true labels that score them."""

import json
import os
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from detector.base.errors import DetectorError, DetectorWarning
from detector.io.labels.paths import fold
from detector.io.ownership import writing_own
from detector.io.results.result import Contents, Result, Sink
from detector.io.results.whole import JsonList, coco_annotation


class _Truth:
    """The ids of a COCO file's images and classes."""

    def __init__(self, path: Path) -> None:
        from detector.io.labels.parsing import read_text

        self._images: dict[tuple[str, ...], list[Any]] = defaultdict(list)
        try:
            document = json.loads(read_text(path))
            self.classes = {fold(kind["name"]): kind["id"] for kind in document["categories"]}
            for image in document["images"]:
                self._images[_steps(image["file_name"])].append(image["id"])
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise DetectorError(f"{path} is not a COCO file with images and categories.") from error

    def ids_of(self, image: str) -> list[Any]:
        """Those of the longest `file_name` in which the image's path ends."""
        steps = _steps(os.path.abspath(image))  # noqa: PTH100
        return next(filter(None, (self._images.get(steps[start:]) for start in range(len(steps)))), [])


def _steps(name: str) -> tuple[str, ...]:
    return tuple(step for step in PurePosixPath(fold(name).replace("\\", "/")).parts if step != "..")


@contextmanager
def writing_coco_list(path: Path, contents: Contents, tag: str, ids_from: Path) -> Iterator[Sink]:
    """Classes and images that the true labels lack are left out, since pycocotools refuses them."""
    if contents.has_frames:
        raise DetectorError(
            "--format coco-results is for image files, not a video's frames or a TIFF's pages."
        )
    truth = _Truth(ids_from)
    classes = {label: truth.classes[fold(label)] for label in contents.labels if fold(label) in truth.classes}
    if not classes:
        raise DetectorError(f"{ids_from} has no category called {' or '.join(contents.labels)}.")
    unlisted: list[str] = []
    written: set[Any] = set()

    def write(result: Result) -> None:
        ids = truth.ids_of(result.image)
        if not ids:
            unlisted.append(result.image)
            return
        if len(ids) > 1 or ids[0] in written:
            raise DetectorError(f"The names in {ids_from} do not tell {result.image} from another image.")
        written.add(ids[0])
        for found in (each for each in result.found if each.label in classes):
            own = {"image_id": ids[0], "category_id": classes[found.label]}
            entries.append(own | coco_annotation(found, contents.has_landmarks))

    with writing_own(path, tag) as draft, draft.open("wb") as file:
        entries = JsonList(file)
        file.write(b"[")
        yield write
        file.write(b"\n]\n")
        if not written:
            raise DetectorError(f"{ids_from} lists none of the images, so they have no ids.")
    if unlisted:
        notice = f"{ids_from} does not list {len(unlisted)} of the images, such as {unlisted[0]}; left out."
        warnings.warn(notice, DetectorWarning, stacklevel=1)
