"""A graph's values, with as much of numpy's interface as detection uses.

Given a Tensor in place of an array, a function such as `boxes.move` adds its own arithmetic to the graph.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from detector.features.network.graph import FLOAT, INT64, Graph

Value = Any
"""A Tensor, or anything that can stand beside one. Numbers count as float32; give integers as arrays."""

END = 2**31
_OPERATORS = dict(
    pair.split(":")
    for pair in """add:Add subtract:Sub multiply:Mul divide:Div remainder:Mod power:Pow matmul:MatMul
    negative:Neg minimum:Min maximum:Max exp:Exp sqrt:Sqrt floor:Floor ceil:Ceil rint:Round greater:Greater
    less:Less equal:Equal bitwise_and:And bitwise_or:Or invert:Not""".split()  # noqa: SIM905
)


def op(operator: str, *operands: Value, results: int = 1, **attributes: Any) -> Value:
    """The result of one of ONNX's operators, or a list of its several results."""
    graph = next(value.graph for value in operands if isinstance(value, Tensor))
    names = graph.add_several(results, operator, *map(_operand, operands), **attributes)
    return Tensor(graph, names[0]) if results == 1 else [Tensor(graph, name) for name in names]


def shape_of(values: Value, *axes: int) -> Value:
    """The lengths of these axes, as floats."""
    return op("Shape", values).take(np.array(axes)).astype(float)


def positions(values: Value, axis: int = 0) -> Value:
    """0, 1, 2 and so on along that axis, as floats."""
    return op("Range", 0, shape_of(values, axis)[0], 1)


def lookup(table: np.ndarray, indices: Value) -> Value:
    """`table[indices]`, which numpy does not leave to a Tensor of indices."""
    return op("Gather", table, indices) if isinstance(indices, Tensor) else table[indices]


def _reduction(operator: str) -> Callable[..., Value]:
    return lambda self, axis, keepdims=False: op(operator, self, np.array([axis]), keepdims=int(keepdims))


class Tensor(np.lib.mixins.NDArrayOperatorsMixin):
    sum, prod, min, max = map(_reduction, ("ReduceSum", "ReduceProd", "ReduceMin", "ReduceMax"))

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Value) -> Value:
        return op(_OPERATORS[function.__name__], *operands)

    def __array_function__(self, function: Any, types: Any, arguments: tuple, keywords: dict) -> Value:
        return _FUNCTIONS[function](*arguments, **keywords)

    def __getitem__(self, index: Any) -> Value:
        """Slices, None, and at most one number or array of indices."""
        result, axis = self, 0
        for part in index if isinstance(index, tuple) else (index,):
            if part is None:
                result = op("Unsqueeze", result, np.array([axis]))
            elif not isinstance(part, slice):
                result = result.take(np.array(part) if isinstance(part, int) else part, axis)
            elif part != slice(None):
                result = op("Slice", result, *np.array([[part.start or 0], [part.stop or END], [axis]]))
            axis += not isinstance(part, int)
        return result

    def take(self, indices: Value, axis: int = 0) -> Value:
        return op("Gather", self, indices, axis=axis)

    def reshape(self, *shape: int) -> Value:
        return op("Reshape", self, np.array(shape))

    def transpose(self, *order: int) -> Value:
        return op("Transpose", self, perm=list(order))

    def astype(self, kind: type) -> Value:
        return op("Cast", self, to={float: FLOAT, int: INT64, np.uint8: 2}[kind])


def _concatenate(parts: Sequence[Value], axis: int = 0) -> Value:
    return op("Concat", *parts, axis=axis)


_FUNCTIONS: dict[Any, Callable[..., Value]] = {
    np.concatenate: _concatenate,
    np.clip: lambda values, low, high: np.minimum(np.maximum(values, low), high),
    np.where: lambda *operands: op("Where", *operands),
    np.tile: lambda values, counts: op("Tile", values, np.array(counts).reshape(-1)),
}


def _operand(value: Value) -> str | np.ndarray:
    if isinstance(value, Tensor):
        return value.name
    return value if isinstance(value, str | np.ndarray) else np.array(value, np.float32)
