"""A candidate's representation, pooled from the layer on which it was proposed."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Self

import numpy as np

from detector.base.records import Record, get_float, get_int
from detector.features.layers import interpolate
from detector.scanning import boxes as geometry

TINY = 1e-6


@dataclass(frozen=True)
class Pooling:
    """The vector at the cell that proposed a box, and at grid × grid points over the box; of length 1 in all.

    Attributes:
        span: the side of the grid, as a multiple of the box's.
        centre_weight: the factor on the proposing cell's vector.
    """

    grid: int = 3
    span: float = 1.15
    centre_weight: float = 1.0

    @cached_property
    def offsets(self) -> np.ndarray:
        """The x and y of the grid's points from the box's centre, in box sizes."""
        return (
            (np.indices((self.grid, self.grid))[::-1].reshape(2, -1).T + 0.5) / self.grid - 0.5
        ) * self.span

    def __call__(self, values: np.ndarray, cells: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """`cells` are rows and columns, and `boxes` are in cells too."""
        spread = geometry.centres(boxes)[:, None] + geometry.sizes(boxes)[:, None] * self.offsets
        points = np.concatenate([cells[:, None, ::-1] + 0.5, spread], 1)
        channels = values.shape[2]
        vectors = interpolate(values, points.reshape(-1, 2)).reshape(len(boxes), points.shape[1] * channels)
        vectors[:, :channels] *= self.centre_weight
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + TINY
        return vectors

    def to_record(self) -> Record:
        return asdict(self)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(
            get_int(record, "grid", 1, 16),
            get_float(record, "span", 0, 4),
            get_float(record, "centre_weight", 0, 100),
        )
