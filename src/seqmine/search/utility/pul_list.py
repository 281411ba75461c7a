"""The projected database: SPHUSPM's PUL-list, as flat records, and how a node's is built.

A pattern's projection has one *row* for each sequence that holds it. A row's *entries* are the
events after the pattern's first occurrence that can still matter. Its *anchors* are the places
where an occurrence ends. A child's *hits* list the rows in which it occurs, in order.

Under time limits or nesting, any occurrence may be the one that a later itemset can extend. A
*sweep* then moves through a row's steps with a list of open anchors. One stays open until it
expires, or another is at least as good from then on.
"""

from typing import NamedTuple

import numpy as np

from seqmine.core.clock import FOREVER, TimeLimits
from seqmine.core.compiled import Array, Record, inlined, signed, unsigned
from seqmine.core.compiled.intrinsics import copy, prefetch, short_loop
from seqmine.core.store import Sequences
from seqmine.search.constraints import item_of, scope_of
from seqmine.search.gaps import (
    Windows,
    first_after,
    last_after,
    last_in_span,
    step_numbers,
    windows_of,
)
from seqmine.search.tree import Projection, Tree, child_record, reserve

CHILD = child_record(
    ("utility", "i8"),
    ("bound", "i8"),  # the most that it, or any pattern that starts with it, can earn
    ("first_item", "u4"),  # its parent's live items, each once, as a range of entries
    ("end_item", "u4"),
)
# Fields of type _UTILITY take 32 bits where no sequence's utilities can add up to more.
_UTILITY = "utility"
ENTRY = {"utility": _UTILITY, "item": "u4", "step": "u4"}
ROW = {
    "remaining": _UTILITY,  # the sum of its entries' positive utilities
    "later": _UTILITY,  # the most that the items after a child's own can add
    "bound": _UTILITY,  # the pattern's PEU in this sequence
    **dict.fromkeys(("sequence", "begin", "end", "first_anchor", "end_anchor"), "u4"),
}
ANCHOR = {
    "utility": _UTILITY,
    "step": "i4",
    "deadline": "i4",  # the last step within its span
    "scope": "i4",  # while it is open: its scope to the current step, or _TOO_SOON
}
HIT = {
    "bound": _UTILITY,  # the child's PEU in this sequence
    "row": "u4",
    "begin": "u4",  # the row's entries after the child's first occurrence
    "end": "u4",
    "after_last": "u4",  # the entry after its last occurrence
}

# The step of the empty pattern's anchor, which every event may follow at the top scope.
_BEFORE_ALL = -1
_TOO_SOON, _EXPIRED, _NO_ROOM = -1, -2, -1
LOOK_AHEAD = 8


class Steps(NamedTuple):
    """How the itemsets lie in time and in nested groups."""

    windows: Windows
    groups: Array  # by step and level
    plain: bool  # no time limits and no nesting
    scopes: int  # how many there are


def steps_of(data: Sequences, limits: TimeLimits) -> Steps:
    windows, groups = windows_of(data, limits), np.empty((0, 0), np.int32)
    if data.levels:
        leaves_level = data.scopes[data.scopes > 0, None] > np.arange(1, data.top_scope)
        groups = np.cumsum(leaves_level, axis=0, dtype=np.int32)
    return Steps(windows, groups, not (windows.limited or data.levels), data.top_scope + 1)


def whole_database(data: Sequences, sequences: Array) -> Projection:
    """The chosen sequences as the empty pattern's parent, with room for its own rows in place."""
    utilities = data.event_utilities()
    gains = data.sums(np.maximum(utilities, 0))
    width = "i4" if np.all(2 * gains - data.sums(utilities) < 2**31) else "i8"

    def records(count: int, fields: dict[str, str]) -> Array:
        return np.zeros(
            count, [(n, width if kind == _UTILITY else kind) for n, kind in fields.items()]
        )

    rows, hits = records(len(sequences) + 1, ROW), records(len(sequences), HIT)
    rows["sequence"][:-1], hits["row"] = sequences, np.arange(len(sequences))
    hits["begin"] = hits["after_last"] = data.offsets[sequences]
    hits["end"], hits["bound"] = data.offsets[sequences + 1], gains[sequences]
    entries, anchors = records(len(utilities) + len(data.item_names) + 1, ENTRY), records(0, ANCHOR)
    events, unused = entries[: len(utilities)], np.empty(0, np.uint8)
    events["item"], events["step"], events["utility"] = data.items, step_numbers(data), utilities
    return Projection(np.empty(0, CHILD), entries, rows, anchors, hits, anchors, unused)


@inlined
def fetch_ahead(source: Projection, hits: Array, number: int) -> None:
    """A child's rows lie far apart in its parent's, so on large data each is a cache miss."""
    hit = hits[unsigned(min(number + LOOK_AHEAD, len(hits) - 1))]
    prefetch(source.rows[hit.row])
    for ahead in (0, 5, 10):
        prefetch(source.entries[unsigned(min(hit.begin + ahead, hit.end))])


@inlined
def _scope_to(step: int, anchor: Record, steps: Steps) -> int:
    """The scope at which `step` extends the anchor, if the time limits allow it."""
    if anchor.step == _BEFORE_ALL:
        return steps.scopes - 1
    if anchor.step == step:
        return 0
    if step > anchor.deadline or step > last_after(anchor.step, steps.windows):
        return _EXPIRED
    if step < first_after(anchor.step, steps.windows):
        return _TOO_SOON
    scope = 1
    for level in range(steps.scopes - 2):
        scope += steps.groups[step, level] != steps.groups[anchor.step, level]
    return scope


@inlined
def _is_as_good(anchor: Record, other: Record) -> bool:
    return bool(anchor.utility >= other.utility and anchor.deadline >= other.deadline)


@inlined
def sweep_to(
    step: int, anchors: Array, waiting: int, end: int, opened: Array, count: int, steps: Steps
) -> tuple[int, int]:
    """Open `anchors[waiting:end]` up to `step`, and give each open anchor its scope to it.

    Returns the new `waiting` and `count` of open anchors.
    """
    while waiting < end and anchors[waiting].step <= step:
        copy(opened[count], anchors[waiting])
        waiting += 1
        count += 1
    kept = 0
    for index in range(count):
        anchor = opened[unsigned(index)]
        anchor.scope = scope = _scope_to(step, anchor, steps)
        needed = scope != _EXPIRED
        # Anchors that share a scope now share it from here on, and the later lasts longer.
        while scope > 0 and kept and opened[kept - 1].scope == scope:
            earlier = opened[kept - 1]
            if not _is_as_good(anchor, earlier):
                lasts = last_after(earlier.step, steps.windows)
                outlasts = last_after(anchor.step, steps.windows) > lasts
                needed = outlasts or not _is_as_good(earlier, anchor)
                break
            kept -= 1
        copy(opened[unsigned(kept)], anchor)
        kept += needed
    return waiting, kept


@inlined
def _add_anchor(anchors: Array, first: int, end: int) -> int:
    """Add `anchors[end]` to those from `first`, which end at the same step. Returns the new end.

    Only those survive that no other matches in both utility and deadline.
    """
    new, kept = anchors[end], first
    for index in range(first, end):
        if _is_as_good(anchors[index], new):
            return end
    for index in range(first, end):
        if not _is_as_good(new, anchors[index]):
            copy(anchors[kept], anchors[index])
            kept += 1
    copy(anchors[kept], new)
    return kept + 1


@inlined
def _swept_anchors(
    source: Projection, hit: Record, node: Record, arena: Projection, top: int, steps: Steps
) -> int:
    """Write the node's anchors in the hit's row at `top`. Returns their end."""
    row, opened = source.rows[hit.row], arena.open_anchors
    waiting, end, count = signed(row.first_anchor), signed(row.end_anchor), 0
    for entry in source.entries[hit.begin - 1 : hit.after_last]:
        if entry.item != item_of(node):
            continue
        step, first = signed(entry.step), top
        waiting, count = sweep_to(step, source.anchors, waiting, end, opened, count, steps)
        if top + count >= len(arena.anchors):
            return _NO_ROOM
        own_deadline = last_in_span(step, steps.windows)
        for parent in opened[:count]:
            if parent.scope == scope_of(node):
                new = arena.anchors[top]
                new.step, new.utility = step, parent.utility + entry.utility
                new.deadline = parent.deadline if node.length > 1 else own_deadline
                top = _add_anchor(arena.anchors, first, top)
    return top


@inlined
def _plain_anchors(source: Projection, hit: Record, node: Record, anchors: Array, top: int) -> int:
    """The same with no time limits or nesting, where only the best earlier anchor counts."""
    row, parents, entries = source.rows[hit.row], source.anchors, source.entries
    item, same_step, waiting = item_of(node), scope_of(node) == 0, unsigned(row.first_anchor)
    best, own_best = parents[waiting].utility, -FOREVER
    for index in range(unsigned(hit.begin - 1), unsigned(hit.after_last)):
        short_loop()
        entry = entries[index]
        if entry.item != item:
            continue
        while waiting < row.end_anchor and parents[waiting].step < entry.step:
            best = max(best, parents[waiting].utility)
            waiting += unsigned(1)
        if same_step and (waiting == row.end_anchor or parents[waiting].step != entry.step):
            continue
        anchor = anchors[unsigned(top)]
        anchor.step = entry.step
        anchor.utility = entry.utility + (parents[waiting].utility if same_step else best)
        # One that is no better than an earlier one matters only to the rest of its own step.
        top += (anchor.utility > own_best) | (entries[index + unsigned(1)].step == entry.step)
        own_best = max(own_best, anchor.utility)
    return top


@inlined
def _end_of_usable(
    entries: Array, begin: int, end: int, anchors: Array, more_items: int, windows: Windows
) -> int:
    """The end of the `entries[begin:end]` that the anchors can get to with so many more items."""
    furthest, step = 0, signed(anchors[len(anchors) - 1].step)
    for anchor in anchors:
        furthest = max(furthest, anchor.deadline)
    if more_items < end - begin:
        for _ in range(more_items):
            step = windows.last[step]
        furthest = min(furthest, step)
    while begin < end:
        middle = (begin + end) >> 1
        begin, end = (middle + 1, end) if entries[middle].step <= furthest else (begin, middle)
    return end


@inlined
def _fill_row(
    arena: Projection, row: Record, entries: Array, begin: int, end: int, top: int, live: Array
) -> int:
    """Copy the live ones of `entries[begin:end]` into the row at `top`. Returns the new top."""
    row.begin, remaining = top, 0
    for index in range(unsigned(begin), unsigned(end)):
        short_loop()
        entry = entries[index]
        keep = live[entry.item] > 0
        remaining += max(entry.utility, 0) * keep
        copy(arena.entries[unsigned(top)], entry)
        top += keep
    row.end, row.remaining = top, remaining
    return top


@inlined
def _peu(arena: Projection, row: Record, last_item: int) -> int:
    """The best that an anchor's utility and all that follows it add up to."""
    remaining, passed = row.remaining, signed(row.begin)
    bound = max(0, arena.anchors[row.first_anchor].utility + remaining)
    for index in range(unsigned(row.first_anchor + 1), unsigned(row.end_anchor)):
        anchor = arena.anchors[index]
        reached = signed(anchor.step) << 32 | last_item
        while passed < row.end:
            entry = arena.entries[unsigned(passed)]
            if signed(entry.step) << 32 | entry.item > reached:
                break
            remaining -= max(entry.utility, 0)
            passed += 1
        bound = max(bound, anchor.utility + remaining)
    return bound


@inlined
def project(
    tree: Tree,
    source: Projection,
    arena: Projection,
    node: Record,
    live: Array,
    slack: int,
    more_items: int,
    steps: Steps,
) -> bool:
    """Build the node's rows, and note their ends in the next frame.

    False if room ran out, or as soon as the node's PEU has fallen by more than `slack`.
    """
    used, ends = tree.frames[node.length], tree.frames[node.length + 1]
    entries, rows, first = used.entries, used.rows, used.anchors
    hits = source.hits[node.first_hit : node.first_hit + node.support]
    for number, hit in enumerate(hits):
        fetch_ahead(source, hits, number)
        row, begin, end = arena.rows[unsigned(rows)], signed(hit.begin), signed(hit.end)
        if node.length == 0:  # all its rows share one anchor
            arena.anchors[0].step, arena.anchors[0].utility, first, top = _BEFORE_ALL, 0, 0, 1
        elif steps.plain:
            top = _plain_anchors(source, hit, node, arena.anchors, first)
        else:
            top = _swept_anchors(source, hit, node, arena, first, steps)
            if top == _NO_ROOM:
                return reserve(tree, arena, node, 0, 0, 0, len(arena.anchors), 0)
            if len(steps.windows.last):
                anchors = arena.anchors[first:top]
                end = _end_of_usable(source.entries, begin, end, anchors, more_items, steps.windows)
        row.sequence, row.first_anchor, row.end_anchor = source.rows[hit.row].sequence, first, top
        entries = _fill_row(arena, row, source.entries, begin, end, entries, live)
        row.later, row.bound = row.remaining, min(hit.bound, _peu(arena, row, item_of(node)))
        kept = row.end > row.begin
        rows, first, slack = (
            rows + kept,
            top if kept else first,
            slack - hit.bound + row.bound * kept,
        )
        if slack < 0:
            tree.counters.PEU += 1
            return False
    ends.entries, ends.rows, ends.anchors = entries, rows, max(first, 1)
    return True


@inlined
def compact(tree: Tree, arena: Projection, node: Record, live: Array) -> None:
    """Drop the entries whose items have died since the node's rows were built."""
    used, ends = tree.frames[node.length], tree.frames[node.length + 1]
    entries, rows = used.entries, used.rows
    for old in arena.rows[used.rows : ends.rows]:
        row, begin, end = arena.rows[unsigned(rows)], signed(old.begin), signed(old.end)
        copy(row, old)
        entries = _fill_row(arena, row, arena.entries, begin, end, entries, live)
        row.bound = min(row.bound, _peu(arena, row, item_of(node)))
        rows += row.end > row.begin
    ends.entries, ends.rows = entries, rows
