"""The Nyström feature map of a Gaussian kernel, so that a linear machine on it is a kernel machine."""

import dataclasses
from typing import Self

import numpy as np

from detector.base.records import Record, get_array, require
from detector.features.base import Representation


@dataclasses.dataclass(eq=False)
class GaussianMap(Representation):
    """Kernel values between a vector's leading principal components and a set of centres.

    `transform` gives the plain kernel values. A solver wants them multiplied by `whitening()`,
    which its weights can absorb afterwards, so that detection never pays for that product.

    Args:
        centres: how many training vectors become centres.
        components: how many principal components are compared.
        width: the kernel's 2σ², as a multiple of the mean squared distance between vectors.
        keep: append the vectors themselves, which adds a linear kernel.
    """

    name = "nystroem"
    centres: int = 1000
    components: int = 128
    width: float = 1.0
    keep: bool = False
    seed: int = 0

    def fit(self, windows: np.ndarray, y: np.ndarray | None = None) -> Self:
        require(np.ndim(windows) == 2, "nystroem takes vectors, so put it after a step such as hog.")
        for name in ("centres", "components", "width"):
            value = getattr(self, name)
            require(isinstance(value, int | float) and value > 0, f"nystroem takes a positive {name}.")
        random = np.random.default_rng(self.seed)
        odds = np.ones(len(windows)) if y is None else 1 / np.bincount(y > 0)[(y > 0).astype(int)]
        order = np.argsort(random.exponential(size=len(windows)) / odds)  # both classes alike
        sample = windows[order[: max(int(self.centres), 3000)]].astype(np.float32)
        mean = sample.mean(0)
        sample -= mean
        axes = _principal_axes(sample, int(self.components), random)
        axes /= np.sqrt((sample @ axes).std(0) + 1e-6)  # halfway to whitening
        axes /= np.sqrt(2 * self.width * (sample @ axes).var(0).sum()) + 1e-6
        self.axes_, self.origin_ = axes, mean @ axes
        self.centres_ = sample[: int(self.centres)] @ axes
        return self

    def transform(self, windows: np.ndarray) -> np.ndarray:
        values = self._kernel(windows @ self.axes_ - self.origin_)
        return np.hstack([values, windows]) if self.keep else values

    def whitening(self) -> np.ndarray:
        """The matrix that turns kernel values into features whose dot products are the kernel's."""
        gram = self._kernel(self.centres_).astype(float) + 1e-2 * np.eye(len(self.centres_))
        return np.linalg.inv(np.linalg.cholesky(gram)).T.astype(np.float32)

    def _kernel(self, points: np.ndarray) -> np.ndarray:
        exponent = (2 * points) @ self.centres_.T
        exponent -= np.einsum("ij,ij->i", points, points)[:, None]
        exponent -= np.einsum("ij,ij->i", self.centres_, self.centres_)
        return np.exp(np.clip(exponent, -30, 0, out=exponent), out=exponent)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        step = super().from_record(record)
        step.axes_ = get_array(record["learned"], "axes", (None, None))
        step.origin_ = get_array(record["learned"], "origin", step.axes_.shape[1:])
        step.centres_ = get_array(record["learned"], "centres", (None, step.axes_.shape[1]))
        return step


def _principal_axes(centred: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Leading axes by randomised subspace iteration, in float32 throughout."""
    count = min(count, *centred.shape)
    basis = random.standard_normal((len(centred), min(count + 16, *centred.shape)), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(centred @ (centred.T @ basis))[0]
    sketch = basis.T @ centred
    axes = sketch.T @ np.linalg.eigh(sketch @ sketch.T)[1][:, ::-1][:, :count]
    return np.ascontiguousarray(axes / (np.linalg.norm(axes, axis=0) + 1e-9))
