"""What is reported for one image, page or frame."""

from dataclasses import dataclass, field
from typing import NamedTuple

from detector.scanning.detections import Detections


class Found(NamedTuple):
    """One detection, rounded as it is written. The box is left, top, width and height."""

    label: str
    score: float
    box: tuple[float, float, float, float]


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


def rounded(detections: Detections) -> list[Found]:
    """Boxes to a hundredth of a pixel, and scores to six digits, which keeps their order."""
    found = []
    rows = zip(detections.labels.tolist(), detections.scores.tolist(), detections.xyxy.tolist(), strict=True)
    for label, score, (left, top, right, bottom) in rows:
        (x, width), (y, height) = _span(left, right), _span(top, bottom)
        found.append(Found(str(label), float(f"{score:.6g}"), (x, y, width, height)))
    return found


def _span(start: float, stop: float) -> tuple[float, float]:
    """A start and a length whose sum, in floating point, does not pass the image's edge."""
    start, stop = round(float(start), 2), round(float(stop), 2)
    length = round(stop - start, 2)
    return start, round(length - 0.01, 2) if stop.is_integer() and start + length > stop else length
