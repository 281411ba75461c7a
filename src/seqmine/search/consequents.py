"""How common a rule's consequent is on its own, which is what lift compares with."""

import numpy as np

from seqmine.core.clock import TimeLimits
from seqmine.core.compiled import Array
from seqmine.core.divided import summed
from seqmine.core.pattern_list import PatternList
from seqmine.core.store import Sequences, events_by_item
from seqmine.core.tokens import make_token, token_scope
from seqmine.search.gaps import windows_of
from seqmine.search.matching.holders import match_ends, match_patterns

# The matcher lists every match, so it gets only so many itemsets at a time.
_MATCHES_AT_ONCE = 20_000_000


@summed
def consequent_counts(data: Sequences, itemsets: PatternList, limits: TimeLimits) -> Array:
    """The sequences that hold each itemset anywhere.

    Under a largest gap or a span, it is the steps that the itemset follows within the limits, at
    the scope of its first token.
    """
    itemsets = itemsets.packed()
    items, scopes = itemsets.items[itemsets.starts], token_scope(itemsets.tokens[itemsets.starts])
    itemsets.tokens[itemsets.starts] = make_token(items, data.top_scope)
    events = events_by_item(data)
    most = np.cumsum(np.minimum.reduceat(events[itemsets.items], itemsets.starts))
    parts = make_token(most // _MATCHES_AT_ONCE, scopes)
    counts = np.zeros(len(itemsets), np.int64)
    for part in np.unique(parts):
        rows, scope = np.flatnonzero(parts == part), token_scope(part)
        if limits.has_maximum:
            bounds, steps = match_ends(data, itemsets.take(rows), TimeLimits())
            counts[rows] = _covered(bounds, *(end[steps] for end in _before(data, limits, scope)))
        else:
            counts[rows] = np.diff(match_patterns(data, itemsets.take(rows), TimeLimits())[0])
    return counts


def _before(data: Sequences, limits: TimeLimits, scope: int) -> tuple[Array, Array]:
    """For each step, the range of the steps that it may follow at this scope."""
    windows, scopes = windows_of(data, limits), data.scopes[data.scopes > 0]
    steps = np.arange(len(scopes), dtype=np.int32)
    outer, inner = (np.maximum.accumulate(steps * (scopes > level)) for level in (scope, scope - 1))
    low = np.searchsorted(np.minimum(windows.last, windows.span_last), steps)
    high = np.searchsorted(windows.first, steps, "right")
    return np.maximum(low, outer), np.minimum(high, inner)


def _covered(bounds: Array, lows: Array, highs: Array) -> Array:
    """For each list of ranges, whose ends never fall, the size of their union."""
    passed = np.append(0, highs)
    passed[bounds] = 0
    sizes = np.maximum(highs - np.maximum(lows, passed[:-1]), 0)
    return np.diff(np.append(0, np.cumsum(sizes))[bounds])
