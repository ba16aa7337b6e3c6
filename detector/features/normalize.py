"""Making a window's responses independent of its contrast."""

import dataclasses
from typing import Self

import numpy as np

from detector.base.records import Record, get, get_array, require
from detector.features.base import Representation
from detector.features.inputs import as_vectors, require_fitted

_FLOOR = 0.02  # keeps noise in flat windows from being blown up


@dataclasses.dataclass(eq=False)
class Normalize(Representation):
    """Square roots of another step's values, over their mean in the window, centred on the training windows.

    Papageorgiou and Poggio likewise divide each Haar response by its window's average. The roots
    keep a few strong edges from drowning the rest, and the centring suits a polynomial kernel.
    """

    name = "normalize"

    def fit(self, windows: np.ndarray, y: np.ndarray | None = None) -> Self:
        require(np.ndim(windows) == 2, "normalize takes vectors, so put it after a step such as haar.")
        self.mean_ = _relative(as_vectors(self, windows)).mean(0, dtype=np.float64).astype(np.float32)
        return self

    def transform(self, windows: np.ndarray) -> np.ndarray:
        require_fitted(self, "mean_")
        return _relative(as_vectors(self, windows, len(self.mean_))) - self.mean_

    @classmethod
    def from_record(cls, record: Record) -> Self:
        step = cls()
        step.mean_ = get_array(get(record, "learned", dict), "mean", (None,))
        return step


def _relative(vectors: np.ndarray) -> np.ndarray:
    roots = np.sqrt(np.abs(vectors))
    return np.copysign(roots / (4 * (roots.mean(1, keepdims=True) + _FLOOR)), vectors)
