"""Compiling a kernel to machine code. No other module imports Numba as it loads."""

import inspect
from collections.abc import Callable
from functools import cache
from types import FunctionType, SimpleNamespace
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.datamodel.models import TupleModel
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_cast, register_model
from numba.np.numpy_support import as_dtype

from seqmine.core.compiled.cache import MachineCode

_OPTIONS = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}


class _StepLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A step is only ever inlined, so time spent on machine code of its own would be wasted."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_functions(self, _: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _StepCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        super().__init__(typing, target, _StepLibrary(target.codegen(), "step"), *rest)


class _WholeTuple(numba.types.NamedTuple):  # type: ignore[misc]
    """A named tuple that a step takes as one value.

    Numba would pass each field of each of its arrays, and writing that out is slow to compile.
    """

    def can_convert_from(self, _: Any, other: Any) -> Any:
        return Conversion.exact if _widened(other) == self else None


@register_model(_WholeTuple)
class _WholeTupleModel(TupleModel):  # type: ignore[misc]
    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, _: Any, value: Any) -> Any:
        return value

    from_argument = as_argument


lower_cast(numba.types.NamedTuple, _WholeTuple)(lambda *arguments: arguments[-1])


def machine_code(function: Callable[..., Any], arguments: tuple[Any, ...]) -> MachineCode:
    """Compile the function for arguments like these."""
    kinds = tuple(map(numba.typeof, arguments))
    dispatcher = numba.njit(**_OPTIONS)(_with_steps(function))
    dispatcher.compile(kinds)
    done = dispatcher.overloads[kinds]
    library, symbol, result = done.library, done.fndesc.llvm_func_name, done.signature.return_type
    if library.has_dynamic_globals:
        raise TypeError(f"{function.__name__} reads a large global array. Pass it as an argument.")
    returns_tuple = isinstance(result, numba.types.BaseTuple)
    results = result if returns_tuple else [result] * (result != numba.types.none)
    declared = [one.name for one in library._final_module.functions if one.is_declaration]
    return MachineCode(
        object_file=library._get_compiled_object(),
        symbol=symbol,
        imported_symbols=[name for name in declared if not name.startswith("llvm.")],
        parameter_types=[str(one.type) for one in library.get_function(symbol).arguments],
        result_format="".join(as_dtype(numba.types.unliteral(kind)).char for kind in results),
        returns_tuple=returns_tuple,
    )


def _with_steps(function: Any) -> Any:
    """A copy of the function that sees Numba's form of each step that it names."""
    code, names = function.__code__, dict(function.__globals__)
    names |= {name: _for_numba(names[name]) for name in code.co_names if name in names}
    return FunctionType(code, names, function.__name__, function.__defaults__)


def _for_numba(value: Any) -> Any:
    return _step(value) if isinstance(value, FunctionType) and vars(value) else value


@cache
def _step(function: Any) -> Any:
    if hasattr(function, "define"):
        return intrinsic(function.define)
    if getattr(function, "inline", None) == "by Numba":
        return numba.njit(inline="always", **_OPTIONS)(_with_steps(function))
    # One kernel may also be a step of another.
    plain = _with_steps(inspect.unwrap(function))
    step = numba.njit(forceinline=True, pipeline_class=_StepCompiler, **_OPTIONS)(plain)
    # Left alone, Numba compiles a step again for each constant and integer width that it is given.
    find_overload = step.get_call_template
    step.get_call_template = lambda types, named: find_overload(tuple(map(_widened, types)), named)
    return step


def _widened(kind: Any) -> Any:
    if type(kind) is numba.types.NamedTuple:
        return _WholeTuple(kind.types, kind.instance_class)
    kind = numba.types.unliteral(kind)
    return numba.int64 if isinstance(kind, numba.types.Integer) and kind.bitwidth < 64 else kind
