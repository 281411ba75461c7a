"""Loading a kernel's machine code, and calling it by Numba's convention.

That is `status = function(&result, &exception, *arguments)`, with each tuple and array spread into
its fields. An array's are its owner, parent, size, item size, address, shape and strides.
"""

import ctypes
import functools
import importlib
import pickle
import struct
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from seqmine.core.compiled import cache
from seqmine.core.compiled.cache import MachineCode

# Called before each kernel is compiled, so that the command can explain the wait.
before_compiling: list[Callable[[], None]] = []

_loading = threading.Lock()
_seconds_loading = 0.0
_RETURNED, _RETURNED_NONE = 0, -2
_C_TYPES: dict[str, Any] = {
    "i8": ctypes.c_int8,
    "i16": ctypes.c_int16,
    "i32": ctypes.c_int32,
    "i64": ctypes.c_int64,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "ptr": ctypes.c_void_p,
}


def search_clock() -> float:
    """Seconds on a clock that stands still while a kernel compiles, for time-outs."""
    with _loading:
        return time.monotonic() - _seconds_loading


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, compiled or loaded on its first call with each kind of arguments."""
    loaded: dict[tuple[Any, ...], _LoadedCode] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        kinds: list[Any] = []
        fields: list[Any] = []
        _spread(arguments, kinds, fields)
        if (code := loaded.get(key := tuple(kinds))) is None:
            with _loading:
                code = loaded[key] = loaded.get(key) or _load(function, arguments, key)
        return code.run(fields)

    return call


def _spread(values: tuple[Any, ...], kinds: list[Any], fields: list[Any]) -> None:
    """List all that decides the values' types, and their fields."""
    for value in values:
        if isinstance(value, np.ndarray):
            flags = value.flags
            layout = flags.c_contiguous or 2 * flags.f_contiguous
            kinds.append((value.dtype, value.ndim, layout, flags.writeable, flags.aligned))
            fields += 0, 0, value.size, value.itemsize, value.ctypes.data
            fields += value.shape + value.strides
        elif isinstance(value, tuple):
            kinds.append((type(value), len(value), getattr(value, "_fields", ())))
            _spread(value, kinds, fields)
        elif isinstance(value, np.void):
            kinds.append((value.dtype,))
            fields.append(np.asarray(value).ctypes.data)
        else:
            kinds.append((type(value), isinstance(value, int) and value >> 63 > 0))
            fields.append(value.item() if isinstance(value, np.generic) else value)


def _load(
    function: Callable[..., Any], arguments: tuple[Any, ...], kinds: tuple[Any, ...]
) -> "_LoadedCode":
    global _seconds_loading
    began, path = time.monotonic(), cache.get_cache_path(function, kinds)
    if (code := cache.read_machine_code(path)) is None:
        for listener in before_compiling:
            listener()
        from seqmine.core.compiled.compiling import machine_code

        code = machine_code(function, arguments)
        cache.write_machine_code(path, code)
        _seconds_loading += time.monotonic() - began
    return _LoadedCode(code)


class _LoadedCode:
    def __init__(self, code: MachineCode) -> None:
        import llvmlite.binding as llvm

        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        target = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target)
        if not all(map(llvm.address_of_symbol, code.imported_symbols)):
            # It calls one of Numba's own C functions, which Numba registers as it starts.
            importlib.import_module("numba.core.registry").cpu_target.target_context.refresh()
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
        self._engine.finalize_object()
        prototype = ctypes.CFUNCTYPE(ctypes.c_int, *map(_C_TYPES.__getitem__, code.parameter_types))
        self._function = prototype(self._engine.get_function_address(code.symbol))
        self._result, self._returns_tuple = struct.Struct(code.result_format), code.returns_tuple

    def run(self, fields: list[Any]) -> Any:
        result = ctypes.create_string_buffer(self._result.size + 8)
        exception = ctypes.c_void_p()
        status = self._function(result, ctypes.byref(exception), *fields)
        if status not in (_RETURNED, _RETURNED_NONE):
            where = ctypes.string_at(exception, struct.calcsize("Pi"))
            kind, details, _ = pickle.loads(ctypes.string_at(*struct.unpack("Pi", where)))
            raise kind(*details or ())
        values = self._result.unpack_from(result)
        return values if self._returns_tuple else next(iter(values), None)
