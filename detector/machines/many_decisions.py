"""Decisions with a score for each of several classes. Needs numpy only."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from detector.base.records import Record, get, get_array, require
from detector.machines.decisions import Decision, decision_from_record
from detector.machines.kernels.algebra import Kernel
from detector.machines.kernels.pairs import Pairs, Points
from detector.machines.kernels.registry import kernel_from_record


class SharedKernelDecisions:
    """Σ_j coefficients[j, c] K(x, vectors[j]) + offsets[c]: one more class costs one more column."""

    name = "shared-kernel"

    def __init__(
        self, kernel: Kernel, vectors: np.ndarray, coefficients: np.ndarray, offsets: np.ndarray
    ) -> None:
        self.kernel, self.coefficients, self.offsets = kernel, coefficients, offsets
        self.vectors, self.dimension, self._points = vectors, vectors.shape[1], Points(vectors)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.kernel.evaluate(Pairs(features, self._points)) @ self.coefficients + self.offsets

    def to_record(self) -> Record:
        arrays = {key: vars(self)[key] for key in ("vectors", "coefficients", "offsets")}
        return {"name": self.name, "kernel": self.kernel.to_record(), **arrays}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        vectors, offsets = get_array(record, "vectors", (None, None)), get_array(record, "offsets", (None,))
        kernel = kernel_from_record(get(record, "kernel", dict), vectors.shape[1])
        return cls(kernel, vectors, get_array(record, "coefficients", (len(vectors), len(offsets))), offsets)


class SeparateDecisions:
    """Any decision for each class."""

    def __init__(self, members: Sequence[Decision]) -> None:
        require(len({member.dimension for member in members}) == 1, "its classifiers take different features")
        self.members, self.dimension, self.name = tuple(members), members[0].dimension, members[0].name

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return np.column_stack([member(features) for member in self.members])

    def to_record(self) -> Record:
        return {"name": "separate", "members": [member.to_record() for member in self.members]}


ManyDecisions = SharedKernelDecisions | SeparateDecisions


def many_decisions_from_record(record: Record) -> ManyDecisions:
    if get(record, "name", str) == SharedKernelDecisions.name:
        return SharedKernelDecisions.from_record(record)
    return SeparateDecisions([decision_from_record(member) for member in get(record, "members", list)])
