"""Making a feature map of a network: finding its grids, and turning them into bytes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detector.base.records import require
from detector.features.network.graph import FLOAT, Graph
from detector.features.network.runtime import trial

FINEST_STRIDE = 8
"""Finer grids are slow and know little, so they are used only if there is no other."""

_SIGNED_SHARE = 0.2
_FAINT_RESPONSE = 0.1
"""Trained layers answer their own kind of input with about 1, and bytes vary about 60 times as much."""


class Grid(NamedTuple):
    """A value of a graph. One that is `inexact` has lost cells at its edges."""

    name: str
    stride: int
    channels_last: bool = False
    signed: bool = False
    inexact: bool = False


def find_grids(graph: Graph, outputs: Sequence[str], width: int, height: int) -> list[Grid]:
    """The outputs that are grids; or if none is, the widest that a convolution reads at each stride."""

    def spatial(names: Sequence[str]) -> dict[str, np.ndarray]:
        values = trial(graph.pruned(names), _noise(width, height), names) if names else {}
        return {name: value for name, value in values.items() if value.ndim == 4 and min(value.shape[1:]) > 1}

    if not (values := spatial(outputs)):
        read = [node.inputs[0] for node in graph.nodes if "Conv" in node.operator]
        inner = spatial([name for name in dict.fromkeys(read) if name != graph.input])
        widest = {inner[name].shape[2]: name for name in sorted(inner, key=lambda name: inner[name].shape[1])}
        values = {name: inner[name] for name in widest.values()}
    grids = []
    for name, taller in (
        trial(graph.pruned(values), _noise(width, 2 * height), list(values)) if values else {}
    ).items():
        value = values[name]
        if taller.ndim == 4 and (axis := int(np.argmax(np.subtract(taller.shape, value.shape)))) in (1, 2):
            stride = max(round(height / (taller.shape[axis] - value.shape[axis])), 1)
            signed = bool(np.sum(value[value < 0]) < -_SIGNED_SHARE * np.abs(value).sum())
            grids.append(Grid(name, stride, axis == 1, signed, value.shape[axis] * stride != height))
    require(grids, "it gives no grid of features")
    finest = min(FINEST_STRIDE, max(grid.stride for grid in grids))
    return sorted((grid for grid in grids if grid.stride >= finest), key=lambda grid: grid.stride)


def takes_bytes(graph: Graph, width: int, height: int) -> bool:
    """Whether it wants pixels from 0 to 255: its first convolution hardly feels normalised ones."""
    first = next((node.outputs[:1] for node in graph.nodes if node.operator == "Conv"), None)
    if first is None:
        return False
    (responses,) = trial(graph.pruned(first), _noise(width, height), first).values()
    return bool(np.median(responses[0].reshape(responses.shape[1], -1).std(1)) < _FAINT_RESPONSE)


def _noise(width: int, height: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(3, height, width)).astype(np.float32)


def from_pixels(mean: np.ndarray, deviation: np.ndarray) -> Graph:
    """A graph from (1, height, width, 3) bytes to what a network takes."""
    graph = Graph()
    shifted = graph.add("Sub", graph.add("Cast", graph.input, to=FLOAT), 255 * mean)
    graph.add("Transpose", graph.add("Div", shifted, 255 * deviation), perm=[0, 3, 1, 2])
    return graph


def add_bytes(graph: Graph, grid: Grid) -> str:
    """The grid as (1, rows, columns, channels) bytes. If it is signed, each sign gets channels."""
    add = graph.add
    value = add("Cast", grid.name, to=FLOAT)
    value = value if grid.channels_last else add("Transpose", value, perm=[0, 2, 3, 1])
    if grid.inexact:
        cells = add("Div", add("Shape", graph.input, start=1, end=3), np.array([grid.stride]))
        sizes = add("Concat", np.array([1]), cells, add("Shape", value, start=3), axis=0)
        value = add("Resize", value, "", "", sizes)
    value = add("Relu", add("Concat", value, add("Neg", value), axis=3) if grid.signed else value)
    # Only the shares within a cell are used, so each cell takes the whole range of a byte.
    peaks = add("Add", add("ReduceMax", value, np.array([3])), np.array(1e-6))
    return add("QuantizeLinear", add("Div", value, peaks), np.array(1 / 255))
