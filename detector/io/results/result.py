"""What is reported for one image, page or frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from detector.scanning.detections import LANDMARKS, Detections

LANDMARK_NAMES = ("right_eye", "left_eye", "nose", "right_mouth", "left_mouth")
"""Right and left are the person's own, so in an upright face the right eye is the one further left."""


class Found(NamedTuple):
    """One detection, rounded as it is written. The box is left, top, width and height."""

    label: str
    score: float
    box: tuple[float, float, float, float]
    track: int | None = None
    landmarks: tuple[tuple[float, float], ...] | None = None


@dataclass(frozen=True)
class Result:
    """The detections, or the error.

    Attributes:
        image: the file's path, as reached from the argument given.
        frame: the number of the frame or page, from 0, in a file that has several.
        time: seconds from the start of a video.
    """

    image: str
    frame: int | None = None
    time: float | None = None
    width: int = 0
    height: int = 0
    found: list[Found] = field(default_factory=list)
    error: str | None = None


Sink = Callable[[Result], None]
"""Takes each result of a run, in order."""


@dataclass(frozen=True)
class Contents:
    """What a run's results may hold, which some formats must know before the first."""

    labels: Sequence[str]
    has_frames: bool = False
    has_tracks: bool = False
    has_landmarks: bool = False


def rounded(detections: Detections) -> list[Found]:
    """Boxes to a hundredth of a pixel, and scores to six digits, which keeps their order."""
    found = []
    rows = zip(detections.labels.tolist(), detections.scores.tolist(), detections.xyxy.tolist(), strict=True)
    for index, (label, score, (left, top, right, bottom)) in enumerate(rows):
        (x, width), (y, height) = _span(left, right), _span(top, bottom)
        track = landmarks = None
        if detections.tracks is not None and detections.tracks[index] >= 0:
            track = int(detections.tracks[index])
        if detections.landmarks is not None and np.isfinite(detections.landmarks[index]).all():
            landmarks = tuple((round(x, 2), round(y, 2)) for x, y in detections.landmarks[index].tolist())
        found.append(Found(str(label), float(f"{score:.6g}"), (x, y, width, height), track, landmarks))
    return found


def as_detections(found: Sequence[Found]) -> Detections:
    """The reverse of `rounded`, with the best first."""
    boxes = np.array([each.box for each in found], float).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    tracks = landmarks = None
    if any(each.track is not None for each in found):
        tracks = np.array([-1 if each.track is None else each.track for each in found])
    if any(each.landmarks for each in found):
        landmarks = np.array([each.landmarks or np.full((LANDMARKS, 2), np.nan) for each in found])
    scores, labels = np.array([each.score for each in found]), np.array([each.label for each in found], str)
    return Detections.merge([Detections(boxes, scores, labels, landmarks, tracks)])


def _span(start: float, stop: float) -> tuple[float, float]:
    """A start and a length whose sum, in floating point, does not pass the image's edge."""
    start, stop = round(float(start), 2), round(float(stop), 2)
    length = round(stop - start, 2)
    return start, round(length - 0.01, 2) if stop.is_integer() and start + length > stop else length
