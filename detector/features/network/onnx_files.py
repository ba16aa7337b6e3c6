"""A user's own backbone, from an ONNX file."""

from pathlib import Path
from typing import Any, NamedTuple

import onnx

from detector.base.errors import DetectorError
from detector.features.network.graph import Graph, Node
from detector.features.network.sources import UNKNOWN_LICENCE

_STANDARD_DOMAINS = ("", "ai.onnx")


class OnnxFile(NamedTuple):
    """`size` is its input's width and height, 0 where free."""

    graph: Graph
    outputs: list[str]
    size: tuple[int, int]
    licence: str


def read_onnx(path: Path, as_map: bool = False) -> OnnxFile:
    """The part that makes the first output; or for a map, all that supported operators can make."""
    try:
        model = onnx.load(path, "protobuf")
        opset = next(entry.version for entry in model.opset_import if entry.domain in _STANDARD_DOMAINS)
        outputs = [model.graph.output[0].name, *(entry.name for entry in model.graph.output[1:] if as_map)]
    except Exception as error:  # from protobuf, from onnx's checker or from the system
        raise DetectorError(f"{path} is not a whole ONNX model; export the backbone again.") from error
    if as_map and opset != Graph.opset:  # a map's nodes are joined with ours
        try:
            model, opset = onnx.version_converter.convert_version(model, Graph.opset), Graph.opset
        except Exception as error:
            raise DetectorError(f"Cannot convert {path}; export it with opset {Graph.opset}.") from error
    try:
        weights = {part.name: onnx.numpy_helper.to_array(part) for part in model.graph.initializer}
    except (ValueError, TypeError, KeyError) as error:
        raise DetectorError(f"{path} has damaged weights; export the backbone again.") from error
    inputs = [entry for entry in model.graph.input if entry.name not in weights]
    size, nodes, faults = _input_size(path, inputs), [], dict[str, str]()
    for node in model.graph.node:
        try:
            if blocked := [name for name in node.input if name in faults]:
                raise ValueError(faults[blocked[0]])
            nodes.append(_plain_node(node))
        except ValueError as error:
            faults |= dict.fromkeys(filter(None, node.output), str(error))
    if outputs[0] in faults and not (as_map and any("Conv" in node.operator for node in nodes)):
        raise DetectorError(
            f"Cannot use {path}: {faults[outputs[0]]}; export it with standard operators only."
        )
    graph = Graph(nodes, weights, inputs[0].name, outputs[0], opset)
    graph = graph.pruned([name for node in nodes for name in node.outputs] if as_map else outputs)
    if any(values.dtype.kind not in "biuf" or values.dtype == "float16" for values in graph.weights.values()):
        raise DetectorError(f"{path} has weights of an unusual type; export it in float32.")
    notes = {entry.key.lower(): entry.value for entry in model.metadata_props}
    licence = notes.get("license") or notes.get("licence") or UNKNOWN_LICENCE
    return OnnxFile(graph, [name for name in outputs if name not in faults], size, licence)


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
