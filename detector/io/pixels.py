"""From arrays of any depth and number of channels to 8-bit RGB."""

import math
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from detector.base.errors import InvalidValueError

_PIXELS_PER_BAND = 1 << 20
_FLOAT_OVERSHOOT = 0.5  # resampling and noise push floats a little past 0 and 1
_OUTLIER_PERCENT = 0.1


def bands(height: int, width: int) -> Iterator[slice]:
    """Runs of rows, short enough that a copy of one is small beside a huge image."""
    step = max(1, _PIXELS_PER_BAND // max(1, width))
    return (slice(top, min(top + step, height)) for top in range(0, height, step))


def decode_in_depth(stream: BinaryIO, page: int) -> np.ndarray | None:
    """A page as (height, width, channels) of the file's own type, if OpenCV can. A TIFF comes upright."""
    import cv2

    stream.seek(0)
    encoded = np.frombuffer(stream.read(), np.uint8)
    decoded, pages = cv2.imdecodemulti(encoded, cv2.IMREAD_UNCHANGED, None, (page, page + 1))
    if not decoded:
        return None
    values = np.atleast_3d(pages[0])
    return values if values.shape[2] < 3 else values[:, :, [2, 1, 0, 3][: values.shape[2]]]


def to_rgb(array: np.ndarray, any_range: bool = False) -> np.ndarray:
    """A grey, grey and alpha, RGB or RGBA array as contiguous, writable (height, width, 3) uint8.

    What is transparent becomes white. An array that already has this form is not copied.

    Args:
        any_range: stretch floats that do not run from 0 to 1, as files hold them, instead of refusing.
    """
    if array.ndim == 2:
        array = array[:, :, None]
    if array.ndim != 3 or not 1 <= array.shape[2] <= 4:
        raise InvalidValueError(
            f"An image array has the shape (height, width) or (height, width, 1 to 4), not {array.shape}."
        )
    if array.dtype.kind not in "buif":
        raise InvalidValueError(f"An image array holds integers or floats, not {array.dtype}.")
    height, width, channels = array.shape
    if array.dtype == np.uint8 and channels == 3:
        return np.require(array, requirements=["C", "W", "E"])

    rgb = np.empty((height, width, 3), np.uint8)
    if array.size == 0:
        return rgb
    colour = array[:, :, : 3 if channels >= 3 else 1]
    black, white = _shown_range(colour, any_range)
    alpha = array[:, :, -1:] if channels in (2, 4) else None
    opaque = 1.0 if alpha is None else _full_scale(alpha)
    for rows in bands(height, width):
        band = colour[rows]
        if band.dtype != np.uint8:
            band = np.nan_to_num((band.astype(np.float64) - black) * (255 / (white - black)))
            band = np.rint(band.clip(0, 255))
        if alpha is not None:
            opacity = np.nan_to_num(alpha[rows].astype(np.float32) / opaque).clip(0, 1)
            band = np.rint(255 - (255 - band) * opacity)
        for channel in range(3):  # several times faster than broadcasting over the last axis
            rgb[rows, :, channel] = band[:, :, channel % band.shape[2]]
    return rgb


def _full_scale(values: np.ndarray) -> float:
    if values.dtype.kind in "bf":
        return 1.0
    return 255.0 if values.dtype == np.uint8 or values.max() <= 255 else 65535.0


def _shown_range(values: np.ndarray, any_range: bool) -> tuple[float, float]:
    """The values that become black and white: the type's own, unless the image uses little of them."""
    full = _full_scale(values)
    if values.dtype in (np.uint8, np.bool_):
        return 0.0, full
    low, high = float(values.min()), float(values.max())
    if values.dtype.kind == "f" and not any_range:
        if not (low >= -_FLOAT_OVERSHOOT and high <= 1 + _FLOAT_OVERSHOOT):
            raise InvalidValueError(
                f"A float image runs from 0 to 1, but this one runs from {low:g} to {high:g}; scale it first."
            )
        return 0.0, 1.0

    step = max(1, math.isqrt(values.size // _PIXELS_PER_BAND))
    sample = values[::step, ::step]
    sample = sample[np.isfinite(sample)].astype(np.float64)
    if sample.size == 0:
        return 0.0, full
    if not math.isfinite(high - low):
        low, high = float(sample.min()), float(sample.max())
    # A few hot or dead pixels must not squeeze the rest into one grey.
    dark, bright = np.percentile(sample, [_OUTLIER_PERCENT, 100 - _OUTLIER_PERCENT])
    if bright > dark:
        low, high = max(low, 2 * dark - bright), min(high, 2 * bright - dark)
    fills_its_range = low >= 0 and high <= full and high - low >= full / 4
    return (0.0, full) if fills_its_range or high == low else (low, high)
