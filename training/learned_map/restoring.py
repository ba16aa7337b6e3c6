"""Starting weights from the shipped models, so that training can go on without its saved state."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from detector.features.learned import GREY, NetworkMap
from detector.io import model_file
from detector.scanning.joint.proposer import Proposer
from training.learned_map.loss import FACES, PEOPLE
from training.learned_map.network import (
    DISTANCE_UNIT,
    LOGIT_AT_ZERO,
    LOGITS_PER_MARGIN,
    STEM,
    TAPS,
    Layer,
    Network,
)
from training.learned_map.slimming import set_layer


def _convolutions(feature_map: NetworkMap) -> list[tuple[Tensor, Tensor, float]]:
    """Each one's kernel, bias and output step, in the order in which `quantise` wrote them."""
    graph, convolutions = feature_map.runtime.graph, []
    for node in graph.nodes:
        if node.operator == "QLinearConv":
            before, _, whole, steps, _, after, _, offsets = (graph.weights[name] for name in node.inputs[1:])
            kernel, bias = whole * steps[:, None, None, None], (offsets * steps * before).astype(np.float32)
            convolutions.append((torch.from_numpy(kernel), torch.from_numpy(bias), float(after)))
    return convolutions


@torch.no_grad()
def restore_into(network: Network, models: Path, pixels: Tensor) -> None:
    """Undo `quantise`, on a sample of images with values from -1 to 1. The other classes start anew."""
    network.eval()
    person, face = (
        model_file.read_record(models / f"{name}.safetensors")["components"][0] for name in ("person", "face")
    )
    convolutions = _convolutions(NetworkMap.from_record(person["maps"][0]))
    step, waiting = convolutions[-1][2], iter(convolutions)

    def restored(layer: Layer, x: Tensor) -> Tensor:
        return set_layer(layer, x, *next(waiting)[:2])

    kernel, bias, _ = next(waiting)
    kernel = kernel[:STEM].view(STEM, 4, 3, 6, 2).permute(0, 2, 3, 4, 1).reshape(STEM, 3, 6, 8)[..., :6]
    bias = bias[:STEM] - kernel.sum((1, 2, 3)) * (GREY / 127.5 - 1)
    network.stem.load_state_dict({"weight": kernel, "bias": bias})
    x, taps = network.pooled_stem(pixels), []
    for block in network.blocks:
        passed = restored(block.shortcut, x) if isinstance(block.shortcut, Layer) else x
        x = (restored(block.second, restored(block.first, x).relu()) + passed).relu()
        taps.append(x)
    above = None
    for level in reversed(range(len(TAPS))):
        x = restored(network.laterals[level], taps[TAPS[level]])
        x = (x if above is None else x + functional.interpolate(above, scale_factor=2.0)).relu()
        above = restored(network.mixers[level], x).relu()
        restored(network.towers[level], above)

    for kind, component in ((PEOPLE, person), (FACES, face)):
        proposer = Proposer.from_record(component["proposer"])
        outputs = np.hstack([proposer.scorers * LOGITS_PER_MARGIN, proposer.geometry]).T
        outputs[0, -1] += LOGIT_AT_ZERO
        outputs[1:5] /= DISTANCE_UNIT
        weights, offsets = torch.from_numpy(outputs[:, :-1] / step), torch.from_numpy(outputs[:, -1])
        network.dense.weight[5 * kind :][:5], network.dense.bias[5 * kind :][:5] = weights[:5], offsets[:5]
    network.landmarks.load_state_dict({"weight": weights[5:], "bias": offsets[5:]})
