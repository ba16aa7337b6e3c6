"""From the trained network to the shipped map: an integer graph, and the linear outputs beside it.

python -m training.learned_map.quantise WORK WEIGHTS

WEIGHTS has the name of its plan. It replaces that map in models/, so training.shipped_models must follow.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from detector.features.learned import NetworkMap
from detector.io import model_file
from training.learned_map import network as design
from training.learned_map.integer_graph import Builder
from training.learned_map.photos import FACE
from training.learned_map.store import Store
from training.learned_map.train import PLANS

SAMPLE_IMAGES, SAMPLE_SIDE = 48, 256
SOURCE = f"kernel-detector's learned map, started from {design.ORIGINAL}"
TERMS = "trained partly on research-only photos; see its card in models/"

LOGIT_AT_ZERO, LOGITS_PER_MARGIN = -0.5, 2.0
"""They put the network's logits on the scale of a machine's margin."""


def integer_map(network: design.Network, pixels: torch.Tensor) -> tuple[NetworkMap, torch.Tensor]:
    """With the value of one step in each of its channels."""
    builder = Builder(network, pixels)
    grids = builder.grids()
    names, steps = [grid.name for grid in grids], grids[0].gains * float(grids[0].scale)
    return NetworkMap("learned", builder.graph, names, design.STRIDES, SOURCE, TERMS, design.REACH), steps


@torch.no_grad()
def quantise(work: Path, weights: Path, images: int) -> dict:
    """The record of the map, and of the shipped models' linear machines."""
    network, plan = design.load_weights(weights), PLANS[weights.stem]
    torch.manual_seed(0)
    feature_map, steps = integer_map(network, plan.sample(Store(work)).draw(images, SAMPLE_SIDE).pixels)
    outputs = np.vstack([(network.outputs.weight * steps).T.numpy(), network.outputs.bias.numpy()])
    scorers = outputs[:, design.SCORES].copy()
    scorers[-1] -= LOGIT_AT_ZERO
    outputs[:, design.OBJECT_BOX.start : design.FACE_BOX.stop] *= design.DISTANCE_UNIT
    objects = [kind for kind in plan.kinds if kind != FACE]
    record = {
        "map": feature_map.to_record(),
        "object_scorers": scorers[:, objects] / LOGITS_PER_MARGIN,
        "object_geometry": outputs[:, design.OBJECT_BOX],
    }
    if FACE in plan.kinds:
        record["face_scorers"] = scorers[:, FACE:] / LOGITS_PER_MARGIN
        record["face_geometry"] = outputs[:, design.FACE_BOX.start : design.FACE_POINTS.stop]
    return record


def main(work: Path, weights: Path, images: int = SAMPLE_IMAGES) -> None:
    model_file.shipped_path(weights.stem).write_bytes(model_file.encode(quantise(work, weights, images)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
