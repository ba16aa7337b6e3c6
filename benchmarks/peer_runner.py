"""Runs one peer for benchmarks.peers, in a Python that need not have this project.

Arguments: the peer's name, the least object height, a network's ONNX file. Standard input lists image
paths. Standard output gets one JSON object: the mean milliseconds, and rows of box edges, score and
COCO's class number.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import cv2 as opencv
import numpy as np

cv2: Any = opencv  # the type checker knows OpenCV 5, which has no cascades and no HOG
Finder = Callable[[np.ndarray], np.ndarray]


def _rows(xywh: Any, scores: Any, zoom: float = 1.0, kinds: Any = 0) -> np.ndarray:
    boxes = np.array(xywh, float).reshape(-1, 4) / zoom
    kinds = np.broadcast_to(kinds, len(boxes))
    return np.column_stack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:], np.ravel(scores), kinds])


def _zoomed(image: np.ndarray, zoom: float) -> np.ndarray:
    return image if zoom == 1 else cv2.resize(image, None, fx=zoom, fy=zoom)


def haar(least: int, _: str) -> Finder:
    """The most accurate of the frontal cascades. A face's score is its number of neighbours."""
    cascade = cv2.CascadeClassifier(f"{cv2.data.haarcascades}haarcascade_frontalface_alt2.xml")
    settings = {"scaleFactor": 1.1, "minNeighbors": 1, "minSize": (least, least)}
    return lambda bgr: _rows(*cascade.detectMultiScale2(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), **settings))


def hog(least: int, _: str) -> Finder:
    """Its 64×128 window holds a person 96 pixels tall. Plain suppression beats its own grouping."""
    people, zoom = cv2.HOGDescriptor(), 96 / least
    people.setSVMDetector(people.getDefaultPeopleDetector())
    settings = {
        "hitThreshold": -0.5,
        "winStride": (8, 8),
        "padding": (16, 16),
        "scale": 1.05,
        "groupThreshold": 0,
    }

    def find(bgr: np.ndarray) -> np.ndarray:
        image = _zoomed(bgr, zoom)
        fits = image.shape[0] >= 128 and image.shape[1] >= 64
        windows, margins = people.detectMultiScale(image, **settings) if fits else ((), ())
        windows, scores = np.array(windows, float).reshape(-1, 4), np.ravel(margins) + 1
        bodies = np.hstack([windows[:, :2] + windows[:, 2:] * (0.19, 0.125), windows[:, 2:] * (0.62, 0.75)])
        kept = np.array(cv2.dnn.NMSBoxes(bodies.tolist(), scores.tolist(), 0, 0.25), int).ravel()
        return _rows(bodies[kept], scores[kept], zoom)

    return find


def dlib_hog(least: int, _: str) -> Finder:
    """Its window is 80 pixels, so the image is enlarged until the smallest face fills that."""
    import dlib

    faces, zoom = dlib.get_frontal_face_detector(), 80 / least

    def find(bgr: np.ndarray) -> np.ndarray:
        rectangles, scores, _ = faces.run(_zoomed(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), zoom), 0, -0.7)
        return _rows([(r.left(), r.top(), r.width(), r.height()) for r in rectangles], scores, zoom)

    return find


def yunet(_: int, weights: str) -> Finder:
    network = cv2.FaceDetectorYN.create(weights, "", (320, 320), score_threshold=0.1)

    def find(bgr: np.ndarray) -> np.ndarray:
        network.setInputSize((bgr.shape[1], bgr.shape[0]))
        faces = network.detect(bgr)[1]
        return _rows((), ()) if faces is None else _rows(faces[:, :4], faces[:, 14])

    return find


def _network(weights: str, threads: int = 1) -> Callable[[np.ndarray], np.ndarray]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(weights, options)
    name = session.get_inputs()[0].name
    return lambda planes: session.run(None, {name: planes})[0][0]


def _suppressed(
    centres: np.ndarray, sizes: np.ndarray, scores: np.ndarray, overlap: float, kinds: Any = 0
) -> np.ndarray:
    boxes, kinds = np.hstack([centres - sizes / 2, sizes]), np.broadcast_to(kinds, len(scores))
    kept = cv2.dnn.NMSBoxesBatched(boxes.tolist(), scores.tolist(), kinds.tolist(), 0, overlap)
    return _rows(boxes, scores, kinds=kinds)[np.array(kept, int).ravel()]


def fastestdet(_: int, weights: str) -> Finder:
    """Its people, on the image squeezed to 352×352. A cell has an objectness, a box, and then the classes."""
    run = _network(weights)

    def find(bgr: np.ndarray) -> np.ndarray:
        grid = run(cv2.dnn.blobFromImage(cv2.resize(bgr, (352, 352), interpolation=cv2.INTER_AREA), 1 / 255))
        scores = grid[0] ** 0.6 * grid[5] ** 0.4
        likely, extent = scores > 0.02, np.array(bgr.shape[1::-1])
        cells = grid[:5, likely].T
        centres = (np.argwhere(likely)[:, ::-1] + np.tanh(cells[:, 1:3])) / len(scores)
        return _suppressed(centres * extent, extent / (1 + np.exp(-cells[:, 3:])), scores[likely], 0.45)

    return find


def yolox_nano(_: int, weights: str, classes: int = 1, threads: int = 1) -> Finder:
    """Its first so many classes, of which people come first, on the image fitted into 416×416."""
    run, strides = _network(weights, threads), (8, 16, 32)
    places = np.vstack([np.indices((416 // s, 416 // s))[::-1].reshape(2, -1).T for s in strides])
    steps = np.repeat(strides, [(416 // s) ** 2 for s in strides])[:, None]

    def find(bgr: np.ndarray) -> np.ndarray:
        zoom = 416 / max(bgr.shape[:2])
        small = _zoomed(bgr, zoom)
        filling = (0, 416 - small.shape[0], 0, 416 - small.shape[1])
        cells = run(
            cv2.dnn.blobFromImage(cv2.copyMakeBorder(small, *filling, cv2.BORDER_CONSTANT, value=(114,) * 3))
        )
        scores = cells[:, 4:5] * cells[:, 5 : 5 + classes]
        likely, kinds = np.nonzero(scores > 0.01)
        unit = steps[likely] / zoom
        return _suppressed(
            (cells[likely, :2] + places[likely]) * unit,
            np.exp(cells[likely, 2:4]) * unit,
            scores[likely, kinds],
            0.5,
            kinds,
        )

    return find


PEERS: dict[str, Callable[[int, str], Finder]] = {
    "OpenCV Haar": haar,
    "OpenCV HOG": hog,
    "dlib": dlib_hog,
    "YuNet": yunet,
    "FastestDet": fastestdet,
    "YOLOX-nano": yolox_nano,
    "YOLOX-nano, 80 classes": partial(yolox_nano, classes=80),
}


def main() -> None:
    cv2.setNumThreads(1)
    find, paths = PEERS[sys.argv[1]](int(sys.argv[2]), sys.argv[3]), sys.stdin.read().splitlines()
    find(cv2.imread(paths[0]))
    found, seconds = [], 0.0
    for path in paths:
        image, start = cv2.imread(path), time.perf_counter()
        rows = find(image)
        seconds += time.perf_counter() - start
        found.append(rows.tolist())
    json.dump({"ms": 1000 * seconds / len(paths), "found": found}, sys.stdout)


if __name__ == "__main__":
    main()
