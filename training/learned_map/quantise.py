"""From the trained network to the maps that are shipped: integer graphs, and the linear outputs beside them.

python -m training.learned_map.quantise WORK WEIGHTS

Weights of the plan `objects` replace everyday's map in models/, and those of `whole` the other two maps.
training.shipped_models must follow.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from detector.features.learned import NetworkMap
from detector.io import model_file
from training.learned_map import network as design
from training.learned_map.integer_graph import Builder
from training.learned_map.mosaics import Mosaics
from training.learned_map.photos import FACE
from training.learned_map.store import Store

SAMPLE_PHOTOS, SAMPLE_IMAGES, SAMPLE_SIDE = 400, 48, 256
SOURCE = f"kernel-detector's learned map, started from {design.ORIGINAL}"
TERMS = "trained partly on research-only photos; see its card in models/"
GENERAL = ("objects_8", "general_16", "general_32")
"""The grids on which users' classes are trained."""

LOGIT_AT_ZERO, LOGITS_PER_MARGIN = -0.5, 2.0
"""They put the network's logits on the scale of a machine's margin."""


def _map(
    network: design.Network, pixels: Tensor, groups: Sequence[Sequence[str]]
) -> tuple[NetworkMap, Tensor]:
    """A group's grids share their levels. Also gives the value of a step in the last group's channels."""
    builder = Builder(network, pixels)
    grids = [grid for names in groups for grid in builder.grids(names, 0.5 * (len(names) > 1))]
    strides = [int(name.rpartition("_")[2]) for names in groups for name in names]
    feature_map = NetworkMap("learned", builder.graph, [grid.name for grid in grids], strides, SOURCE, TERMS)
    return feature_map, grids[-1].gains * float(grids[-1].scale)


@torch.no_grad()
def quantise(work: Path, weights: Path, general: Sequence[str], images: int) -> dict:
    """The record of both maps, which have the same backbone, and of the shipped models' linear machines."""
    network, store = design.load_weights(weights), Store(work)
    torch.manual_seed(0)
    photos = [photo for photo in store.photos if not photo.held_out]
    pixels = (
        Mosaics(store, photos[:: len(photos) // SAMPLE_PHOTOS + 1], "cpu").draw(images, SAMPLE_SIDE).pixels
    )
    objects, steps = _map(network, pixels, [[f"objects_{stride}" for stride in design.STRIDES]])
    outputs = np.vstack([(network.outputs.weight * steps).T.numpy(), network.outputs.bias.numpy()])
    scorers = outputs[:, design.SCORES].copy()
    scorers[-1] -= LOGIT_AT_ZERO
    outputs[:, design.OBJECT_BOX.start : design.FACE_BOX.stop] *= design.DISTANCE_UNIT
    return {
        "map": objects.to_record(),
        "general": _map(network, pixels, [[name] for name in general])[0].to_record(),
        "object_scorers": scorers[:, :FACE] / LOGITS_PER_MARGIN,
        "object_geometry": outputs[:, design.OBJECT_BOX],
        "face_scorers": scorers[:, FACE:] / LOGITS_PER_MARGIN,
        "face_geometry": outputs[:, design.FACE_BOX.start : design.FACE_POINTS.stop],
    }


def main(work: Path, weights: Path, images: int = SAMPLE_IMAGES) -> None:
    record = quantise(work, weights, GENERAL, images)
    general = {"map": record.pop("general")}
    if weights.stem == "objects":
        record = {key: value for key, value in record.items() if not key.startswith("face")}
        model_file.shipped_path("everyday-map").write_bytes(model_file.encode(record))
        return
    model_file.shipped_path("map").write_bytes(model_file.encode(record))
    model_file.shipped_path("general-map").write_bytes(model_file.encode(general, sharing="map"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
