"""Overcomplete Haar wavelets, after Papageorgiou and Poggio."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np

from detector.base.compiling import compiled
from detector.base.errors import InvalidValueError
from detector.base.records import Record, get, get_array, require
from detector.features.base import Representation
from detector.features.inputs import as_grey, as_windows, flag, positives, require_fitted, whole_number
from detector.features.rescaling import rescale, unit_range

ORIENTATIONS = ("vertical", "horizontal", "diagonal")
_MOST_VALUES = 3200
_SIGN_AGREEMENT = 1 / 3  # |mean| / mean|·| when the positives agree on the sign two times in three


class Grid(NamedTuple):
    """Where the wavelets of one support lie: `shift` pixels apart, wholly inside the window."""

    support: int
    shift: int
    rows: int
    columns: int

    @property
    def size(self) -> int:
        return len(ORIENTATIONS) * self.rows * self.columns


def grids(height: int, width: int, support: int) -> list[Grid]:
    """The given support and half of it, each shifted by a quarter of itself or one pixel."""
    shifts = {side: max(1, side // 4) for side in (support, support // 2) if side >= 2}
    return [
        Grid(side, shift, (height - side) // shift + 1, (width - side) // shift + 1)
        for side, shift in shifts.items()
    ]


@dataclasses.dataclass(eq=False)
class Haar(Representation):
    """Vertical, horizontal and diagonal Haar responses at two supports, each rescaled to 0–1.

    The order is coarse before fine, then orientation, row and column. 19×19 windows give 1,740
    values and 64×128 windows 1,326, as in the thesis.

    Attributes:
        support: the side of the coarser wavelets, a power of two. Left out: the smallest from 4 up
            that gives at most 3,200 values.
        magnitude: true takes absolute values, from the strongest colour channel; false takes signed
            responses of the grey window. Left out: signed if the positives agree on the signs, as
            faces do and clothes do not.
    """

    name = "haar"
    support: int | None = None
    magnitude: bool | None = None

    def fit(self, windows: np.ndarray, y: np.ndarray | None = None) -> Self:
        self.fit_transform(windows, y)
        return self

    def fit_transform(self, windows: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
        windows = as_windows(self, windows)
        height, width = windows.shape[1:3]
        self.layout_ = np.array([height, width, self._choose_support(height, width)], np.int32)
        self._prepare()
        if self.magnitude is None:
            signed = self._responses(positives(self, windows, y), magnitude=False)
            magnitude = np.abs(signed.mean(0)).sum() < _SIGN_AGREEMENT * np.abs(signed).mean(0).sum()
        else:
            magnitude = flag(self, "magnitude")
        self.magnitude_ = np.array([magnitude], np.uint8)
        responses = self._responses(windows, bool(magnitude))
        self.scaling_ = unit_range(responses)
        return rescale(responses, self.scaling_)

    def transform(self, windows: np.ndarray) -> np.ndarray:
        return rescale(self.responses(windows), self.scaling_)

    def responses(self, windows: np.ndarray) -> np.ndarray:
        """The orthonormal wavelets' coefficients of the window / 255, before rescaling."""
        require_fitted(self, "scaling_")
        windows = as_windows(self, windows)
        height, width = self.layout_[:2]
        if windows.shape[1:3] != (height, width):
            given = f"{windows.shape[2]}x{windows.shape[1]}"
            raise InvalidValueError(f"{self.name} was fitted to {width}x{height} windows, not {given}.")
        return self._responses(windows, bool(self.magnitude_[0]))

    def maps(self, vector: np.ndarray) -> dict[int, np.ndarray]:
        """One window's values laid out as pictures: for each support, (orientation, row, column)."""
        parts = np.split(vector, np.cumsum([grid.size for grid in self._grids()])[:-1])
        return {
            grid.support: part.reshape(-1, grid.rows, grid.columns)
            for grid, part in zip(self._grids(), parts, strict=True)
        }

    def _grids(self) -> list[Grid]:
        return grids(*self.layout_.tolist())

    def _choose_support(self, height: int, width: int) -> int:
        choices = _possible_supports(height, width)
        require(choices, f"{self.name} needs windows of at least 2x2 pixels, not {width}x{height}.")
        if self.support is None:
            few = (s for s in choices[1:] if sum(g.size for g in grids(height, width, s)) <= _MOST_VALUES)
            return next(few, choices[-1])
        if self.support not in choices:
            raise InvalidValueError(
                f"{self.name}:support={self.support} is not possible in a {width}x{height} window; "
                f"choose from {', '.join(map(str, choices))}."
            )
        return whole_number(self, "support", 2, choices[-1])

    def _prepare(self) -> None:
        """Make whatever `_filter` needs, once the layout is known."""

    def _responses(self, windows: np.ndarray, magnitude: bool) -> np.ndarray:
        channels = windows if magnitude and windows.ndim == 4 else as_grey(self, windows)[..., None]
        return self._filter(channels, magnitude)

    def _filter(self, windows: np.ndarray, magnitude: bool) -> np.ndarray:
        """Responses of (n, height, width, channels) windows; without `magnitude` there is one channel."""
        return haar_responses(windows, np.array(self._grids(), np.int64), magnitude)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        step, learned = super().from_record(record), get(record, "learned", dict)
        step.layout_ = get_array(learned, "layout", (3,), np.int32)
        height, width, support = step.layout_.tolist()
        require(support in _possible_supports(height, width), "its wavelets do not fit their window")
        step.magnitude_ = get_array(learned, "magnitude", (1,), np.uint8)
        step.scaling_ = get_array(learned, "scaling", (2, sum(grid.size for grid in step._grids())))
        return step


def _possible_supports(height: int, width: int) -> list[int]:
    return [2**level for level in range(1, 12) if 2**level <= min(height, width)]


@compiled
def haar_responses(windows: np.ndarray, grids: np.ndarray, magnitude: bool) -> np.ndarray:
    count, height, width, channels = windows.shape
    result = np.zeros((count, 3 * (grids[:, 2] * grids[:, 3]).sum()), np.float32)
    sums = np.zeros((height + 1, width + 1), np.int64)
    for i in range(count):
        for channel in range(channels):
            for y in range(height):
                row_sum = 0
                for x in range(width):
                    row_sum += windows[i, y, x, channel]
                    sums[y + 1, x + 1] = sums[y, x + 1] + row_sum
            start = 0
            for support, shift, rows, columns in grids:
                end = start + 3 * rows * columns
                _fill_grid(sums, support, shift, magnitude, result[i, start:end].reshape(3, rows, columns))
                start = end
    return result


@compiled
def _fill_grid(sums: np.ndarray, support: int, shift: int, magnitude: bool, maps: np.ndarray) -> None:
    """Three responses at each place, from nine entries of the integral image."""
    half = support // 2
    gain = np.float32(1 / (255 * support))
    for row in range(maps.shape[1]):
        top, middle, bottom = sums[row * shift], sums[row * shift + half], sums[row * shift + support]
        for column in range(maps.shape[2]):
            left = np.uint64(column * shift)
            centre, right = left + np.uint64(half), left + np.uint64(support)
            top_step = 2 * top[centre] - top[left] - top[right]
            middle_step = 2 * middle[centre] - middle[left] - middle[right]
            bottom_step = 2 * bottom[centre] - bottom[left] - bottom[right]
            vertical = bottom_step - top_step
            horizontal = 2 * (middle[right] - middle[left]) - top[right] + top[left]
            horizontal -= bottom[right] - bottom[left]
            diagonal = 2 * middle_step - top_step - bottom_step
            if magnitude:
                maps[0, row, column] = max(maps[0, row, column], gain * np.float32(abs(vertical)))
                maps[1, row, column] = max(maps[1, row, column], gain * np.float32(abs(horizontal)))
                maps[2, row, column] = max(maps[2, row, column], gain * np.float32(abs(diagonal)))
            else:
                maps[0, row, column] = gain * np.float32(vertical)
                maps[1, row, column] = gain * np.float32(horizontal)
                maps[2, row, column] = gain * np.float32(diagonal)
