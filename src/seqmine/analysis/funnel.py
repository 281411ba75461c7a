"""How far each sequence got through a pattern, and why it got no further."""

from typing import NamedTuple

import numpy as np

from seqmine.core.clock import TimeLimits
from seqmine.core.compiled import Array
from seqmine.core.divided import per_sequence
from seqmine.core.pattern_list import PatternList
from seqmine.core.store import Sequences
from seqmine.core.tokens import make_token, token_scope
from seqmine.search.gaps import windows_of
from seqmine.search.matching.holders import match_ends

# How the next step came, where it did not count. Of several, a sequence gets the first.
MISSES = ("late", "early", "same time", "never")
_LATE, _EARLY, _SAME_TIME, NEVER = range(len(MISSES))


class Progress(NamedTuple):
    """One element for each sequence. All but `reached` are for those that stopped part way."""

    reached: Array  # how many of the pattern's steps
    misses: Array  # a position in MISSES
    times: Array  # of the step that it reached
    waits: Array  # from then until the next step came


def itemsets_of(pattern: PatternList, scope: int) -> PatternList:
    """Each step as a pattern of its own, which opens with this scope."""
    tokens, starts = make_token(pattern.items, 0), np.flatnonzero(token_scope(pattern.tokens))
    tokens[starts] = make_token(pattern.items[starts], scope)
    return PatternList(tokens, starts, np.diff(starts, append=len(tokens)).astype(np.int32))


@per_sequence
def progress_of(data: Sequences, pattern: PatternList, limits: TimeLimits) -> Progress:
    itemsets = itemsets_of(pattern, data.top_scope)
    starts, items = itemsets.starts, np.split(pattern.items, itemsets.starts[1:])
    prefixes = PatternList(pattern.tokens, 0 * starts, (starts + itemsets.lengths).astype(np.int32))
    ends, places = _ends(data, prefixes, limits), _ends(data, itemsets, TimeLimits())
    # These have an element for each step of the log.
    events, windows = np.flatnonzero(data.scopes), windows_of(data, limits)
    sequences = np.searchsorted(data.offsets, events, "right") - 1
    scopes, times = data.scopes[events], data.event_times()[events]
    progress = Progress(*np.zeros((len(Progress._fields), len(data)), np.int64))
    for own in ends:
        progress.reached[sequences[own]] += 1
    for step, scope in enumerate(token_scope(pattern.tokens[starts[1:]]), 1):
        stuck = ends[step - 1][progress.reached[sequences[ends[step - 1]]] == step]
        misses, waits = np.full(len(stuck), NEVER), np.zeros(len(stuck), np.int64)
        if scope == 1 and not np.isin(items[step], items[step - 1]).any():
            misses[np.isin(stuck, places[step])] = _SAME_TIME
        # With levels, the next step lies in a later group of its own level, and the same one above.
        own_level, above = np.cumsum(scopes >= scope), np.cumsum(scopes > scope) + sequences
        later, end = (np.searchsorted(one, one[stuck], "right") for one in (own_level, above))
        allowed = np.maximum(later, windows.first[stuck]) if windows.limited else later
        for miss, since in ((_EARLY, later), (_LATE, allowed)):
            following = np.append(places[step], len(events))[np.searchsorted(places[step], since)]
            came = following < end
            misses[came], waits[came] = miss, times[following[came]] - times[stuck[came]]
        # A sequence that got this far several times is judged by its nearest miss.
        order = np.lexsort((waits, misses, sequences[stuck]))
        stopped, firsts = np.unique(sequences[stuck[order]], return_index=True)
        for column, values in zip(progress[1:], (misses, times[stuck], waits), strict=True):
            column[stopped] = values[order[firsts]]
    return progress


def _ends(data: Sequences, patterns: PatternList, limits: TimeLimits) -> list[Array]:
    """For each pattern, the steps of the log at which a match of it ends."""
    bounds, steps = match_ends(data, patterns, limits)
    return np.split(steps, bounds[1:-1])
