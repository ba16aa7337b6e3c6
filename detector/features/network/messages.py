"""A graph as ONNX's protocol buffer messages."""

import functools
import importlib.machinery
import importlib.util
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from detector.features.network.graph import Graph

_IR_VERSION = 9
_MESSAGES = "onnx.onnx_ml_pb2"
_TYPE_NAMES = {"float32": "FLOAT", "float64": "DOUBLE"}

Signature = tuple[type, Sequence[int | str] | None]
"""An input's or an output's element type, and its shape if that is stated."""


@functools.cache
def _messages() -> Any:
    """The onnx package's message classes alone. Importing the package adds a second to every command."""
    package = importlib.util.find_spec("onnx")
    folders = package.submodule_search_locations if package else None
    spec = importlib.machinery.PathFinder.find_spec(_MESSAGES, folders or [])
    if not (spec and spec.loader):
        raise ModuleNotFoundError(f"No module named {_MESSAGES!r}", name="onnx")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _element_type(element: Any) -> int:
    name = np.dtype(element).name
    return int(_messages().TensorProto.DataType.Value(_TYPE_NAMES.get(name, name.upper())))


def _tensor(values: np.ndarray, name: str = "") -> dict[str, Any]:
    raw = values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
    return {"name": name, "dims": values.shape, "data_type": _element_type(values.dtype), "raw_data": raw}


def _attribute(name: str, value: Any) -> dict[str, Any]:
    if isinstance(value, np.ndarray):
        return {"name": name, "type": "TENSOR", "t": _tensor(value)}
    if isinstance(value, str):
        return {"name": name, "type": "STRING", "s": value.encode()}
    if isinstance(value, list):
        field = "ints" if all(isinstance(item, int) for item in value) else "floats"
        return {"name": name, "type": field.upper(), field: value}
    if isinstance(value, int):
        return {"name": name, "type": "INT", "i": int(value)}
    return {"name": name, "type": "FLOAT", "f": value}


def _declared(name: str, element: type, shape: Sequence[int | str] | None) -> dict[str, Any]:
    tensor: dict[str, Any] = {"elem_type": _element_type(element)}
    if shape is not None:
        tensor["shape"] = {"dim": [{"dim_param" if isinstance(n, str) else "dim_value": n} for n in shape]}
    return {"name": name, "type": {"tensor_type": tensor}}


def to_onnx(graph: Graph, image: Signature, outputs: Mapping[str, Signature]) -> Any:
    """The graph as an ONNX model with these outputs."""
    nodes = [
        {
            "op_type": node.operator,
            "input": node.inputs,
            "output": node.outputs,
            "attribute": [_attribute(key, value) for key, value in node.attributes.items()],
        }
        for node in graph.nodes
    ]
    return _messages().ModelProto(
        ir_version=_IR_VERSION,
        opset_import=[{"domain": "", "version": graph.opset}],
        graph={
            "name": "detector",
            "node": nodes,
            "input": [_declared(graph.input, *image)],
            "output": [_declared(name, *kind) for name, kind in outputs.items()],
            "initializer": [_tensor(values, name) for name, values in graph.weights.items()],
        },
    )
