"""The thesis's proposer: templates that slide over a hand-made map of one shared pyramid, tile by tile."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from detector.base.records import Record, get, get_int, require
from detector.features.maps import FeatureMap
from detector.scanning.candidates import Candidates, Site
from detector.scanning.proposers import Proposer, Search
from detector.scanning.proposers.filters import Template
from detector.scanning.pyramid import Pyramid
from detector.scanning.stage import Stage
from detector.scanning.window import Window
from detector.scanning.zooms import LARGEST_ZOOM, Zoomer

TILE = 192
"""Window positions along each side of a tile. It bounds memory and does not change the result."""

OVERHANG = 0.2
"""The share of an object that may lie beyond an edge of the image."""

HEADROOM = 1.08
"""An object of the greatest height may show best on the next coarser level."""


@dataclass(frozen=True, eq=False)
class Templates(Proposer):
    """One template for each shape or pose. A candidate's score counts for every class."""

    name = "templates"
    templates: tuple[Template, ...]
    levels_per_octave: int

    @property
    def threshold(self) -> float:  # type: ignore[override]
        return min(template.threshold for template in self.templates)

    def with_threshold(self, threshold: float) -> Self:
        return replace(self, templates=tuple(replace(part, threshold=threshold) for part in self.templates))

    @classmethod
    def propose(cls, image: Zoomer, searches: Sequence[Search]) -> Iterator[tuple[int, Site, Candidates]]:
        """Templates that name the same feature map share it on every level that they both scan."""
        levels: dict[tuple[float, FeatureMap], list[tuple[int, Template]]] = defaultdict(list)
        for index, (own, low, high) in enumerate(searches):
            for template in own.templates:
                limits = (low, high, own.levels_per_octave, image.width, image.height)
                for step in level_steps(template.window, *limits):
                    levels[step, template.feature_map].append((index, template))
        found = [[np.zeros((0, 5))] for _ in searches]
        for (step, _), members in sorted(levels.items(), key=lambda level: level[0][0]):
            for which, rows in _scan_level(image.pyramid, step, [template for _, template in members]):
                found[members[which][0]].append(rows)
        for index, rows in enumerate(map(np.concatenate, found)):
            yield index, Site(image), Candidates.of(rows[:, :4], rows[:, 4:])

    def everywhere(self, stages: tuple[Stage, ...]) -> tuple[Proposer, tuple[Stage, ...]]:
        from detector.scanning.proposers.every_window import EveryWindow

        return EveryWindow(stages[-1]) if stages else self, ()

    def finest_zoom(self, low: float, width: int, height: int) -> float:
        return max(template.window.object_height for template in self.templates) / low

    def describe(self) -> Record:
        windows = [str(template.window) for template in self.templates]
        return {"map": str(self.templates[0].feature_map), "templates": windows, "networks": []}

    def to_record(self) -> Record:
        templates = [template.to_record() for template in self.templates]
        return {"name": self.name, "templates": templates, "levels_per_octave": self.levels_per_octave}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        templates = tuple(map(Template.from_record, get(record, "templates", list)))
        require(templates, "it has no template")
        return cls(templates, get_int(record, "levels_per_octave", 1, 16))


def level_steps(
    window: Window, low: float, high: float, levels_per_octave: int, width: int, height: int
) -> list[float]:
    """Image pixels per level pixel, for each level on which the window fits an object of such a height.

    The levels lie on one grid of scales whatever is searched for, so that searches share them.
    """
    room = min(width / window.object_width, height / window.object_height) / (1 - OVERHANG)
    finest, coarsest = (
        max(low / window.object_height, 1 / LARGEST_ZOOM),
        min(HEADROOM * high / window.object_height, room),
    )
    if finest > coarsest:
        return []
    first, last = (
        round(math.log2(step) * levels_per_octave + shift) for step, shift in ((finest, 0.2), (coarsest, 0))
    )
    return [2 ** (level / levels_per_octave) for level in range(min(first, last), last + 1)]


def _positions(length: float, cells: int, object_length: float, stride: int) -> tuple[int, int]:
    """The first position of a window along one side, and the position past its last, in cells."""
    reach = (cells - object_length / stride) / 2 + OVERHANG * object_length / stride
    first = -round(reach)
    return first, max(round(length / stride - cells + reach), first) + 1


def _scan_level(pyramid: Pyramid, step: float, templates: list[Template]) -> Iterator[tuple[int, np.ndarray]]:
    feature_map = templates[0].feature_map
    stride, border = feature_map.stride, feature_map.border
    shapes = [template.filters.shape[1:3] for template in templates]
    spans = [
        _positions(pyramid.height / step, rows, template.window.object_height, stride)
        + _positions(pyramid.width / step, columns, template.window.object_width, stride)
        for template, (rows, columns) in zip(templates, shapes, strict=True)
    ]
    tops, bottoms, lefts, rights = zip(*spans, strict=True)
    for tile_top in range(min(tops), max(bottoms), TILE):
        for tile_left in range(min(lefts), max(rights), TILE):
            # One more position on each side tells whether a score at the tile's edge is a peak.
            top, left = max(tile_top - 1, min(tops)), max(tile_left - 1, min(lefts))
            rows = max(
                min(end, tile_top + TILE + 1) + shape[0] for end, shape in zip(bottoms, shapes, strict=True)
            )
            columns = max(
                min(end, tile_left + TILE + 1) + shape[1] for end, shape in zip(rights, shapes, strict=True)
            )
            size = feature_map.pixels_for(columns - 1 - left), feature_map.pixels_for(rows - 1 - top)
            cells = feature_map.grids(
                pyramid.region(left * stride - border, top * stride - border, *size, step)
            )[0]
            core = (tile_top - top, tile_top + TILE - top, tile_left - left, tile_left + TILE - left)
            for index, (template, span) in enumerate(zip(templates, spans, strict=True)):
                found = template.candidates(
                    cells, (span[0] - top, span[1] - top, span[2] - left, span[3] - left), core
                )
                if len(found):
                    found[:, :4] = (found[:, :4] + (left, top, left, top)) * (stride * step)
                    yield index, found
