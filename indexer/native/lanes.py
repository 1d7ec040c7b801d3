"""Operations on 64 float32 at once, one for each bit of a mask. LLVM maps them to the vectors that the CPU has."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from indexer.native.memory import Bits, operation

LANES = 64
_FLOATS, _INTEGERS, _FLAGS = (ir.VectorType(each, LANES) for each in (ir.FloatType(), ir.IntType(32), ir.IntType(1)))


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _add_where(builder: Any, _result: Any, at: Any, mask: Any, value: Any) -> None:
    place = builder.inttoptr(at, _FLOATS.as_pointer())
    old, chosen = builder.load(place, align=4), builder.bitcast(mask, _FLAGS)
    builder.store(builder.select(chosen, builder.fadd(old, _spread(builder, value)), old), place, align=4)


def _at_least(builder: Any, result: Any, at: Any, least: Any) -> Any:
    values = builder.load(builder.inttoptr(at, _FLOATS.as_pointer()), align=4)
    return builder.bitcast(builder.fcmp_ordered(">=", values, _spread(builder, least)), result)


def _highest_where(builder: Any, result: Any, at: Any, mask: Any) -> Any:
    # Floats >= 0 order as their bits do, and integers need no care for NaN.
    bits = builder.load(builder.inttoptr(at, _INTEGERS.as_pointer()), align=4)
    signature = ir.FunctionType(_INTEGERS.element, [_INTEGERS])
    reduce = cgutils.get_or_insert_function(builder.module, signature, f"llvm.vector.reduce.umax.v{LANES}i32")
    chosen = builder.select(builder.bitcast(mask, _FLAGS), bits, _INTEGERS(None))
    return builder.bitcast(builder.call(reduce, [chosen]), result)


add_where: Callable[[int, Bits, float], None] = operation(
    types.void, (types.int64, types.uint64, types.float32), _add_where
)
"""Add a value to those of the lanes at an address whose bit is set."""

at_least: Callable[[int, float], Bits] = operation(types.uint64, (types.int64, types.float32), _at_least)
"""The mask of the lanes at an address that reach a value."""

highest_where: Callable[[int, Bits], float] = operation(types.float32, (types.int64, types.uint64), _highest_where)
"""The highest of the lanes at an address whose bit is set, or 0. None may be below 0."""
