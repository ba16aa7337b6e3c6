"""The work on one image, page or frame: read it and detect, and for a still image write its outputs."""

import math
import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from detector.batch import memory
from detector.batch.outputs import Outputs
from detector.batch.tasks import Task
from detector.io.images import open_image
from detector.io.limits import DEFAULT_MAX_PIXELS
from detector.io.picture import Picture
from detector.io.results.result import Result, as_detections, rounded
from detector.io.unreadable import UnreadableError
from detector.scanning.boxes import clip, sizes
from detector.scanning.detections import Detections
from detector.tracking.association import WEAK_SHARE

if TYPE_CHECKING:
    from detector.model import Detector

Reserving = Callable[[int], AbstractContextManager[None]]
"""Waits until memory has room for this many pixels, and holds it."""

_NEARLY_SQUARE = 0.1  # pixels that are closer to square than this are searched as they are


@dataclass(frozen=True)
class Outcome:
    """A task's result.

    Attributes:
        found: the detections of a page or frame. They are still to be tracked, so weak ones are among them.
        notes: the warnings that a worker in another process has raised.
    """

    result: Result
    found: Detections | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def failed(cls, task: Task, cause: str) -> "Outcome":
        return cls(Result(task.source.name, task.frame, task.time, error=cause))


@dataclass(frozen=True)
class Tracking:
    """For each class, the lowest score that starts a track, and the lowest that is reported on one."""

    starts: Mapping[str, float]
    reported: Mapping[str, float]


@dataclass(frozen=True)
class Job:
    """All that a worker needs to know.

    Attributes:
        model: None if every task brings its saved boxes.
        thresholds: the classes to report, each with its lowest score.
        home: the folder from which relative paths start, since a cluster's workers stand elsewhere.
    """

    model: "Detector | None"
    thresholds: Mapping[str, float]
    min_size: float | None = None
    max_size: float | None = None
    exhaustive: bool = False
    turns: bool = False
    every: int = 1
    max_pixels: int = DEFAULT_MAX_PIXELS
    tracking: Tracking | None = None
    outputs: Outputs = field(default_factory=Outputs)
    home: str = ""

    def __call__(self, task: Task, reserving: Reserving = memory.reserving) -> Outcome:
        """A file that cannot be read gives an error result; an output that cannot be written raises."""
        try:
            if task.error is not None:
                return Outcome.failed(task, task.error)
            if task.picture is not None:
                with reserving(task.pixels):
                    return Outcome(_result(task, task.picture), self._find(task, task.picture))
            return self._do_still(task, reserving)
        except UnreadableError as error:
            return Outcome.failed(task, error.cause)
        except MemoryError:
            return Outcome.failed(task, "there is not enough memory for it")

    def _do_still(self, task: Task, reserving: Reserving) -> Outcome:
        path = os.path.join(self.home, task.source.name)  # noqa: PTH118 - a Path would intern each name
        scale = self.model.finest_scale(self.min_size) if self.model and self.min_size else 1.0
        with (
            open_image(path, self.max_pixels) as file,
            reserving(min(math.prod(file.size()), self.max_pixels)),
        ):
            picture = file.read(scale=scale)
            found = self._find(task, picture)
            if self.tracking and found.tracks is None:
                found = replace(found, tracks=np.arange(len(found)) + 1)
            # Decoding again, rather than detecting at full size, keeps the boxes the same with and without.
            if picture.reduction > 1 and (self.outputs.copies or (self.outputs.crops and len(found))):
                with open_image(path, self.max_pixels) as again:
                    picture = again.read()
            self.outputs.write_crops(task, picture, found, self.home)
            self.outputs.write_copies(task.source, picture, found, self.home)
            return Outcome(replace(_result(task, picture), found=rounded(found)))

    def _find(self, task: Task, picture: Picture) -> Detections:
        if self.model is None:
            return self._saved(task, picture)
        is_moving = task.time is not None
        is_followed = (self.tracking and task.frame is not None) or (self.outputs.hides and is_moving)
        share = WEAK_SHARE if is_followed else 1
        pixels = _with_square_pixels(picture)
        found = self.model.detect(
            pixels,
            threshold={label: share * least for label, least in self.thresholds.items()},
            min_size=self.min_size and self.min_size / picture.reduction,
            max_size=self.max_size and self.max_size / picture.reduction,
            exhaustive=self.exhaustive,
            labels=list(self.thresholds),
            turns=self.turns or (self.outputs.hides and not is_moving),
        )
        zoom = np.array([picture.width, picture.height]) / pixels.shape[1::-1]
        if (zoom == 1).all():
            return found
        boxes = clip(found.xyxy * np.tile(zoom, 2), picture.width, picture.height)
        return replace(
            found, xyxy=boxes, landmarks=None if found.landmarks is None else found.landmarks * zoom
        )

    def _saved(self, task: Task, picture: Picture) -> Detections:
        saved = task.saved or Result(task.source.name)
        if saved.width and (saved.width, saved.height) != (picture.width, picture.height):
            both = (
                f"{picture.width}×{picture.height} pixels, and its boxes are for {saved.width}×{saved.height}"
            )
            raise UnreadableError(task.source.name, f"it has {both}")
        found = as_detections(
            [each for each in saved.found if each.score >= self.thresholds.get(each.label, 2)]
        )
        found = replace(found, xyxy=clip(found.xyxy, picture.width, picture.height))
        return found[(sizes(found.xyxy) > 0).all(1)]


def _result(task: Task, picture: Picture) -> Result:
    return Result(task.source.name, task.frame, task.time, picture.width, picture.height)


def _with_square_pixels(picture: Picture) -> np.ndarray:
    if abs(picture.aspect - 1) < _NEARLY_SQUARE or not 1 / 4 <= picture.aspect <= 4:
        return picture.pixels
    size = (max(1, round(picture.width * picture.aspect)), picture.height)
    return np.asarray(Image.fromarray(picture.pixels).resize(size, Image.Resampling.BILINEAR))
