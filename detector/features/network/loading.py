"""From a hub name, a folder or an ONNX file to a backbone."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from detector.base.errors import DetectorError, InvalidValueError
from detector.base.records import require
from detector.features.learned import NetworkMap
from detector.features.network import sources
from detector.features.network.backbone import LARGEST_SIDE, Backbone
from detector.features.network.dinov2 import build_dinov2
from detector.features.network.graph import FLOAT, Graph
from detector.features.network.onnx_files import read_onnx
from detector.features.network.resnet import GROUPS, add_resnet
from detector.features.network.runtime import Runtime

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
USUAL_SIZE, USUAL_GROUPS = 96, 3
USUAL_PATCHES, USUAL_SHARE_OF_LAYERS = 6, 0.75


def load_backbone(
    model: str, revision: str | None, size: int | None, depth: int | None, exact: bool
) -> Backbone:
    path, source = sources.locate(model, revision)
    if path.is_dir():
        config = sources.read_config(path, model)
        graph, width = _build(path, model, config, size, depth, exact)
        height, licence = width, sources.read_licence(path)
        normalisation = _normalisation(path, config)
    else:
        require(
            depth is None, "network:depth does not apply to an ONNX file; cut the network when you export it."
        )
        graph, fixed, metadata = read_onnx(path)
        require(
            all(side in (0, size or side) and side <= LARGEST_SIDE for side in fixed),
            f"{path} takes only {fixed[0]}x{fixed[1]} pixels; export it with a free size.",
        )
        width, height = (side or size or USUAL_SIZE for side in fixed)
        licence = metadata.get("license") or metadata.get("licence") or sources.UNKNOWN_LICENCE
        normalisation = _normalisation(path.parent, {})
    backbone = Backbone(Runtime(graph), width, height, *normalisation, source, licence)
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
    model: str, revision: str | None, depth: int | None, licence: str | None
) -> NetworkMap | None:
    """A ResNet's grids from stride 8 up. None for any other network, since those take images of one size."""
    folder, source = sources.locate(model, revision)
    config = sources.read_config(folder, model) if folder.is_dir() else None
    if config is None or sources.architecture(config, model) != "resnet" or depth == 1:
        return None
    graph, (mean, deviation) = Graph(), _normalisation(folder, config)
    shifted = graph.add("Sub", graph.add("Cast", graph.input, to=FLOAT), 255 * mean)
    graph.add("Transpose", graph.add("Div", shifted, 255 * deviation), perm=[0, 3, 1, 2])
    with _weights_in(folder, "resnet") as weights:
        groups = add_resnet(graph, weights, _depth(depth or GROUPS, GROUPS))[1:]
    outputs = []
    for grid in (graph.add("Transpose", name, perm=[0, 2, 3, 1]) for name in groups):
        # Only the shares within a cell are used, so each cell takes the whole range of a byte.
        peaks = graph.add("Add", graph.add("ReduceMax", grid, np.array([3])), np.array(1e-6))
        outputs.append(graph.add("QuantizeLinear", graph.add("Div", grid, peaks), np.array(1 / 255)))
    strides = [8 * 2**index for index in range(len(outputs))]
    return NetworkMap("network", graph, outputs, strides, source, licence or sources.read_licence(folder))


def _build(
    folder: Path, model: str, config: dict[str, Any], size: int | None, depth: int | None, exact: bool
) -> tuple[Graph, int]:
    kind = sources.architecture(config, model)
    with _weights_in(folder, kind) as weights:
        if kind == "resnet":
            graph = Graph()
            add_resnet(graph, weights, _depth(depth or USUAL_GROUPS, GROUPS))
            return graph, size or USUAL_SIZE
        layers, patch = config["num_hidden_layers"], config["patch_size"]
        size = size or USUAL_PATCHES * patch
        require(size % patch == 0, f"network:size={size} is not possible; choose a multiple of {patch}.")
        depth = _depth(depth or round(USUAL_SHARE_OF_LAYERS * layers), layers)
        heads, epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        return build_dinov2(weights, depth, heads, epsilon, size, exact), size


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
