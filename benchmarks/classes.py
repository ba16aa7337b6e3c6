"""Train new classes with no option but the label, and score them: python -m benchmarks.classes DATA.

DATA holds a folder for each set, with train/ and test/ in COCO form; data/SOURCES.md names them.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from detector.evaluation.curves import Curve
from detector.evaluation.matching import match
from detector.io.labels.reading import read_dataset
from detector.model import Detector, load

TASKS = {
    "plate": ("plates", "plate"),
    "speedlimit": ("road-signs", "speedlimit"),
    "road-signs": ("road-signs", None),
    "WBC": ("bccd", "WBC"),
    "Platelets": ("bccd", "Platelets"),
    "RBC": ("bccd", "RBC"),
    "card": ("cards", "card"),
    "raccoon": ("raccoon", "raccoon"),
    "dlib-faces": ("dlib-faces", "face"),
    "uiuc-cars": ("uiuc-cars", "car"),
}


def resized_set(labels: Path, label: str | None, images: int | None, copies: int, out: Path) -> Path:
    """A COCO file of a seeded choice of the images that show the class, or of copies of every image."""
    coco = json.loads(labels.read_text())
    wanted = {category["id"] for category in coco["categories"] if label in (None, category["name"])}
    entries = coco["images"]
    if images:
        holders = {a["image_id"] for a in coco["annotations"] if a["category_id"] in wanted}
        entries = [entry for entry in entries if entry["id"] in holders]
        entries = [entries[index] for index in np.random.default_rng(0).permutation(len(entries))[:images]]
    listed, boxes = [], []
    for number, entry in enumerate(entries * copies, 1):
        link = out.parent / f"{number}{Path(entry['file_name']).suffix}"
        link.write_bytes((labels.parent / entry["file_name"]).read_bytes())
        listed.append({**entry, "id": number, "file_name": link.name})
        boxes += [{**a, "image_id": number} for a in coco["annotations"] if a["image_id"] == entry["id"]]
    boxes = [{**box, "id": number} for number, box in enumerate(boxes, 1)]
    out.write_text(json.dumps({**coco, "images": listed, "annotations": boxes}))
    return out


def train(arguments: list[str]) -> dict[str, float]:
    start = time.perf_counter()
    command = [sys.executable, str(Path(__file__).parent.parent / "app.py"), "train", *arguments]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read())
    return {
        "seconds": round(time.perf_counter() - start, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_gb": round(usage.ru_maxrss / 2**20, 2),
    }


def score(model: Detector, labels: Path) -> dict[str, dict[str, float]]:
    images = read_dataset(labels).images
    found = [model.detect(image.read(), threshold=0) for image in images]
    figures = {}
    for label in model.labels:
        own = [detections[detections.labels == label] for detections in found]
        pairs = zip(own, images, strict=True)
        curve = Curve(
            [match(d.xyxy, d.scores, image.objects(label), image.ignored_boxes(label)) for d, image in pairs]
        )
        figures[label] = {
            "ap": round(curve.average_precision(), 3),
            "equal_error": round(curve.recall_at_equal_error(), 3),
        }
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tasks", nargs="*", help=f"any of {', '.join(TASKS)}; by default all")
    parser.add_argument("--images", type=int, nargs="+", default=[None], help="train on so many images")
    parser.add_argument("--copies", type=int, default=1, help="repeat the images, to see how cost grows")
    parser.add_argument("--features")
    parser.add_argument("--jobs")
    parser.add_argument("--keep", type=Path, help="a folder for the models")
    options = parser.parse_args()
    passed_on = [f"--{name}={value}" for name in ("features", "jobs") if (value := getattr(options, name))]
    for task in options.tasks or TASKS:
        name, label = TASKS[task]
        for images in options.images:
            with tempfile.TemporaryDirectory() as scratch:
                source = next(
                    (options.data / name).glob("train.npz"), options.data / name / "train/annotations.json"
                )
                if images or options.copies > 1:
                    source = resized_set(source, label, images, options.copies, Path(scratch) / "labels.json")
                out = (options.keep or Path(scratch)) / f"{task}.safetensors"
                cost = train(
                    [str(source), f"--out={out}", *([f"--label={label}"] if label else []), *passed_on]
                )
                tests = sorted((options.data / name).glob("test*/annotations.json"))
                figures = {test.parent.name: score(load(out), test) for test in tests}
            print(json.dumps({"task": task, "images": images, **cost, **figures}), flush=True)


if __name__ == "__main__":
    main()
