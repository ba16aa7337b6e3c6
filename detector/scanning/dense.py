"""Sliding all templates over one shared pyramid, tile by tile."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from detector.features.maps import FeatureMap
from detector.scanning.pyramid import Pyramid
from detector.scanning.template import Template
from detector.scanning.window import Window

TILE = 192
"""Window positions along each side of a tile. It bounds memory and does not change the result."""

OVERHANG = 0.2
"""The share of an object that may lie beyond an edge of the image."""

LARGEST_ZOOM = 4.0
HEADROOM = 1.08
"""An object of the greatest height may show best on the next coarser level."""


@dataclass(frozen=True)
class Search:
    """A template, and the heights of the objects to look for with it."""

    template: Template
    low: float
    high: float
    levels_per_octave: int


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


def scan_levels(pyramid: Pyramid, searches: Sequence[Search]) -> list[np.ndarray]:
    """For each search, a row for each candidate: its box in the image's pixels, and its score.

    Templates that name the same feature map share it on every level that they both scan.
    """
    levels: dict[tuple[float, FeatureMap], list[int]] = defaultdict(list)
    for index, search in enumerate(searches):
        limits = (search.low, search.high, search.levels_per_octave, pyramid.width, pyramid.height)
        for step in level_steps(search.template.window, *limits):
            levels[step, search.template.feature_map].append(index)
    found: list[list[np.ndarray]] = [[np.zeros((0, 5))] for _ in searches]
    for (step, _), indices in sorted(levels.items(), key=lambda level: level[0][0]):
        for which, rows in _scan_level(pyramid, step, [searches[index].template for index in indices]):
            found[indices[which]].append(rows)
    return [np.concatenate(parts) for parts in found]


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
