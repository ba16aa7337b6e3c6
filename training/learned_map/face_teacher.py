"""SCRFD 2.5G supplies the faces and landmarks that a photo's own set lacks. It draws boxes as WIDER does."""

from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime

from detector.scanning import boxes as geometry
from training.learned_map.photos import (
    BOX,
    CLASS,
    FACE,
    IGNORED,
    LABELLED,
    LANDMARKS,
    PERSON,
    WITH_OWN_FACES,
    Photo,
    object_rows,
)

SURE, POSSIBLE = 0.5, 0.25
"""The teacher's box is a label from the first score up, and a region to ignore from the second."""

LARGEST_SIDE = 512


def session_for_any_size(path: Path) -> onnxruntime.InferenceSession:
    """The teachers' files name one size of image, though their layers take any."""
    model = onnx.load(path)
    for dimension, name in zip(model.graph.input[0].type.tensor_type.shape.dim[2:], "hw", strict=True):
        dimension.dim_param = name
    del model.graph.value_info[:]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


class FaceTeacher:
    def __init__(self, path: Path) -> None:
        self.session = session_for_any_size(path)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        zoom = min(1, LARGEST_SIDE / max(image.shape))
        small = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        padded = np.pad(small, [(0, -small.shape[0] % 32), (0, -small.shape[1] % 32), (0, 0)])
        blob = cv2.dnn.blobFromImage(padded, 1 / 128, mean=(127.5,) * 3)
        outputs = self.session.run(None, {"images": blob})
        scores, sides, points = (np.concatenate(outputs[i : i + 3], 1)[0] for i in (0, 3, 6))
        likely = np.flatnonzero(scores[:, 0] > POSSIBLE)
        cells = teacher_cells(*padded.shape[:2]).repeat(2, 0)[likely]
        places, strides, scores = cells[:, :2], cells[:, 2:] / zoom, scores[likely, 0]
        boxes = np.hstack([places - sides[likely, :2], places + sides[likely, 2:]]) * strides
        faces = object_rows(boxes, FACE, scores < SURE)
        faces[scores >= SURE, LANDMARKS] = ((np.tile(places, 5) + points[likely]) * strides)[scores >= SURE]
        sized = np.hstack([boxes[:, :2], geometry.sizes(boxes)])
        return faces[np.array(cv2.dnn.NMSBoxes(sized.tolist(), scores.tolist(), 0, 0.35), int)]


def teacher_cells(height: int, width: int) -> np.ndarray:
    """A row of column, row and stride for each cell of a teacher's three levels."""
    return np.array([(x, y, s) for s in (8, 16, 32) for y in range(height // s) for x in range(width // s)])


def with_faces(photo: Photo, image: np.ndarray, teacher: FaceTeacher) -> np.ndarray:
    """The photo's objects, and what the teacher adds."""
    objects = photo.objects
    if PERSON in LABELLED.get(photo.source, ()) and PERSON not in objects[:, CLASS]:
        return objects
    faces = teacher(image)
    if photo.source not in WITH_OWN_FACES:
        return np.vstack([objects, faces])
    overlaps = geometry.iou(objects[:, BOX], faces[:, BOX])
    if photo.source == "mafa":  # its boxes follow another convention, so the teacher redraws them
        faces[overlaps.max(0, initial=0) > 0.4, IGNORED] = 0
        return np.vstack([faces, objects[overlaps.max(1, initial=0) <= 0.4]])
    given, taught = np.nonzero(overlaps > 0.5)
    objects[given, LANDMARKS] = faces[taught, LANDMARKS]
    return objects
