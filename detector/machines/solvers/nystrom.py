"""The Nyström approximation: every example is projected on the span of a few centres."""

import numpy as np
import scipy.linalg

from detector.machines.kernels.algebra import Kernel
from detector.machines.kernels.pairs import Points, row_blocks
from detector.machines.solvers.grams import FactoredGram, finite_kernel_values, whole_gram


def whitening_of(kernel: Kernel, centres: np.ndarray, ridge: float = 0.0) -> np.ndarray:
    """The matrix that turns kernel values at the centres into features whose dot products are the kernel's.

    `ridge`, a share of the mean K(c, c), damps the weakest directions.
    """
    values, vectors = scipy.linalg.eigh(whole_gram(kernel, centres), driver="evd")
    # Whitening would blow rounding errors up in the weakest directions.
    keep = values > 10 * np.finfo(centres.dtype).eps * max(values[-1], 0)
    return vectors[:, keep] / np.sqrt(values[keep] + ridge * values.mean())


class NystromGram(FactoredGram):
    """The Gram matrix of the projections. Its features have the precision of `x`."""

    def __init__(self, kernel: Kernel, x: np.ndarray, centres: np.ndarray) -> None:
        self.centres = centres
        self.whitening = whitening_of(kernel, x[centres])
        whitening, points = self.whitening.astype(x.dtype), Points(x[centres])
        features = np.empty((len(x), whitening.shape[1]), x.dtype)
        for rows in row_blocks(len(x), len(centres)):
            np.matmul(finite_kernel_values(kernel, x[rows], points), whitening, out=features[rows])
        super().__init__(features)
