"""The shipped models beside their peers, in one run on one thread; docs/performance.md has the set-up.

python -m benchmarks.peers DATA --peer-python ENV/bin/python --yunet yunet_n_640_640.onnx
"""

import argparse
import dataclasses
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks import scoring
from detector.evaluation.curves import Curve
from detector.io.dataset import LabelledImage
from detector.io.labels.reading import read_dataset
from detector.model import load
from detector.scanning import boxes as geometry

US = "kernel-detector"
FACE_PEERS = ("OpenCV Haar", "dlib", "YuNet")
TABLE_MARK = "<!-- written by benchmarks.peers -->"
Row = dict[str, Any]


class Trial(NamedTuple):
    folder: str
    model: str
    min_size: int
    peers: tuple[str, ...]
    fit_our_boxes: bool = True
    degrees: int = 0

    @property
    def name(self) -> str:
        return f"{self.folder}, turned {self.degrees:+}°" if self.degrees else self.folder


TRIALS = (
    Trial("cmu-mit-faces", "face", 24, FACE_PEERS),
    Trial("face-scenes", "face", 30, FACE_PEERS),
    Trial("face-scenes", "face", 30, ("YuNet",), degrees=25),
    Trial("face-scenes", "face", 30, ("YuNet",), degrees=-25),
    Trial("inria-person", "person", 96, ("OpenCV HOG",), fit_our_boxes=False),
    Trial("penn-fudan", "person", 96, ("OpenCV HOG",)),
)


def turned(image: LabelledImage, degrees: int, path: Path) -> LabelledImage:
    """The image turned on a black canvas that holds all of it. A box turns with the ellipse inside it."""
    pixels = image.read()
    size = np.array(pixels.shape[1::-1])
    linear = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]
    canvas = np.ceil(np.abs(linear) @ size).astype(int)
    shift = (canvas - 1) / 2 - linear @ (size - 1) / 2
    cv2.imwrite(
        str(path), cv2.warpAffine(pixels, np.column_stack([linear, shift]), canvas.tolist())[..., ::-1]
    )
    centres = (geometry.centres(image.xyxy) - size / 2) @ linear.T + canvas / 2
    boxes = geometry.around(centres, np.sqrt(geometry.sizes(image.xyxy) ** 2 @ (linear**2).T))
    return dataclasses.replace(image, source=path, xyxy=boxes)


def run_peer(
    peer: str, images: list[LabelledImage], min_size: int, options: argparse.Namespace
) -> tuple[list[np.ndarray], float]:
    runner = Path(__file__).with_name("peer_runner.py")
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    output = subprocess.check_output(
        [options.peer_python, runner, peer, str(min_size), options.yunet],
        input="\n".join(str(image.source) for image in images),
        text=True,
        env=os.environ | one_thread,
    )
    result = json.loads(output)
    return [np.array(rows).reshape(-1, 5) for rows in result["found"]], result["ms"]


def measure(trial: Trial, options: argparse.Namespace, scratch: Path) -> list[Row]:
    images = read_dataset(options.data / trial.folder / "test/annotations.json").images
    if trial.degrees:
        images = [
            turned(image, trial.degrees, scratch / f"{index}.bmp") for index, image in enumerate(images)
        ]
    runs = {US: scoring.detect_all(load(trial.model), images, trial.min_size)}
    if options.peer_python:
        runs |= {peer: run_peer(peer, images, trial.min_size, options) for peer in trial.peers}
    rows = []
    for name, (found, milliseconds) in runs.items():
        score = scoring.fitted_matches if name != US or trial.fit_our_boxes else scoring.matches_of
        matches = score(found, images, trial.model == "person")
        curve = Curve(matches)
        row = {"set": trial.name, "detector": name, "ap": curve.average_precision(), "ms": milliseconds}
        row |= {
            "recall": curve.recall_at(10),
            "miss": curve.log_average_miss_rate(),
            "times": milliseconds / runs[US][1],
        }
        if name == US:
            row["calibration_error"] = scoring.calibration_error(matches)
        print(json.dumps(row), flush=True)
        rows.append(row)
    return rows


def table(rows: list[Row]) -> str:
    lines = [
        "| set | detector | AP | recall at 10 false positives | log-average miss rate "
        "| ms an image | time ÷ ours |",
        "|---|---|---|---|---|---|---|",
    ]
    for row in rows:
        first, name = (row["set"], f"**{US}**") if row["detector"] == US else ("", row["detector"])
        lines.append(
            f"| {first} | {name} | {row['ap']:.3f} | {row['recall']:.3f} | {row['miss']:.1%} "
            f"| {row['ms']:.1f} | {row['times']:.1f} |"
        )
    return "\n".join(lines)


def plot(rows: list[Row], path: Path) -> None:
    names = [trial.name for trial in TRIALS if not trial.degrees]
    figure = Figure(figsize=(11, 3.1), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names)), names, strict=True):
        for row in (row for row in rows if row["set"] == name):
            colour = "#c2410c" if row["detector"] == US else "#475569"
            axes.plot(row["ms"], row["ap"], "o", color=colour)
            point = (row["ms"], row["ap"])
            axes.annotate(
                row["detector"], point, (0, 6), textcoords="offset points", ha="center", color=colour
            )
        axes.set(title=name, xscale="log", xlim=(1, 2000), xlabel="ms an image")
        axes.margins(y=0.25)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("AP")
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--peer-python", help="a Python with OpenCV 4 and dlib; without it, only ours are run"
    )
    parser.add_argument("--yunet", default="yunet_n_640_640.onnx")
    parser.add_argument("--docs", type=Path, help="the docs folder, whose table and plot are then rewritten")
    options = parser.parse_args()
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        rows = [row for trial in TRIALS for row in measure(trial, options, Path(scratch))]
    print(table(rows))
    if options.docs:
        page = options.docs / "performance.md"
        before, _, after = page.read_text().split(TABLE_MARK)
        page.write_text(TABLE_MARK.join([before, f"\n\n{table(rows)}\n\n", after]))
        plot(rows, options.docs / "images/speed-and-accuracy.png")


if __name__ == "__main__":
    main()
