"""What a kernel is, and the ways to make one from others."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from detector.base.errors import NotExportableError
from detector.base.records import Record, require
from detector.machines.kernels.pairs import Pairs, Points, row_blocks

INDEFINITE = math.inf


class Form(NamedTuple):
    """The function x·matrix·x + weights·x + constant. Without a matrix it is linear."""

    matrix: np.ndarray | None
    weights: np.ndarray
    constant: float

    def plus(self, other: "Form") -> "Form":
        matrices = [matrix for matrix in (self.matrix, other.matrix) if matrix is not None]
        matrix = np.sum(matrices, axis=0) if matrices else None
        return Form(matrix, self.weights + other.weights, self.constant + other.constant)


@dataclasses.dataclass(frozen=True)
class Kernel:
    """A function K(x, z). Kernels are immutable, and can be added and multiplied."""

    name: ClassVar[str]

    def __call__(self, x: ArrayLike, z: ArrayLike | None = None) -> np.ndarray:
        """The matrix of K between the rows of `x` and those of `z`, which is `x` if left out."""
        x = np.asarray(x, float)
        z = x if z is None else np.asarray(z, float)
        require(x.ndim == z.ndim == 2, "A kernel takes matrices with one point in each row.")
        self.check(x.shape[1])
        return self.evaluate(Pairs(x, Points(z)))

    def to_graph(self, x: Any, z: np.ndarray) -> Any:
        """The same for a graph's Tensor."""
        raise NotExportableError(f"its kernel is {self.name!r}; train it with --kernel gaussian")

    def __add__(self, other: "Kernel") -> "Kernel":
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: "Kernel") -> "Kernel":
        return Product(self, other) if isinstance(other, Kernel) else NotImplemented

    def on_columns(self, columns: Iterable[int]) -> "Kernel":
        """This kernel on some of the features. A product of such kernels is a tensor product."""
        chosen = np.asarray(list(columns))
        require(chosen.dtype.kind in "iu" and chosen.ndim == 1, "Give columns as one or more whole numbers.")
        return Subset(self, tuple(chosen.tolist()))

    def mapped(self, matrix: ArrayLike) -> "Kernel":
        """K(Ax, Az), for a matrix A with a column for each feature."""
        matrix = np.array(matrix, float)
        require(matrix.ndim == 2 and np.isfinite(matrix).all(), "A linear map must be a finite matrix.")
        return Mapped(self, matrix)

    @property
    def order(self) -> float:
        """0 if positive semidefinite, m if so only beside polynomials of degree below m, or INDEFINITE."""
        return 0

    @property
    def form_degree(self) -> float:
        """Its degree as a polynomial in x. `form` serves degrees 1 and 2."""
        return math.inf

    @property
    def lacks_width(self) -> bool:
        return False

    def with_width(self, sigma: float | None, x: np.ndarray, weights: np.ndarray | None = None) -> "Kernel":
        """This kernel with each width that it lacks set to `sigma`, or else to suit the examples `x`."""
        return self

    def check(self, dimension: int) -> None:
        """Refuse to work on this many features if it cannot."""

    def rank(self, dimension: int) -> float:
        """The dimension of its feature space, at most."""
        return math.inf

    def evaluate(self, pairs: Pairs) -> np.ndarray:
        """A new matrix of K for the pairs."""
        raise NotImplementedError

    def diagonal(self, x: np.ndarray) -> np.ndarray:
        """K(x, x) for each row."""
        raise NotImplementedError

    def gradient(self, pairs: Pairs, weights: np.ndarray) -> np.ndarray:
        """Σ_j weights[i, j] ∂K(x_i, z_j)/∂x_i for each i. One row of weights may serve every i."""
        raise NotImplementedError

    def form(self, z: np.ndarray, coefficients: np.ndarray) -> Form:
        """Σ_j coefficients[j] K(x, z_j), multiplied out."""
        raise NotImplementedError

    def to_record(self) -> Record:
        return {"name": self.name, "settings": dataclasses.asdict(self)}


@dataclasses.dataclass(frozen=True)
class _Binary(Kernel):
    left: Kernel
    right: Kernel

    @property
    def lacks_width(self) -> bool:
        return self.left.lacks_width or self.right.lacks_width

    def with_width(self, sigma: float | None, x: np.ndarray, weights: np.ndarray | None = None) -> Kernel:
        return type(self)(self.left.with_width(sigma, x, weights), self.right.with_width(sigma, x, weights))

    def check(self, dimension: int) -> None:
        self.left.check(dimension)
        self.right.check(dimension)

    def to_record(self) -> Record:
        return {"name": self.name, "left": self.left.to_record(), "right": self.right.to_record()}


@dataclasses.dataclass(frozen=True)
class Sum(_Binary):
    name = "sum"

    @property
    def order(self) -> float:
        return max(self.left.order, self.right.order)

    @property
    def form_degree(self) -> float:
        return max(self.left.form_degree, self.right.form_degree)

    def rank(self, dimension: int) -> float:
        return self.left.rank(dimension) + self.right.rank(dimension)

    def evaluate(self, pairs: Pairs) -> np.ndarray:
        return self.left.evaluate(pairs) + self.right.evaluate(pairs)

    def diagonal(self, x: np.ndarray) -> np.ndarray:
        return self.left.diagonal(x) + self.right.diagonal(x)

    def gradient(self, pairs: Pairs, weights: np.ndarray) -> np.ndarray:
        return self.left.gradient(pairs, weights) + self.right.gradient(pairs, weights)

    def form(self, z: np.ndarray, coefficients: np.ndarray) -> Form:
        return self.left.form(z, coefficients).plus(self.right.form(z, coefficients))


@dataclasses.dataclass(frozen=True)
class Product(_Binary):
    name = "product"

    @property
    def order(self) -> float:
        return 0 if self.left.order == self.right.order == 0 else INDEFINITE

    def rank(self, dimension: int) -> float:
        return self.left.rank(dimension) * self.right.rank(dimension)

    def evaluate(self, pairs: Pairs) -> np.ndarray:
        return self.left.evaluate(pairs) * self.right.evaluate(pairs)

    def diagonal(self, x: np.ndarray) -> np.ndarray:
        return self.left.diagonal(x) * self.right.diagonal(x)

    def gradient(self, pairs: Pairs, weights: np.ndarray) -> np.ndarray:
        left = self.left.gradient(pairs, weights * self.right.evaluate(pairs))
        return left + self.right.gradient(pairs, weights * self.left.evaluate(pairs))


@dataclasses.dataclass(frozen=True)
class _Projected(Kernel):
    """A kernel behind a linear map of the input."""

    inner: Kernel

    def project(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def pull_back(self, rows: np.ndarray, dimension: int) -> np.ndarray:
        """The transpose of `project`."""
        raise NotImplementedError

    @property
    def order(self) -> float:
        return self.inner.order

    @property
    def form_degree(self) -> float:
        return self.inner.form_degree

    @property
    def lacks_width(self) -> bool:
        return self.inner.lacks_width

    def with_width(self, sigma: float | None, x: np.ndarray, weights: np.ndarray | None = None) -> Kernel:
        return dataclasses.replace(self, inner=self.inner.with_width(sigma, self.project(x), weights))

    def rank(self, dimension: int) -> float:
        return self.inner.rank(self.project(np.zeros((1, dimension))).shape[1])

    def evaluate(self, pairs: Pairs) -> np.ndarray:
        return self.inner.evaluate(self._project_pairs(pairs))

    def diagonal(self, x: np.ndarray) -> np.ndarray:
        return self.inner.diagonal(self.project(x))

    def gradient(self, pairs: Pairs, weights: np.ndarray) -> np.ndarray:
        return self.pull_back(self.inner.gradient(self._project_pairs(pairs), weights), pairs.x.shape[1])

    def form(self, z: np.ndarray, coefficients: np.ndarray) -> Form:
        matrix, weights, constant = self.inner.form(self.project(z), coefficients)
        dimension = z.shape[1]
        if matrix is not None:
            matrix = self.pull_back(self.pull_back(matrix, dimension).T, dimension)
        return Form(matrix, self.pull_back(weights[None], dimension)[0], constant)

    def _project_pairs(self, pairs: Pairs) -> Pairs:
        return Pairs(self.project(pairs.x), Points(self.project(pairs.z)))


@dataclasses.dataclass(frozen=True)
class Subset(_Projected):
    name = "subset"
    columns: tuple[int, ...]

    def project(self, x: np.ndarray) -> np.ndarray:
        return x.take(self.columns, axis=1)

    def pull_back(self, rows: np.ndarray, dimension: int) -> np.ndarray:
        whole = np.zeros((len(rows), dimension))
        whole[:, self.columns] = rows
        return whole

    def check(self, dimension: int) -> None:
        usable = {column for column in self.columns if 0 <= column < dimension}
        require(
            0 < len(usable) == len(self.columns),
            f"A kernel's columns must be distinct and lie from 0 to {dimension - 1}.",
        )
        self.inner.check(len(self.columns))

    def to_record(self) -> Record:
        return {"name": self.name, "inner": self.inner.to_record(), "columns": list(self.columns)}


@dataclasses.dataclass(frozen=True)
class Mapped(_Projected):
    name = "mapped"
    matrix: np.ndarray

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mapped):
            return NotImplemented
        return self.inner == other.inner and np.array_equal(self.matrix, other.matrix)

    def __hash__(self) -> int:
        return hash((self.inner, self.matrix.shape))

    def project(self, x: np.ndarray) -> np.ndarray:
        return x @ self.matrix.T.astype(x.dtype, copy=False)

    def pull_back(self, rows: np.ndarray, dimension: int) -> np.ndarray:
        return rows @ self.matrix

    def check(self, dimension: int) -> None:
        require(
            len(self.matrix) and self.matrix.shape[1] == dimension,
            f"A kernel's linear map has shape {self.matrix.shape}, but there are {dimension} features.",
        )
        self.inner.check(len(self.matrix))

    def to_record(self) -> Record:
        return {"name": self.name, "inner": self.inner.to_record(), "matrix": self.matrix.astype(np.float32)}


def require_finite(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        finite = np.isfinite(values.sum())
    require(finite, "The kernel overflows on these features; scale them down, to about 0 to 1.")
    return values


def finite_kernel_values(kernel: Kernel, x: np.ndarray, points: Points) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        return require_finite(kernel.evaluate(Pairs(x, points)))


def whole_gram(kernel: Kernel, x: np.ndarray) -> np.ndarray:
    """The Gram matrix in float64, with no temporary matrix of the same size."""
    points = Points(np.asarray(x, float))
    matrix = np.empty((len(x), len(x)))
    for rows in row_blocks(len(x), len(x)):
        matrix[rows] = finite_kernel_values(kernel, points.values[rows], points)
    return matrix
