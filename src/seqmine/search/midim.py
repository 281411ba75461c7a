"""MIDim: the segments that enough of a pattern's sequences fall in (ExtSeq-MIDim, section 4).

A segment's index lists its rows. It grows by one attribute after its last, which splits the index
by that attribute's values. The table of attributes is never copied, and only indexed rows are read.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, Record, inlined, kernel

WILDCARD = -1
SEGMENT = np.dtype(
    [
        ("begin", "i8"),  # its rows are `indexes[begin:end]`
        ("end", "i8"),
        ("free", "i8"),  # where its children's rows go
        ("attribute", "i8"),  # its last attribute, and that one's value
        ("value", "i8"),
        ("parent_attribute", "i8"),
        ("next_attribute", "i8"),  # the one to split by next; at first its own, until reported
    ]
)
_CURSOR = np.dtype([(name, "i8") for name in ("pattern", "top", "found")])
_MOST_FOUND, _BUDGET = 1 << 15, 3_000_000


class SegmentPairs(NamedTuple):
    """Pairs of a pattern and a segment."""

    patterns: Array  # positions among the covers
    segments: Array  # a value or WILDCARD for each attribute
    supports: Array


class AttributeTable(NamedTuple):
    codes: Array  # by attribute and sequence: a value's code, or WILDCARD if it is missing
    values: int  # the most that any attribute has


class _Space(NamedTuple):
    cursor: Record
    stack: Array
    indexes: Array
    current: Array  # the values of the segment reported last
    counts: Array  # by value, after WILDCARD; zero between splits


def find_segments(
    table: AttributeTable, covers: Array, sizes: Array, min_support: int
) -> Iterator[SegmentPairs]:
    """The frequent segments of each cover, a few at a time. It yields at least once.

    The covers, of these `sizes`, lie back to back.
    """
    attributes, values = len(table.codes), table.values
    space = _Space(
        cursor=np.zeros(1, _CURSOR)[0],
        stack=np.empty(attributes * values + 1, SEGMENT),
        indexes=np.empty((attributes + 1) * int(sizes.max(initial=0)), np.int32),
        current=np.empty(attributes, np.int32),
        counts=np.zeros(values + 1, np.int64),
    )
    bounds = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    while True:
        shape = (_MOST_FOUND, attributes)
        pairs = SegmentPairs(*(np.empty(size, np.int32) for size in (shape[0], shape, shape[0])))
        _advance(space, pairs, table.codes, covers, bounds, min_support)
        yield SegmentPairs(*(column[: space.cursor["found"]].copy() for column in pairs))
        if space.cursor["pattern"] == len(sizes) and not space.cursor["top"]:
            return


@inlined
def _push(space: _Space, begin: int, end: int, parent_attribute: int, attribute: int) -> Record:
    segment = space.stack[space.cursor.top]
    space.cursor.top += 1
    segment.begin, segment.end, segment.free = begin, end, end
    segment.parent_attribute = parent_attribute
    segment.attribute = segment.next_attribute = attribute
    return segment


@inlined
def _report(space: _Space, pairs: SegmentPairs, segment: Record) -> None:
    found = space.cursor.found
    for attribute in range(len(space.current)):
        if attribute > segment.parent_attribute:
            space.current[attribute] = segment.value if attribute == segment.attribute else WILDCARD
        pairs.segments[found, attribute] = space.current[attribute]
    pairs.patterns[found] = space.cursor.pattern - 1
    pairs.supports[found] = segment.end - segment.begin
    space.cursor.found += 1


@inlined
def _split(space: _Space, segment: Record, codes: Array, is_last: bool, min_support: int) -> None:
    """Push a child for each frequent value in `codes`, the segment's next attribute."""
    rows, counts = space.indexes[segment.begin : segment.end], space.counts
    for row in rows:
        counts[_slot(codes, row)] += 1
    counts[0], first_child, free = 0, space.cursor.top, segment.free
    # Go through the values, or through the rows if those are fewer.
    for place in range(min(len(rows), len(counts))):
        slot = codes[rows[place]] + 1 if len(rows) < len(counts) else place
        count, counts[slot] = counts[slot], 0
        if count >= min_support:
            child = _push(space, free, free + count, segment.attribute, segment.next_attribute)
            child.value, free = slot - 1, free + count
    if free > segment.free and not is_last:
        _fill_indexes(space, space.stack[first_child : space.cursor.top], rows, codes)


@inlined
def _fill_indexes(space: _Space, children: Array, rows: Array, codes: Array) -> None:
    next_place, free = space.counts, children[-1].end
    for child in children:
        next_place[child.value + 1] = child.begin
    for row in rows:
        slot = _slot(codes, row)
        if next_place[slot]:
            space.indexes[np.uint64(next_place[slot])] = row
            next_place[slot] += 1
    for child in children:
        child.free, next_place[child.value + 1] = free, 0


@inlined
def _slot(codes: Array, row: int) -> np.uint32:
    """Where a row's value is counted. Unsigned, so that no index is checked for wrapping round."""
    return np.uint32(codes[np.uint32(row)] + 1)


@kernel
def _advance(
    space: _Space, pairs: SegmentPairs, table: Array, covers: Array, bounds: Array, min_support: int
) -> None:
    cursor, work = space.cursor, 0
    cursor.found = 0
    while cursor.found < len(pairs.supports) and work < _BUDGET:
        if cursor.top == 0:
            if cursor.pattern + 1 == len(bounds):
                return
            cover = covers[bounds[cursor.pattern] : bounds[cursor.pattern + 1]]
            for place, sequence in enumerate(cover):
                space.indexes[place] = sequence
            cursor.pattern += 1
            _push(space, 0, len(cover), -1, -1)
        segment = space.stack[cursor.top - 1]
        attribute = segment.next_attribute
        if attribute == len(table):
            cursor.top -= 1
            continue
        if attribute == segment.attribute:
            _report(space, pairs, segment)
        else:
            _split(space, segment, table[attribute], attribute + 1 == len(table), min_support)
            work += 2 * (segment.end - segment.begin)
        segment.next_attribute += 1
