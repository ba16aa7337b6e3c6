"""The two towers of OWL-ViT (Minderer et al., 2022), from transformers' weights."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from detector.features.network.graph import Graph
from detector.features.network.transformer import Layers

MEAN = 255 * np.array([0.48145466, 0.4578275, 0.40821073], np.float32)
DEVIATION = 255 * np.array([0.26862954, 0.26130258, 0.27577711], np.float32)
VISION, TEXT = "owlvit.vision_model", "owlvit.text_model"
SHIFT, SCALE, FEATURES = 4, 5, 6
"""A token holds its box, the shift and scale of its logits, and then two unit vectors: its class embedding
and its hidden values."""


def image_tower(weights: Mapping[str, np.ndarray], config: dict[str, Any], exact: bool) -> Graph:
    """From (height, width, 3) pixels to a token for each patch.

    The network learned from photos at the top left of a padded square. Here the padding is left out.
    """
    graph, side = Graph(), config["image_size"] // config["patch_size"]
    add, layers = (
        graph.add,
        Layers(graph, weights, config["num_attention_heads"], config["layer_norm_eps"], exact),
    )
    kernel, positions = (
        weights[f"{VISION}.embeddings.{part}_embedding.weight"] for part in ("patch", "position")
    )
    pixels = add("Transpose", add("Div", add("Sub", graph.input, MEAN), DEVIATION), perm=[0, 3, 1, 2])
    patches = add("Transpose", add("Conv", pixels, kernel, strides=list(kernel.shape[2:])), perm=[0, 2, 3, 1])
    places = add(
        "Slice", positions[1:].reshape(1, side, side, -1), np.zeros(4, np.int64), add("Shape", patches)
    )
    patches = add("Reshape", add("Add", patches, places), np.array([1, -1, len(kernel)]))
    first = weights[f"{VISION}.embeddings.class_embedding"] + positions[None, :1]
    tokens = layers.normalised(add("Concat", first, patches, axis=1), f"{VISION}.pre_layernorm")
    tokens = layers.normalised(_encoded(layers, tokens, VISION, config), f"{VISION}.post_layernorm")
    whole, own = (
        add("Slice", tokens, *np.array([[start], [end], [1]])) for start, end in ((0, 1), (1, 2**31))
    )
    hidden = layers.normalised(add("Mul", own, whole), "layer_norm")

    def head(source: str, name: str) -> str:
        return replace(layers, exact=True).linear(source, *layers.pair(name))

    box = add("Gelu", head(add("Gelu", head(hidden, "box_head.dense0")), "box_head.dense1"))
    parts = [
        head(box, "box_head.dense2"),
        head(hidden, "class_head.logit_shift"),
        add("Add", add("Elu", head(hidden, "class_head.logit_scale")), np.ones(1)),
        *(add("LpNormalization", part) for part in (head(hidden, "class_head.dense0"), hidden)),
    ]
    add("Concat", *parts, axis=2)
    return graph


def boxes_of(tokens: np.ndarray, side: int) -> np.ndarray:
    """For a (rows, columns, values) grid, in patches. The network's square is `side` patches wide."""
    places = np.indices(tokens.shape[:2])[::-1].transpose(1, 2, 0) + 1
    usual = np.concatenate([places, np.ones_like(places)], axis=2) / side
    shapes = side / (1 + np.exp(-tokens[..., :SHIFT]) * (1 - usual + 1e-4) / (usual + 1e-4))
    centres, sizes = np.split(shapes.reshape(-1, 4), 2, axis=1)
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def logits_of(tokens: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """(tokens, texts), for a grid and for the texts' embeddings."""
    rows = tokens.reshape(-1, tokens.shape[2])
    likeness = rows[:, FEATURES : FEATURES + embeddings.shape[1]] @ embeddings.T
    return (likeness + rows[:, SHIFT, None]) * rows[:, SCALE, None]


def text_tower(weights: Mapping[str, np.ndarray], config: dict[str, Any]) -> Graph:
    """From (texts, length, width) embedded word pieces to what each text means up to each piece."""
    graph, positions = Graph(), weights[f"{TEXT}.embeddings.position_embedding.weight"]
    layers = Layers(graph, weights, config["num_attention_heads"], config["layer_norm_eps"], exact=True)
    later = np.triu(np.full((len(positions),) * 2, -1e9), 1)
    tokens = _encoded(
        layers,
        graph.add("Add", graph.add("Squeeze", graph.input, np.array([0])), positions),
        TEXT,
        config,
        later,
    )
    graph.add(
        "MatMul",
        layers.normalised(tokens, f"{TEXT}.final_layer_norm"),
        weights["owlvit.text_projection.weight"].T,
    )
    return graph


def _encoded(
    layers: Layers, tokens: str, tower: str, config: dict[str, Any], mask: np.ndarray | None = None
) -> str:
    add = layers.graph.add
    for name in (f"{tower}.encoder.layers.{index}" for index in range(config["num_hidden_layers"])):
        projections = (f"{name}.self_attn.{part}_proj" for part in "qkv")
        mixed = layers.attend(tokens, f"{name}.layer_norm1", *projections, mask=mask)
        tokens = add("Add", tokens, layers.linear(mixed, *layers.pair(f"{name}.self_attn.out_proj")))
        hidden = layers.normalised_linear(tokens, f"{name}.layer_norm2", *layers.pair(f"{name}.mlp.fc1"))
        hidden = add("Mul", hidden, add("Sigmoid", add("Mul", hidden, np.array(1.702))))
        tokens = add("Add", tokens, layers.linear(hidden, *layers.pair(f"{name}.mlp.fc2")))
    return tokens
