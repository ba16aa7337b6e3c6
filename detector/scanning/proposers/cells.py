"""The default proposer: linear machines at every cell of a network's map."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np

from detector.base.records import Record, get, get_array, get_float, get_int, require
from detector.features.layers import Layer
from detector.features.learned import GridMap, grid_map_from_record, strides_of, unit_of
from detector.features.tensors import Value, op, positions
from detector.scanning import boxes as geometry
from detector.scanning.candidates import ABSENT, Candidates, Site
from detector.scanning.detections import LANDMARKS
from detector.scanning.proposers import Proposer, Search
from detector.scanning.sizes import Sizes
from detector.scanning.zooms import Scales, Tile, Zoom, Zoomer

LEAST_SIDE = 0.25
"""In cells. It keeps a wild estimate a box."""


@cache
def window_steps(spacing: int) -> np.ndarray:
    """The rows and columns, from a cell, of the cells that its window holds."""
    return (np.indices((3, 3)).reshape(2, -1).T - 1) * spacing if spacing else np.zeros((1, 2), int)


def windows(values: np.ndarray, cells: np.ndarray, spacing: int) -> np.ndarray:
    """The feature vector of the window at each of the (n, 2) rows and columns. Outside the layer it is 0."""
    if not spacing:
        return values[cells[:, 0], cells[:, 1]]
    places = cells[:, None] + window_steps(spacing)
    inside = np.clip(places, 0, np.subtract(values.shape[:2], 1))
    vectors = values[inside[..., 0], inside[..., 1]]
    vectors[(inside != places).any(2)] = 0
    return vectors.reshape(len(cells), 9 * values.shape[2])


@dataclass(frozen=True, eq=False)
class WindowMachines:
    """Each matrix has a row for each feature of a window, and then the offsets.

    Attributes:
        spacing: a window is 3×3 cells, so many apart; or with 0, a single cell.
        scorers: a column for each class, or for each group of classes that look alike.
        geometry: in cells from the window's centre, the distances to the left, top, right and bottom of the
            object's box; and then, if it has any, the x and y of each landmark.
    """

    spacing: int
    scorers: np.ndarray
    geometry: np.ndarray

    def scores(self, values: np.ndarray) -> np.ndarray:
        """(scorers, rows, columns), for a (rows, columns, channels) layer."""
        rows, columns, channels = values.shape
        steps, reach = window_steps(self.spacing), self.spacing
        terms = (self._by_step @ values.reshape(-1, channels).T).reshape(len(steps), -1, rows, columns)
        total = terms[0]
        if reach:
            total = np.zeros((terms.shape[1], rows + 2 * reach, columns + 2 * reach), np.float32)
            for (top, left), term in zip((reach - steps).tolist(), terms, strict=True):
                total[:, top : top + rows, left : left + columns] += term
        total += self.scorers[-1, :, None, None]
        return total[:, reach : reach + rows, reach : reach + columns]

    def distances(self, values: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """What `geometry` gives at each of the (n, 2) rows and columns."""
        return windows(values, cells, self.spacing) @ self.geometry[:-1] + self.geometry[-1]

    def to_graph(self, values: Value) -> tuple[Value, Value]:
        """The scores and the distances, with a row for each cell of a (1, channels, rows, columns) layer."""
        matrix, side = np.hstack([self.scorers, self.geometry]), 3 if self.spacing else 1
        kernel = matrix[:-1].reshape(side, side, -1, matrix.shape[1]).transpose(3, 2, 0, 1)
        spread: Record = {"dilations": [max(self.spacing, 1)] * 2, "pads": [self.spacing] * 4}
        outputs = (
            op("Conv", values, kernel, matrix[-1], **spread).reshape(matrix.shape[1], -1).transpose(1, 0)
        )
        return outputs[:, : self.scorers.shape[1]], outputs[:, self.scorers.shape[1] :]

    @cached_property
    def _by_step(self) -> np.ndarray:
        count = len(window_steps(self.spacing))
        weights = self.scorers[:-1].reshape(count, -1, self.scorers.shape[1]).transpose(0, 2, 1)
        return np.ascontiguousarray(weights).reshape(-1, weights.shape[2])

    @classmethod
    def from_record(cls, record: Record) -> Self:
        scorers = get_array(record, "scorers", (None, None))
        distances = get_array(record, "geometry", (len(scorers), None))
        require(distances.shape[1] in (4, 4 + 2 * LANDMARKS), "its linear machines give no box")
        return cls(get_int(record, "spacing", 0, 16), scorers, distances)


@dataclass(frozen=True, eq=False)
class CellProposer(Proposer):
    """The same machines serve every layer. `scorer_of` has each class's column among their scorers."""

    name = "cells"
    maps: tuple[GridMap, ...]
    layers: tuple[Layer, ...]
    scales: Scales
    machines: WindowMachines
    scorer_of: tuple[int, ...]
    threshold: float

    @classmethod
    def propose(cls, image: Zoomer, searches: Sequence[Search]) -> Iterator[tuple[int, Site, Candidates]]:
        """A map is computed once at each zoom, for all that hold it."""
        wanted: dict[tuple[float, int], list[tuple[int, Self, Zoom]]] = defaultdict(list)
        for index, (own, low, high) in enumerate(searches):
            for zoom in own.scales.zooms(low, high, image.width, image.height):
                wanted[zoom.factor, unit_of(strides_of(own.maps))].append((index, own, zoom))
        for (factor, _), members in wanted.items():
            maps = {part.identity: part for _, own, _ in members for part in own.maps}
            for tile in image.tiles(factor, list(maps.values())):
                grids = {identity: part.grids(tile.pixels) for identity, part in maps.items()}
                for index, own, zoom in members:
                    site = own._site(
                        image, tile, [grid for part in own.maps for grid in grids[part.identity]]
                    )
                    yield index, site, own.candidates(site, zoom)

    def candidates(self, site: Site, zoom: Zoom) -> Candidates:
        """From the cells of the site's core."""
        assert site.tile
        parts = []
        for index, (values, stride) in enumerate(site.layers):
            scores = self.machines.scores(values)
            left, top, right, bottom = (edge // stride for edge in site.tile.core)
            rows, columns = np.nonzero(scores[:, top:bottom, left:right].max(0) > self.threshold)
            cells = np.column_stack([np.full(len(rows), index), rows + top, columns + left])
            distances = self.machines.distances(values, cells[:, 1:])
            parts.append(
                (cells, np.full(len(rows), stride), scores[:, cells[:, 1], cells[:, 2]].T, distances)
            )
        found, fits = self._placed(site.tile, zoom, *map(np.concatenate, zip(*parts, strict=True)))
        return found if fits.all() else found[fits]

    def to_graph(self, image: Value, sizes: Sizes) -> Iterator[tuple[Site, Candidates]]:
        strides = strides_of(self.maps)
        for tile, zoom in self.scales.to_graph(image, sizes, unit_of(strides)):
            grids = [grid for part in self.maps for grid in part.to_graph(tile.pixels)]
            layers, parts = [(layer.to_graph(grids, strides), layer.stride) for layer in self.layers], []
            for index, (values, stride) in enumerate(layers):
                rows, columns = positions(values, 2)[:, None, None], positions(values, 3)[:, None]
                cells = (rows * [0, 1, 0] + columns * [0, 0, 1] + [index, 0, 0]).reshape(-1, 3)
                parts.append((cells, cells[:, 0] * 0 + stride, *self.machines.to_graph(values)))
            found, fits = self._placed(tile, zoom, *map(np.concatenate, zip(*parts, strict=True)))
            passes = fits & (found.scores.max(1) > self.threshold)
            scores = np.where(passes[:, None], found.scores, ABSENT)
            yield Site(image, tile, layers), replace(found, scores=scores)

    def _placed(
        self, tile: Tile, zoom: Zoom, cells: Value, strides: Value, scores: Value, distances: Value
    ) -> tuple[Candidates, Value]:
        """The cells' candidates, and whether each is of a size that this zoom answers for."""
        points = self.machines.geometry.shape[1] // 2
        opposite = np.maximum(distances[:, 2:4], LEAST_SIDE - distances[:, :2])
        shapes = np.concatenate([-distances[:, :2], opposite, distances[:, 4:]], axis=1)
        shapes = (shapes + cells.take(np.tile([2, 1], points), axis=1) + 0.5) * strides[:, None]
        sides, shapes = np.sqrt(geometry.areas(shapes)), tile.to_image(shapes, points)
        found = Candidates(shapes[:, :4], shapes[:, 4:], scores.take(np.array(self.scorer_of), axis=1), cells)
        return found, ~((sides < zoom.smallest) | (sides > zoom.largest))

    def _site(self, image: Zoomer, tile: Tile, grids: Sequence[np.ndarray]) -> Site:
        return Site(image, tile, [(layer(grids), layer.stride) for layer in self.layers])

    def only(self, classes: Sequence[int]) -> Self:
        columns, scorer_of = np.unique([self.scorer_of[index] for index in classes], return_inverse=True)
        machines = replace(self.machines, scorers=self.machines.scorers[:, columns])
        return replace(self, machines=machines, scorer_of=tuple(scorer_of.tolist()))

    def finest_zoom(self, low: float, width: int, height: int) -> float:
        return float(self.scales.first_zoom(low, width, height))

    def example(self) -> tuple[Site, Candidates]:
        unit = unit_of(strides_of(self.maps))
        image = Zoomer(np.zeros((unit, unit, 3), np.uint8))
        (tile,) = image.tiles(1, self.maps)
        site = self._site(image, tile, [grid for part in self.maps for grid in part.grids(tile.pixels)])
        fits = all(len(values) * stride == unit for values, stride in site.layers)
        require(site.layers and fits, "it has no layer, or one that does not have the stated stride")
        return site, self.with_threshold(-np.inf).candidates(site, Zoom(1, 0, np.inf))[:1]

    def describe(self) -> Record:
        return {
            "map": "+".join(part.name for part in self.maps),
            "templates": ["3x3" if self.machines.spacing else "1x1"],
            "networks": [origin for part in self.maps for origin in part.origins()],
        }

    def to_record(self) -> Record:
        return {
            "name": self.name,
            "maps": [part.to_record() for part in self.maps],
            "layers": [layer.to_record() for layer in self.layers],
            "scales": asdict(self.scales),
            "machines": asdict(self.machines),
            "scorer_of": list(self.scorer_of),
            "threshold": self.threshold,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        machines = WindowMachines.from_record(get(record, "machines", dict))
        scorer_of, columns = tuple(get(record, "scorer_of", list)), range(machines.scorers.shape[1])
        require(all(type(n) is int and n in columns for n in scorer_of), "a class has no linear machine")
        return cls(
            tuple(map(grid_map_from_record, get(record, "maps", list))),
            tuple(map(Layer.from_record, get(record, "layers", list))),
            Scales.from_record(get(record, "scales", dict)),
            machines,
            scorer_of,
            get_float(record, "threshold"),
        )
