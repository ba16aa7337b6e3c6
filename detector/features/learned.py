"""The feature maps of joint components: frozen networks, and gradient cells in the same form."""

from collections.abc import Sequence
from typing import Self

import cv2
import numpy as np

from detector.base.records import Record, get, require
from detector.features.cells import BORDER, cell_maps
from detector.features.network.graph import Graph
from detector.features.network.runtime import Runtime

GREY = 128
"""The value that fills an image up to whole cells."""

LARGEST_STRIDE = 32


class NetworkMap:
    """From an RGB image to several grids of bytes, each with its own stride.

    Attributes:
        name: `learned` for the map that is shipped, `network` for one from the model hub.
        source, licence: whose weights these are.
    """

    def __init__(
        self,
        name: str,
        graph: Graph,
        outputs: Sequence[str],
        strides: Sequence[int],
        source: str,
        licence: str,
    ) -> None:
        self.name, self.strides, self.source, self.licence = name, tuple(strides), source, licence
        self.runtime = Runtime(graph, outputs, np.uint8)

    @property
    def identity(self) -> str:
        """Maps of equal identity give equal grids, so components share them."""
        return self.runtime.identity

    def grids(self, image: np.ndarray) -> list[np.ndarray]:
        """(rows, columns, channels) bytes, for an image whose sides are multiples of LARGEST_STRIDE."""
        grids = self.runtime.run(image)
        for grid, stride in zip(grids, self.strides, strict=True):
            expected = (1, image.shape[0] // stride, image.shape[1] // stride)
            require(grid.shape[:-1] == expected, "its network's output does not have the stated stride")
        return [grid[0] for grid in grids]

    def to_record(self) -> Record:
        return {
            "name": self.name,
            "graph": self.runtime.graph.to_record(),
            "outputs": list(self.runtime.outputs),
            "strides": list(self.strides),
            "source": self.source,
            "licence": self.licence,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        outputs, strides = get(record, "outputs", list), get(record, "strides", list)
        require(outputs and len(outputs) == len(strides), "its network's outputs do not fit its strides")
        require(all(stride in (8, 16, LARGEST_STRIDE) for stride in strides), "a stride is not 8, 16 or 32")
        graph = Graph.from_record(get(record, "graph", dict))
        name, source, licence = (get(record, key, str) for key in ("name", "source", "licence"))
        return cls(name, graph, outputs, [int(stride) for stride in strides], source, licence)


class CellGrid:
    """Gradient cells as one grid of bytes, with 2×2 cells in each of its own."""

    name = identity = "cells"
    strides = (8,)

    def grids(self, image: np.ndarray) -> list[np.ndarray]:
        cells = cell_maps(
            cv2.copyMakeBorder(image, BORDER, BORDER, BORDER, BORDER, cv2.BORDER_REPLICATE)[None]
        )[0]
        rows, columns = (length // 2 for length in cells.shape[:2])
        values = cv2.convertScaleAbs(cells.reshape(2 * rows, -1), alpha=255)
        return [values.reshape(rows, 2, columns, -1).transpose(0, 2, 1, 3).reshape(rows, columns, -1)]

    def to_record(self) -> Record:
        return {"name": self.name}


GridMap = NetworkMap | CellGrid


def grid_map_from_record(record: Record) -> GridMap:
    return CellGrid() if get(record, "name", str) == CellGrid.name else NetworkMap.from_record(record)
