"""Images that are only known to show a class, or none. Each counts as one object that fills it."""

import os
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from detector.base.errors import DetectorError
from detector.io.dataset import UNNAMED, Dataset, LabelledImage
from detector.io.files import find_images
from detector.io.images import ImageSource
from detector.io.labels.frames import upright_size
from detector.scanning.detections import Detections


def images_without(folder: str | os.PathLike[str]) -> list[LabelledImage]:
    if not (paths := find_images(folder)):
        raise DetectorError(f"The folder {folder} holds no images.")
    return [LabelledImage(path, str(path), background=True) for path in paths]


def images_with(data: Dataset, known: Collection[str]) -> list[LabelledImage]:
    """What would be crops in training. Subfolders name classes only if the model knows one of them."""
    are_classes = bool({label.casefold() for label in data.crops} & {label.casefold() for label in known})

    def filled(source: ImageSource, label: str) -> LabelledImage:
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else "an image in memory"
        box, labels = np.array([[0, 0, *upright_size(source)]], float), [label if are_classes else UNNAMED]
        return LabelledImage(source, name, box, np.array(labels), np.zeros(1, bool))

    return [filled(source, label) for label, sources in data.crops.items() for source in sources]


def as_verdicts(found: Detections, pixels: np.ndarray) -> Detections:
    """Each class's best detection, grown to the whole image."""
    best = found[np.sort(np.unique(found.labels, return_index=True)[1])]
    return replace(best, xyxy=np.tile([0.0, 0, pixels.shape[1], pixels.shape[0]], (len(best), 1)))
