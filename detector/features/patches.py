"""Patch-kernel features: which small shapes appear roughly where."""

import dataclasses
from typing import Self

import numpy as np

from detector.base.compiling import compiled
from detector.base.errors import InvalidValueError
from detector.base.records import Record, get_array, require
from detector.features.base import Representation
from detector.features.cells import CHANNELS
from detector.features.hog import flatten, window_cells

SIDE = 3
PATCH_LENGTH = SIDE * SIDE * CHANNELS
PATCHES_AT_ONCE = 512  # so that a batch of patches stays in the processor's cache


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
        patches = unfold(self.cells(np.asarray(windows)[chosen]))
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

    def from_cells(self, maps: np.ndarray, responses: np.ndarray | None = None) -> np.ndarray:
        """The features of cell maps. `responses` receives each patch's match with each atom."""
        count, rows, columns = len(maps), maps.shape[1] - SIDE + 1, maps.shape[2] - SIDE + 1
        tops, lefts = self.regions(rows), self.regions(columns)
        pooled_length = len(tops) * len(lefts) * self.atoms
        features = np.empty((count, pooled_length + self.keep * flatten(maps).shape[1]), np.float32)
        batch = max(PATCHES_AT_ONCE // (rows * columns), 1)
        for start in range(0, count, batch):
            part = slice(start, start + batch)
            matches = (unfold(maps[part]) @ self.atoms_).reshape(-1, rows, columns, self.atoms)
            _pool(matches, self.offsets_, tops, lefts, self.pool, features[part])
            if responses is not None:
                responses[part] = matches
        if self.keep:
            features[:, pooled_length:] = flatten(maps)
        return features

    def regions(self, length: int) -> np.ndarray:
        """Where the pooling regions start, spread evenly along one side."""
        room = max(length - self.pool, 0)
        return np.rint(np.linspace(0, room, -(-room // self.stride) + 1)).astype(np.int64)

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


def _spherical_kmeans(points: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    centres = points[random.choice(len(points), count, replace=False)]
    for _ in range(8):
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9
        nearest = (points @ centres.T).argmax(1)
        centres += (nearest == np.arange(count)[:, None]).astype(np.float32) @ points
    return centres / (np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9)


def unfold(maps: np.ndarray) -> np.ndarray:
    """A row for each patch of each map."""
    count, rows, columns, _ = maps.shape
    window, row, cell, channel = maps.strides
    shape = (count, rows - SIDE + 1, columns - SIDE + 1, SIDE, SIDE * CHANNELS)
    patches = np.lib.stride_tricks.as_strided(maps, shape, (window, row, cell, row, channel))
    return patches.reshape(-1, PATCH_LENGTH)


@compiled
def _pool(
    matches: np.ndarray, offsets: np.ndarray, tops: np.ndarray, lefts: np.ndarray, size: int, out: np.ndarray
) -> None:
    count, rows, columns, atoms = matches.shape
    best = np.empty(atoms, np.float32)
    for n in range(count):
        at = 0
        for top in tops:
            for left in lefts:
                for atom in range(atoms):
                    best[atom] = -offsets[atom]
                for row in range(top, min(top + size, rows)):
                    for column in range(left, min(left + size, columns)):
                        y, x = np.uint64(row), np.uint64(column)
                        for atom in range(atoms):
                            value = matches[n, y, x, atom]
                            best[atom] = value if value > best[atom] else best[atom]
                for atom in range(atoms):
                    out[n, np.uint64(at + atom)] = best[atom] + offsets[atom]
                at += atoms
