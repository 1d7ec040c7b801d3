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


def operation(result: Any, parameters: tuple[Any, ...], build: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels. `build` is given LLVM's builder, the result's type and one to three arguments."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return build(builder, context.get_value_type(result), *arguments)

    typed = result(*parameters), generate
    declarations = (lambda _, a: typed, lambda _, a, b: typed, lambda _, a, b, c: typed)  # numba counts parameters
    return cast(Callable[..., Any], intrinsic(declarations[len(parameters) - 1]))


def _pointer_to(element: Any) -> Callable[[int], Pointer]:
    return operation(types.CPointer(element), (types.int64,), lambda b, to, address: b.inttoptr(address, to))


u8_at = _pointer_to(types.uint8)
u16_at = _pointer_to(types.uint16)
u32_at = _pointer_to(types.uint32)
u64_at = _pointer_to(types.uint64)
i64_at = _pointer_to(types.int64)
f32_at = _pointer_to(types.float32)
f64_at = _pointer_to(types.float64)

unaligned_u64: Callable[[int], Bits] = operation(
    types.uint64, (types.int64,), lambda b, to, address: b.load(b.inttoptr(address, to.as_pointer()), align=1)
)
count_bits: Callable[[Bits], int] = operation(types.int64, (types.uint64,), lambda b, _, bits: b.ctpop(bits))
lowest_bit: Callable[[Bits], int] = operation(
    types.int64, (types.uint64,), lambda b, _, bits: b.cttz(bits, ir.Constant(ir.IntType(1), 0))
)


def _prefetch(builder: Any, _result: Any, at: Any) -> None:
    pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
    signature = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
    function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], signature)
    builder.call(function, [builder.inttoptr(at, pointer), number(0), number(3), number(1)])  # read, keep, data


prefetch: Callable[[int], None] = operation(types.void, (types.int64,), _prefetch)
"""Start to bring an address into the cache. Any address will do."""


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
