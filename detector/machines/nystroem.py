"""Nyström's map: an example's kernel values at a few centres. Needs numpy only."""

from typing import Self

import numpy as np

from detector.base.records import Record, get, get_array
from detector.machines.kernels.algebra import Kernel, whole_gram
from detector.machines.kernels.families import natural_width
from detector.machines.kernels.pairs import Pairs, Points
from detector.machines.kernels.registry import kernel_from_record

UNIT_SIGMA = 0.5**0.5
"""A projection is scaled to suit this σ, with which a Gaussian is exp(−r²)."""

_FEWEST_FOR_AXES = 3000


class NystroemMap:
    """Kernel values between vectors and centres. With `axes`, it compares `x @ axes - origin`."""

    def __init__(
        self,
        kernel: Kernel,
        centres: np.ndarray,
        axes: np.ndarray | None = None,
        origin: np.ndarray | None = None,
    ) -> None:
        self.kernel, self.centres, self.axes, self.origin = kernel, centres, axes, origin
        self.dimension, self._points = centres.shape[1] if axes is None else len(axes), Points(centres)

    @classmethod
    def draw(
        cls,
        kernel: Kernel,
        x: np.ndarray,
        odds: np.ndarray,
        centres: int,
        components: int | None,
        width: float,
        seed: int,
    ) -> Self:
        """Choose the centres from examples, in proportion to their odds.

        Args:
            components: how many principal components are compared. None compares the features as they are.
            width: the 2σ² of a kernel with no σ, as a multiple of the mean squared distance between examples.
        """
        kernel.check(min(components, *x.shape) if components else x.shape[1])
        random, possible = np.random.default_rng(seed), np.flatnonzero(odds)
        order = possible[np.argsort(random.exponential(size=len(x))[possible] / odds[possible])]
        if components is None:
            points = np.unique(halved(x[order[:centres]]), axis=0).astype(x.dtype)
            return cls(kernel.with_width(np.sqrt(2 * width) * natural_width(points), points), points)
        sample = x[order[: max(centres, _FEWEST_FOR_AXES)]].astype(np.float32, copy=False)
        mean = sample.mean(0)
        sample -= mean
        axes = _principal_axes(sample, components, random)
        spreads = (sample @ axes).std(0)
        halfway = np.sqrt(spreads + 1e-6 * (spreads.max() or 1))  # to whitening
        axes /= halfway * (np.sqrt(2 * width) * np.linalg.norm(spreads / halfway) or 1)
        axes = halved(axes)
        return cls(kernel.with_width(UNIT_SIGMA, sample), halved(sample[:centres] @ axes), axes, mean @ axes)

    def _pairs(self, x: np.ndarray) -> Pairs:
        return Pairs(x if self.axes is None else x @ self.axes - self.origin, self._points)

    def values(self, x: np.ndarray) -> np.ndarray:
        """(n, centres) kernel values."""
        return self.kernel.evaluate(self._pairs(x))

    def expand(self, x: np.ndarray) -> np.ndarray:
        """The kernel values, followed by the features themselves."""
        return np.hstack([self.values(x), x])

    def gradients(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """At each row, the gradient of its `values` summed with its row of weights."""
        slopes = self.kernel.gradient(self._pairs(x), weights)
        return slopes if self.axes is None else slopes @ self.axes.T

    def whitening(self, ridge: float = 0.0) -> np.ndarray:
        """The matrix that turns `values` into features whose dot products are the kernel's.

        `ridge`, a share of the mean K(c, c), damps the weakest directions.
        """
        values, vectors = np.linalg.eigh(whole_gram(self.kernel, self.centres))
        # Whitening would blow rounding errors up in the weakest directions.
        keep = values > 10 * np.finfo(self.centres.dtype).eps * max(values[-1], 0)
        return vectors[:, keep] / np.sqrt(values[keep] + ridge * values.mean())

    def to_record(self) -> Record:
        arrays = {"axes": self.axes, "origin": self.origin, "centres": self.centres}
        return {"kernel": self.kernel.to_record(), **arrays}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        axes = get_array(record, "axes", (None, None))
        kernel, count = kernel_from_record(get(record, "kernel", dict), axes.shape[1]), axes.shape[1]
        return cls(
            kernel, get_array(record, "centres", (None, count)), axes, get_array(record, "origin", (count,))
        )


def even_odds(classes: np.ndarray) -> np.ndarray:
    """Odds with which every class is drawn about equally often."""
    _, members, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    return 1 / sizes[members]


def halved(array: np.ndarray) -> np.ndarray:
    """Float32, rounded to half precision if its range allows, which a model file stores in half the space."""
    fits = 1e-2 < np.abs(array).max(initial=0) < 6e4
    return np.ascontiguousarray(array.astype(np.float16) if fits else array, np.float32)


def _principal_axes(centred: np.ndarray, count: int, random: "np.random.Generator") -> np.ndarray:
    """Leading axes by randomised subspace iteration, in float32 throughout."""
    count = min(count, *centred.shape)
    basis = random.standard_normal((len(centred), min(count + 16, *centred.shape)), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(centred @ (centred.T @ basis))[0]
    sketch = basis.T @ centred
    axes = sketch.T @ np.linalg.eigh(sketch @ sketch.T)[1][:, ::-1][:, :count]
    lengths = np.linalg.norm(axes, axis=0)
    return np.ascontiguousarray(axes / (lengths + 1e-6 * (lengths.max() or 1)))
