"""The first layers of a DINOv2 vision transformer (Oquab et al., 2024), from transformers' weights."""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from detector.features.network.graph import INPUT, Graph

_LARGEST_WEIGHT = 63
"""Seven bits: with eight, sums of products overflow on x86 processors that lack VNNI."""


def build_dinov2(
    weights: Mapping[str, np.ndarray], layers: int, heads: int, epsilon: float, size: int, exact: bool
) -> Graph:
    """Its output is the normalised patch tokens, as a feature map."""
    weights = {name.removeprefix("dinov2."): values.astype(np.float32) for name, values in weights.items()}
    graph = Graph()
    add = graph.add
    kernel, bias = (weights[f"embeddings.patch_embeddings.projection.{part}"] for part in ("weight", "bias"))
    width, patch = len(kernel), kernel.shape[2]
    side = size // patch

    def pair(name: str) -> tuple[np.ndarray, np.ndarray]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def linear(source: str, matrix: np.ndarray, offset: np.ndarray) -> str:
        return add(
            "Add", add("MatMul", source, matrix.T) if exact else _product(graph, source, matrix), offset
        )

    def normalised_linear(source: str, norm: str, matrix: np.ndarray, offset: np.ndarray) -> str:
        """The norm's gains go into the matrix, since they spread the values that are to be rounded."""
        gain, shift = pair(norm)
        plain = add("LayerNormalization", source, np.ones(width), epsilon=epsilon)
        return linear(plain, matrix * gain, offset + matrix @ shift)

    def residual(tokens: str, source: str, name: str, scale: str) -> str:
        (matrix, offset), factors = pair(name), weights[f"{scale}.lambda1"]
        return add("Add", tokens, linear(source, matrix * factors[:, None], offset * factors))

    def attend(tokens: str, name: str) -> str:
        query, key, value = (pair(f"{name}.attention.attention.{part}") for part in ("query", "key", "value"))
        joined = (
            np.concatenate([q / math.sqrt(width / heads), k, v])
            for q, k, v in zip(query, key, value, strict=True)
        )
        mixed = add(
            "Reshape", normalised_linear(tokens, f"{name}.norm1", *joined), np.array([0, 3 * heads, -1])
        )
        queries, keys, values = graph.add_several(
            3, "Split", add("Transpose", mixed, perm=[1, 0, 2]), num_outputs=3
        )
        attention = add("Softmax", add("MatMul", queries, add("Transpose", keys, perm=[0, 2, 1])))
        merged = add("Transpose", add("MatMul", attention, values), perm=[1, 0, 2])
        return add("Reshape", merged, np.array([-1, width]))

    positions = weights["embeddings.position_embeddings"][0]
    patches = add("Reshape", add("Conv", INPUT, kernel, bias, strides=[patch] * 2), np.array([width, -1]))
    patches = add("Add", add("Transpose", patches, perm=[1, 0]), _resized(positions[1:], side))
    tokens = add("Concat", weights["embeddings.cls_token"][0] + positions[:1], patches, axis=0)
    for name in (f"encoder.layer.{index}" for index in range(layers)):
        tokens = residual(
            tokens, attend(tokens, name), f"{name}.attention.output.dense", f"{name}.layer_scale1"
        )
        hidden = add("Gelu", normalised_linear(tokens, f"{name}.norm2", *pair(f"{name}.mlp.fc1")))
        tokens = residual(tokens, hidden, f"{name}.mlp.fc2", f"{name}.layer_scale2")
    tokens = add("LayerNormalization", tokens, *pair("layernorm"), epsilon=epsilon)
    patches = add("Gather", tokens, np.arange(1, side * side + 1))
    add("Reshape", add("Transpose", patches, perm=[1, 0]), np.array([1, width, side, side]))
    return graph


def _product(graph: Graph, source: str, matrix: np.ndarray) -> str:
    """`source` times the transposed matrix in whole numbers, written as the runtime knows to fuse it."""
    steps = np.maximum(np.abs(matrix).max(1), 1e-12) / _LARGEST_WEIGHT
    rounded, step, zero = graph.add_several(3, "DynamicQuantizeLinear", source)
    whole = np.rint(matrix.T / steps).astype(np.int8)
    sums = graph.add("MatMulInteger", rounded, whole, zero, np.zeros(len(steps), np.int8))
    return graph.add("Mul", graph.add("Cast", sums, to=1), graph.add("Mul", step, steps))


def _resized(positions: np.ndarray, side: int) -> np.ndarray:
    """A square grid of position embeddings at another size, by bicubic interpolation."""
    before = math.isqrt(len(positions))
    mix = cv2.resize(np.eye(before, dtype=np.float32), (before, side), interpolation=cv2.INTER_CUBIC)
    return np.kron(mix, mix) @ positions
