"""Feature maps of whole images: frozen networks, and gradient cells in the same form."""

import math
from collections.abc import Sequence
from typing import Self

import cv2
import numpy as np

from detector.base.errors import NotExportableError
from detector.base.records import Record, get, get_int, require
from detector.features.network.graph import Graph
from detector.features.network.runtime import Runtime
from detector.features.tensors import Tensor, Value

GREY = 128
"""The value that fills an image up to whole cells."""

LARGEST_STRIDE = 256
LEAST_UNIT = 32
USUAL_REACH, LONGEST_REACH = 320, 1024


def strides_of(maps: Sequence["GridMap"]) -> list[int]:
    return [stride for part in maps for stride in part.strides]


def unit_of(strides: Sequence[int]) -> int:
    """An image is filled up to multiples of this, which whole cells of every stride make up."""
    common = math.lcm(*strides)
    return common * math.ceil(LEAST_UNIT / common)


class NetworkMap:
    """From an RGB image to several grids of bytes, each with its own stride.

    Attributes:
        name: `learned` for the map that is shipped, `network` for any other.
        source, licence: whose weights these are.
        reach: no pixel that is further than this from a cell changes it.
    """

    def __init__(
        self,
        name: str,
        graph: Graph,
        outputs: Sequence[str],
        strides: Sequence[int],
        source: str,
        licence: str,
        reach: int = USUAL_REACH,
    ) -> None:
        self.name, self.strides, self.source, self.licence = name, tuple(strides), source, licence
        self.reach = reach
        example = np.full((2 * unit_of(strides), 2 * unit_of(strides), 3), GREY, np.uint8)
        self.runtime = Runtime(graph, example, outputs, any_size=True)

    @property
    def identity(self) -> str:
        """Maps of equal identity give equal grids, so components share them."""
        return self.runtime.identity

    def grids(self, image: np.ndarray) -> list[np.ndarray]:
        """(rows, columns, channels) bytes, for an image whose sides are multiples of its `unit_of`."""
        grids = self.runtime.run(image)
        for grid, stride in zip(grids, self.strides, strict=True):
            expected = (1, image.shape[0] // stride, image.shape[1] // stride)
            require(grid.shape[:-1] == expected, "its network's output does not have the stated stride")
        return [grid[0] for grid in grids]

    def to_graph(self, pixels: Value) -> list[Value]:
        """Its own nodes again, on these pixels. Its weights are kept once."""
        names = pixels.graph.inline(self.runtime.graph, pixels.name, self.identity[:8])
        return [Tensor(pixels.graph, names[name]) for name in self.runtime.outputs]

    def origins(self) -> list[dict[str, str]]:
        return [{"source": self.source, "licence": self.licence}]

    def to_record(self) -> Record:
        return {
            "name": self.name,
            "graph": self.runtime.graph.to_record(),
            "outputs": list(self.runtime.outputs),
            "strides": list(self.strides),
            "source": self.source,
            "licence": self.licence,
            "reach": self.reach,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        outputs, strides = get(record, "outputs", list), get(record, "strides", list)
        require(outputs and len(outputs) == len(strides), "its network's outputs do not fit its strides")
        whole = all(type(stride) is int and stride > 0 for stride in strides)
        require(whole and unit_of(strides) <= LARGEST_STRIDE, "its network's strides are not possible")
        graph = Graph.from_record(get(record, "graph", dict))
        name, source, licence = (get(record, key, str) for key in ("name", "source", "licence"))
        reach = get_int(record, "reach", 0, LONGEST_REACH) if "reach" in record else USUAL_REACH
        return cls(name, graph, outputs, strides, source, licence, reach)


class CellGrid:
    """Gradient cells as one grid of bytes, with 2×2 cells in each of its own."""

    name = identity = "cells"
    strides, reach = (8,), LEAST_UNIT

    def grids(self, image: np.ndarray) -> list[np.ndarray]:
        from detector.features.cells import BORDER, cell_maps  # compiled, so imported only when needed

        cells = cell_maps(
            cv2.copyMakeBorder(image, BORDER, BORDER, BORDER, BORDER, cv2.BORDER_REPLICATE)[None]
        )[0]
        rows, columns = (length // 2 for length in cells.shape[:2])
        values = cv2.convertScaleAbs(cells.reshape(2 * rows, -1), alpha=255)
        return [values.reshape(rows, 2, columns, -1).transpose(0, 2, 1, 3).reshape(rows, columns, -1)]

    def to_graph(self, pixels: Value) -> list[Value]:
        raise NotExportableError("it joins gradient cells to the learned map; train it with --map learned")

    def origins(self) -> list[dict[str, str]]:
        return []

    def to_record(self) -> Record:
        return {"name": self.name}


GridMap = NetworkMap | CellGrid


def grid_map_from_record(record: Record) -> GridMap:
    return CellGrid() if get(record, "name", str) == CellGrid.name else NetworkMap.from_record(record)
