"""Raw addresses and bit operations for kernels.

One kernel call reads any number of segments through a table of addresses, which numba's arrays cannot do
cheaply. Whoever takes an address keeps the array behind it alive until the kernel returns.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

Pointer: TypeAlias = Any
Bits: TypeAlias = Any
"""A uint64. numba turns uint64 arithmetic with int64 into float64, so mix it only with the constants below."""

NO_BITS: Bits = np.uint64(0)
ONE_BIT: Bits = np.uint64(1)


def _operation(result: Any, parameters: tuple[Any, ...], build: Callable[[Any, Any, Any], Any]) -> Callable[[Any], Any]:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return build(builder, arguments[0], context.get_value_type(result))

    def declare(_context: Any, value: Any) -> Any:
        return result(*parameters), generate

    return cast(Callable[[Any], Any], intrinsic(declare))


def _pointer_to(element: Any) -> Callable[[int], Pointer]:
    return _operation(types.CPointer(element), (types.int64,), lambda b, address, to: b.inttoptr(address, to))


u8_at = _pointer_to(types.uint8)
u16_at = _pointer_to(types.uint16)
u32_at = _pointer_to(types.uint32)
u64_at = _pointer_to(types.uint64)
i64_at = _pointer_to(types.int64)
f32_at = _pointer_to(types.float32)
f64_at = _pointer_to(types.float64)

unaligned_u64: Callable[[int], Bits] = _operation(
    types.uint64, (types.int64,), lambda b, address, to: b.load(b.inttoptr(address, to.as_pointer()), align=1)
)
count_bits: Callable[[Bits], int] = _operation(types.int64, (types.uint64,), lambda b, bits, _: b.ctpop(bits))
lowest_bit: Callable[[Bits], int] = _operation(
    types.int64, (types.uint64,), lambda b, bits, _: b.cttz(bits, ir.Constant(ir.IntType(1), 0))
)


@intrinsic  # type: ignore[untyped-decorator]
def _address(_context: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(context.make_array(array)(context, builder, arguments[0]).data, ir.IntType(64))

    return types.int64(array), generate


address: Callable[[Any], int] = _address
"""Inside a kernel, where an array begins."""


def address_of(array: Any) -> int:
    """In Python, where an array begins."""
    return int(array.__array_interface__["data"][0])
