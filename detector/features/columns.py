"""The step that keeps the selected features."""

import dataclasses
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from detector.base.records import Record, get, get_array, require
from detector.features.base import Representation
from detector.features.inputs import as_vectors


@dataclasses.dataclass(eq=False)
class Columns(Representation):
    """Keeps chosen features of the step before it. A classifier chooses them: make it with `of`."""

    name = "columns"

    @classmethod
    def of(cls, indices: ArrayLike) -> Self:
        step = cls()
        step.indices_ = np.array(indices, np.int32).ravel()
        require(len(step.indices_) and step.indices_.min() >= 0, "its selected features are not valid")
        return step

    def __post_init__(self) -> None:
        self.indices_ = np.zeros(0, np.int32)

    def transform(self, windows: np.ndarray) -> np.ndarray:
        require(len(self.indices_), "columns cannot be named in a spec; ask for it with --select.")
        vectors = as_vectors(self, windows)
        last, count = self.indices_.max(), vectors.shape[1]
        require(last < count, f"Feature {last} was selected, but the representation has only {count}.")
        return vectors.take(self.indices_, axis=1)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls.of(get_array(get(record, "learned", dict), "indices", (None,), np.int32))
