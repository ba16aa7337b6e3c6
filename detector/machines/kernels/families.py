"""The elementary kernels. Those that are conditionally definite carry the sign that makes them positive."""

import dataclasses
import math
import numbers
from typing import Any

import numpy as np

from detector.base.errors import InvalidValueError
from detector.base.records import require
from detector.machines.kernels.algebra import INDEFINITE, Form, Kernel
from detector.machines.kernels.pairs import Pairs, row_blocks, row_dots

_RANGES = {"degree": (1, 50), "sigma": (1e-15, 1e15), "scale": (1e-30, 1e30), "shift": (-1e30, 1e30)}


def natural_width(x: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The σ for which 2σ² is the examples' total variance, like scikit-learn's gamma="scale"."""
    shares = np.full(len(x), 1 / len(x)) if weights is None else weights / weights.sum()
    blocks = list(row_blocks(*x.shape))
    mean = sum(shares[rows] @ x[rows] for rows in blocks)
    variance = sum(shares[rows] @ np.square(x[rows] - mean).sum(axis=1) for rows in blocks)
    return math.sqrt(variance / 2) if variance > 1e-24 else 1.0


@dataclasses.dataclass(frozen=True)
class _Elementary(Kernel):
    def __post_init__(self) -> None:
        for key, value in vars(self).items():
            if key == "sigma" and value is None:
                continue
            low, high = _RANGES[key]
            kind, noun = (numbers.Integral, "whole number") if key == "degree" else (numbers.Real, "number")
            require(
                isinstance(value, kind) and low <= value <= high,  # type: ignore[operator]
                f"The {self.name} kernel's {key} must be a {noun} from {low:g} to {high:g}, not {value!r}.",
            )
            # Plain numbers go into JSON, and leave float32 arrays as float32.
            object.__setattr__(self, key, int(value) if key == "degree" else float(value))

    def profile(self, t: np.ndarray) -> np.ndarray:
        """K as a function of the inner product or of the squared distance."""
        raise NotImplementedError

    def slope(self, t: np.ndarray) -> np.ndarray:
        """The derivative of `profile`."""
        raise NotImplementedError


@dataclasses.dataclass(frozen=True)
class _OfDots(_Elementary):
    def evaluate(self, pairs: Pairs) -> np.ndarray:
        return self.profile(pairs.dots)

    def diagonal(self, x: np.ndarray) -> np.ndarray:
        return self.profile(row_dots(x, x))

    def gradient(self, pairs: Pairs, weights: np.ndarray) -> np.ndarray:
        return (weights * self.slope(pairs.dots)) @ pairs.z


@dataclasses.dataclass(frozen=True)
class Linear(_OfDots):
    name = "linear"
    form_degree = 1

    def profile(self, t: np.ndarray) -> np.ndarray:
        return t.copy()

    def slope(self, t: np.ndarray) -> np.ndarray:
        return np.ones_like(t)

    def rank(self, dimension: int) -> float:
        return dimension

    def form(self, z: np.ndarray, coefficients: np.ndarray) -> Form:
        return Form(None, coefficients @ z, 0.0)


@dataclasses.dataclass(frozen=True)
class Polynomial(_OfDots):
    """(1 + scale x·z)^degree."""

    name = "polynomial"
    degree: int = 2
    scale: float = 1.0

    @property
    def form_degree(self) -> float:
        return self.degree

    def profile(self, t: np.ndarray) -> np.ndarray:
        values = self.scale * t
        values += 1
        values **= self.degree
        return values

    def to_graph(self, x: Any, z: np.ndarray) -> Any:
        return np.power(x @ (self.scale * z.T) + 1, self.degree)

    def slope(self, t: np.ndarray) -> np.ndarray:
        return self.degree * self.scale * (1 + self.scale * t) ** (self.degree - 1)

    def rank(self, dimension: int) -> float:
        return math.comb(dimension + self.degree, self.degree)

    def form(self, z: np.ndarray, coefficients: np.ndarray) -> Form:
        matrix = self.scale**2 * (z.T * coefficients) @ z if self.degree == 2 else None
        return Form(matrix, self.degree * self.scale * coefficients @ z, float(coefficients.sum()))


@dataclasses.dataclass(frozen=True)
class Tanh(_OfDots):
    """tanh(scale x·z − shift)."""

    name = "tanh"
    order = INDEFINITE
    shift: float = 1.0
    scale: float = 1.0

    def profile(self, t: np.ndarray) -> np.ndarray:
        return np.tanh(self.scale * t - self.shift)

    def slope(self, t: np.ndarray) -> np.ndarray:
        return self.scale * (1 - self.profile(t) ** 2)


@dataclasses.dataclass(frozen=True)
class _Radial(_Elementary):
    def evaluate(self, pairs: Pairs) -> np.ndarray:
        return self.profile(pairs.squared_distances)

    def diagonal(self, x: np.ndarray) -> np.ndarray:
        return self.profile(np.zeros(len(x), x.dtype))

    def gradient(self, pairs: Pairs, weights: np.ndarray) -> np.ndarray:
        # A point that meets itself adds nothing, also where the kernel has a kink there.
        distances = pairs.squared_distances
        apart = distances > 1e-13 * distances.max(initial=0)
        pulls = 2 * weights * apart * self.slope(np.where(apart, distances, 1))
        return pulls.sum(axis=1)[:, None] * pairs.x - pulls @ pairs.z


@dataclasses.dataclass(frozen=True)
class _WithWidth(_Radial):
    sigma: float | None = None

    @property
    def lacks_width(self) -> bool:
        return self.sigma is None

    @property
    def squared_width(self) -> float:
        if self.sigma is None:
            raise InvalidValueError(f"The {self.name} kernel has no width yet; give it one, as in sigma=2.")
        return self.sigma**2

    def with_width(self, sigma: float | None, x: np.ndarray, weights: np.ndarray | None = None) -> Kernel:
        if self.sigma is not None:
            return self
        return type(self)(natural_width(x, weights) if sigma is None else sigma)


@dataclasses.dataclass(frozen=True)
class Gaussian(_WithWidth):
    name = "gaussian"

    def profile(self, t: np.ndarray) -> np.ndarray:
        exponents = t * (-0.5 / self.squared_width)
        # Denormal numbers would slow every later product a hundredfold.
        np.maximum(exponents, -50 if t.dtype == np.float32 else -300, out=exponents)
        return np.exp(exponents, out=exponents)

    def to_graph(self, x: Any, z: np.ndarray) -> Any:
        distances = (x * x).sum(1, keepdims=True) - x @ (2 * z.T) + np.square(z).sum(1)
        return np.exp(np.maximum(distances, 0) * (-0.5 / self.squared_width))

    def slope(self, t: np.ndarray) -> np.ndarray:
        return self.profile(t) * (-0.5 / self.squared_width)


@dataclasses.dataclass(frozen=True)
class InverseMultiquadric(_WithWidth):
    """1/√(r² + σ²)."""

    name = "inverse_multiquadric"

    def profile(self, t: np.ndarray) -> np.ndarray:
        return 1 / np.sqrt(t + self.squared_width)

    def slope(self, t: np.ndarray) -> np.ndarray:
        return -0.5 * self.profile(t) ** 3


@dataclasses.dataclass(frozen=True)
class Multiquadric(_WithWidth):
    """−√(r² + σ²)."""

    name = "multiquadric"
    order = 1

    def profile(self, t: np.ndarray) -> np.ndarray:
        return -np.sqrt(t + self.squared_width)

    def slope(self, t: np.ndarray) -> np.ndarray:
        return 0.5 / self.profile(t)


@dataclasses.dataclass(frozen=True)
class ThinPlate(_Radial):
    """±r^degree for an odd degree, ±r^degree ln r for an even one."""

    name = "thin_plate"
    degree: int = 2

    @property
    def order(self) -> int:
        return self.degree // 2 + 1

    def profile(self, t: np.ndarray) -> np.ndarray:
        power = (-1) ** self.order * t ** (self.degree / 2)
        return power if self.degree % 2 else power * np.log(np.where(t > 0, t, 1)) / 2

    def slope(self, t: np.ndarray) -> np.ndarray:
        half = self.degree / 2
        power = (-1) ** self.order * t ** (half - 1)
        return half * power if self.degree % 2 else power * (half * np.log(t) + 1) / 2


@dataclasses.dataclass(frozen=True)
class _OneDimensional(_Radial):
    degree: int = 3

    def check(self, dimension: int) -> None:
        require(
            dimension == 1,
            f"The {self.name} kernel takes one feature, not {dimension}; "
            "multiply one for each feature, as in k.on_columns([0]) * k.on_columns([1]).",
        )


@dataclasses.dataclass(frozen=True)
class BSpline(_OneDimensional):
    """The centred B-spline of an odd degree, with knots one apart."""

    name = "b_spline"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.degree % 2, f"A B-spline is a kernel only for an odd degree, not {self.degree}.")

    def profile(self, t: np.ndarray) -> np.ndarray:
        return self._truncated_powers(np.sqrt(t), self.degree)

    def slope(self, t: np.ndarray) -> np.ndarray:
        r = np.sqrt(t)
        return -self._truncated_powers(r, self.degree - 1) / (2 * r)

    def _truncated_powers(self, r: np.ndarray, power: int) -> np.ndarray:
        half = (self.degree + 1) // 2
        total = np.zeros_like(r)
        for knot in range(half):
            inside = np.maximum(half - knot - r, 0)
            share = (-1) ** knot * math.comb(self.degree + 1, knot) / math.factorial(power)
            total += share * (inside > 0) * inside**power
        return total


@dataclasses.dataclass(frozen=True)
class Trigonometric(_OneDimensional):
    """sin((degree + ½)r) / sin(r/2), summed as cosines because the quotient is 0/0 at each period."""

    name = "trigonometric"

    def profile(self, t: np.ndarray) -> np.ndarray:
        r = np.sqrt(t)
        return sum((2 * np.cos(k * r) for k in range(1, self.degree + 1)), np.ones_like(r))

    def slope(self, t: np.ndarray) -> np.ndarray:
        r = np.sqrt(t)
        return -sum(k * np.sin(k * r) for k in range(1, self.degree + 1)) / r

    def rank(self, dimension: int) -> float:
        return 2 * self.degree + 1
