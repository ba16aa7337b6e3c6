"""At which zooms an image is scanned, and the tiles that a zoomed image is cut into."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import cv2
import numpy as np

from detector.base.records import Record, get_float
from detector.features.learned import GREY, GridMap, strides_of, unit_of
from detector.features.tensors import Value, op, shape_of
from detector.scanning.sizes import UNLIMITED, Sizes

if TYPE_CHECKING:
    from detector.scanning.pyramid import Pyramid

LARGEST_ZOOM = MOST_RAISED = 4.0
TILE = 2048
"""In zoomed pixels, without the margins."""

TALLEST_IMAGE, FIRST_HALVINGS = 8192, 5
"""A graph has a fixed number of zooms. They are enough for an object that fills an image this high."""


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

    def first_zoom(self, low: Value, width: Value, height: Value) -> Value:
        needed = self.finest / low
        raised = np.minimum(MOST_RAISED * needed, self.least_side / np.sqrt(width * height))
        return np.minimum(np.maximum(needed, raised), LARGEST_ZOOM)

    def zooms(self, low: float, high: float, width: int, height: int) -> list[Zoom]:
        factors = [float(self.first_zoom(low, width, height))]
        while min(high, height) * factors[-1] > self.coarsest:
            factors.append(factors[-1] / self.ratio)
        return [
            Zoom(factor, self.smallest if index else 0, self.largest if factor > factors[-1] else math.inf)
            for index, factor in enumerate(factors)
        ]

    def to_graph(self, image: Value, sizes: Sizes, unit: int) -> Iterator[tuple["Tile", Zoom]]:
        """Each zoom as one tile. One that the image does not need has a single pixel, and admits no box."""
        width, height = shape_of(image, 1), shape_of(image, 0)
        low, high = sizes.for_image(width, height)
        factor, tallest = self.first_zoom(low, width, height), np.minimum(high, height)
        span = (sizes.high if sizes.relative else min(sizes.high, TALLEST_IMAGE)) * self.finest / sizes.least
        count = 1 + max(math.ceil(math.log(span / self.coarsest, self.ratio)), 0)
        source = image.transpose(1, 0, 2)[None].astype(float)  # by columns, which `_resized` blends first
        scale, needed = 1.0, factor > 0
        for index in range(count):
            for _ in range(math.ceil(math.log2(self.ratio)) if index else FIRST_HALVINGS):
                halved = ~(factor * scale > 0.5) & (shape_of(source, 1, 2).min(0) > 1)
                shares = np.where(halved, [1, 0.5, 0.5, 1], [1, 1, 1, 1])
                source, scale = (
                    np.floor(op("Resize", source, "", shares, mode="linear") + 0.5),
                    scale / shares[1],
                )
            extent = shape_of(source, 1, 2)
            size = np.where(needed, np.maximum(np.rint(extent * (factor * scale)), 1), 1)
            pads = np.concatenate(
                [[0] * 5, (np.ceil(size / unit) * unit - size)[np.array([1, 0])], [0]]
            ).astype(int)
            pixels = op("Pad", _resized(source, size), pads, np.array(GREY, np.uint8))
            goes_on = (tallest * factor > self.coarsest) & np.array(index + 1 < count)
            largest: Value = np.where(needed, np.where(goes_on, self.largest, UNLIMITED), -1)
            yield (
                Tile(pixels, extent / size * scale, np.zeros(2)),
                Zoom(factor, self.smallest if index else 0, largest),
            )
            factor, needed = factor / self.ratio, needed & goes_on

    @classmethod
    def from_record(cls, record: Record) -> Self:
        limits = {"finest": 1, "coarsest": 1, "ratio": 1.1, "smallest": 0, "largest": 1, "least_side": 0}
        return cls(**{key: get_float(record, key, least, 4096) for key, least in limits.items()})


def _resized(source: Value, size: Value) -> Value:
    """OpenCV's linear resize, with its rounding: a network of 8-bit integers notices a pixel's last bit."""

    def taps(lines: Value, length: Value, clipped: bool) -> Iterator[tuple[Value, Value]]:
        """The two lines that each new one lies between, with their shares of 2,048."""
        extent = shape_of(lines, 0)
        places = ((op("Range", 0, length, 1) * 2 + 1) * extent - length) / (length * 2)
        places = np.clip(places, 0, extent - 1) if clipped else places
        first = np.floor(places)
        for index, share in ((first, 1 - (places - first)), (first + 1, places - first)):
            yield lines[np.clip(index, 0, extent - 1).astype(int)], np.rint(share * 2048)[:, None, None]

    def scaled(values: Value, share: Value) -> Value:
        """Their product over 65,536, rounded down. It is taken in two parts, which float32 holds exactly."""
        eighths = np.floor(share / 8)
        return np.floor((values * eighths + np.floor(values * (share / 8 - eighths))) * 2**-13)

    left, right = (line * (share / 16) for line, share in taps(source[0], size[0], True))
    upper, lower = (scaled(*tap) for tap in taps(np.floor(left + right).transpose(1, 0, 2), size[1], False))
    return ((upper + lower) * 0.25 + 0.5).astype(np.uint8)[None]


class Tile(NamedTuple):
    """A part of a zoomed image, filled up to whole cells.

    Attributes:
        step, corner: its point p lies at p × step + corner in the image.
        core: the part of it, as a box, whose cells no other tile answers for.
    """

    pixels: np.ndarray
    step: np.ndarray
    corner: np.ndarray
    core: tuple[int, int, int, int] = (0, 0, 2**30, 2**30)

    def from_image(self, boxes: np.ndarray) -> np.ndarray:
        return (boxes - np.tile(self.corner, 2)) / np.tile(self.step, 2)

    def to_image(self, shapes: np.ndarray, points: int) -> np.ndarray:
        """For rows of so many points, x then y."""
        return shapes * np.tile(self.step, points) + np.tile(self.corner, points)


class Zoomer:
    """An RGB uint8 image at any zoom. It keeps the halvings, which stop a small zoom from aliasing."""

    def __init__(self, image: np.ndarray) -> None:
        self.height, self.width = image.shape[:2]
        self._halvings = [image]

    @cached_property
    def pyramid(self) -> "Pyramid":
        """For templates and crops. Its code is compiled, so only they import it."""
        from detector.scanning.pyramid import Pyramid

        return Pyramid(self._halvings[0])

    def tiles(self, factor: float, maps: Sequence[GridMap]) -> Iterator[Tile]:
        """They are cut along the maps' cells, with margins of their reach, so their cells are the whole's."""
        unit, reach = unit_of(strides_of(maps)), max(part.reach for part in maps)
        source, scale = self.source(factor)
        extent = np.array(source.shape[1::-1])
        size = np.maximum(np.round(extent * (factor * scale)), 1).astype(int)
        step, (width, height) = extent / size, size.tolist()
        whole = source if (size == extent).all() else None
        if whole is None and width * height <= max(extent.prod(), 4 * TILE**2):
            whole = cv2.resize(source, (width, height))
        for rows, columns in itertools.product(_spans(height, unit, reach), _spans(width, unit, reach)):
            (top, bottom, upper, lower), (left, right, first, last) = rows, columns
            corner = step * (left, top)
            if whole is None:  # too large to hold
                matrix = np.column_stack([np.diag(step), corner + step / 2 - 0.5])
                flags, edges = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
                part = cv2.warpAffine(source, matrix, (right - left, bottom - top), None, flags, edges)
            else:
                part = whole[top:bottom, left:right]
            filling = (0, -bottom % unit, 0, -right % unit)
            pixels = cv2.copyMakeBorder(part, *filling, cv2.BORDER_CONSTANT, value=(GREY,) * 3)
            yield Tile(pixels, step * scale, corner * scale, (first, upper, last, lower))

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


def _spans(length: int, unit: int, reach: int) -> Iterator[tuple[int, int, int, int]]:
    """Each tile's start and end along one side, and then its core's, counted from that start."""
    margin = unit * math.ceil(reach / unit)
    inner = max(length - 2 * margin, 1)  # the image's own edges need no margin
    core = unit * math.ceil(inner / math.ceil(inner / TILE) / unit)
    for start in range(0, inner, core):
        end = start + core + 2 * margin
        yield start, min(end, length), margin * (start > 0), core + margin * (1 + (end >= length))
