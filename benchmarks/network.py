"""One thread's time for a 640×480 photo: python -m benchmarks.network DATA MODEL...

The photos are the raccoon set's, so give models that `benchmarks.classes raccoon --keep` made.
"""

import argparse
import dataclasses
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

from benchmarks.scoring import detect_all
from detector.io.labels.reading import read_dataset
from detector.model import load


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="+")
    options = parser.parse_args()
    images = [
        dataclasses.replace(image, source=cv2.resize(image.read(), (640, 480)), size=(640, 480))
        for image in read_dataset(options.data / "raccoon/test").images
    ]
    with threadpool_limits(1):
        for model in options.models:
            print(f"{model}: {detect_all(load(model), images, None)[1]:.0f} ms an image")


if __name__ == "__main__":
    main()
