"""A graph's values with Python's operators, so that exported steps read like those that they mirror."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from detector.features.network.graph import FLOAT, INT64, Graph

END = 2**31


@dataclass(frozen=True)
class Tensor:
    """Python numbers beside it count as float32; give integers as arrays."""

    graph: Graph
    name: str

    def op(self, operator: str, *operands: Any, **attributes: Any) -> "Tensor":
        return self.several(1, operator, *operands, **attributes)[0]

    def several(self, results: int, operator: str, *operands: Any, **attributes: Any) -> list["Tensor"]:
        inputs = [_operand(value) for value in (self, *operands)]
        return [
            Tensor(self.graph, name)
            for name in self.graph.add_several(results, operator, *inputs, **attributes)
        ]

    def constant(self, values: Any) -> "Tensor":
        return Tensor(self.graph, self.graph.add("Identity", _operand(values)))

    def __add__(self, other: Any) -> "Tensor":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.op("Div", other)

    def __matmul__(self, other: Any) -> "Tensor":
        return self.op("MatMul", other)

    def __gt__(self, other: Any) -> "Tensor":
        return self.op("Greater", other)

    def __lt__(self, other: Any) -> "Tensor":
        return self.op("Less", other)

    def __and__(self, other: Any) -> "Tensor":
        return self.op("And", other)

    def __or__(self, other: Any) -> "Tensor":
        return self.op("Or", other)

    def __invert__(self) -> "Tensor":
        return self.op("Not")

    def columns(self, start: int, stop: int = END) -> "Tensor":
        """A slice of the last axis."""
        return self.op("Slice", np.array([start]), np.array([stop]), np.array([-1]))

    def take(self, indices: Any, axis: int = 0) -> "Tensor":
        return self.op("Gather", indices, axis=axis)

    def reshape(self, *shape: int) -> "Tensor":
        return self.op("Reshape", np.array(shape))

    def expand_dims(self, *axes: int) -> "Tensor":
        return self.op("Unsqueeze", np.array(axes))

    def transpose(self, *order: int) -> "Tensor":
        return self.op("Transpose", perm=list(order))

    def reduce(self, kind: str, axis: int = -1) -> "Tensor":
        """Sum, Max, Min, Prod or L2 along an axis, which stays, with length 1."""
        return self.op(f"Reduce{kind}", np.array([axis]))

    def floats(self) -> "Tensor":
        return self.op("Cast", to=FLOAT)

    def integers(self) -> "Tensor":
        return self.op("Cast", to=INT64)

    def positions(self, axis: int = 0) -> "Tensor":
        """0, 1, 2 and so on along that axis, as floats."""
        return self.constant(0).op("Range", self.op("Shape").take(np.array(axis)).floats(), 1)

    def affine(self, matrix: np.ndarray) -> "Tensor":
        """The product with a matrix whose last row holds offsets."""
        return self @ matrix[:-1] + matrix[-1]


def join(parts: list[Tensor], axis: int) -> Tensor:
    return parts[0].op("Concat", *parts[1:], axis=axis)


def _operand(value: Any) -> str | np.ndarray:
    if isinstance(value, Tensor):
        return value.name
    return value if isinstance(value, str | np.ndarray) else np.array(value, np.float32)
