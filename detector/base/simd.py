"""Short vectors of float32 for numba, for the loops that it would not vectorise by itself.

They become LLVM's portable vector types, so the same code uses AVX-512, AVX2 or NEON. `load` and
`store` index an array's flat, contiguous memory and check no bounds: callers own the shapes.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic  # its stubs do not know that callers leave out the first argument

_INDEX = ir.IntType(32)

WIDE = 32 if binding.get_host_cpu_features().get("avx512f") else 16
"""The most lanes with which six running sums still fit this processor's registers."""


class Lanes(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(name=f"Lanes{count}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.FloatType(), lanes.count))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, count: int) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(array_type.dtype), count)
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, count: int) -> Any:
    if isinstance(kind, Lanes):
        return value
    single = ir.Constant(ir.VectorType(ir.FloatType(), 1), None)
    single = builder.insert_element(single, context.cast(builder, value, kind, types.float32), _INDEX(0))
    return _shuffle(builder, single, [0] * count)


def _loader(count: int) -> Any:
    @intrinsic
    def load(typing: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            vector = builder.load(_address(context, builder, array, values[0], values[1], count), align=1)
            if array.dtype == types.float32:
                return vector
            return builder.uitofp(vector, ir.VectorType(ir.FloatType(), count))

        if array.layout == "C" and array.dtype in (types.float32, types.uint8):
            return Lanes(count)(array, types.intp), generate
        return None

    return load


load4, load16, load_wide = _loader(4), _loader(16), _loader(WIDE)


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the lanes from `index` on. Into an integer array they are truncated."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], vector.count)
        value = values[2]
        if array.dtype != types.float32:
            value = builder.fptosi(value, ir.VectorType(_INDEX, vector.count))
        if array.dtype == types.uint8:
            value = builder.trunc(value, ir.VectorType(ir.IntType(8), vector.count))
        builder.store(value, address, align=1)

    if array.layout == "C" and array.dtype in (types.float32, types.int32, types.uint8):
        return types.void(array, types.intp, vector), generate
    return None


@intrinsic
def zeros16(typing: Any) -> Any:
    return Lanes(16)(), lambda *_: ir.Constant(ir.VectorType(ir.FloatType(), 16), None)


def _lanewise(operation: Callable[..., Any]) -> Any:
    """An intrinsic of two operands, one of which may be a plain number."""

    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        lanes = a if isinstance(a, Lanes) else b

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = zip(values, signature.args, strict=True)
            return operation(builder, *(_as_lanes(context, builder, *pair, lanes.count) for pair in operands))

        return lanes(a, b), generate

    return apply


def _define(symbol: Any, instruction: str) -> None:
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract", "nsz")))

    @overload(symbol)
    def implement(a, b):  # type: ignore[no-untyped-def]  # numba wants the two signatures alike
        if isinstance(a, Lanes) or isinstance(b, Lanes):
            return lambda a, b: apply(a, b)
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
minimum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def where_greater(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then if a > b else otherwise`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = zip(values, signature.args, strict=True)
        left, right, first, second = (_as_lanes(context, builder, *pair, a.count) for pair in operands)
        return builder.select(builder.fcmp_ordered(">", left, right), first, second)

    return a(a, b, then, otherwise), generate


@intrinsic
def root(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type])
        name = f"llvm.sqrt.v{vector.count}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return vector(vector), generate


def _fold(builder: Any, vector: Any) -> Any:
    lanes = list(range(vector.type.count))
    half = len(lanes) // 2
    return builder.fadd(_shuffle(builder, vector, lanes[:half]), _shuffle(builder, vector, lanes[half:]))


@intrinsic
def fold(typing: Any, vector: Any) -> Any:
    """The first half of the lanes plus the second half."""
    return Lanes(vector.count // 2)(vector), lambda context, builder, _, values: _fold(builder, values[0])


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = values[0]
        while value.type.count > 1:
            value = _fold(builder, value)
        return builder.extract_element(value, _INDEX(0))

    return types.float32(vector), generate


@intrinsic
def load_rgb16(typing: Any, pixels: Any, index: Any) -> Any:
    """The red, green and blue values of 16 interleaved uint8 pixels."""
    result = types.UniTuple(Lanes(16), 3)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mixed = builder.load(_address(context, builder, pixels, values[0], values[1], 48), align=1)
        planes = [_shuffle(builder, mixed, list(range(first, 48, 3))) for first in range(3)]
        floats = ir.VectorType(ir.FloatType(), 16)
        return context.make_tuple(builder, result, [builder.uitofp(plane, floats) for plane in planes])

    if pixels.layout == "C" and pixels.dtype == types.uint8:
        return result(pixels, types.intp), generate
    return None
