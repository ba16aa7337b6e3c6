"""A smooth alternative to histogram equalization."""

import dataclasses
from typing import Self

import numpy as np

from detector.base.errors import InvalidValueError
from detector.base.records import Record, get, get_array
from detector.features.base import Representation
from detector.features.inputs import as_grey, as_vectors, require_fitted

# The logistic curve of this slope is within 0.01 of the normal distribution function, so at scale 1
# it spreads normally distributed values evenly.
_NORMAL_SLOPE = 1.702


@dataclasses.dataclass(eq=False)
class Sigmoid(Representation):
    """The logistic function of standardized values.

    After a representation (`haar+sigmoid`) each feature is standardized by its mean and deviation
    in training. Before one (`sigmoid+pca`) each window is standardized by its own, and stays a window.

    Attributes:
        scale: the width of the curve, in standard deviations.
    """

    name = "sigmoid"
    scale: float = 1.0

    def fit(self, windows: np.ndarray, y: np.ndarray | None = None) -> Self:
        self._slope()
        if np.ndim(windows) == 2:
            vectors = as_vectors(self, windows)
            self.mean_ = vectors.mean(0, dtype=np.float64).astype(np.float32)
            deviation = vectors.std(0)
            self.deviation_ = np.where(deviation > 1e-6, deviation, np.float32(1))
        return self

    def transform(self, windows: np.ndarray) -> np.ndarray:
        if np.ndim(windows) == 2:
            require_fitted(self, "mean_")
            return self._squash(as_vectors(self, windows, len(self.mean_)) - self.mean_, self.deviation_)
        grey = as_grey(self, windows).astype(np.float32)
        grey -= grey.mean((1, 2), keepdims=True)
        deviation = np.maximum(grey.std((1, 2), keepdims=True), 1)  # one grey level: less is noise
        return np.rint(255 * self._squash(grey, deviation)).astype(np.uint8)

    def _squash(self, centred: np.ndarray, deviation: np.ndarray) -> np.ndarray:
        """Works in place, through tanh, which cannot overflow."""
        centred *= self._slope() / 2 / np.maximum(deviation, 1e-6)
        np.tanh(centred, out=centred)
        centred += 1
        centred /= 2
        return centred

    def _slope(self) -> float:
        if not isinstance(self.scale, int | float) or not 1e-3 <= self.scale <= 1e3:
            raise InvalidValueError(f"sigmoid:scale={self.scale} is not possible; choose from 0.001 to 1000.")
        return _NORMAL_SLOPE / self.scale

    @classmethod
    def from_record(cls, record: Record) -> Self:
        step = cls().set_params(**get(record, "settings", dict))
        step._slope()
        if learned := get(record, "learned", dict):
            step.mean_ = get_array(learned, "mean", (None,))
            step.deviation_ = get_array(learned, "deviation", step.mean_.shape)
        return step
