"""The support search for the commonest data: one item in each step, no nesting, no time limits.

Only a first occurrence matters there, so a projection is just suffixes. A node copies its own with
only the items that are *live*: frequent in them, and allowed. Where those are sparse, it lists each
child's suffixes. Where they are dense, it lays them out as a grid, which its descendants share
until they are in too few of its columns.
"""

from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, Record, inlined, kernel, signed, unsigned
from seqmine.core.compiled.intrinsics import LANES, copy, short_loop
from seqmine.core.store import Sequences
from seqmine.search.constraints import Constraints, can_be_completed, is_allowed
from seqmine.search.floor import Floor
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
from seqmine.search.support.grid import (
    CELL,
    COSTS,
    GRID,
    LIVE,
    GridCosts,
    count_in_grid,
    fill_grid,
    grid_cells,
    list_suffixes,
    narrow_grid,
)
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

SUFFIX = np.dtype([("begin", "u4"), ("end", "u4"), ("sequence", "u4")])
TALLY = np.dtype([("seen", "u4"), ("support", "u4"), ("place", "u4"), ("is_live", "u4")])
_NO_ITEM = -1
_FEW_SEQUENCES = 32


class SuffixSpace(NamedTuple):
    tallies: Array  # by item; zero between nodes, but for `place`
    met: Array
    live: Array
    grids: Array  # by length, the grid that such a child is in; its width is zero for lists
    costs: GridCosts
    scan: ScanSpace | None


def new_space(items: int, longest: int, scan: ScanSpace | None) -> SuffixSpace:
    met, live = np.empty(items + 1, np.uint32), np.empty(items + 1, LIVE)
    return SuffixSpace(np.zeros(items, TALLY), met, live, np.zeros(longest + 2, GRID), COSTS, scan)


def root_suffixes(data: Sequences, sequences: Array) -> Projection:
    """`hits` holds suffixes, `rows` the grids, and `anchors` each node's live items."""
    hits = np.empty(len(sequences), SUFFIX)
    hits["begin"], hits["end"] = data.offsets[sequences], data.offsets[sequences + 1]
    hits["sequence"] = sequences
    children, cells, live, unused = (np.empty(0, kind) for kind in (CHILD, CELL, LIVE, np.uint8))
    return Projection(children, data.items.view(np.uint32), cells, live, hits, unused, hits[:0])


@inlined
def _count_in_lists(
    suffixes: Array,
    entries: Array,
    node: Record,
    needed: int,
    space: SuffixSpace,
    constraints: Constraints,
) -> tuple[int, int]:
    """List the live items. Returns how many items were met, and how many are live."""
    met = live = 0
    for number, suffix in enumerate(suffixes, 1):
        for index in range(unsigned(suffix.begin), unsigned(suffix.end)):
            short_loop()
            item = entries[index]
            tally = space.tallies[item]
            support, fresh = tally.support, tally.seen != number
            space.met[unsigned(met)] = item
            met += support == 0
            tally.support, tally.seen = support + fresh, number
    for item in space.met[:met]:
        short_loop()
        tally, one = space.tallies[item], space.live[unsigned(live)]
        one.item, one.support = item, tally.support
        live += (tally.support >= needed) & is_allowed(item, node, constraints)
        tally.seen = tally.support = 0
    return met, live


@inlined
def _sizes(suffixes: Array, least: int) -> tuple[int, int, int]:
    """The entries in all the suffixes, the most in one, and how many have at least `least`."""
    size = longest = long_enough = 0
    for suffix in suffixes:
        short_loop()
        length = signed(suffix.end) - signed(suffix.begin)
        size, longest = size + length, max(longest, length)
        long_enough += length >= least
    return size, longest, long_enough


@inlined
def _supports(live: Array) -> tuple[int, int]:
    """Their sum, and the largest."""
    total = most = 0
    for one in live:
        short_loop()
        total, most = total + one.support, max(most, signed(one.support))
    return total, most


@inlined
def _shared_first_item(suffixes: Array, entries: Array) -> int:
    """The item that every suffix starts with, or _NO_ITEM."""
    for suffix in suffixes:
        if suffix.begin == suffix.end or entries[suffix.begin] != entries[suffixes[0].begin]:
            return _NO_ITEM
    return signed(entries[suffixes[0].begin])


@inlined
def _copy_live(
    suffixes: Array, entries: Array, arena: Projection, ends: Record, tallies: Array
) -> None:
    """Copy the suffixes that hold a live item, with only those items."""
    top, last = ends.entries, ends.hits
    for suffix in suffixes:
        copied, begin = arena.hits[unsigned(last)], top
        for index in range(unsigned(suffix.begin), unsigned(suffix.end)):
            short_loop()
            arena.entries[unsigned(top)] = item = entries[index]
            top += tallies[item].is_live
        copied.begin, copied.end, copied.sequence = begin, top, suffix.sequence
        last += top > begin
    ends.entries, ends.hits = top, last


@inlined
def _list_children(copies: Array, live: Array, tallies: Array, arena: Projection, top: int) -> int:
    """List each live item's suffixes side by side, from `top`. Returns where they end."""
    for one in live:
        short_loop()
        one.place = tallies[one.item].place = top
        top += one.support
    for suffix in copies:
        end, sequence = suffix.end, suffix.sequence
        # Going backwards, an item's earlier occurrence overwrites the hit of its later one.
        for after in range(signed(end), signed(suffix.begin), -1):
            short_loop()
            tally = tallies[arena.entries[unsigned(after - 1)]]
            place = tally.place - (tally.seen == end)
            hit = arena.hits[unsigned(place)]
            hit.begin, hit.end, hit.sequence = after, end, sequence
            tally.seen, tally.place = end, place + 1
    return top


@inlined
def _project_lists(
    tree: Tree,
    arena: Projection,
    node: Record,
    suffixes: Array,
    entries: Array,
    live: Array,
    as_grid: bool,
    space: SuffixSpace,
) -> None:
    """Copy the node's suffixes, and give each live item its place in a new grid or in lists."""
    ends, grid, tallies = tree.frames[node.length + 1], space.grids[node.length + 1], space.tallies
    for one in live:
        short_loop()
        tallies[one.item].is_live = 1
    grid.first_column = ends.hits
    _copy_live(suffixes, entries, arena, ends, tallies)
    copies = arena.hits[grid.first_column : ends.hits]
    if as_grid:
        fill_grid(grid, copies, live, space.live[-1], tallies, arena, ends)
    else:
        ends.hits = _list_children(copies, live, tallies, arena, ends.hits)
    for one in live:
        short_loop()
        tallies[one.item].is_live = tallies[one.item].seen = 0


@inlined
def _push_children(
    tree: Tree,
    arena: Projection,
    node: Record,
    live: Array,
    forced: int,
    settings: SupportSettings,
    floor: Floor,
) -> None:
    """A `forced` item could be inserted before any other child's, so those are never closed."""
    ends, heaviest = tree.frames[node.length + 1], 0.0
    for one in live:
        short_loop()
        heaviest = max(heaviest, useful_weight(one.item, one.support, settings, floor))
        copy(arena.anchors[unsigned(ends.anchors)], one)
        ends.anchors += 1
    for one in live:
        arena.children[unsigned(tree.cursor.top)].first_hit = one.place
        if forced in (_NO_ITEM, signed(one.item)):
            push_child(tree, arena, node, one.item, 1, one.support, heaviest, settings, floor)
        else:
            tree.counters.BackScan += 1
    finish_children(tree, arena, node)


@inlined
def _expand(
    tree: Tree,
    base: Projection,
    arena: Projection,
    space: SuffixSpace,
    settings: SupportSettings,
    floor: Floor,
) -> None:
    node, constraints = pop(tree, arena), settings.constraints
    needed = needed_support(node, settings, floor)
    if needed > node.support:
        return
    source, grid = holder_of(node, tree, base, arena), space.grids[node.length]
    suffixes = (arena.new_hits if grid.width else source.hits[node.first_hit :])[: node.support]
    least_length, used = constraints.min_length - node.length, tree.frames[node.length]
    size, longest, long_enough = (0, 0, needed) if grid.width else _sizes(suffixes, least_length)
    if not reserve(tree, arena, node, 0, size + LANES, grid.width, 0, node.support + size):
        return
    if grid.width:
        tested, count = count_in_grid(tree, arena, node, grid, needed, space.live, constraints)
    else:
        tested, count = _count_in_lists(suffixes, source.entries, node, needed, space, constraints)
    tree.cursor.work += tested + size * (4 if count else 1)
    live, goes_on = space.live[:count], node.length + 1 < constraints.max_length
    hits, most = _supports(live)
    prunes = settings.backscan and tree.pruning.BackScan and most == node.support
    if count and grid.width and (prunes or least_length > 1):
        list_suffixes(grid, node.first_hit, used.rows, arena, suffixes)
        long_enough = _sizes(suffixes, least_length)[2]
    if (
        count
        and long_enough >= needed
        and can_be_completed(tree, node, live["item"], count, constraints)
    ):
        # The root's projection is shared by all threads, which each keep their own grids.
        may_grid = goes_on and node.length > 0
        cells = grid_cells(grid, node, count, hits, needed, longest, space.costs) if may_grid else 0
        room = node.support + hits * (not grid.width)
        if not reserve(tree, arena, node, count, size + LANES, grid.width + cells, count, room):
            return
        forced = _shared_first_item(suffixes, source.entries) if prunes else _NO_ITEM
        ends, below = tree.frames[node.length + 1], space.grids[node.length + 1]
        copy(ends, used)
        copy(below, grid)
        below.lengths, ends.rows = used.rows, used.rows + grid.width
        if grid.width and cells:
            narrow_grid(below, live, arena, ends)
        elif not grid.width and (goes_on or settings.lists_sequences):
            _project_lists(tree, arena, node, suffixes, source.entries, live, cells > 0, space)
        _push_children(tree, arena, node, live, forced, settings, floor)
    else:
        tree.counters.constraints += count
    tree.counters.candidates += tested
    tree.counters.support += tested - count


@kernel
def advance(
    tree: Tree,
    base: Projection,
    arena: Projection,
    output: Output,
    space: SuffixSpace,
    settings: SupportSettings,
    floor: Floor,
) -> None:
    while keep_going(tree):
        if tree.cursor.reported == tree.cursor.top:
            _expand(tree, base, arena, space, settings, floor)
            continue
        child = next_to_report(tree, arena)
        is_tested = is_worth_testing(tree, space.scan)
        size, listed = cover_size(tree, child, settings, is_tested), 0
        redundant = size > 0
        # A few sequences mostly show that BackScan cannot prune, which spares listing the rest.
        while redundant and listed < size:
            listed = size if listed or settings.keeps_covers else min(size, _FEW_SEQUENCES)
            grid, suffixes = space.grids[child.length], arena.new_hits[:listed]
            if grid.width:
                list_suffixes(grid, child.first_hit, grid.lengths, arena, suffixes)
            else:
                suffixes = holder_of(child, tree, base, arena).hits[child.first_hit :]
            cover = output.covers[tree.cursor.covers :][:listed]
            for index in range(listed):
                cover[index] = suffixes[index].sequence
            redundant = is_tested and is_redundant(tree, child, cover, settings.events, space.scan)
        report(tree, output, child, child.support, redundant, settings, floor)
