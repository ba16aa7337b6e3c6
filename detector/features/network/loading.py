"""From a hub name, a folder or an ONNX file to a backbone."""

from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from detector.base.errors import DetectorError, InvalidValueError
from detector.base.records import require
from detector.features.network import sources
from detector.features.network.backbone import LARGEST_SIDE, Backbone
from detector.features.network.dinov2 import build_dinov2
from detector.features.network.extra import library
from detector.features.network.graph import Graph
from detector.features.network.onnx_files import read_onnx
from detector.features.network.resnet import GROUPS, build_resnet
from detector.features.network.runtime import Runtime

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
USUAL_SIZE, USUAL_GROUPS = 96, 3
USUAL_PATCHES, USUAL_SHARE_OF_LAYERS = 6, 0.75


def load_backbone(model: str, size: int | None, depth: int | None, exact: bool) -> Backbone:
    library("onnxruntime"), library("onnx")  # before any download
    path, source = sources.locate(model)
    if path.is_dir():
        config = sources.read_json(path / sources.CONFIG)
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


def _build(
    folder: Path, model: str, config: dict[str, Any], size: int | None, depth: int | None, exact: bool
) -> tuple[Graph, int]:
    kind = sources.architecture(config, model)
    try:
        weights = safetensors.numpy.load_file(folder / sources.WEIGHTS)
        if kind == "resnet":
            return build_resnet(weights, _depth(depth or USUAL_GROUPS, GROUPS)), size or USUAL_SIZE
        layers, patch = config["num_hidden_layers"], config["patch_size"]
        size = size or USUAL_PATCHES * patch
        require(size % patch == 0, f"network:size={size} is not possible; choose a multiple of {patch}.")
        depth = _depth(depth or round(USUAL_SHARE_OF_LAYERS * layers), layers)
        heads, epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        return build_dinov2(weights, depth, heads, epsilon, size, exact), size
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
