"""Projections on the positives' eigenimages."""

import dataclasses
from typing import Self

import numpy as np

from detector.base.records import Record, get, get_array
from detector.features.base import Representation
from detector.features.inputs import as_vectors, flag, positives, require_fitted, whole_number
from detector.features.rescaling import rescale, unit_range

_ENERGY_KEPT = 0.95
_LARGEST_EIGENPROBLEM = 4000


class Spectrum:
    """The eigenvalues of XᵀX/n, largest first, and its eigenvectors, through the smaller of XᵀX and XXᵀ."""

    def __init__(self, vectors: np.ndarray) -> None:
        if min(vectors.shape) > _LARGEST_EIGENPROBLEM:
            vectors = vectors[np.linspace(0, len(vectors) - 1, _LARGEST_EIGENPROBLEM).astype(int)]
        rows = self._rows = vectors.astype(np.float64)
        self._wide = rows.shape[0] < rows.shape[1]
        values, eigenvectors = np.linalg.eigh((rows @ rows.T if self._wide else rows.T @ rows) / len(rows))
        self.values = np.maximum(values[::-1], 0)
        self._eigenvectors = eigenvectors[:, ::-1]

    def axes(self, count: int) -> np.ndarray:
        """The first unit eigenvectors, as (count, d) float32, each with its largest entry positive."""
        axes = self._eigenvectors[:, :count]
        if self._wide:  # QR also gives unit vectors where the eigenvalue is zero
            axes = np.linalg.qr(self._rows.T @ axes)[0]
        signs = np.sign(axes[np.abs(axes).argmax(0), np.arange(count)])
        return np.ascontiguousarray((axes * signs).T, np.float32)


def component_count(step: Representation, examples: np.ndarray, allowed: int) -> int:
    """The step's `components` setting, as a number that the examples allow."""
    if step.get_params()["components"] == "all":
        return allowed
    why = f" with {len(examples)} positives of {examples.shape[1]} values"
    return whole_number(step, "components", 1, allowed, why)


@dataclasses.dataclass(eq=False)
class PCA(Representation):
    """Projections on the eigenvectors of the positives' second-moment matrix XᵀX/n, which is not centred.

    It takes windows, or another representation's vectors.

    Attributes:
        components: how many, or "all". Left out: the first, which is close to the mean, and enough
            others to hold 95% of the remaining energy.
        rescale: make each projection run from 0 to 1 on the training windows.
    """

    name = "pca"
    components: int | str | None = None
    rescale: bool = True

    def fit(self, windows: np.ndarray, y: np.ndarray | None = None) -> Self:
        rescaled = flag(self, "rescale")
        vectors = as_vectors(self, windows)
        examples = positives(self, vectors, y)
        spectrum = Spectrum(examples)
        allowed = len(spectrum.values)
        if self.components is None:
            energy = np.cumsum(spectrum.values) - spectrum.values[0]
            count = int(np.searchsorted(energy, _ENERGY_KEPT * energy[-1])) + 1
        else:
            count = component_count(self, examples, allowed)
        self.axes_ = spectrum.axes(count)
        self.scaling_ = unit_range(vectors @ self.axes_.T if rescaled else np.zeros((1, count)))
        return self

    def transform(self, windows: np.ndarray) -> np.ndarray:
        require_fitted(self, "axes_")
        return rescale(as_vectors(self, windows, self.axes_.shape[1]) @ self.axes_.T, self.scaling_)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        step, learned = super().from_record(record), get(record, "learned", dict)
        step.axes_ = get_array(learned, "axes", (None, None))
        step.scaling_ = get_array(learned, "scaling", (2, len(step.axes_)))
        return step
