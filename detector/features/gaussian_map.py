"""The step `nystroem`, in which release 0.1.0 saved the first half of its default classifier."""

import dataclasses
from typing import Self

import numpy as np

from detector.base.records import Record, get, require
from detector.features.base import Representation
from detector.features.inputs import flag, require_fitted, whole_number
from detector.machines.kernels.families import Gaussian
from detector.machines.nystroem import UNIT_SIGMA, NystroemMap, even_odds


@dataclasses.dataclass(eq=False)
class GaussianMap(Representation):
    """A `NystroemMap` of the Gaussian kernel as a step. `keep` appends the vectors themselves."""

    name = "nystroem"
    centres: int = 1000
    components: int = 128
    width: float = 1.0
    keep: bool = False
    seed: int = 0

    def fit(self, windows: np.ndarray, y: np.ndarray | None = None) -> Self:
        require(np.ndim(windows) == 2, "nystroem takes vectors, so put it after a step such as hog.")
        require(isinstance(self.width, int | float) and self.width > 0, "nystroem takes a positive width.")
        sizes = [whole_number(self, name, 1, 100_000) for name in ("centres", "components")]
        groups = np.zeros(len(windows)) if y is None else np.asarray(y) > 0
        seed = whole_number(self, "seed", 0, 2**32)
        self.basis_ = NystroemMap.draw(
            Gaussian(), windows, even_odds(groups), sizes[0], sizes[1], self.width, seed
        )
        return self

    def transform(self, windows: np.ndarray) -> np.ndarray:
        require_fitted(self, "basis_")
        return self.basis_.expand(windows) if flag(self, "keep") else self.basis_.values(windows)

    def to_record(self) -> Record:
        arrays = {key: value for key, value in self.basis_.to_record().items() if key != "kernel"}
        return {"name": self.name, "settings": self.get_params(), "learned": arrays}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        step = cls().set_params(**get(record, "settings", dict))
        kernel = Gaussian(UNIT_SIGMA).to_record()
        step.basis_ = NystroemMap.from_record(get(record, "learned", dict) | {"kernel": kernel})
        return step
