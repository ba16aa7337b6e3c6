"""From the trained network to the map that is shipped: an integer graph, and the linear outputs beside it.

python -m training.learned_map.quantise WORK/network.pt MAP.safetensors
"""

import sys
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor

from detector.features.learned import NetworkMap
from detector.io import model_file
from training.learned_map.integer_graph import Builder, Value, value_range
from training.learned_map.mosaics import Mosaics
from training.learned_map.network import DISTANCE_UNIT, KINDS, STRIDES, TAPS, Network
from training.learned_map.slimming import ORIGINAL
from training.learned_map.store import Store

SAMPLE_IMAGES = 32


@torch.no_grad()
def quantise(network: Network, pixels: Tensor) -> tuple[NetworkMap, float]:
    """The map, and the value of one step of its grids."""
    builder, taps = Builder(), []
    x = builder.stem(network.stem, pixels)
    for index, block in enumerate(network.blocks):
        x = builder.block(x, block)
        if index in TAPS:
            taps.append(x)
    shared_scale = value_range(network(pixels / 127.5 - 1), True)[0] * np.float32(1.5)
    levels: list[Value] = []
    above = None
    for level in reversed(range(len(TAPS))):
        x = builder.layer(taps[level], network.laterals[level], above is None)
        x = x if above is None else builder.add(x, builder.doubled(above))
        above = builder.layer(x, network.mixers[level], True)
        levels.insert(0, builder.layer(above, network.towers[level], True, shared_scale))
    outputs = [builder.as_grid(value.name) for value in levels]
    source = f"kernel-detector's learned map, started from {ORIGINAL}"
    terms = "trained partly on research-only photos; see models/map.md"
    return NetworkMap("learned", builder.graph, outputs, STRIDES, source, terms), float(shared_scale)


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
