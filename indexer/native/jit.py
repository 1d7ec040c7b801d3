"""Kernels that compile on first use, for the one signature their annotations name, and are cached on disk."""

import importlib
import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core import event
from numpy.typing import NDArray

U8: TypeAlias = NDArray[np.uint8]
U16: TypeAlias = NDArray[np.uint16]
U32: TypeAlias = NDArray[np.uint32]
U64: TypeAlias = NDArray[np.uint64]
I64: TypeAlias = NDArray[np.int64]
F64: TypeAlias = NDArray[np.float64]
# A kernel may write only to parameters of these types.
OutU8: TypeAlias = U8
OutU16: TypeAlias = U16
OutU32: TypeAlias = U32
OutU64: TypeAlias = U64
OutI64: TypeAlias = I64
OutF32: TypeAlias = NDArray[np.float32]
OutF64: TypeAlias = F64

_ELEMENTS = {
    "U8": types.uint8,
    "U16": types.uint16,
    "U32": types.uint32,
    "U64": types.uint64,
    "I64": types.int64,
    "F32": types.float32,
    "F64": types.float64,
}
_TYPES = {
    "int": types.int64,
    "float": types.float64,
    "bool": types.boolean,
    "bytes": types.Bytes(types.uint8, 1, "C", readonly=True),
    **{name: types.Array(element, 1, "C", readonly=True) for name, element in _ELEMENTS.items()},
    **{f"Out{name}": types.Array(element, 1, "C") for name, element in _ELEMENTS.items()},
}

_Function = TypeVar("_Function", bound=Callable[..., Any])
_log = logging.getLogger("indexer")
_announced = threading.Event()
_loading = threading.RLock()
_kernels: list["_Kernel"] = []


def _announce() -> None:
    if not _announced.is_set():
        _announced.set()
        _log.warning("Compiling kernels for this machine. It takes some seconds and happens once.")


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _event: object) -> None:
        _announce()

    def on_end(self, _event: object) -> None:
        """Only the start of a compilation is announced."""


class _Kernel:
    __slots__ = ("__call__", "_compiled", "_function")  # as a slot, a call can go straight to numba's dispatcher

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.__call__ = lambda *arguments: self.load()(*arguments)
        self._compiled: Callable[..., Any] | None = None
        _kernels.append(self)

    def load(self) -> Callable[..., Any]:
        with _loading:
            if self._compiled is None:
                parameters = dict(self._function.__annotations__)
                del parameters["return"]
                try:
                    dispatcher = _jit(self._function, cache=True)
                except RuntimeError:  # no folder is writable, so numba refuses to cache
                    dispatcher = _jit(self._function, cache=False)
                with event.install_listener("numba:compile", _Announcer()):
                    dispatcher.compile(tuple(_TYPES[name] for name in parameters.values()))
                dispatcher.disable_compile()
                self.__call__ = self._compiled = dispatcher
            return self._compiled


def _jit(function: Callable[..., Any], **options: bool) -> Any:
    # Without numba's allocator a kernel cannot allocate, and pays for no reference counts.
    return numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False, **options)(function)


def kernel(function: _Function) -> _Function:
    """Make a function that Python calls a kernel. Its module needs `from __future__ import annotations`.

    Nothing checks bounds in a kernel: its docstring states what the caller must guarantee. numba's cache
    watches only the kernel's own file, so delete `__pycache__` after editing a helper in another one.
    """
    return cast(_Function, _Kernel(function))


def helper(function: _Function) -> _Function:
    """Make a function callable from kernels."""
    return cast(_Function, _jit(function, no_cpython_wrapper=True, forceinline=True))


def in_python(function: _Function) -> _Function:
    """A helper as it was written, for Python to call."""
    return cast(_Function, cast(Any, function).py_func)


def load_kernels() -> None:
    """Compile every kernel, or read it from the cache."""
    root = Path(__file__).parents[2]
    for file in (root / "indexer").rglob("*.py"):
        if b"\n@kernel\n" in file.read_bytes():
            importlib.import_module(".".join(file.relative_to(root).with_suffix("").parts))
    for each in _kernels:
        each.load()
