"""The support search for any data: PrefixMDSpan, with gaps, spans and occurrences.

A pattern's *anchors* are the steps at which its matches end. A *row* has those of one sequence or,
when occurrences are counted, those of one start. A child's *hits* are the rows that it extends.
No event is copied: children are counted from the `StepIndex`, by item and scope.
"""

from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, Record, inlined, kernel, signed, unsigned
from seqmine.core.compiled.intrinsics import WORD_BITS, copy, prefetch, short_loop
from seqmine.core.sorting import first_from, ranges
from seqmine.search.constraints import can_be_completed, is_allowed, item_of, scope_of
from seqmine.search.floor import Floor
from seqmine.search.gaps import NO_LIMIT, last_in_span
from seqmine.search.support.backscan import ScanSpace, is_redundant, is_worth_testing
from seqmine.search.support.children import (
    CHILD,
    SupportSettings,
    cover_size,
    needed_support,
    push_child,
    report,
    useful_weight,
)
from seqmine.search.support.counting import Tallies, first_anchor_suffices, scan_rows, window_scope
from seqmine.search.support.steps import StepIndex, fetch_step, steps_at
from seqmine.search.tree import (
    Output,
    Projection,
    Tree,
    finish_children,
    holder_of,
    keep_going,
    next_to_report,
    pop,
    reserve,
)

# `end` is the first step that its sequence or its span rules out.
ANCHOR = np.dtype([("step", "i4"), ("end", "i4")])
ROW = np.dtype([("sequence", "u4"), ("first_anchor", "u4"), ("end_anchor", "u4")])
_FETCHED = 64  # rows at a time
_FEW_STEPS = 16  # whose masks are quicker to read than an item's holders are to search


class AnchorSpace(NamedTuple):
    steps: StepIndex
    tallies: Tallies
    live_items: Array
    scan: ScanSpace | None


def root_anchors(index: StepIndex, sequences: Array, by_start: bool) -> Projection:
    """The empty pattern's rows: one for each of the sequences, or for each of their steps."""
    firsts, ends = index.sequence_starts[sequences], index.sequence_starts[sequences + 1]
    if by_start:
        sizes = ends - firsts
        firsts = ranges(firsts, sizes)
        sequences, ends = np.repeat(sequences, sizes), np.repeat(ends, sizes)
    anchors, unused = np.empty(len(firsts), ANCHOR), np.empty(0, np.uint8)
    anchors["step"], anchors["end"] = firsts, ends
    children, rows, hits = np.empty(0, CHILD), np.empty(0, ROW), sequences.astype(np.uint32)
    return Projection(children, unused, rows, anchors, hits, unused, unused)


@inlined
def _follow(
    parents: Array, scope: int, rank: int, at: int, anchors: Array, top: int, index: StepIndex
) -> tuple[int, int]:
    """Add an anchor for each step that holds the rank and extends a parent.

    `at` is where to look in `index.holders`. Returns the next row's, and the anchors' new end.
    """
    low, high = steps_at(scope, parents[0], index)
    holders, last, resume = index.holders, index.holder_starts[rank + 1], at
    # Where all that counts is a later step, a parent's first match stands for the rest.
    first_only = scope == index.top_scope == index.widest == 1 and not index.has_max_gap
    for place in range(len(parents)):
        # A later parent's span lasts longer, so it takes over wherever it can.
        next_low, next_high = NO_LIMIT, 0
        if place + 1 < len(parents):
            next_low, next_high = steps_at(scope, parents[place + 1], index)
        high, end = min(high, next_low), parents[place].end
        if high - low <= _FEW_STEPS and rank < index.words * WORD_BITS:
            for step in range(low, high):
                short_loop()
                mask = index.masks[unsigned(step * index.words + rank // WORD_BITS)]
                anchor = anchors[unsigned(top)]
                anchor.step, anchor.end = step, end
                top += signed(mask >> np.uint64(rank % WORD_BITS) & np.uint64(1))
        else:
            at = first_from(holders, at, last, low)
            resume = at if place == 0 else resume
            while at < last and holders[at] < high:
                anchors[top].step, anchors[top].end = holders[at], end
                prefetch(index.masks[unsigned(holders[at] * index.words) :])
                at, top = at + 1, top + 1
                if first_only:
                    break
        low, high = next_low, next_high
    return resume, top


@inlined
def _open(
    tree: Tree,
    source: Projection,
    arena: Projection,
    node: Record,
    index: StepIndex,
    by_start: bool,
) -> bool:
    """Build the node's rows. False if room ran out."""
    used = tree.frames[node.length]
    scope = window_scope(scope_of(node), node.length - 1, by_start)
    first_only = first_anchor_suffices(scope, index, by_start)
    hits, rows = source.hits[node.first_hit :][: node.support], arena.rows[used.rows :]
    top, at = used.anchors, index.holder_starts[node.rank]
    for place in range(node.support):
        room = index.holder_starts[node.rank + 1] - at + 1
        short = top + room >= len(arena.anchors) or node.support >= len(rows)
        if short and not reserve(
            tree, arena, node, 0, 0, node.support, top - used.anchors + room, 0
        ):
            return False
        row, hit = rows[place], hits[place]
        for ahead in hits[place : place + _FETCHED * (place % _FETCHED == 0 and node.length > 0)]:
            fetch_step(source.anchors[source.rows[ahead].first_anchor].step, index)
        row.first_anchor = top
        if node.length == 0:
            copy(arena.anchors[top], source.anchors[place])
            row.sequence, top = hit, top + 1
        else:
            parent = source.rows[hit]
            end = parent.first_anchor + 1 if first_only else parent.end_anchor
            parents = source.anchors[parent.first_anchor : end]
            at, top = _follow(parents, scope, node.rank, at, arena.anchors, top, index)
            row.sequence = parent.sequence
        row.end_anchor = top
    if node.length == 1:
        for anchor in arena.anchors[used.anchors : top]:
            anchor.end = min(anchor.end, last_in_span(anchor.step, index.windows) + 1)
    tree.cursor.work += 20 * node.support + top - used.anchors
    return True


@inlined
def _keep_frequent(
    tree: Tree, node: Record, met: int, needed: int, space: AnchorSpace, settings: SupportSettings
) -> tuple[int, int, int]:
    """Keep the frequent children's slots. Returns the children met, those kept, and their hits."""
    tallies, constraints = space.tallies, settings.constraints
    candidates, live, hits = met, 0, 0
    for slot in tallies.slots[:met]:
        tally = tallies.by_slot[slot]
        count = signed(tally.count)
        tally.seen, tally.count, tally.next_hit = 0, 0, count
        if count < needed:
            continue
        scope, rank = divmod(signed(slot), tallies.ranks)
        item = space.steps.items[rank]
        kept = scope > 0 or item > item_of(node)
        candidates -= not kept
        for length in range(0 if constraints.no_repeats else node.length, node.length + 1):
            kept = kept and is_allowed(item, tree.path[length], constraints)
        tallies.slots[live], space.live_items[live] = slot, item
        live, hits = live + kept, hits + kept * count
    return candidates, live, hits


@inlined
def _rows_long_enough(
    rows: Array, anchors: Array, node: Record, slots: Array, space: AnchorSpace, min_length: int
) -> int:
    """How many rows have room for a pattern of the least length, below the node."""
    if node.length + 1 >= min_length:
        return len(rows)
    length, count = signed(node.length), 0
    for slot in slots:
        length += slot < space.tallies.ranks  # it may join the last step
    for row in rows:
        steps = anchors[row.end_anchor - 1].end - anchors[row.first_anchor].step - (node.length > 0)
        count += length + steps * space.steps.widest >= min_length
    return count


@inlined
def _push_children(
    tree: Tree,
    arena: Projection,
    node: Record,
    slots: Array,
    narrows: bool,
    space: AnchorSpace,
    settings: SupportSettings,
    floor: Floor,
) -> None:
    """Stack the children, and make room for the hits of those that will need them."""
    tallies, ends, ranks, heaviest = space.tallies, tree.frames[node.length + 1], 0, 0.0
    for place, slot in enumerate(slots):
        item, support = space.live_items[place], tallies.by_slot[slot].next_hit
        heaviest = max(heaviest, useful_weight(item, support, settings, floor))
        ranks = max(ranks, signed(slot) % tallies.ranks + 1)
    if not narrows:
        ranks, heaviest = node.ranks, max(heaviest, node.heaviest)
    for slot in slots:
        tally, child = tallies.by_slot[slot], arena.children[tree.cursor.top]
        scope, rank = divmod(signed(slot), tallies.ranks)
        child.rank, child.ranks, child.first_hit = rank, ranks, ends.hits
        support, item = signed(tally.next_hit), space.steps.items[rank]
        pushed = push_child(tree, arena, node, item, scope, support, heaviest, settings, floor)
        if pushed and (child.extendable or settings.lists_sequences):
            tallies.wanted[slot // WORD_BITS] |= np.uint64(1) << np.uint64(slot % WORD_BITS)
            tally.seen, tally.next_hit = 1, ends.hits
            ends.hits += support


@inlined
def _choose_children(
    tree: Tree,
    arena: Projection,
    node: Record,
    counted: tuple[int, int],
    needed: int,
    space: AnchorSpace,
    settings: SupportSettings,
    floor: Floor,
) -> int:
    """Stack the children worth having. Returns how many slots are live, if hits are wanted."""
    (met, rare), constraints = counted, settings.constraints
    candidates, live, hits = _keep_frequent(tree, node, met, needed, space, settings)
    if live and not reserve(tree, arena, node, live, 0, 0, 0, hits):
        return 0
    tree.counters.candidates += rare + candidates
    tree.counters.support += rare + candidates - live
    if not live:
        return 0
    used, ends = tree.frames[node.length], tree.frames[node.length + 1]
    rows, slots = arena.rows[used.rows : used.rows + node.support], space.tallies.slots[:live]
    # Whether every item that a longer pattern adds is also a frequent child here.
    narrows = not space.steps.has_max_gap if node.length else not settings.by_occurrences
    long_rows = _rows_long_enough(rows, arena.anchors, node, slots, space, constraints.min_length)
    if long_rows < needed or (
        narrows and not can_be_completed(tree, node, space.live_items, live, constraints)
    ):
        tree.counters.constraints += live
        return 0
    ends.rows, ends.anchors, ends.hits = used.rows + len(rows), rows[-1].end_anchor, used.hits
    _push_children(tree, arena, node, slots, narrows, space, settings, floor)
    finish_children(tree, arena, node)
    return live if ends.hits > used.hits else 0


@inlined
def _expand(
    tree: Tree,
    base: Projection,
    arena: Projection,
    space: AnchorSpace,
    settings: SupportSettings,
    floor: Floor,
) -> None:
    node, index, tallies, by_start = pop(tree, arena), space.steps, space.tallies, settings.by_start
    needed, source = needed_support(node, settings, floor), holder_of(node, tree, base, arena)
    if needed > node.support or not _open(tree, source, arena, node, index, by_start):
        return
    widest, live = min(index.widest, settings.constraints.max_itemset_size), 0
    first_scope = signed(node.itemset_size >= widest)
    # One pass counts, and a second lists hits. They share a call, so that it is compiled once.
    while needed or live:
        counted = scan_rows(tree, arena, node, index, tallies, first_scope, by_start, needed)
        for slot in tallies.slots[:live]:
            tallies.by_slot[slot].seen = tallies.wanted[slot // WORD_BITS] = 0
        if not needed:
            break
        live, needed = (
            _choose_children(tree, arena, node, counted, needed, space, settings, floor),
            0,
        )


@kernel
def advance(
    tree: Tree,
    base: Projection,
    arena: Projection,
    output: Output,
    space: AnchorSpace,
    settings: SupportSettings,
    floor: Floor,
) -> None:
    while keep_going(tree):
        if tree.cursor.reported == tree.cursor.top:
            _expand(tree, base, arena, space, settings, floor)
            continue
        child = next_to_report(tree, arena)
        source = holder_of(child, tree, base, arena)
        is_tested = is_worth_testing(tree, space.scan)
        cover, size, last = output.covers[tree.cursor.covers :], 0, -1
        for hit in source.hits[child.first_hit :][: cover_size(tree, child, settings, is_tested)]:
            cover[size] = sequence = signed(source.rows[hit].sequence)
            size, last = size + (sequence != last), sequence
        redundant = is_tested and is_redundant(
            tree, child, cover[:size], settings.events, space.scan
        )
        sequences = size if settings.by_start else child.support
        report(tree, output, child, sequences, redundant, settings, floor)
