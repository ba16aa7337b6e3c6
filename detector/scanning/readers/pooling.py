"""A candidate's features, pooled from the layer on which it was proposed."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Self

import numpy as np

from detector.base.records import Record, get, get_float, get_int
from detector.features.layers import interpolate
from detector.features.tensors import Value, op, shape_of
from detector.scanning import boxes as geometry
from detector.scanning.candidates import Candidates, Site
from detector.scanning.readers import Reader

TINY = 1e-6


@dataclass(frozen=True)
class Pooling(Reader):
    """The vector at the cell that proposed a box, and at grid × grid points over the box; of length 1 in all.

    Attributes:
        span: the side of the grid, as a multiple of the box's.
        centre_weight: the factor on the proposing cell's vector.
        columns: the features that are then kept. None are given if all are kept.
    """

    name = "pooled"
    grid: int = 3
    span: float = 1.15
    centre_weight: float = 1.0
    columns: tuple[int, ...] = ()

    def __call__(self, site: Site, found: Candidates) -> np.ndarray:
        channels, count = site.layers[0][0].shape[2], 1 + self.grid**2
        vectors = np.empty((len(found), count * channels), np.float32)
        for index, (values, stride) in enumerate(site.layers):
            if len(rows := np.flatnonzero(found.cells[:, 0] == index)):
                points = self._points(site, found.boxes[rows], found.cells[rows], stride)
                vectors[rows] = interpolate(values, points.reshape(-1, 2)).reshape(len(rows), -1)
        vectors[:, :channels] *= self.centre_weight
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + TINY
        return self._kept(vectors)

    def to_graph(self, site: Site, found: Candidates) -> Value:
        terms = []
        for index, (values, stride) in enumerate(site.layers):
            points = self._points(site, found.boxes, found.cells, stride) / shape_of(values, 3, 2) * 2 - 1
            sampled = op("GridSample", values, points[None], padding_mode="border")[0].transpose(1, 2, 0)
            terms.append(sampled * (found.cells[:, :1, None] == index).astype(float))
        weights = np.array([self.centre_weight, *[1.0] * self.grid**2])[:, None]
        vectors = (op("Sum", *terms) * weights).reshape(0, -1)
        return self._kept(vectors / (np.sqrt((vectors * vectors).sum(1, keepdims=True)) + TINY))

    def _points(self, site: Site, boxes: np.ndarray, cells: np.ndarray, stride: int) -> np.ndarray:
        """(n, 1 + grid², 2) x and y, in cells."""
        assert site.tile
        boxes = site.tile.from_image(boxes) / stride
        spread = geometry.centres(boxes)[:, None] + geometry.sizes(boxes)[:, None] * self._offsets
        return np.concatenate([cells.take(np.array([[2, 1]]), axis=1) + 0.5, spread], axis=1)

    @cached_property
    def _offsets(self) -> np.ndarray:
        """The x and y of the grid's points from the box's centre, in box sizes."""
        places = np.indices((self.grid, self.grid))[::-1].reshape(2, -1).T
        return ((places + 0.5) / self.grid - 0.5) * self.span

    def _kept(self, vectors: np.ndarray) -> np.ndarray:
        return vectors.take(np.array(self.columns), axis=1) if self.columns else vectors

    def describe(self) -> Record:
        features = "pooled+columns" if self.columns else "pooled"
        return {"window": f"{self.grid}x{self.grid}", "features": features, "networks": []}

    def to_record(self) -> Record:
        return {"name": self.name, **asdict(self)}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(
            get_int(record, "grid", 1, 16),
            get_float(record, "span", 0, 4),
            get_float(record, "centre_weight", 0, 100),
            tuple(get(record, "columns", list)),
        )
