"""The thesis's two detectors on their test sets: python -m benchmarks.thesis_detector DATA

Scoring every window of all 130 face images takes about five minutes. --every 5 takes a fifth of the
images, and allows a fifth of the false positives.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.scoring import matches_of
from detector.base.cores import limit_library_threads
from detector.evaluation.curves import Curve
from detector.evaluation.matching import Matches
from detector.io.dataset import LabelledImage
from detector.io.labels.reading import read_dataset
from detector.model import Detector, load

FALSE_POSITIVES = (10, 50)


def read_test_set(data: Path, name: str, every: int = 1) -> list[LabelledImage]:
    return read_dataset(data / name / "test/annotations.json").images[::every]


def scan(
    model: Detector, images: list[LabelledImage], exhaustive: bool = False, people: bool = False
) -> tuple[list[Matches], float]:
    """Each image's matches with the set's own boxes, and the mean milliseconds of processor time."""
    model.detect(images[0].read()[:160, :160], exhaustive=exhaustive)
    rows, seconds = [], 0.0
    with limit_library_threads():
        for image in images:
            pixels, start = image.read(), time.process_time()
            found = model.detect(pixels, 0, exhaustive=exhaustive)
            seconds += time.process_time() - start
            rows.append(np.column_stack([found.xyxy, found.scores]))
    return matches_of(rows, images, people), 1000 * seconds / len(images)


def objects_found(matches: list[Matches], false_positives: float) -> set[tuple[int, int]]:
    """The image and number of each object that is found with at most so many false positives."""
    curve = Curve(matches)
    threshold = curve.thresholds[curve.wrong <= false_positives].min(initial=np.inf)
    return {
        (image, int(taken))
        for image, each in enumerate(matches)
        for taken in each.taken[each.hits & (each.scores >= threshold)]
    }


def measure_faces(model: Detector, images: list[LabelledImage], every: int) -> None:
    runs = {name: scan(model, images, name == "exhaustive") for name in ("cascade", "exhaustive")}
    for name, (matches, milliseconds) in runs.items():
        curve = Curve(matches)
        recalls = ", ".join(f"{curve.recall_at(n / every):.3f} at {n / every:g}" for n in FALSE_POSITIVES)
        print(
            f"thesis-face, {name}, {curve.images} images, {curve.objects} faces: {milliseconds:,.0f} ms an "
            f"image; AP {curve.average_precision():.3f}; recall {recalls} false positives"
        )
    for count in FALSE_POSITIVES:
        cascade, exhaustive = (objects_found(matches, count / every) for matches, _ in runs.values())
        kept = len(cascade & exhaustive)
        print(
            f"at {count / every:g} false positives each, the cascade keeps {kept} of the {len(exhaustive)} "
            f"faces that exhaustive finds ({kept / max(len(exhaustive), 1):.1%}), "
            f"and finds {len(cascade) - kept} more"
        )


def measure_people(model: Detector, images: list[LabelledImage]) -> None:
    matches, milliseconds = scan(model, images, people=True)
    curve = Curve(matches)
    print(
        f"thesis-person, {curve.images} images, {curve.objects} people: {milliseconds:,.0f} ms an image; "
        f"AP {curve.average_precision():.3f}; log-average miss rate {curve.log_average_miss_rate():.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--only", choices=["face", "person"])
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth image")
    arguments = parser.parse_args()
    data, every = arguments.data, arguments.every
    if arguments.only != "person":
        measure_faces(load("thesis-face"), read_test_set(data, "cmu-mit-faces", every), every)
    if arguments.only != "face":
        measure_people(load("thesis-person"), read_test_set(data, "inria-person", every))


if __name__ == "__main__":
    main()
