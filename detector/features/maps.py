"""Feature maps: an image in, a grid of vectors out. A linear machine then scores every position."""

import dataclasses
from typing import ClassVar

import numpy as np

from detector.base.errors import InvalidValueError
from detector.base.records import Record, get, require
from detector.base.specs import parse_spec
from detector.features import cells


@dataclasses.dataclass(frozen=True)
class FeatureMap:
    """A subclass is a frozen dataclass whose fields are its settings, so equal maps are computed once.

    A cell's vector depends only on the pixels within `border` of it. That lets a large image be
    scanned in tiles, and gives a training crop the features of the scanned window.
    Once released, a name never changes its meaning.
    """

    name: ClassVar[str]

    @property
    def stride(self) -> int:
        """The side of a cell, in pixels."""
        raise NotImplementedError

    @property
    def channels(self) -> int:
        raise NotImplementedError

    @property
    def border(self) -> int:
        """The pixels of context that the cells need on each side."""
        raise NotImplementedError

    def grids(self, pixels: np.ndarray) -> np.ndarray:
        """(n, rows, columns, channels) float32, inside the border of (n, height, width, 3) uint8 pixels."""
        raise NotImplementedError

    def pixels_for(self, count: int) -> int:
        """The length of the window that gives this many cells."""
        return count * self.stride + 2 * self.border

    def cells_in(self, pixels: int) -> int:
        return (pixels - 2 * self.border) // self.stride

    def to_record(self) -> Record:
        return {"name": self.name, "settings": dataclasses.asdict(self)}

    def __str__(self) -> str:
        return ":".join([self.name, *(f"{k}={v}".lower() for k, v in dataclasses.asdict(self).items())])

    def _require_choice(self, setting: str, choices: tuple[object, ...]) -> None:
        value, listed = getattr(self, setting), ", ".join(map(str, choices)).lower()
        require(
            type(value) is type(choices[0]) and value in choices,
            f"{self.name}:{setting}={value} is not possible; choose from {listed}.",
        )


@dataclasses.dataclass(frozen=True)
class GradientCells(FeatureMap):
    """Histograms of oriented gradients, with contrast and colour."""

    name = "cells"
    stride = cells.CELL
    channels = cells.CHANNELS
    border = cells.BORDER

    def grids(self, pixels: np.ndarray) -> np.ndarray:
        return cells.cell_maps(pixels)


@dataclasses.dataclass(frozen=True)
class GreyPixels(FeatureMap):
    """Grey values, less the mean and over the deviation of the 9×9 pixels around each.

    That stands in for equalizing each window, which no map can do. A cell holds 2×2 pixels.
    """

    name = "grey"
    stride = 2
    channels = 4
    border = 4
    _VARIANCE_FLOOR = 8.0**2  # keeps noise in flat areas from being blown up

    def grids(self, pixels: np.ndarray) -> np.ndarray:
        import cv2

        count, height, width = pixels.shape[:3]
        rows, columns, side = self.cells_in(height), self.cells_in(width), 2 * self.border + 1
        # The windows are stacked into one image. Where two meet lies their border, which is dropped.
        grey = cv2.cvtColor(pixels.reshape(-1, width, 3), cv2.COLOR_RGB2GRAY)
        sums = cv2.boxFilter(grey, cv2.CV_32F, (side, side), normalize=False)
        squares = cv2.sqrBoxFilter(grey, cv2.CV_32F, (side, side), normalize=False)
        means = sums / side**2
        values = (grey - means) / np.sqrt(squares / side**2 - means**2 + self._VARIANCE_FLOOR)
        inside = values.reshape(count, height, width)[:, self.border :, self.border :]
        blocks = inside[:, : 2 * rows, : 2 * columns].reshape(count, rows, 2, columns, 2)
        return np.ascontiguousarray(blocks.swapaxes(2, 3)).reshape(count, rows, columns, 4)


@dataclasses.dataclass(frozen=True)
class HaarResponses(FeatureMap):
    """Vertical, horizontal and diagonal Haar wavelets of two supports, centred on each cell.

    The values are square roots of the responses, so that one strong edge cannot carry a window.

    Attributes:
        support: the side of the coarser wavelets, in pixels. The finer ones have half of it.
        magnitude: take absolute values, from the strongest colour channel, in place of signed grey ones.
    """

    name = "haar"
    channels = 6
    support: int = 8
    magnitude: bool = True

    def __post_init__(self) -> None:
        self._require_choice("support", (8, 16, 32))
        self._require_choice("magnitude", (True, False))

    @property
    def stride(self) -> int:
        return max(self.support // 8, 2)

    @property
    def border(self) -> int:
        return (self.support - self.stride) // 2

    def grids(self, pixels: np.ndarray) -> np.ndarray:
        from detector.features.haar import Grid, haar_responses
        from detector.features.inputs import luma

        count, rows, columns = len(pixels), self.cells_in(pixels.shape[1]), self.cells_in(pixels.shape[2])
        inset = self.support // 4 // self.stride  # from the first fine wavelet to the first that is centred
        coarse = Grid(self.support, self.stride, rows, columns)
        fine = Grid(self.support // 2, self.stride, rows + inset, columns + inset)
        planes = np.ascontiguousarray(pixels) if self.magnitude else luma(pixels)[..., None]
        values = haar_responses(planes, np.array([coarse, fine]), self.magnitude)
        values = np.copysign(np.sqrt(np.abs(values)), values)
        result = np.empty((count, rows, columns, self.channels), np.float32)
        by_channel = np.moveaxis(result, 3, 1)
        by_channel[:, :3] = values[:, : coarse.size].reshape(count, 3, rows, columns)
        by_channel[:, 3:] = values[:, coarse.size :].reshape(count, 3, *fine[2:])[..., inset:, inset:]
        return result


MAPS: dict[str, type[FeatureMap]] = {kind.name: kind for kind in (GradientCells, GreyPixels, HaarResponses)}


def make_map(spec: str) -> FeatureMap:
    """The map that a SPEC such as `haar:support=16` names."""
    parsed = parse_spec(spec)
    return _build(parsed.name, parsed.settings)


def map_from_record(record: object) -> FeatureMap:
    return _build(get(record, "name", str), get(record, "settings", dict))


def _build(name: str, settings: Record) -> FeatureMap:
    if name not in MAPS:
        raise InvalidValueError(f"No feature map is called {name!r}; choose from learned, {', '.join(MAPS)}.")
    known = [field.name for field in dataclasses.fields(MAPS[name])]
    for key in settings:
        choices = ", ".join(known) or "none"
        require(key in known, f"The map {name} has no setting {key!r}; its settings are: {choices}.")
    return MAPS[name](**settings)
