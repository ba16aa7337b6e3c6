"""The network: a slim residual backbone, a top-down path, and the linear outputs that train them."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

STEM = 32
BLOCKS = ((32, 1), (64, 2), (64, 1), (96, 2), (96, 1), (144, 2), (144, 1))
"""Each residual block's width and stride."""

TAPS = (2, 4, 6)
"""The blocks whose outputs have the strides below."""

STRIDES = (8, 16, 32)
CHANNELS = 64

KINDS = 3
"""People, faces and all other objects each have a score and four distances to the box's sides."""

OTHER_CLASSES = 80
DISTANCE_UNIT = 2.0
"""A distance of 1 in the output is so many strides."""

LOGIT_AT_ZERO, LOGITS_PER_MARGIN = -0.5, 2.0
"""They put the network's logits on the scale of a machine's margin."""


class Layer(nn.Sequential):
    """A convolution and its batch normalisation."""

    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
        )


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, middle: int | None = None) -> None:
        super().__init__()
        middle = middle or outputs
        self.widths, self.stride = (middle, outputs), stride
        self.first, self.second = Layer(inputs, middle, 3, stride), Layer(middle, outputs)
        self.shortcut = Layer(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.total(x))

    def total(self, x: Tensor) -> Tensor:
        """The output before its rectifier."""
        return self.second(torch.relu(self.first(x))) + self.shortcut(x)


class Backbone(nn.Module):
    """Each block is given by its width, its stride and, if that is another, its middle layer's width."""

    def __init__(self, stem: int, blocks: Sequence[tuple[int, ...]]) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, stem, 6, 2, 2).requires_grad_(False)
        inputs = [stem, *(block[0] for block in blocks)]
        self.blocks = nn.ModuleList(
            Block(before, *block) for before, block in zip(inputs, blocks, strict=False)
        )

    def pooled_stem(self, pixels: Tensor) -> Tensor:
        return torch.relu(functional.max_pool2d(self.stem(pixels), 3, 2, 1))


class Network(Backbone):
    def __init__(self) -> None:
        super().__init__(STEM, BLOCKS)
        self.laterals = nn.ModuleList(Layer(BLOCKS[tap][0], CHANNELS, 1) for tap in TAPS)
        self.mixers = nn.ModuleList(Layer(CHANNELS, CHANNELS) for _ in TAPS)
        self.towers = nn.ModuleList(Layer(CHANNELS, CHANNELS, size) for size in (1, 3, 3))
        self.dense = nn.Linear(CHANNELS, 5 * KINDS)
        self.landmarks = nn.Linear(CHANNELS, 10)
        self.classes = nn.Linear(CHANNELS, OTHER_CLASSES)
        with torch.no_grad():
            self.dense.weight.normal_(0, 0.01)
            self.landmarks.weight.normal_(0, 0.01)
            self.dense.bias.copy_(torch.tensor([-math.log(99), 1, 1, 1, 1] * KINDS))

    def forward(self, pixels: Tensor) -> Tensor:
        """(images, cells of all levels, channels), from RGB values of -1 to 1."""
        x, taps = self.pooled_stem(pixels), []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in TAPS:
                taps.append(x)
        levels: list[Tensor] = []
        above = None
        for level in reversed(range(len(TAPS))):
            x = self.laterals[level](taps[level])
            x = torch.relu(x if above is None else x + functional.interpolate(above, scale_factor=2.0))
            above = torch.relu(self.mixers[level](x))
            levels.insert(0, torch.relu(self.towers[level](above)))
        return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels], 1)
