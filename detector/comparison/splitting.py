"""The training and test windows of a comparison."""

import hashlib
import math
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from detector.base.cores import in_parallel
from detector.base.errors import DetectorError
from detector.comparison.cutting import Cutter
from detector.comparison.windows import Windows
from detector.io.dataset import Dataset, LabelledImage
from detector.io.images import ImageSource, read_image
from detector.io.near_duplicates import group_near_duplicates, thumbnail
from detector.io.unreadable import UnreadableError
from detector.learning.advice import ONE_SCENE
from detector.learning.options import LARGEST_WINDOW, SMALLEST_WINDOW
from detector.learning.scenes import LEAST_IMAGES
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


class Side(NamedTuple):
    """Its windows, the data that they were cut from, and the group of each of its images."""

    windows: Windows
    dataset: Dataset
    groups: dict[LabelledImage, int]


def make_sides(
    cutter: Cutter, dataset: Dataset, test: Dataset | None, backgrounds: list[LabelledImage], seed: int
) -> tuple[Side, Side]:
    """Without a test set, hold out 30% of the images. Backgrounds are shared out in the same way."""
    random = np.random.default_rng(seed)
    if test is None:
        crops = cutter.crops(dataset)
        crops = replace(crops, groups=_joined(crops.groups, _groups(list(crops.pixels), crops.y > 0, cutter)))
        held = _hold_out(crops.groups, crops.y > 0, random)
        crops_by_side = [crops[~held], crops[held]]
        scenes_by_side = _split_scenes(dataset.images + backgrounds, cutter, random)
    else:
        crops_by_side = [cutter.crops(dataset), cutter.crops(test)]
        kept, held_out = _split_scenes(backgrounds, cutter, random)
        sources = [image.source for image in test.images + list(held_out)]
        scenes_by_side = [
            {image: number for number, image in enumerate(dataset.images + list(kept))},
            dict(zip(test.images + list(held_out), group_near_duplicates(sources).tolist(), strict=True)),
        ]
    affordable = _PIXELS_OF_TEST_NEGATIVES // (cutter.width * cutter.height)

    def side(index: int, negatives: int) -> Side:
        crops, scenes = crops_by_side[index], scenes_by_side[index]
        cut = cutter.scenes(list(scenes), min(negatives, affordable), (seed, index), list(scenes.values()))
        positives = list(crops.sources[crops.y > 0])
        data = Dataset(
            list(scenes), {cutter.label: positives} if positives else {}, list(crops.sources[crops.y < 0])
        )
        return Side(Windows.join([crops, cut]), data, scenes)

    training, testing = side(0, _TRAINING_NEGATIVES), side(1, _TEST_NEGATIVES)
    _require_both_classes(training.windows, testing.windows, cutter.label, split=test is None)
    if test is not None and (repeated := _count_repeated(training.windows, testing.windows)):
        cutter.notices.append(
            f"{repeated:,} of the test positives are also training windows, so the figures flatter."
        )
    return training, testing


def _groups(images: list[ImageSource], has_object: np.ndarray, cutter: Cutter) -> np.ndarray:
    """Near-duplicates share a group, unless that would leave too little to split."""
    thumbnails = in_parallel(thumbnail, images)
    groups, shown = group_near_duplicates(thumbnails), int(has_object.sum())
    if shown >= LEAST_IMAGES and np.bincount(groups[has_object]).max() > shown / 2:
        cutter.notices.append(ONE_SCENE)
        return group_near_duplicates(thumbnails, largest=math.ceil(TEST_SHARE * shown))
    return groups


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The groups that keep those of both together."""
    count = len(first)
    links = sparse.coo_array((np.ones(count), (first, count + second)), (2 * count + 1,) * 2)
    return csgraph.connected_components(links, directed=False)[1][first]


def _hold_out(groups: np.ndarray, kinds: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A mask of whole groups, with about 30% of each kind: of two or more groups, one at least."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    held, kind_of = np.zeros(len(sizes), bool), np.zeros(len(sizes), int)
    np.maximum.at(kind_of, groups, kinds)
    for kind in np.unique(kind_of):
        members = random.permutation(np.flatnonzero(kind_of == kind))
        room = TEST_SHARE * sizes[members].sum()
        for group in members:
            held[group] = sizes[group] < 2 * room
            room -= sizes[group] * held[group]
    return held[groups]


def _split_scenes(
    images: list[LabelledImage], cutter: Cutter, random: np.random.Generator
) -> list[dict[LabelledImage, int]]:
    """Each side's images, with their groups."""
    has_object = np.array([len(image.objects(cutter.label)) for image in images], bool)
    groups = _groups([image.source for image in images], has_object, cutter)
    held = _hold_out(groups, 2 * has_object + np.fromiter(map(cutter.gives_negatives, images), bool), random)
    return [{images[index]: int(groups[index]) for index in np.flatnonzero(side)} for side in (~held, held)]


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
                    f"All the {kind} come from one image or its near-duplicates, so none can be held out. "
                    "Add more, or give --test."
                )
            raise DetectorError(f"The {'data' if split else side} set has no {kind}. {remedy}")


def _count_repeated(training: Windows, testing: Windows) -> int:
    def digests(windows: Windows) -> list[bytes]:
        return [hashlib.sha1(window.tobytes()).digest() for window in windows.pixels[windows.y > 0]]

    seen = set(digests(training))
    return sum(digest in seen for digest in digests(testing))
