"""Two small pretrained networks that label photos offline. No shipped model runs them."""

from pathlib import Path

import cv2
import numpy as np

from training.sets.files import Annotation, annotation

POSSIBLE_FACE = 0.3
SURE_FACE = 0.8
POSSIBLE_PERSON = 0.5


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
    """FastestDet, trained on COCO. Its boxes are too rough to learn from, so they only rule out negatives."""

    def __init__(self, weights: Path) -> None:
        self._network = cv2.dnn.readNet(str(weights))

    def best_score(self, path: Path) -> float:
        """The score of the most person-like thing in the photo."""
        return float(self._run(_read(path))[1].max())

    def possible_people(self, path: Path) -> list[Annotation]:
        """Boxes to ignore, from the whole photo and from four overlapping parts that show small people."""
        image = _read(path)
        size = np.array(image.shape[1::-1])
        part = (0.6 * size).astype(int)
        regions = [(size * 0, size)] + [((size - part) * (x, y), part) for x in (0, 1) for y in (0, 1)]
        boxes, scores = [], []
        for corner, extent in regions:
            (left, top), (right, bottom) = corner, corner + extent
            shares, part_scores = self._run(image[top:bottom, left:right])
            boxes += (shares * np.tile(extent, 2) + (left, top, 0, 0)).tolist()
            scores += part_scores.tolist()
        kept = cv2.dnn.NMSBoxes(boxes, scores, POSSIBLE_PERSON, 0.5)
        return [annotation(boxes[index], ignore=True, score=round(scores[index], 3)) for index in kept]

    def _run(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each cell of its grid, x, y, width and height as shares of the image, and a score."""
        image = cv2.resize(image, (352, 352), interpolation=cv2.INTER_AREA)
        self._network.setInput(cv2.dnn.blobFromImage(image, 1 / 255))
        channels = self._network.forward()[0]
        objectness, classes = channels[0], channels[5:]
        centres = (np.indices(objectness.shape)[::-1] + np.tanh(channels[1:3])) / len(objectness)
        sizes = 1 / (1 + np.exp(-channels[3:5]))
        scores = objectness**0.6 * classes[0] ** 0.4 * (classes.argmax(axis=0) == 0)
        return np.concatenate([centres - sizes / 2, sizes]).reshape(4, -1).T, scores.ravel()
