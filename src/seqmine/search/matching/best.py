"""The occurrence of one pattern that has the most utility, in each sequence that contains it.

A *match* is a row of events, one for each token. Going back from the last token, each event takes
the best of those that may follow it, which lie side by side. A span ties the last event to the
first, so under one that is repeated within the span of each first event that could still win.
"""

from typing import NamedTuple

import numpy as np

from seqmine.core import sorting
from seqmine.core.clock import FOREVER, TimeLimits
from seqmine.core.compiled import Array
from seqmine.core.pattern_list import PatternList
from seqmine.core.store import Sequences
from seqmine.core.tokens import token_item, token_scope
from seqmine.search.matching.index import EventIndex, index_events, tied_forms

_EVENTS_AT_ONCE = 2_000_000


class Occurrences(NamedTuple):
    """One row for each sequence that contains the pattern, in ascending order."""

    sequences: Array
    utilities: Array
    events: Array  # the event matched by each of the pattern's items


def best_occurrences(data: Sequences, pattern: PatternList, limits: TimeLimits) -> Occurrences:
    """The best occurrences of the one pattern in `pattern`. On a tie, the earliest events win."""
    tokens, utilities = pattern.packed().tokens, data.event_utilities()
    index = index_events(data, tokens, limits)
    if not limits.same_time:
        return _best_of_form(index, utilities, tokens)
    forms = tied_forms(tokens)
    matches = [_best_of_form(index, utilities, form).events[:, places] for form, places in forms]
    return _winners(index, utilities, np.vstack(matches))


def _best_of_form(index: EventIndex, utilities: Array, tokens: Array) -> Occurrences:
    everything = np.array([len(utilities)])
    matches = _best_matches(index, utilities, tokens, np.array([0]), everything, everything)
    if not index.windows.limited:
        return _winners(index, utilities, matches)
    stops = np.searchsorted(index.steps, index.windows.span_last[index.steps[matches[:, 0]]] + 1)
    too_long = matches[:, -1] >= stops
    best = _winners(index, utilities, matches[~too_long])
    starts, stops = matches[too_long, 0], stops[too_long]
    bounds = utilities[matches[too_long]].sum(axis=1)
    while len(starts):
        to_beat = np.full(len(index.offsets), -FOREVER)
        # An earlier start wins a tie.
        to_beat[best.sequences], earliest = best.utilities, np.zeros(len(to_beat), np.int64)
        earliest[best.sequences], owners = best.events[:, 0], index.sequences[starts]
        could_win = bounds + (starts < earliest[owners]) > to_beat[owners]
        starts, stops, bounds = starts[could_win], stops[could_win], bounds[could_win]
        cut = np.searchsorted(np.cumsum(stops - starts), _EVENTS_AT_ONCE) + 1
        within = _best_matches(
            index, utilities, tokens, starts[:cut], starts[:cut] + 1, stops[:cut]
        )
        best = _winners(index, utilities, np.vstack([best.events, within]))
        starts, stops, bounds = starts[cut:], stops[cut:], bounds[cut:]
    return best


def _winners(index: EventIndex, utilities: Array, matches: Array) -> Occurrences:
    worth, owners = utilities[matches].sum(axis=1), index.sequences[matches[:, 0]]
    most = np.full(len(index.offsets), -FOREVER)
    np.maximum.at(most, owners, worth)
    rows = np.flatnonzero(worth == most[owners])
    rows = rows[np.lexsort(matches[rows].T[::-1])]
    rows = rows[np.diff(owners[rows], prepend=-1) > 0]
    return Occurrences(owners[rows], worth[rows], matches[rows])


def _best_matches(
    index: EventIndex,
    utilities: Array,
    tokens: Array,
    lows: Array,
    start_highs: Array,
    highs: Array,
) -> Array:
    """For each range of events `low:high`, the best match in it from each start, ignoring spans."""
    chain: list[tuple[Array, Array]] = []  # by token: its events, and the one that follows each
    worth = ranges = following = np.zeros(0, np.int64)
    for place in reversed(range(len(tokens))):
        item = token_item(tokens[place])
        listed = index.events[index.item_starts[item] : index.item_starts[item + 1]]
        begins, ends = (
            np.searchsorted(listed, at) for at in (lows, highs if place else start_highs)
        )
        counts = ends - begins
        events = listed[sorting.ranges(begins, counts)]
        own_ranges, own_worth = np.repeat(np.arange(len(lows)) << 32, counts), utilities[events]
        if chain:
            scope = token_scope(tokens[place + 1])
            low, high = _followers(index, scope, events, own_ranges, chain[-1][0], ranges)
            goes_on = low < high
            following = _best_in(worth, low[goes_on], high[goes_on])
            events, own_ranges = events[goes_on], own_ranges[goes_on]
            own_worth = own_worth[goes_on] + worth[following]
        chain.append((events, following))
        worth, ranges = own_worth, own_ranges
    matches, rows = np.empty((len(worth), len(tokens)), np.int32), np.arange(len(worth))
    for place, (events, following) in enumerate(reversed(chain)):
        matches[:, place] = events[rows]
        rows = following[rows] if place + 1 < len(tokens) else rows
    return matches


def _followers(
    index: EventIndex, scope: int, events: Array, ranges: Array, later: Array, later_ranges: Array
) -> tuple[Array, Array]:
    """For each event, the run of `later` that may follow it at this scope, in the same range."""

    def past(values: Array, limits: Array) -> Array:
        return np.searchsorted(later_ranges | values[later], ranges | limits, "right")

    low, high = past(index.firsts[scope], events), past(index.firsts[scope + 1], events)
    if scope and index.windows.limited:
        steps = index.steps[events]
        low = np.maximum(low, past(index.steps, index.windows.first[steps] - 1))
        high = np.minimum(high, past(index.steps, index.windows.last[steps]))
    return low, high


def _best_in(values: Array, lows: Array, highs: Array) -> Array:
    """The first position of the largest value in each `low:high`, by runs that double in width."""

    def better(earlier: Array, later: Array) -> Array:
        return np.where(values[later] > values[earlier], later, earlier)

    found, best_in_run, width = lows.copy(), np.arange(len(values)), 1
    while len(wider := np.flatnonzero(highs - lows >= width)):
        found[wider] = better(best_in_run[lows[wider]], best_in_run[highs[wider] - width])
        best_in_run, width = better(best_in_run[:-width], best_in_run[width:]), 2 * width
    return found
