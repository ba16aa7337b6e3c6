"""Tiny networks with random weights, in the forms that publishers and users keep them."""

import json

import numpy as np
import onnx
from onnx import helper
from safetensors.numpy import save_file

MEAN, DEVIATION = (0.4, 0.5, 0.6), (0.2, 0.3, 0.25)


def resnet_weights():
    """Two block groups, named as timm names them."""
    random, weights = np.random.default_rng(0), {}
    layers = [
        ("conv1", "bn1", 8, 3, 7),
        ("layer1.0.conv1", "layer1.0.bn1", 8, 8, 3),
        ("layer1.0.conv2", "layer1.0.bn2", 8, 8, 3),
        ("layer2.0.conv1", "layer2.0.bn1", 16, 8, 3),
        ("layer2.0.conv2", "layer2.0.bn2", 16, 16, 3),
        ("layer2.0.downsample.0", "layer2.0.downsample.1", 16, 8, 1),
    ]
    for convolution, norm, outputs, inputs, side in layers:
        weights[f"{convolution}.weight"] = random.normal(
            0, inputs**-0.5 / side, (outputs, inputs, side, side)
        )
        for part, low, high in [("weight", 1, 2), ("bias", -0.2, 0.2), ("running_mean", -0.2, 0.2)]:
            weights[f"{norm}.{part}"] = random.uniform(low, high, outputs)
        weights[f"{norm}.running_var"] = random.uniform(0.5, 2, outputs)
    return {name: values.astype(np.float32) for name, values in weights.items()}


def write_resnet(folder):
    folder.mkdir()
    save_file(resnet_weights(), folder / "model.safetensors")
    config = {"architecture": "resnet10", "pretrained_cfg": {"mean": MEAN, "std": DEVIATION}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "README.md").write_text("---\nlicense: cc0-1.0\n---\n# Random weights\n")
    return folder


def write_onnx(path, nodes=None, shape=("n", 3, "h", "w"), kind=onnx.TensorProto.FLOAT, **saving):
    """Nodes from "x" to "y". By default, means of 4×4 blocks, with R and B swapped by the kernel "k"."""
    nodes = nodes or [
        helper.make_node("AveragePool", ["x"], ["means"], kernel_shape=[4, 4], strides=[4, 4]),
        helper.make_node("Conv", ["means", "k"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "backbone",
        [helper.make_tensor_value_info("x", kind, shape)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(np.eye(3, dtype=np.float32)[::-1, :, None, None].copy(), "k")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, {"license": "mit"})
    onnx.save(model, path, **saving)
    return path


def windows(count, side):
    return np.random.default_rng(1).integers(0, 256, (count, side, side, 3), np.uint8)
