"""When a log begins and ends, leaving aside outliers such as a mistyped year or a date in 9999."""

from typing import NamedTuple

import numpy as np
import polars as pl

from seqmine.core.clock import FOREVER
from seqmine.core.compiled import Array
from seqmine.core.divided import combined, summed
from seqmine.core.messages import counted
from seqmine.core.store import Sequences

# The most distinct times at each end of a log that can be outliers.
_MAX_TAIL_SIZE = 100_000
# With fewer distinct times, one that many events share is data and not a placeholder.
_MIN_TIMES_FOR_PLACEHOLDER = 10


class Span(NamedTuple):
    first: int
    last: int


def find_inlier_span(times: Array, counts: Array, total: int) -> Span:
    """Return the first and last of the distinct, ascending `times` that are not outliers.

    Outliers are a few events that lie further from the rest than the rest's whole span. At each
    end, "a few" is 1% of the `total` events, or 5 if that is at most 10%, plus any number that
    share one placeholder time. `counts` holds the number of events at each time.
    """
    max_outliers = max(total // 100, min(5, total // 10))

    def count_candidates(tail_counts: Array) -> int:
        cumulative_counts = np.cumsum(tail_counts)
        if len(times) >= _MIN_TIMES_FOR_PLACEHOLDER:
            cumulative_counts -= np.maximum.accumulate(tail_counts) - 1
        return int(np.count_nonzero(cumulative_counts <= max_outliers))

    tail_size = min(_MAX_TAIL_SIZE - 1, len(times) - 1)
    low = count_candidates(counts[:tail_size])
    high = len(times) - 1 - count_candidates(counts[::-1][:tail_size])
    span = Span(int(times[min(low, high)]), int(times[max(low, high)]))
    while True:
        length = span.last - span.first
        inliers = times[(times >= span.first - length) & (times <= span.last + length)]
        previous_span, span = span, Span(int(inliers[0]), int(inliers[-1]))
        if span == previous_span:
            return span


def log_span(data: Sequences) -> Span:
    """The log's first and last time, without the outliers of `find_inlier_span`."""
    if data.clock.kind == "position" or not data.event_count:
        return _find_full_span(data)
    times, counts = _count_tail_times(data)
    span = find_inlier_span(times, counts, data.event_count)
    # A log also begins with purchases that were returned, and are in no count of events.
    first = _find_first_start(data, 2 * span.first - span.last)
    return Span(min(span.first, first), span.last)


def notes_on_strays(data: Sequences) -> list[str]:
    span = log_span(data)
    if not (outlier_count := _count_events_outside(data, span)):
        return []
    first, last = data.clock.as_written(pl.Series(span)).dt.date()
    return [
        f"The log is taken to run from {first} to {last}, leaving aside the dates of "
        f"{counted(outlier_count, 'event')} far from the rest."
    ]


@combined(lambda a, b: Span(min(a.first, b.first), max(a.last, b.last)))
def _find_full_span(data: Sequences) -> Span:
    times = data.event_times()
    return Span(int(times.min(initial=FOREVER)), int(times.max(initial=-FOREVER)))


@combined(min)
def _find_first_start(data: Sequences, min_time: int) -> int:
    starts = data.first_times()
    return int(starts[starts >= min_time].min(initial=FOREVER))


@summed
def _count_events_outside(data: Sequences, span: Span) -> int:
    times = data.event_times()
    return int(np.count_nonzero((times < span.first) | (times > span.last)))


def _keep_tails(times: Array, counts: Array) -> Array:
    interior = slice(_MAX_TAIL_SIZE, max(len(times) - _MAX_TAIL_SIZE, 0))
    return np.array([np.delete(times, interior), np.delete(counts, interior)], np.int64)


def _merge_tails(left: Array, right: Array) -> Array:
    all_times, counts = np.hstack([left, right])
    times, indexes = np.unique(all_times, return_inverse=True)
    return _keep_tails(times, np.bincount(indexes, counts))


@combined(_merge_tails)
def _count_tail_times(data: Sequences) -> Array:
    """Return two rows: the earliest and latest distinct times, and the event count of each."""
    return _keep_tails(*np.unique(data.event_times(), return_counts=True))
