"""The outcome of an evaluation: the verdicts on each image, and the figures that follow from them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from detector.evaluation.curves import Curve
from detector.evaluation.matching import Matches, match
from detector.io.dataset import LabelledImage
from detector.scanning.detections import Detections

_COCO_OVERLAPS = np.linspace(0.5, 0.95, 10)


def threshold_text(threshold: float) -> str:
    """With two decimals, or more near 0 and 1, so that 0.997 does not read as 1.00."""
    if 0.01 <= threshold <= 0.99:
        return f"{threshold:.2f}"
    return np.format_float_positional(threshold, precision=8, min_digits=2)


@dataclass(frozen=True, eq=False)
class ClassResult:
    """One class on all images.

    Attributes:
        label: its name in the data set.
        threshold: the score at which precision, recall, counts and mistakes are taken.
        found: for each image, every candidate of this class.
    """

    label: str
    threshold: float
    images: list[LabelledImage]
    found: list[Detections]

    @cached_property
    def matches(self) -> list[Matches]:
        return self._match(0.5)

    @cached_property
    def curve(self) -> Curve:
        return Curve(self.matches)

    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        """For each image, the numbers of objects and of detections, without those on ignore boxes."""
        found = [np.count_nonzero((each.scores >= self.threshold) & ~each.excused) for each in self.matches]
        return np.array([each.objects for each in self.matches]), np.array(found)

    @cached_property
    def figures(self) -> dict[str, Any]:
        curve = self.curve
        right, wrong = curve.counts_at(self.threshold)
        precision, recall = curve.precision_recall_at(self.threshold)
        true_counts, found_counts = self.counts()
        coco = [Curve(self._match(overlap)).coco_average_precision() for overlap in _COCO_OVERLAPS]
        return {
            "objects": curve.objects,
            "ap": curve.average_precision(),
            "coco_ap50": coco[0],
            "coco_ap": float(np.mean(coco)),
            "log_average_miss_rate": curve.log_average_miss_rate(),
            "recall_at_equal_error": curve.recall_at_equal_error(),
            "max_recall": float(curve.recall.max(initial=0)),
            "best_threshold": curve.best_threshold(),
            "threshold": self.threshold,
            "precision": precision,
            "recall": recall,
            "misses": curve.objects - right,
            "false_alarms": wrong,
            "count_error": float(np.abs(found_counts - true_counts).mean()),
            "count_bias": float((found_counts - true_counts).mean()),
        }

    def _match(self, min_iou: float) -> list[Matches]:
        return [
            match(
                found.xyxy,
                found.scores,
                image.objects(self.label),
                image.ignored_boxes(self.label, difficult=False),
                min_iou,
                image.ignored_boxes(self.label, difficult=True),
            )
            for image, found in zip(self.images, self.found, strict=True)
        ]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` returns.

    Attributes:
        notes: what bears on the figures, such as classes or images that were left out.
        problems: what was mended or skipped in the labels.
    """

    results: list[ClassResult]
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def classes(self) -> dict[str, dict[str, Any]]:
        """Each class's figures."""
        return {result.label: result.figures for result in self.results}

    @property
    def ap(self) -> float:
        """The mean over the classes of the average precision at IoU 0.5."""
        return float(np.mean([result.curve.average_precision() for result in self.results]))

    @property
    def images(self) -> int:
        return len(self.results[0].images)

    def metrics(self) -> dict[str, Any]:
        """The figures, as JSON values."""
        return {
            "images": self.images,
            "ap": self.ap,
            "classes": self.classes,
            "notes": self.notes,
            "problems": self.problems,
        }

    def __repr__(self) -> str:
        classes = ", ".join(
            f"{result.label} {result.curve.average_precision():.3f}" for result in self.results
        )
        return f"<Evaluation on {self.images} images: AP {self.ap:.3f} ({classes})>"
