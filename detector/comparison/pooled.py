"""Windows' features pooled from a map of their whole images, as a stage of `train` reads them."""

import time

import numpy as np

from detector.base.cores import in_parallel
from detector.base.progress import Report
from detector.comparison.windows import Windows
from detector.io.dataset import Dataset
from detector.io.images import read_image
from detector.learning.cells import CellLearner
from detector.learning.learner import Learner
from detector.learning.options import recipe_for
from detector.learning.scenes import CROP_MARGIN
from detector.learning.trainer import prepare
from detector.scanning.readers.pooling import Pooling


class PooledMap:
    """The map with the projection that the learner fits to the training side."""

    def __init__(self, spec: str, dataset: Dataset, label: str, partial_labels: bool, report: Report) -> None:
        scenes = prepare(dataset, [label], None, partial_labels).scenes
        learner = Learner(scenes, [label], recipe_for(feature_map=spec))
        assert isinstance(learner.proposing, CellLearner)
        self._cells, self._viewer = learner.proposing, learner.viewer
        self._cells.fit_features(self._viewer, report)
        self._cells.forget(self._viewer.views)

    def transform(self, windows: Windows) -> tuple[np.ndarray, float]:
        """The vectors, and the processor time that they took."""

        def of_image(rows: np.ndarray) -> tuple[np.ndarray, float]:
            image, boxes = read_image(windows.sources[rows[0]]), windows.boxes[rows]
            if np.isnan(boxes).any():  # a crop, which training mirrors outwards
                (height, width), start = image.shape[:2], np.rint(CROP_MARGIN * np.array(image.shape[:2]))
                y, x = start.astype(int)
                image = np.pad(image, ((y, y), (x, x), (0, 0)), "symmetric")
                boxes = np.tile([x, y, x + width, y + height], (len(rows), 1)).astype(float)
            began = time.thread_time()
            return self._cells.pooled(self._viewer, image, boxes, Pooling()), time.thread_time() - began

        ends = np.flatnonzero(np.diff([id(source) for source in windows.sources])) + 1
        vectors, seconds = zip(*in_parallel(of_image, np.split(np.arange(len(windows)), ends)), strict=True)
        return np.vstack(vectors), sum(seconds)
