"""The scanner's gradient and colour cells, as a representation of windows."""

import dataclasses
import math

import numpy as np

from detector.base.errors import InvalidValueError
from detector.features.base import Representation
from detector.features.cells import BORDER, CELL, cell_maps, pixels_for
from detector.features.resampling import resample

MOST_CELLS = 200


def window_cells(windows: np.ndarray, cell: int | None, pad: bool) -> np.ndarray:
    """Cell maps of grey or RGB windows, with the settings that `Hog` describes."""
    windows = np.asarray(windows)
    if windows.dtype != np.uint8 or windows.ndim not in (3, 4):
        raise InvalidValueError(
            "hog and patches take uint8 image windows, so only equalize can come before them."
        )
    if windows.ndim == 3:
        windows = np.repeat(windows[..., None], 3, axis=3)
    if not pad:
        return cell_maps(windows)
    height, width = windows.shape[1:3]
    if cell is None:
        cell = int(np.clip(round(np.sqrt(height * width / MOST_CELLS) / CELL + 0.25), 1, 2)) * CELL
    if not isinstance(cell, int) or not 2 <= cell <= 2 * CELL:
        raise InvalidValueError(f"The cell size must be a whole number from 2 to {2 * CELL}, not {cell!r}.")
    rows, columns, step = max(round(height / cell), 1), max(round(width / cell), 1), cell / CELL
    corner = [(width - columns * cell) / 2 - BORDER * step, (height - rows * cell) / 2 - BORDER * step]
    region = np.array([[*corner, step, step]])
    padded = np.empty((len(windows), pixels_for(rows), pixels_for(columns), 3), np.uint8)
    for index, window in enumerate(windows):
        padded[index] = resample(window, region, pixels_for(columns), pixels_for(rows))[0]
    return cell_maps(padded)


def flatten(maps: np.ndarray) -> np.ndarray:
    """One row for each window, also when there are none."""
    return maps.reshape(len(maps), math.prod(maps.shape[1:]))


@dataclasses.dataclass(eq=False)
class Hog(Representation):
    """Histograms of oriented gradients, with contrast and colour: 32 values a cell.

    Args:
        cell: a cell's side in pixels, 2 to 8. By default 4, or 8 for large windows.
        pad: replicate the window's edges, so that cells cover all of it. Without it, cells are
            4 pixels and the outer 7 pixels serve only as context.
    """

    name = "hog"
    cell: int | None = None
    pad: bool = True

    def transform(self, windows: np.ndarray) -> np.ndarray:
        return flatten(window_cells(windows, self.cell, self.pad))
