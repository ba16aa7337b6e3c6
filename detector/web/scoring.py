"""A model's figures on the held-out images, by the folder's classes as they are now."""

from collections.abc import Mapping

import numpy as np

from detector.base.progress import Progress
from detector.evaluation.results import ClassResult
from detector.io.dataset import LabelledImage
from detector.model import Detector
from detector.scanning.boxes import iou
from detector.scanning.detections import Detections
from detector.web.class_list import ClassList
from detector.web.history import Scores

_SAME_OBJECT = 0.5


def score(
    model: Detector,
    own: Mapping[str, str | None],
    images: list[LabelledImage],
    classes: ClassList,
    basis: str,
    progress: Progress,
) -> Scores:
    """The model scores 0 for a class that it does not know.

    Args:
        own: for each of the model's labels, the id of its class.
    """
    found = []
    for each in model.detect_many((image.source for image in images), threshold=0):
        found.append(each)
        progress("scoring", len(found), len(images))
    figures: dict[str, dict[str, float | None]] = {}
    for kind, name in classes.names.items():
        labels = [label for label in model.labels if own.get(label) == kind]
        threshold = min((model.thresholds[label] for label in labels), default=1)
        curve = ClassResult(name, threshold, images, [_as_one_class(each, labels) for each in found]).curve
        if curve.objects:
            precision, recall = curve.precision_recall_at(threshold)
            figures[kind] = {
                "objects": curve.objects,
                "ap": curve.average_precision(),
                "precision": precision if labels else None,
                "recall": recall,
            }
    ap = float(np.mean([each["ap"] or 0 for each in figures.values()]))
    return Scores(basis=basis, images=len(images), ap=ap, classes=figures)


def _as_one_class(found: Detections, labels: list[str]) -> Detections:
    """Where classes were merged, an object that the model reports under several of them counts once."""
    found = found[np.isin(found.labels, labels)]
    if len(labels) < 2:
        return found
    repeats = (iou(found.xyxy, found.xyxy) >= _SAME_OBJECT) & (found.labels != found.labels[:, None])
    return found[~np.tril(repeats).any(1)]
