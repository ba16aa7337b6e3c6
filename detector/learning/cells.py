"""Learning the default proposer: a projection of frozen maps, and linear machines at each of its cells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from detector.base.cores import in_parallel
from detector.base.progress import Report, counting, part_of, unreported
from detector.features.layers import Layer
from detector.features.learned import GridMap, strides_of
from detector.learning import sizing
from detector.learning.cell_machines import MachineLearner
from detector.learning.frames import Frame, frames_of
from detector.learning.maps import learned_map
from detector.learning.projection import fit_layer
from detector.learning.proposing import Batch, ProposerLearner
from detector.learning.recipe import Recipe
from detector.learning.scenes import Scene
from detector.learning.views import View, Viewer
from detector.scanning import boxes as geometry
from detector.scanning.candidates import Candidates, Site
from detector.scanning.proposers import Proposer
from detector.scanning.proposers.cells import CellProposer
from detector.scanning.readers.pooling import Pooling
from detector.scanning.sizes import Sizes
from detector.scanning.zooms import Zoom, Zoomer

HELD_PIXELS = 75_000_000
"""The machines learn from the first views, up to so many zoomed pixels, whose layer stays in memory."""

SECONDS_PER_MEGAPIXEL = {"learned": 0.08, "cells": 0.03, "network": 0.35}
_NO_PIXELS = Zoomer(np.zeros((0, 0, 3), np.uint8))


@dataclass(frozen=True)
class CellRecipe:
    """Linear machines on the joined maps.

    Attributes:
        pixels: the largest area to which a typical image is zoomed.
        object_sides: the least and greatest mean side that small objects are zoomed to, as that area allows.
        smaller: altered views also teach objects down to this share of a zoom's least size. The finest zoom
            must find such objects, and few of them are labelled.
        channels: how many principal components of the maps are kept.
        whitening: from 0, which leaves their variances alone, to 1, which makes them equal.
        windows, ridge: see `MachineLearner`.
    """

    maps: tuple[GridMap, ...] = field(default_factory=lambda: (learned_map(),))
    pixels: int = 310_000
    object_sides: tuple[float, float] = (36, 112)
    smaller: float = 0.7
    channels: int = 64
    whitening: float = 0.5
    windows: int = 5_000
    ridge: float = 1.5e-3

    def learner(
        self, scenes: Sequence[Scene], labels: Sequence[str], sizes: Sizes, recipe: Recipe
    ) -> ProposerLearner:
        return CellLearner(self, scenes, len(labels), sizes, recipe)


class CellLearner(ProposerLearner):
    largest_zoom = math.inf

    def __init__(
        self, own: CellRecipe, scenes: Sequence[Scene], classes: int, sizes: Sizes, recipe: Recipe
    ) -> None:
        self._own, self._classes, self._sizes = own, classes, sizes
        turns = recipe.augmentation.turns
        self._scales, self._typical_side = sizing.choose_scales(
            scenes, sizes, turns, own.pixels, own.object_sides
        )
        self._layer: Layer | None = None
        self._held: dict[View, list[Frame]] = {}

    def zoom(self, scene: Scene) -> float:
        return self._zooms(scene)[0].factor

    def seconds(self, viewer: Viewer) -> float:
        each = sum(
            SECONDS_PER_MEGAPIXEL.get(part.name, SECONDS_PER_MEGAPIXEL["network"]) for part in self._own.maps
        )
        return each * sum(map(self._pixels, viewer.views)) / 1e6

    def fit_features(self, viewer: Viewer, report: Report = unreported) -> Layer:
        """The projection of the maps. It is fitted once."""
        if self._layer is None:
            count = max(
                int(np.searchsorted(np.cumsum(list(map(self._pixels, viewer.views))), HELD_PIXELS)), 1
            )
            views, own = viewer.views[:count], self._own
            frames = dict(
                zip(views, in_parallel(self._frames, views, counting(report, 0, 0.75)), strict=True)
            )
            self._layer = fit_layer(frames, strides_of(own.maps), own.channels, own.whitening)
            projected = in_parallel(self._projected, frames.values(), counting(report, 0.75, 1))
            self._held = dict(zip(views, projected, strict=True))
        return self._layer

    def fit(self, viewer: Viewer, report: Report) -> tuple[Proposer, list[Proposer]]:
        own, layer = self._own, self.fit_features(viewer, part_of(report, 0, 0.65))
        spacing = sizing.window_spacing(self._typical_side, layer.stride)
        fitted, scorer_of = MachineLearner(self._held, layer.stride, spacing, own.windows, own.ridge).fit(
            self._classes
        )
        proposers: list[Proposer] = [
            CellProposer(own.maps, (layer,), self._scales, machines, scorer_of, self.lowest)
            for machines in fitted
        ]
        return proposers[0], proposers[1:]

    def scan(self, proposer: Proposer, view: View, with_pixels: bool) -> list[Batch]:
        assert isinstance(proposer, CellProposer)
        image, objects, batches = Zoomer(view.pixels()) if with_pixels else _NO_PIXELS, view.scene.objects, []
        for frame in self._held.get(view) or self._projected(self._frames(view)):
            site = Site(image, frame.tile, [(frame.grids[0], proposer.layers[0].stride)])
            batches.append(
                Batch(site, proposer.candidates(site, frame.zoom), objects[frame.answers_for(objects)])
            )
        return batches

    def pooled(self, viewer: Viewer, image: np.ndarray, boxes: np.ndarray, pooling: Pooling) -> np.ndarray:
        """The features of any boxes, each at the octave that brings it nearest to a typical object's size."""
        stride, zoomer = self.fit_features(viewer).stride, Zoomer(image)
        octaves = np.round(np.log2(self._typical_side / np.sqrt(geometry.areas(boxes))))
        zooms = [Zoom(2**octave, 0, math.inf) for octave in np.unique(np.minimum(octaves, 2))]
        features = np.zeros((len(boxes), (1 + pooling.grid**2) * self._channels()), np.float32)
        for frame in self._projected(frames_of(zoomer, zooms, self._own.maps)):
            centres, core = geometry.centres(frame.tile.from_image(boxes)), frame.tile.core
            # A later tile takes over the boxes from its core's corner on.
            past = (centres >= core[:2]) | (frame.tile.corner == 0)
            own = (2 ** np.minimum(octaves, 2) == frame.zoom.factor) & past.all(1)
            site = Site(zoomer, frame.tile, [(frame.grids[0], stride)])
            features[own] = pooling(
                site, Candidates.of(boxes[own], boxes[own, :0], site.cells_under(boxes[own]))
            )
        return features

    def forget(self, views: Sequence[View]) -> None:
        for view in views:
            self._held.pop(view, None)

    def _channels(self) -> int:
        assert self._layer
        return self._layer.projections[0].shape[1]

    def _zooms(self, scene: Scene) -> list[Zoom]:
        if scene.is_crop:  # its own scale is arbitrary
            area = self._scales.smallest * self._scales.largest
            return [Zoom(math.sqrt(area / geometry.areas(scene.crop_box)[0]), 0, math.inf)]
        return self._scales.zooms(
            *self._sizes.for_image(scene.width, scene.height), scene.width, scene.height
        )

    def _pixels(self, view: View) -> float:
        shares = sum((zoom.factor / view.zoom) ** 2 for zoom in self._zooms(view.original))
        return shares * view.scene.width * view.scene.height

    def _frames(self, view: View) -> list[Frame]:
        smaller = self._own.smaller if view.number else 1
        zooms = [
            Zoom(z.factor / view.zoom, z.smallest * smaller, z.largest) for z in self._zooms(view.original)
        ]
        return frames_of(Zoomer(view.pixels()), zooms, self._own.maps)

    def _projected(self, frames: list[Frame]) -> list[Frame]:
        assert self._layer
        return [replace(frame, grids=[self._layer(frame.grids)]) for frame in frames]
