"""A template: linear filters at every position of a hand-made feature map."""

from dataclasses import asdict, dataclass, field
from functools import cached_property

import numpy as np

from detector.base.compiling import compiled, compiled_step
from detector.base.records import Record, get, get_array, get_float, require
from detector.base.simd import load16, total, zeros16
from detector.features.cells import CHANNELS, aligned
from detector.features.maps import FeatureMap, GradientCells, map_from_record
from detector.scanning.boxes import LARGEST_STEP
from detector.scanning.window import Window

SIDE_BY_SIDE = 6
"""Windows scored together, which share each load of the weights and still fit AVX2's registers."""


@dataclass(frozen=True, eq=False)
class Template:
    """Five linear filters over a window of cells: the score, then the four steps that refine its box.

    Attributes:
        filters: (5, rows, columns, channels).
        threshold: the score that a window needs to become a candidate.
        feature_map: the map whose cells they weigh.
    """

    window: Window
    filters: np.ndarray
    offsets: np.ndarray
    threshold: float
    feature_map: FeatureMap = field(default_factory=GradientCells)

    @cached_property
    def _aligned_filters(self) -> np.ndarray:
        return aligned(self.filters)

    def scores(self, cells: np.ndarray) -> np.ndarray:
        """The score of the window at each position of a (rows, columns, channels) map."""
        return self._scores_in(cells, (0, len(cells), 0, cells.shape[1]))

    def _scores_in(self, cells: np.ndarray, span: tuple[int, int, int, int]) -> np.ndarray:
        if self.feature_map.channels == CHANNELS:
            return _correlate(cells, self._aligned_filters, self.offsets[0], *span)
        planes = np.ascontiguousarray(cells.transpose(2, 0, 1))
        return _correlate_planes(planes, self._aligned_filters[0], self.offsets[0], *span)

    def candidates(
        self, cells: np.ndarray, span: tuple[int, int, int, int], core: tuple[int, int, int, int]
    ) -> np.ndarray:
        """A row for each local maximum that passes: its box, in cells of the map, and its score.

        Windows are scored at the positions in `span` and may be reported at those in `core`. Both
        give the first row, the row past the last, the first column and the column past the last.
        """
        scores, stride = self._scores_in(cells, span), self.feature_map.stride
        size = (self.window.object_width / stride, self.window.object_height / stride)
        return _peaks(cells, self._aligned_filters, self.offsets, scores, self.threshold, *core, *size)

    def to_record(self) -> Record:
        return {
            "map": self.feature_map.to_record(),
            "window": asdict(self.window),
            "filters": self.filters,
            "offsets": self.offsets,
            "threshold": self.threshold,
        }

    @classmethod
    def from_record(cls, record: Record) -> "Template":
        window = Window.from_record(get(record, "window", dict))
        feature_map = map_from_record(get(record, "map", dict))
        rows, columns = feature_map.cells_in(window.height), feature_map.cells_in(window.width)
        require(
            min(rows, columns) >= 1
            and (feature_map.pixels_for(rows), feature_map.pixels_for(columns))
            == (window.height, window.width),
            "a template's window is not made of whole cells",
        )
        filters = get_array(record, "filters", (5, rows, columns, feature_map.channels))
        offsets, threshold = get_array(record, "offsets", (5,)), get_float(record, "threshold")
        return cls(window, filters, offsets, threshold, feature_map)


@compiled_step
def _dot(cells: np.ndarray, filters: np.ndarray, which: int, row: int, column: int) -> float:
    rows, columns, channels = filters.shape[1:]
    if channels != CHANNELS:
        value = np.float32(0)
        for dy in range(rows):
            values, line = (
                cells[row + dy, column : column + columns].reshape(-1),
                filters[which, dy].reshape(-1),
            )
            for i in range(len(line)):
                value += values[i] * line[i]
        return float(value)
    even, odd, length = zeros16(), zeros16(), columns * CHANNELS
    for dy in range(rows):
        at, weights = ((row + dy) * cells.shape[1] + column) * CHANNELS, (which * rows + dy) * length
        for i in range(0, length, CHANNELS):
            even = even + load16(cells, at + i) * load16(filters, weights + i)
            odd = odd + load16(cells, at + i + 16) * load16(filters, weights + i + 16)
    return total(even + odd)


@compiled
def _correlate_planes(
    planes: np.ndarray, weights: np.ndarray, offset: float, top: int, bottom: int, left: int, right: int
) -> np.ndarray:
    """For a map of few channels, a weight at a time. Zeros cost nothing, so selected features are quick."""
    height, width = max(planes.shape[1] - len(weights) + 1, 0), max(planes.shape[2] - weights.shape[1] + 1, 0)
    scores = np.full((height, width), -np.inf, np.float32)
    top, bottom, left, right = max(top, 0), min(bottom, height), max(left, 0), max(min(right, width), 0)
    downs, acrosses, channels = np.nonzero(weights)
    for y in range(top, bottom):
        line = scores[y, left:right]
        line[:] = offset
        for tap in range(len(downs)):
            dy, dx, channel = downs[tap], acrosses[tap], channels[tap]
            weight, values = weights[dy, dx, channel], planes[channel, y + dy, left + dx :]
            for x in range(len(line)):
                line[x] += weight * values[x]
    return scores


@compiled
def _correlate(
    cells: np.ndarray, filters: np.ndarray, offset: float, top: int, bottom: int, left: int, right: int
) -> np.ndarray:
    """For a map of CHANNELS channels, which fill whole vectors."""
    rows, length = filters.shape[1], filters.shape[2] * CHANNELS
    height, width = max(cells.shape[0] - rows + 1, 0), max(cells.shape[1] - filters.shape[2] + 1, 0)
    scores = np.full((height, width), -np.inf, np.float32)
    top, bottom, left, right = max(top, 0), min(bottom, height), max(left, 0), min(right, width)
    if right - left < SIDE_BY_SIDE:
        for y in range(top, bottom):
            for x in range(left, right):
                a = zeros16()  # summed in the same order as below, so that tiles agree to the bit
                for dy in range(rows):
                    at = ((y + dy) * cells.shape[1] + x) * CHANNELS
                    for i in range(0, length, 16):
                        a = a + load16(cells, at + i) * load16(filters, dy * length + i)
                scores[y, x] = total(a) + offset
        return scores
    for x in range(left, right, SIDE_BY_SIDE):
        x = min(x, right - SIDE_BY_SIDE)
        for y in range(top, bottom):  # downwards, so that the strip of cells stays in the first cache
            a = b = c = d = e = f = zeros16()
            for dy in range(rows):
                at = ((y + dy) * cells.shape[1] + x) * CHANNELS
                for i in range(0, length, 16):
                    weights = load16(filters, dy * length + i)
                    a = a + load16(cells, at + i) * weights
                    b = b + load16(cells, at + i + CHANNELS) * weights
                    c = c + load16(cells, at + i + 2 * CHANNELS) * weights
                    d = d + load16(cells, at + i + 3 * CHANNELS) * weights
                    e = e + load16(cells, at + i + 4 * CHANNELS) * weights
                    f = f + load16(cells, at + i + 5 * CHANNELS) * weights
            for i, score in enumerate((total(a), total(b), total(c), total(d), total(e), total(f))):
                scores[y, x + i] = score + offset
    return scores


@compiled_step
def _is_peak(scores: np.ndarray, y: int, x: int) -> bool:
    for row in range(max(y - 1, 0), min(y + 2, scores.shape[0])):
        for column in range(max(x - 1, 0), min(x + 2, scores.shape[1])):
            earlier = row < y or (row == y and column < x)  # of equals, as in a flat area, the first wins
            if scores[row, column] > scores[y, x] or (earlier and scores[row, column] == scores[y, x]):
                return False
    return True


@compiled
def _peaks(
    cells: np.ndarray,
    filters: np.ndarray,
    offsets: np.ndarray,
    scores: np.ndarray,
    threshold: float,
    top: int,
    bottom: int,
    left: int,
    right: int,
    object_width: float,
    object_height: float,
) -> np.ndarray:
    found = np.empty(((scores.shape[0] + 1) // 2 * ((scores.shape[1] + 1) // 2), 5))
    step, count = np.empty(4), 0
    for y in range(max(top, 0), min(bottom, scores.shape[0])):
        for x in range(max(left, 0), min(right, scores.shape[1])):
            if scores[y, x] > threshold and count < len(found) and _is_peak(scores, y, x):
                for i in range(4):
                    value = _dot(cells, filters, 1 + i, y, x) + offsets[1 + i]
                    step[i] = min(max(value, -LARGEST_STEP), LARGEST_STEP)
                centre_x = x + filters.shape[2] / 2 + step[0] * object_width
                centre_y = y + filters.shape[1] / 2 + step[1] * object_height
                half_x, half_y = object_width * np.exp(step[2]) / 2, object_height * np.exp(step[3]) / 2
                found[count, 0], found[count, 1] = centre_x - half_x, centre_y - half_y
                found[count, 2], found[count, 3] = centre_x + half_x, centre_y + half_y
                found[count, 4] = scores[y, x]
                count += 1
    return found[:count].copy()
