"""DETR supplies the classes that a photo's own set does not label. It takes a second a photo without a GPU.

python -m training.learned_map.object_teacher WORK
"""

import dataclasses
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import torch
import transformers

from detector.scanning import boxes as geometry
from training.learned_map.network import IMAGENET_MEAN, IMAGENET_SPREAD
from training.learned_map.photos import (
    BOX,
    CLASS,
    CROWD,
    FACE,
    IGNORED,
    LABELLED,
    NAMES,
    PERSON,
    Photo,
    object_rows,
)  # fmt: skip
from training.learned_map.store import Store

TEACHER = "facebook/detr-resnet-50"
SURE, POSSIBLE = 0.85, 0.45
"""The teacher's box is a label from the first score up, and a region to ignore from the second."""

SHAPES = np.array([(736, 480), (672, 512), (512, 512), (480, 672)])
"""The widths and heights at which it sees photos."""

BATCH = 32
FACELESS_PERSON = 110
"""In a person smaller than this, a face may be too small for the face teacher."""

MOST_BODIES = 12


@torch.no_grad()
def teach(store: Store, teacher: str = TEACHER) -> np.ndarray:
    """A row for each box that the teacher sees: the box, its class, its score and its photo's index."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = transformers.DetrForObjectDetection.from_pretrained(teacher).eval().to(device)
    columns = [model.config.label2id[name] for name in NAMES[:FACE]]
    mean, spread = (torch.tensor(values, device=device) for values in (IMAGENET_MEAN, IMAGENET_SPREAD))

    def resized(index: int) -> tuple[int, tuple[int, ...], np.ndarray]:
        image = store.image(store.photos[index])
        size = image.shape[1::-1]
        shape = SHAPES[np.abs(np.log(SHAPES[:, 0] / SHAPES[:, 1] * size[1] / size[0])).argmin()]
        return index, size, cv2.resize(image, shape.tolist())

    def look(batch: list[tuple[int, tuple[int, ...], np.ndarray]]) -> np.ndarray:
        indices, sizes, images = map(np.array, zip(*batch, strict=True))
        pixels = ((torch.from_numpy(images).to(device) - mean) / spread).permute(0, 3, 1, 2)
        with torch.autocast(device, torch.float16, device == "cuda"):
            found = model(pixels)
        scores, classes = (
            part.cpu().numpy() for part in found.logits.float().softmax(2)[..., columns].max(2)
        )
        image, query = np.nonzero(scores > POSSIBLE)
        boxes = found.pred_boxes.float().cpu().numpy()[image, query]
        boxes = geometry.around(boxes[:, :2], boxes[:, 2:]).clip(0, 1) * np.tile(sizes[image], 2)
        return np.column_stack([boxes, classes[image, query], scores[image, query], indices[image]])

    rows, waiting = [], defaultdict(list)
    with ThreadPoolExecutor() as pool:
        for item in pool.map(resized, range(len(store.photos))):
            waiting[item[2].shape].append(item)
            if len(waiting[item[2].shape]) == BATCH:
                rows.append(look(waiting.pop(item[2].shape)))
    return np.vstack([*rows, *map(look, waiting.values())]).astype(np.float32)


def completed(photos: list[Photo], taught: np.ndarray) -> list[Photo]:
    """The photos with the teacher's objects, and with the regions where unlabelled ones are likely."""
    taught = taught[taught[:, 6].argsort(kind="stable")]
    parts = np.split(taught, np.searchsorted(taught[:, 6], np.arange(1, len(photos))))
    return [
        dataclasses.replace(photo, objects=_with_crowds(photo.source, _with_taught(photo, rows)))
        for photo, rows in zip(photos, parts, strict=True)
    ]


def _with_taught(photo: Photo, rows: np.ndarray) -> np.ndarray:
    given = photo.objects
    same = (geometry.iou(rows[:, BOX], given[:, BOX]) > 0.3) & (rows[:, CLASS, None] == given[:, CLASS])
    rows = rows[~same.any(1)]
    is_labelled = np.isin(rows[:, CLASS], LABELLED.get(photo.source, []))
    taught = object_rows(rows[:, BOX], rows[:, CLASS], is_labelled | (rows[:, 5] < SURE))
    return np.vstack([given, taught[~is_labelled | (rows[:, 5] >= SURE)]])


def _with_crowds(source: str, objects: np.ndarray) -> np.ndarray:
    """A face that belongs to nobody has an unlabelled body, and a small person may have such a face."""
    faces, people = (objects[objects[:, CLASS] == label, BOX] for label in (FACE, PERSON))
    in_proportion = geometry.sizes(people)[:, 1] < 14 * geometry.sizes(faces)[:, 1:]
    belongs = (geometry.covered(faces, people) > 0.8) & in_proportion
    alone = faces[~belongs.any(1)]
    bodies = alone + np.tile(geometry.sizes(alone), 2) * (-1, -0.3, 1, 5)
    if len(bodies) > MOST_BODIES:
        bodies = np.hstack([bodies[:, :2].min(0), bodies[:, 2:].max(0)])[None]
    faceless = people[
        ~belongs.any(0) & (geometry.sizes(people).max(1) < FACELESS_PERSON) & (source != "wider")
    ]
    objects = np.vstack([objects, object_rows(bodies, PERSON, CROWD), object_rows(faceless, FACE, CROWD)])
    return objects[objects[:, IGNORED].argsort(kind="stable")]


if __name__ == "__main__":
    np.save(Path(sys.argv[1]) / "taught.npy", teach(Store(Path(sys.argv[1]))))
