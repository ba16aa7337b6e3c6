"""Two small pretrained networks that label photos offline. No shipped model runs them."""

from pathlib import Path

import cv2
import numpy as np

from training.sets.files import Annotation, annotation

POSSIBLE_FACE = 0.3
SURE_FACE = 0.8


def _read(path: Path) -> np.ndarray:
    image = cv2.imread(str(path))
    if image is None:
        raise OSError(f"cannot read {path}")
    return image


class FaceFinder:
    """YuNet."""

    def __init__(self, weights: Path) -> None:
        self._network = cv2.FaceDetectorYN.create(str(weights), "", (320, 320), POSSIBLE_FACE)

    def faces(self, path: Path, longest_side: int = 640) -> list[Annotation]:
        """Faces with scores and five landmarks, in the photo's pixels. Doubtful ones are marked to ignore."""
        image = _read(path)
        scale = min(1.0, longest_side / max(image.shape))
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        self._network.setInputSize((image.shape[1], image.shape[0]))
        rows = self._network.detect(image)[1]
        return [
            annotation(
                row[:4] / scale,
                ignore=row[14] < SURE_FACE,
                landmarks=[round(float(value) / scale, 1) for value in row[4:14]],
                score=round(float(row[14]), 3),
            )
            for row in ([] if rows is None else np.asarray(rows))
        ]


class PersonFinder:
    """FastestDet, trained on COCO. Its boxes are too rough to learn from, so it only screens backgrounds."""

    def __init__(self, weights: Path) -> None:
        self._network = cv2.dnn.readNet(str(weights))

    def best_score(self, path: Path) -> float:
        """The score of the most person-like thing in the photo."""
        image = cv2.resize(_read(path), (352, 352), interpolation=cv2.INTER_AREA)
        self._network.setInput(cv2.dnn.blobFromImage(image, 1 / 255))
        channels = self._network.forward()[0]
        objectness, classes = channels[0], channels[5:]
        return float((objectness**0.6 * classes[0] ** 0.4 * (classes.argmax(axis=0) == 0)).max())
