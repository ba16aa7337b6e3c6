"""What representations are given: windows, vectors, labels and settings, checked and converted."""

import numpy as np

from detector.base.errors import InvalidValueError
from detector.features.base import Representation


def as_windows(step: Representation, windows: np.ndarray) -> np.ndarray:
    """Contiguous uint8 windows, grey or RGB. Floats run from 0 to 1."""
    windows = np.asarray(windows)
    if windows.ndim == 2:
        raise InvalidValueError(
            f"{step.name} takes image windows, (n, height, width) or (n, height, width, 3), but got vectors; "
            "in a chain, put it before the step that makes them."
        )
    if windows.ndim < 3 or windows.shape[3:] not in ((), (3,)) or 0 in windows.shape[1:]:
        raise InvalidValueError(
            f"{step.name} takes windows of shape (n, height, width) or (n, height, width, 3), "
            f"not {windows.shape}."
        )
    if windows.dtype != np.uint8:
        top = 1 if windows.dtype.kind in "fb" else 255
        if not ((windows >= 0) & (windows <= top)).all():
            raise InvalidValueError(f"Windows of type {windows.dtype} must have values from 0 to {top}.")
        windows = np.rint(windows * (255 / top)).astype(np.uint8)
    return np.ascontiguousarray(windows)


def as_grey(step: Representation, windows: np.ndarray) -> np.ndarray:
    """(n, height, width) uint8 luma. A grey picture stored as RGB keeps its values."""
    windows = as_windows(step, windows)
    return windows if windows.ndim == 3 else luma(windows)


def luma(rgb: np.ndarray) -> np.ndarray:
    from detector.features.resampling import grey_values  # compiled, so imported only when needed

    return grey_values(rgb.ravel()).reshape(rgb.shape[:-1])


def as_vectors(step: Representation, values: np.ndarray, length: int | None = None) -> np.ndarray:
    """(n, d) float32: vectors as they are, windows as their grey values / 255."""
    values = np.asarray(values)
    if values.ndim == 2:
        vectors = values.astype(np.float32, copy=False)
    else:
        grey = as_grey(step, values)
        vectors = np.divide(grey.reshape(len(grey), grey.shape[1] * grey.shape[2]), 255, dtype=np.float32)
    if length not in (None, vectors.shape[1]):
        raise InvalidValueError(
            f"{step.name} was fitted to {length} values a window, not {vectors.shape[1]}."
        )
    return vectors


def positives(step: Representation, examples: np.ndarray, y: np.ndarray | None) -> np.ndarray:
    """The examples whose label is above zero; without labels, all of them."""
    chosen = np.asarray(examples) if y is None else np.asarray(examples)[np.asarray(y) > 0]
    if not len(chosen):
        raise InvalidValueError(f"{step.name} learns from positive examples, and there are none.")
    return chosen


def whole_number(step: Representation, setting: str, low: int, high: int, why: str = "") -> int:
    """The value of a setting, which must be a whole number from `low` to `high`."""
    value = getattr(step, setting)
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not low <= value <= high:
        raise InvalidValueError(
            f"{step.name}:{setting}={value} is not possible{why}; choose a whole number from {low} to {high}."
        )
    return int(value)


def flag(step: Representation, setting: str) -> bool:
    value = getattr(step, setting)
    if not isinstance(value, bool | np.bool_):
        raise InvalidValueError(f"{step.name}:{setting}={value} is not possible; choose true or false.")
    return bool(value)


def require_fitted(step: Representation, learned: str) -> None:
    if not hasattr(step, learned):
        raise InvalidValueError(f"{step.name} learns from examples: call fit before transform.")
