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
        classes: the names of all that the model can find, in its order.
    """

    xyxy: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    landmarks: np.ndarray | None = None
    tracks: np.ndarray | None = None
    classes: tuple[str, ...] = ()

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
            tuple(dict.fromkeys(name for part in parts for name in part.classes)),
        )
        return merged[np.argsort(-merged.scores, kind="stable")]

    @property
    def class_ids(self) -> np.ndarray:
        """(n,) each label's place in `classes`. Names that are not there follow in alphabetical order."""
        names = dict.fromkeys([*self.classes, *np.unique(self.labels).tolist()])
        places = {name: place for place, name in enumerate(names)}
        return np.array([places[label] for label in self.labels.tolist()], int)

    def to_rows(self) -> list[dict[str, Any]]:
        """Plain dicts of label, class_id, score, x, y, width and height, and of any track and landmarks."""
        columns = self._columns()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def to_pandas(self) -> Any:
        """A DataFrame of those rows. It needs pandas."""
        import pandas

        return pandas.DataFrame(self._columns())

    def to_supervision(self) -> Any:
        """A `supervision.Detections`, for its annotators and other tools. It needs supervision."""
        import supervision

        return supervision.Detections(
            self.xyxy.astype(np.float32),
            confidence=self.scores.astype(np.float32),
            class_id=self.class_ids,
            tracker_id=self.tracks,
            data={"class_name": self.labels},
        )

    def _columns(self) -> dict[str, list[Any]]:
        left, top, right, bottom = self.xyxy.T
        columns = {
            "label": self.labels,
            "class_id": self.class_ids,
            "score": self.scores,
            "x": left,
            "y": top,
        }
        columns |= {"width": right - left, "height": bottom - top}
        extras = {"track": self.tracks, "landmarks": self.landmarks}
        return {name: values.tolist() for name, values in (columns | extras).items() if values is not None}

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: Any) -> "Detections":
        if isinstance(index, int | np.integer):
            index = [index]
        landmarks, tracks = (
            None if extra is None else extra[index] for extra in (self.landmarks, self.tracks)
        )
        return Detections(
            self.xyxy[index], self.scores[index], self.labels[index], landmarks, tracks, self.classes
        )


def _joined(
    arrays: list[np.ndarray | None], parts: list[Detections], missing: np.ndarray
) -> np.ndarray | None:
    if all(array is None for array in arrays):
        return None
    blanks = (np.broadcast_to(missing, (len(part), *missing.shape)) for part in parts)
    return np.concatenate(
        [blank if array is None else array for array, blank in zip(arrays, blanks, strict=True)]
    )
