"""A box's colours from top to bottom, which help to tell apart objects that pass each other."""

import numpy as np

_BANDS, _ROWS_IN_A_BAND = 6, 4
_DOWN = (np.arange(_BANDS * _ROWS_IN_A_BAND) + 0.5) / (_BANDS * _ROWS_IN_A_BAND)
_ACROSS = np.linspace(0.3, 0.7, 8)  # the sides of a box are mostly background
_HALF_LIKENESS = 30.0  # grey levels


def colours_of(rgb: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(n, 18) mean red, green and blue of six bands."""
    left, top, right, bottom = boxes.T[:, :, None]
    rows = (top + _DOWN * (bottom - top)).astype(int).clip(0, rgb.shape[0] - 1)
    columns = (left + _ACROSS * (right - left)).astype(int).clip(0, rgb.shape[1] - 1)
    samples = rgb[rows[:, :, None], columns[:, None, :]]
    bands = samples.reshape(len(boxes), _BANDS, _ROWS_IN_A_BAND * len(_ACROSS), 3)
    return bands.mean(2).reshape(len(boxes), 3 * _BANDS)


def likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Row by row, a value from 0 to 1, which halves with each 30 grey levels of mean difference."""
    return 0.5 ** (np.abs(first - second).mean(1) / _HALF_LIKENESS)
