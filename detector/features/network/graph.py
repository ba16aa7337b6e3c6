"""A network as plain data: a list of arithmetic operations, and arrays.

A model file holds this, and never ONNX itself. The runtime is given only what `writing.py` writes
from it, so a file has no way to say "external data", "custom operator" or "loop".
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from detector.base.records import Record, get, get_int, require

OPERATORS = frozenset(
    """Abs Add And AveragePool BatchNormalization Cast Ceil Clip Concat Constant ConstantOfShape Conv
    ConvTranspose Cos DepthToSpace DequantizeLinear Div Dropout DynamicQuantizeLinear Einsum Elu
    Equal Erf Exp Expand Flatten Floor Gather Gelu Gemm GlobalAveragePool GlobalMaxPool Greater
    GroupNormalization HardSigmoid HardSwish Identity InstanceNormalization LRN LayerNormalization
    LeakyRelu Less Log LogSoftmax LpNormalization MatMul MatMulInteger ConvInteger Max MaxPool Mean
    Min Mish Mod Mul Neg Not Or PRelu Pad Pow QLinearConv QLinearMatMul QuantizeLinear Range
    Reciprocal ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape Resize
    Round Selu Shape Sigmoid Sin Size Slice Softmax Softplus SpaceToDepth Split Sqrt Squeeze Sub Sum
    Tanh Tile Transpose Unsqueeze Where ArgMax Compress GatherND GridSample NonMaxSuppression NonZero
    TopK""".split()  # noqa: SIM905
)
INPUT = "pixels"
FLOAT, INT64 = 1, 7
"""ONNX's numbers for the types that Cast converts to."""


@dataclass(frozen=True)
class Node:
    """One of ONNX's standard operators. An attribute is a number, text, a list of numbers or an array."""

    operator: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]

    def __post_init__(self) -> None:
        require(self.operator in OPERATORS, f"it uses the operator {self.operator!r}, which is not supported")
        require(all(isinstance(name, str) for name in self.inputs + self.outputs), "a name in it is not text")
        for key, value in self.attributes.items():
            items = value if isinstance(value, list) else [value]
            plain = isinstance(value, str | np.ndarray) or all(isinstance(n, int | float) for n in items)
            require(plain, f"its attribute {key!r} is not made of numbers or text")


@dataclass(eq=False)
class Graph:
    """From one (1, 3, height, width) float32 image to its features, which the last `add` made."""

    nodes: list[Node] = field(default_factory=list)
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    input: str = INPUT
    output: str = INPUT
    opset: int = 20

    def add(self, operator: str, *operands: str | np.ndarray, **attributes: Any) -> str:
        """Append an operation on earlier results, by name, and on arrays. Returns its result's name."""
        return self.add_several(1, operator, *operands, **attributes)[0]

    def add_several(
        self, results: int, operator: str, *operands: str | np.ndarray, **attributes: Any
    ) -> list[str]:
        inputs = [operand if isinstance(operand, str) else self._keep(operand) for operand in operands]
        outputs = [f"v{len(self.nodes)}.{index}" for index in range(results)]
        self.nodes.append(Node(operator, inputs, outputs, attributes))
        self.output = outputs[0]
        return outputs

    def inline(self, other: "Graph", source: str, prefix: str) -> dict[str, str]:
        """Append another graph, on `source`. Gives its values' new names. One prefix shares the weights."""
        names = {name: f"{prefix}.{name}" for name in other.weights}
        self.weights |= {names[name]: values for name, values in other.weights.items()}
        names |= {other.input: source, "": ""}
        for node in other.nodes:
            names |= {name: f"v{len(self.nodes)}.{index}" for index, name in enumerate(node.outputs) if name}
            inputs, outputs = ([names[name] for name in side] for side in (node.inputs, node.outputs))
            self.nodes.append(replace(node, inputs=inputs, outputs=outputs))
        return names

    def pruned(self, outputs: Iterable[str]) -> "Graph":
        """Only the part that makes these values."""
        needed, nodes = set(outputs), []
        for node in reversed(self.nodes):
            if needed.intersection(node.outputs):
                needed.update(filter(None, node.inputs))
                nodes.append(node)
        weights = {name: values for name, values in self.weights.items() if name in needed}
        return replace(self, nodes=nodes[::-1], weights=weights)

    def _keep(self, array: np.ndarray) -> str:
        name = f"w{len(self.weights)}"
        self.weights[name] = np.array(array, np.float32 if array.dtype.kind == "f" else None, order="C")
        return name

    def to_record(self) -> Record:
        return {
            "nodes": [asdict(node) for node in self.nodes],
            "weights": [{"name": name, "values": values} for name, values in self.weights.items()],
            "input": self.input,
            "output": self.output,
            "opset": self.opset,
        }

    @classmethod
    def from_record(cls, record: Record) -> "Graph":
        kinds: dict[str, type[Any]] = {"operator": str, "inputs": list, "outputs": list, "attributes": dict}
        return cls(
            [Node(*(get(node, *kind) for kind in kinds.items())) for node in get(record, "nodes", list)],
            {
                get(part, "name", str): get(part, "values", np.ndarray)
                for part in get(record, "weights", list)
            },
            get(record, "input", str),
            get(record, "output", str),
            get_int(record, "opset", 7, 99),
        )
