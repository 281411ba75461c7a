"""A forked child inherits Polars' thread pool without its threads, and would hang on it."""

import functools
import os
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

from seqmine.core.errors import SeqmineError

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

_first_process = functools.cache(os.getpid)


def not_after_fork(function: Function) -> Function:
    """Raise at once in a child that was forked after its parent called any such function."""

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        if _first_process() != os.getpid():
            raise SeqmineError(
                "This process was forked from one that had used seqmine, so Polars would hang in "
                'it. Start workers with multiprocessing.get_context("spawn").'
            )
        return function(*args, **keywords)

    return cast(Function, call)


def methods_not_after_fork(kind: Class) -> Class:
    """The same, for each method that users call."""
    for name, member in list(vars(kind).items()):
        is_public = not name.startswith("_") or name in ("__getitem__", "__iter__", "__repr__")
        if is_public and isinstance(member, FunctionType):
            setattr(kind, name, not_after_fork(member))
    return kind
