"""A hash of a kernel's bytecode and of every function and constant that it refers to."""

import hashlib
import inspect
from collections.abc import Iterator
from enum import EnumMeta
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_CONSTANT_TYPES = (int, float, complex, str, bytes, type(None), np.generic, np.dtype)


def compute_fingerprint(function: FunctionType) -> str:
    """Changes whenever an edit could change the machine code that Numba emits for `function`."""
    return hashlib.sha256("\n".join(_describe_value(function, set())).encode()).hexdigest()


def _describe_value(value: Any, visited: set[FunctionType]) -> Iterator[str]:
    """Yield text that is equal between processes if and only if Numba sees the same value."""
    if isinstance(value, _CONSTANT_TYPES):
        yield repr(value)
    elif isinstance(value, FunctionType):
        yield from _describe_function(inspect.unwrap(value), visited)
    elif isinstance(value, CodeType):
        yield repr((value.co_code, value.co_names, value.co_varnames, value.co_argcount))
        yield from _describe_value(value.co_consts, visited)
    elif isinstance(value, tuple):
        yield repr((len(value), getattr(value, "_fields", None)))
        for element in value:
            yield from _describe_value(element, visited)
    elif isinstance(value, frozenset):
        yield repr(sorted(map(repr, value)))
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape, value.tobytes()))
    elif isinstance(value, EnumMeta):
        yield repr(value.__members__)
    else:
        # A library's module, function or type, a named tuple class, or a global that only shares
        # its name with an attribute that the kernel reads.
        yield str(getattr(value, "__name__", type(value).__name__))
        yield repr((getattr(value, "_fields", None), getattr(value, "_field_defaults", None)))


def _describe_function(function: FunctionType, visited: set[FunctionType]) -> Iterator[str]:
    yield function.__qualname__
    if function in visited:
        return
    visited.add(function)
    names = _list_names(function.__code__)
    global_values = [function.__globals__[name] for name in names if name in function.__globals__]
    module_attributes = [
        vars(module)[name]
        for module in global_values
        if isinstance(module, ModuleType) and module.__name__.startswith("seqmine.")
        for name in names
        if name in vars(module)
    ]
    yield from _describe_value(
        (
            function.__code__,
            function.__defaults__,
            *vars(function).values(),  # set by `inlined` and `intrinsic`
            *(cell.cell_contents for cell in function.__closure__ or ()),
            *global_values,
            *module_attributes,
        ),
        visited,
    )


def _list_names(code: CodeType) -> list[str]:
    """The global and attribute names in `code` and in the functions nested in it."""
    nested_code = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for inner in nested_code for name in _list_names(inner))]
