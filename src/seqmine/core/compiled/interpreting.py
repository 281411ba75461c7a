"""Running a kernel as Python, with arrays and records that act as they do in compiled code."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np


def interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*map(_as_compiled, arguments))

    return call


def _as_compiled(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.view(_Array)
    if isinstance(value, np.void):
        return _Record(value)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_as_compiled, value))
    # Compiled code widens narrow integers, and adds up booleans as numbers.
    widens = isinstance(value, np.integer | np.bool_) and not isinstance(value, np.uint64)
    return value.item() if widens else value


def _storable(value: Any) -> Any:
    """NumPy refuses an `int` that is too wide, where compiled code keeps its low bits."""
    if isinstance(value, _Record):
        return value.record
    return np.array(value % 2**64, np.uint64).view(np.int64) if type(value) is int else value


class _Array(np.ndarray[Any, Any]):
    def __getitem__(self, index: Any) -> Any:
        return _as_compiled(super().__getitem__(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, _storable(value))

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))


class _Record:
    record: Any

    def __init__(self, record: np.void) -> None:
        vars(self)["record"] = record

    def __getattr__(self, name: str) -> Any:
        return _as_compiled(self.record[name])

    def __setattr__(self, name: str, value: Any) -> None:
        self.record[name] = _storable(value)

    __getitem__, __setitem__ = __getattr__, __setattr__

    def __repr__(self) -> str:
        return repr(dict(zip(self.record.dtype.names, self.record.tolist(), strict=True)))
