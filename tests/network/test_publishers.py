"""The features against the publishers' own code. Needs torch, and transformers or timm."""

import json
import os
from pathlib import Path

import networks
import numpy as np
import pytest
from PIL import Image

from detector.features import Network

torch = pytest.importorskip("torch")
downloads = pytest.mark.skipif(os.environ.get("DETECTOR_TEST_DOWNLOADS") != "1", reason="needs the model hub")
PHOTO = Path(__file__).parents[2] / "data/samples/astronaut.jpg"


def photo(side):
    return np.array(Image.open(PHOTO).convert("RGB").resize((side, side)))


def normalised(window, mean, deviation):
    return torch.tensor((window / 255 - mean) / deviation, dtype=torch.float32).permute(2, 0, 1)[None]


def error(step, window, expected):
    ours, theirs = step.fit().backbone_.feature_map(window), expected.detach().numpy()
    relative = np.linalg.norm(ours - theirs.reshape(ours.shape)) / np.linalg.norm(theirs)
    print(f"{step}: {relative:.1e}")
    return relative


def hidden_map(model, pixels, depth):
    state = model.eval()(pixels, output_hidden_states=True).hidden_states[depth]
    return model.layernorm(state)[0, 1:].T if state.ndim == 3 else state[0]


@pytest.mark.parametrize("kind", ["basic", "bottleneck", "dinov2"])
def test_random_weights_against_transformers(tmp_path, kind):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    if kind == "dinov2":
        config = transformers.Dinov2Config(hidden_size=32, num_hidden_layers=3, num_attention_heads=2)
    else:
        config = transformers.ResNetConfig(
            embedding_size=8, hidden_sizes=[8, 16, 32], depths=[1, 2, 1], layer_type=kind
        )
    model = transformers.AutoModel.from_config(config)
    for values in model.state_dict().values():
        if values.is_floating_point():
            values += 0.1 * torch.randn_like(values)
    model.save_pretrained(tmp_path)
    settings = {"image_mean": networks.MEAN, "image_std": networks.DEVIATION}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    expected = hidden_map(model, normalised(photo(56), networks.MEAN, networks.DEVIATION), 2)
    assert error(Network(str(tmp_path), size=56, depth=2, exact=True), photo(56), expected) < 2e-3


@downloads
@pytest.mark.parametrize(
    ("name", "depth", "exact", "tolerance"),
    [
        ("facebook/dinov2-small", 9, True, 1e-4),
        ("facebook/dinov2-small", 9, False, 0.2),
        ("microsoft/resnet-50", 3, True, 5e-3),
    ],
)
def test_real_weights_against_transformers(name, depth, exact, tolerance):
    transformers = pytest.importorskip("transformers")
    settings, _ = transformers.ImageProcessingMixin.get_image_processor_dict(name)
    pixels = normalised(photo(84), settings["image_mean"], settings["image_std"])
    expected = hidden_map(transformers.AutoModel.from_pretrained(name), pixels, depth)
    assert error(Network(name, size=84, depth=depth, exact=exact), photo(84), expected) < tolerance


@downloads
def test_real_weights_against_timm():
    model = pytest.importorskip("timm").create_model("resnet18.a1_in1k", pretrained=True).eval()
    pixels = normalised(photo(96), model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    expected = model.forward_intermediates(pixels, indices=[3], intermediates_only=True)[0]
    assert error(Network("timm/resnet18.a1_in1k", size=96, depth=3), photo(96), expected) < 5e-3
