"""Periods by the calendar: the waits between the times at which a pattern happens, in any sequence.

One series runs from the log's first time through each time at which a match starts. The other runs
from each time at which one ends to the log's last time. A longer pattern can lose the very starts
that made its prefix labile, so the search prunes only by bounds, and its rows are checked after it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from seqmine.core.clock import FOREVER, TimeLimits
from seqmine.core.compiled import Array
from seqmine.core.divided import combined
from seqmine.core.pattern_list import PatternList
from seqmine.core.span import log_span
from seqmine.core.store import Sequences
from seqmine.core.tokens import make_token
from seqmine.search.matching.holders import (
    find_ends,
    match_ends,
    match_starts,
    mirrored_data,
    mirrored_patterns,
)
from seqmine.search.matching.index import index_events
from seqmine.search.periods import PeriodLimits, Stability, measure_lists
from seqmine.search.running.protocol import Batch
from seqmine.search.utility.item_times import ItemTimes


@combined(lambda a, b: tuple(map(np.union1d, a, b)))
def happenings(
    data: Sequences, pattern: PatternList, limits: TimeLimits, stability: Stability
) -> tuple[Array, Array]:
    """The distinct times at which one pattern's matches start, and those at which they end."""
    times = stability.rounded(data.event_times()[data.scopes > 0])
    starts, ends = match_starts(data, pattern, limits)[1], match_ends(data, pattern, limits)[1]
    return np.unique(times[starts]), np.unique(times[ends])


# Gives some of a batch's rows at a time, with lists of the times at which they start, or else end.
TimesOf = Callable[[Batch, bool], Iterator[tuple[Array, Array, Array]]]


@dataclass
class CalendarLimits:
    limits: PeriodLimits
    first: int
    last: int

    def judged(self, batch: Batch, times_of: TimesOf) -> Iterator[Batch]:
        limits, none = self.limits, np.zeros(0, np.int64)
        columns = dict.fromkeys(("min_period", "max_period", "lability"), none)
        yield batch.take(none).with_columns(**columns, avg_period=none / 1)
        for rows, indptr, times in times_of(batch, False):
            ends = measure_lists(indptr, times, times[indptr[:-1]], self.last, limits.stability)
            length, counts = ends["last"] - ends["first"], ends["distinct"]
            found = batch.take(rows).with_columns(
                min_period=ends["shortest"],
                avg_period=length / counts,
                max_period=ends["longest"],
                lability=ends["lability"],
            )
            found = found.take(limits.met_by(found.columns, length, counts))
            yield from self._with_starts(found, times_of)

    def count_stable_events(
        self, items: Array, ranks: Array, times: Array, item_count: int
    ) -> Array:
        """Return upper bounds on the support of a passing pattern, with shape (2, `item_count`).

        Event `e` has item `items[e]` and time `times[ranks[e]]`, where `times` ascend. A pattern's
        starts are among the times of each item in its first itemset, and leaving times out never
        lowers the lability. So row 0 counts an item's events before it first turns labile. The
        greatest lability is the same in reverse, so row 1 does likewise for the last itemset.
        """
        stability = self.limits.stability
        first, last, times = map(stability.rounded, (self.first, self.last, times))

        def count_events(ranks: Array, times: Array, first: int, last: int) -> Array:
            indptr, item_times = distinct_lists(items, ranks, times, item_count)
            periods = measure_lists(indptr, item_times, first, last, stability._replace(day=0))
            is_labile, cutoffs = (
                periods["stable_for"] < np.diff(indptr),
                np.full(item_count, FOREVER),
            )
            cutoffs[is_labile] = item_times[(indptr[:-1] + periods["stable_for"])[is_labile]]
            return np.bincount(items[times[ranks] < cutoffs[items]], minlength=item_count)

        return np.array(
            [
                count_events(ranks, times, first, last),
                count_events(len(times) - 1 - ranks, -times[::-1], -last, -first),
            ]
        )

    def _with_starts(self, batch: Batch, times_of: TimesOf) -> Iterator[Batch]:
        yield batch.take(slice(0))  # a chance to stop the run
        stability = self.limits.stability
        for rows, indptr, times in times_of(batch, True):
            starts = measure_lists(indptr, times, self.first, times[indptr[1:] - 1], stability)
            found = batch.take(rows)
            found = found.with_columns(
                max_period=np.maximum(found.columns["max_period"], starts["longest"]),
                lability=np.maximum(found.columns["lability"], starts["lability"]),
            )
            yield found.take(starts["lability"] <= stability.max_lability).packed()


class CalendarCheck(CalendarLimits):
    """A search's `refine`: it measures each row's periods, and keeps the rows that pass."""

    def __init__(self, data: Sequences, time_limits: TimeLimits, limits: PeriodLimits) -> None:
        super().__init__(limits, *log_span(data))
        self._items = make_token(np.arange(len(data.item_names), dtype=np.int32), data.top_scope)
        self._forwards = index_events(data, self._items, time_limits)
        self._backwards = index_events(mirrored_data(data), self._items, time_limits)
        step_times = data.event_times()[data.scopes > 0].clip(self.first, self.last)
        self._times, self._ranks = np.unique(step_times, return_inverse=True)

    def __call__(self, batch: Batch) -> Iterator[Batch]:
        return self.judged(batch, self._times_of)

    def count_item_events(self, data: Sequences) -> Array:
        """`count_stable_events` for the whole log."""
        ranks = self._ranks[self._forwards.steps]
        return self.count_stable_events(data.items, ranks, self._times, len(data.item_names))

    def list_item_times(self, data: Sequences, item_mask: Array, origin: int) -> ItemTimes:
        """The marked items' events by distance from `origin`, the log's first or last time."""
        stability, events = self.limits.stability, np.flatnonzero(item_mask[data.items])
        items, times = data.items[events], self._times[self._ranks[self._forwards.steps[events]]]
        offsets = np.abs(stability.rounded(times) - stability.rounded(origin))
        order = np.lexsort((offsets, items))
        return ItemTimes(
            np.append(0, np.cumsum(np.bincount(items, minlength=len(item_mask)))),
            self._forwards.sequences[events[order]].astype(np.int32),
            offsets[order],
            stability.max_period,
            stability.max_lability,
        )

    def _times_of(self, batch: Batch, starts: bool) -> Iterator[tuple[Array, Array, Array]]:
        patterns, index, ranks = batch.patterns, self._forwards, self._ranks
        if starts:
            patterns, index, ranks = mirrored_patterns(patterns), self._backwards, ranks[::-1]
        for ends in find_ends(index, patterns, by_step=True) if len(patterns) else ():
            count = len(ends.rows)
            owners = np.repeat(np.arange(count), ends.counts)
            yield ends.rows, *distinct_lists(owners, ranks[ends.values], self._times, count)


def distinct_lists(owners: Array, ranks: Array, values: Array, count: int) -> tuple[Array, Array]:
    """For each of `count` owners, the distinct `values` at its `ranks`, in order, as lists."""
    keys = owners.astype(np.int64, copy=False) << 32 | ranks
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return np.searchsorted(keys, np.arange(count + 1) << 32), values[keys & 0xFFFFFFFF]
