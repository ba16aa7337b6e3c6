"""Where detection spends its time, and how that grows: python -m benchmarks.phases DATA."""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from detector.base.simd import WIDE, load_wide, store
from detector.features import cells, patches, resampling
from detector.io.labels.reading import read_dataset
from detector.model import Detector, load
from detector.scanning import template

Work = tuple[float, float]
"""Arithmetic operations, with a multiply-add as one, and bytes read and written."""

RESAMPLING_OPERATIONS, CELL_OPERATIONS = 30, 90  # for each pixel, counted from the loops


def _resampling(_: Any, image: np.ndarray, regions: np.ndarray, windows: np.ndarray) -> Work:
    read = windows.size * regions[:, 2:].prod(1).sum() / max(len(regions), 1)
    return windows.size / 3 * RESAMPLING_OPERATIONS, windows.size + read


def _cells(maps: np.ndarray, windows: np.ndarray, *_: Any) -> Work:
    return windows.size / 3 * CELL_OPERATIONS, windows.nbytes + maps.nbytes


def _templates(scores: np.ndarray, cell_map: np.ndarray, filters: np.ndarray, *_: Any) -> Work:
    return np.isfinite(scores).sum() * filters[0].size, cell_map.nbytes + scores.nbytes


def _patches(_: Any, maps: np.ndarray, atoms: np.ndarray, *rest: Any) -> Work:
    count, rows, columns = maps.shape[:3]
    return count * (rows - 2) * (columns - 2) * atoms.size, maps.nbytes + atoms.nbytes + rest[-2].nbytes


PHASES: dict[str, tuple[Any, str, Callable[..., Work]]] = {
    "resampling levels and crops": (resampling, "_resample", _resampling),
    "cell features": (cells, "_make_maps", _cells),
    "templates": (template, "_correlate", _templates),
    "patch kernel": (patches, "match_and_pool", _patches),
}


def best_seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


@numba.njit
def _multiply_and_add(values: np.ndarray, rounds: int) -> None:
    factor = load_wide(values, 0)
    a, b, c, d, e, f = factor + 1, factor + 2, factor + 3, factor + 4, factor + 5, factor + 6
    for _ in range(rounds):
        a, b, c = a * factor + 1, b * factor + 1, c * factor + 1
        d, e, f = d * factor + 1, e * factor + 1, f * factor + 1
    store(values, WIDE, a + b + c + d + e + f)


def machine_limits() -> Work:
    """Multiply-adds a second on registers alone, and bytes a second in a large copy."""
    values, source, target = np.full(2 * WIDE, 0.5, np.float32), np.ones(2**25), np.zeros(2**25)
    return (
        6 * WIDE * 10**7 / best_seconds(lambda: _multiply_and_add(values, 10**7)),
        2 * source.nbytes / best_seconds(lambda: np.copyto(target, source)),
    )


def print_phases(model: Detector, images: list[np.ndarray], min_size: int, limits: Work) -> None:
    spent: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(3))

    def timed(name: str, function: Callable[..., Any], count: Callable[..., Work]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments)
            spent[name] += (time.perf_counter() - start, *count(result, *arguments))
            return result

        return run

    def detect_all() -> None:
        for image in images:
            model.detect(image, 0, min_size)

    total = best_seconds(detect_all, 2)
    with ExitStack() as stack:
        for name, (module, function, count) in PHASES.items():
            timer = timed(name, getattr(module, function), count)
            stack.enter_context(mock.patch.object(module, function, timer))
        detect_all()
    for name, (seconds, operations, moved) in spent.items():
        arithmetic, memory = operations / seconds / limits[0], moved / seconds / limits[1]
        print(f"  {name}: {1000 * seconds / len(images):.2f} ms, {arithmetic:.0%} and {memory:.0%}")
    rest = total - sum(seconds for seconds, _, _ in spent.values())
    print(f"  the rest: {1000 * rest / len(images):.2f} ms; in all {1000 * total / len(images):.2f} ms")


def print_growth(model: Detector, images: list[np.ndarray]) -> None:
    """Mosaics of the same photos, so that only the number of pixels differs."""
    tiles = [image[:256, :256] for image in images if min(image.shape[:2]) >= 256][:16]
    sheet = np.vstack([np.hstack(tiles[row : row + 4]) for row in range(0, 16, 4)])

    def milliseconds(image: np.ndarray, **sizes: Any) -> float:
        return 1000 * best_seconds(lambda: model.detect(image, **sizes), 3)

    for copies in (1, 2, 4):
        mosaic = np.tile(sheet, (copies, copies, 1))
        megapixels = mosaic.size / 3e6
        print(f"  {megapixels:.0f} megapixels: {milliseconds(mosaic) / megapixels:.1f} ms for each")
    for sizes in ({}, {"min_size": 64}, {"min_size": 128}, {"max_size": 48}):
        print(f"  1 megapixel, {sizes or 'all sizes'}: {milliseconds(sheet, **sizes):.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    with threadpool_limits(1):
        limits = machine_limits()
        print(f"limits: {limits[0] / 1e9:.0f} billion multiply-adds and {limits[1] / 1e9:.1f} GB a second")
        for label, folder, min_size in (("face", "face-scenes", 30), ("person", "inria-person", 96)):
            images = [image.read() for image in read_dataset(data / folder / "test").images]
            print(f"{label} on {folder}, with shares of those limits")
            print_phases(load(label), images, min_size, limits)
            if label == "face":
                print_growth(load(label), images)


if __name__ == "__main__":
    main()
