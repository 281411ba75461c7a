"""A log whose events lie in partitions, on disk or on a cluster's workers."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NoReturn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.divided import Call, Divided, end_to_end, per_sequence
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.parallel import pieces_of
from seqmine.core.store import Attribute, Sequences

_UNCHANGED = ("attributes", "label", "entity", "summary", "shelf", "sizes", "numbers")
_EVENT_ARRAYS = ("offsets", "items", "scopes", "times", "utilities", "ids", "starts")
_STRETCH_EVENTS, _STRETCH_EVENT_BYTES = 4_000_000, 150


class NeedsWholeLog(SeqmineError):
    """What was asked for reads all the events in one place."""


class Shelf(ABC):
    """Where partitions are kept. Each method takes one picklable call for each partition."""

    memory: int  # the bytes that one call may use
    is_on_cluster = False

    @property
    def threads(self) -> int:
        """For one call."""
        return 1

    def using(self, jobs: int | None) -> "Shelf":
        """The same partitions, worked on by this many threads if they are on this machine."""
        return self

    @abstractmethod
    def each(self, calls: Sequence[Call]) -> Iterator[Any]:
        """The answers, in order."""

    @abstractmethod
    def gathered(self, calls: Sequence[Call], uses: Sequence[Call]) -> Iterator[Any]:
        """What each of the `uses` makes of the list of all the answers."""

    @abstractmethod
    def replaced(self, calls: Sequence[Call]) -> "Shelf":
        """A new shelf that keeps the answers."""


class _Elsewhere:
    """Stands for an array that no process holds, and refuses every use."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise NeedsWholeLog(
            "This needs the whole log in memory, but it is in partitions. Raise ",
            *(option("memory"), ", leave out ", option("partitions"), ", or read part of the log."),
        )

    __array__ = __getitem__ = __len__ = __iter__ = __eq__ = __ne__ = __lt__ = __gt__ = _refuse
    __le__ = __ge__ = __add__ = __sub__ = __mul__ = __neg__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self._refuse()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Partitioned(Sequences, Divided):
    """Each partition is `Sequences` with some whole sequences, in the log's codes and units."""

    shelf: Shelf
    sizes: tuple[int, ...]  # the sequences in each partition
    numbers: Callable[[], list[NDArray[np.int64]]]
    # What happens to each partition as it comes off the shelf.
    changes: tuple[tuple[Call, ...], ...]

    def __post_init__(self) -> None:
        """The partitions have been checked."""

    @classmethod
    def like(cls, part: Sequences, **own: Any) -> "Partitioned":
        """A log whose partitions have the codes and units of this one."""
        shared = {field.name: getattr(part, field.name) for field in fields(Sequences)}
        absent: dict[str, Any] = {
            name: _Elsewhere() for name in _EVENT_ARRAYS if shared[name] is not None
        }
        absent["ids"] = _Elsewhere()
        return cls(**(shared | absent | own))

    def __len__(self) -> int:
        return sum(self.sizes)

    def __reduce__(self) -> NoReturn:
        raise TypeError("A log in partitions cannot be pickled, since its files are temporary.")

    @functools.cached_property
    def lengths(self) -> NDArray[np.int64]:
        return _lengths(self)

    @functools.cached_property
    def longest(self) -> int:
        return int(max(self.over_parts(lambda part: part.longest)))

    @functools.cached_property
    def event_count(self) -> int:
        return sum(self.over_parts(lambda part: len(part.items)))

    def with_groups(self) -> Sequences:
        return self if self.hierarchy is None or self.has_groups else super().with_groups()

    def without_groups(self) -> Sequences:
        return super().without_groups() if self.has_groups else self

    def sequence_ids(self) -> pl.Series:
        if self.ids is None:
            return super().sequence_ids()
        return pl.Series("sequence", _ids(self))

    def calls(self, functions: Sequence[Call]) -> list[Call]:
        """For the shelf: a call that gives each function its partition as it now is."""
        return [
            functools.partial(_apply, (*changes, *self._with_attributes(place), function))
            for place, (changes, function) in enumerate(zip(self.changes, functions, strict=True))
        ]

    def over_parts(self, function: Call) -> Iterator[Any]:
        return self.shelf.each(self.calls([function] * len(self.sizes)))

    def changed(self, function: Call) -> "Partitioned":
        changes = tuple((*earlier, function) for earlier in self.changes)
        own = {name: getattr(self, name) for name in _UNCHANGED}
        if (head := function(self.head())).ids is None:
            own["ids"] = None
        return self.like(head, **own, changes=changes)

    def take(self, rows: NDArray[np.integer[Any]]) -> "Partitioned":
        """Any sequences, in any order, still in their partitions."""
        numbers = self.numbers()
        stored = np.empty(len(self), np.int64)
        stored[np.concatenate(numbers)] = np.arange(len(self))
        order = np.argsort(stored[rows], kind="stable")
        chosen, firsts = stored[rows][order], np.cumsum([0, *self.sizes])
        cuts = np.searchsorted(chosen, firsts[1:-1])
        local = [own - first for own, first in zip(np.split(chosen, cuts), firsts, strict=False)]
        return replace(
            self,
            sizes=tuple(map(len, local)),
            numbers=lambda: np.split(order, cuts),
            changes=tuple(
                (*earlier, functools.partial(Sequences.take, rows=own))
                for earlier, own in zip(self.changes, local, strict=True)
            ),
            **_attributes_at(self, rows),
        )

    def head(self) -> Sequences:
        """No sequences, with the log's codes and units, in memory."""
        shared = {field.name: getattr(self, field.name) for field in fields(Sequences)}
        empty: dict[str, Any] = {
            name: np.zeros(0, np.int64) for name in _EVENT_ARRAYS if shared[name] is not None
        }
        empty["offsets"] = np.zeros(1, np.int64)
        if self.ids is not None:
            empty["ids"] = pl.Series(dtype=pl.String)
        return Sequences(**(shared | empty | _attributes_at(self, np.zeros(0, np.int64))))

    def in_memory(self) -> Sequences:
        parts: list[Sequences] = list(self.over_parts(lambda part: part))
        arrays = {
            name: end_to_end([getattr(part, name) for part in parts], slice(None))
            for name in _EVENT_ARRAYS[1:]
            if getattr(self, name) is not None
        }
        offsets = np.cumsum(np.concatenate([[0], *(part.lengths for part in parts)]))
        stored = replace(
            self.head(), **arrays, offsets=offsets, attributes=(), label=None, entity=None
        )
        ordered = stored.take(np.argsort(np.concatenate(self.numbers())))
        ids = None if self.ids is None else ordered.ids
        return replace(
            ordered, ids=ids, attributes=self.attributes, label=self.label, entity=self.entity
        )

    def stretches(self) -> Iterator[tuple[int, Sequences]]:
        most = min(self.shelf.memory // _STRETCH_EVENT_BYTES, _STRETCH_EVENTS) + 1
        for run in pieces_of(self.lengths + 1, most):
            yield run.start, self.take(np.arange(run.start, run.stop)).in_memory()

    def _with_attributes(self, place: int) -> list[Call]:
        if not self.attributes_and_label:
            return []
        # An entity's sequences span partitions, so only the whole log has `entity`.
        attributes = _attributes_at(self, self.numbers()[place]) | {"entity": None}
        return [functools.partial(replace, **attributes)]


@per_sequence
def _lengths(data: Sequences) -> NDArray[np.int64]:
    return data.lengths


@per_sequence
def _ids(data: Sequences) -> pl.Series:
    return data.sequence_ids()


def _apply(functions: Sequence[Call], part: Any) -> Any:
    for function in functions:
        part = function(part)
    return part


def _attributes_at(data: Sequences, rows: NDArray[np.integer[Any]]) -> dict[str, Any]:
    def cut(attribute: Attribute) -> Attribute:
        return replace(attribute, codes=attribute.codes[rows])

    return {
        "attributes": tuple(map(cut, data.attributes)),
        "label": data.label and cut(data.label),
        "entity": data.entity and cut(data.entity),
    }
