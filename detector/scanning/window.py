"""The frame in which a classifier sees a box."""

from dataclasses import dataclass

import numpy as np

from detector.base.records import Record, get_float, get_int
from detector.scanning import boxes as geometry
from detector.scanning.pyramid import Pyramid

LONGEST_SIDE = 1024


@dataclass(frozen=True)
class Window:
    """A crop's size in pixels, and the size that the object's box has at its centre."""

    width: int
    height: int
    object_width: float
    object_height: float

    @property
    def aspect(self) -> float:
        return self.object_width / self.object_height

    def crops(self, pyramid: Pyramid, boxes: np.ndarray) -> np.ndarray:
        margin = (self.width / self.object_width, self.height / self.object_height)
        framed = geometry.around(geometry.centres(boxes), geometry.sizes(boxes) * margin)
        return pyramid.crops(framed, self.width, self.height)

    def __str__(self) -> str:
        return f"{self.object_width:.0f}x{self.object_height:.0f}"

    @classmethod
    def from_record(cls, record: Record) -> "Window":
        width, height = (get_int(record, key, 1, LONGEST_SIDE) for key in ("width", "height"))
        return cls(
            width,
            height,
            get_float(record, "object_width", width / 16, 2 * width),
            get_float(record, "object_height", height / 16, 2 * height),
        )
