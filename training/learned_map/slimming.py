"""Starting weights: ResNet-18, cut down to the network's widths.

Each layer keeps the channels that best explain all the others, and is then fitted by least squares to
give the original's values from the slimmed layers below it.
"""

from collections.abc import Sequence

import huggingface_hub
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from training.learned_map.network import Backbone, Layer

ORIGINAL = "timm/resnet18.a1_in1k"
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
KEPT_BLOCKS = ("1.0", "2.0", "2.1", "3.0", "3.1", "4.0", "4.1")
ROWS = 60_000


class _Original:
    def __init__(self) -> None:
        self.weights = safetensors.torch.load_file(
            huggingface_hub.hf_hub_download(ORIGINAL, "model.safetensors")
        )

    def layer(self, x: Tensor, convolution: str, norm: str, stride: int) -> Tensor:
        kernel = self.weights[f"{convolution}.weight"]
        statistics = (
            self.weights[f"{norm}.{key}"] for key in ("running_mean", "running_var", "weight", "bias")
        )
        return functional.batch_norm(
            functional.conv2d(x, kernel, None, stride, kernel.shape[2] // 2), *statistics
        )

    def block(self, x: Tensor, name: str, stride: int) -> tuple[Tensor, Tensor, Tensor]:
        """The middle layer, the shortcut and the sum, each before its rectifier."""
        at = f"layer{name}"
        middle = self.layer(x, f"{at}.conv1", f"{at}.bn1", stride)
        shortcut = self.layer(x, f"{at}.downsample.0", f"{at}.downsample.1", stride) if stride > 1 else x
        return middle, shortcut, self.layer(middle.relu(), f"{at}.conv2", f"{at}.bn2", 1) + shortcut


def _informative(maps: list[Tensor], count: int) -> Tensor:
    """Greedily, the channels from which the most variance of all these maps can be predicted."""
    if count == maps[0].shape[1]:
        return torch.arange(count)
    covariances = [torch.cov(x.relu().transpose(0, 1).flatten(1)).double() for x in maps]
    left, chosen = torch.stack([c / c.trace() for c in covariances]).sum(0), []
    for _ in range(count):
        best = int((left.square().sum(0) / left.diag().clamp(min=1e-9)).argmax())
        left = left - torch.outer(left[best], left[best]) / left[best, best]
        chosen.append(best)
    return torch.tensor(chosen)


def _least_squares(convolution: torch.nn.Conv2d, x: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """The kernel and bias that come nearest to the target."""
    patches, values = [], []
    for image, wanted in zip(x, target, strict=True):
        chosen = torch.randperm(wanted[0].numel())[: ROWS // len(x)]
        unfolded = functional.unfold(
            image, convolution.kernel_size, 1, convolution.padding, convolution.stride
        )
        patches.append(unfolded.T[chosen])
        values.append(wanted.flatten(1).T[chosen])
    a, b = torch.cat(patches), torch.cat(values)
    centred = a - a.mean(0)
    gram = (centred.T @ centred).double()
    gram += torch.eye(len(gram)) * gram.diag().mean() * 2e-3
    kernel = torch.linalg.solve(gram, (centred.T @ b).double()).float()
    return kernel.T.reshape(convolution.weight.shape), b.mean(0) - a.mean(0) @ kernel


def _fit(layer: Layer, x: Tensor, target: Tensor, unit: float) -> Tensor:
    """Fit the layer to the target in such units. Returns its output."""
    return set_layer(layer, x, *_least_squares(layer[0], x, target / unit))


def set_layer(layer: Layer, x: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    """Make the layer that convolution, with filters of length 1 and x's statistics. Returns its output."""
    convolution, norm = layer
    lengths = kernel.flatten(1).norm(dim=1).clamp(min=1e-6)
    convolution.weight.copy_(kernel / lengths[:, None, None, None])
    norm.running_var[:], norm.running_mean[:] = torch.var_mean(convolution(x), (0, 2, 3))
    norm.weight.copy_(lengths * (norm.running_var + norm.eps).sqrt())
    norm.bias.copy_(bias + lengths * norm.running_mean)
    return layer(x)


@torch.no_grad()
def slim_into(network: Backbone, pixels: Tensor, kept_blocks: Sequence[str] = KEPT_BLOCKS) -> None:
    """Set the backbone's weights, on a sample of images with values from -1 to 1."""
    network.eval()
    original = _Original()
    stem = original.layer(((pixels + 1) / 2 - MEAN) / DEVIATION, "conv1", "bn1", 2)
    x, outputs = functional.max_pool2d(stem, 3, 2, 1).relu(), []
    pooled = x
    for name, block in zip(kept_blocks, network.blocks, strict=True):
        outputs.append(original.block(x, name, block.stride))
        x = outputs[-1][2].relu()
        if name == "1.0" and "1.1" not in kept_blocks:
            x = original.block(x, "1.1", 1)[2].relu()
            outputs[0] = (*outputs[0][:2], x)

    kept, unit = _informative([pooled, outputs[0][2]], network.stem.out_channels), float(outputs[0][2].std())
    kernel, bias = _least_squares(network.stem, pixels, stem[:, kept] / unit)
    network.stem.load_state_dict({"weight": kernel, "bias": bias})
    x = network.pooled_stem(pixels)
    for index, block in enumerate(network.blocks):
        middle, shortcut, total = outputs[index]
        passed = x
        if block.stride > 1:
            totals = [output[2] for output in outputs[index : index + 2]]
            kept, unit = _informative(totals, block.widths[1]), float(total.std())
            passed = _fit(block.shortcut, x, shortcut[:, kept], unit)
        middle = middle[:, _informative([middle], block.widths[0])]
        hidden = _fit(block.first, x, middle, float(middle.std())).relu()
        x = (_fit(block.second, hidden, total[:, kept] - unit * passed, unit) + passed).relu()
