"""Patch-kernel features: which small shapes appear roughly where."""

import dataclasses
import functools
from typing import Self

import numpy as np

from detector.base.compiling import compiled, compiled_step
from detector.base.errors import InvalidValueError
from detector.base.records import Record, get_array, require
from detector.base.simd import WIDE, load_wide, maximum, store, where_greater
from detector.features.base import Representation
from detector.features.cells import CHANNELS, aligned_zeros
from detector.features.hog import flatten, window_cells

SIDE = 3
PATCH_LENGTH = SIDE * SIDE * CHANNELS
NO_WINNERS = np.empty((0, 0), np.int32)


@dataclasses.dataclass(eq=False)
class PatchKernel(Representation):
    """Every 3×3-cell patch is matched against a dictionary of atoms, rectified and max-pooled.

    The atoms are k-means centres of whitened training patches, with the whitening folded in.

    Args:
        atoms: the size of the dictionary.
        pool: the side of a pooling region, in cells.
        stride: the distance between pooling regions, in cells.
        keep: append the cells themselves.
        cell, pad: as for `Hog`.
    """

    name = "patches"
    atoms: int = 128
    pool: int = 3
    stride: int = 2
    keep: bool = False
    cell: int | None = None
    pad: bool = True
    seed: int = 0

    def cells(self, windows: np.ndarray) -> np.ndarray:
        maps = window_cells(windows, self.cell, self.pad)
        if min(maps.shape[1:3]) < SIDE:
            raise InvalidValueError(
                "The window is too small for patches: use a smaller cell, as in patches:cell=2."
            )
        return maps

    def fit(self, windows: np.ndarray, y: np.ndarray | None = None) -> Self:
        self._check_settings()
        random = np.random.default_rng(self.seed)
        # Positives are the rarer class, and their shapes matter most.
        odds = np.ones(len(windows)) if y is None else 1 / np.bincount(y > 0)[(y > 0).astype(int)]
        chosen = random.choice(len(windows), 500, p=odds / odds.sum())
        patches = _unfold(self.cells(np.asarray(windows)[chosen]))
        patches = patches[random.choice(len(patches), max(12_000, 20 * self.atoms))]
        mean = patches.mean(0)
        variances, axes = np.linalg.eigh(np.cov(patches.T))
        whitening = (axes / np.sqrt(np.maximum(variances, 0) + variances.mean() + 1e-6)).astype(np.float32)
        self.atoms_ = whitening @ _spherical_kmeans((patches - mean) @ whitening, self.atoms, random).T
        spread = ((patches - mean) @ self.atoms_).std(0) + 1e-6
        self.atoms_ = np.ascontiguousarray(self.atoms_ / spread * 0.2, np.float32)
        self.offsets_ = -mean @ self.atoms_ - np.float32(0.1)  # an atom answers from half a deviation up
        return self

    def transform(self, windows: np.ndarray) -> np.ndarray:
        return self.from_cells(self.cells(windows))

    def from_cells(self, maps: np.ndarray, winners: np.ndarray = NO_WINNERS) -> np.ndarray:
        """The features of cell maps. `winners` receives where in its map each pooled patch starts."""
        tops, lefts = (_regions(length - SIDE + 1, self.pool, self.stride) for length in maps.shape[1:3])
        pooled_length, cells = len(tops) * len(lefts) * self.atoms, flatten(maps)
        features = np.empty((len(maps), pooled_length + self.keep * cells.shape[1]), np.float32)
        _match_and_pool(maps, self.atoms_, self.offsets_, tops, lefts, self.pool, features, winners)
        if self.keep:
            features[:, pooled_length:] = cells
        return features

    def _check_settings(self) -> None:
        for name, most in (("atoms", 4096), ("pool", 64), ("stride", 64)):
            value = getattr(self, name)
            require(isinstance(value, int) and 1 <= value <= most, f"patches takes {name} from 1 to {most}.")
        require(isinstance(self.keep, bool), "patches takes keep=true or keep=false.")

    @classmethod
    def from_record(cls, record: Record) -> Self:
        step = super().from_record(record)
        step._check_settings()
        step.atoms_ = get_array(record["learned"], "atoms", (PATCH_LENGTH, step.atoms))
        step.offsets_ = get_array(record["learned"], "offsets", (step.atoms,))
        return step


@functools.cache
def _regions(length: int, pool: int, stride: int) -> np.ndarray:
    """Where the pooling regions start, spread evenly along one side."""
    room = max(length - pool, 0)
    return np.rint(np.linspace(0, room, -(-room // stride) + 1)).astype(np.int64)


def _spherical_kmeans(points: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    centres = points[random.choice(len(points), count, replace=False)]
    for _ in range(8):
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9
        nearest = (points @ centres.T).argmax(1)
        centres += (nearest == np.arange(count)[:, None]).astype(np.float32) @ points
    return centres / (np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9)


def _unfold(maps: np.ndarray) -> np.ndarray:
    """A row for each patch of each map."""
    count, rows, columns, _ = maps.shape
    window, row, cell, channel = maps.strides
    shape = (count, rows - SIDE + 1, columns - SIDE + 1, SIDE, SIDE * CHANNELS)
    patches = np.lib.stride_tricks.as_strided(maps, shape, (window, row, cell, row, channel))
    return patches.reshape(-1, PATCH_LENGTH)


@compiled_step
def _match(cell_map: np.ndarray, starts: np.ndarray, packed: np.ndarray, matches: np.ndarray) -> None:
    """Each patch against one block of atoms. Six patches share each load of the weights."""
    cells, line = cell_map.reshape(-1), cell_map.shape[1] * CHANNELS
    for first in range(0, len(starts), 6):
        s0, s1, s2 = starts[first], starts[first + 1], starts[first + 2]
        s3, s4, s5 = starts[first + 3], starts[first + 4], starts[first + 5]
        a = b = c = d = e = f = load_wide(packed, 0) * 0.0
        for dy in range(SIDE):
            for i in range(SIDE * CHANNELS):
                weights = load_wide(packed, (dy * SIDE * CHANNELS + i) * WIDE)
                at = np.uint64(dy * line + i)
                a, b = a + weights * cells[s0 + at], b + weights * cells[s1 + at]
                c, d = c + weights * cells[s2 + at], d + weights * cells[s3 + at]
                e, f = e + weights * cells[s4 + at], f + weights * cells[s5 + at]
        for index, value in enumerate((a, b, c, d, e, f)):
            store(matches, (first + index) * WIDE, value)


@compiled
def _match_and_pool(
    maps: np.ndarray,
    atoms: np.ndarray,
    offsets: np.ndarray,
    tops: np.ndarray,
    lefts: np.ndarray,
    size: int,
    out: np.ndarray,
    winners: np.ndarray,
) -> None:
    rows, columns, count = maps.shape[1] - SIDE + 1, maps.shape[2] - SIDE + 1, len(offsets)
    starts = np.zeros((rows * columns + 5) // 6 * 6, np.uint64)
    for patch in range(rows * columns):
        starts[patch] = (patch // columns * maps.shape[2] + patch % columns) * CHANNELS
    packed, matches = aligned_zeros(PATCH_LENGTH * WIDE), aligned_zeros(len(starts) * WIDE)
    lanes = aligned_zeros(2 * WIDE)
    for first in range(0, count, WIDE):
        used = np.uint64(min(WIDE, count - first))
        for i in range(PATCH_LENGTH):
            for lane in range(used):
                packed[np.uint64(i * WIDE) + lane] = atoms[i, np.uint64(first) + lane]
        for n in range(len(maps)):
            _match(maps[n], starts, packed, matches)
            for region in range(len(tops) * len(lefts)):
                top, left = tops[region // len(lefts)], lefts[region % len(lefts)]
                best = load_wide(matches, (top * columns + left) * WIDE)
                winner = best * 0.0 + starts[top * columns + left]
                for row in range(top, min(top + size, rows)):
                    for patch in range(row * columns + left, row * columns + min(left + size, columns)):
                        value = load_wide(matches, patch * WIDE)
                        winner = where_greater(value, best, np.int64(starts[patch]), winner)
                        best = maximum(value, best)
                store(lanes, 0, best)
                store(lanes, WIDE, winner)
                at = np.uint64(region * count + first)
                for lane in range(used):
                    out[n, at + lane] = max(lanes[lane] + offsets[np.uint64(first) + lane], np.float32(0))
                if len(winners):
                    for lane in range(used):
                        winners[n, at + lane] = lanes[np.uint64(WIDE) + lane]
