"""Readers: from a candidate to the vector that a stage's classifier sees."""

from typing import ClassVar

import numpy as np

from detector.base.errors import NotExportableError
from detector.base.records import Record, part_named
from detector.features.tensors import Value
from detector.machines.decisions import Decision
from detector.scanning import boxes as geometry
from detector.scanning.candidates import Candidates, Site

KINDS = {"pooled": "pooling:Pooling", "crops": "crops:Crops", "tokens": "tokens:Tokens"}


class Reader:
    """A subclass is a frozen dataclass."""

    name: ClassVar[str]

    @property
    def batch(self) -> int:
        """The candidates that it is given at once, which bounds the memory."""
        return 2048

    @property
    def object_height(self) -> float:
        """The height, in pixels, to which it zooms an object; 0 if it only reads the proposer's map."""
        return 0

    def __call__(self, site: Site, found: Candidates) -> np.ndarray:
        raise NotImplementedError

    def judge(
        self, site: Site, found: Candidates, decision: Decision, refiner: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The refined boxes, and the classifier's scores."""
        features = decision.expand(self(site, found))
        return self.refined(found.boxes, features, refiner), decision.score_expanded(features)

    def refined(self, boxes: np.ndarray, features: np.ndarray, refiner: np.ndarray | None) -> np.ndarray:
        return boxes if refiner is None else geometry.move(boxes, features @ refiner[:-1] + refiner[-1])

    def describe(self) -> Record:
        """Its `window` and its `features`, and the origins of its `networks`."""
        raise NotImplementedError

    def to_record(self) -> Record:
        raise NotImplementedError

    def to_graph(self, site: Site, found: Candidates) -> Value:
        raise NotExportableError(
            f"it computes {self.describe()['features']} on {self.name}; "
            "train it without --features or --window"
        )


def reader_from_record(record: Record) -> Reader:
    return part_named(record, __name__, KINDS)
