"""One image's labels, as the page and the server exchange them."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator

from detector.io.dataset import LabelledImage

Coordinate = Annotated[float, Field(ge=-1e12, le=1e12)]


class Box(BaseModel):
    """Edges are kept to a hundredth of a pixel, so that they come back from the file unchanged."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True)

    label: str = Field(min_length=1)
    xyxy: tuple[Coordinate, Coordinate, Coordinate, Coordinate]
    ignored: bool = False

    @field_validator("xyxy")
    @classmethod
    def _round(cls, edges: Sequence[float]) -> tuple[float, ...]:
        left, top, right, bottom = rounded = tuple(round(edge, 2) + 0.0 for edge in edges)
        if right <= left or bottom <= top:
            raise ValueError("a box needs a width and a height")
        return rounded


class Labels(BaseModel):
    """What the user decides about an image. `rejected` are proposals that should not come back."""

    model_config = ConfigDict(frozen=True)

    boxes: tuple[Box, ...] = ()
    done: bool = False
    rejected: tuple[Box, ...] = ()

    @cached_property
    def revision(self) -> str:
        """A hash rather than a count, so that it also holds across restarts and between two servers."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]


class Entry:
    """An image's labels, with what else the label file records. `background` and `crop` are the format's."""

    def __init__(
        self,
        labels: Labels,
        size: tuple[int, int] | None = None,
        background: bool = False,
        crop: bool = False,
    ) -> None:
        self.labels, self.size, self.background, self.crop = labels, size, background, crop

    @cached_property
    def shown(self) -> dict[str, Any]:
        return {**self.labels.model_dump(), "revision": self.labels.revision, "size": self.size}

    def as_image(self, path: Path) -> LabelledImage:
        boxes = self.labels.boxes
        return LabelledImage(
            path,
            path.name,
            xyxy=np.array([box.xyxy for box in boxes], float).reshape(-1, 4),
            labels=np.array([box.label for box in boxes], str),
            ignored=np.array([box.ignored for box in boxes], bool),
            background=self.background,
            partial=not self.labels.done,
            size=self.size,
        )


BLANK = Entry(Labels())
