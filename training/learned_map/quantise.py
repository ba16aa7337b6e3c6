"""From the trained network to the map that is shipped: an integer graph, and the linear outputs beside it.

python -m training.learned_map.quantise WORK/network.pt MAP.safetensors
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor
from torch.nn import functional

from detector.features.learned import GREY, NetworkMap
from detector.features.network.graph import INPUT, Graph
from detector.io import model_file
from training.learned_map.mosaics import Mosaics
from training.learned_map.network import DISTANCE_UNIT, KINDS, STEM, STRIDES, TAPS, Layer, Network
from training.learned_map.slimming import ORIGINAL
from training.learned_map.store import Store

LARGEST_WEIGHT = 63
"""Seven bits, because processors without VNNI saturate when they add two products of eight."""

CLIPPED_SHARE = 2e-5
SAMPLE_IMAGES = 32


class Value(NamedTuple):
    """A tensor of the graph, which stands for scale × (byte − zero), and its exact values on the sample."""

    name: str
    scale: np.ndarray
    zero: np.ndarray
    sample: Tensor


def _range(sample: Tensor, rectified: bool) -> tuple[np.ndarray, np.ndarray]:
    """A zero point of 0 clips negative values, which is all that a rectifier does."""
    low, high = np.quantile(sample.flatten()[::7].numpy(), [CLIPPED_SHARE, 1 - CLIPPED_SHARE]) * 1.1
    low = 0 if rectified else min(low, 0)
    scale = (high - low) / 255
    return np.array(scale, np.float32), np.array(round(-low / scale), np.uint8)


class _Builder:
    def __init__(self) -> None:
        self.graph = Graph()

    def convolve(
        self, x: Value, kernel: Tensor, bias: Tensor, strides: list[int], pads: list[int], rectified: bool,
        scale: np.ndarray | None = None,
    ) -> Value:  # fmt: skip
        steps = (kernel.flatten(1).abs().amax(1) / LARGEST_WEIGHT).clamp(min=1e-7)
        whole = (kernel / steps[:, None, None, None]).round()
        exact = functional.conv2d(x.sample, kernel, bias, strides, pads)
        # Rounding the weights shifts each channel's mean, which the bias takes back.
        rounded = functional.conv2d(x.sample, whole * steps[:, None, None, None], bias, strides, pads)
        bias = bias + (exact - rounded).mean((0, 2, 3))
        own_scale, zero = _range(exact, rectified)
        scale = own_scale if scale is None else scale
        weights = whole.numpy().astype(np.int8), steps.numpy(), np.zeros(len(kernel), np.int8)
        offsets = (bias / steps / float(x.scale)).round().numpy().astype(np.int32)
        name = self.graph.add(
            "QLinearConv", *x[:3], *weights, scale, zero, offsets, strides=strides, pads=pads * 2
        )
        return Value(name, scale, zero, exact.relu() if rectified else exact)

    def layer(self, x: Value, layer: Layer, rectified: bool, scale: np.ndarray | None = None) -> Value:
        folded = torch.nn.utils.fuse_conv_bn_eval(*layer)
        shape = list(folded.stride), list(folded.padding)
        return self.convolve(x, folded.weight, folded.bias, *shape, rectified, scale)

    def add(self, a: Value, b: Value) -> Value:
        """The rectified sum. ONNX Runtime fuses these four operators into one on integers."""
        sample = (a.sample + b.sample).relu()
        total = self.graph.add("Add", *(self.graph.add("DequantizeLinear", *term[:3]) for term in (a, b)))
        scale, zero = _range(sample, True)
        return Value(self.graph.add("QuantizeLinear", total, scale, zero), scale, zero, sample)

    def in_blocks(self, name: str, channels: int) -> str:
        """A (1, rows, columns, channels) tensor with each 2×2 cells made one."""
        add = self.graph.add
        rows = add("Div", add("Shape", name, start=1, end=2), np.array([2]))
        name = add("Reshape", name, add("Concat", rows, np.array([2, -1, 2 * channels]), axis=0))
        name = add("Reshape", add("Transpose", name, perm=[0, 2, 1, 3]), np.array([0, 0, 4 * channels]))
        return add("Unsqueeze", name, np.array([0]))

    def stem(self, network: Network, pixels: Tensor) -> Value:
        """Each 2×2 pixels count as one with twelve channels, which makes the convolution quicker."""

        def paired(x: Tensor) -> Tensor:
            return x.unflatten(3, (-1, 2)).unflatten(2, (-1, 2)).permute(0, 3, 5, 1, 2, 4).flatten(1, 3)

        name = self.graph.add("Transpose", self.in_blocks(INPUT, 3), perm=[0, 3, 1, 2])
        x = Value(
            name, np.array(1 / 127.5, np.float32), np.array(GREY, np.uint8), paired((pixels - GREY) / 127.5)
        )
        bias = network.stem.bias + network.stem.weight.sum((1, 2, 3)) * (GREY / 127.5 - 1)
        x = self.convolve(x, paired(network.stem.weight), bias, [1, 1], [1, 1], True)
        name = self.graph.add("MaxPool", x.name, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        return x._replace(name=name, sample=functional.max_pool2d(x.sample, 3, 2, 1))

    def doubled(self, x: Value) -> Value:
        name = self.graph.add("Resize", x.name, "", np.array([1.0, 1, 2, 2]), mode="nearest")
        return x._replace(name=name, sample=functional.interpolate(x.sample, scale_factor=2.0))


@torch.no_grad()
def quantise(network: Network, pixels: Tensor) -> tuple[NetworkMap, float]:
    """The map, and the value of one step of its first three grids."""
    builder, taps = _Builder(), []
    x = builder.stem(network, pixels)
    for index, block in enumerate(network.blocks):
        shortcut = builder.layer(x, block.shortcut, False) if isinstance(block.shortcut, Layer) else x
        x = builder.add(builder.layer(builder.layer(x, block.first, True), block.second, False), shortcut)
        if index in TAPS:
            taps.append(x)
        if index == 0:
            edges = x
    shared_scale = _range(network(pixels / 127.5 - 1), True)[0] * np.float32(1.5)
    levels: list[Value] = []
    above = None
    for level in reversed(range(len(TAPS))):
        x = builder.layer(taps[level], network.laterals[level], above is None)
        x = x if above is None else builder.add(x, builder.doubled(above))
        above = builder.layer(x, network.mixers[level], True)
        levels.insert(0, builder.layer(above, network.towers[level], True, shared_scale))
    outputs = [builder.graph.add("Transpose", value.name, perm=[0, 2, 3, 1]) for value in levels + taps]
    outputs.append(builder.in_blocks(builder.graph.add("Transpose", edges.name, perm=[0, 2, 3, 1]), STEM))
    source = f"kernel-detector's learned map, started from {ORIGINAL}"
    terms = "trained partly on research-only photos; see models/map.md"
    return NetworkMap(
        "learned", builder.graph, outputs, (*STRIDES, *STRIDES, STRIDES[0]), source, terms
    ), float(shared_scale)


def main(state: Path, out: Path) -> None:
    network, store = Network().eval(), Store(state.parent)
    network.load_state_dict(torch.load(state)["states"][1])
    mosaics, random = Mosaics(store, store.photos[::20]), np.random.default_rng(0)
    images = np.stack([mosaics.draw(random)[0] for _ in range(SAMPLE_IMAGES)])
    feature_map, step = quantise(network, torch.from_numpy(images).permute(0, 3, 1, 2).float())
    out.write_bytes(model_file.encode({"map": feature_map.to_record()}))
    outputs = {
        name: np.vstack([layer.weight.detach().numpy().T * step, layer.bias.detach().numpy()])
        for name, layer in (("dense", network.dense), ("landmarks", network.landmarks))
    }
    outputs["dense"] *= np.tile([1, *[DISTANCE_UNIT] * 4], KINDS)
    safetensors.numpy.save_file(
        {k: np.ascontiguousarray(v) for k, v in outputs.items()}, state.parent / "outputs.safetensors"
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
