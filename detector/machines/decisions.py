"""Decisions: fitted machines as plain functions that can be saved. Needs numpy only.

A decision computes in float32, unless it is given float64. Its record holds float32.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

from detector.base.errors import NotExportableError
from detector.base.records import Record, get, get_array, get_float, require
from detector.machines.kernels.algebra import Kernel
from detector.machines.kernels.pairs import Pairs, Points, SomePairs, row_blocks, row_dots
from detector.machines.kernels.registry import kernel_from_record
from detector.machines.nystroem import NystroemMap

_KINDS: dict[str, type["Decision"]] = {}


@dataclass(eq=False)
class Decision:
    """Scores feature vectors: (n, dimension) in, (n, outputs) out. Above zero means that output's class.

    Its fields are its record. `axes_of` has a letter for each axis of each array: d for the features, o for
    the outputs, any other for a length that arrays share. `stored_as` has keys that differ from the fields.
    """

    name: ClassVar[str]
    axes_of: ClassVar[Mapping[str, str]] = {}
    stored_as: ClassVar[Mapping[str, str]] = {}

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            _KINDS[cls.name] = cls

    def __post_init__(self) -> None:
        arrays = [zip(axes, np.shape(vars(self)[key]), strict=True) for key, axes in self.axes_of.items()]
        lengths = dict(pair for pairs in arrays for pair in pairs)
        self.dimension, self.outputs = lengths["d"], lengths.get("o", 1)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        features = np.asarray(features)
        require(
            features.ndim == 2 and features.shape[1] == self.dimension,
            f"The classifier takes rows of {self.dimension} features, not the shape {features.shape}.",
        )
        scores = self._score(features if features.dtype == np.float64 else _single(features))
        return scores.reshape(len(features), self.outputs)

    def _score(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def expand(self, features: np.ndarray) -> np.ndarray:
        """The features with any that it derives from them, for a box regression to share."""
        return features

    def score_expanded(self, expanded: np.ndarray) -> np.ndarray:
        return self(expanded)

    def to_graph(self, x: Any) -> Any:
        """The scores of a graph's Tensor."""
        raise NotExportableError(
            f"its classifier is of the kind {self.name!r}; train it with another --classifier"
        )

    def to_record(self) -> Record:
        keys = [field.name for field in fields(self)]
        return {"name": self.name} | {self.stored_as.get(key, key): _stored(vars(self)[key]) for key in keys}


@dataclass(eq=False)
class LinearDecision(Decision):
    """weights·x + offset."""

    name, axes_of = "linear", {"weights": "d"}
    weights: np.ndarray
    offset: float

    def _score(self, x: np.ndarray) -> np.ndarray:
        return x @ _like(x, self.weights) + float(self.offset)

    def to_graph(self, x: Any) -> Any:
        return x @ self.weights[:, None] + self.offset


@dataclass(eq=False)
class QuadraticDecision(Decision):
    """x·matrix·x + weights·x + offset."""

    name, axes_of = "quadratic", {"weights": "d", "matrix": "dd"}
    matrix: np.ndarray
    weights: np.ndarray
    offset: float

    def _score(self, x: np.ndarray) -> np.ndarray:
        matrix, weights = _like(x, self.matrix), _like(x, self.weights)
        scores = np.empty(len(x), x.dtype)
        for rows in row_blocks(*x.shape):
            scores[rows] = row_dots(x[rows] @ matrix, x[rows]) + x[rows] @ weights
        return scores + float(self.offset)

    def to_graph(self, x: Any) -> Any:
        return ((x @ self.matrix + self.weights) * x).sum(1, keepdims=True) + self.offset


@dataclass(eq=False)
class ReducedDecision(Decision):
    """Σ_k scales[k] (axes[:, k]·x)² + weights·x + offset: a quadratic form cut down to its main axes."""

    name, axes_of = "reduced", {"axes": "dk", "scales": "k", "weights": "d"}
    axes: np.ndarray
    scales: np.ndarray
    weights: np.ndarray
    offset: float

    def _score(self, x: np.ndarray) -> np.ndarray:
        along = x @ _like(x, self.axes)
        curved = np.square(along, out=along) @ _like(x, self.scales)
        return curved + x @ _like(x, self.weights) + float(self.offset)


@dataclass(eq=False)
class NystroemDecision(Decision):
    """A decision on the kernel values at a basis's centres, followed by the features themselves."""

    name = "nystroem"
    basis: NystroemMap
    inner: Decision

    def __post_init__(self) -> None:
        self.dimension, self.outputs = self.basis.dimension, self.inner.outputs
        fits = self.inner.dimension == len(self.basis.centres) + self.dimension
        require(fits, "its weights do not fit its centres")

    def _score(self, x: np.ndarray) -> np.ndarray:
        scores = np.empty((len(x), self.outputs), x.dtype)
        for rows in row_blocks(len(x), self.inner.dimension):
            scores[rows] = self.inner(self.expand(x[rows]))
        return scores

    def expand(self, features: np.ndarray) -> np.ndarray:
        return self.basis.expand(features)

    def score_expanded(self, expanded: np.ndarray) -> np.ndarray:
        return self.inner(expanded)


class _OverVectors(Decision):
    """A decision that compares its input with stored vectors."""

    vectors: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        self._points: dict[np.dtype, Points] = {}

    def _pairs(self, x: np.ndarray) -> Pairs:
        if x.dtype not in self._points:
            self._points[x.dtype] = Points(_like(x, self.vectors))
        return Pairs(x, self._points[x.dtype])

    def __getstate__(self) -> Record:
        return vars(self) | {"_points": {}}


@dataclass(eq=False)
class KernelDecision(_OverVectors):
    """Σ_j coefficients[j] K(x, vectors[j]) + offset."""

    name, axes_of = "kernel", {"vectors": "md", "coefficients": "m"}
    kernel: Kernel
    vectors: np.ndarray
    coefficients: np.ndarray
    offset: Any

    def _score(self, x: np.ndarray) -> np.ndarray:
        scores = np.empty((len(x), *np.shape(self.offset)), x.dtype)
        for rows in row_blocks(len(x), max(self.vectors.shape)):
            scores[rows] = self.kernel.evaluate(self._pairs(x[rows])) @ _like(x, self.coefficients)
        return scores + np.asarray(self.offset, x.dtype)

    def to_graph(self, x: Any) -> Any:
        return (
            self.kernel.to_graph(x, self.vectors) @ self.coefficients.reshape(-1, self.outputs) + self.offset
        )


class SharedKernelDecision(KernelDecision):
    """A kernel expansion for each output, over the same vectors: one more class costs one more column."""

    name, stored_as = "shared-kernel", {"offset": "offsets"}
    axes_of: ClassVar = {"vectors": "md", "coefficients": "mo", "offset": "o"}


class BallDecision(KernelDecision):
    """A kernel expansion less K(x, x): how far inside a ball in feature space a point lies."""

    name = "ball"
    to_graph = Decision.to_graph

    def _score(self, x: np.ndarray) -> np.ndarray:
        return super()._score(x) - self.kernel.diagonal(x)


@dataclass(eq=False)
class EnsembleDecision(_OverVectors):
    """Σ_t weights[t] f_t(x) + offset, or the same of the signs of the f_t.

    Member t is f_t(x) = Σ_j coefficients[t, j] kernels[t](x, vectors[j]) + offsets[t]. Members with
    one kernel share its values, and different kernels share inner products and distances.
    """

    name, axes_of = "ensemble", {"vectors": "md", "coefficients": "tm", "offsets": "t", "weights": "t"}
    kernels: list[Kernel]
    vectors: np.ndarray
    coefficients: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray
    offset: float = 0.0
    signs: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < len(self.kernels) == len(self.weights), "an ensemble lacks members or their kernels")
        self.members_by_kernel: dict[Kernel, list[int]] = {}
        for member, kernel in enumerate(self.kernels):
            self.members_by_kernel.setdefault(kernel, []).append(member)

    @classmethod
    def vote(
        cls, kernels: list[Kernel], vectors: np.ndarray, coefficients: np.ndarray, offsets: np.ndarray
    ) -> Self:
        return cls(kernels, vectors, coefficients, offsets, np.full(len(kernels), 1 / len(kernels)))

    def member_outputs(self, x: np.ndarray) -> np.ndarray:
        """What each member contributes before it is weighted, as (n, members)."""
        outputs = np.empty((len(x), len(self.kernels)), x.dtype)
        for rows in row_blocks(len(x), max(self.vectors.shape)):
            pairs = self._pairs(x[rows])
            for kernel, members in self.members_by_kernel.items():
                coefficients = _like(x, self.coefficients[members])
                used = np.flatnonzero(coefficients.any(axis=0))
                values = kernel.evaluate(pairs if len(used) == len(self.vectors) else SomePairs(pairs, used))
                outputs[rows, members] = values @ coefficients[:, used].T
        outputs += _like(x, self.offsets)
        return np.sign(outputs) if self.signs else outputs

    def _score(self, x: np.ndarray) -> np.ndarray:
        return self.member_outputs(x) @ _like(x, self.weights) + float(self.offset)


@dataclass(eq=False)
class SeparateDecisions(Decision):
    """The outputs of several decisions, side by side."""

    name = "separate"
    members: Sequence[Decision]

    def __post_init__(self) -> None:
        require(
            len({each.dimension for each in self.members}) == 1, "its classifiers take different features"
        )
        self.dimension, self.outputs = self.members[0].dimension, sum(each.outputs for each in self.members)

    def _score(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([member(x) for member in self.members])

    def to_graph(self, x: Any) -> Any:
        return np.concatenate([member.to_graph(x) for member in self.members], axis=1)


def side_by_side(decisions: Sequence[Decision]) -> Decision:
    return decisions[0] if len(decisions) == 1 else SeparateDecisions(decisions)


def decision_from_record(record: object) -> Decision:
    """Rebuild a decision from a record that is not trusted. Raises InvalidValueError if it is damaged."""
    name = get(record, "name", str)
    require(name in _KINDS, f"its classifier {name!r} is not one that this version knows")
    kind, lengths, values = _KINDS[name], dict[str, int](), dict[str, Any]()
    for key, axes in kind.axes_of.items():
        values[key] = get_array(record, kind.stored_as.get(key, key), tuple(map(lengths.get, axes)))
        lengths |= zip(axes, values[key].shape, strict=True)
    readers: dict[str, Callable[[], Any]] = {
        "offset": lambda: get_float(record, "offset"),
        "signs": lambda: get(record, "signs", bool),
        "kernel": lambda: kernel_from_record(get(record, "kernel", dict), lengths["d"]),
        "kernels": lambda: [kernel_from_record(each, lengths["d"]) for each in get(record, "kernels", list)],
        "basis": lambda: NystroemMap.from_record(get(record, "basis", dict)),
        "inner": lambda: decision_from_record(get(record, "inner", dict)),
        "members": lambda: list(map(decision_from_record, get(record, "members", list))),
    }
    values |= {field.name: readers[field.name]() for field in fields(kind) if field.name not in values}
    decision = kind(**values)
    require(decision.dimension and decision.outputs, "its classifier has no features or no outputs")
    return decision


def _stored(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_stored, value))
    if isinstance(value, np.ndarray):
        return _single(value)
    return (
        value.to_record()
        if hasattr(value, "to_record")
        else value
        if isinstance(value, bool)
        else float(value)
    )


def _single(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array, np.float32)


def _like(x: np.ndarray, array: np.ndarray) -> np.ndarray:
    return array.astype(x.dtype, copy=False)
