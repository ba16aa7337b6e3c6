import json

import numpy as np
import pytest
import safetensors.numpy
from tokenizers.pre_tokenizers import ByteLevel

from detector.features.network.large import FOLDER_VARIABLE

WIDTH, PATCH, SIDE, LENGTH = 32, 16, 8, 64


def write_tiny_network(folder, seed=0):
    """OWL-ViT's files, with random weights. Its boxes are about two patches wide."""
    random, weights = np.random.default_rng(seed), {}
    letters = sorted(ByteLevel.alphabet())
    pieces = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]

    def draw(name, *shape, spread=1.0):
        weights[name] = random.normal(0, spread, shape).astype(np.float32)

    def linear(name, outputs=WIDTH, inputs=WIDTH, spread=0.3):
        draw(f"{name}.weight", outputs, inputs, spread=spread / inputs**0.5)
        draw(f"{name}.bias", outputs, spread=0.05)

    def norm(name):
        draw(f"{name}.bias", WIDTH, spread=0.1)
        weights[f"{name}.weight"] = random.uniform(0.8, 1.2, WIDTH).astype(np.float32)

    vision, text = "owlvit.vision_model", "owlvit.text_model"
    for layer in (f"{tower}.encoder.layers.{index}" for tower in (vision, text) for index in range(2)):
        for part in (*(f"self_attn.{kind}_proj" for kind in ("q", "k", "v", "out")), "mlp.fc1", "mlp.fc2"):
            linear(f"{layer}.{part}")
        for number in (1, 2):
            norm(f"{layer}.layer_norm{number}")
    for name in (
        f"{vision}.pre_layernorm",
        f"{vision}.post_layernorm",
        f"{text}.final_layer_norm",
        "layer_norm",
    ):
        norm(name)
    draw(f"{vision}.embeddings.patch_embedding.weight", WIDTH, 3, PATCH, PATCH, spread=0.05)
    draw(f"{vision}.embeddings.position_embedding.weight", SIDE**2 + 1, WIDTH, spread=0.1)
    draw(f"{vision}.embeddings.class_embedding", WIDTH)
    draw(f"{text}.embeddings.token_embedding.weight", len(pieces), WIDTH, spread=0.3)
    draw(f"{text}.embeddings.position_embedding.weight", LENGTH, WIDTH, spread=0.1)
    draw("owlvit.text_projection.weight", WIDTH, WIDTH)
    for name, outputs in {"dense0": WIDTH, "dense1": WIDTH, "dense2": 4}.items():
        linear(f"box_head.{name}", outputs, spread=0.7)
    for name, outputs in {"dense0": WIDTH, "logit_shift": 1, "logit_scale": 1}.items():
        linear(f"class_head.{name}", outputs, spread=0.1)
    weights["box_head.dense2.bias"] += [-0.25, -0.25, 0.7, 0.7]
    weights["class_head.logit_shift.bias"] -= 0.5
    weights["class_head.logit_scale.bias"] += 5
    shared = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 2}
    shared |= {"num_attention_heads": 2, "layer_norm_eps": 1e-5}
    config = {
        "model_type": "owlvit",
        "projection_dim": WIDTH,
        "vision_config": shared | {"image_size": PATCH * SIDE, "patch_size": PATCH},
        "text_config": shared | {"max_position_embeddings": LENGTH, "vocab_size": len(pieces)},
    }
    folder.mkdir()
    safetensors.numpy.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "vocab.json").write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    return folder


@pytest.fixture(autouse=True)
def tiny(tmp_path, monkeypatch):
    """The large model of these tests, and a place for the tokens that training keeps."""
    monkeypatch.setenv(FOLDER_VARIABLE, str(write_tiny_network(tmp_path / "tiny")))
    monkeypatch.setattr("detector.learning.large.tokens_folder", lambda: tmp_path / "tokens")
    return tmp_path / "tiny"


@pytest.fixture
def other_weights(tmp_path):
    return write_tiny_network(tmp_path / "other", seed=1)
