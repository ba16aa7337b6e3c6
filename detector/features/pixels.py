"""The plainest representation."""

import dataclasses

import numpy as np

from detector.features.base import Representation
from detector.features.inputs import as_grey, as_vectors


@dataclasses.dataclass(eq=False)
class Pixels(Representation):
    """Grey values / 255, row by row."""

    name = "pixels"
    sees_grey = True

    def transform(self, windows: np.ndarray) -> np.ndarray:
        return as_vectors(self, as_grey(self, windows))
