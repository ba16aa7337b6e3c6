"""A graph as the bytes of an ONNX file.

The onnx package would do this, but importing it takes three times as long as a whole `detector detect`.
The numbers are those of the fields in its onnx.proto, and the tests hold the bytes to what it writes.
"""

import functools
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from detector.base.records import require
from detector.features.network.graph import Graph, Node

PRODUCER = "kernel-detector"
_IR_VERSION = 9
_ELEMENTS = "float32 uint8 int8 uint16 int16 int32 int64 str bool float16 float64 uint32 uint64".split()  # noqa: SIM905

Signature = tuple[Any, Sequence[int | str] | None] | None
"""An input's or an output's element type and its shape, as far as they are stated."""


def serialize(
    graph: Graph,
    inputs: Mapping[str, Signature],
    outputs: Mapping[str, Signature],
    notes: Mapping[str, str] | None = None,
) -> bytes:
    """Weights that are among the inputs are left out."""
    body = _message(
        (1, [_node(f"n{index}", node) for index, node in enumerate(graph.nodes)]),
        (2, "detector"),
        (5, [_tensor(values, name) for name, values in graph.weights.items() if name not in inputs]),
        (11, [_declared(*pair) for pair in inputs.items()]),
        (12, [_declared(*pair) for pair in outputs.items()]),
    )
    metadata = [_message((1, key), (2, value)) for key, value in (notes or {}).items()]
    opset = _message((1, ""), (2, graph.opset))
    return _message((1, _IR_VERSION), (2, PRODUCER), (7, body), (8, opset), (14, metadata))


def _node(name: str, node: Node) -> bytes:
    """Some runtimes refuse nodes without names."""
    attributes = [_attribute(*pair) for pair in sorted(node.attributes.items())]
    return _message((1, node.inputs), (2, node.outputs), (3, name), (4, node.operator), (5, attributes))


def _attribute(name: str, value: Any) -> bytes:
    if isinstance(value, np.ndarray):
        field, kind, value = 5, 4, _tensor(value, name)
    elif isinstance(value, list):
        whole = all(isinstance(item, int) for item in value)
        field, kind, value = (8, 7, value) if whole else (7, 6, [float(item) for item in value])
    else:
        field, kind = (4, 3) if isinstance(value, str) else (3, 2) if isinstance(value, int) else (2, 1)
    return _message((1, name), (field, value), (20, kind))


def _tensor(values: np.ndarray, name: str) -> bytes:
    raw = values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
    return _message((1, list(values.shape)), (2, _element(values.dtype)), (8, name), (9, raw))


def _declared(name: str, signature: Signature) -> bytes:
    if signature is None:
        return _message((1, name))
    element, shape = signature
    axes = [_message((2 if isinstance(length, str) else 1, length)) for length in shape or ()]
    tensor = _message((1, _element(element)), (2, [] if shape is None else _message((1, axes))))
    return _message((1, name), (2, _message((1, tensor))))


@functools.cache
def _element(kind: Any) -> int:
    require(np.dtype(kind).name in _ELEMENTS, f"it has an array of the type {kind}")
    return _ELEMENTS.index(np.dtype(kind).name) + 1


def _message(*fields: tuple[int, Any]) -> bytes:
    """A protocol buffer message from numbered fields. A list repeats its field."""
    parts = []
    for number, values in fields:
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, float):
                parts += [_varint(number << 3 | 5), struct.pack("<f", value)]
            elif isinstance(value, (str, bytes)):
                data = value.encode() if isinstance(value, str) else value
                parts += [_varint(number << 3 | 2), _varint(len(data)), data]
            else:
                parts += [_varint(number << 3), _varint(int(value) % 2**64)]
    return b"".join(parts)


@functools.lru_cache(4096)
def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
