"""The thesis's face detector as a cascade and on every window: python -m benchmarks.thesis_detector DATA

Every window of all 130 images takes about ten minutes; --every 5 compares on a fifth of them.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from detector.evaluation.curves import Curve
from detector.evaluation.matching import Matches, match
from detector.io.images import read_image
from detector.learning.trainer import train
from detector.model import Detector, load
from detector.scanning import boxes as geometry

SIDE = 19
MIN_SIZE = 18  # a little under the window, so that no face of its own size is dropped
# In the mean CBCL face, the eyes are 9.4 pixels apart and 11 above the mouth, with the centre halfway.
LANDMARK_SPAN = 9.4 + 11


def tight_boxes(landmarks: list[list[float]]) -> np.ndarray:
    """Squares that frame faces as the training crops do."""
    left_eye, right_eye, _, _, mouth, _ = np.reshape(landmarks, (-1, 6, 2)).swapaxes(0, 1)
    between = (left_eye + right_eye) / 2
    span = np.linalg.norm(right_eye - left_eye, axis=1) + np.linalg.norm(mouth - between, axis=1)
    return geometry.around((between + mouth) / 2, span[:, None] * SIDE / LANDMARK_SPAN)


def read_scenes(folder: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    truth = json.loads((folder / "annotations.json").read_text())
    return [
        (
            read_image(folder / image["file_name"]),
            tight_boxes(
                [face["landmarks"] for face in truth["annotations"] if face["image_id"] == image["id"]]
            ),
        )
        for image in truth["images"]
    ]


def scan(
    model: Detector, scenes: list[tuple[np.ndarray, np.ndarray]], exhaustive: bool
) -> tuple[list[Matches], float]:
    """Each image's matches, and the mean milliseconds of processor time on one thread."""
    model.detect(scenes[0][0][:64, :64], exhaustive=exhaustive)
    with threadpool_limits(1):
        start = time.process_time()
        found = [model.detect(image, 0, MIN_SIZE, exhaustive=exhaustive) for image, _ in scenes]
        milliseconds = 1000 * (time.process_time() - start) / len(scenes)
    return [match(f.xyxy, f.scores, faces) for f, (_, faces) in zip(found, scenes, strict=True)], milliseconds


def faces_found(matches: list[Matches], threshold: float) -> set[tuple[int, int]]:
    return {
        (image, face)
        for image, each in enumerate(matches)
        for face in each.taken[each.hits & (each.scores >= threshold)]
    }


def threshold_for(matches: list[Matches], false_positives: float) -> float:
    curve = Curve(matches)
    return float(curve.thresholds[curve.wrong <= false_positives].min(initial=np.inf))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="compare on every Nth image")
    parser.add_argument("--model", type=Path, help="keep the trained model in this file, and reuse it")
    arguments = parser.parse_args()
    data = arguments.data
    if arguments.model and arguments.model.exists():
        model = load(arguments.model)
    else:
        model = train(
            data / "cbcl-faces" / "train.npz",
            labels="face",
            backgrounds=data / "non-face-scenes",
            window=(SIDE, SIDE),
            features="equalize+pixels",
            kernel="polynomial:degree=2",
        )
        if arguments.model:
            model.save(arguments.model)

    scenes, default = read_scenes(data / "cmu-mit-faces" / "test"), model.thresholds["face"]
    runs = {"cascade, all images": scan(model, scenes, False)}
    runs |= {
        name: scan(model, scenes[:: arguments.every], name == "exhaustive")
        for name in ("cascade", "exhaustive")
    }
    (cascade, fast), (exhaustive, slow) = runs["cascade"], runs["exhaustive"]
    for name, (matches, milliseconds) in runs.items():
        curve = Curve(matches)
        right, wrong = curve.counts_at(default)
        print(
            f"{name} ({curve.images} images, {curve.objects} faces): "
            f"{milliseconds:,.0f} ms an image; recall {curve.recall_at(10):.3f} at 10 false "
            f"positives and {curve.recall_at(50):.3f} at 50; by default {right} faces and {wrong} false ones"
        )
    print(f"the cascade is {slow / fast:.0f} times as fast; of the faces that exhaustive finds, it keeps")
    points = {"at the default threshold": (default, default), "at any score": (0.0, 0.0)}
    for count in (10, 50):
        points[f"at {count} false positives each"] = (
            threshold_for(cascade, count),
            threshold_for(exhaustive, count),
        )
    for name, (cascade_threshold, exhaustive_threshold) in points.items():
        wanted = faces_found(exhaustive, exhaustive_threshold)
        kept, proposed = (len(wanted & faces_found(cascade, least)) for least in (cascade_threshold, 0))
        print(
            f"  {name}: {kept} of {len(wanted)} ({kept / max(len(wanted), 1):.1%}); {proposed} at any score"
        )


if __name__ == "__main__":
    main()
