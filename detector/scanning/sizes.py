"""The heights of the objects to look for."""

import math
import warnings
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from detector.base.errors import DetectorWarning
from detector.base.records import Record, get, get_float, require
from detector.features.tensors import Value

UNLIMITED = 1e9
FAR_OUTSIDE = 2.0


@dataclass(frozen=True)
class Sizes:
    """The box heights to look for, unless the caller gives others.

    Attributes:
        low, high: pixels, in an image whose mean side is `side`.
        relative: they grow and shrink with the image.
        smallest_side, largest_side: the mean sides of the training images, or 0 if any size will do.
        low_share, high_share, floor: the range is widened to these shares of an image's mean side, but not
            to below `floor` pixels.
    """

    low: float
    high: float = UNLIMITED
    relative: bool = False
    side: float = 1.0
    smallest_side: float = 0.0
    largest_side: float = 0.0
    low_share: float = 1.0
    high_share: float = 0.0
    floor: float = UNLIMITED

    @property
    def least(self) -> float:
        """In pixels. It is the floor if the image's size alone decides."""
        return self.low if self.low < UNLIMITED else self.floor

    def for_image(self, width: Value, height: Value) -> tuple[Value, Value]:
        side = np.sqrt(width * height)
        factor = side / self.side if self.relative else 1.0
        low = np.minimum(self.low * factor, np.maximum(self.low_share * side, self.floor))
        return low, np.maximum(self.high * factor, self.high_share * side)

    def limits(
        self, width: int, height: int, min_size: float | None, max_size: float | None
    ) -> tuple[float, float]:
        """The caller's limits, else these, which give way when they would leave nothing to scan."""
        low, high = self.for_image(width, height)
        return min_size or min(low, (max_size or math.inf) / 2), max_size or max(high, 2 * (min_size or 0))

    def warn_if_unfamiliar(self, width: int, height: int) -> None:
        side = math.sqrt(width * height)
        if not self.largest_side or self.smallest_side / FAR_OUTSIDE < side < self.largest_side * FAR_OUTSIDE:
            return
        sought = (
            "that fill as much of it as they did of those"
            if self.relative
            else f"from {self.low:.0f} to {self.high:.0f} pixels high, as they were in those"
        )
        warnings.warn(
            f"An image is much {'larger' if side > self.largest_side else 'smaller'} than the model's "
            f"training images. The model looks for objects {sought}; if they are of another size, give "
            "--min-size and --max-size.",
            DetectorWarning,
            stacklevel=5,
        )

    def describe(self) -> Record:
        return {
            "min_size": round(self.least),
            "max_size": None if self.high >= UNLIMITED else round(self.high),
            "sizes_relative_to": round(self.side) if self.relative else None,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        numbers = {item.name: get_float(record, item.name, 0) for item in fields(cls) if item.type is float}
        require(min(numbers[key] for key in ("low", "high", "side", "floor")) >= 1e-3, "a size in it is 0")
        return cls(relative=get(record, "relative", bool), **numbers)
