"""Histograms of local binary patterns (Ahonen, Hadid and Pietikäinen)."""

import dataclasses

import numpy as np

from detector.base.records import require
from detector.features.base import Representation
from detector.features.inputs import as_grey, whole_number

_NEIGHBOURS = 8
_PATTERNS = 59  # 58 with at most two changes around the circle, and one for all the others
_USUAL_CELLS = 25
_SMALLEST_USUAL_CELL = 5


@dataclasses.dataclass(eq=False)
class LocalBinaryPatterns(Representation):
    """For each cell of a grid, the square roots of the shares of the 59 uniform patterns.

    Attributes:
        cell: about how many pixels a cell's side has. Left out: enough for 25 cells, and 5 at least.
        radius: the distance of a pixel's eight neighbours. Pixels nearer to the edge are not counted.
    """

    name = "lbp"
    cell: int | None = None
    radius: int = 1

    def transform(self, windows: np.ndarray) -> np.ndarray:
        from skimage.feature import local_binary_pattern

        grey = as_grey(self, windows)
        height, width = grey.shape[1:]
        require(min(height, width) >= 3, f"lbp needs windows of at least 3x3 pixels, not {width}x{height}.")
        radius = whole_number(
            self, "radius", 1, (min(height, width) - 1) // 2, f" in a {width}x{height} window"
        )
        cells = self._cells(height - 2 * radius, width - 2 * radius)
        areas = np.bincount(cells.ravel()).repeat(_PATTERNS)
        result = np.empty((len(grey), len(areas)), np.float32)
        for shares, window in zip(result, grey, strict=True):
            patterns = local_binary_pattern(window, _NEIGHBOURS, radius, "nri_uniform")
            bins = cells * _PATTERNS + patterns[radius:-radius, radius:-radius].astype(int)
            shares[:] = np.bincount(bins.ravel(), minlength=len(areas)) / areas
        return np.sqrt(result, out=result)

    def _cells(self, height: int, width: int) -> np.ndarray:
        """The number of each pixel's cell."""
        if self.cell is None:
            side = max(_SMALLEST_USUAL_CELL, (height * width / _USUAL_CELLS) ** 0.5)
        else:
            side = whole_number(self, "cell", 2, 4096)
        rows, columns = max(1, round(height / side)), max(1, round(width / side))
        return (np.arange(height) * rows // height)[:, None] * columns + np.arange(width) * columns // width
