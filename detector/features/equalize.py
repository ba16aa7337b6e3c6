"""Histogram equalization of each window by itself."""

import dataclasses

import numpy as np

from detector.base.compiling import compiled
from detector.features.base import Representation
from detector.features.inputs import as_grey


@dataclasses.dataclass(eq=False)
class Equalize(Representation):
    """Grey windows whose levels are spread evenly over 0 to 255. A flat window stays as it is."""

    name = "equalize"
    sees_grey = True

    def transform(self, windows: np.ndarray) -> np.ndarray:
        grey = as_grey(self, windows)
        count, height, width = grey.shape
        return _equalize(grey.reshape(count, height * width)).reshape(grey.shape)


@compiled
def _equalize(windows: np.ndarray) -> np.ndarray:
    count, size = windows.shape
    result = np.empty_like(windows)
    ranks = np.empty(256, np.int32)
    for i in range(count):
        window = windows[i]
        darkest, brightest = window[0], window[0]
        for j in range(size):
            darkest, brightest = min(darkest, window[j]), max(brightest, window[j])
        if darkest == brightest:
            result[i] = window
            continue
        ranks[:] = 0
        for j in range(size):
            ranks[window[j]] += 1
        ranks[darkest] = 0
        brighter = 0
        for level in range(np.uint64(darkest), np.uint64(brightest) + np.uint64(1)):
            brighter += ranks[level]
            ranks[level] = brighter
        gain = np.float32(255 / brighter)
        for level in range(256):
            ranks[level] = np.int32(np.float32(ranks[level]) * gain + np.float32(0.5))
        for j in range(size):
            result[i, j] = ranks[window[j]]
    return result
