"""What the runner needs from a search, and what a search hands back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from seqmine.core.compiled import Array
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.pattern_list import PatternList
from seqmine.search.floor import Floor
from seqmine.search.tree import Output, Projection, Tree

# These counters stand for conditions on the answer, so they cannot be switched off.
_CONDITIONS = ("support", "constraints")


@dataclass(frozen=True, eq=False)
class Batch:
    """Some patterns, and columns with one element (or one row) for each."""

    patterns: PatternList
    columns: dict[str, Array]
    # Only between a kernel and `refine`: each pattern's `support` sequences, back to back.
    covers: Array = field(default_factory=lambda: np.empty(0, np.int32))
    # What a `refine` has summed over all its patterns, kept or not. Two combine with `+`.
    totals: Any = None

    def __len__(self) -> int:
        return len(self.patterns)

    def take(self, rows: Array | slice) -> "Batch":
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Batch(self.patterns.take(rows), columns, totals=self.totals)

    def with_columns(self, **columns: Array) -> "Batch":
        return Batch(self.patterns, self.columns | columns, totals=self.totals)

    def packed(self) -> "Batch":
        """The same rows, holding on to no tokens but their own."""
        return Batch(self.patterns.packed(), self.columns, totals=self.totals)

    def cover_starts(self) -> Array:
        support = self.columns["support"]
        starts: Array = np.cumsum(support, dtype=np.int64) - support
        return starts


def join_batches(batches: Sequence[Batch]) -> Batch:
    """One batch of all the rows. There must be at least one batch."""
    if len(batches) == 1:
        return batches[0]
    lists = [batch.patterns for batch in batches]
    shifts = np.cumsum([0] + [len(one.tokens) for one in lists[:-1]])
    patterns = PatternList(
        np.concatenate([one.tokens for one in lists]),
        np.concatenate([one.starts + shift for one, shift in zip(lists, shifts, strict=True)]),
        np.concatenate([one.lengths for one in lists]),
    )
    columns = {
        name: np.concatenate([batch.columns[name] for batch in batches])
        for name in batches[0].columns
    }
    totals = [batch.totals for batch in batches if batch.totals is not None]
    return Batch(patterns, columns, totals=sum(totals[1:], totals[0]) if totals else None)


# Turns a kernel's batch into result rows, on the worker that found it. It must yield at least once,
# even for an empty batch, yield often enough for the run to be stopped, and be picklable.
Refine = Callable[[Batch], Iterable[Batch]]


def unrefined(batch: Batch) -> Iterable[Batch]:
    return [batch]


class Disposable(NamedTuple):
    """A database that is built for each run, so that the root's rows can be written over it."""

    build: Callable[[], Projection]


Database = Projection | Disposable


@dataclass(frozen=True, kw_only=True, eq=False)
class Search(ABC):
    """A kernel and its settings. Threads share it, and a cluster gets one copy for each worker."""

    kernel: ClassVar[Callable[..., None]]
    found: ClassVar[np.dtype[Any]]
    # The fields of `tree.counters`, after `candidates`, and of `tree.pruning`.
    counted: ClassVar[tuple[str, ...]]
    # The kernel's own fields of the empty pattern, where they are not zero.
    root_fields: ClassVar[tuple[tuple[str, Any], ...]] = ()
    # Whether the measure can grow with a pattern, so that a low floor hardly prunes.
    measure_grows: ClassVar[bool] = False

    setup: Any  # the kernel's named tuple of settings, which has `constraints`
    floor: Floor
    longest: int  # the most events in any sequence
    strategies: tuple[str, ...]  # those of `counted` that apply to this run
    without: tuple[str, ...] = ()  # the strategies that are switched off
    refine: Refine = unrefined
    cover_size: int = 0  # the number of sequences, if the kernel lists covers

    def shortened(self, max_length: int) -> "Search":
        constraints = self.setup.constraints._replace(max_length=max_length)
        return replace(self, setup=self.setup._replace(constraints=constraints))

    def advance(
        self,
        tree: Tree,
        base: Projection,
        arena: Projection,
        output: Output,
        scratch: Any,
        floor: Floor,
    ) -> None:
        type(self).kernel(tree, base, arena, output, scratch, self.setup, floor)

    def switching_off(self, names: Sequence[str]) -> "Search":
        """The same search without these pruning strategies, which changes only its work."""
        known = {name.lower(): name for name in self.strategies if name not in _CONDITIONS}
        for name in names:
            if name.lower() not in known:
                has = ", ".join(known.values()) or "none"
                cause = f" names {name!r}, but this search's pruning strategies are: {has}."
                raise SeqmineError(option("without"), cause)
        return replace(self, without=tuple(known[name.lower()] for name in names))

    @abstractmethod
    def new_scratch(self) -> Any:
        """The working arrays that one thread needs."""
