"""Writing a trained network's layers as a graph of 8-bit integers, with ranges taken from sample images."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from detector.features.learned import GREY
from detector.features.network.graph import INPUT, Graph
from training.learned_map.network import Block, Layer

LARGEST_WEIGHT = 63
"""Seven bits, because processors without VNNI saturate when they add two products of eight."""

CLIPPED_SHARE = 2e-5


class Value(NamedTuple):
    """A tensor of the graph, which stands for scale × (byte − zero), and its exact values on the sample."""

    name: str
    scale: np.ndarray
    zero: np.ndarray
    sample: Tensor


def value_range(sample: Tensor, rectified: bool) -> tuple[np.ndarray, np.ndarray]:
    """A zero point of 0 clips negative values, which is all that a rectifier does."""
    low, high = np.quantile(sample.flatten()[::7].numpy(), [CLIPPED_SHARE, 1 - CLIPPED_SHARE]) * 1.1
    low = 0 if rectified else min(low, 0)
    scale = (high - low) / 255
    return np.array(scale, np.float32), np.array(round(-low / scale), np.uint8)


class Filters(NamedTuple):
    """A convolution's integer kernel, the value of one step of each filter, and its integer bias."""

    whole: np.ndarray
    steps: np.ndarray
    offsets: np.ndarray


def _quantised(
    x: Value, kernel: Tensor, bias: Tensor, strides: list[int], pads: list[int], rectified: bool,
    scale: np.ndarray | None = None,
) -> tuple[Filters, Value]:  # fmt: skip
    """The filters, and their output, which has no name yet."""
    steps = (kernel.flatten(1).abs().amax(1) / LARGEST_WEIGHT).clamp(min=1e-7)
    whole = (kernel / steps[:, None, None, None]).round()
    exact = functional.conv2d(x.sample, kernel, bias, strides, pads)
    # Rounding the weights shifts each channel's mean, which the bias takes back.
    rounded = functional.conv2d(x.sample, whole * steps[:, None, None, None], bias, strides, pads)
    bias = bias + (exact - rounded).mean((0, 2, 3))
    own_scale, zero = value_range(exact, rectified)
    offsets = (bias / steps / float(x.scale)).round().numpy().astype(np.int32)
    output = Value("", own_scale if scale is None else scale, zero, exact.relu() if rectified else exact)
    return Filters(whole.numpy().astype(np.int8), steps.numpy(), offsets), output


class Builder:
    def __init__(self) -> None:
        self.graph = Graph()

    def convolve(
        self, x: Value, kernel: Tensor, bias: Tensor, strides: list[int], pads: list[int], rectified: bool,
        scale: np.ndarray | None = None,
    ) -> Value:  # fmt: skip
        filters, y = _quantised(x, kernel, bias, strides, pads, rectified, scale)
        return y._replace(name=self._convolution(x, filters, y, strides, pads))

    def _convolution(self, x: Value, filters: Filters, y: Value, strides: list[int], pads: list[int]) -> str:
        weights = filters.whole, filters.steps, np.zeros(len(filters.whole), np.int8)
        inputs = *x[:3], *weights, y.scale, y.zero, filters.offsets
        return self.graph.add("QLinearConv", *inputs, strides=strides, pads=pads * 2)

    def layer(self, x: Value, layer: Layer, rectified: bool, scale: np.ndarray | None = None) -> Value:
        folded = torch.nn.utils.fuse_conv_bn_eval(*layer)
        shape = list(folded.stride), list(folded.padding)
        return self.convolve(x, folded.weight, folded.bias, *shape, rectified, scale)

    def add(self, a: Value, b: Value) -> Value:
        """The rectified sum. ONNX Runtime fuses these four operators into one on integers."""
        sample = (a.sample + b.sample).relu()
        total = self.graph.add("Add", *(self.graph.add("DequantizeLinear", *term[:3]) for term in (a, b)))
        scale, zero = value_range(sample, True)
        return Value(self.graph.add("QuantizeLinear", total, scale, zero), scale, zero, sample)

    def stem(self, stem: nn.Conv2d, pixels: Tensor) -> Value:
        """A 6×6 convolution of stride 2, and max pooling.

        Three channels are too few for the runtime's quick kernels. So each four pixels of a row count as one
        with twelve channels, and twice the filters give two neighbouring outputs at once.
        """
        add, count = self.graph.add, stem.out_channels
        x = Value("", np.array(1 / 127.5, np.float32), np.array(GREY, np.uint8), (pixels - GREY) / 127.5)
        assert stem.bias is not None
        bias = stem.bias + stem.weight.sum((1, 2, 3)) * (GREY / 127.5 - 1)
        filters, y = _quantised(x, stem.weight, bias, [2, 2], [2, 2], True)
        both = np.concatenate([np.pad(filters.whole, [(0, 0)] * 3 + [ends]) for ends in ((0, 2), (2, 0))])
        both = both.reshape(-1, 3, 6, 2, 4).transpose(0, 4, 1, 2, 3).reshape(-1, 12, 6, 2)
        filters = Filters(both, np.tile(filters.steps, 2), np.tile(filters.offsets, 2))
        name = add("Pad", INPUT, np.array([0, 0, 2, 0] * 2), x.zero)
        name = add("Transpose", add("Reshape", name, np.array([0, 0, -1, 12])), perm=[0, 3, 1, 2])
        name = self.as_grid(self._convolution(x._replace(name=name), filters, y, [2, 1], [2, 0]))
        name = add("Transpose", add("Reshape", name, np.array([0, 0, -1, count])), perm=[0, 3, 1, 2])
        name = add("MaxPool", name, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        return y._replace(name=name, sample=functional.max_pool2d(y.sample, 3, 2, 1))

    def block(self, x: Value, block: Block) -> Value:
        shortcut = self.layer(x, block.shortcut, False) if isinstance(block.shortcut, Layer) else x
        return self.add(self.layer(self.layer(x, block.first, True), block.second, False), shortcut)

    def as_grid(self, name: str) -> str:
        """With the channels last."""
        return self.graph.add("Transpose", name, perm=[0, 2, 3, 1])

    def doubled(self, x: Value) -> Value:
        """Nearest-neighbour enlargement. Joining copies is quicker than the runtime's Resize."""
        add, name = self.graph.add, self.as_grid(x.name)
        shape = add("Mul", add("Shape", name), np.array([1, 2, 2, 1]))
        name = add("Concat", name, name, axis=3)
        name = add("Transpose", add("Reshape", add("Concat", name, name, axis=2), shape), perm=[0, 3, 1, 2])
        return x._replace(name=name, sample=functional.interpolate(x.sample, scale_factor=2.0))
