"""Scanning an image in all four quarter turns."""

import dataclasses
from collections.abc import Callable

import numpy as np

from detector.scanning.boxes import iou
from detector.scanning.detections import Detections
from detector.scanning.neighbours import close_pairs

SAME_OBJECT_OVERLAP = 0.3


Scan = Callable[[np.ndarray], Detections]


def scan_turns(image: np.ndarray, upright: Scan, otherwise: Scan) -> Detections:
    """What is found in any turn, in the image's own coordinates. The best turn keeps each object."""
    turns = []
    for quarters in range(4):
        turned = np.ascontiguousarray(np.rot90(image, quarters))
        turns.append(_turned_back((otherwise if quarters else upright)(turned), quarters, *turned.shape[:2]))
    found = turns[0]
    for other in turns[1:]:
        found = _better_of(found, other)
    return found


def _turned_back(found: Detections, quarters: int, height: int, width: int) -> Detections:
    def moved(points: np.ndarray) -> np.ndarray:
        for quarter in range(quarters):
            points = np.stack([(height, width)[quarter % 2] - points[..., 1], points[..., 0]], -1)
        return points

    corners = moved(found.xyxy.reshape(-1, 2, 2))
    landmarks = None if found.landmarks is None else moved(found.landmarks)
    return dataclasses.replace(found, xyxy=np.hstack([corners.min(1), corners.max(1)]), landmarks=landmarks)


def _better_of(first: Detections, second: Detections) -> Detections:
    """Both turns' detections, less those that a likelier one of the other turn overlaps."""
    kept = []
    for own, other in ((first, second), (second, first)):
        beaten = np.zeros(len(own), bool)
        for label in np.unique(own.labels):
            rows, rivals = np.flatnonzero(own.labels == label), other[other.labels == label]
            mine, theirs, _ = close_pairs(own.xyxy[rows], rivals.xyxy, iou, SAME_OBJECT_OVERLAP)
            better = np.greater if own is first else np.greater_equal
            beaten[rows[mine[better(rivals.scores[theirs], own.scores[rows[mine]])]]] = True
        kept.append(own[~beaten])
    return Detections.merge(kept)
