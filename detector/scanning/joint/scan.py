"""The scan of one image by joint components: zooms, maps, proposals, the kernel machine, suppression."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from detector.scanning import boxes as geometry
from detector.scanning.joint.component import JointComponent
from detector.scanning.joint.pooling import Pooling
from detector.scanning.joint.proposer import Proposer, as_points
from detector.scanning.joint.scales import Tile, Zoom, Zoomer
from detector.scanning.suppression import RIVAL_OVERLAP, demote, keep_best, suppress

DUPLICATE_OVERLAP = 0.7
"""Proposals that overlap more than this would get much the same answer from the kernel machine."""

LOWEST_SCORE = -0.95
CANDIDATES_AT_ONCE = 2048


class Proposals(NamedTuple):
    """What the linear stage finds on a tile.

    Attributes:
        layers, cells: where each was proposed, as a layer's index, and a row and column in it.
        shapes: its box's corners and any landmarks, in the tile's pixels.
        scores: from each linear machine.
    """

    layers: np.ndarray
    cells: np.ndarray
    shapes: np.ndarray
    scores: np.ndarray

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, index: np.ndarray | slice) -> "Proposals":
        return Proposals(*(column[index] for column in self))


class Scored(NamedTuple):
    """Boxes and landmarks in the image's pixels, with a score for each class."""

    shapes: np.ndarray
    scores: np.ndarray

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Settled(NamedTuple):
    """A row for each detection: its shape, its score before calibration, and its class's index."""

    shapes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray


def scan_jointly(
    image: np.ndarray,
    components: Sequence[JointComponent],
    limits: Sequence[tuple[float, float]],
    exhaustive: bool,
) -> list[Settled]:
    """Each component's detections. A map is computed once at each zoom, for all that hold it."""
    zoomer = Zoomer(image)
    wanted: dict[float, list[tuple[int, Zoom]]] = defaultdict(list)
    for index, (component, heights) in enumerate(zip(components, limits, strict=True)):
        for zoom in component.scales.zooms(*heights, zoomer.width, zoomer.height):
            wanted[zoom.factor].append((index, zoom))
    found: list[list[Scored]] = [[] for _ in components]
    for factor, searches in sorted(wanted.items()):
        maps = {part.identity: part for index, _ in searches for part in components[index].maps}
        for tile in zoomer.tiles(factor):
            grids = {identity: part.grids(tile.pixels) for identity, part in maps.items()}
            for index, zoom in searches:
                own = [grid for part in components[index].maps for grid in grids[part.identity]]
                found[index] += _scan_tile(components[index], own, tile, zoom, exhaustive)
    return [
        settle(Scored.join(parts), (zoomer.width, zoomer.height), c.overlap, c.nesting, c.exclusive)
        for c, parts in zip(components, found, strict=True)
    ]


def _scan_tile(
    component: JointComponent, grids: list[np.ndarray], tile: Tile, zoom: Zoom, exhaustive: bool
) -> list[Scored]:
    layers = [(layer(grids), layer.stride) for layer in component.layers]
    proposals = propose(component.proposer, layers, tile, zoom, exhaustive)
    share = 0 if exhaustive else component.linear_share
    return [
        _score_proposals(
            component, layers, proposals.take(slice(start, start + CANDIDATES_AT_ONCE)), tile, share
        )
        for start in range(0, max(len(proposals.cells), 1), CANDIDATES_AT_ONCE)
    ]


def _score_proposals(
    component: JointComponent,
    layers: Sequence[tuple[np.ndarray, int]],
    proposals: Proposals,
    tile: Tile,
    share: float,
) -> Scored:
    features = pool(component.pooling, layers, proposals)
    linear = proposals.scores[:, [kind.scorer for kind in component.classes]]
    shapes = refine(in_image(proposals.shapes, tile), features, component.refiner)
    return Scored(shapes, share * linear + (1 - share) * component.decisions(features))


def propose(
    proposer: Proposer,
    layers: Sequence[tuple[np.ndarray, int]],
    tile: Tile,
    zoom: Zoom,
    everywhere: bool = False,
) -> Proposals:
    """The distinct windows that pass the linear stage, on layers given with their strides."""
    parts = []
    for index, (values, stride) in enumerate(layers):
        scores = proposer.scores(values)
        cells = np.argwhere(scores.max(0) > (-np.inf if everywhere else proposer.threshold))
        shapes = proposer.shapes(values, cells) * stride
        parts.append(
            Proposals(np.full(len(cells), index), cells, shapes, scores[:, cells[:, 0], cells[:, 1]].T)
        )
    found = Proposals.join(parts)
    boxes = found.shapes[:, :4]
    centres, sides = geometry.centres(boxes), np.sqrt(geometry.sizes(boxes).prod(1))
    in_core = ((centres >= tile.core[:2]) & (centres < tile.core[2:])).all(1)
    found = found.take(in_core & (sides >= zoom.smallest) & (sides <= zoom.largest))
    return (
        found
        if everywhere
        else found.take(suppress(found.shapes[:, :4], found.scores.max(1), DUPLICATE_OVERLAP))
    )


def pool(pooling: Pooling, layers: Sequence[tuple[np.ndarray, int]], proposals: Proposals) -> np.ndarray:
    features = np.empty((len(proposals.cells), (1 + pooling.grid**2) * layers[0][0].shape[2]), np.float32)
    for index in np.unique(proposals.layers):
        (values, stride), own = layers[index], proposals.layers == index
        features[own] = pooling(values, proposals.cells[own], proposals.shapes[own, :4] / stride)
    return features


def in_image(shapes: np.ndarray, tile: Tile) -> np.ndarray:
    return (as_points(shapes) * tile.step + tile.corner).reshape(shapes.shape)


def refine(shapes: np.ndarray, features: np.ndarray, refiner: np.ndarray) -> np.ndarray:
    return np.hstack([geometry.move(shapes[:, :4], features @ refiner[:-1] + refiner[-1]), shapes[:, 4:]])


def settle(found: Scored, size: tuple[int, int], overlap: float, nesting: float, exclusive: bool) -> Settled:
    """One clipped box for each object. Where classes claim the same box, the less likely are demoted."""
    boxes = geometry.clip(found.shapes[:, :4], *size)
    rows, classes = np.nonzero((found.scores > LOWEST_SCORE) & (geometry.sizes(boxes).min(1) >= 1)[:, None])
    apart = np.outer(classes, [size[0] + 1, 0] * 2)  # side by side, so that one pass serves all classes
    kept, voted, scores = keep_best(
        boxes[rows] + apart, found.scores[rows, classes].astype(float), overlap, nesting
    )
    boxes = geometry.clip(voted - apart[kept], *size)
    if exclusive and found.scores.shape[1] > 1:
        scores = demote(scores, suppress(boxes, scores, RIVAL_OVERLAP))
    return Settled(np.hstack([boxes, found.shapes[rows[kept], 4:]]), scores, classes[kept])
