"""A 100-megapixel photo, and 50,000 objects in one image: python -m benchmarks.huge_images"""

import json
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.command import SAMPLES, head, measure, warm_up
from training import pages

HEADS_ACROSS = 224
HEAD_CELL = 36


def hundred_megapixels(folder: Path) -> None:
    """A mosaic of the sample photos, stored sideways as a camera would."""
    photos = [Image.open(path).convert("RGB").resize((1000, 1000)) for path in sorted(SAMPLES.glob("*.jpg"))]
    mosaic = Image.new("RGB", (10_000, 10_000))
    for number in range(100):
        photo = photos[number % len(photos)].transpose(Image.Transpose.ROTATE_90)
        mosaic.paste(photo, (number % 10 * 1000, number // 10 * 1000))
    exif = Image.Exif()
    exif[0x0112] = 6
    mosaic.save(folder / "mosaic.jpg", quality=90, exif=exif)
    for options in ([], ["--min-size", 200]):
        cost = measure(folder / "mosaic.jpg", "--out", folder / "found.jsonl", *options)
        print("10,000×10,000", *options, f": {cost}, {len(_boxes(folder))} faces", flush=True)


def crowd(folder: Path) -> None:
    grid = np.tile(np.asarray(head(HEAD_CELL)), (HEADS_ACROSS, HEADS_ACROSS, 1))
    Image.fromarray(grid).save(folder / "crowd.jpg", quality=95)
    cost = measure(folder / "crowd.jpg", "--out", folder / "found.jsonl")
    boxes = _boxes(folder)
    cells = np.unique((boxes[:, :2] + boxes[:, 2:] / 2) // HEAD_CELL, axis=0)
    side = HEADS_ACROSS * HEAD_CELL
    print(f"{side:,}×{side:,} with {HEADS_ACROSS**2:,} heads: {cost}, {len(cells):,} found")
    print(f"{len(boxes) - len(cells):,} further boxes")


def _boxes(folder: Path) -> np.ndarray:
    detections = json.loads((folder / "found.jsonl").read_text())["detections"]
    return np.array([found["box"] for found in detections]).reshape(-1, 4)


if __name__ == "__main__":
    with pages.recording("docs/archives.md", "benchmarks.huge_images"):
        warm_up()
        with tempfile.TemporaryDirectory() as name:
            hundred_megapixels(Path(name))
            crowd(Path(name))
