"""Records: the plain form in which every part of a model is saved.

A record is a dict of JSON values and numpy arrays, nested at will. One that was read from a file
is not trusted: take its fields through these functions, which refuse what does not fit.
"""

import importlib
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar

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


class Table:
    """For a dataclass whose fields are arrays with a row for each item."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def part_named(record: object, package: str, kinds: Mapping[str, str]) -> Any:
    """The part that a record describes. `kinds` has "module:Class" for each name, imported when needed."""
    name = get(record, "name", str)
    require(name in kinds, f"its part {name!r} is not one that this version knows")
    module, kind = kinds[name].split(":")
    return getattr(importlib.import_module(f"{package}.{module}"), kind).from_record(record)
