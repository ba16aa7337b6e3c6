"""The images that a run makes from its inputs: painted copies, and crops."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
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
from detector.io.results.result import Result
from detector.scanning.detections import Detections

_LOSSY_FORMATS = (None, "JPEG", "HEIF", "AVIF")  # None is video


class Copy(NamedTuple):
    """A folder that gets a copy of every input.

    Attributes:
        paint: makes the new image from RGB pixels and what was found in them.
        hides: a miss does harm, so photos are searched in every turn, and video is covered along tracks.
    """

    folder: Path
    paint: Callable[[np.ndarray, Detections], Image.Image]
    hides: bool = False


@dataclass(frozen=True)
class Outputs:
    """What to write, and how.

    Attributes:
        margin: the share of a box's width and height that a crop adds on each side.
        threads: for the encoder of a large video.
        tag: names this run's temporary files.
    """

    copies: Sequence[Copy] = ()
    crops: Path | None = None
    margin: float = 0.0
    align: bool = False
    keep_audio: bool = False
    threads: int = 1
    tag: str = ""

    @property
    def hides(self) -> bool:
        return any(copy.hides for copy in self.copies)

    def write_copies(self, source: Source, picture: Picture, found: Detections, home: str) -> None:
        """Of a still image."""
        for copy in self.copies:
            path = Path(home, copy.folder, copy_name(source))
            write_image(
                path, copy.paint(picture.pixels, found), picture.format or "PNG", picture.profile, self.tag
            )

    def write_crops(self, task: Task, picture: Picture, found: Detections, home: str = "") -> None:
        if self.crops is None:
            return
        format_name, suffix = ("JPEG", ".jpg") if picture.format in _LOSSY_FORMATS else ("PNG", ".png")
        for index, label in enumerate(found.labels.tolist()):
            points = found.landmarks[index] if self.align and found.landmarks is not None else None
            crop = None if points is None else aligned_crop(picture, points, self.margin)
            crop = crop or box_crop(picture, found.xyxy[index], self.margin)
            path = Path(home, self.crops, crop_name(task.source, task.frame, index + 1, label, suffix))
            write_image(path, crop, format_name, picture.profile, self.tag)

    def are_there(self, source: Source, result: Result) -> bool:
        """Whether the copies and crops that go with a result all exist."""
        if not result.frame and not all(
            os.path.lexists(f"{c.folder}/{copy_name(source)}") for c in self.copies
        ):
            return False
        stems = (
            f"{self.crops}/{crop_name(source, result.frame, rank, found.label, '')}"
            for rank, found in enumerate(result.found if self.crops else [], 1)
        )
        return all(os.path.lexists(f"{stem}.jpg") or os.path.lexists(f"{stem}.png") for stem in stems)
