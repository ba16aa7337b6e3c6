"""The benchmarks' figures for detections given as rows of box edges, score and class number."""

import itertools
import time
from collections.abc import Sequence

import numpy as np

from detector.evaluation.curves import Curve
from detector.evaluation.matching import Matches, match
from detector.io.dataset import LabelledImage
from detector.model import Detector
from detector.scanning import boxes as geometry

PERSON_ASPECT = 0.41
RESIZES = (0.65, 0.8, 0.9, 1.0, 1.12, 1.3)
SHIFTS = (-0.1, 0.0, 0.1)
FITTED_IMAGES = 300
"""On a part of a small set, a wild resize can win by chance."""

Adjustment = tuple[float, float, float]


def detect_all(
    model: Detector, images: list[LabelledImage], min_size: float | None
) -> tuple[list[np.ndarray], float]:
    """Every candidate, and the mean milliseconds of `detect` on a decoded image, warm."""
    model.detect(images[0].read(), 0, min_size)
    rows, seconds = [], 0.0
    for image in images:
        pixels, start = image.read(), time.perf_counter()
        found = model.detect(pixels, 0, min_size)
        seconds += time.perf_counter() - start
        rows.append(np.column_stack([found.xyxy, found.scores, found.class_ids]))
    return rows, 1000 * seconds / len(images)


def matches_of(
    found: list[np.ndarray], images: list[LabelledImage], people: bool, adjustment: Adjustment = (1, 1, 0)
) -> list[Matches]:
    def reshaped(boxes: np.ndarray, across: float, down: float, shift: float) -> np.ndarray:
        size = geometry.sizes(boxes)
        centre, size = geometry.centres(boxes) + size * (0, shift), size * (across, down)
        return geometry.around(centre, size[:, 1:] * (PERSON_ASPECT, 1) if people else size)

    return [
        match(
            reshaped(rows[:, :4], *adjustment),
            rows[:, 4],
            reshaped(image.xyxy[~image.ignored], 1, 1, 0),
            image.xyxy[image.ignored],
        )
        for rows, image in zip(found, images, strict=True)
    ]


def matches_by_class(
    found: list[np.ndarray], images: list[LabelledImage], labels: Sequence[str]
) -> list[list[Matches]]:
    """For each class that the images show. `labels` names the class numbers."""

    def judge(rows: np.ndarray, image: LabelledImage, label: str) -> Matches:
        own = rows[rows[:, 5] == (labels.index(label) if label in labels else -1)]
        return match(own[:, :4], own[:, 4], image.objects(label), image.ignored_boxes(label))

    shown = sorted({str(label) for image in images for label in image.labels})
    return [[judge(*pair, label) for pair in zip(found, images, strict=True)] for label in shown]


def fitted_matches(found: list[np.ndarray], images: list[LabelledImage], people: bool) -> list[Matches]:
    """With the one resize and vertical shift of all boxes that suits the set's way of drawing them."""
    grid = itertools.product((1.0,) if people else RESIZES, RESIZES, SHIFTS)
    sample = slice(None, None, len(images) // FITTED_IMAGES + 1)
    best = max(
        grid,
        key=lambda tried: Curve(matches_of(found[sample], images[sample], people, tried)).average_precision(),
    )
    return matches_of(found, images, people, best)


def calibration_error(matches: list[Matches]) -> float:
    """Expected calibration error over detections above 0.1, in bins of 0.1."""
    scores, hits = np.concatenate([m.scores for m in matches]), np.concatenate([m.hits for m in matches])
    scores, hits = scores[scores > 0.1], hits[scores > 0.1]
    gaps = np.bincount(np.minimum(scores * 10, 9).astype(int), scores - hits)
    return float(np.abs(gaps).sum() / len(scores))
