"""Counting a result's rows in bins of time."""

import numpy as np

from seqmine.core.clock import SECONDS_PER_DAY
from seqmine.core.compiled import Array
from seqmine.core.span import log_span
from seqmine.results.patterns import Patterns

BINS = 30
# With fewer sequences in a bin, its share would be mostly noise.
_SEQUENCES_PER_BIN = 20
# A bin is a whole number of the largest of these that fits, in seconds, with NumPy's unit for it.
_ROUND_WIDTHS = ((SECONDS_PER_DAY, "D"), (3600, "m"), (60, "m"), (1, "s"))


def counts_over_time(found: Patterns) -> tuple[Array, list[str]]:
    """Each pattern's sequences by bin, then the active ones, and the bins' names."""
    return _by_date(found) if found.data.clock.kind == "date" else _by_order(found)


def _by_date(best: Patterns) -> tuple[Array, list[str]]:
    data, (first, last) = best.data, log_span(best.data)
    second = data.clock.ticks_per_unit
    # A log with one time a day must not get empty bins between its days.
    least = max((last - first) // second // BINS, 1)
    seconds, unit = next(width for width in _ROUND_WIDTHS if width[0] <= least * 4)
    round_width = seconds * second
    first -= first % round_width
    width = ((last - first) // (BINS * round_width) + 1) * round_width
    edges = np.arange(first, last + width + 1, width)
    starts = edges[:-1].astype("datetime64[us]").astype(f"datetime64[{unit}]")
    names = [name.replace("T", " ") for name in np.datetime_as_string(starts).tolist()]
    return best.matching.completions(best, edges), names


def _by_order(best: Patterns) -> tuple[Array, list[str]]:
    total = len(best.data)
    count = min(BINS, max(total // _SEQUENCES_PER_BIN, 10), total)
    bins = np.arange(total) * count // total
    rows, sequences = best.matching.holders(best, best.data)
    counts = np.zeros((len(best) + 1, count), np.int64)
    np.add.at(counts, (rows, bins[sequences]), 1)
    np.add.at(counts[-1], bins[best.data.lengths > 0], 1)
    return counts, [f"{first + 1:,}" for first in np.searchsorted(bins, np.arange(count))]
