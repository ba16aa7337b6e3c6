"""The shipped models beside their peers, in one run on one thread; docs/performance.md has the set-up.

python -m benchmarks.peers DATA --weights FOLDER --peer-python ENV/bin/python --write
"""

import argparse
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from matplotlib.figure import Figure

from benchmarks import scoring
from detector.base.cores import use_cores
from detector.evaluation.curves import Curve
from detector.io.dataset import LabelledImage
from detector.io.labels.reading import read_dataset
from detector.model import load
from detector.scanning import boxes as geometry
from training import pages
from training.learned_map.photos import NAMES

US = "kernel-detector"
NETWORKS = {"YuNet": "yunet_n_640_640.onnx", "FastestDet": "FastestDet.onnx", "YOLOX-nano": "yolox_nano.onnx"}
NETWORKS["YOLOX-nano, 80 classes"] = NETWORKS["YOLOX-nano"]
FACE_PEERS = ("YuNet", "OpenCV Haar", "dlib")
PEDESTRIAN_PEERS = ("FastestDet", "YOLOX-nano", "OpenCV HOG")
HEADLINES = ("voc-objects", "voc-people", "wider-easy", "wider-hard", "face-scenes")
Row = dict[str, Any]


class Trial(NamedTuple):
    """`folders` are sets of labels for the same photos. `fitted` says whose boxes are fitted to the set's."""

    folders: tuple[str, ...]
    model: str
    min_size: int | None
    peers: tuple[str, ...]
    fitted: tuple[str, ...] = ("ours", "peers")
    pedestrians: bool = False
    every: int = 1
    degrees: int = 0


TRIALS = (
    Trial(("voc-objects",), "everyday", None, ("YOLOX-nano, 80 classes",), fitted=()),
    Trial(("voc-people",), "person", None, ("FastestDet", "YOLOX-nano"), fitted=()),
    Trial(("wider-easy", "wider-medium", "wider-hard"), "face", 10, ("YuNet",), every=5),
    Trial(("face-scenes",), "face", 30, FACE_PEERS),
    Trial(("face-scenes",), "face", 30, ("YuNet",), degrees=25),
    Trial(("cmu-mit-faces",), "face", 24, FACE_PEERS),
    Trial(("inria-person",), "person", 96, PEDESTRIAN_PEERS, fitted=("peers",), pedestrians=True),
    Trial(("penn-fudan",), "person", 96, PEDESTRIAN_PEERS, pedestrians=True),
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
    peer: str, images: list[LabelledImage], min_size: int | None, options: argparse.Namespace
) -> tuple[list[np.ndarray], float]:
    python = sys.executable if peer in NETWORKS else options.peer_python
    weights = options.weights / NETWORKS[peer] if peer in NETWORKS else ""
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    output = subprocess.check_output(
        [python, Path(__file__).with_name("peer_runner.py"), peer, str(min_size or 0), weights],
        input="\n".join(str(image.source) for image in images),
        text=True,
        env=os.environ | one_thread,
    )
    result = json.loads(output)
    return [np.array(rows).reshape(-1, 6) for rows in result["found"]], result["ms"]


def measure(trial: Trial, options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    sets = [
        read_dataset(options.data / name / "test/annotations.json").images[:: trial.every]
        for name in trial.folders
    ]
    if trial.degrees:
        sets = [
            [turned(image, trial.degrees, scratch / f"{index}.bmp") for index, image in enumerate(sets[0])]
        ]
    model = load(trial.model)
    runs = {US: scoring.detect_all(model, sets[0], trial.min_size)}
    for peer in trial.peers:
        if options.weights if peer in NETWORKS else options.peer_python:
            runs[peer] = run_peer(peer, sets[0], trial.min_size, options)
    for folder, images in zip(trial.folders, sets, strict=True):
        for name, (found, milliseconds) in runs.items():
            fitted = ("ours" if name == US else "peers") in trial.fitted
            if len(model.labels) > 1:
                by_class = scoring.matches_by_class(found, images, model.labels if name == US else NAMES)
            else:
                judge = scoring.fitted_matches if fitted else scoring.matches_of
                by_class = [judge(found, images, trial.pedestrians)]
            curves = list(map(Curve, by_class))
            row = {
                "set": f"{folder}, turned {trial.degrees}°" if trial.degrees else folder,
                "detector": name.partition(",")[0],
                "ap": np.mean([curve.average_precision() for curve in curves]),
                "miss": np.mean([curve.log_average_miss_rate() for curve in curves]),
                "ms": milliseconds,
                "times": milliseconds / runs[US][1],
            }
            if name == US:
                row["calibration_error"] = scoring.calibration_error([m for own in by_class for m in own])
            print(json.dumps(row), file=sys.stderr, flush=True)
            yield row


def table(rows: list[Row]) -> str:
    header = ("set", "detector", "AP", "log-average miss rate", "ms an image", "time ÷ ours")
    lines = [
        (
            *((row["set"], f"**{US}**") if row["detector"] == US else ("", row["detector"])),
            *(f"{row['ap']:.3f}", f"{row['miss']:.1%}", f"{row['ms']:.1f}", f"{row['times']:.1f}"),
        )
        for row in rows
    ]
    return pages.table(header, lines)


def headlines(rows: list[Row]) -> str:
    def cell(row: Row) -> str:
        return (
            f"{'' if row['detector'] == US else row['detector'] + ' '}{row['ap']:.3f} in {row['ms']:.1f} ms"
        )

    lines = []
    for name in HEADLINES:
        ours, *others = (row for row in rows if row["set"] == name)
        lines.append((name, f"**{cell(ours)}**", "; ".join(map(cell, others))))
    return pages.table(("test set", f"{US}: AP, time", "peers"), lines)


def plot(rows: list[Row], path: Path) -> None:
    figure = Figure(figsize=(13, 3.1), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(HEADLINES)), HEADLINES, strict=True):
        shown = [row for row in rows if row["set"] == name]
        best = max(row["ap"] for row in shown)
        for row in shown:
            colour, point = "#c2410c" if row["detector"] == US else "#475569", (row["ms"], row["ap"])
            axes.plot(*point, "o", color=colour)
            offset = (0, -13 if row["ap"] < best else 6)  # so that neighbours' names do not meet
            axes.annotate(
                row["detector"], point, offset, textcoords="offset points", ha="center", color=colour
            )
        axes.set(title=name, xscale="log", xlim=(1, 400), xlabel="ms an image", ylim=(0.5, 1.04))
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("AP")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--weights", type=Path, help=f"a folder with {', '.join(dict.fromkeys(NETWORKS.values()))}"
    )
    parser.add_argument("--peer-python", help="a Python with OpenCV 4 and dlib")
    parser.add_argument("--write", action="store_true", help="rewrite the tables and the plot in the docs")
    options = parser.parse_args()
    with use_cores(1), tempfile.TemporaryDirectory() as scratch:
        rows = [row for trial in TRIALS for row in measure(trial, options, Path(scratch))]
    pages.publish("docs/performance.md", "benchmarks.peers", table(rows), options.write)
    pages.publish("README.md", "benchmarks.peers", headlines(rows), options.write)
    if options.write:
        plot(rows, pages.ROOT / "docs/images/speed-and-accuracy.png")


if __name__ == "__main__":
    main()
