"""The training and test windows of a comparison."""

import hashlib
from collections import Counter
from contextlib import suppress

import numpy as np

from detector.base.errors import DetectorError
from detector.comparison.cutting import Cutter
from detector.comparison.windows import Windows
from detector.io.dataset import Dataset, LabelledImage
from detector.io.images import read_image
from detector.io.unreadable import UnreadableError
from detector.learning.options import LARGEST_WINDOW, SMALLEST_WINDOW
from detector.scanning import boxes as geometry

TEST_SHARE = 0.3
_LARGEST_KEPT_AREA = 128 * 64
_USUAL_AREA = 40 * 40
_SHORTEST_SIDE = 12
_CROPS_MEASURED = 200
_TRAINING_NEGATIVES = 4000
_TEST_NEGATIVES = 24_000  # enough to measure one false positive in 10,000
_PIXELS_OF_TEST_NEGATIVES = 80_000_000


def choose_window(dataset: Dataset, label: str) -> tuple[int, int]:
    """The size that most crops have; or else the objects' usual shape, in 1,600 pixels or less."""
    crops, sizes = dataset.crops.get(label, []), []
    for crop in crops[:: len(crops) // _CROPS_MEASURED + 1]:
        with suppress(UnreadableError):  # reported when it is cut
            sizes.append(read_image(crop).shape[1::-1])
    for (width, height), count in Counter(sizes).most_common(1):
        fits = SMALLEST_WINDOW <= min(width, height) <= max(width, height) <= LARGEST_WINDOW
        if fits and 2 * count > len(sizes) and width * height <= _LARGEST_KEPT_AREA:
            return width, height
    sizes += [size for image in dataset.images for size in geometry.sizes(image.objects(label)).tolist()]
    if not sizes:
        raise DetectorError(f"None of the crops of {label!r} can be read.")
    usual: np.ndarray = np.median(sizes, axis=0)
    usual *= max(min(1, np.sqrt(_USUAL_AREA / usual.prod())), _SHORTEST_SIDE / usual.min())
    return min(round(usual[0]), LARGEST_WINDOW), min(round(usual[1]), LARGEST_WINDOW)


def make_sides(
    cutter: Cutter, dataset: Dataset, test: Dataset | None, backgrounds: list[LabelledImage], seed: int
) -> tuple[Windows, Windows]:
    """Without a test set, hold out 30% of the images. Backgrounds are shared out in the same way."""
    random = np.random.default_rng(seed)
    if test is None:
        crops = cutter.crops(dataset)
        held = _hold_out(np.bincount(crops.groups, crops.y > 0) > 0, random)[crops.groups]
        crops_by_side = [crops[~held], crops[held]]
        scenes_by_side = _split_scenes(dataset.images + backgrounds, cutter, random)
    else:
        crops_by_side = [cutter.crops(dataset), cutter.crops(test)]
        kept, held_out = _split_scenes(backgrounds, cutter, random)
        scenes_by_side = [dataset.images + kept, test.images + held_out]
    affordable = _PIXELS_OF_TEST_NEGATIVES // (cutter.width * cutter.height)
    wanted = [min(_TRAINING_NEGATIVES, affordable), min(_TEST_NEGATIVES, affordable)]
    training, testing = (
        Windows.join([crops_by_side[side], cutter.scenes(scenes_by_side[side], wanted[side], (seed, side))])
        for side in (0, 1)
    )
    _require_both_classes(training, testing, cutter.label, split=test is None)
    if test is not None and (repeated := _count_repeated(training, testing)):
        cutter.notices.append(
            f"{repeated:,} of the test positives are also training windows, so the figures flatter."
        )
    return training, testing


def _hold_out(kinds: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A mask of 30% of each kind: of two or more, one at least."""
    held = np.zeros(len(kinds), bool)
    for kind in np.unique(kinds):
        members = random.permutation(np.flatnonzero(kinds == kind))
        held[members[: round(TEST_SHARE * len(members))]] = True
    return held


def _split_scenes(
    images: list[LabelledImage], cutter: Cutter, random: np.random.Generator
) -> list[list[LabelledImage]]:
    kinds = [2 * bool(len(image.objects(cutter.label))) + cutter.gives_negatives(image) for image in images]
    held = _hold_out(np.array(kinds), random)
    return [[images[index] for index in np.flatnonzero(side)] for side in (~held, held)]


def _require_both_classes(training: Windows, testing: Windows, label: str, split: bool) -> None:
    remedies = {
        "positives": f"Add crops or boxes of {label!r}.",
        "negatives": "Add a folder of negative crops, or scenes without the object through --backgrounds.",
    }
    for kind, remedy in remedies.items():
        counts = {"training": training.counts()[kind], "test": testing.counts()[kind]}
        for side in (side for side, count in counts.items() if not count):
            if split and any(counts.values()):
                raise DetectorError(
                    f"All the {kind} come from one image, so none can be held out. Add more, or give --test."
                )
            raise DetectorError(f"The {'data' if split else side} set has no {kind}. {remedy}")


def _count_repeated(training: Windows, testing: Windows) -> int:
    def digests(windows: Windows) -> list[bytes]:
        return [hashlib.sha1(window.tobytes()).digest() for window in windows.pixels[windows.y > 0]]

    seen = set(digests(training))
    return sum(digest in seen for digest in digests(testing))
