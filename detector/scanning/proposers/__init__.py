"""Proposers: from an image to candidates with scores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from detector.base.errors import NotExportableError
from detector.base.records import Record, part_named
from detector.features.tensors import Value
from detector.scanning.candidates import Candidates, Site
from detector.scanning.sizes import Sizes
from detector.scanning.stage import Stage
from detector.scanning.zooms import Zoomer

KINDS = {"cells": "cells:CellProposer", "templates": "templates:Templates", "names": "names:NameProposer"}


class Search(NamedTuple):
    """A proposer, and the heights of the objects to look for with it."""

    proposer: Any
    low: float
    high: float


class Proposer:
    """A subclass is a frozen dataclass. A window needs a score above `threshold` to become a candidate."""

    name: ClassVar[str]
    threshold: float

    @classmethod
    def propose(cls, image: Zoomer, searches: Sequence[Search]) -> Iterator[tuple[int, Site, Candidates]]:
        """At least one batch for each search, with its index. They come together to share their maps."""
        raise NotImplementedError

    def finest_zoom(self, low: float, width: int, height: int) -> float:
        """The largest zoom that it makes of such an image, to find objects from this height up."""
        raise NotImplementedError

    def describe(self) -> Record:
        """Its `map`, the sizes of its `templates`, and the origins of its `networks`."""
        raise NotImplementedError

    def to_record(self) -> Record:
        raise NotImplementedError

    def with_threshold(self, threshold: float) -> Self:
        return replace(self, threshold=threshold)  # type: ignore[type-var]

    def only(self, classes: Sequence[int]) -> Self:
        """For these of its classes. One that gives a single score has nothing to leave out."""
        return self

    def everywhere(self, stages: tuple[Stage, ...]) -> tuple["Proposer", tuple[Stage, ...]]:
        """The parts with which the stages judge every window, and not just the likely ones."""
        if not stages:
            return self, stages
        return self.with_threshold(-np.inf), (replace(stages[0], distinct=1.0), *stages[1:])

    def example(self) -> tuple[Site, Candidates]:
        """A candidate on a blank image, on which to try a model's parts when its file is opened."""
        site = Site(Zoomer(np.zeros((8, 8, 3), np.uint8)))
        return site, Candidates.of(np.array([[0.0, 0, 8, 8]]), np.zeros((1, 1)))

    def to_graph(self, image: Value, sizes: Sizes) -> Iterator[tuple[Site, Candidates]]:
        raise NotExportableError(
            f"it scans the map {self.describe()['map']} with {self.name}; train it with --map learned"
        )


def proposer_from_record(record: Record) -> Proposer:
    return part_named(record, __name__, KINDS)
