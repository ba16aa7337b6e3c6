"""The network: MobileNetV4's small backbone, a path down and up its levels, and the linear outputs."""

import itertools
import math
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from torch.nn import functional

from training.learned_map.photos import NAMES

ORIGINAL = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
IMAGENET_MEAN, IMAGENET_SPREAD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
GREY, CONTRAST = 128, 64
"""The network takes (pixels − GREY) / CONTRAST."""

STRIDES = (8, 16, 32)
CHANNELS = 128
REACH = 615
"""In pixels: how far the filters look from a cell of the coarsest level."""

SCORES = slice(0, len(NAMES))
OBJECT_BOX, FACE_BOX, FACE_POINTS = slice(81, 85), slice(85, 89), slice(89, 99)
"""The outputs at a cell. All classes but faces share one box: four distances to its sides."""

OUTPUTS = 104
"""A multiple of eight, which a GPU multiplies faster."""

DISTANCE_UNIT = 2.0
"""A distance of 1 in the output is so many strides."""


class _Depthwise(torch.autograd.Function):
    """On a processor, torch's own gradient of wide or strided filters takes half of a step's time."""

    @staticmethod
    def forward(context: Any, x: Tensor, filters: Tensor, stride: int) -> Tensor:
        context.save_for_backward(x, filters)
        context.stride = stride
        return functional.conv2d(x, filters, None, stride, filters.shape[2] // 2, groups=len(filters))

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, Tensor, None]:
        (x, filters), stride = context.saved_tensors, context.stride
        size, (rows, columns) = filters.shape[2], x.shape[2:]
        padded = functional.pad(x, [size // 2] * 4)
        sums = [
            (padded[..., top : top + rows : stride, left : left + columns : stride].float() * slope).sum(
                (0, 2, 3)
            )
            for top, left in itertools.product(range(size), repeat=2)
        ]
        spread = slope
        if stride > 1:
            on_grid = (torch.arange(rows) % stride == 0)[:, None] & (torch.arange(columns) % stride == 0)
            spread = functional.interpolate(slope, scale_factor=float(stride)) * on_grid
        onward = functional.conv2d(spread, filters.flip(2, 3), None, 1, size // 2, groups=len(filters))
        return onward, torch.stack(sums, 1).view_as(filters).to(filters.dtype), None


class Layer(nn.Module):
    """A convolution, its batch normalisation and perhaps a rectifier. Without `outputs` it is depthwise."""

    def __init__(
        self, inputs: int, outputs: int | None, size: int = 1, stride: int = 1, rectified: bool = True
    ) -> None:
        super().__init__()
        groups = 1 if outputs else inputs
        self.conv = nn.Conv2d(inputs, outputs or inputs, size, stride, size // 2, groups=groups, bias=False)
        self.bn, self.rectified = nn.BatchNorm2d(outputs or inputs), rectified

    def forward(self, x: Tensor) -> Tensor:
        conv = self.conv
        if self.training and x.is_cpu and conv.groups > 1 and conv.kernel_size[0] * conv.stride[0] > 3:
            x = self.bn(_Depthwise.apply(x, conv.weight.to(x.dtype), conv.stride[0]))
        else:
            x = self.bn(conv(x))
        return torch.relu(x) if self.rectified else x


class Block(nn.Module):
    """An inverted bottleneck. `first` and `middle` are the sizes of its depthwise filters, or 0 for none."""

    def __init__(self, inputs: int, first: int, width: int, middle: int, outputs: int | None = None) -> None:
        super().__init__()
        self.residual = outputs is None  # a block that changes the width also halves the resolution
        self.dw_start = Layer(inputs, None, first, rectified=False) if first else nn.Identity()
        self.pw_exp = Layer(inputs, width)
        self.dw_mid = Layer(width, None, middle, 1 if self.residual else 2) if middle else nn.Identity()
        self.pw_proj = Layer(width, outputs or inputs, rectified=False)

    def forward(self, x: Tensor) -> Tensor:
        y = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(x))))
        return x + y if self.residual else y


def _doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0)


class Network(nn.Module):
    """Its parts of MobileNetV4 have timm's names."""

    def __init__(self, stem: int = 32) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, stem, 3, 2, 1).requires_grad_(False)
        middle = [(64, 5, 192, 5, 96), *[(96, 0, 192, 3)] * 4, (96, 3, 384, 0)]
        last = [(96, 3, 576, 3, 128), (128, 5, 512, 5), (128, 0, 512, 5), (128, 0, 384, 5)]
        self.blocks = nn.ModuleList(
            [
                nn.Sequential(Layer(stem, 32, 3, 2), Layer(32, 32)),
                nn.Sequential(Layer(32, 96, 3, 2), Layer(96, 64)),
                nn.Sequential(*(Block(*shape) for shape in middle)),
                nn.Sequential(*(Block(*shape) for shape in [*last, *[(128, 0, 512, 3)] * 2])),
            ]
        )
        self.across_16, self.down_16 = Layer(96, 96, rectified=False), Layer(128, 96, rectified=False)
        self.across_8, self.down_8 = Layer(64, 64, rectified=False), Layer(96, 64, rectified=False)
        self.mix_16, self.mix_8 = Layer(96, 96, 3), Layer(64, 64, 3)
        self.tower_16, self.tower_32 = Block(96, 0, 192, 5), Block(128, 0, 384, 5)
        self.up_32 = nn.Sequential(Layer(96, None, 3, 2, False), Layer(96, 128, rectified=False))
        self.last = nn.ModuleList(Layer(width, CHANNELS) for width in (64, 96, 128))
        self.outputs = nn.Linear(CHANNELS, OUTPUTS)
        with torch.no_grad():
            self.outputs.weight.normal_(0, 0.01)
            self.outputs.bias.zero_()[SCORES] = -math.log(199)
            self.outputs.bias[OBJECT_BOX.start : FACE_BOX.stop] = 0.7

    def early(self, pixels: Tensor) -> Tensor:
        """The backbone's features at the finest stride."""
        return self.blocks[1](self.blocks[0](torch.relu(self.stem(pixels))))

    def grids(self, pixels: Tensor) -> list[Tensor]:
        """The map, with a grid for each stride."""
        early = self.early(pixels)
        middle = self.blocks[2](early)
        late = self.blocks[3](middle)
        mixed = self.mix_16(torch.relu(self.across_16(middle) + _doubled(self.down_16(late))))
        fine = self.mix_8(torch.relu(self.across_8(early) + _doubled(self.down_8(mixed))))
        medium = self.tower_16(mixed)
        coarse = self.tower_32(late + self.up_32(medium))
        return [last(level) for last, level in zip(self.last, (fine, medium, coarse), strict=True)]

    def forward(self, pixels: Tensor) -> Tensor:
        """The outputs at the cells of all levels."""
        return self.outputs(torch.cat([g.permute(0, 2, 3, 1).flatten(1, 2) for g in self.grids(pixels)], 1))


def save_weights(network: Network, path: Path) -> None:
    """The filters in half precision, which is far finer than the integers that they become."""
    weights = {name: w.half() if w.ndim > 1 else w for name, w in network.state_dict().items()}
    safetensors.torch.save_file({name: w.contiguous() for name, w in weights.items()}, path)


def load_weights(path: Path) -> Network:
    weights = safetensors.torch.load_file(path)
    network = Network(len(weights["stem.bias"])).eval()
    network.load_state_dict(weights)
    return network


@torch.no_grad()
def pretrained() -> Network:
    """With ImageNet's weights in its backbone. The stem takes in its normalisation, and stays as it is."""
    weights, network = safetensors.torch.load_file(hf_hub_download(ORIGINAL, "model.safetensors")), Network()
    mean, spread = (torch.tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_SPREAD))
    gain = weights["bn1.weight"] / (weights["bn1.running_var"] + 1e-5).sqrt()
    kernel = weights["conv_stem.weight"] * gain[:, None, None, None] / spread
    bias = weights["bn1.bias"] - gain * weights["bn1.running_mean"] + (kernel * (GREY - mean)).sum((1, 2, 3))
    network.stem.load_state_dict({"weight": kernel * CONTRAST, "bias": bias})
    own = {
        name[7:].replace(".bn1.", ".bn."): value for name, value in weights.items() if name[:7] == "blocks."
    }
    network.blocks.load_state_dict({name: own[name] for name in network.blocks.state_dict()})
    return network
