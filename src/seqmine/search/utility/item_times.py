"""MLPS for calendar periods: a bound on a pattern's support from the times of one of its items.

A pattern and its extensions start only at times of its first item, in the sequences that hold it.
Leaving times out never lowers the lability, so one that passes has all its starts before those
times turn labile. The same holds in reverse for the pattern's own ends and its last item.
"""

from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, Record, inlined
from seqmine.search.periods import next_lability
from seqmine.search.tree import Projection

# The states of a sequence in `has_stable_support`.
ABSENT, _SUPPORTING, _COUNTED = 0, 1, 2


class ItemTimes(NamedTuple):
    """Item `i` has the events `indptr[i]:indptr[i + 1]`, by ascending offset. Empty if unused."""

    indptr: Array = np.empty(0, np.int64)
    sequences: Array = np.empty(0, np.int32)
    offsets: Array = np.empty(0, np.int64)  # ticks after the log's first time, or before its last
    max_period: int = 0
    max_lability: int = 0


@inlined
def has_stable_support(
    times: ItemTimes, item: int, child: Record, source: Projection, states: Array, min_support: int
) -> bool:
    """Whether `min_support` of `child`'s sequences have `item` before its times there turn labile.

    `states` is scratch space by sequence, and is `ABSENT` before and after.
    """
    hits = source.hits[child.first_hit : child.first_hit + child.support]
    for hit in hits:
        states[source.rows[hit.row].sequence] = _SUPPORTING
    previous_offset = lability = support = 0
    for event in range(times.indptr[item], times.indptr[item + 1]):
        sequence, offset = times.sequences[event], times.offsets[event]
        if offset > previous_offset:
            new_lability = next_lability(lability, offset - previous_offset, times.max_period)
            if new_lability > times.max_lability or support >= min_support:
                break
            if states[sequence] != ABSENT:
                previous_offset, lability = offset, new_lability
        if states[sequence] == _SUPPORTING:
            states[sequence], support = _COUNTED, support + 1
    for hit in hits:
        states[source.rows[hit.row].sequence] = ABSENT
    return support >= min_support
