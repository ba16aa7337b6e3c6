"""The large model as a proposer: a box for each of its tokens, with a score for each class's name."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

import cv2
import numpy as np

from detector.base.records import Record, get, get_array, get_float, require
from detector.features.network import owlvit
from detector.features.network.large import LargeModel
from detector.scanning import boxes as geometry
from detector.scanning.candidates import Candidates, Site
from detector.scanning.proposers import Proposer, Search
from detector.scanning.zooms import Zoomer

LEAST_HEIGHT, LARGEST_ZOOM = 10, 2.0
"""Tiles are made finer until the least height is so many of the network's pixels, or they pass this zoom."""

TILE_OVERLAP = 0.2
EDGE = 0.25
"""In patches. A box so near to where a tile was cut shows only a part of its object."""

EVEN_LOGIT, LOGITS_PER_SCORE = -2.0, 3.0
"""They put logits on the scale of all scores: about −1 for background, and above 0 for objects."""


@dataclass(frozen=True, eq=False)
class NameProposer(Proposer):
    """It looks at the whole image, and for small objects also at tiles. `embeddings` has a row a class."""

    name = "names"
    model: LargeModel
    embeddings: np.ndarray
    threshold: float

    @classmethod
    def propose(cls, image: Zoomer, searches: Sequence[Search]) -> Iterator[tuple[int, Site, Candidates]]:
        """The network sees each tile once, for all that hold it."""
        wanted: dict[tuple[LargeModel, float], list[int]] = defaultdict(list)
        for index, (own, low, _) in enumerate(searches):
            for zoom in own.zooms(low, image.width, image.height):
                wanted[own.model, zoom].append(index)
        for (model, zoom), members in wanted.items():
            for pixels, place in _tiles(image, zoom, model):
                site = Site(image, None, [(model.tokens(pixels).astype(np.float32), model.patch)])
                for index in members:
                    yield index, site, searches[index].proposer._candidates(site, place)

    def zooms(self, low: float, width: int, height: int) -> list[float]:
        """The first fits the whole image to the network. Each further one doubles the tiles a side."""
        whole, across = self.model.patch * self.model.side / max(width, height), 1
        zooms = [whole]
        while low * zooms[-1] < LEAST_HEIGHT and zooms[-1] < LARGEST_ZOOM:
            across *= 2
            zooms.append(whole * (across - (across - 1) * TILE_OVERLAP))
        return zooms

    def _candidates(self, site: Site, place: np.ndarray) -> Candidates:
        """`place` is the tile's box, in shares of the image's sides."""
        tokens = site.layers[0][0]
        extent, boxes = np.tile(tokens.shape[1::-1], 2), owlvit.boxes_of(tokens, self.model.side)
        cut = (np.hstack([boxes[:, :2], extent[2:] - boxes[:, 2:]]) < EDGE) & (place != (0, 0, 1, 1))
        shares = boxes / extent * np.tile(place[2:] - place[:2], 2) + np.tile(place[:2], 2)
        scores = (owlvit.logits_of(tokens, self.embeddings) - EVEN_LOGIT) / LOGITS_PER_SCORE
        cells = np.indices((1, *tokens.shape[:2])).reshape(3, -1).T
        found = Candidates.of(shares * np.tile([site.image.width, site.image.height], 2), scores, cells)
        return found[(scores.max(1) > self.threshold) & ~cut.any(1) & (geometry.areas(found.boxes) > 0)]

    def only(self, classes: Sequence[int]) -> Self:
        return replace(self, embeddings=self.embeddings[list(classes)])

    def finest_zoom(self, low: float, width: int, height: int) -> float:
        return self.zooms(low, width, height)[-1]

    def example(self) -> tuple[Site, Candidates]:
        """It needs no weights."""
        site, found = super().example()
        layers = [(np.zeros((1, 1, self.model.values), np.float32), self.model.patch)]
        return site._replace(layers=layers), replace(found, scores=np.zeros((1, len(self.embeddings))))

    def describe(self) -> Record:
        return {"map": "large", "templates": ["names"], "networks": [self.model.origin()]}

    def to_record(self) -> Record:
        own = {"embeddings": self.embeddings, "threshold": self.threshold}
        return {"name": self.name, "model": asdict(self.model), **own}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        model = LargeModel.from_record(get(record, "model", dict))
        embeddings = get_array(record, "embeddings", (None, None))
        require(owlvit.FEATURES + embeddings.shape[1] < model.values, "its names do not fit its network")
        return cls(model, embeddings, get_float(record, "threshold"))


def _tiles(image: Zoomer, zoom: float, model: LargeModel) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each tile's pixels, in whole patches, and its box in shares of the image's sides."""
    source = image.source(zoom)[0]
    extent = source.shape[1::-1]
    across, down = (
        _spans(pixels, side * zoom / model.patch, model.side)
        for pixels, side in zip(extent, (image.width, image.height), strict=True)
    )
    for (top, bottom, rows), (left, right, columns) in itertools.product(down, across):
        size = columns * model.patch, rows * model.patch
        how = cv2.INTER_AREA if size[0] < right - left else cv2.INTER_CUBIC
        pixels = cv2.resize(source[top:bottom, left:right], size, interpolation=how)
        yield pixels, np.array([left, top, right, bottom]) / np.tile(extent, 2)


def _spans(pixels: int, patches: float, most: int) -> list[tuple[int, int, int]]:
    """Along a side, each tile's start and end in pixels, and its patches. A slight squeeze may save one."""
    count = max(math.ceil((patches / most - TILE_OVERLAP) / (1 - TILE_OVERLAP) - 0.1), 1)
    share = 1 / (count - (count - 1) * TILE_OVERLAP)
    length, each = math.ceil(pixels * share), min(math.ceil(patches * share - 1e-6), most)
    return [
        (start, start + length, each) for start in np.linspace(0, pixels - length, count, dtype=int).tolist()
    ]
