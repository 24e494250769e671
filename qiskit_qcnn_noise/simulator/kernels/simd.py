"""SIMD vectors and raw pointers as Numba types, so that kernels read like scalar code.

A vector holds one number for each of several samples, its lanes. Arithmetic repeats the narrower
operand, so a float times a vector scales every lane. LLVM maps vectors onto whatever registers
the processor has. Pointers are unchecked, and keep nothing alive: the caller holds the array.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from llvmlite.binding import get_host_cpu_features
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8 if get_host_cpu_features().get("avx512f") else 4
ALIGNMENT = 8

Vec = Any  # what annotations call a vector
Ptr = Any  # and a pointer

_DOUBLE, _INDEX = ir.DoubleType(), ir.IntType(32)


class Vector(types.Type):
    """``width`` doubles."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector{width}")


class Pointer(types.Type):
    """The address of a run of integers, floats or vectors."""

    def __init__(self, item: types.Type) -> None:
        self.item = item
        super().__init__(f"Pointer[{item}]")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_DOUBLE, vector.width))


@register_model(Pointer)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pointer: Pointer) -> None:
        super().__init__(manager, pointer, manager[pointer.item].get_value_type().as_pointer())


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes)
    return builder.shuffle_vector(vector, vector, mask)


def _widen(context: Any, builder: Any, value: Any, kind: types.Type, width: int) -> Any:
    if not isinstance(kind, Vector):
        number = context.cast(builder, value, kind, types.float64)
        value = builder.insert_element(ir.VectorType(_DOUBLE, 1)(None), number, _INDEX(0))
    have = value.type.count
    return value if have == width else _shuffle(builder, value, [i % have for i in range(width)])


def _lanewise(emit: Callable[..., Any], operands: tuple[types.Type, ...]) -> tuple[Any, Any]:
    width = max(kind.width for kind in operands if isinstance(kind, Vector))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, operands, strict=True)
        return emit(builder, *(_widen(context, builder, *pair, width) for pair in pairs))

    return Vector(width)(*operands), generate


def _llvm_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = values[0].type
        signature = ir.FunctionType(kind, [kind] * len(values))
        full_name = f"llvm.{name}.v{kind.count}f64"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, signature, full_name), values
        )

    return emit


def _define_arithmetic(instruction: str, symbol: Any) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=("contract",))

    def result(left: Any, right: Any) -> Vector | None:
        widths = [kind.width for kind in (left, right) if isinstance(kind, Vector)]
        return Vector(max(widths)) if widths else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _lanewise(emit, signature.args)[1](context, builder, signature, values)

    type_callable(symbol)(lambda context: result)
    for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(symbol, *operands)(generate)


for _name in ("add", "sub", "mul"):
    _define_arithmetic(f"f{_name}", getattr(operator, _name))
    _define_arithmetic(f"f{_name}", getattr(operator, f"i{_name}"))


@intrinsic
def fused_multiply_add(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """``left * right + addend``, rounded once."""
    return _lanewise(_llvm_function("fma"), (left, right, addend))


@intrinsic
def nearest_integer(typing: Any, vector: Any) -> Any:
    """Round each lane."""
    return _lanewise(_llvm_function("rint"), (vector,))


@intrinsic
def absolute(typing: Any, vector: Any) -> Any:
    """The size of each lane."""
    return _lanewise(_llvm_function("fabs"), (vector,))


@intrinsic
def lane_sum(typing: Any, vector: Any) -> Any:
    """Add the lanes up, to a float."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (total,) = values
        while half := total.type.count // 2:
            low, high = (_shuffle(builder, total, [*range(i, i + half)]) for i in (0, half))
            total = builder.fadd(low, high)
        return builder.extract_element(total, _INDEX(0))

    return types.float64(vector), generate


@intrinsic
def parity(typing: Any, bits: Any) -> Any:
    """1 if an odd number of bits is set, else 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.and_(builder.ctpop(values[0]), values[0].type(1))

    return types.int64(types.int64), generate


@type_callable(operator.add)
def _type_offset(context: Any) -> Any:
    return lambda pointer, offset: pointer if isinstance(pointer, Pointer) else None


@type_callable(operator.getitem)
def _type_load(context: Any) -> Any:
    return lambda pointer, index: pointer.item if isinstance(pointer, Pointer) else None


@type_callable(operator.setitem)
def _type_store(context: Any) -> Any:
    return lambda pointer, index, value: types.none if isinstance(pointer, Pointer) else None


@lower_builtin(operator.add, Pointer, types.Integer)
def _offset(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(values[0], [values[1]], inbounds=True)


@lower_builtin(operator.getitem, Pointer, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_offset(context, builder, signature, values), align=8)


@lower_builtin(operator.setitem, Pointer, types.Integer, types.Any)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    item, kind = signature.args[0].item, signature.args[2]
    value = values[2]
    if isinstance(item, Vector):
        value = _widen(context, builder, value, kind, item.width)
    builder.store(value, _offset(context, builder, signature, values), align=8)
    return context.get_dummy_value()


def _recast(item: types.Type, *arguments: types.Type) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(signature.return_type))

    return Pointer(item)(*arguments), generate


@intrinsic
def address(typing: Any, array: Any) -> Any:
    """A pointer to an array's first number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return Pointer(array.dtype)(array), generate


@intrinsic
def aligned(typing: Any, pointer: Any) -> Any:
    """Round up to a cache line. The array needs `ALIGNMENT` floats to spare."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = ir.IntType(64)
        gap = builder.and_(builder.neg(builder.ptrtoint(values[0], word)), word(8 * ALIGNMENT - 1))
        return builder.gep(values[0], [builder.lshr(gap, word(3))])

    return pointer(pointer), generate


@intrinsic
def take_ticket(typing: Any, counter: Any) -> Any:
    """Add 1 to a counter that threads share, and return what it was."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", values[0], ir.IntType(64)(1), "monotonic")

    return types.int64(counter), generate


@intrinsic
def as_vectors(typing: Any, pointer: Any, lanes: Any) -> Any:
    """View memory as vectors as wide as the tuple ``lanes``, whose length Numba knows."""
    return _recast(Vector(len(lanes)), pointer, lanes)


@intrinsic
def as_floats(typing: Any, pointer: Any) -> Any:
    """View vectors as their lanes, one after another."""
    return _recast(types.float64, pointer)


@intrinsic
def as_quads(typing: Any, pointer: Any) -> Any:
    """View each four vectors as one."""
    return _recast(Vector(4 * pointer.item.width), pointer)


@intrinsic
def width_of(typing: Any, pointer: Any) -> Any:
    """The number of lanes of the vectors pointed to."""
    return types.int64(pointer), lambda *_: ir.IntType(64)(pointer.item.width)


@intrinsic
def zero_like(typing: Any, pointer: Any) -> Any:
    """A vector of zeros, of the kind pointed to."""
    zero = ir.VectorType(_DOUBLE, pointer.item.width)(None)
    return pointer.item(pointer), lambda *_: zero
