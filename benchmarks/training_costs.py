"""How the cost of training grows: python -m benchmarks.training_costs DATA.

It uses the blood cells, which have enough images. For twenty classes, their boxes are dealt out at random.
"""

import argparse
import dataclasses
import json
import tempfile
import time
from pathlib import Path

import numpy as np

import detector
from benchmarks import classes
from detector.io.dataset import Dataset
from detector.io.labels.reading import read_dataset
from training import pages


def with_classes(labels: Path, count: int) -> Path:
    coco, random = json.loads(labels.read_text()), np.random.default_rng(0)
    coco["categories"] = [{"id": number, "name": f"class {number}"} for number in range(count)]
    for box in coco["annotations"]:
        box["category_id"] = int(random.integers(count))
    labels.write_text(json.dumps(coco))
    return labels


def seconds_to_retrain(dataset: Dataset) -> float:
    detector.train(dataclasses.replace(dataset, images=dataset.images[:20]))
    start = time.perf_counter()
    detector.train(dataclasses.replace(dataset, images=dataset.images[:25]))
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--write", action="store_true", help="rewrite the table in the docs")
    options, rows = parser.parse_args(), list[tuple]()
    source, test = (options.data / "bccd" / part / "annotations.json" for part in ("train", "test"))
    cases = {
        "200 images": (200, 0),
        "20 images, 1 class": (20, 1),
        "20 images, 20 classes": (20, 20),
    }
    for name, (images, count) in cases.items():
        with tempfile.TemporaryDirectory() as scratch:
            labels, out = (
                classes.resized_set(source, None, images, 1, Path(scratch) / "labels.json"),
                f"{scratch}/model",
            )
            # Naming the map turns validation's trials off, so that both class counts do the same work.
            arguments = [str(with_classes(labels, count)), "--map=learned"] if count else [str(labels)]
            cost = classes.train([*arguments, f"--out={out}"])
            model = detector.load(out)
        rows.append((name, cost["seconds"], cost["peak_gb"], classes.detection_milliseconds(model, test)))
    again = seconds_to_retrain(read_dataset(source))
    rows.append(("25 images, after 20 in the same process", f"{again:.1f}", "", ""))
    table = pages.table(("bccd", "seconds to train", "GB", "ms to detect"), rows)
    pages.publish("docs/training.md", "benchmarks.training_costs", table, options.write)


if __name__ == "__main__":
    main()
