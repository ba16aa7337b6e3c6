"""The first stage: linear machines at every cell of a layer."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from detector.base.records import Record, get_array, get_float, get_int, require
from detector.scanning.detections import LANDMARKS

LEAST_SIDE = 0.25
"""In cells. It keeps a wild estimate a box."""


@cache
def window_steps(spacing: int) -> np.ndarray:
    """The rows and columns, from a cell, of the cells that its window holds."""
    return (np.indices((3, 3)).reshape(2, -1).T - 1) * spacing if spacing else np.zeros((1, 2), int)


def as_points(shapes: np.ndarray) -> np.ndarray:
    """(n, points, 2), from rows of x then y."""
    return shapes.reshape(len(shapes), shapes.shape[1] // 2, 2)


def windows(values: np.ndarray, cells: np.ndarray, spacing: int) -> np.ndarray:
    """The feature vector of the window at each of the (n, 2) rows and columns. Outside the layer it is 0."""
    if not spacing:
        return values[cells[:, 0], cells[:, 1]]
    places = cells[:, None] + window_steps(spacing)
    inside = np.clip(places, 0, np.subtract(values.shape[:2], 1))
    vectors = values[inside[..., 0], inside[..., 1]]
    vectors[(inside != places).any(2)] = 0
    return vectors.reshape(len(cells), 9 * values.shape[2])


@dataclass(frozen=True, eq=False)
class Proposer:
    """Each matrix has a row for each feature of a window, and then the offsets.

    Attributes:
        spacing: a window is 3×3 cells, so many apart; or with 0, a single cell.
        scorers: a column for each class, or for each group of classes where there are many.
        geometry: in cells from the window's centre, the distances to the left, top, right and bottom of the
            object's box; and then, if it has any, the x and y of each landmark.
        threshold: the score that a window needs to become a candidate.
    """

    spacing: int
    scorers: np.ndarray
    geometry: np.ndarray
    threshold: float

    @property
    def has_landmarks(self) -> bool:
        return self.geometry.shape[1] > 4

    def scores(self, values: np.ndarray) -> np.ndarray:
        """(scorers, rows, columns), for a (rows, columns, channels) layer."""
        rows, columns, channels = values.shape
        terms = self._by_step @ values.reshape(-1, channels).T
        if not self.spacing:
            return terms.reshape(-1, rows, columns) + self.scorers[-1, :, None, None]
        steps, reach = window_steps(self.spacing), self.spacing
        terms = terms.reshape(len(steps), -1, rows, columns)
        total = np.zeros((terms.shape[1], rows + 2 * reach, columns + 2 * reach), np.float32)
        for (top, left), term in zip((reach - steps).tolist(), terms, strict=True):
            total[:, top : top + rows, left : left + columns] += term
        return total[:, reach : reach + rows, reach : reach + columns] + self.scorers[-1, :, None, None]

    def shapes(self, values: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """For each cell a row of points, x then y, in cells: its box's two corners and its landmarks."""
        shapes = windows(values, cells, self.spacing) @ self.geometry[:-1] + self.geometry[-1]
        shapes[:, :2] *= -1
        shapes[:, 2:4] = np.maximum(shapes[:, 2:4], shapes[:, :2] + LEAST_SIDE)
        return (as_points(shapes) + (cells[:, None, ::-1] + 0.5)).reshape(shapes.shape)

    @cached_property
    def _by_step(self) -> np.ndarray:
        count = len(window_steps(self.spacing))
        weights = self.scorers[:-1].reshape(count, -1, self.scorers.shape[1]).transpose(0, 2, 1)
        return np.ascontiguousarray(weights).reshape(-1, weights.shape[2])

    def to_record(self) -> Record:
        return {key: getattr(self, key) for key in ("spacing", "scorers", "geometry", "threshold")}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        scorers = get_array(record, "scorers", (None, None))
        geometry = get_array(record, "geometry", (len(scorers), None))
        require(geometry.shape[1] in (4, 4 + 2 * LANDMARKS), "its linear stage gives no box")
        return cls(get_int(record, "spacing", 0, 16), scorers, geometry, get_float(record, "threshold"))
