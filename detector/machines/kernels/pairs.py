"""Inner products and distances between two sets of points, each worked out once by BLAS."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

_BLOCK_ELEMENTS = 1 << 21


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    """Slices that cut a (rows, width) matrix into blocks of a few megabytes."""
    step = max(128, _BLOCK_ELEMENTS // max(width, 1))
    return (slice(start, start + step) for start in range(0, rows, step))


def row_dots(x: np.ndarray, z: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", x, z)


class Points:
    """Points that many others will be compared with."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    @cached_property
    def centred(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their mean, the points less the mean, and the squared norms of those."""
        mean = self.values.sum(axis=0) / max(len(self.values), 1)
        centred = self.values - mean
        return mean, centred, row_dots(centred, centred)


class Pairs:
    """Every row of `x` with every row of `z`. Kernels share its matrices and must not change them."""

    def __init__(self, x: np.ndarray, points: Points) -> None:
        self.x = x
        self.points = points

    @property
    def z(self) -> np.ndarray:
        return self.points.values

    @cached_property
    def dots(self) -> np.ndarray:
        return self.x @ self.z.T

    @cached_property
    def squared_distances(self) -> np.ndarray:
        if self.x.shape[1] == 1:
            return np.square(self.x - self.z.T)
        # Centring keeps the digits that |x|² + |z|² − 2x·z would lose far from the origin.
        mean, z, z_norms = self.points.centred
        x = self.x - mean
        distances = (-2 * x) @ z.T
        distances += row_dots(x, x)[:, None]
        distances += z_norms
        return np.maximum(distances, 0, out=distances)


class SomePairs(Pairs):
    """The pairs with some rows of `z`, which take their matrices from the whole."""

    def __init__(self, whole: Pairs, rows: np.ndarray) -> None:
        self.x = whole.x
        self._whole = whole
        self._rows = rows

    @property
    def z(self) -> np.ndarray:
        return self._whole.z[self._rows]

    @cached_property
    def dots(self) -> np.ndarray:
        return self._whole.dots.take(self._rows, axis=1)

    @cached_property
    def squared_distances(self) -> np.ndarray:
        return self._whole.squared_distances.take(self._rows, axis=1)
