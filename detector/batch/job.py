"""The work on one image, page or frame: read it, detect, and make its copies and crops."""

import math
import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from detector.batch import memory
from detector.batch.naming import copy_name, crop_name
from detector.batch.tasks import Task
from detector.io.copies import write_image
from detector.io.images import open_image
from detector.io.limits import DEFAULT_MAX_PIXELS
from detector.io.picture import Picture
from detector.io.results.result import Result, rounded
from detector.io.unreadable import UnreadableError
from detector.scanning.detections import Detections

if TYPE_CHECKING:
    from detector.model import Detector

Painter = Callable[[np.ndarray, Detections], Image.Image]
"""Makes a new image from RGB pixels and what was found in them."""

Reserving = Callable[[int], AbstractContextManager[None]]
"""Waits until memory has room for this many pixels, and holds it."""


@dataclass(frozen=True)
class Outcome:
    """A task's result. For a page or frame, also what goes into each copy, which is written in order."""

    result: Result
    painted: list[np.ndarray] = field(default_factory=list)

    @classmethod
    def failed(cls, task: Task, cause: str) -> "Outcome":
        return cls(Result(task.source.name, task.frame, task.time, error=cause))


@dataclass(frozen=True)
class Job:
    """All that a worker needs to know.

    Attributes:
        thresholds: the lowest score for each class; None leaves it to the model.
        copies: for each folder that gets a copy of every input, how that copy is painted.
        home: the folder from which relative paths start, since a cluster's workers stand elsewhere.
    """

    model: "Detector"
    thresholds: Mapping[str, float] | None = None
    min_size: float | None = None
    max_size: float | None = None
    exhaustive: bool = False
    every: int = 1
    max_pixels: int = DEFAULT_MAX_PIXELS
    copies: Mapping[Path, Painter] = field(default_factory=dict)
    crops: Path | None = None
    home: str = ""

    def __call__(self, task: Task, reserving: Reserving = memory.reserving) -> Outcome:
        """A file that cannot be read gives an error result; an output that cannot be written raises."""
        try:
            if task.error is not None:
                return Outcome.failed(task, task.error)
            if task.picture is not None:
                with reserving(task.pixels):
                    return self._finish(task, task.picture, self._detect(task.picture))
            return self._do_still(task, reserving)
        except UnreadableError as error:
            return Outcome.failed(task, error.cause)
        except MemoryError:
            return Outcome.failed(task, "there is not enough memory for it")

    def _do_still(self, task: Task, reserving: Reserving) -> Outcome:
        path = os.path.join(self.home, task.source.name)  # noqa: PTH118 - a Path would intern each name
        scale = self.model.finest_scale(self.min_size) if self.min_size else 1.0
        with (
            open_image(path, self.max_pixels) as file,
            reserving(min(math.prod(file.size()), self.max_pixels)),
        ):
            picture = file.read(scale=scale)
            found = self._detect(picture)
            # Decoding again, rather than detecting at full size, keeps the boxes the same with and without.
            if picture.reduction > 1 and (self.copies or (self.crops and len(found))):
                with open_image(path, self.max_pixels) as again:
                    picture = again.read()
            return self._finish(task, picture, found)

    def _detect(self, picture: Picture) -> Detections:
        found = self.model.detect(
            picture.pixels,
            threshold=min(self.thresholds.values()) if self.thresholds else None,
            min_size=self.min_size and self.min_size / picture.reduction,
            max_size=self.max_size and self.max_size / picture.reduction,
            exhaustive=self.exhaustive,
        )
        if self.thresholds:
            found = found[found.scores >= np.array([self.thresholds[label] for label in found.labels])]
        if picture.reduction == 1:
            return found
        size = np.array([picture.width, picture.height] * 2)
        zoom = size / (picture.pixels.shape[1::-1] * 2)
        return Detections(np.minimum(found.xyxy * zoom, size), found.scores, found.labels)

    def _finish(self, task: Task, picture: Picture, found: Detections) -> Outcome:
        if self.crops:
            self._write_crops(Path(self.home, self.crops), task, picture, found)
        painted = []
        for folder, paint in self.copies.items():
            image = paint(picture.pixels, found)
            if task.frame is None:
                path = Path(self.home, folder, copy_name(task.source))
                write_image(path, image, picture.format or "PNG", picture.profile)
            else:
                painted.append(np.asarray(image))
        result = Result(
            task.source.name, task.frame, task.time, picture.width, picture.height, rounded(found)
        )
        return Outcome(result, painted)

    def _write_crops(self, folder: Path, task: Task, picture: Picture, found: Detections) -> None:
        is_lossy = picture.format in (None, "JPEG", "HEIF", "AVIF")
        format_name, suffix = ("JPEG", ".jpg") if is_lossy else ("PNG", ".png")
        for rank, (box, label) in enumerate(zip(found.xyxy, found.labels, strict=True), 1):
            left, top = np.clip(box[:2], 0, (picture.width - 1, picture.height - 1)).astype(int)
            right, bottom = np.maximum(np.ceil(box[2:]).astype(int), (left + 1, top + 1))
            crop = Image.fromarray(picture.pixels[top:bottom, left:right])
            path = folder / crop_name(task.source, task.frame, rank, str(label), suffix)
            write_image(path, crop, format_name, picture.profile)
