"""The centres of a Nyström machine, and the projection in which examples are compared with them."""

from typing import Self

import numpy as np

from detector.base.records import Record, get, get_array
from detector.machines.kernels.algebra import Kernel
from detector.machines.kernels.pairs import Pairs, Points
from detector.machines.kernels.registry import kernel_from_record

UNIT_SIGMA = 0.5**0.5
"""The projection is scaled to suit this σ, with which a Gaussian is exp(−r²)."""

_FEWEST_FOR_AXES = 3000


class KernelBasis:
    """Kernel values between a vector's leading principal components and a set of centres."""

    def __init__(self, kernel: Kernel, axes: np.ndarray, origin: np.ndarray, centres: np.ndarray) -> None:
        self.kernel, self.axes, self.origin, self.centres = kernel, axes, origin, centres
        self._points = Points(centres)

    @classmethod
    def draw(
        cls,
        kernel: Kernel,
        x: np.ndarray,
        groups: np.ndarray,
        centres: int,
        components: int,
        width: float,
        seed: int,
    ) -> Self:
        """Choose the axes and the centres from examples.

        Args:
            groups: a class for each example. Every class is drawn about equally often.
            components: how many principal components are compared.
            width: the 2σ² of a kernel with no σ, as a multiple of the mean squared distance between examples.
        """
        random = np.random.default_rng(seed)
        _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        order = np.argsort(random.exponential(size=len(x)) * sizes[members])
        sample = x[order[: max(centres, _FEWEST_FOR_AXES)]].astype(np.float32, copy=False)
        mean = sample.mean(0)
        sample -= mean
        axes = _principal_axes(sample, components, random)
        spreads = (sample @ axes).std(0)
        halfway = np.sqrt(spreads + 1e-6 * (spreads.max() or 1))  # to whitening
        axes /= halfway * (np.sqrt(2 * width) * np.linalg.norm(spreads / halfway) or 1)
        axes = halved(axes)
        return cls(kernel.with_width(UNIT_SIGMA, sample), axes, mean @ axes, halved(sample[:centres] @ axes))

    def values(self, x: np.ndarray) -> np.ndarray:
        """(n, centres) kernel values."""
        return self.kernel.evaluate(self._pairs(x))

    def expand(self, x: np.ndarray) -> np.ndarray:
        """The kernel values, followed by the features themselves."""
        return np.hstack([self.values(x), x])

    def gradients(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The gradient of `values(x) @ weights` at each row."""
        return self.kernel.gradient(self._pairs(x), weights[None]) @ self.axes.T

    def _pairs(self, x: np.ndarray) -> Pairs:
        return Pairs(x @ self.axes - self.origin, self._points)

    def to_record(self) -> Record:
        arrays = {"axes": self.axes, "origin": self.origin, "centres": self.centres}
        return {"kernel": self.kernel.to_record(), **arrays}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        axes = get_array(record, "axes", (None, None))
        kernel, count = kernel_from_record(get(record, "kernel", dict), axes.shape[1]), axes.shape[1]
        return cls(
            kernel, axes, get_array(record, "origin", (count,)), get_array(record, "centres", (None, count))
        )


def halved(array: np.ndarray) -> np.ndarray:
    """Float32, rounded to half precision if its range allows, which a model file stores in half the space."""
    fits = 1e-2 < np.abs(array).max(initial=0) < 6e4
    return np.ascontiguousarray(array.astype(np.float16) if fits else array, np.float32)


def _principal_axes(centred: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Leading axes by randomised subspace iteration, in float32 throughout."""
    count = min(count, *centred.shape)
    basis = random.standard_normal((len(centred), min(count + 16, *centred.shape)), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(centred @ (centred.T @ basis))[0]
    sketch = basis.T @ centred
    axes = sketch.T @ np.linalg.eigh(sketch @ sketch.T)[1][:, ::-1][:, :count]
    lengths = np.linalg.norm(axes, axis=0)
    return np.ascontiguousarray(axes / (lengths + 1e-6 * (lengths.max() or 1)))
