"""Frames: a view at each zoom, as the grids of the feature maps."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from detector.features.learned import GridMap
from detector.learning.views import Memory
from detector.scanning import boxes as geometry
from detector.scanning.zooms import Tile, Zoom, Zoomer

_grids = Memory(300 * 2**20)


@dataclass(frozen=True, eq=False)
class Frame:
    """Its tile has given up its pixels for the grids."""

    tile: Tile
    zoom: Zoom
    grids: list[np.ndarray]

    def answers_for(self, boxes: np.ndarray) -> np.ndarray:
        sides = np.sqrt(geometry.areas(self.tile.from_image(boxes)))
        return (sides >= self.zoom.smallest) & (sides <= self.zoom.largest)


def frames_of(image: Zoomer, zooms: Sequence[Zoom], maps: Sequence[GridMap]) -> list[Frame]:
    return [
        Frame(tile._replace(pixels=tile.pixels[:0].copy()), zoom, _grids_of(maps, tile.pixels))
        for zoom in zooms
        for tile in image.tiles(zoom.factor, maps)
    ]


def _grids_of(maps: Sequence[GridMap], pixels: np.ndarray) -> list[np.ndarray]:
    """Remembered for the life of the process, so that training again with more images is quick."""
    key = pixels.shape, hashlib.sha256(pixels.data).digest()
    return [grid for part in maps for grid in _grids.get((part.identity, key), partial(part.grids, pixels))]
