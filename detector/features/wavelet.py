"""Any discrete wavelet family of PyWavelets, in the Haar representation's layout."""

import dataclasses
from typing import Self

import numpy as np

from detector.base.errors import InvalidValueError
from detector.base.records import Record, get, get_array
from detector.features.haar import Grid, Haar

_VALUES_AT_ONCE = 1 << 20


@dataclasses.dataclass(eq=False)
class Wavelet(Haar):
    """The stationary transform's details at two levels, taken where `haar` takes its own.

    The window is mirrored at its edges. The filters are saved with the model, so that detection
    does not depend on PyWavelets.

    Attributes:
        family: a discrete wavelet's name in PyWavelets, such as db2, sym4, coif1 or bior2.2.
    """

    name = "wavelet"
    family: str = "db2"

    def _prepare(self) -> None:
        height, width = self.layout_[:2]
        filters = [(_filters(self.family, grid.support), grid) for grid in self._grids()]
        self.down_ = np.hstack([_placed(taps, grid, grid.rows, height) for taps, grid in filters])
        self.across_ = np.hstack([_placed(taps, grid, grid.columns, width) for taps, grid in filters])

    def _filter(self, windows: np.ndarray, magnitude: bool) -> np.ndarray:
        result = np.empty((len(windows), sum(grid.size for grid in self._grids())), np.float32)
        step = max(1, _VALUES_AT_ONCE // int(np.prod(windows.shape[1:])))
        for start in range(0, len(windows), step):
            planes = np.divide(
                np.moveaxis(windows[start : start + step], 3, 0), 255, dtype=np.float32, order="C"
            )
            details = self._details(planes)
            result[start : start + step] = np.abs(details).max(0) if magnitude else details[0]
        return result

    def _details(self, planes: np.ndarray) -> np.ndarray:
        """(channels, n, d) responses of (channels, n, height, width) planes."""
        parts = []
        row = column = 0
        for grid in self._grids():
            low, high = self.down_[:, row : row + grid.rows]
            smooth, detail = (planes @ taps.T for taps in self.across_[:, column : column + grid.columns])
            parts += [low @ detail, high @ smooth, high @ detail]
            row, column = row + grid.rows, column + grid.columns
        return np.concatenate([part.reshape(*planes.shape[:2], -1) for part in parts], axis=2)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        step, learned = super().from_record(record), get(record, "learned", dict)
        height, width = step.layout_[:2]
        step.down_ = get_array(learned, "down", (2, sum(grid.rows for grid in step._grids()), height))
        step.across_ = get_array(learned, "across", (2, sum(grid.columns for grid in step._grids()), width))
        return step


def _filters(family: str, support: int) -> np.ndarray:
    """(2, length): the scaling and wavelet filters of the level whose Haar support is `support`."""
    import pywt

    names = pywt.wavelist(kind="discrete")
    if family not in names:
        raise InvalidValueError(f"No wavelet family is called {family!r}; choose from {', '.join(names)}.")
    impulse = np.zeros(2 * support * pywt.Wavelet(family).dec_len)
    impulse[len(impulse) // 2] = 1
    return np.array(pywt.swt(impulse, family, level=support.bit_length() - 1)[0])[:, ::-1]


def _placed(filters: np.ndarray, grid: Grid, places: int, length: int) -> np.ndarray:
    """(2, places, length): each filter as a matrix over a line of pixels, centred on the grid's places."""
    matrices = np.zeros((2, places, length), np.float32)
    offsets = np.arange(filters.shape[1])
    for matrix, taps in zip(matrices, filters, strict=True):
        lead = round(np.average(offsets, weights=taps**2) - (grid.support - 1) / 2)
        pixels = (np.arange(places)[:, None] * grid.shift + offsets - lead) % (2 * length)
        mirrored = np.minimum(pixels, 2 * length - 1 - pixels)
        np.add.at(matrix, (np.arange(places)[:, None], mirrored), np.broadcast_to(taps, mirrored.shape))
    return matrices
