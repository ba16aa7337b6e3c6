"""What a data set holds: its classes, and the sizes and shapes of their boxes."""

from typing import Any

import numpy as np

from detector.io.dataset import Dataset
from detector.io.labels.frames import upright_size
from detector.scanning.boxes import sizes


def summarize(dataset: Dataset) -> dict[str, Any]:
    """JSON values. Each spread is the least, the median and the greatest."""
    image_sizes = np.array([image.size or upright_size(image.source) for image in dataset.images]).reshape(
        -1, 2
    )
    labels = {str(label) for image in dataset.images for label in image.labels} | set(dataset.crops)
    return {
        "formats": dataset.origins,
        "images": len(dataset.images),
        "images_without_boxes": sum(not len(image.labels) for image in dataset.images),
        "images_partly_labelled": sum(image.partial for image in dataset.images),
        "image_width": _spread(image_sizes[:, 0]),
        "image_height": _spread(image_sizes[:, 1]),
        "crops": sum(map(len, dataset.crops.values())),
        "negative_crops": len(dataset.negative_crops),
        "classes": {label: _summarize_class(dataset, label) for label in sorted(labels)},
        "problems": dataset.problems,
    }


def _summarize_class(dataset: Dataset, label: str) -> dict[str, Any]:
    boxes = [sizes(image.objects(label)) for image in dataset.images]
    crops = np.array([upright_size(crop) for crop in dataset.crops.get(label, [])]).reshape(-1, 2)
    width, height = np.concatenate([*boxes, crops]).T
    return {
        "objects": len(width),
        "ignored": sum(len(image.ignored_boxes(label)) for image in dataset.images),
        "images": sum(len(each) > 0 for each in boxes) + len(crops),
        "width": _spread(width),
        "height": _spread(height),
        "aspect": _spread(width / height),
    }


def _spread(values: np.ndarray) -> list[float] | None:
    return np.percentile(values, [0, 50, 100]).round(2).tolist() if len(values) else None
