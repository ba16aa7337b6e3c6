"""Representations by name, and chains of them."""

import dataclasses
import importlib
from typing import Self

import numpy as np

from detector.base.errors import InvalidValueError
from detector.base.records import Record, get, require
from detector.base.specs import parse_chain
from detector.features.base import Representation

# Each is imported when it is first named, so that detection loads only what its model uses.
REPRESENTATIONS = {
    "hog": "hog:Hog",
    "patches": "patches:PatchKernel",
    "nystroem": "gaussian_map:GaussianMap",
    "pixels": "pixels:Pixels",
    "pca": "pca:PCA",
    "haar": "haar:Haar",
    "wavelet": "wavelet:Wavelet",
    "fisher": "fisher:Fisher",
    "fisher-mixture": "fisher:FisherMixture",
    "lbp": "lbp:LocalBinaryPatterns",
    "equalize": "equalize:Equalize",
    "sigmoid": "sigmoid:Sigmoid",
    "network": "network.representation:Network",
    "columns": "columns:Columns",
}


@dataclasses.dataclass(eq=False)
class Chain(Representation):
    """Representations applied one after another."""

    name = "chain"
    steps: list[Representation] = dataclasses.field(default_factory=list)

    def fit(self, windows: np.ndarray, y: np.ndarray | None = None) -> Self:
        for step in self.steps[:-1]:
            windows = step.fit_transform(windows, y)
        self.steps[-1].fit(windows, y)
        return self

    def fit_transform(self, windows: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
        for step in self.steps:
            windows = step.fit_transform(windows, y)
        return windows

    def transform(self, windows: np.ndarray) -> np.ndarray:
        for step in self.steps:
            windows = step.transform(windows)
        return windows

    def to_record(self) -> Record:
        return {"steps": [step.to_record() for step in self.steps]}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        steps = get(record, "steps", list)
        require(steps, "a representation has no steps")
        return cls([_find(get(step, "name", str)).from_record(step) for step in steps])


def make_representation(spec: str) -> Chain:
    """The unfitted representation that a SPEC such as `equalize+pca:components=40` names."""
    return Chain([_find(step.name)().set_params(**step.settings) for step in parse_chain(spec)])


def _find(name: str) -> type[Representation]:
    if name not in REPRESENTATIONS:
        raise InvalidValueError(
            f"No representation is called {name!r}; choose from {', '.join(REPRESENTATIONS)}."
        )
    module, class_name = REPRESENTATIONS[name].split(":")
    return getattr(importlib.import_module(f"detector.features.{module}"), class_name)
