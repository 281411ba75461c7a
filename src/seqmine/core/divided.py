"""How a function of the events also serves a log that is divided into partitions.

Such a log has every field of `Sequences`, but its events cannot be read in one place. A function
that reads them says with a decorator how its answers for the partitions combine. For data in
memory, the decorators change nothing.
"""

import functools
import operator
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Call = Callable[[Any], Any]


class Divided(ABC):
    """A log in partitions. Each holds whole sequences, with the log's own codes and units."""

    # For each partition, its sequences' positions in the log. Few runs need them.
    numbers: Callable[[], list[NDArray[np.int64]]]
    shelf: Any

    @abstractmethod
    def over_parts(self, function: Call) -> Iterator[Any]:
        """The function's answer for each partition. The function must be picklable."""

    @abstractmethod
    def changed(self, function: Call) -> Any:
        """The log with each partition changed by a function that keeps all its sequences."""


def combined(merge: Callable[[Any, Any], Any]) -> Callable[[Function], Function]:
    """For `f(data, ...)` whose answers for two partitions `merge` into one."""
    return lambda f: _by_parts(f, lambda data, call: functools.reduce(merge, data.over_parts(call)))


def summed(function: Function) -> Function:
    """For `f(data, ...)` that gives a count, or an array of counts, such as one for each item."""
    return combined(operator.add)(function)


def per_sequence(function: Function) -> Function:
    """For `f(data, ...)` that gives an array with an element, or a row, for each sequence."""

    def in_order(data: Divided, call: Call) -> Any:
        numbers = np.concatenate(data.numbers())
        order = np.empty_like(numbers)
        order[numbers] = np.arange(len(numbers))
        return end_to_end(list(data.over_parts(call)), order)

    return _by_parts(function, in_order)


def holder_rows(function: Function) -> Function:
    """For `f(data, ...)` that gives a frame in order of its columns `pattern` and `sequence`."""

    def in_order(data: Divided, call: Call) -> Any:
        frames = (
            rows.with_columns(sequence=numbers[rows["sequence"].to_numpy()])
            for rows, numbers in zip(data.over_parts(call), data.numbers(), strict=True)
        )
        return pl.concat(frames).sort("pattern", "sequence", maintain_order=True)

    return _by_parts(function, in_order)


def part_by_part(function: Function) -> Function:
    """For `f(data, ...)` that gives the same sequences with other events, or another label."""
    return _by_parts(function, lambda data, call: data.changed(call))


def on_partitions(name: str) -> Callable[[Function], Function]:
    """For any other `f(data, ...)`. A divided log goes to `g(f, data, ...)`.

    `g` is named as "module:function", so that it is imported only for such a log.
    """
    return lambda f: _diverted(f, lambda *args, **named: pkgutil.resolve_name(name)(*args, **named))


def end_to_end(answers: list[Any], order: Any) -> Any:
    """Arrays, series or named tuples of them, joined and then in this order."""
    if isinstance(answers[0], tuple):
        columns = zip(*answers, strict=True)
        return type(answers[0])(*(end_to_end(list(one), order) for one in columns))
    if isinstance(answers[0], np.ndarray):
        return np.concatenate(answers)[order]
    return pl.concat([one.to_frame("") for one in answers], how="vertical_relaxed")[""][order]


def _by_parts(function: Function, run: Callable[[Divided, Call], Any]) -> Function:
    def instead(decorated: Function, data: Divided, /, *args: Any, **keywords: Any) -> Any:
        return run(data, lambda part: decorated(part, *args, **keywords))

    return _diverted(function, instead)


def _diverted(function: Function, instead: Callable[..., Any]) -> Function:
    @functools.wraps(function)
    def call(data: Any, /, *args: Any, **keywords: Any) -> Any:
        if isinstance(data, Divided):
            return instead(call, data, *args, **keywords)
        return function(data, *args, **keywords)

    return cast(Function, call)
