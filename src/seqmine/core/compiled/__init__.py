"""Kernels: functions that Numba compiles once, and that later runs load without importing it.

Importing Numba takes longer than a small search does. So a kernel is cached as plain machine code,
and called through ctypes. With `NUMBA_DISABLE_JIT=1` it runs as Python, for a debugger.
"""

import os
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

Array: TypeAlias = NDArray[Any]
# One element of a structured array. Compiled code reads and writes its fields as attributes.
Record: TypeAlias = Any

INTERPRETED = os.environ.get("NUMBA_DISABLE_JIT", "0") != "0"

signed = cast(Callable[[Any], int], int if INTERPRETED else np.int64)
# Numba tests each signed index for being negative, which hot loops feel.
unsigned = cast(Callable[[Any], int], int if INTERPRETED else np.uint64)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    It takes arrays, records, numbers, None and tuples of those, by position. It returns None, a
    number or a tuple of numbers. It cannot allocate: the caller passes every array. That spares
    the reference counting, which is slow to compile and makes threads contend for shared arrays.
    """
    if INTERPRETED:
        from seqmine.core.compiled.interpreting import interpreted

        return cast(Function, interpreted(function))
    from seqmine.core.compiled.calling import compiled

    return cast(Function, compiled(function))


def inlined(function: Function) -> Function:
    """Mark a step of a kernel. There the call costs nothing; elsewhere it is plain Python."""
    vars(function)["inline"] = "by LLVM"
    return function


def inlined_once(function: Function) -> Function:
    """As `inlined`, for a large step with one caller, which is then optimised only once."""
    vars(function)["inline"] = "by Numba"
    return function


def intrinsic(define: Callable[..., Any]) -> Callable[[Function], Function]:
    """Mark a step that is compiled from `define`, which is as for `numba.extending.intrinsic`."""

    def mark(function: Function) -> Function:
        vars(function)["define"] = define
        return function

    return mark
