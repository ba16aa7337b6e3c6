"""The first block groups of a residual network (He et al., 2016), from timm's or transformers' weights."""

import re
from collections.abc import Mapping

import numpy as np

from detector.features.network.graph import Graph

GROUPS = 4
_EPSILON = 1e-5


def add_resnet(graph: Graph, weights: Mapping[str, np.ndarray], groups: int) -> list[str]:
    """Append the network to the graph's last result. Returns the name of each group's output."""
    weights = {_timm_name(name): values for name, values in weights.items()}

    def convolve(source: str, convolution: str, norm: str, stride: int) -> str:
        kernel = weights[f"{convolution}.weight"]
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _EPSILON)
        bias = weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"]
        # Half precision changes the features by a thousandth, and halves the model file.
        folded = (kernel * scale[:, None, None, None]).astype(np.float16)
        return graph.add("Conv", source, folded, bias, strides=[stride] * 2, pads=[kernel.shape[2] // 2] * 4)

    def block(source: str, name: str, stride: int) -> str:
        layers = 3 if f"{name}.conv3.weight" in weights else 2
        value = source
        for n in range(1, layers + 1):
            value = convolve(value, f"{name}.conv{n}", f"{name}.bn{n}", stride if n == layers - 1 else 1)
            value = graph.add("Relu", value) if n < layers else value
        if stride > 1 or f"{name}.downsample.0.weight" in weights:
            source = convolve(source, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return graph.add("Relu", graph.add("Add", value, source))

    value = graph.add("Relu", convolve(graph.output, "conv1", "bn1", 2))
    value = graph.add("MaxPool", value, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    outputs = []
    for group in range(1, groups + 1):
        blocks = sum(bool(re.fullmatch(rf"layer{group}\.\d+\.conv1\.weight", name)) for name in weights)
        for index in range(max(blocks, 1)):
            value = block(value, f"layer{group}.{index}", 2 if group > 1 and index == 0 else 1)
        outputs.append(value)
    return outputs


def _timm_name(name: str) -> str:
    name = name.removeprefix("resnet.").replace("embedder.embedder.", "layer.0.")
    name = re.sub(r"encoder\.stages\.(\d)\.layers", lambda found: f"layer{int(found[1]) + 1}", name)
    for theirs, ours, position in (("convolution", "conv", 0), ("normalization", "bn", 1)):
        if found := re.search(rf"layer\.(\d)\.{theirs}", name):
            name = name.replace(found[0], f"{ours}{int(found[1]) + 1}")
        name = name.replace(f"shortcut.{theirs}", f"downsample.{position}")
    return name
