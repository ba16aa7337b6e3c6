import json
import pickle
import sys

import networks
import numpy as np
import onnx
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from onnx.helper import make_node

from detector.base.errors import DetectorError
from detector.features import Network


def plain_resnet(window):
    weights = networks.resnet_weights()

    def patches(x, side, stride):
        padded = np.pad(x, [(side // 2,) * 2] * 2 + [(0, 0)])
        return sliding_window_view(padded, (side, side), (0, 1))[::stride, ::stride]

    def layer(x, convolution, norm, stride=1):
        kernel = weights[f"{convolution}.weight"]
        x = np.einsum("yxcij,ocij->yxo", patches(x, kernel.shape[2], stride), kernel)
        x = (x - weights[f"{norm}.running_mean"]) / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        return x * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]

    x = layer((window / 255 - networks.MEAN) / networks.DEVIATION, "conv1", "bn1", 2).clip(0)
    x = patches(x, 3, 2).max((3, 4))
    for name, stride in (("layer1.0", 1), ("layer2.0", 2)):
        y = layer(layer(x, f"{name}.conv1", f"{name}.bn1", stride).clip(0), f"{name}.conv2", f"{name}.bn2")
        x = (y + (x if stride == 1 else layer(x, f"{name}.downsample.0", f"{name}.downsample.1", 2))).clip(0)
    return x


@pytest.fixture
def resnet(tmp_path):
    return Network(str(networks.write_resnet(tmp_path / "tiny")), size=32, depth=2, grid=2)


def test_features_are_those_of_a_plain_resnet(resnet):
    window = networks.windows(1, 32)
    expected = np.sqrt(plain_resnet(window[0])).reshape(2, 2, 2, 2, 16).mean((1, 3)).ravel()
    np.testing.assert_allclose(
        resnet.fit_transform(window)[0], expected / np.linalg.norm(expected), atol=1e-3
    )
    assert resnet.origin() == {"source": "tiny", "licence": "cc0-1.0"}


def test_any_windows_give_the_same_features_alone_together_or_after_pickling(resnet):
    grey = networks.windows(3, 19)[..., 0]
    together = resnet.fit_transform(grey)
    np.testing.assert_array_equal(resnet.transform(grey[1:2]), together[1:2])
    np.testing.assert_array_equal(resnet.transform(np.stack([grey] * 3, 3)), together)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(resnet)).transform(grey), together)
    assert resnet.transform(grey[:0]).shape == (0, 64)


def test_an_onnx_backbone_with_external_weights_and_its_own_normalisation(tmp_path):
    path = networks.write_onnx(tmp_path / "own.onnx", save_as_external_data=True, size_threshold=0)
    (tmp_path / "preprocessor_config.json").write_text('{"image_mean": 0.5, "image_std": [1, 2, 4]}')
    window, step = networks.windows(1, 12), Network(str(path), size=12).fit()
    expected = ((window[0] / 255 - 0.5) / (1, 2, 4)).reshape(3, 4, 3, 4, 3).mean((1, 3))[..., ::-1].ravel()
    for file in tmp_path.iterdir():
        file.unlink()
    features = Network.from_record(step.to_record()).transform(window)[0]
    np.testing.assert_allclose(features, expected / np.linalg.norm(expected), atol=1e-5)
    assert step.origin() == {"source": "own.onnx", "licence": "mit"}


@pytest.mark.parametrize(
    ("nodes", "length"),
    [
        ([make_node("Flatten", ["x"], ["y"])], 3 * 5 * 5),
        (  # five tokens: one for the class, and a square of four
            [make_node("ReduceMean", ["x"], ["y"], axes=[1], keepdims=0)],
            2 * 2 * 5,
        ),
    ],
)
def test_vectors_and_tokens_serve_too(tmp_path, nodes, length):
    step = Network(str(networks.write_onnx(tmp_path / "own.onnx", nodes, shape=(1, 3, 5, 5))))
    assert step.fit_transform(networks.windows(2, 24)).shape == (2, length)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"shape": (1, 32, 32, 3)}, r"takes float \(1, 32, 32, 3\); export it with one float32 input"),
        ({"kind": onnx.TensorProto.UINT8}, "takes uint8"),
        ({"nodes": [make_node("ReduceMean", ["x"], ["y"], keepdims=0)]}, r"shape \(\).*first output"),
        ({"nodes": [make_node("Log", ["x"], ["y"])]}, "not finite"),
        ({"nodes": [make_node("Shape", ["x"], ["y"])]}, "does not run.*float32 features"),
        ({"nodes": [make_node("Relu", ["x"], ["y"], domain="mine")]}, "'mine.Relu'.*standard operators"),
    ],
)
def test_a_wrong_backbone_is_refused(tmp_path, fault, message):
    with pytest.raises(DetectorError, match=message):
        Network(str(networks.write_onnx(tmp_path / "own.onnx", **fault))).fit()


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.safetensors", "half a file", "cut short.*download it again"),
        ("config.json", "[", "config.json is missing or is not"),
        ("config.json", json.dumps({"architecture": "seresnet18"}), "seresnet18.*export it to ONNX"),
        ("preprocessor_config.json", json.dumps({"image_std": 0}), "normalisation"),
    ],
)
def test_a_wrong_folder_is_refused(resnet, tmp_path, file, content, message):
    (tmp_path / "tiny" / file).write_text(content)
    with pytest.raises(DetectorError, match=message):
        resnet.fit()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"depth": 5}, "from 1 to 4"),
        ({"size": "big"}, "size=big"),
        ({"grid": 0}, "grid=0"),
        ({"model": "folder/absent.onnx"}, "There is no network"),
        ({"model": __file__, "depth": None}, "not a whole ONNX model"),
    ],
)
def test_wrong_settings_are_refused(resnet, settings, message):
    with pytest.raises(DetectorError, match=message):
        resnet.set_params(**settings).fit()


def test_a_missing_extra_is_named(resnet, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(DetectorError, match=r"pip install .*\[network\]"):
        resnet.set_params(model="someone/tiny").fit()
