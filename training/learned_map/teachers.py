"""Public detectors that supply the labels which a photo's own set lacks."""

from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime

from training.learned_map.photos import FACE, IGNORED, LANDMARKS, PERSON, object_rows

STRIDES = (8, 16, 32)
SURE, POSSIBLE = 0.5, 0.25
"""A teacher's box is a label from the first score up, and a region to ignore from the second."""


def _session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def _cells(height: int, width: int) -> np.ndarray:
    """A row of column, row and stride for each cell of the three levels."""
    grids = [
        (np.indices((height // stride, width // stride))[::-1].reshape(2, -1).T, stride) for stride in STRIDES
    ]
    return np.vstack([np.column_stack([grid, np.full(len(grid), stride)]) for grid, stride in grids])


def _labels(
    boxes: np.ndarray, scores: np.ndarray, label: int, overlap: float
) -> tuple[np.ndarray, np.ndarray]:
    """The objects that survive suppression, and their indices."""
    likely = np.flatnonzero(scores > POSSIBLE)
    sized = np.hstack([boxes[likely, :2], boxes[likely, 2:] - boxes[likely, :2]])
    kept = likely[np.array(cv2.dnn.NMSBoxes(sized.tolist(), scores[likely].tolist(), 0, overlap), int)]
    return object_rows(boxes[kept], label, scores[kept] < SURE), kept


class FaceTeacher:
    """SCRFD 2.5G, which gives boxes as WIDER draws them, and five landmarks."""

    def __init__(self, path: Path) -> None:
        model = onnx.load(path)
        for dimension, name in zip(model.graph.input[0].type.tensor_type.shape.dim[2:], "hw", strict=True):
            dimension.dim_param = name
        del model.graph.value_info[:]
        self.session = _session(model)

    def __call__(self, image: np.ndarray, zoom: float) -> np.ndarray:
        small = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        padded = np.pad(small, [(0, -small.shape[0] % 32), (0, -small.shape[1] % 32), (0, 0)])
        outputs = self.session.run(
            None, {"images": cv2.dnn.blobFromImage(padded, 1 / 128, mean=(127.5,) * 3)}
        )
        scores, sides, points = (np.concatenate(outputs[i : i + 3], 1)[0] for i in (0, 3, 6))
        cells = _cells(*padded.shape[:2]).repeat(2, 0)
        places, strides = cells[:, :2], cells[:, 2:] / zoom
        boxes = np.hstack([places - sides[:, :2], places + sides[:, 2:]]) * strides
        faces, kept = _labels(boxes, scores[:, 0], FACE, 0.35)
        faces[:, LANDMARKS] = (np.tile(places[kept], 5) + points[kept]) * strides[kept]
        faces[faces[:, IGNORED] == 1, LANDMARKS] = np.nan
        return faces


class PersonTeacher:
    """The person class of YOLOX-nano."""

    SIDE = 416

    def __init__(self, path: Path) -> None:
        self.session, self.cells = _session(onnx.load(path)), _cells(self.SIDE, self.SIDE)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        zoom = self.SIDE / max(image.shape[:2])
        small = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)[..., ::-1]
        padding = [(0, self.SIDE - small.shape[0]), (0, self.SIDE - small.shape[1]), (0, 0)]
        blob = cv2.dnn.blobFromImage(np.pad(small, padding, constant_values=114))
        rows = self.session.run(None, {self.session.get_inputs()[0].name: blob})[0][0]
        centres, halves = rows[:, :2] + self.cells[:, :2], np.exp(rows[:, 2:4]) / 2
        boxes = np.hstack([centres - halves, centres + halves]) * self.cells[:, 2:] / zoom
        return _labels(boxes, rows[:, 4] * rows[:, 5], PERSON, 0.55)[0]
