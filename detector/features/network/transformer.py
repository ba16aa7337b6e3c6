"""The layers that transformers share, added to a graph."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from detector.features.network.graph import FLOAT, Graph

Pair = tuple[np.ndarray, np.ndarray]

_LARGEST_WEIGHT = 63
"""Seven bits: with eight, sums of products overflow on x86 processors that lack VNNI."""


@dataclass(frozen=True)
class Layers:
    """Weights go by their published names. Unless `exact`, they are multiplied as whole numbers."""

    graph: Graph
    weights: Mapping[str, np.ndarray]
    heads: int
    epsilon: float
    exact: bool

    def pair(self, name: str) -> Pair:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def normalised(self, source: str, norm: str) -> str:
        return self.graph.add("LayerNormalization", source, *self.pair(norm), epsilon=self.epsilon)

    def linear(self, source: str, matrix: np.ndarray, offset: np.ndarray) -> str:
        add = self.graph.add
        return add(
            "Add", add("MatMul", source, matrix.T) if self.exact else self._product(source, matrix), offset
        )

    def normalised_linear(self, source: str, norm: str, matrix: np.ndarray, offset: np.ndarray) -> str:
        """The norm's gains go into the matrix, since they spread the values that are to be rounded."""
        gain, shift = self.pair(norm)
        plain = self.graph.add("LayerNormalization", source, np.ones(len(gain)), epsilon=self.epsilon)
        return self.linear(plain, matrix * gain, offset + matrix @ shift)

    def attend(self, tokens: str, norm: str, *projections: str, mask: np.ndarray | None = None) -> str:
        """`projections` name the query's, the key's and the value's weights."""
        add, (query, key, value) = self.graph.add, map(self.pair, projections)
        width = len(query[0])
        joined = (
            np.concatenate([q / math.sqrt(width / self.heads), k, v])
            for q, k, v in zip(query, key, value, strict=True)
        )
        mixed = add(
            "Reshape", self.normalised_linear(tokens, norm, *joined), np.array([0, 0, 3 * self.heads, -1])
        )
        queries, keys, values = self.graph.add_several(
            3, "Split", add("Transpose", mixed, perm=[0, 2, 1, 3]), axis=1, num_outputs=3
        )
        likeness = add("MatMul", queries, add("Transpose", keys, perm=[0, 1, 3, 2]))
        attention = add("Softmax", likeness if mask is None else add("Add", likeness, mask))
        merged = add("Transpose", add("MatMul", attention, values), perm=[0, 2, 1, 3])
        return add("Reshape", merged, np.array([0, -1, width]))

    def _product(self, source: str, matrix: np.ndarray) -> str:
        """`source` times the transposed matrix, written as the runtime knows to fuse it."""
        graph, steps = self.graph, np.maximum(np.abs(matrix).max(1), 1e-12) / _LARGEST_WEIGHT
        rounded, step, zero = graph.add_several(3, "DynamicQuantizeLinear", source)
        whole = np.rint(matrix / steps[:, None]).astype(np.int8).T
        sums = graph.add("MatMulInteger", rounded, whole, zero, np.zeros(len(steps), np.int8))
        return graph.add("Mul", graph.add("Cast", sums, to=FLOAT), graph.add("Mul", step, steps))
