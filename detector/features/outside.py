"""Representations from outside the package: a user's class, or any scikit-learn transformer."""

import copy
import dataclasses
import functools
import importlib.metadata
import math
from typing import Any, Self

import numpy as np

from detector.base.errors import InvalidValueError, MissingPartError
from detector.base.records import Record, get, require
from detector.features.base import Representation
from detector.features.inputs import as_vectors

ENTRY_POINTS = "kernel_detector.representations"


@dataclasses.dataclass(eq=False)
class Outside(Representation):
    """Runs any object with `fit` and `transform` as a step.

    It is offered the windows. If it refuses them, as scikit-learn's own transformers do, it gets
    their grey values as rows. A model file holds its registered name and its state, never its code.
    """

    is_outside = True
    transformer: Any = None
    takes_rows: bool = False

    @classmethod
    def of(cls, transformer: Any) -> Self:
        """A step with its own copy of the object."""
        _require_transformer(transformer, repr(transformer))
        return cls(transformer() if isinstance(transformer, type) else copy.deepcopy(transformer))

    @classmethod
    def named(cls, name: str, settings: Record) -> Self:
        """A step of the class that is registered under this name, or that `module:Class` names."""
        kind = _load_class(name)
        try:
            return cls(kind(**settings))
        except (TypeError, ValueError) as error:
            raise InvalidValueError(f"{name} cannot be made with these settings: {error}") from error

    @property
    def name(self) -> str:  # type: ignore[override]
        return self._registered_name() or type(self.transformer).__name__

    def fit(self, windows: np.ndarray, y: np.ndarray | None = None) -> Self:
        self.takes_rows = False
        try:
            self._fit_and_try(windows, y)
        except InvalidValueError as refusal:
            self.takes_rows = True
            try:
                self._fit_and_try(windows, y)
            except InvalidValueError as error:
                again = f" Given rows instead, {error}" if str(error) != str(refusal) else ""
                raise InvalidValueError(f"{refusal}{again}") from error
        return self

    def transform(self, windows: np.ndarray) -> np.ndarray:
        if not len(windows):  # scikit-learn refuses an empty array
            return self.transform(np.zeros((1, *windows.shape[1:]), windows.dtype))[:0]
        result = self._call("transform", windows)
        values = np.asarray(result.toarray() if hasattr(result, "toarray") else result)
        require(
            values.ndim > 1 and len(values) == len(windows) and values.dtype.kind in "biuf",
            f"{self.name} must give a row of numbers for each window, but gave the shape {values.shape}.",
        )
        if values.ndim > 2 and values.dtype == np.uint8:  # windows again, for a later step
            return values
        vectors = values.reshape(len(values), -1).astype(np.float32)
        require(np.isfinite(vectors).all(), f"{self.name} gave NaN or infinity.")
        return vectors

    def require_savable(self) -> None:
        kind = type(self.transformer)
        require(
            self._registered_name(),
            f"A model file never names code, so {kind.__name__} needs a name before it can be trained with. "
            f'Register one in your package: [project.entry-points."{ENTRY_POINTS}"] '
            f'{kind.__name__.lower()} = "{kind.__module__}:{kind.__name__}"',
        )
        self._state()

    def to_record(self) -> Record:
        self.require_savable()
        return {"name": self.name, "state": self._state(), "takes_rows": self.takes_rows}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        name = get(record, "name", str)
        if name not in registered():
            raise MissingPartError(
                f"the representation {name!r}. Install the package that has it, or upgrade this one."
            )
        kind = _load_class(name)
        transformer: Any = object.__new__(kind)  # its state is complete, as after unpickling
        vars(transformer).update({key: _unpacked(value) for key, value in get(record, "state", dict).items()})
        return cls(transformer, get(record, "takes_rows", bool))

    def _fit_and_try(self, windows: np.ndarray, y: np.ndarray | None) -> None:
        self._call("fit", windows, y)
        self.transform(windows[:1])

    def _call(self, method: str, windows: np.ndarray, *more: Any) -> Any:
        values = as_vectors(self, windows) if self.takes_rows else windows
        try:
            return getattr(self.transformer, method)(values, *more)
        except Exception as error:  # the user's code may raise anything
            raise InvalidValueError(
                f"{self.name} failed in {method}, with {type(error).__name__}: {str(error).rstrip('.')}."
            ) from error

    def _registered_name(self) -> str | None:
        kind = type(self.transformer)
        named = (name for name, entry in registered().items() if entry.attr == kind.__name__)
        return next((name for name in named if _load_class(name) is kind), None)

    def _state(self) -> Record:
        return {key: _packed(value, f"{self.name}.{key}") for key, value in vars(self.transformer).items()}


@functools.cache
def registered() -> dict[str, importlib.metadata.EntryPoint]:
    return {entry.name.lower(): entry for entry in importlib.metadata.entry_points(group=ENTRY_POINTS)}


def _load_class(name: str) -> type:
    entry = registered().get(name) or importlib.metadata.EntryPoint(name, name, ENTRY_POINTS)
    try:
        kind = entry.load()
    except Exception as error:  # importing runs the user's code
        raise InvalidValueError(f"Cannot import {entry.value}: {type(error).__name__}: {error}") from error
    require(isinstance(kind, type), f"{entry.value} is not a class.")
    _require_transformer(kind, entry.value)
    return kind


def _require_transformer(thing: object, name: str) -> None:
    require(
        all(callable(getattr(thing, method, None)) for method in ("fit", "transform")),
        f"A representation is a SPEC such as 'haar', or has fit and transform; {name} is neither.",
    )


def _packed(value: Any, where: str) -> Any:
    """The value as a record holds it. Tuples are marked, since JSON has only lists."""
    if isinstance(value, list | tuple):
        items = [_packed(item, where) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    value = value.item() if isinstance(value, np.generic) else value
    is_array = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
    is_finite = isinstance(value, float) and math.isfinite(value)
    require(
        is_array or is_finite or value is None or isinstance(value, int | str),
        f"A model file holds only arrays, finite numbers, text and lists, and {where} is {value!r:.60}.",
    )
    return value


def _unpacked(value: Any) -> Any:
    if isinstance(value, dict):
        return tuple(map(_unpacked, get(value, "tuple", list)))
    return list(map(_unpacked, value)) if isinstance(value, list) else value
