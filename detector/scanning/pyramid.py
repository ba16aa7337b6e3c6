"""An image at every scale."""

import numpy as np

from detector.features.resampling import MAX_STEP, resample


class Pyramid:
    """Holds an RGB uint8 image and its halvings, and cuts any region from them at any scale."""

    def __init__(self, image: np.ndarray) -> None:
        self.height, self.width = image.shape[:2]
        self._octaves = [np.ascontiguousarray(image)]

    def crops(self, boxes: np.ndarray, width: int, height: int) -> np.ndarray:
        """Each box stretched to a (height, width, 3) window. Beyond the image, its edges repeat."""
        regions = np.array(boxes, float).reshape(-1, 4)
        regions[:, 2:] = (regions[:, 2:] - regions[:, :2]) / (width, height)
        excess = np.maximum(regions[:, 2:].max(1) / MAX_STEP, 1.0)
        octaves = np.ceil(np.log2(excess) - 1e-9).astype(int)
        regions /= 2.0 ** octaves[:, None]
        distinct = set(octaves.tolist())
        if len(distinct) == 1:
            return resample(self._octave(octaves[0]), regions, width, height)
        windows = np.empty((len(regions), height, width, 3), np.uint8)
        for octave in distinct:
            chosen = octaves == octave
            windows[chosen] = resample(self._octave(octave), regions[chosen], width, height)
        return windows

    def region(self, left: int, top: int, width: int, height: int, step: float) -> np.ndarray:
        """A (1, height, width, 3) part of the level whose pixels span `step` of the image's each."""
        octave = 0
        while step > MAX_STEP * (1 + 1e-9):
            octave, step = octave + 1, step / 2
        return resample(
            self._octave(octave), np.array([[left * step, top * step, step, step]]), width, height
        )

    def _octave(self, index: int) -> np.ndarray:
        while len(self._octaves) <= index:
            last = self._octaves[-1]
            height, width = (-(-length // 2) for length in last.shape[:2])
            self._octaves.append(resample(last, np.array([[0.0, 0.0, 2.0, 2.0]]), width, height)[0])
        return self._octaves[index]
