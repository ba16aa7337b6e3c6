"""Decisions: fitted machines as plain functions that can be saved. Needs numpy only.

A decision computes in float32, unless it is given float64. Its record holds float32.
"""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from detector.base.records import Record, get, get_array, get_float, require
from detector.machines.basis import KernelBasis
from detector.machines.kernels.algebra import Kernel
from detector.machines.kernels.pairs import Pairs, Points, SomePairs, row_blocks, row_dots
from detector.machines.kernels.registry import kernel_from_record


class Decision:
    """Scores feature vectors: (n, dimension) in, (n,) out. Above zero means the positive class."""

    name: ClassVar[str]
    dimension: int

    def __call__(self, features: np.ndarray) -> np.ndarray:
        features = np.asarray(features)
        require(
            features.ndim == 2 and features.shape[1] == self.dimension,
            f"The classifier takes rows of {self.dimension} features, not the shape {features.shape}.",
        )
        return self._score(features if features.dtype == np.float64 else _single(features))

    def _score(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def expand(self, features: np.ndarray) -> np.ndarray:
        """The features with any that it derives from them, for a box regression to share."""
        return features

    def score_expanded(self, expanded: np.ndarray) -> np.ndarray:
        return self(expanded)

    def to_record(self) -> Record:
        raise NotImplementedError

    @classmethod
    def from_record(cls, record: object) -> Self:
        raise NotImplementedError


class LinearDecision(Decision):
    """weights·x + offset."""

    name = "linear"

    def __init__(self, weights: np.ndarray, offset: float) -> None:
        self.weights = np.asarray(weights)
        self.offset = float(offset)
        self.dimension = len(self.weights)

    def _score(self, x: np.ndarray) -> np.ndarray:
        return x @ _like(x, self.weights) + self.offset

    def to_record(self) -> Record:
        return {"name": self.name, "weights": _single(self.weights), "offset": self.offset}

    @classmethod
    def from_record(cls, record: object) -> Self:
        return cls(get_array(record, "weights", (None,)), get_float(record, "offset"))


class QuadraticDecision(Decision):
    """x·matrix·x + weights·x + offset."""

    name = "quadratic"

    def __init__(self, matrix: np.ndarray, weights: np.ndarray, offset: float) -> None:
        self.matrix = matrix
        self.weights = weights
        self.offset = float(offset)
        self.dimension = len(weights)

    def _score(self, x: np.ndarray) -> np.ndarray:
        matrix, weights = _like(x, self.matrix), _like(x, self.weights)
        scores = np.empty(len(x), x.dtype)
        for rows in row_blocks(*x.shape):
            scores[rows] = row_dots(x[rows] @ matrix, x[rows]) + x[rows] @ weights
        return scores + self.offset

    def to_record(self) -> Record:
        arrays = {"matrix": _single(self.matrix), "weights": _single(self.weights)}
        return {"name": self.name, **arrays, "offset": self.offset}

    @classmethod
    def from_record(cls, record: object) -> Self:
        weights = get_array(record, "weights", (None,))
        return cls(get_array(record, "matrix", (len(weights),) * 2), weights, get_float(record, "offset"))


class ReducedDecision(Decision):
    """Σ_k scales[k] (axes[:, k]·x)² + weights·x + offset: a quadratic form cut down to its main axes."""

    name = "reduced"

    def __init__(self, axes: np.ndarray, scales: np.ndarray, weights: np.ndarray, offset: float) -> None:
        self.axes = axes
        self.scales = scales
        self.weights = weights
        self.offset = float(offset)
        self.dimension = len(weights)

    def _score(self, x: np.ndarray) -> np.ndarray:
        along = x @ _like(x, self.axes)
        return np.square(along, out=along) @ _like(x, self.scales) + x @ _like(x, self.weights) + self.offset

    def to_record(self) -> Record:
        arrays = {key: _single(vars(self)[key]) for key in ("axes", "scales", "weights")}
        return {"name": self.name, **arrays, "offset": self.offset}

    @classmethod
    def from_record(cls, record: object) -> Self:
        axes = get_array(record, "axes", (None, None))
        scales, weights = (
            get_array(record, "scales", axes.shape[1:]),
            get_array(record, "weights", axes.shape[:1]),
        )
        return cls(axes, scales, weights, get_float(record, "offset"))


class NystroemDecision(Decision):
    """A decision on the kernel values at a basis's centres, followed by the features themselves."""

    name = "nystroem"

    def __init__(self, basis: KernelBasis, inner: Decision) -> None:
        self.basis = basis
        self.inner = inner
        self.dimension = len(basis.axes)

    def _score(self, x: np.ndarray) -> np.ndarray:
        scores = np.empty(len(x), x.dtype)
        for rows in row_blocks(len(x), self.inner.dimension):
            scores[rows] = self.inner(self.expand(x[rows]))
        return scores

    def expand(self, features: np.ndarray) -> np.ndarray:
        return self.basis.expand(features)

    def score_expanded(self, expanded: np.ndarray) -> np.ndarray:
        return self.inner(expanded)

    def to_record(self) -> Record:
        return {"name": self.name, "basis": self.basis.to_record(), "inner": self.inner.to_record()}

    @classmethod
    def from_record(cls, record: object) -> Self:
        basis = KernelBasis.from_record(get(record, "basis", dict))
        inner = decision_from_record(get(record, "inner", dict))
        require(inner.dimension == len(basis.centres) + len(basis.axes), "its weights do not fit its centres")
        return cls(basis, inner)


class _OverVectors(Decision):
    """A decision that compares its input with stored vectors."""

    def __init__(self, vectors: np.ndarray) -> None:
        self.vectors = vectors
        self.dimension = vectors.shape[1]
        self._points: dict[np.dtype, Points] = {}

    def _pairs(self, x: np.ndarray) -> Pairs:
        if x.dtype not in self._points:
            self._points[x.dtype] = Points(_like(x, self.vectors))
        return Pairs(x, self._points[x.dtype])

    def __getstate__(self) -> Record:
        return vars(self) | {"_points": {}}


class KernelDecision(_OverVectors):
    """Σ_j coefficients[j] K(x, vectors[j]) + offset."""

    name = "kernel"

    def __init__(self, kernel: Kernel, vectors: np.ndarray, coefficients: np.ndarray, offset: float) -> None:
        super().__init__(vectors)
        self.kernel = kernel
        self.coefficients = coefficients
        self.offset = float(offset)

    def _score(self, x: np.ndarray) -> np.ndarray:
        scores = np.empty(len(x), x.dtype)
        for rows in row_blocks(len(x), max(self.vectors.shape)):
            scores[rows] = self.kernel.evaluate(self._pairs(x[rows])) @ _like(x, self.coefficients)
        return scores + self.offset

    def to_record(self) -> Record:
        arrays = {"vectors": _single(self.vectors), "coefficients": _single(self.coefficients)}
        return {"name": self.name, "kernel": self.kernel.to_record(), **arrays, "offset": self.offset}

    @classmethod
    def from_record(cls, record: object) -> Self:
        vectors = get_array(record, "vectors", (None, None))
        kernel = kernel_from_record(get(record, "kernel", dict), vectors.shape[1])
        coefficients = get_array(record, "coefficients", (len(vectors),))
        return cls(kernel, vectors, coefficients, get_float(record, "offset"))


class BallDecision(KernelDecision):
    """A kernel expansion less K(x, x): how far inside a ball in feature space a point lies."""

    name = "ball"

    def _score(self, x: np.ndarray) -> np.ndarray:
        return super()._score(x) - self.kernel.diagonal(x)


class EnsembleDecision(_OverVectors):
    """Σ_t weights[t] f_t(x) + offset, or the same of the signs of the f_t.

    Member t is f_t(x) = Σ_j coefficients[t, j] kernels[t](x, vectors[j]) + offsets[t]. Members with
    one kernel share its values, and different kernels share inner products and distances.
    """

    name = "ensemble"

    def __init__(
        self,
        kernels: Sequence[Kernel],
        vectors: np.ndarray,
        coefficients: np.ndarray,
        offsets: np.ndarray,
        weights: np.ndarray,
        offset: float = 0.0,
        signs: bool = False,
    ) -> None:
        super().__init__(vectors)
        self.kernels = list(kernels)
        self.coefficients = coefficients
        self.offsets = offsets
        self.weights = weights
        self.offset = float(offset)
        self.signs = signs
        self.members_by_kernel: dict[Kernel, list[int]] = {}
        for member, kernel in enumerate(kernels):
            self.members_by_kernel.setdefault(kernel, []).append(member)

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
        return self.member_outputs(x) @ _like(x, self.weights) + self.offset

    def to_record(self) -> Record:
        arrays = {key: _single(vars(self)[key]) for key in ("vectors", "coefficients", "offsets", "weights")}
        kernels = [kernel.to_record() for kernel in self.kernels]
        return {"name": self.name, "kernels": kernels, **arrays, "offset": self.offset, "signs": self.signs}

    @classmethod
    def from_record(cls, record: object) -> Self:
        vectors = get_array(record, "vectors", (None, None))
        kernels = [kernel_from_record(kernel, vectors.shape[1]) for kernel in get(record, "kernels", list)]
        require(kernels, "an ensemble has no members")
        coefficients = get_array(record, "coefficients", (len(kernels), len(vectors)))
        offsets, weights = (get_array(record, key, (len(kernels),)) for key in ("offsets", "weights"))
        offset, signs = get_float(record, "offset"), get(record, "signs", bool)
        return cls(kernels, vectors, coefficients, offsets, weights, offset, signs)


_DECISIONS: dict[str, type[Decision]] = {
    kind.name: kind
    for kind in (
        LinearDecision,
        QuadraticDecision,
        ReducedDecision,
        NystroemDecision,
        KernelDecision,
        BallDecision,
        EnsembleDecision,
    )
}


def decision_from_record(record: object) -> Decision:
    """Rebuild a decision from a record that is not trusted. Raises InvalidValueError if it is damaged."""
    name = get(record, "name", str)
    require(name in _DECISIONS, f"its classifier {name!r} is not one that this version knows")
    decision = _DECISIONS[name].from_record(record)
    require(decision.dimension > 0, "its classifier takes no features")
    return decision


def _single(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array, np.float32)


def _like(x: np.ndarray, array: np.ndarray) -> np.ndarray:
    return array.astype(x.dtype, copy=False)
