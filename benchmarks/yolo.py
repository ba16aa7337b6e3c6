"""AP against training time, beside a COCO-pretrained YOLOv5n that is fine-tuned on the same twenty images.

python -m benchmarks.yolo DATA [SET...] --peer-python ENV/bin/python --weights yolov5n.pt

The peer trains on one thread, and its processor time is halved, as if a second core doubled its speed. Its
start-up is not counted, and ours is. Its results are kept in --saved, since they take ten minutes a set.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from benchmarks import classes, scoring
from detector.evaluation.curves import Curve
from detector.io.labels.reading import read_dataset
from detector.model import load
from detector.scanning import boxes as geometry
from training import pages

SECONDS = (15, 60, 150, 300)
CORES = 2


def fine_tune(folder: Path, options: argparse.Namespace) -> list[float]:
    """The peer's mean AP after each of SECONDS."""
    training, test = (
        read_dataset(folder / "train/twenty.json"),
        read_dataset(folder / "test/annotations.json"),
    )
    labels = list(training.counts())
    with tempfile.TemporaryDirectory() as scratch:
        for part in ("images", "labels"):
            Path(scratch, part).mkdir()
        for number, image in enumerate(training.images):
            picture = Image.fromarray(image.read())
            picture.save(f"{scratch}/images/{number}.png")
            boxes = geometry.clip(image.xyxy, *picture.size) / np.tile(picture.size, 2)
            kinds = [labels.index(label) for label in image.labels]
            np.savetxt(
                f"{scratch}/labels/{number}.txt",
                np.column_stack([kinds, geometry.centres(boxes), geometry.sizes(boxes)]),
                "%g",
            )
        job = {
            "folder": f"{scratch}/images",
            "classes": len(labels),
            "weights": str(options.weights),
            "test": [str(image.source) for image in test.images],
            "cores": CORES,
            "seconds": SECONDS,
        }
        command = [options.peer_python, "-P", Path(__file__).with_name("yolo_runner.py")]
        results = json.loads(
            subprocess.check_output(command, input=json.dumps(job), text=True).splitlines()[-1]
        )
    steps = [[np.array(rows).reshape(-1, 6) for rows in result["found"]] for result in results]
    by_step = [scoring.matches_by_class(found, test.images, labels) for found in steps]
    return [float(np.mean([Curve(own).average_precision() for own in by_class])) for by_class in by_step]


def ours(folder: Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        cost = classes.train([str(folder / "train/twenty.json"), f"--out={scratch}/model"])
        figures = classes.score(load(f"{scratch}/model"), folder / "test/annotations.json")
    return cost["seconds"], float(np.mean([own["ap"] for own in figures.values()]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=classes.TWENTY)
    parser.add_argument("--peer-python", required=True)
    parser.add_argument("--weights", type=Path, required=True)
    parser.add_argument("--saved", type=Path, default=Path("build/yolo"))
    parser.add_argument("--write", action="store_true", help="rewrite the table and the plot in the docs")
    options, rows = parser.parse_intermixed_args(), []
    options.saved.mkdir(parents=True, exist_ok=True)
    figure = Figure(figsize=(3.4 * len(options.sets), 3), layout="constrained")
    for name, axes in zip(options.sets, figure.subplots(1, len(options.sets), squeeze=False)[0], strict=True):
        saved = options.saved / f"{name}.json"
        if not saved.exists():
            saved.write_text(json.dumps(fine_tune(options.data / name, options)))
        peer, (seconds, precision) = json.loads(saved.read_text()), ours(options.data / name)
        rows.append((name, *(f"{value:.3f}" for value in peer)))
        axes.plot(SECONDS, peer, "o-", color="#475569", label="YOLOv5n")
        axes.plot(seconds, precision, "o", color="#c2410c", label="kernel-detector")
        axes.set(
            title=name, xscale="log", xlim=(2, 400), ylim=(0, 1.03), xlabel="seconds of training", ylabel="AP"
        )
        axes.grid(alpha=0.3)
    figure.axes[0].legend(loc="lower right")
    table = pages.table(("set", *(f"YOLOv5n after {seconds} s" for seconds in SECONDS)), rows)
    pages.publish("docs/training.md", "benchmarks.yolo", table, options.write)
    if options.write:
        figure.savefig(pages.ROOT / "docs/images/beside-yolo.png", dpi=110)


if __name__ == "__main__":
    main()
