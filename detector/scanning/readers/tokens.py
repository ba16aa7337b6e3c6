"""A candidate's own token of the large model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from detector.base.records import Record, get
from detector.features.network.owlvit import FEATURES
from detector.scanning.candidates import Candidates, Site
from detector.scanning.readers import Reader


@dataclass(frozen=True)
class Tokens(Reader):
    """`columns` are the features that are kept, or none for all."""

    name = "tokens"
    columns: tuple[int, ...] = ()

    def __call__(self, site: Site, found: Candidates) -> np.ndarray:
        features = site.layers[0][0][found.cells[:, 1], found.cells[:, 2], FEATURES:]
        return features[:, self.columns] if self.columns else features

    def describe(self) -> Record:
        return {"window": "its own box", "features": "the large model's token", "networks": []}

    def to_record(self) -> Record:
        return {"name": self.name, "columns": list(self.columns)}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(tuple(get(record, "columns", list)))
