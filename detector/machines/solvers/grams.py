"""The Gram matrix G as the solvers see it: a few blocks and products, seldom the whole."""

from typing import Protocol

import numpy as np

from detector.base.compiling import compiled
from detector.base.cores import by_rows
from detector.machines.kernels.algebra import Kernel, finite_kernel_values, require_finite, whole_gram
from detector.machines.kernels.pairs import Points, row_blocks
from detector.machines.nystroem import NystroemMap


class Gram(Protocol):
    def block(self, rows: np.ndarray) -> np.ndarray:
        """A new float64 copy of G[rows][:, rows]."""

    def times(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """G[:, rows] @ values."""


class StoredGram:
    """G held whole, for a small problem."""

    def __init__(self, kernel: Kernel, x: np.ndarray) -> None:
        self._matrix = whole_gram(kernel, x)

    def block(self, rows: np.ndarray) -> np.ndarray:
        return self._matrix.take(rows, axis=0).take(rows, axis=1)

    def times(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return _combine_rows(self._matrix, rows, values)


class LazyGram:
    """G with each row computed when first needed, and kept while there is room.

    Only the rows of support vectors are ever needed, and those are usually a small share.
    """

    def __init__(self, kernel: Kernel, x: np.ndarray, budget_bytes: float) -> None:
        self._kernel = kernel
        self._points = Points(np.asarray(x, float))
        self._cache = np.empty((min(len(x), int(budget_bytes / 8 / len(x))), len(x)))
        self._slots = np.full(len(x), -1)
        self._used = 0
        self.overflowed = False

    def block(self, rows: np.ndarray) -> np.ndarray:
        known = self._slots[rows] >= 0
        block = np.empty((len(rows), len(rows)))
        block[known] = self._cache[np.ix_(self._slots[rows[known]], rows)]
        block[:, known] = block[known].T
        if not known.all():
            block[np.ix_(~known, ~known)] = whole_gram(self._kernel, self._points.values[rows[~known]])
        return block

    def times(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        known = self._slots[rows] >= 0
        product = _combine_rows(self._cache, self._slots[rows[known]], values[known])
        rows, values = rows[~known], values[~known]
        for part in row_blocks(len(rows), len(product)):
            fresh = finite_kernel_values(self._kernel, self._points.values[rows[part]], self._points)
            product += values[part] @ fresh
            self._keep(rows[part], fresh)
        return product

    def _keep(self, rows: np.ndarray, fresh: np.ndarray) -> None:
        count = min(len(rows), len(self._cache) - self._used)
        self._cache[self._used : self._used + count] = fresh[:count]
        self._slots[rows[:count]] = self._used + np.arange(count)
        self._used += count
        self.overflowed |= count < len(rows)


class FactoredGram:
    """G = features @ features.T, for features with far fewer columns than rows."""

    def __init__(self, features: np.ndarray) -> None:
        self.features = features

    def block(self, rows: np.ndarray) -> np.ndarray:
        chosen = self.features[rows].astype(float, copy=False)
        return chosen @ chosen.T

    def times(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return (self.features @ self.weights(rows, values).astype(self.features.dtype)).astype(float)

    def weights(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """values @ features[rows], summed in float64."""
        return _combine_rows(self.features, rows, values)


class NystroemGram(FactoredGram):
    """G of the examples' projections on the span of some of them. Its features have the precision of `x`."""

    def __init__(self, kernel: Kernel, x: np.ndarray, centres: np.ndarray) -> None:
        basis = NystroemMap(kernel, x[centres])
        self.centres, self.whitening = centres, basis.whitening()
        whitening = self.whitening.astype(x.dtype)
        super().__init__(require_finite(by_rows(lambda rows: basis.values(rows) @ whitening, x, 1024)))


@compiled
def _combine_rows(matrix: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    total = np.zeros(matrix.shape[1])
    for k in range(len(rows)):
        row, value = matrix[rows[k]], values[k]
        for j in range(len(total)):
            total[j] += value * row[j]
    return total
