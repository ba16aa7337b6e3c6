"""Records: the plain form in which every part of a model is saved.

A record is a dict of JSON values and numpy arrays, nested at will. One that was read from a file
is not trusted: take its fields through these functions, which refuse what does not fit.
"""

import math
from typing import Any, TypeVar

import numpy as np

from detector.base.errors import InvalidValueError

Record = dict[str, Any]
T = TypeVar("T")


def require(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidValueError(problem)


def get(record: object, key: str, kind: type[T]) -> T:
    """The field `key`, which must be of type `kind`."""
    value = record.get(key) if isinstance(record, dict) else None
    if not isinstance(value, kind):
        raise InvalidValueError(f"its field {key!r} is missing or is not of type {kind.__name__}")
    return value


def get_int(record: object, key: str, low: int, high: int) -> int:
    value = get(record, key, int)
    require(low <= value <= high, f"its field {key!r} is {value}, outside {low} to {high}")
    return int(value)


def get_float(record: object, key: str, low: float = -1e30, high: float = 1e30) -> float:
    value = record.get(key) if isinstance(record, dict) else None
    if not isinstance(value, int | float) or not low <= value <= high or not math.isfinite(value):
        raise InvalidValueError(f"its field {key!r} is not a number from {low:g} to {high:g}")
    return float(value)


def get_array(
    record: object, key: str, shape: tuple[int | None, ...], dtype: type = np.float32
) -> np.ndarray:
    """A finite, contiguous array of the given shape, in which None stands for any length."""
    value = get(record, key, np.ndarray)
    fits = value.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, value.shape, strict=True))
    require(fits, f"its array {key!r} has shape {value.shape}, not {shape}")
    with np.errstate(over="ignore", invalid="ignore"):
        converted: np.ndarray = np.array(value, dtype, order="C")
    require(np.isfinite(value).all() and np.isfinite(converted).all(), f"its array {key!r} is not finite")
    return converted
