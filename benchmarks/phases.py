"""Where detection spends its time, and how that grows with the image: python -m benchmarks.phases DATA."""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from detector.base.cores import use_cores
from detector.features.learned import NetworkMap
from detector.io.labels.reading import read_dataset
from detector.model import Detector, load
from detector.scanning.proposers.cells import CellProposer
from detector.scanning.suppression import Suppression
from training import pages

PHASES = {
    "the learned map": (NetworkMap, "grids"),
    "the linear stage": (CellProposer, "candidates"),
    "suppression": (Suppression, "__call__"),
}
RUNS = (("face", "face-scenes", 30), ("person", "voc-people", None))


def phase_times(model: Detector, images: list[np.ndarray], min_size: int | None) -> list[float]:
    """Milliseconds an image for each phase, for the rest, and in all, from one pass."""
    spent: Counter[str] = Counter()

    def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            start = time.perf_counter_ns()
            result = function(*arguments)
            spent[name] += time.perf_counter_ns() - start
            return result

        return run

    model.detect(images[0])
    with ExitStack() as stack:
        for name, (owner, function) in PHASES.items():
            stack.enter_context(mock.patch.object(owner, function, timed(name, getattr(owner, function))))
        for image in images:
            timed("all", model.detect)(image, 0, min_size)
    parts = [spent[name] for name in PHASES]
    return [value / 1e6 / len(images) for value in (*parts, spent["all"] - sum(parts), spent["all"])]


def growth(images: list[np.ndarray]) -> str:
    """On mosaics of the same photos, so that only the number of pixels differs."""
    tiles = [image[:250, :250] for image in images if min(image.shape[:2]) >= 250][:16]
    sheet = np.vstack([np.hstack(tiles[row : row + 4]) for row in range(0, 16, 4)])
    face, both = load("face"), Detector.combine([load("face"), load("person")])

    def milliseconds(model: Detector, image: np.ndarray, min_size: int | None) -> str:
        return f"{min(phase_times(model, [image], min_size)[-1] for _ in range(2)):.0f}"

    columns = ((face, None), (both, None), (face, 64), (face, 200))
    rows = [
        (
            copies**2,
            *(milliseconds(model, np.tile(sheet, (copies, copies, 1)), size) for model, size in columns),
        )
        for copies in (1, 2, 5)
    ]
    return pages.table(
        ("megapixels", "face", "face and person", "face, `--min-size 64`", "face, `--min-size 200`"), rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--write", action="store_true", help="rewrite the tables in the docs")
    options, columns = parser.parse_args(), []
    with use_cores(1):
        for label, folder, min_size in RUNS:
            images = [image.read() for image in read_dataset(options.data / folder / "test").images[:250]]
            columns.append([f"{value:.2f}" for value in phase_times(load(label), images, min_size)])
        rows = zip((*PHASES, "resizing, calibration and the rest", "in all"), *columns, strict=True)
        table = pages.table(("phase", *(f"{label} on {folder}" for label, folder, _ in RUNS)), rows)
        pages.publish(
            "docs/performance.md", "benchmarks.phases", f"{table}\n\n{growth(images)}", options.write
        )


if __name__ == "__main__":
    main()
