"""What a proposer hands to the stages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from detector.base.records import Table
from detector.scanning import boxes as geometry
from detector.scanning.zooms import Tile, Zoomer

ABSENT = -1e4
"""In a graph, the score of a row that only keeps a tensor from being empty, or that a later step drops."""


class Site(NamedTuple):
    """Where candidates were proposed: an image, and any tile of it whose map is at hand.

    Attributes:
        layers: the tile's (rows, columns, channels) grids, each with its stride.
    """

    image: Zoomer
    tile: Tile | None = None
    layers: Sequence[tuple[np.ndarray, int]] = ()

    def cells_under(self, boxes: np.ndarray) -> np.ndarray:
        """Cells for boxes that no cell proposed: those of the first layer, at their centres."""
        cells = np.zeros((len(boxes), 3), int)
        if self.tile:
            values, stride = self.layers[0]
            places = geometry.centres(self.tile.from_image(boxes))[:, ::-1] // stride
            cells[:, 1:] = np.clip(places, 0, np.subtract(values.shape[:2], 1))
        return cells


@dataclass(frozen=True, eq=False)
class Candidates(Table):
    """Attributes:
    boxes, landmarks: in the image's pixels. The latter are rows of x then y, which may be empty.
    scores: (n, classes), or (n, 1) if one score counts for every class.
    cells: where each was proposed on its site, as a layer's index, and a row and a column in it.
    """

    boxes: np.ndarray
    landmarks: np.ndarray
    scores: np.ndarray
    cells: np.ndarray

    @classmethod
    def of(cls, boxes: np.ndarray, scores: np.ndarray, cells: np.ndarray | None = None) -> "Candidates":
        return cls(boxes, boxes[:, :0], scores, np.zeros((len(boxes), 3), int) if cells is None else cells)
