"""The work on one image, page or frame: read it and detect, and for a still image write its outputs."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from detector.base.errors import DetectorWarning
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
from detector.scanning.turns import scan_turns
from detector.tracking.association import WEAK_SHARE, least_scores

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
        bare: those that a blurred copy leaves as they are: the doubtful ones, and those that are spared.
        notes: the warnings that a worker in another process has raised.
    """

    result: Result
    found: Detections | None = None
    bare: Detections | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def failed(cls, task: Task, cause: str) -> "Outcome":
        return cls(Result(task.source.name, task.frame, task.time, error=cause))


Done = tuple[Task, Outcome]

Workers = Callable[[Iterable[Task]], Iterator[Done]]
"""Does tasks, and gives them back in the same order."""


@dataclass(frozen=True)
class Tracking:
    """For each class, the lowest score that starts a track, and the lowest that is reported on one.

    `starts` is None if saved boxes bring their ids.
    """

    starts: Mapping[str, float] | None
    reported: Mapping[str, float]


@dataclass(frozen=True)
class Job:
    """All that a worker needs to know.

    Attributes:
        model: None if every task brings its saved boxes.
        thresholds: the classes to report, each with its lowest score.
        follows_saved_ids: hiding links saved boxes by their ids, and not by their motion.
        seeks_doubts: look for weak detections in photos too, for a review.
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
    follows_saved_ids: bool = False
    seeks_doubts: bool = False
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

    def try_out(self) -> Detections:
        """What is found in a blank image. This loads all that detection needs."""
        with warnings.catch_warnings(action="ignore", category=DetectorWarning):
            return self.model.detect(np.zeros((64, 64, 3), np.uint8)) if self.model else Detections.empty()

    def _do_still(self, task: Task, reserving: Reserving) -> Outcome:
        name = os.path.join(self.home, task.source.name)  # noqa: PTH118 - a Path would intern each name
        path = name if task.content is None else task.content
        with (
            open_image(path, self.max_pixels) as file,
            reserving(min(math.prod(file.size()), self.max_pixels)),
        ):
            scale = self.model.finest_scale(self.min_size, file.size()) if self.model and self.min_size else 1
            picture = file.read(scale=scale)
            found = self._find(task, picture)
            is_doubt = (found.scores < least_scores(found, self.thresholds)) & self.seeks_doubts
            if self.tracking and found.tracks is None:
                found = replace(found, tracks=np.where(is_doubt, -1, np.cumsum(~is_doubt)))
            is_bare = is_doubt | self.outputs.spares(found)
            found, bare = found[~is_bare], found[is_bare] if self.seeks_doubts else None
            # Decoding again, rather than detecting at full size, keeps the boxes the same with and without.
            if picture.reduction > 1 and (self.outputs.copies or (self.outputs.crops and len(found))):
                with open_image(path, self.max_pixels) as again:
                    picture = again.read()
            self.outputs.write_crops(task, picture, found, self.home)
            result = replace(_result(task, picture), found=rounded(found))
            for copy in self.outputs.copies:
                self.outputs.write_copy(copy, task, picture, result, self.home)
            return Outcome(result, bare=bare)

    def _find(self, task: Task, picture: Picture) -> Detections:
        if self.model is None:
            return self._saved(task, picture)
        is_followed = (self.tracking and task.frame is not None) or (self.outputs.hides and task.is_in_film)
        share = WEAK_SHARE if is_followed or self.seeks_doubts else 1
        pixels = _with_square_pixels(picture)
        find = partial(
            self.model.detect,
            threshold={label: share * least for label, least in self.thresholds.items()},
            min_size=self.min_size and self.min_size / picture.reduction,
            max_size=self.max_size and self.max_size / picture.reduction,
            exhaustive=self.exhaustive,
            labels=list(self.thresholds),
        )
        if self.outputs.hides and task.is_in_film and not self.turns:
            # A false alarm blurs seconds of video, so the rarer turns need the class's usual threshold.
            usual = self.model.thresholds
            sure = {
                label: max(least, min(usual[label], least / WEAK_SHARE))
                for label, least in self.thresholds.items()
            }
            found = scan_turns(pixels, find, partial(find, threshold=sure))
        else:
            found = find(pixels, turns=self.turns or self.outputs.hides)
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


def without_guesses(result: Result) -> Result:
    """Hiding adds boxes with the score 0 where nothing was detected. They count for nothing."""
    return replace(result, found=[found for found in result.found if found.score])


def _result(task: Task, picture: Picture) -> Result:
    return Result(task.source.name, task.frame, task.time, picture.width, picture.height)


def _with_square_pixels(picture: Picture) -> np.ndarray:
    if abs(picture.aspect - 1) < _NEARLY_SQUARE or not 1 / 4 <= picture.aspect <= 4:
        return picture.pixels
    size = (max(1, round(picture.width * picture.aspect)), picture.height)
    return np.asarray(Image.fromarray(picture.pixels).resize(size, Image.Resampling.BILINEAR))
