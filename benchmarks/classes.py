"""Train new classes with the defaults, and score them: python -m benchmarks.classes DATA [TASK...].

DATA holds a folder for each set, with train/ and test/ in COCO form; data/SOURCES.md names them.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from detector.base.cores import use_cores
from detector.evaluation.curves import Curve
from detector.evaluation.matching import match
from detector.io.labels.reading import read_dataset
from detector.model import Detector, load
from training import pages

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
    "aquarium": ("aquarium", None),
}
TWENTY = ("raccoon", "cards", "plates", "bccd", "road-signs", "aquarium")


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
    found = list(model.detect_many((image.source for image in images), threshold=0))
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


def detection_milliseconds(model: Detector, labels: Path) -> float:
    """On one thread, with the set's first test images stretched to 640×480. The best of three passes."""
    images = [cv2.resize(image.read(), (640, 480)) for image in read_dataset(labels).images[:15]]
    with use_cores(1), warnings.catch_warnings(action="ignore"):
        passes = timeit.repeat(lambda: [model.detect(image) for image in images], number=1, repeat=3)
    return round(1000 * min(passes) / len(images), 1)


def run(task: str, images: int | None, options: argparse.Namespace) -> dict[str, Any]:
    name, label = (task, None) if options.twenty else TASKS[task]
    folder = options.data / name
    passed_on = [
        f"--{key}={value}" for key in ("features", "map", "jobs") if (value := getattr(options, key))
    ]
    with tempfile.TemporaryDirectory() as scratch:
        source = next(
            folder.glob("train.npz"),
            folder / "train" / ("twenty.json" if options.twenty else "annotations.json"),
        )
        if images or options.copies > 1:
            source = resized_set(source, label, images, options.copies, Path(scratch) / "labels.json")
        out = (options.keep or Path(scratch)) / f"{task}.safetensors"
        cost = train([str(source), f"--out={out}", *([f"--label={label}"] if label else []), *passed_on])
        model = load(out)
    tests = sorted(folder.glob("test*/annotations.json"))
    figures = {test.parent.name: score(model, test) for test in tests}
    mean = round(float(np.mean([own["ap"] for own in figures["test"].values()])), 3)
    speed = {"ms": detection_milliseconds(model, tests[0]), "map": model.describe()["classes"][0]["map"]}
    return {"task": task, "images": images, "ap": mean, **cost, **speed, **figures}


def table(results: list[dict[str, Any]]) -> str:
    def by_class(figures: dict[str, dict[str, float]]) -> str:
        return (
            ", ".join(f"{label} {own['ap']:.3f}" for label, own in figures.items())
            if len(figures) > 1
            else ""
        )

    rows: list[tuple] = [
        (
            row["task"],
            f"{row['ap']:.3f}",
            row["seconds"],
            row["peak_gb"],
            row["ms"],
            row["map"],
            by_class(row["test"]),
        )
        for row in results
    ]
    rows.append(("mean", f"{np.mean([row['ap'] for row in results]):.3f}", *[""] * 5))
    return pages.table(("task", "AP", "seconds to train", "GB", "ms to detect", "map", "AP by class"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tasks", nargs="*", help=f"any of {', '.join(TASKS)}; by default all")
    parser.add_argument(
        "--twenty", action="store_true", help=f"all classes of {', '.join(TWENTY)}, from train/twenty.json"
    )
    parser.add_argument("--images", type=int, nargs="+", default=[None], help="train on so many images")
    parser.add_argument("--copies", type=int, default=1, help="repeat the images, to see how cost grows")
    for name in ("features", "map", "jobs"):
        parser.add_argument(f"--{name}", help="as for detector train")
    parser.add_argument("--keep", type=Path, help="a folder for the models")
    parser.add_argument("--write", action="store_true", help="rewrite the table in the docs")
    options, results = parser.parse_intermixed_args(), []
    for task in options.tasks or (TWENTY if options.twenty else TASKS):
        for images in options.images:
            results.append(run(task, images, options))
            print(json.dumps(results[-1]), flush=True)
    name = (
        "benchmarks.classes" + " --twenty" * options.twenty + " --features network" * bool(options.features)
    )
    pages.publish(
        "docs/network.md" if options.features else "docs/training.md",
        name.replace("--", ""),
        table(results),
        options.write,
    )


if __name__ == "__main__":
    main()
