"""What a detector found in one image."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from detector.base.errors import InvalidValueError

LANDMARKS = 5


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays, best score first. Index it with a number, a slice or a mask to take a part.

    Attributes:
        xyxy: (n, 4) left, top, right and bottom edges, in pixels of the upright image.
        scores: (n,) calibrated probabilities.
        labels: (n,) class names.
        landmarks: (n, 5, 2) x and y of a face's eyes, nose and mouth corners, from the image's left to its
            right. NaN for a detection that has none, and None if the model gives none.
        tracks: (n,) the lasting ids that tracking gives, or None.
    """

    xyxy: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    landmarks: np.ndarray | None = None
    tracks: np.ndarray | None = None

    def __post_init__(self) -> None:
        count = len(self.scores)
        shapes = (self.xyxy.shape, self.scores.shape, self.labels.shape)
        if shapes != ((count, 4), (count,), (count,)):
            raise InvalidValueError(f"Detections need the shapes (n, 4), (n,) and (n,), not {shapes}.")
        if self.landmarks is not None and self.landmarks.shape != (count, LANDMARKS, 2):
            raise InvalidValueError(f"Landmarks need the shape (n, 5, 2), not {self.landmarks.shape}.")
        if self.tracks is not None and self.tracks.shape != (count,):
            raise InvalidValueError(f"Tracks need the shape (n,), not {self.tracks.shape}.")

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
            _joined([part.landmarks for part in parts], parts, np.full((LANDMARKS, 2), np.nan)),
            _joined([part.tracks for part in parts], parts, np.array(-1)),
        )
        return merged[np.argsort(-merged.scores, kind="stable")]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: Any) -> "Detections":
        if isinstance(index, int | np.integer):
            index = [index]
        extras = (None if extra is None else extra[index] for extra in (self.landmarks, self.tracks))
        return Detections(self.xyxy[index], self.scores[index], self.labels[index], *extras)


def _joined(
    arrays: list[np.ndarray | None], parts: list[Detections], missing: np.ndarray
) -> np.ndarray | None:
    if all(array is None for array in arrays):
        return None
    blanks = (np.broadcast_to(missing, (len(part), *missing.shape)) for part in parts)
    return np.concatenate(
        [blank if array is None else array for array, blank in zip(arrays, blanks, strict=True)]
    )
