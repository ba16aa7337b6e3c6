"""From a hub name, a folder or an ONNX file to a backbone for crops, or to a map of whole images."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from detector.base.errors import DetectorError, InvalidValueError
from detector.base.records import require
from detector.features.learned import NetworkMap, unit_of
from detector.features.network import sources
from detector.features.network.backbone import LARGEST_SIDE, Backbone
from detector.features.network.dinov2 import add_dinov2
from detector.features.network.graph import Graph
from detector.features.network.grids import Grid, add_bytes, find_grids, from_pixels, takes_bytes
from detector.features.network.onnx_files import OnnxFile, read_onnx
from detector.features.network.resnet import GROUPS, add_resnet

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_BYTES = {"do_normalize": False, "do_rescale": False}
USUAL_SIZE, USUAL_GROUPS = 96, 3
USUAL_PATCHES, USUAL_SHARE_OF_LAYERS = 6, 0.75
USUAL_WINDOW, PATCHES_OF_A_WINDOW = 224, 16


def load_backbone(
    model: str, revision: str | None, size: int | None, depth: int | None, exact: bool
) -> Backbone:
    path, source = sources.locate(model, revision)
    if path.is_dir():
        config = sources.read_config(path, model)
        graph, licence, normalisation = Graph(), sources.read_licence(path), _normalisation(path, config)
        width = height = _add_published(graph, path, model, config, size, depth, exact, as_map=False)[1]
    else:
        graph, _, fixed, licence = _read(path, size, depth, as_map=False)
        width, height = (side or size or USUAL_SIZE for side in fixed)
        normalisation = _normalisation(path.parent, {})
    backbone = Backbone(
        Backbone.runtime_of(graph, width, height), width, height, *normalisation, source, licence
    )
    try:
        dark, light = (backbone.feature_map(np.full((height, width), grey, np.uint8)) for grey in (0, 255))
        require(dark.shape == light.shape and dark.size > 1, "its network gives no vector of features")
    except InvalidValueError as error:
        raise DetectorError(
            f"Cannot use {model} on {width}x{height} pixels: {error}; "
            "give a backbone whose first output is its float32 features."
        ) from error
    return backbone


def load_dense_map(
    model: str, revision: str | None, size: int | None, depth: int | None, exact: bool, licence: str | None
) -> NetworkMap:
    path, source = sources.locate(model, revision)
    try:
        if path.is_dir():
            config = sources.read_config(path, model)
            graph, own_licence = from_pixels(*_normalisation(path, config)), sources.read_licence(path)
            grids = _add_published(graph, path, model, config, size, depth, exact, as_map=True)[0]
        else:
            network, outputs, fixed, own_licence = _read(path, size, depth, as_map=True)
            width, height = (side or size or USUAL_WINDOW for side in fixed)
            grids, is_raw = find_grids(network, outputs, width, height), takes_bytes(network, width, height)
            graph = from_pixels(*_normalisation(path.parent, _BYTES if is_raw else {}))
            names = graph.inline(network.pruned(grid.name for grid in grids), graph.output, "own")
            grids = [grid._replace(name=names[grid.name]) for grid in grids]
        outputs, strides = [add_bytes(graph, grid) for grid in grids], [grid.stride for grid in grids]
        made = NetworkMap("network", graph, outputs, strides, source, licence or own_licence)
        made = NetworkMap.from_record(made.to_record())  # so that it is one that a model file can hold
        made.grids(np.zeros((unit_of(strides), 3 * unit_of(strides), 3), np.uint8))
    except InvalidValueError as error:
        raise DetectorError(
            f"Cannot use {model} as a map: {str(error).rstrip('.')}. A map takes images of any size; "
            f"a network that takes one size can judge crops, with --features network:model={model}."
        ) from error
    return made


def is_resnet(model: str, revision: str | None) -> bool:
    path = sources.locate(model, revision)[0]
    return path.is_dir() and sources.architecture(sources.read_config(path, model), model) == "resnet"


def _read(path: Path, size: int | None, depth: int | None, as_map: bool) -> OnnxFile:
    require(
        depth is None, "network:depth does not apply to an ONNX file; cut the network when you export it."
    )
    file = read_onnx(path, as_map)
    require(
        all(side in (0, size or side) and side <= LARGEST_SIDE for side in file.size),
        f"{path} takes only {file.size[0]}x{file.size[1]} pixels; export it with a free size.",
    )
    return file


def _add_published(
    graph: Graph,
    folder: Path,
    model: str,
    config: dict[str, Any],
    size: int | None,
    depth: int | None,
    exact: bool,
    as_map: bool,
) -> tuple[list[Grid], int]:
    """Append the network. Gives its grids, and the side of the pixels that it sees at once."""
    kind = sources.architecture(config, model)
    with _weights_in(folder, kind) as weights:
        if kind == "resnet":
            groups = add_resnet(graph, weights, _depth(depth or (GROUPS if as_map else USUAL_GROUPS), GROUPS))
            grids = [Grid(name, 4 * 2**index) for index, name in enumerate(groups)]
            return grids[1:] or grids, size or USUAL_SIZE
        layers, patch = config["num_hidden_layers"], config["patch_size"]
        size = size or patch * (PATCHES_OF_A_WINDOW if as_map else USUAL_PATCHES)
        require(size % patch == 0, f"network:size={size} is not possible; choose a multiple of {patch}.")
        depth = _depth(depth or round(USUAL_SHARE_OF_LAYERS * layers), layers)
        add_dinov2(
            graph, weights, depth, config["num_attention_heads"], config["layer_norm_eps"], size, exact
        )
        return [Grid(graph.output, patch, signed=True)], size


@contextmanager
def _weights_in(folder: Path, kind: str) -> Iterator[dict[str, np.ndarray]]:
    """The folder's weights. What goes wrong in reading or using them is blamed on their file."""
    try:
        yield safetensors.numpy.load_file(folder / sources.WEIGHTS)
    except DetectorError:
        raise
    except (
        OSError,
        safetensors.SafetensorError,
        LookupError,
        ValueError,
        TypeError,
        ArithmeticError,
    ) as error:
        raise DetectorError(
            f"{folder / sources.WEIGHTS} is missing, cut short, or not the {kind} that {sources.CONFIG} "
            "describes; delete it and download it again."
        ) from error


def _depth(depth: int, most: int) -> int:
    require(depth <= most, f"network:depth={depth} is not possible; choose a whole number from 1 to {most}.")
    return depth


def _normalisation(folder: Path, config: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The publisher's mean and deviation for pixels from 0 to 1, or else ImageNet's."""
    path, settings = folder / sources.PREPROCESSING, config.get("pretrained_cfg") or config
    try:
        if path.exists():
            settings = {key.removeprefix("image_"): value for key, value in sources.read_json(path).items()}
        pair = [settings.get(key, usual) for key, usual in IMAGENET.items()]
        values = np.array([np.broadcast_to(part, 3) for part in pair], float)
        if not settings.get("do_normalize", True):
            values = np.array([np.zeros(3), np.ones(3)])
        values /= 255 * (settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1)
        require(np.isfinite(values).all() and (values[1] > 0).all(), "not positive")
    except (ValueError, TypeError, AttributeError) as error:
        raise DetectorError(
            f"The normalisation in {folder} is not valid; image_mean and image_std take three numbers each."
        ) from error
    return values[0].astype(np.float32), values[1].astype(np.float32)
