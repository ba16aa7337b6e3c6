"""YOLOX-nano supplies the classes that a photo's own set does not label.

python -m training.learned_map.object_teacher RAW WORK
"""

import dataclasses
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np

from detector.base.cores import in_parallel, use_cores
from detector.scanning import boxes as geometry
from training.learned_map.face_teacher import POSSIBLE, SURE, session_for_any_size, teacher_cells
from training.learned_map.photos import (
    BOX,
    CLASS,
    CROWD,
    FACE,
    IGNORED,
    LABELLED,
    NAMES,
    PERSON,
    WITH_OWN_FACES,
    Photo,
    object_rows,
)
from training.learned_map.store import Store

SIDES = 416, 576
"""It sees a photo with its longer side between these."""

FACELESS_PERSON = 110
"""In a person smaller than this, a face may be too small for the face teacher."""

MOST_BODIES = 12
ANIMALS = [*range(NAMES.index("bird"), NAMES.index("giraffe") + 1), NAMES.index("teddy bear")]


def teach(store: Store, teacher: Path) -> np.ndarray:
    """A row for each box that the teacher sees: the box, its class, its score and its photo's index."""
    session = session_for_any_size(teacher)

    def look(index: int) -> np.ndarray:
        image = store.image(store.photos[index])
        zoom = np.clip(max(image.shape), *SIDES) / max(image.shape)
        small = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        filling = [(0, -small.shape[0] % 32), (0, -small.shape[1] % 32), (0, 0)]
        blob = cv2.dnn.blobFromImage(np.pad(small, filling, constant_values=114), swapRB=True)
        rows = session.run(None, {"images": blob})[0][0]
        likely, classes = np.nonzero(rows[:, 4:5] * rows[:, 5:] > POSSIBLE)
        scores, cells = rows[likely, 4] * rows[likely, 5 + classes], teacher_cells(*blob.shape[2:])[likely]
        boxes = geometry.around(rows[likely, :2] + cells[:, :2], np.exp(rows[likely, 2:4])) * cells[:, 2:]
        sized = np.hstack([boxes[:, :2], geometry.sizes(boxes)])
        kept = np.array(
            cv2.dnn.NMSBoxesBatched(sized.tolist(), scores.tolist(), classes.tolist(), 0, 0.5), int
        )
        boxes = geometry.clip(boxes / zoom, *image.shape[1::-1])
        return np.column_stack([boxes, classes, scores, np.full(len(scores), index)])[kept]

    lacking = [index for index, photo in enumerate(store.photos) if not photo.source.startswith("coco")]
    return np.vstack(list(in_parallel(look, lacking))).astype(np.float32)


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
    if photo.source == "pets":  # the face teacher takes some animals for people too
        given = object_rows(given[:, BOX] if PERSON in rows[:, CLASS] else [], FACE, ignored=True)
    same = (geometry.iou(rows[:, BOX], given[:, BOX]) > 0.3) & (rows[:, CLASS, None] == given[:, CLASS])
    rows = rows[~same.any(1)]
    is_labelled = np.isin(rows[:, CLASS], LABELLED.get(photo.source, []))
    taught = object_rows(rows[:, BOX], rows[:, CLASS], is_labelled | (rows[:, 5] < SURE))
    objects = np.vstack([given, taught[~is_labelled | (rows[:, 5] >= SURE)]])
    return objects if photo.source in WITH_OWN_FACES else _without_animals_faces(objects)


def _without_animals_faces(objects: np.ndarray) -> np.ndarray:
    inside = geometry.covered(objects[:, BOX], objects[:, BOX]) > 0.8
    in_animal, in_person = (
        (inside & np.isin(objects[:, CLASS], kinds)).any(1) for kinds in (ANIMALS, PERSON)
    )
    return objects[(objects[:, CLASS] != FACE) | in_person | ~in_animal]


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


def main(raw: Path, work: Path) -> None:
    teacher = shutil.copyfile(raw / "teachers/yolox_nano.onnx", work / "teacher.onnx")  # training asks it too
    np.save(work / "taught.npy", teach(Store(work), teacher))


if __name__ == "__main__":
    with use_cores(None):
        main(*map(Path, sys.argv[1:]))
