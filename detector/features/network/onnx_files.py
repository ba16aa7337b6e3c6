"""A user's own backbone, from an ONNX file."""

from pathlib import Path
from typing import Any

import onnx

from detector.base.errors import DetectorError
from detector.features.network.graph import Graph, Node

_STANDARD_DOMAINS = ("", "ai.onnx")


def read_onnx(path: Path) -> tuple[Graph, tuple[int, int], dict[str, str]]:
    """The part that makes the first output; its input's width and height, 0 where free; and the metadata."""
    try:
        model = onnx.load(path, "protobuf")
        opset = next(entry.version for entry in model.opset_import if entry.domain in _STANDARD_DOMAINS)
        output = model.graph.output[0].name
        weights = {part.name: onnx.numpy_helper.to_array(part) for part in model.graph.initializer}
    except Exception as error:  # from protobuf, from onnx's checker or from the system
        raise DetectorError(f"{path} is not a whole ONNX model; export the backbone again.") from error
    inputs = [entry for entry in model.graph.input if entry.name not in weights]
    size = _input_size(path, inputs)
    needed, nodes = {output}, []
    try:
        for node in reversed(model.graph.node):
            if needed.intersection(node.output):
                needed.update(filter(None, node.input))
                nodes.append(_plain_node(node))
    except ValueError as error:
        raise DetectorError(f"Cannot use {path}: {error}; export it with standard operators only.") from error
    used = {name: values for name, values in weights.items() if name in needed}
    if any(values.dtype.kind not in "biuf" or values.dtype == "float16" for values in used.values()):
        raise DetectorError(f"{path} has weights of an unusual type; export it in float32.")
    metadata = {entry.key.lower(): entry.value for entry in model.metadata_props}
    return Graph(nodes[::-1], used, inputs[0].name, output, opset), size, metadata


def _input_size(path: Path, inputs: list[Any]) -> tuple[int, int]:
    kinds = [entry.type.tensor_type for entry in inputs]
    shapes = [[max(axis.dim_value, 0) for axis in kind.shape.dim] for kind in kinds]
    if len(inputs) == 1 and kinds[0].elem_type == onnx.TensorProto.FLOAT:
        match shapes[0]:
            case [0 | 1, 0 | 3, height, width]:
                return width, height
    type_name = onnx.TensorProto.DataType.Name
    found = " and ".join(
        f"{type_name(kind.elem_type).lower()} ({', '.join(str(n or '?') for n in shape)})"
        for kind, shape in zip(kinds, shapes, strict=True)
    )
    raise DetectorError(
        f"{path} takes {found or 'no input'}; export it with one float32 input, (1, 3, height, width)."
    )


def _plain_node(node: Any) -> Node:
    attributes = {}
    for attribute in node.attribute:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            value = onnx.numpy_helper.to_array(value)
        if not (isinstance(value, list) and not value):
            attributes[attribute.name] = value.decode() if isinstance(value, bytes) else value
    operator = node.op_type if node.domain in _STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"
    return Node(operator, list(node.input), list(node.output), attributes)
