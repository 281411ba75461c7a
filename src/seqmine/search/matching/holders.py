"""Which sequences hold each of many given patterns, and at which steps matches start and end.

The answers are lists in the form `values[indptr[p]:indptr[p + 1]]`, ascending for each pattern `p`.

A pattern's matches come from joining its prefix's with the events of its last item. Patterns are
visited in dictionary order, so those that share a prefix share that work.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from seqmine.core.clock import TimeLimits
from seqmine.core.compiled import Array, inlined, kernel
from seqmine.core.pattern_list import PatternList
from seqmine.core.progress import report
from seqmine.core.sorting import first_from
from seqmine.core.store import Sequences, count_steps
from seqmine.core.tokens import make_token, token_item, token_scope
from seqmine.search.gaps import first_after, last_after, last_in_span
from seqmine.search.matching.index import EventIndex, index_events, tied_forms

# The kernel returns after about this many events, so that Python can notice Ctrl-C.
WORK_PER_CALL = 5_000_000


def match_patterns(
    data: Sequences, patterns: PatternList, limits: TimeLimits
) -> tuple[Array, Array]:
    """The sequences that hold each pattern."""
    return _lists(data, patterns, limits, by_step=False)


def match_ends(data: Sequences, patterns: PatternList, limits: TimeLimits) -> tuple[Array, Array]:
    """The steps at which a match ends, numbered through the whole store."""
    return _lists(data, patterns, limits, by_step=True)


def match_starts(data: Sequences, patterns: PatternList, limits: TimeLimits) -> tuple[Array, Array]:
    """The steps at which a match starts: the pattern's *occurrences*."""
    if limits.same_time:
        return _over_tied_forms(match_starts, data, patterns, limits)
    mirrored = mirrored_patterns(patterns).take(slice(None, None, -1))
    indptr, steps = match_ends(mirrored_data(data), mirrored, limits)
    return len(steps) - indptr[::-1], np.int32(count_steps(data) - 1) - steps[::-1]


def count_sequences(data: Sequences, patterns: PatternList, limits: TimeLimits) -> Array:
    """How many sequences `match_patterns` lists for each pattern, without holding them."""
    counts = np.zeros(len(patterns), np.int64)
    for ends in find_ends(index_events(data, patterns.tokens, limits), patterns, by_step=False):
        report(0)
        counts[ends.rows] = ends.counts
    return counts


def count_occurrences(data: Sequences, patterns: PatternList, limits: TimeLimits) -> Array:
    """How many steps `match_starts` lists for each pattern, without holding them."""
    if limits.same_time:
        return np.diff(match_starts(data, patterns, limits)[0])
    counts, patterns = np.zeros(len(patterns), np.int64), mirrored_patterns(patterns)
    index = index_events(mirrored_data(data), patterns.tokens, limits)
    for ends in find_ends(index, patterns, by_step=True):
        counts[ends.rows] = ends.counts
    return counts


def mirrored_data(data: Sequences) -> Sequences:
    """The events backwards, so that matches end where they started. Only for matching."""
    return Sequences(
        offsets=len(data.items) - data.offsets[::-1],
        items=data.items[::-1],
        scopes=np.roll(data.scopes[::-1], 1),
        item_names=data.item_names,
        times=None if data.times is None else -data.times[::-1],
        levels=data.levels,
    )


def mirrored_patterns(patterns: PatternList) -> PatternList:
    packed = patterns.packed()
    tokens = make_token(packed.items[::-1], np.roll(token_scope(packed.tokens)[::-1], 1))
    return replace(packed, tokens=tokens, starts=len(tokens) - packed.starts - packed.lengths)


def _lists(
    data: Sequences, patterns: PatternList, limits: TimeLimits, by_step: bool
) -> tuple[Array, Array]:
    if not len(patterns):
        return np.zeros(1, np.int64), np.zeros(0, np.int32)
    if limits.same_time:
        return _over_tied_forms(partial(_lists, by_step=by_step), data, patterns, limits)
    patterns = patterns.packed()
    parts = find_ends(index_events(data, patterns.tokens, limits), patterns, by_step)
    rows, counts, values = map(np.concatenate, zip(*parts, strict=True))
    # The lists are laid out as patterns are, so the same code puts them back in order.
    lists = PatternList.from_packed(values, counts).take(np.argsort(rows)).packed()
    return np.append(lists.starts, len(values)), lists.tokens


def _over_tied_forms(
    find: Callable[..., tuple[Array, Array]],
    data: Sequences,
    patterns: PatternList,
    limits: TimeLimits,
) -> tuple[Array, Array]:
    given = (patterns.take(slice(row, row + 1)).packed().tokens for row in range(len(patterns)))
    forms = [(row, form) for row, tokens in enumerate(given) for form, _ in tied_forms(tokens)]
    owners = np.array([row for row, _ in forms], np.int64)
    tokens = np.concatenate([patterns.tokens[:0], *(form for _, form in forms)])
    listed = PatternList.from_packed(tokens, patterns.lengths[owners])
    indptr, values = find(data, listed, limits._replace(same_time=False))
    rows, values = np.divmod(np.unique(np.repeat(owners, np.diff(indptr)) << 32 | values), 1 << 32)
    return np.searchsorted(rows, np.arange(len(patterns) + 1)), values.astype(np.int32)


class Ends(NamedTuple):
    """For some of the patterns, the distinct sequences or steps in which a match ends."""

    rows: Array
    counts: Array
    values: Array  # back to back


class _Prefixes(NamedTuple):
    """The matches of the current pattern's first `d + 1` tokens are at `tops[d]:tops[d + 1]`."""

    tokens: Array
    tops: Array
    # The ascending events at which one ends, and the last step that its best start allows.
    ends: Array
    deadlines: Array


class _Queries(NamedTuple):
    """The patterns in visiting order, and room for what one call finds."""

    tokens: Array
    starts: Array
    lengths: Array
    by_step: bool
    counts: Array
    found: Array


def find_ends(index: EventIndex, patterns: PatternList, by_step: bool) -> Iterator[Ends]:
    order = _dictionary_order(patterns.packed())
    longest = int(patterns.lengths.max(initial=0))
    commonest = int(np.diff(index.item_starts).max(initial=0))
    prefixes = _Prefixes(
        np.zeros(longest, np.int32),
        np.zeros(longest + 1, np.int64),
        *np.empty((2, 2 * commonest + 1), np.int32),
    )
    counts, found = np.zeros(len(order), np.int32), np.empty(commonest + WORK_PER_CALL, np.int32)
    starts, lengths = patterns.starts[order], patterns.lengths[order]
    queries = _Queries(patterns.tokens, starts, lengths, by_step, counts, found)
    done = depth = 0
    while (first := done) < len(order):
        done, depth, written, full = _match(index, queries, prefixes, done, depth, WORK_PER_CALL)
        yield Ends(order[first:done], counts[first:done], found[:written].copy())
        if full:
            ends, deadlines = np.tile(prefixes.ends, 2), np.tile(prefixes.deadlines, 2)
            prefixes = prefixes._replace(ends=ends, deadlines=deadlines)


def _dictionary_order(patterns: PatternList) -> Array:
    owners = pl.Series(np.repeat(np.arange(len(patterns), dtype=np.int32), patterns.lengths))
    tokens = pl.DataFrame({"owner": owners.set_sorted(), "token": patterns.tokens})
    lists = tokens.group_by("owner", maintain_order=True).agg("token")
    return lists["token"].arg_sort().to_numpy()


@kernel
def _match(
    index: EventIndex, queries: _Queries, prefixes: _Prefixes, pattern: int, depth: int, budget: int
) -> tuple[int, int, int, bool]:
    """Go on from `pattern`, with `depth` tokens held in `prefixes`.

    Returns where to resume, how many values it wrote, and whether `prefixes` needs more room.
    """
    written = work = 0
    while pattern < len(queries.lengths) and work < budget:
        first, length = queries.starts[pattern], queries.lengths[pattern]
        shared = 0
        while shared < min(depth, length) and (
            prefixes.tokens[shared] == queries.tokens[first + shared]
        ):
            shared += 1
        depth = shared
        # Unless a longer pattern follows, one match in each sequence may be enough.
        is_leaf = queries.lengths[min(pattern + 1, len(queries.lengths) - 1)] <= length
        while depth < length:
            token = queries.tokens[first + depth]
            item = token_item(token)
            low, high = index.item_starts[item], index.item_starts[item + 1]
            full = prefixes.tops[depth] + high - low > len(prefixes.ends)
            if full or work >= budget:
                return pattern, depth, written, full
            prefixes.tokens[depth] = token
            once = is_leaf and depth == length - 1 and not queries.by_step
            work += 1 + _extend(index, prefixes, depth, token_scope(token), low, high, once)
            depth += 1
        places = index.steps if queries.by_step else index.sequences
        count = _write_distinct(places, prefixes, depth, queries.found, written)
        queries.counts[pattern] = count
        written += count
        work += length + count
        pattern += 1
        depth -= is_leaf
    return pattern, depth, written, False


@inlined
def _extend(
    index: EventIndex, prefixes: _Prefixes, depth: int, scope: int, low: int, high: int, once: bool
) -> int:
    """Add the matches that end at one of `index.events[low:high]`. Returns the work done."""
    ends, top, steps, windows = prefixes.ends, prefixes.tops[depth], index.steps, index.windows
    oldest, stop = prefixes.tops[max(depth - 1, 0)], top
    newest, work = oldest, 0
    while low < high:
        event = index.events[low]
        step = steps[event]
        low += 1
        work += 1
        if depth:
            oldest = first_from(ends, oldest, stop, index.firsts[scope + 1, event])
            if oldest == stop:
                break
            if ends[oldest] >= event:
                low = first_from(index.events, low, high, ends[oldest] + 1)
                continue
            newest = max(newest, oldest)
            while newest < stop and ends[newest] < index.firsts[scope, event]:
                if scope and step < first_after(steps[ends[newest]], windows):
                    break
                newest += 1
            # Of the matches that it may follow, the newest has the least gap and the latest start.
            if newest == oldest or step > last_after(steps[ends[newest - 1]], windows):
                continue
        deadline = prefixes.deadlines[newest - 1] if depth else last_in_span(step, windows)
        if step <= deadline:
            ends[top], prefixes.deadlines[top] = event, deadline
            top += 1
            if once:
                low = first_from(index.events, low, high, index.offsets[index.sequences[event] + 1])
    prefixes.tops[depth + 1] = top
    return work


@inlined
def _write_distinct(places: Array, prefixes: _Prefixes, depth: int, found: Array, at: int) -> int:
    count, previous = 0, -1
    for match in range(prefixes.tops[depth - 1], prefixes.tops[depth]):
        place = places[prefixes.ends[match]]
        if place != previous:
            found[at + count] = previous = place
            count += 1
    return count
