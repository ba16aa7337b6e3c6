"""A network that is ready to run on windows, with a note of where it came from."""

from dataclasses import dataclass

import cv2
import numpy as np

from detector.base.records import Record, get, get_array, get_int, require
from detector.features.network.graph import Graph
from detector.features.network.runtime import Runtime

LARGEST_SIDE = 1024


@dataclass(frozen=True, eq=False)
class Backbone:
    """The network sees `width` × `height` RGB pixels from 0 to 1, less `mean`, over `deviation`."""

    runtime: Runtime
    width: int
    height: int
    mean: np.ndarray
    deviation: np.ndarray
    source: str
    licence: str

    @staticmethod
    def runtime_of(graph: Graph, width: int, height: int) -> Runtime:
        return Runtime(graph, np.zeros((3, height, width), np.float32))

    def feature_map(self, window: np.ndarray) -> np.ndarray:
        """(channels, rows, columns) for one uint8 window. One at a time, so that batches change no result."""
        if window.shape[:2] != (self.height, self.width):
            shrinking = window.shape[0] > self.height and window.shape[1] > self.width
            method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
            window = cv2.resize(window, (self.width, self.height), interpolation=method)
        planes = np.ascontiguousarray(np.atleast_3d(window).transpose(2, 0, 1)) / np.float32(255)
        (output,) = self.runtime.run((planes - self.mean[:, None, None]) / self.deviation[:, None, None])
        require(
            output.ndim in (2, 3, 4) and len(output) == 1 and output.size,
            f"its network gives an array of shape {output.shape}, not a feature map, tokens or a vector",
        )
        require(np.isfinite(output).all(), "its network gives values that are not finite")
        if output.ndim == 3:
            return _tokens_as_map(output[0])
        return output[0] if output.ndim == 4 else output[0, :, None, None]

    def to_record(self) -> Record:
        plain = {key: value for key, value in vars(self).items() if key != "runtime"}
        return {**plain, "graph": self.runtime.graph.to_record()}

    @classmethod
    def from_record(cls, record: Record) -> "Backbone":
        width, height = (get_int(record, key, 1, LARGEST_SIDE) for key in ("width", "height"))
        mean, deviation = (get_array(record, key, (3,)) for key in ("mean", "deviation"))
        require((deviation > 0).all(), "its network's normalisation divides by zero")
        runtime = cls.runtime_of(Graph.from_record(get(record, "graph", dict)), width, height)
        return cls(
            runtime, width, height, mean, deviation, get(record, "source", str), get(record, "licence", str)
        )


def _tokens_as_map(tokens: np.ndarray) -> np.ndarray:
    """A transformer's last tokens are a square of patches; any before them are class or register tokens."""
    side = int(np.sqrt(len(tokens)))
    return tokens[-side * side :].T.reshape(-1, side, side)
