"""Suffixes side by side, so that one vector instruction looks for an item in many of them.

A *grid* has a column for each suffix of one pattern. Each live item has two rows: how many entries
come after its last occurrence, and after its first. Any longer pattern is just one more row, with
the lengths of its own suffixes. An item follows it wherever fewer entries come after the item.
"""

from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, Record, inlined, signed, unsigned
from seqmine.core.compiled.intrinsics import (
    ALL_LANES,
    LANES,
    copy,
    copy_lanes_below,
    count_bits,
    lanes_below,
    lanes_equal,
    lowest_bit,
    short_loop,
)
from seqmine.search.constraints import Constraints, item_of
from seqmine.search.tree import Projection, Tree

CELL = np.dtype("u2")
# Columns lie in `hits`, and rows in `rows`. `lengths` is the row of the pattern being extended.
GRID = np.dtype([("first_column", "i8"), ("width", "i8"), ("lengths", "i8")])
# An item's `place` is where its rows lie in a grid, or else where its child's suffixes are listed.
LIVE = np.dtype([("item", "u4"), ("support", "u4"), ("place", "u4")])
_ABSENT = np.iinfo(CELL).max
# A grid may have this many cells, or about as many bytes as the lists would.
_MOST_CELLS, _CELLS_FOR_A_HIT = 1 << 25, 8


class GridCosts(NamedTuple):
    """Found by trial, in the time that it takes to test one vector of a grid."""

    suffix: float = 20.0  # counting in a listed suffix
    entry: float = 2.0  # and in each of its entries
    narrowing: float = 150.0
    moved_cell: float = 0.7


COSTS = GridCosts()


@inlined
def _width_for(columns: int) -> int:
    return -(-columns // LANES) * LANES


@inlined
def _filled(cells: Array, start: int) -> int:
    return lanes_equal(cells, start, 0) ^ ALL_LANES


@inlined
def grid_cells(
    grid: Record, node: Record, live: int, hits: int, needed: int, longest: int, costs: GridCosts
) -> int:
    """The size of a new or narrower grid for the node's children, or zero if it would not pay."""
    width = _width_for(node.support)
    cells = (2 * live + 1) * width + LANES
    if grid.width:
        # The further the children are above the least support, the more descendants gain.
        saved = live * hits / needed * (grid.width - width) / LANES
        spent = costs.narrowing + costs.moved_cell * node.support * (live + 3)
        return cells if saved > spent else 0
    in_lists = hits * (costs.suffix + costs.entry * hits / node.support)
    fits = longest < _ABSENT and cells <= max(_MOST_CELLS, _CELLS_FOR_A_HIT * hits)
    return cells if fits and live * live * (width / LANES + 3) < in_lists else 0


@inlined
def fill_grid(
    grid: Record,
    columns: Array,
    live: Array,
    spare: Record,
    tallies: Array,
    arena: Projection,
    ends: Record,
) -> None:
    """Write the rows for suffixes that hold only live items."""
    # Items descend, so that children leave the stack in the order of the result.
    for end in range(1, len(live)):
        copy(spare, live[end])
        while end and live[end - 1].item < spare.item:
            copy(live[end], live[end - 1])
            end -= 1
        copy(live[end], spare)
    cells, width = arena.rows, _width_for(len(columns))
    # A vector that starts on a line of the cache loads in half the time.
    lengths = ends.rows + (-signed(cells.ctypes.data) // 2 - ends.rows) % LANES
    grid.width, grid.lengths, ends.rows = width, lengths, lengths + width
    for one in live:
        short_loop()
        one.place = tallies[one.item].place = ends.rows
        ends.rows += 2 * width
    for cell in range(unsigned(lengths), unsigned(ends.rows)):
        cells[cell] = _ABSENT
    for column in range(width):
        short_loop()
        length = columns[column].end - columns[column].begin if column < len(columns) else 0
        cells[unsigned(lengths + column)] = length
        for after in range(signed(length)):
            short_loop()
            item = arena.entries[unsigned(columns[unsigned(column)].end - 1 - after)]
            last = tallies[item].place + column
            cells[unsigned(last)] = min(cells[unsigned(last)], after)
            cells[unsigned(last + width)] = after


@inlined
def narrow_grid(grid: Record, live: Array, arena: Projection, ends: Record) -> None:
    """Copy the live rows to `ends`, with only the columns in which anything is left."""
    cells, width, lengths, first_column = arena.rows, grid.width, grid.lengths, grid.first_column
    top, columns, kept, count = ends.rows, arena.hits[ends.hits :], arena.new_hits, 0
    for first in range(0, width, LANES):
        filled = _filled(cells, lengths + first)
        while filled:
            column, filled = first + lowest_bit(filled), filled & filled - 1
            copy(columns[unsigned(count)], arena.hits[unsigned(first_column + column)])
            cells[unsigned(top + count)] = cells[unsigned(lengths + column)]
            kept[unsigned(count)].begin, count = column, count + 1
    narrower = _width_for(count)
    for cell in range(unsigned(top + count), unsigned(top + narrower)):
        cells[cell] = 0
    grid.first_column, grid.width, grid.lengths = ends.hits, narrower, top
    top += narrower
    for one in live:
        last = signed(one.place)
        for new in range(count):
            short_loop()
            column = kept[unsigned(new)].begin
            cells[unsigned(top + new)] = cells[unsigned(last + column)]
            cells[unsigned(top + narrower + new)] = cells[unsigned(last + width + column)]
        one.place, top = top, top + 2 * narrower
    ends.rows, ends.hits = top, ends.hits + count


@inlined
def _shorten(grid: Record, node: Record, lengths: int, arena: Projection) -> int:
    """Write the node's row at `lengths`. Returns how many suffixes may have anything left."""
    cells, width, before, columns = arena.rows, grid.width, grid.lengths, grid.first_column
    item, place, first, filled = item_of(node), signed(node.first_hit), 0, 0
    while first < width:
        short_loop()
        ahead = copy_lanes_below(cells, place + width + first, before + first, lengths + first)
        # Only where the pattern ends between two occurrences must the next one be looked for.
        between = lanes_below(cells, place + first, before + first) ^ ahead
        filled += count_bits(_filled(cells, lengths + first) | between)
        while between:
            column, between = first + lowest_bit(between), between & between - 1
            end = signed(arena.hits[unsigned(columns + column)].end)
            at, found = end - cells[unsigned(before + column)] - LANES // 2, 0
            while not found:
                at += LANES // 2
                found = lanes_equal(arena.entries, at, item)
            cells[unsigned(lengths + column)] = end - at - lowest_bit(found) - 1
        first += LANES
    return filled


@inlined
def count_in_grid(
    tree: Tree,
    arena: Projection,
    node: Record,
    grid: Record,
    needed: int,
    live: Array,
    constraints: Constraints,
) -> tuple[int, int]:
    """List the live items among its parent's. Returns how many were tested, and are live."""
    used, width, kept = tree.frames[node.length], grid.width, 0
    begin, end, lengths = tree.frames[node.length - 1].anchors, used.anchors, used.rows
    tree.cursor.work += (end - begin + 4) * width // LANES
    if _shorten(grid, node, lengths, arena) < needed:
        return 0, 0
    banned = item_of(node) if constraints.no_repeats else -1
    for index in range(unsigned(begin), unsigned(end)):
        rival, first = arena.anchors[index], LANES
        support = count_bits(lanes_below(arena.rows, rival.place, lengths))
        while first < width:
            short_loop()
            support += count_bits(lanes_below(arena.rows, rival.place + first, lengths + first))
            first += LANES
        one = live[unsigned(kept)]
        one.item, one.support, one.place = rival.item, support, rival.place
        kept += (support >= needed) & (one.item != banned)
    return end - begin, kept


@inlined
def list_suffixes(grid: Record, place: int, lengths: int, arena: Projection, into: Array) -> None:
    """Fill `into` from the columns that hold the item at `place`, as suffixes of `lengths`."""
    count = first = 0
    while count < len(into):
        holders = lanes_below(arena.rows, place + first, grid.lengths + first)
        while holders and count < len(into):
            column, holders = first + lowest_bit(holders), holders & holders - 1
            whole, suffix = arena.hits[unsigned(grid.first_column + column)], into[unsigned(count)]
            suffix.begin = whole.end - arena.rows[unsigned(lengths + column)]
            suffix.end, suffix.sequence = whole.end, whole.sequence
            count += 1
        first += LANES
