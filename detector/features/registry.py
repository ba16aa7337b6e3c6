"""Representations by name, and chains of them."""

import copy
import dataclasses
import importlib
import re
from typing import Any, Self

import numpy as np

from detector.base.errors import InvalidValueError
from detector.base.records import Record, get, require
from detector.base.specs import parse_spec, split_chain
from detector.features.base import Representation
from detector.features.outside import Outside, registered

Features = str | Any
"""A SPEC, or an object with `fit` and `transform`."""

_MODULE_AND_CLASS = re.compile(r"\s*(([A-Za-z_][\w.]*):[A-Za-z_]\w*)(:.*|\s*)")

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
    "normalize": "normalize:Normalize",
    "network": "network.representation:Network",
    "columns": "columns:Columns",
}


@dataclasses.dataclass(eq=False)
class Chain(Representation):
    """Representations applied one after another."""

    name = "chain"
    steps: list[Representation] = dataclasses.field(default_factory=list)

    @property
    def has_network(self) -> bool:
        return bool(self.split_after_network()[0].steps)

    def split_after_network(self) -> tuple["Chain", "Chain"]:
        """The steps up to a pretrained network, if there is one, and the rest."""
        count = next((n for n, step in enumerate(self.steps, 1) if step.name == "network"), 0)
        return Chain(self.steps[:count]), Chain(self.steps[count:])

    def fit(self, windows: np.ndarray, y: np.ndarray | None = None) -> Self:
        for step in self.steps[:-1]:
            windows = step.fit_transform(windows, y)
        if self.steps:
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

    def require_savable(self) -> None:
        for step in self.steps:
            step.require_savable()

    def to_record(self) -> Record:
        return {"steps": [step.to_record() for step in self.steps]}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        steps = get(record, "steps", list)
        require(steps, "a representation has no steps")
        return cls([_class_of(get(step, "name", str)).from_record(step) for step in steps])


def make_representation(spec: Features) -> Chain:
    """A new representation from a SPEC such as `equalize+pca:components=40`, or from a transformer."""
    return Chain(
        [_make_step(text) for text in split_chain(spec)] if isinstance(spec, str) else _steps_of(spec)
    )


def _steps_of(transformer: Any) -> list[Representation]:
    """A chain or a scikit-learn Pipeline is taken step by step."""
    if isinstance(transformer, Chain):
        return [step for part in transformer.steps for step in _steps_of(part)]
    if hasattr(transformer, "named_steps"):
        parts = [part for part in transformer.named_steps.values() if part not in (None, "passthrough")]
        return [step for part in parts for step in _steps_of(part)]
    if type(transformer).__module__.startswith("detector.features."):
        return [copy.deepcopy(transformer)]
    return [Outside.of(transformer)]


def _make_step(text: str) -> Representation:
    outside = _MODULE_AND_CLASS.fullmatch(text)
    if outside and outside[2].lower() not in REPRESENTATIONS:
        return Outside.named(outside[1], parse_spec(outside[2] + outside[3]).settings)
    spec = parse_spec(text)
    if spec.name in REPRESENTATIONS:
        return _class_of(spec.name)().set_params(**spec.settings)
    if spec.name in registered():
        return Outside.named(spec.name, spec.settings)
    names = ", ".join([*REPRESENTATIONS, *registered()])
    raise InvalidValueError(
        f"No representation is called {spec.name!r}; choose from {names}, or module:Class."
    )


def _class_of(name: str) -> type[Representation]:
    if name not in REPRESENTATIONS:
        return Outside
    module, class_name = REPRESENTATIONS[name].split(":")
    return getattr(importlib.import_module(f"detector.features.{module}"), class_name)
