"""The images that a run makes from its inputs: painted copies, and crops."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from detector.batch.cropping import aligned_crop, box_crop
from detector.batch.naming import copy_name, crop_name
from detector.batch.sources import Source
from detector.batch.tasks import Task
from detector.io.copies import write_image
from detector.io.picture import Picture
from detector.io.results.result import Result, as_detections
from detector.scanning.detections import Detections
from detector.tracking.coverage import with_room_for_jitter

_LOSSY_FORMATS = (None, "JPEG", "HEIF", "AVIF")  # None is video


class Copy(NamedTuple):
    """A folder that gets a copy of every input.

    Attributes:
        paint: makes the new image from RGB pixels and what was found in them.
        hides: a miss does harm, so each picture is searched in every turn, and video is covered along tracks.
    """

    folder: Path
    paint: Callable[[np.ndarray, Detections], np.ndarray]
    hides: bool = False


@dataclass(frozen=True)
class Outputs:
    """What to write, and how.

    Attributes:
        margin: the share of a box's width and height that a crop adds on each side.
        threads: for the encoder of a large video.
        tag: names this run's temporary files.
        spared: the ids of tracks that are not hidden.
        classes: the model's, whose order gives each its colour.
    """

    copies: Sequence[Copy] = ()
    crops: Path | None = None
    margin: float = 0.0
    align: bool = False
    keep_audio: bool = False
    threads: int = 1
    tag: str = ""
    spared: Sequence[int] = ()
    classes: tuple[str, ...] = ()

    @property
    def hides(self) -> bool:
        return any(copy.hides for copy in self.copies)

    def spares(self, found: Detections) -> np.ndarray:
        """True for each detection that is to stay bare."""
        return np.zeros(len(found), bool) if found.tracks is None else np.isin(found.tracks, self.spared)

    def paint(self, copy: Copy, task: Task, pixels: np.ndarray, result: Result) -> np.ndarray:
        """The boxes are taken as they are written, so that painting them again gives the same."""
        found = replace(as_detections(result.found), classes=self.classes)
        return copy.paint(pixels, with_room_for_jitter(found) if copy.hides and task.is_in_film else found)

    def write_copy(self, copy: Copy, task: Task, picture: Picture, result: Result, home: str = "") -> None:
        """Of a still image."""
        image = Image.fromarray(self.paint(copy, task, picture.pixels, result))
        path = Path(home, copy.folder, copy_name(task.source))
        write_image(path, image, picture.format or "PNG", picture.profile, self.tag)

    def write_crops(self, task: Task, picture: Picture, found: Detections, home: str = "") -> None:
        if self.crops is None:
            return
        format_name, suffix = ("JPEG", ".jpg") if picture.format in _LOSSY_FORMATS else ("PNG", ".png")
        for index, label in enumerate(found.labels[found.scores > 0].tolist()):  # guesses come last
            points = found.landmarks[index] if self.align and found.landmarks is not None else None
            crop = None if points is None else aligned_crop(picture, points, self.margin)
            crop = crop or box_crop(picture, found.xyxy[index], self.margin)
            path = Path(home, self.crops, crop_name(task.source, task.frame, index + 1, label, suffix))
            write_image(path, crop, format_name, picture.profile, self.tag)

    def are_there(self, source: Source, result: Result) -> bool:
        """Whether the copies and crops that go with a result all exist."""
        if (source.frame is not None or not result.frame) and not all(
            os.path.lexists(f"{c.folder}/{copy_name(source)}") for c in self.copies
        ):
            return False
        stems = (
            f"{self.crops}/{crop_name(source, result.frame, rank, found.label, '')}"
            for rank, found in enumerate(result.found if self.crops else [], 1)
            if found.score
        )
        return all(os.path.lexists(f"{stem}.jpg") or os.path.lexists(f"{stem}.png") for stem in stems)
