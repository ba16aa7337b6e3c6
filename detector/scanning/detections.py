"""What a detector found in one image."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from detector.base.errors import InvalidValueError


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays, best score first. Index it with a number, a slice or a mask to take a part.

    Attributes:
        xyxy: (n, 4) left, top, right and bottom edges, in pixels of the upright image.
        scores: (n,) calibrated probabilities.
        labels: (n,) class names.
    """

    xyxy: np.ndarray
    scores: np.ndarray
    labels: np.ndarray

    def __post_init__(self) -> None:
        count = len(self.scores)
        shapes = (self.xyxy.shape, self.scores.shape, self.labels.shape)
        if shapes != ((count, 4), (count,), (count,)):
            raise InvalidValueError(f"Detections need the shapes (n, 4), (n,) and (n,), not {shapes}.")

    @classmethod
    def empty(cls) -> "Detections":
        return cls(np.zeros((0, 4)), np.zeros(0), np.zeros(0, str))

    @classmethod
    def merge(cls, parts: list["Detections"]) -> "Detections":
        """All the parts' detections in one, best first."""
        parts = parts or [cls.empty()]
        merged = cls(
            np.concatenate([part.xyxy for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.labels for part in parts]),
        )
        return merged[np.argsort(-merged.scores, kind="stable")]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: Any) -> "Detections":
        if isinstance(index, int | np.integer):
            index = [index]
        return Detections(self.xyxy[index], self.scores[index], self.labels[index])
