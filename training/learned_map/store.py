"""Decoding the photos once, and completing their labels.

python -m training.learned_map.store RAW DATA WORK
"""

import dataclasses
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import joblib
import numpy as np

from detector.scanning import boxes as geometry
from training.learned_map.photos import (
    BOX,
    CLASS,
    FACE,
    IGNORED,
    LANDMARKS,
    PERSON,
    Photo,
    list_photos,
    object_rows,
)
from training.learned_map.teachers import FaceTeacher, PersonTeacher

STORED_SIDE = 448
STORED_FACE = 32
"""A WIDER photo is stored large enough to keep its median face this high."""

FACELESS_PERSON = 110
"""In a person smaller than this, a face may be too small for the teacher."""


class Store:
    """The prepared photos. Their pixels are one file, mapped into memory."""

    def __init__(self, folder: Path) -> None:
        self._pixels = np.memmap(folder / "pixels.bin", np.uint8, "r")
        self.photos = [
            Photo(
                Path(name), source, np.array(objects, np.float32).reshape(-1, 16), False, tuple(shape), offset
            )
            for name, source, objects, shape, offset in json.loads((folder / "photos.json").read_text())
        ]

    def image(self, photo: Photo) -> np.ndarray:
        height, width = photo.shape
        return np.asarray(self._pixels[photo.offset : photo.offset + height * width * 3]).reshape(
            height, width, 3
        )


def with_unlabelled_bodies(photo: Photo) -> Photo:
    """In crowds many people have no box. Where a face belongs to nobody, its body is ignored."""
    faces, people = (photo.objects[photo.objects[:, CLASS] == label, BOX] for label in (FACE, PERSON))
    in_proportion = geometry.sizes(people)[:, 1] < 14 * geometry.sizes(faces)[:, 1:]
    alone = faces[~((geometry.covered(faces, people) > 0.8) & in_proportion).any(1)]
    bodies = alone + np.tile(geometry.sizes(alone), 2) * (-1, -0.3, 1, 5)
    return dataclasses.replace(photo, objects=np.vstack([photo.objects, object_rows(bodies, PERSON, True)]))


def _best_overlaps(objects: np.ndarray, others: np.ndarray) -> np.ndarray:
    return geometry.iou(objects[:, BOX], others[:, BOX]).max(1, initial=0)


def _complete(photo: Photo, image: np.ndarray, faces_in: FaceTeacher, people_in: PersonTeacher) -> np.ndarray:
    """The photo's objects, with the people, faces and landmarks that the teachers add."""
    objects = photo.objects
    if photo.source in ("wider", "mafa", "inria"):
        people = people_in(image)
        objects = np.vstack(
            [objects, people[_best_overlaps(people, objects[objects[:, CLASS] == PERSON]) < 0.4]]
        )
    people, given = (objects[objects[:, CLASS] == label] for label in (PERSON, FACE))
    if not len(people) + len(given):
        return objects
    faces = faces_in(image, min(1.0, (320 if photo.source == "mafa" else STORED_SIDE) / max(image.shape)))
    if photo.source == "wider":
        if len(faces) and len(given):
            overlaps = geometry.iou(given[:, BOX], faces[:, BOX])
            given[:, LANDMARKS] = np.where(
                overlaps.max(1)[:, None] > 0.5, faces[overlaps.argmax(1), LANDMARKS], np.nan
            )
        return np.vstack([people, given])
    if photo.source == "mafa":
        faces[_best_overlaps(faces, given) > 0.4, IGNORED] = 0
        return np.vstack([people, faces, given[_best_overlaps(given, faces) <= 0.4]])
    has_face = geometry.covered(faces[:, BOX], people[:, BOX]).max(0, initial=0) > 0.8
    unsure = people[~has_face & (geometry.sizes(people[:, BOX]).max(1) < FACELESS_PERSON), BOX]
    return np.vstack([objects, faces, object_rows(unsure, FACE, True)])


def _shrink(photo: Photo) -> np.ndarray:
    """The photo's pixels at the size to store. Its objects are scaled to match."""
    image = cv2.imread(str(photo.path), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    if image is None:
        raise SystemExit(f"Cannot read {photo.path}.")
    zoom = STORED_SIDE / max(image.shape)
    if photo.source == "wider" and len(photo.objects):
        zoom = max(zoom, STORED_FACE / max(float(np.median(geometry.sizes(photo.objects[:, BOX])[:, 1])), 1))
    before = (1, 1) if photo.relative else image.shape[1::-1]
    if zoom < 1:
        image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    photo.objects[:, BOX] *= np.tile(np.divide(image.shape[1::-1], before), 2)
    return image


def main(raw: Path, data: Path, work: Path) -> None:
    cv2.setNumThreads(1)
    teachers = (
        FaceTeacher(raw / "teachers/scrfd_2.5g_kps.onnx"),
        PersonTeacher(raw / "teachers/yolox_nano.onnx"),
    )

    def prepare(photo: Photo) -> tuple[Photo, np.ndarray, np.ndarray]:
        image = _shrink(photo)
        return photo, image, _complete(photo, image, *teachers)

    work.mkdir(parents=True, exist_ok=True)
    index = []
    with (work / "pixels.bin").open("wb") as pixels, ThreadPoolExecutor(joblib.cpu_count()) as pool:
        for photo, image, objects in pool.map(prepare, list_photos(raw, data)):
            index.append([photo.path.name, photo.source, objects.tolist(), image.shape[:2], pixels.tell()])
            pixels.write(image.tobytes())
    (work / "photos.json").write_text(json.dumps(index))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
