"""The outcome of an evaluation: the verdicts on each image, and the figures that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from detector.evaluation.curves import Curve
from detector.evaluation.goals import Choice
from detector.evaluation.matching import Matches, match
from detector.io.dataset import LabelledImage
from detector.scanning.detections import Detections

_COCO_OVERLAPS = np.linspace(0.5, 0.95, 10)


def threshold_text(threshold: float) -> str:
    """With two decimals or more, so that 0.997 does not read as 1.00."""
    return np.format_float_positional(threshold, precision=12, min_digits=2)


@dataclass(frozen=True, eq=False)
class ClassResult:
    """One class on all images.

    Attributes:
        label: its name in the data set.
        threshold: the score at which precision, recall, counts and mistakes are taken.
        found: for each image, every candidate of this class.
        reported: for each image, the detections of all classes at their thresholds, under the data's names.
        choice: how the threshold was chosen, if that was for a wanted recall or precision.
    """

    label: str
    threshold: float
    images: list[LabelledImage]
    found: list[Detections]
    reported: Sequence[Detections] = ()
    choice: Choice | None = None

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

    def interval_text(self) -> str:
        """Of a threshold that was chosen for a goal."""
        if self.choice is None:
            return ""
        safe, bold = self.choice.safe, threshold_text(self.choice.bold)
        return f"{'none' if safe is None else threshold_text(safe)} (safe) to {bold}"

    def by_image(self) -> dict[str, int]:
        """Whether images have the class at all. One with nothing but ignore boxes counts as neither."""
        has, is_flagged = (count > 0 for count in self.counts())
        lacks = ~has & [not len(image.ignored_boxes(self.label)) for image in self.images]
        groups = {
            "with": has,
            "missed": has & ~is_flagged,
            "without": lacks,
            "false_alarms": lacks & is_flagged,
        }
        return {name: int(np.count_nonzero(group)) for name, group in groups.items()}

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
            "by_image": self.by_image(),
        } | ({"safe_threshold": self.choice.safe, "bold_threshold": self.choice.bold} if self.choice else {})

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
        thresholds: those that meet the wanted recall or precision, by the model's names for the classes.
        is_by_image: each image counts as one object, since the data has no boxes.
        unreadable: the number of images that were left out because they could not be decoded.
    """

    results: list[ClassResult]
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    thresholds: dict[str, float] = field(default_factory=dict)
    is_by_image: bool = False
    unreadable: int = 0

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

    @cached_property
    def confusion(self) -> list[list[int]]:
        """Objects by their class in rows, and by what they were found as in columns. The last is nothing."""
        nothing = len(self.results)
        matrix = np.zeros((nothing + 1, nothing + 1), int)
        for index in range(self.images):
            missed, wrong = [], []  # rows of a box and its class, and for a detection its score
            for kind, result in enumerate(self.results):
                found, matches = result.found[index], result.matches[index]
                is_missed = matches.object_scores() < result.threshold
                matrix[kind, kind] += np.count_nonzero(~is_missed)
                missed += [[*box, kind] for box in result.images[index].objects(result.label)[is_missed]]
                alarms = found[matches.false_alarms & (found.scores >= result.threshold)]
                wrong += [[*box, kind, score] for box, score in zip(alarms.xyxy, alarms.scores, strict=True)]
            objects, boxes = np.reshape(missed, (-1, 5)), np.reshape(wrong, (-1, 6))
            taken = match(boxes[:, :4], boxes[:, 5], objects[:, :4]).taken
            truths = np.append(objects[:, 4], nothing).astype(int)  # so that -1, for no object, is nothing
            np.add.at(matrix, (truths[taken], boxes[:, 4].astype(int)), 1)
            np.add.at(matrix[:, nothing], truths[np.setdiff1d(np.arange(len(objects)), taken)], 1)
        return matrix.tolist()

    def metrics(self) -> dict[str, Any]:
        """The figures, as JSON values."""
        return {
            "images": self.images,
            "ap": self.ap,
            "classes": self.classes,
            "confusion": self.confusion,
            "notes": self.notes,
            "problems": self.problems,
        }

    def __repr__(self) -> str:
        classes = ", ".join(
            f"{result.label} {result.curve.average_precision():.3f}" for result in self.results
        )
        return f"<Evaluation on {self.images} images: AP {self.ap:.3f} ({classes})>"
