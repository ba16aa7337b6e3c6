"""The representation `network`."""

import dataclasses
from typing import Self

import numpy as np

from detector.base.records import Record, get, require
from detector.base.specs import parse_spec
from detector.features.base import Representation
from detector.features.inputs import as_windows, flag, require_fitted, whole_number
from detector.features.learned import NetworkMap
from detector.features.network.backbone import LARGEST_SIDE, Backbone

USUAL_MODEL = "timm/resnet18.a1_in1k"


@dataclasses.dataclass(eq=False)
class Network(Representation):
    """A frozen network's feature map, averaged over a grid of cells and scaled to unit length.

    `fit` learns nothing from the windows: it fetches the network, which the step then carries.

    Args:
        model: a name on the model hub, a folder with such a model's files, or an ONNX file.
        size: the side, in pixels, to which a window is stretched. None: what suits the network.
        depth: how many of a ResNet's block groups, or of a transformer's layers, are used.
        grid: the most cells along a side.
        exact: multiply a transformer's matrices in float32, instead of in 8-bit integers.
        licence: the weights' licence, where their files do not state it.
        revision: a branch, a tag or a commit of the model on the hub.
    """

    name = "network"
    model: str = USUAL_MODEL
    size: int | None = None
    depth: int | None = None
    grid: int = 3
    exact: bool = False
    licence: str | None = None
    revision: str | None = None

    def fit(self, windows: np.ndarray | None = None, y: np.ndarray | None = None) -> Self:
        from detector.features.network.loading import load_backbone

        whole_number(self, "grid", 1, 16)
        backbone = load_backbone(*self._what_to_load())
        self.backbone_ = dataclasses.replace(backbone, licence=str(self.licence or backbone.licence))
        return self

    def as_map(self) -> NetworkMap:
        """The same network as a feature map of whole images."""
        from detector.features.network.loading import load_dense_map

        return load_dense_map(*self._what_to_load(), self.licence and str(self.licence))

    def dense_map(self) -> NetworkMap | None:
        """A ResNet as a map, which is quicker and better than on crops. None for any other network."""
        from detector.features.network.loading import is_resnet

        return self.as_map() if self.depth != 1 and is_resnet(str(self.model), self.revision) else None

    def _what_to_load(self) -> tuple[str, str | None, int | None, int | None, bool]:
        size = None if self.size is None else whole_number(self, "size", 8, LARGEST_SIDE)
        depth = None if self.depth is None else whole_number(self, "depth", 1, 100)
        return str(self.model), self.revision, size, depth, flag(self, "exact")

    def transform(self, windows: np.ndarray) -> np.ndarray:
        require_fitted(self, "backbone_")
        windows = as_windows(self, windows)
        if not len(windows):
            return self.transform(np.zeros((1, 1, 1), np.uint8))[:0]
        return np.stack([_pooled(self.backbone_.feature_map(window), self.grid) for window in windows])

    def origin(self) -> dict[str, str]:
        """Whose weights these are."""
        return {"source": self.backbone_.source, "licence": self.backbone_.licence}

    def to_record(self) -> Record:
        # The other settings are built into the backbone, and `model` may be a private path.
        return {"name": self.name, "settings": {"grid": self.grid}, "backbone": self.backbone_.to_record()}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        step = cls(grid=get(get(record, "settings", dict), "grid", int))
        require(1 <= step.grid <= 16, "its network's grid is not from 1 to 16")
        step.backbone_ = Backbone.from_record(get(record, "backbone", dict))
        return step


def names_a_network(text: str) -> bool:
    """Whether it is `network` with any settings, a hub name, a folder or an ONNX file."""
    name = text.strip().lower().partition(":")[0]
    return name == Network.name or text.lower().endswith(".onnx") or "/" in text or "\\" in text


def load_map(text: str) -> NetworkMap:
    """The feature map of whole images that such a text names."""
    if text.strip().lower().partition(":")[0] != Network.name:
        return Network(text).as_map()
    return Network().set_params(**parse_spec(text).settings).as_map()


def _pooled(feature_map: np.ndarray, grid: int) -> np.ndarray:
    if feature_map.min() >= 0:  # after a rectifier, a few strong responses would drown the rest
        feature_map = np.sqrt(feature_map)
    rows, columns = (_averages(length, min(grid, length)) for length in feature_map.shape[1:])
    vector = (np.kron(rows, columns) @ feature_map.reshape(len(feature_map), -1).T).ravel()
    return vector / (np.linalg.norm(vector) + np.float32(1e-12))


def _averages(length: int, cells: int) -> np.ndarray:
    """The (cells, length) matrix that averages over equal parts, splitting the positions on their borders."""
    return np.repeat(np.eye(cells, dtype=np.float32), length, axis=1).reshape(cells, length, cells).mean(2)
