"""Layers: the grids of one or more feature maps, joined into the vectors that the machines see."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from detector.base.records import Record, get, get_array, get_int, require
from detector.features.learned import LARGEST_STRIDE
from detector.features.tensors import Value, op

STEADYING = 1.0
"""Added to a cell's sum before it is normalised, so that an empty cell stays empty."""

MOST_CHANNELS = 128
"""OpenCV 5 resizes no more."""


_CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])


def normalised(grid: np.ndarray) -> np.ndarray:
    """The square root of each value's share of its cell, so that a few strong channels drown no others."""
    return np.divide(*_roots(grid))


def _roots(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The square roots of the values, and of each cell's sum."""
    values = grid.astype(np.float32)
    sums = values @ np.ones((values.shape[-1], 1), np.float32) + STEADYING
    return np.sqrt(values, out=values), np.sqrt(sums)


@dataclass(frozen=True, eq=False)
class Layer:
    """Either one grid as it is, or several, each normalised and projected, then enlarged and summed.

    Attributes:
        grids: their indices among all the grids of a component's maps.
        projections: a (grid's channels + 1, channels) matrix for each, offsets last; or none.
    """

    stride: int
    grids: tuple[int, ...]
    projections: tuple[np.ndarray, ...] = ()

    def __call__(self, grids: Sequence[np.ndarray]) -> np.ndarray:
        """(rows, columns, channels) float32."""
        if not self.projections:
            return grids[self.grids[0]].astype(np.float32)
        total = None
        terms = zip((grids[index] for index in self.grids), self.projections, strict=True)
        for grid, projection in sorted(terms, key=lambda term: len(term[0])):  # the coarsest first
            rows, columns, channels = grid.shape
            roots, lengths = _roots(grid.reshape(-1, channels))
            term = roots @ projection[:-1]
            term /= lengths  # as `normalised` does, but on fewer channels
            term = term.reshape(rows, columns, -1)
            if total is None:
                term += sum(matrix[-1] for matrix in self.projections)
            else:
                term += total if len(total) == rows else cv2.resize(total, (columns, rows))
            total = term
        assert total is not None
        return total

    def to_graph(self, grids: Sequence[Value], strides: Sequence[int]) -> Value:
        """(1, channels, rows, columns)."""
        if not self.projections:
            return grids[self.grids[0]].astype(float).transpose(0, 3, 1, 2)
        total = None
        terms = zip(self.grids, self.projections, strict=True)
        for index, matrix in sorted(terms, key=lambda term: -strides[term[0]]):
            values = grids[index].astype(float)
            term = np.sqrt(values / (values.sum(3, keepdims=True) + STEADYING)) @ matrix[:-1] + matrix[-1]
            term = term.transpose(0, 3, 1, 2)
            total = (
                term
                if total is None
                else term + op("Resize", total, "", "", op("Shape", term), mode="linear")
            )
        return total

    def to_record(self) -> Record:
        projections = [{"matrix": matrix} for matrix in self.projections]
        return {"stride": self.stride, "grids": list(self.grids), "projections": projections}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        grids = tuple(get(record, "grids", list))
        matrices = tuple(get_array(part, "matrix", (None, None)) for part in get(record, "projections", list))
        require(grids and len(grids) == max(len(matrices), 1), "a layer does not have a matrix for each grid")
        require(
            all(1 < m.shape[1] <= MOST_CHANNELS for m in matrices), "a layer has too few or many channels"
        )
        return cls(get_int(record, "stride", 1, LARGEST_STRIDE), grids, matrices)


def interpolate(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A layer's vectors at (n, 2) points, in cells from its corner. Beyond it, its edges repeat."""
    rows, columns, channels = values.shape
    last = np.array([columns - 1, rows - 1])
    points = np.minimum(np.maximum(points - 0.5, 0), last)
    low = points.astype(np.int32)
    cells = np.minimum(low[:, None] + _CORNERS, last) @ (1, columns)
    nearness = np.abs(1 - _CORNERS - (points - low)[:, None]).astype(np.float32)
    shares = nearness[..., 0] * nearness[..., 1]
    return (shares[:, None] @ values.reshape(-1, channels).take(cells, axis=0))[:, 0]
