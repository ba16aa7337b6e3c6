"""The first layers of a DINOv2 vision transformer (Oquab et al., 2024), from transformers' weights."""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from detector.features.network.graph import Graph
from detector.features.network.transformer import Layers


def add_dinov2(
    graph: Graph,
    weights: Mapping[str, np.ndarray],
    layers: int,
    heads: int,
    epsilon: float,
    size: int,
    exact: bool,
) -> None:
    """Append the network to the graph's last result. Its output is the normalised patch tokens, as a grid.

    A larger image is seen in windows of `size` pixels, so that time and memory grow only with its area.
    """
    weights = {name.removeprefix("dinov2."): values.astype(np.float32) for name, values in weights.items()}
    add, parts = graph.add, Layers(graph, weights, heads, epsilon, exact)
    kernel, bias = (weights[f"embeddings.patch_embeddings.projection.{part}"] for part in ("weight", "bias"))
    width, patch = len(kernel), kernel.shape[2]
    side = size // patch

    def residual(tokens: str, source: str, name: str, scale: str) -> str:
        (matrix, offset), factors = parts.pair(name), weights[f"{scale}.lambda1"]
        return add("Add", tokens, parts.linear(source, matrix * factors[:, None], offset * factors))

    positions = weights["embeddings.position_embeddings"][0]
    first = weights["embeddings.cls_token"][0] + positions[:1]
    patches = add(
        "Transpose", add("Conv", graph.output, kernel, bias, strides=[patch] * 2), perm=[0, 2, 3, 1]
    )
    lacking = add("Mod", add("Neg", add("Shape", patches)), np.array([1, side, side, 1]))
    padded = add("Pad", patches, add("Concat", np.zeros(4, np.int64), lacking, axis=0), mode="edge")
    strips = add("Transpose", add("Reshape", padded, np.array([0, 0, -1, side * width])), perm=[0, 2, 1, 3])
    windows = add("Reshape", strips, np.array([-1, side * side, width]))
    tokens = add("Pad", windows, np.array([0, 1, 0, 0, 0, 0]))
    tokens = add("Add", tokens, np.vstack([first, _resized(positions[1:], side)]))
    for name in (f"encoder.layer.{index}" for index in range(layers)):
        projections = (f"{name}.attention.attention.{part}" for part in ("query", "key", "value"))
        mixed = parts.attend(tokens, f"{name}.norm1", *projections)
        tokens = residual(tokens, mixed, f"{name}.attention.output.dense", f"{name}.layer_scale1")
        hidden = add("Gelu", parts.normalised_linear(tokens, f"{name}.norm2", *parts.pair(f"{name}.mlp.fc1")))
        tokens = residual(tokens, hidden, f"{name}.mlp.fc2", f"{name}.layer_scale2")
    tokens = parts.normalised(tokens, "layernorm")
    strips = add(
        "Reshape", add("Gather", tokens, np.arange(1, side * side + 1), axis=1), add("Shape", strips)
    )
    padded = add("Reshape", add("Transpose", strips, perm=[0, 2, 1, 3]), add("Shape", padded))
    add("Transpose", add("Slice", padded, np.zeros(4, np.int64), add("Shape", patches)), perm=[0, 3, 1, 2])


def _resized(positions: np.ndarray, side: int) -> np.ndarray:
    """A square grid of position embeddings at another size, by bicubic interpolation."""
    before = math.isqrt(len(positions))
    mix = cv2.resize(np.eye(before, dtype=np.float32), (before, side), interpolation=cv2.INTER_CUBIC)
    return np.kron(mix, mix) @ positions
