"""At which zooms an image is scanned, and the tiles that a zoomed image is cut into."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from detector.base.records import Record, get, get_float
from detector.features.learned import GREY, LARGEST_STRIDE

LARGEST_ZOOM = MOST_RAISED = 4.0
TILE, TILE_MARGIN = 2048, 192
"""In zoomed pixels. The margin holds half of the largest object that one zoom looks for."""

FAR_OUTSIDE = 2.0


@dataclass(frozen=True)
class Sizes:
    """The box heights to look for, unless the caller gives others.

    Attributes:
        low, high: pixels, in an image whose mean side is `side`.
        relative: they grow and shrink with the image.
        smallest_side, largest_side: the mean sides of the training images, or 0 if any size will do.
    """

    low: float
    high: float
    relative: bool = False
    side: float = 1.0
    smallest_side: float = 0.0
    largest_side: float = 0.0

    def for_image(self, width: int, height: int) -> tuple[float, float]:
        factor = math.sqrt(width * height) / self.side if self.relative else 1.0
        return self.low * factor, self.high * factor

    def is_unfamiliar(self, width: int, height: int) -> bool:
        low, high = self.smallest_side / FAR_OUTSIDE, self.largest_side * FAR_OUTSIDE
        return bool(high) and not low < math.sqrt(width * height) < high

    @classmethod
    def from_record(cls, record: Record) -> Self:
        low, high, side = (get_float(record, key, 1e-3) for key in ("low", "high", "side"))
        sides = (get_float(record, key, 0) for key in ("smallest_side", "largest_side"))
        return cls(low, high, get(record, "relative", bool), side, *sides)


class Zoom(NamedTuple):
    """A factor on the image, and the mean sides, after it, of the boxes that are looked for there."""

    factor: float
    smallest: float
    largest: float


@dataclass(frozen=True)
class Scales:
    """The sizes that the machines know, in pixels of the zoomed image.

    Attributes:
        finest, coarsest: the first zoom makes the least height `finest`. Each further zoom is `ratio`
            times smaller, until the greatest height is no more than `coarsest`.
        smallest, largest: boxes of a mean side outside these are left to the next zoom, if there is one.
        least_side: a small image is cheap, so the first zoom is raised up to fourfold for this mean side.
    """

    finest: float
    coarsest: float
    ratio: float
    smallest: float
    largest: float
    least_side: float = 0.0

    def zooms(self, low: float, high: float, width: int, height: int) -> list[Zoom]:
        needed = self.finest / low
        factors = [
            min(
                max(needed, min(MOST_RAISED * needed, self.least_side / math.sqrt(width * height))),
                LARGEST_ZOOM,
            )
        ]
        while min(high, height) * factors[-1] > self.coarsest:
            factors.append(factors[-1] / self.ratio)
        return [
            Zoom(factor, self.smallest if index else 0, self.largest if factor > factors[-1] else math.inf)
            for index, factor in enumerate(factors)
        ]

    def to_record(self) -> Record:
        return asdict(self)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        limits = {"finest": 1, "coarsest": 1, "ratio": 1.1, "smallest": 0, "largest": 1, "least_side": 0}
        return cls(**{key: get_float(record, key, least, 4096) for key, least in limits.items()})


class Tile(NamedTuple):
    """A part of a zoomed image, filled up to whole cells.

    Attributes:
        step, corner: its point p lies at p × step + corner in the image.
        core: the part of it, as a box, whose cells no other tile answers for.
    """

    pixels: np.ndarray
    step: np.ndarray
    corner: np.ndarray
    core: tuple[float, float, float, float]


class Zoomer:
    """Cuts tiles from an image and from its halvings, which keep a small zoom from aliasing."""

    def __init__(self, image: np.ndarray) -> None:
        self.height, self.width = image.shape[:2]
        self._halvings = [image]

    def tiles(self, factor: float) -> Iterator[Tile]:
        source, unit = self.source(factor)
        zoom = factor * unit
        for top, bottom, upper, lower in _spans(source.shape[0], zoom):
            for left, right, first, last in _spans(source.shape[1], zoom):
                extent = np.array([right - left, bottom - top])
                width, height = np.maximum(np.round(extent * zoom), 1).astype(int).tolist()
                part = cv2.resize(source[top:bottom, left:right], (width, height))
                filling = (0, -height % LARGEST_STRIDE, 0, -width % LARGEST_STRIDE)
                pixels = cv2.copyMakeBorder(part, *filling, cv2.BORDER_CONSTANT, value=(GREY,) * 3)
                core = (first - left) * zoom, (upper - top) * zoom, (last - left) * zoom, (lower - top) * zoom
                yield Tile(pixels, extent / (width, height) * unit, np.array([left, top]) * unit, core)

    def source(self, factor: float) -> tuple[np.ndarray, int]:
        """The smallest halving with enough pixels for this zoom, and its pixel's size in the image."""
        index = 0
        while factor * 2**index <= 0.5 and min(self._halvings[index].shape[:2]) > 1:
            index += 1
            if index == len(self._halvings):
                last = self._halvings[-1]
                height, width = last.shape[0] // 2, last.shape[1] // 2
                even = last[: 2 * height, : 2 * width]
                self._halvings.append(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
        return self._halvings[index], 2**index


def _spans(length: int, zoom: float) -> Iterator[tuple[int, int, float, float]]:
    """Each tile's start and end along one side, and its core's. Neighbouring cores overlap by a cell."""
    count, margin = math.ceil(length * zoom / TILE), math.ceil(TILE_MARGIN / zoom)
    for index in range(count):
        start, end = length * index // count, length * (index + 1) // count
        slack = LARGEST_STRIDE / zoom
        yield max(start - margin, 0), min(end + margin, length), start - slack, end + slack
