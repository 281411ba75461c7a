"""Periods by the calendar, from the times that every partition lists."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from seqmine.core.clock import TimeLimits
from seqmine.core.compiled import Array
from seqmine.core.divided import combined
from seqmine.core.partitioned import Partitioned
from seqmine.core.pattern_list import PatternList
from seqmine.core.span import log_span
from seqmine.core.store import Sequences, events_by_item
from seqmine.search.matching.holders import match_ends, match_starts
from seqmine.search.periods import PeriodLimits
from seqmine.search.running.protocol import Batch
from seqmine.search.utility.calendar_periods import CalendarLimits, distinct_lists

_EVENT_BYTES = 64


class GatheredCalendar(CalendarLimits):
    """As `CalendarCheck`. A listed time is doubled, and odd if a match starts there."""

    def __init__(self, data: Sequences, time_limits: TimeLimits, limits: PeriodLimits) -> None:
        super().__init__(limits, *log_span(data))
        self.lister = partial(_happenings, time_limits)

    def __call__(self, batch: Batch) -> Iterator[Batch]:
        owners = np.repeat(np.arange(len(batch)), batch.columns["listed"])

        def times_of(rows: Batch, starts: bool) -> Iterator[tuple[Array, Array, Array]]:
            wanted = rows.columns["list"]
            chosen = np.isin(owners, wanted) & (batch.covers & 1 == starts)
            places = np.searchsorted(wanted, owners[chosen])
            times = (batch.covers[chosen] >> 1).clip(self.first, self.last)
            yield np.arange(len(rows)), *_distinct(places, times, len(rows))

        return self.judged(batch.with_columns(list=np.arange(len(batch))), times_of)

    def count_item_events(self, data: Sequences) -> Array:
        """`count_stable_events` for the whole log, for as many items at a time as fit in memory."""
        assert isinstance(data, Partitioned)
        blocks = np.cumsum(events_by_item(data)) * _EVENT_BYTES // data.shelf.memory
        counts = np.zeros((2, len(blocks)), np.int64)
        for block in np.unique(blocks):
            items, times = _item_times(data, blocks == block)
            times, ranks = np.unique(times.clip(self.first, self.last), return_inverse=True)
            counts += self.count_stable_events(items, ranks, times, len(blocks))
        return counts


@combined(lambda a, b: np.hstack([a, b]))
def _item_times(data: Sequences, wanted: Array) -> Array:
    events = wanted[data.items]
    return np.array([data.items[events], data.event_times()[events]])


def _happenings(
    limits: TimeLimits, patterns: PatternList, _: Array, part: Sequences
) -> tuple[Array, Array]:
    step_times = part.event_times()[part.scopes > 0]
    owners, times = [], []
    for is_start, match in enumerate((match_ends, match_starts)):
        indptr, steps = match(part, patterns, limits)
        owners.append(np.repeat(np.arange(len(patterns)), np.diff(indptr)))
        times.append(step_times[steps] * 2 + is_start)
    return _distinct(np.concatenate(owners), np.concatenate(times), len(patterns))


def _distinct(owners: Array, values: Array, count: int) -> tuple[Array, Array]:
    """The ascending, distinct values of each of `count` owners, as lists."""
    distinct, ranks = np.unique(values, return_inverse=True)
    return distinct_lists(owners, ranks, distinct, count)
