"""Writing a data set as COCO."""

import io
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from detector.io.atomic import write_atomically
from detector.io.dataset import Dataset, LabelledImage
from detector.io.images import ImageSource
from detector.io.labels.frames import upright_size
from detector.io.labels.paths import absolute, coco_names, relative_name


def write_coco(dataset: Dataset, path: Path, description: str = "") -> None:
    """Images that are not files go into `NAME-images/` beside it."""
    images = [*dataset.images, *_crops_as_images(dataset)]
    names = sorted({str(label) for image in images for label in image.labels})
    categories = {name: number for number, name in enumerate(names, 1)}
    listed: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, image in enumerate(images, 1):
        width, height = image.size or upright_size(image.source)
        record = {
            "id": number,
            **_names(image, number, path),
            "width": width,
            "height": height,
        }
        marks = {"background": image.background, "crop": number > len(dataset.images)}
        listed.append(
            record | {key: True for key in marks if marks[key]} | ({"done": False} if image.partial else {})
        )
        difficult = np.zeros_like(image.ignored) if image.difficult is None else image.difficult
        for (left, top, right, bottom), label, ignored, is_difficult in zip(
            image.xyxy.tolist(), image.labels, image.ignored, difficult, strict=True
        ):
            box = [round(value, 4) for value in (left, top, right - left, bottom - top)]
            annotations.append(
                {
                    "id": len(annotations) + 1,  # pycocotools takes an id of 0 for no match
                    "image_id": number,
                    "category_id": categories[label],
                    "bbox": box,
                    "area": round(box[2] * box[3], 4),
                    "iscrowd": int(ignored),
                }
                | ({"difficult": True} if ignored and is_difficult else {})
            )
    document = {
        "info": {"description": description} if description else {},
        "images": listed,
        "annotations": annotations,
        "categories": [{"id": number, "name": name} for name, number in categories.items()],
    }
    write_atomically(path, json.dumps(document).encode() + b"\n")


def _crops_as_images(dataset: Dataset) -> list[LabelledImage]:
    def filled(crop: ImageSource, label: str) -> LabelledImage:
        box = np.array([[0, 0, *upright_size(crop)]], float)
        return LabelledImage(crop, "", box, np.array([label]), np.zeros(1, bool))

    positives = [filled(crop, label) for label, crops in dataset.crops.items() for crop in crops]
    return positives + [LabelledImage(crop, "") for crop in dataset.negative_crops]


def _names(image: LabelledImage, number: int, label_file: Path) -> dict[str, str]:
    if isinstance(image.source, str | os.PathLike):
        path = Path(image.source)
    else:
        path = label_file.with_name(f"{label_file.stem}-images") / f"{number:06}.png"
        encoded = io.BytesIO()
        Image.fromarray(image.read()).save(encoded, "png")
        write_atomically(path, encoded.getvalue())
    name = relative_name(absolute(path), label_file.parent)
    # Other programs follow `..` from where a linked folder really is.
    name = relative_name(absolute(path), label_file.parent.resolve()) if name.startswith("../") else name
    return coco_names(name, path)
