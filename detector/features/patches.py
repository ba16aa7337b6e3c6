"""Patch-kernel features: which small shapes appear roughly where."""

import dataclasses
import functools
from typing import Self

import numpy as np

from detector.base.errors import InvalidValueError
from detector.base.records import Record, get_array, require
from detector.features.base import Representation
from detector.features.cells import CHANNELS
from detector.features.hog import flatten, window_cells
from detector.features.matching import SIDE, match_and_pool

PATCH_LENGTH = SIDE * SIDE * CHANNELS


@dataclasses.dataclass(eq=False)
class PatchKernel(Representation):
    """Every 3×3-cell patch is matched against a dictionary of atoms, rectified and max-pooled.

    The atoms are k-means centres of whitened training patches, with the whitening folded in.

    Args:
        atoms: the size of the dictionary.
        pool: the side of a pooling region, in cells.
        stride: the distance between pooling regions, in cells.
        upper: the atoms of a second layer, which matches the 3×3 pooled regions around each one.
        keep: append the cells themselves.
        cell, pad: as for `Hog`.
    """

    name = "patches"
    atoms: int = 128
    pool: int = 3
    stride: int = 2
    upper: int = 0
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
        chosen = random.choice(len(windows), min(500, 4 * len(windows)), p=odds / odds.sum())
        maps = self.cells(np.asarray(windows)[chosen])
        patches = unfold(maps)
        patches = patches[random.choice(len(patches), max(24 * len(chosen), 20 * self.atoms))]
        mean = patches.mean(0)
        variances, axes = np.linalg.eigh(np.cov(patches.T))
        whitening = (axes / np.sqrt(np.maximum(variances, 0) + variances.mean() + 1e-6)).astype(np.float32)
        self.atoms_ = whitening @ _spherical_kmeans((patches - mean) @ whitening, self.atoms, random).T
        spread = ((patches - mean) @ self.atoms_).std(0) + 1e-6
        self.atoms_ = np.ascontiguousarray(self.atoms_ / spread * 0.2, np.float32)
        self.offsets_ = -mean @ self.atoms_ - np.float32(0.1)  # an atom answers from half a deviation up
        if self.upper:  # random; the models of release 0.1.0 moved them by gradient descent
            self.upper_atoms_ = random.standard_normal((SIDE * SIDE * self.atoms, self.upper), np.float32)
            self.upper_offsets_ = np.zeros(self.upper, np.float32)
            matches = unfold(self.pooled_maps(maps, self.from_cells(maps))) @ self.upper_atoms_
            gains = 0.2 / (matches.std(0) + 1e-6)
            self.upper_atoms_ *= gains
            self.upper_offsets_ -= matches.mean(0) * gains
        return self

    def transform(self, windows: np.ndarray) -> np.ndarray:
        return self.from_cells(self.cells(windows))

    def from_cells(self, maps: np.ndarray) -> np.ndarray:
        """The features of cell maps."""
        tops, lefts = self._regions(maps)
        regions, cells = len(tops) * len(lefts), flatten(maps)
        lower, both = regions * self.atoms, regions * (self.atoms + self.upper)
        features = np.empty((len(maps), both + self.keep * cells.shape[1]), np.float32)
        match_and_pool(maps, self.atoms_, self.offsets_, tops, lefts, self.pool, features)
        if self.upper:
            upper = np.empty((len(maps), both - lower), np.float32)
            everywhere = _region_starts(len(tops), 1, 1), _region_starts(len(lefts), 1, 1)
            pooled = self.pooled_maps(maps, features)
            match_and_pool(pooled, self.upper_atoms_, self.upper_offsets_, *everywhere, 1, upper)
            features[:, lower:both] = upper
        if self.keep:
            features[:, both:] = cells
        return features

    def pooled_maps(self, maps: np.ndarray, features: np.ndarray) -> np.ndarray:
        """What the second layer sees: the first layer's features as maps, in a frame of zeros."""
        rows, columns = map(len, self._regions(maps))
        framed = np.zeros((len(maps), rows + 2, columns + 2, self.atoms), np.float32)
        inside = framed[:, 1:-1, 1:-1]
        inside[:] = features[:, : rows * columns * self.atoms].reshape(inside.shape)
        return framed

    def _regions(self, maps: np.ndarray) -> list[np.ndarray]:
        return [_region_starts(length - SIDE + 1, self.pool, self.stride) for length in maps.shape[1:3]]

    def _check_settings(self) -> None:
        for name, least, most in (("atoms", 1, 4096), ("pool", 1, 64), ("stride", 1, 64), ("upper", 0, 1024)):
            value = getattr(self, name)
            is_sound = isinstance(value, int) and least <= value <= most
            require(is_sound, f"patches takes {name} from {least} to {most}.")
        require(isinstance(self.keep, bool), "patches takes keep=true or keep=false.")

    @classmethod
    def from_record(cls, record: Record) -> Self:
        step = super().from_record(record)
        step._check_settings()
        step.atoms_ = get_array(record["learned"], "atoms", (PATCH_LENGTH, step.atoms))
        step.offsets_ = get_array(record["learned"], "offsets", (step.atoms,))
        if step.upper:
            shape = (SIDE * SIDE * step.atoms, step.upper)
            step.upper_atoms_ = get_array(record["learned"], "upper_atoms", shape)
            step.upper_offsets_ = get_array(record["learned"], "upper_offsets", (step.upper,))
        return step


@functools.cache
def _region_starts(length: int, pool: int, stride: int) -> np.ndarray:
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


def unfold(maps: np.ndarray) -> np.ndarray:
    """A row for each patch of each map."""
    count, rows, columns, channels = maps.shape
    window, row, cell, channel = maps.strides
    shape = (count, rows - SIDE + 1, columns - SIDE + 1, SIDE, SIDE * channels)
    patches = np.lib.stride_tricks.as_strided(maps, shape, (window, row, cell, row, channel))
    return patches.reshape(-1, SIDE * SIDE * channels)
