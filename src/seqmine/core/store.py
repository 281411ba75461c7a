"""`Sequences`: the one store that every reader produces and every miner takes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.clock import Clock
from seqmine.core.divided import part_by_part, per_sequence, summed
from seqmine.core.errors import SeqmineError
from seqmine.core.hierarchy import Hierarchy, refilled_scopes
from seqmine.core.limits import MAX_MAGNITUDE
from seqmine.core.messages import counted
from seqmine.core.sorting import ranges
from seqmine.core.summary import ReadSummary

NO_TIME = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Attribute:
    """One value for each sequence, as codes into `values`. A missing value is -1."""

    name: str
    codes: NDArray[np.int32]
    values: tuple[str, ...]  # in code-point order

    def texts(self, codes: NDArray[np.integer[Any]] | None = None) -> pl.Series:
        """The value of each sequence, or of each of these codes. A missing one is null."""
        values = pl.Series(self.name, [None, *self.values], pl.String)
        return values.gather((self.codes if codes is None else codes) + 1)


@dataclass(frozen=True, eq=False, repr=False)
class Sequences:
    """Sequences of itemsets as flat arrays, with one element for each event.

    Sequence `s` holds the events `offsets[s]:offsets[s + 1]`, and may be empty. An event's scope
    is its distance from the event before: 0 in the same itemset, 1 in the next one, and one more
    for each level of nesting that it leaves. A sequence's first event has `top_scope`. Within an
    itemset, the item codes ascend strictly and the times are equal.
    """

    offsets: NDArray[np.int64]
    items: NDArray[np.int32]
    scopes: NDArray[np.uint8]
    item_names: pl.Series  # text in code-point order, so codes sort as names do
    ids: pl.Series | None = None  # None: the sequences are numbered from 1
    times: NDArray[np.int64] | None = None  # None: an itemset's time is its position
    clock: Clock = field(default_factory=Clock)
    utilities: NDArray[np.int64] | None = None  # None: each event is worth 1
    utility_scale: int = 1  # a power of ten: the stored integer for a utility of 1
    levels: tuple[str, ...] = ()
    attributes: tuple[Attribute, ...] = ()
    label: Attribute | None = None
    summary: ReadSummary = field(default_factory=ReadSummary)
    starts: NDArray[np.int64] | None = None  # first times before netting; None: as the events say
    hierarchy: Hierarchy | None = None
    has_groups: bool = False  # whether each step also holds its items' ancestors, as events
    entity: Attribute | None = None  # from the option `entity`; see `io.entities.get_entity_ids`

    def __post_init__(self) -> None:
        # Any other type or layout would make Numba compile each kernel again.
        types: dict[str, Any] = {
            "offsets": np.int64,
            "items": np.int32,
            "scopes": np.uint8,
            "times": np.int64,
            "utilities": np.int64,
        }
        for name, dtype in types.items():
            if (array := getattr(self, name)) is not None:
                object.__setattr__(self, name, np.require(array, dtype, ["C", "W", "A"]))
        # Kernels trust the scopes to keep them inside their arrays.
        first_scopes = self.scopes[self.offsets[:-1][self.lengths > 0]]
        if self.scopes.max(initial=0) > self.top_scope or (first_scopes < self.top_scope).any():
            raise ValueError("Each sequence must open with the top scope, and none may exceed it.")

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<Sequences: {self.describe()[0]}>"

    def __getitem__(self, rows: Any) -> "Sequences":
        """The sequences chosen by a slice, a mask or positions."""
        return self.take(np.atleast_1d(np.arange(len(self))[rows]))

    @property
    def shape(self) -> tuple[int]:
        """With this, scikit-learn splits the store into folds as it would an array."""
        return (len(self),)

    @property
    def event_count(self) -> int:
        return len(self.items)

    @property
    def top_scope(self) -> int:
        return len(self.levels) + 1

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The number of events in each sequence."""
        return np.diff(self.offsets)

    @property
    def longest(self) -> int:
        """The most events in any sequence."""
        return int(self.lengths.max(initial=0))

    @property
    def attributes_and_label(self) -> list[Attribute]:
        return [*self.attributes, *filter(None, [self.label])]

    @property
    def per_sequence_columns(self) -> list[Attribute]:
        """The attributes, then any label, then any entity."""
        return [*self.attributes_and_label, *filter(None, [self.entity])]

    def describe(self) -> list[str]:
        """Sentences that say what was read and what was left out."""
        events = counted(self.without_groups().event_count, "event")
        groups = int(self.hierarchy.is_group.sum()) if self.hierarchy else 0
        items = counted(len(self.item_names) - groups, "item")
        items += f" in {counted(groups, 'group')}" * bool(self.hierarchy)
        line = f"Read {counted(len(self), 'sequence')}, {events} and {items} from "
        return [
            f"{line}{self.summary.source}.",
            *left_out_lines(self.summary.left_out),
            *self.summary.notes,
        ]

    def sequence_ids(self) -> pl.Series:
        """Each sequence's id, as text."""
        ids = pl.int_range(1, len(self) + 1, eager=True) if self.ids is None else self.ids
        return ids.cast(pl.String).alias("sequence")

    def item_code(self, name: str) -> int | None:
        """The code of the item with this name, or with this label in a table or report."""
        code = self.item_names.index_of(name)
        return self.item_labels().index_of(name) if code is None else code

    def item_labels(self) -> pl.Series:
        return self.hierarchy.labels(self.item_names) if self.hierarchy else self.item_names

    def event_sequences(self) -> NDArray[np.int32]:
        """The sequence that each event belongs to."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    def event_positions(self) -> NDArray[np.int64]:
        """The position of each event's itemset in its sequence, from 1."""
        steps = np.concatenate([[0], np.cumsum(self.scopes > 0)])
        return np.asarray(steps[1:] - np.repeat(steps[self.offsets[:-1]], self.lengths))

    def event_times(self) -> NDArray[np.int64]:
        return self.event_positions() if self.times is None else self.times

    def sums(self, values: NDArray[Any]) -> NDArray[np.int64]:
        """The sum over each sequence of one value for each event."""
        running = np.zeros(len(values) + 1, np.int64)
        np.cumsum(values, dtype=np.int64, out=running[1:])
        return np.diff(running[self.offsets])

    def minima(self, values: NDArray[np.int64]) -> NDArray[np.int64]:
        """The least in each sequence of one value for each event, or `NO_TIME` if it has none."""
        least, filled = np.full(len(self), NO_TIME), self.lengths > 0
        least[filled] = np.minimum.reduceat(values, self.offsets[:-1][filled])
        return least

    @per_sequence
    def earliest_times(self) -> NDArray[np.int64]:
        """The time of each sequence's earliest event, or `NO_TIME` if it has none."""
        return self.minima(self.event_times())

    @per_sequence
    def first_times(self) -> NDArray[np.int64]:
        """When each sequence began, even if what was bought then has been returned."""
        return self.earliest_times() if self.starts is None else self.starts

    def event_utilities(self) -> NDArray[np.int64]:
        if self.utilities is not None:
            return self.utilities
        leaves = self.without_groups()
        ones = np.ones(len(leaves.items), np.int64)
        if self.has_groups:
            return replace(leaves, utilities=ones).with_groups().event_utilities()
        return ones

    @per_sequence
    def sequence_utilities(self) -> NDArray[np.int64]:
        """Each sequence's total, in which no event counts again for its groups."""
        leaves = self.without_groups()
        return leaves.sums(leaves.event_utilities())

    @part_by_part
    def with_groups(self) -> "Sequences":
        """Each step with its items' ancestors too. A group's utility is that of its members."""
        if self.hierarchy is None or self.has_groups:
            return self
        wide = self.hierarchy.widened(self.items, self.scopes)
        utilities = self.utilities
        if utilities is not None and len(utilities):
            if np.abs(utilities[wide.members]).sum(dtype=np.float64) > MAX_MAGNITUDE:
                raise SeqmineError("The utilities are too large to add up at every level exactly.")
            utilities = np.add.reduceat(utilities[wide.members], wide.starts)
        return replace(
            self,
            offsets=wide.moved(self.offsets, self.scopes),
            items=wide.items,
            scopes=wide.scopes,
            times=None if self.times is None else self.times[wide.members[wide.starts]],
            utilities=utilities,
            has_groups=True,
        )

    @part_by_part
    def without_groups(self) -> "Sequences":
        """The events as they were read."""
        if self.hierarchy is None or not self.has_groups:
            return self
        events = np.flatnonzero(~self.hierarchy.is_group[self.items])
        scopes = refilled_scopes(self.scopes, np.cumsum(self.scopes > 0)[events])
        offsets = np.searchsorted(events, self.offsets)
        return self.with_events(events, offsets, scopes, has_groups=False)

    def with_events(
        self,
        events: NDArray[Any],
        offsets: NDArray[np.int64],
        scopes: NDArray[np.uint8],
        **fields: Any,
    ) -> "Sequences":
        """The events that a mask or positions choose, with new offsets, scopes and other fields."""
        return replace(
            self,
            offsets=offsets,
            items=self.items[events],
            scopes=scopes,
            times=None if self.times is None else self.times[events],
            utilities=None if self.utilities is None else self.utilities[events],
            **fields,
        )

    def in_memory(self) -> "Sequences":
        """For a log that may be in partitions but is small, such as a sample."""
        return self

    def stretches(self) -> Iterator[tuple[int, "Sequences"]]:
        """The log in order, in runs of sequences that fit in memory, with where each starts."""
        yield 0, self

    def take(self, rows: NDArray[np.integer[Any]]) -> "Sequences":
        """The sequences at these positions, in this order. Item codes stay as they are."""
        lengths = self.lengths[rows]
        offsets, events = np.append(0, np.cumsum(lengths)), ranges(self.offsets[rows], lengths)
        return self.with_events(
            events,
            offsets,
            self.scopes[events],
            ids=pl.Series(np.asarray(rows) + 1) if self.ids is None else self.ids.gather(rows),
            starts=None if self.starts is None else self.starts[rows],
            attributes=tuple(replace(one, codes=one.codes[rows]) for one in self.attributes),
            label=self.label and replace(self.label, codes=self.label.codes[rows]),
            entity=self.entity and replace(self.entity, codes=self.entity.codes[rows]),
        )


@summed
def count_steps(data: Sequences) -> int:
    return int(np.count_nonzero(data.scopes))


@summed
def events_by_item(data: Sequences) -> NDArray[np.int64]:
    return np.bincount(data.items, minlength=len(data.item_names))


@summed
def total_utility(data: Sequences) -> int:
    return int(data.sequence_utilities().sum())


def left_out_lines(left_out: Mapping[str, int]) -> list[str]:
    """A sentence on the rows left out by cause, if there are any."""
    causes = {cause: rows for cause, rows in left_out.items() if rows}
    listed = "; ".join(f"{cause}: {rows:,}" for cause, rows in causes.items())
    return [f"Left out {counted(sum(causes.values()), 'row')} ({listed})."] if causes else []
