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
from training import pages

FALSE_POSITIVES = (10, 50)
FIGURES = ("AP", "recall at 10 false positives", "at 50")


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


def row(model: str, how: str, matches: list[Matches], milliseconds: float, every: int) -> tuple[str, ...]:
    curve = Curve(matches)
    shares = (curve.average_precision(), *(curve.recall_at(count / every) for count in FALSE_POSITIVES))
    cells = (*(f"{share:.3f}" for share in shares), f"{curve.log_average_miss_rate():.1%}")
    return f"`{model}`", how, *cells, f"{milliseconds:,.0f}"


def comparison(cascade: list[Matches], exhaustive: list[Matches], false_positives: float) -> str:
    ours, wanted = (objects_found(matches, false_positives) for matches in (cascade, exhaustive))
    kept = len(ours & wanted)
    return (
        f"At {false_positives:g} false positives each, the face cascade keeps {kept} of the {len(wanted)} "
        f"faces that the exhaustive scan finds ({kept / max(len(wanted), 1):.1%}), "
        f"and finds {len(ours) - kept} others."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth image")
    parser.add_argument("--write", action="store_true", help="rewrite the table in the docs")
    options = parser.parse_args()
    faces, people = (
        read_test_set(options.data, name, options.every) for name in ("cmu-mit-faces", "inria-person")
    )
    cascade, exhaustive = (scan(load("thesis-face"), faces, everywhere) for everywhere in (False, True))
    rows = [
        row("thesis-face", "cascade", *cascade, options.every),
        row("thesis-face", "`--exhaustive`", *exhaustive, options.every),
        row("thesis-person", "cascade", *scan(load("thesis-person"), people, people=True), options.every),
    ]
    header = ("model", "scan", *FIGURES, "log-average miss rate", "ms an image")
    kept = (comparison(cascade[0], exhaustive[0], count / options.every) for count in FALSE_POSITIVES)
    text = "\n".join([pages.table(header, rows), "", *kept])
    pages.publish("docs/thesis-detectors.md", "benchmarks.thesis_detector", text, options.write)


if __name__ == "__main__":
    main()
