"""Scenes of coloured squares, and a stand-in model that finds them exactly, for tests of input and output.

Run as a script, it is the command line with that model.
"""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from detector.cli import detect_plan, main
from detector.scanning.detections import Detections

ENVIRONMENT = os.environ | {
    "OPENBLAS_NUM_THREADS": "1",  # as the command sets it, when it is the first to import numpy
    "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), str(Path(__file__).parents[1]), *sys.path]),
}
cv2.setNumThreads(1)  # with threads about, workers would be spawned and never forked
FACE = np.array([[0.25, 0.25], [0.75, 0.25], [0.5, 0.5], [0.25, 0.75], [0.75, 0.75]])


class SquareFinder:
    """Finds patches of red and green. The score is their brightness. Its name lists its two classes.

    Under the name "landmarks", it gives the red ones five.
    """

    def __init__(self, name="face"):
        self.labels = tuple(name.split("|")) if "|" in name else ("red", "green")
        self.thresholds = dict.fromkeys(self.labels, 0.5)
        self.fingerprint, self.training = name, {}

    def __setstate__(self, state):
        self.__dict__.update(state)
        if log := os.environ.get("SQUARES_ARRIVALS"):
            with Path(log).open("a") as file:
                print(os.getpid(), file=file)

    def finest_scale(self, min_size, size):
        return 16 / min_size

    def detect(
        self,
        image,
        threshold=None,
        min_size=None,
        max_size=None,
        exhaustive=False,
        *,
        labels=None,
        turns=False,
    ):
        self.last_turns = turns
        if isinstance(threshold, int | float):
            threshold = dict.fromkeys(self.labels, threshold)
        least = self.thresholds | (threshold or {})
        time.sleep(float(os.environ.get("SQUARES_DELAY", 0)))
        self.last_shape = image.shape
        parts = []
        for channel, label in enumerate(self.labels):
            mask = image[:, :, channel].astype(int) - image[:, :, 1 - channel] > 50
            for x, y, w, h, _ in cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:]:
                score = image[y + h // 2, x + w // 2, channel] / 255
                is_sure = score >= least[label] and label in (labels or self.labels)
                if is_sure and (min_size or 4) <= h <= (max_size or h):
                    box = np.array([[x, y, x + w, y + h]], float)
                    parts.append(Detections(box, np.array([score]), np.array([label])))
        found = Detections.merge(parts)
        if self.fingerprint != "landmarks":
            return found
        landmarks = found.xyxy[:, None, :2] + FACE * (found.xyxy[:, None, 2:] - found.xyxy[:, None, :2])
        return replace(found, landmarks=np.where(found.labels[:, None, None] == "red", landmarks, np.nan))


def scene(red=(), green=(), size=(96, 64), brightness=255):
    """Squares given as (x, y, side), on dark grey."""
    pixels = np.full((size[1], size[0], 3), 20, np.uint8)
    for channel, places in enumerate((red, green)):
        for x, y, side in places:
            pixels[y : y + side, x : x + side, channel] = brightness
    return pixels


def save(path, pixels=None, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(scene([(8, 8, 16)]) if pixels is None else pixels).save(path, **options)
    return path


def save_pages(path, count):
    pages = [Image.fromarray(scene([(4 * page, 8, 16)])) for page in range(count)]
    pages[0].save(path, save_all=True, append_images=pages[1:])


def save_video(path, count, rate=10):
    """A red square that moves two pixels a frame."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    codec = cv2.VideoWriter.fourcc(*("MJPG" if str(path).endswith(".avi") else "mp4v"))
    writer = cv2.VideoWriter(str(path), codec, rate, (96, 64))
    for frame in range(count):
        writer.write(scene([(2 * frame, 8, 16)])[:, :, ::-1].copy())
    writer.release()


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def start(*arguments, delay=0.0, **options):
    """The same, as a process of its own."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    command = [sys.executable, "-m", "squares", "detect", *map(str, arguments)]
    return subprocess.Popen(command, env=ENVIRONMENT | {"SQUARES_DELAY": str(delay)}, **options)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def visible(folder):
    """The names of the files in a folder, without the hidden ones."""
    return sorted(path.name for path in Path(folder).iterdir() if not path.name.startswith("."))


def line_count(path):
    return Path(path).read_bytes().count(b"\n") if Path(path).exists() else 0


if __name__ == "__main__":
    import squares  # under this name, so that a cluster's workers can import the model

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    detect_plan.load = squares.SquareFinder
    main()
