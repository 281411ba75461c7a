"""Finding the patterns that lie inside a longer one, for closed and maximal results.

The patterns go into a prefix tree, held in a hash table. Each, longest first, is then read as a
sequence, and strikes out every pattern in the tree that occurs in it with exact scopes.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, inlined, kernel
from seqmine.core.hierarchy import NO_PARENT, Hierarchy
from seqmine.core.parallel import in_threads
from seqmine.core.pattern_list import PatternList
from seqmine.core.progress import report
from seqmine.core.tokens import make_token, token_item, token_scope

# A node's number is its slot. Roots, one for each group, are numbered past the table's end.
NODE = np.dtype([("key", "i8"), ("row", "i4"), ("place", "i4")], align=True)
# A node whose pattern occurs in what has been read, and one bit for each scope that may follow.
MATCH = np.dtype([("node", "i8"), ("scopes", "i8")])
_EMPTY = 0
_TOKEN_MASK = (1 << 31) - 1  # the low bits of a node's key
_BUDGET, _ROWS_AT_ONCE = 2_000_000, 4000


class _GroupedRows(NamedTuple):
    tokens: Array
    starts: Array
    lengths: Array
    groups: Array
    order: Array  # longest first within each group


def outermost(
    patterns: PatternList,
    groups: Array,
    hierarchy: Hierarchy | None,
    jobs: int,
    contiguous_item_count: int = 0,
) -> Array:
    """A mask of the patterns that no longer or more specific pattern of the same group contains.

    Containment is contiguous for item codes below `contiguous_item_count`: their itemsets must
    match consecutive itemsets. Higher codes, such as a segment's values, may precede a gap.
    """
    groups = groups.astype(np.int64)
    longest = int(patterns.lengths.max(initial=0))
    order = np.argsort(groups * (longest + 1) - patterns.lengths, kind="stable")
    wide = _with_ancestors(patterns.packed(), hierarchy) if hierarchy else patterns
    # Groups are taken a few at a time, so that their tree stays in the processor's cache.
    in_order, kept = groups[order], np.ones(len(patterns), np.bool_)
    cuts = np.searchsorted(in_order, in_order[_ROWS_AT_ONCE::_ROWS_AT_ONCE], "right")

    def strike_out(part: Array) -> None:
        nodes, size = _prefix_tree(_GroupedRows(*_arrays(patterns), groups, part))
        rows, done = _GroupedRows(*_arrays(wide), groups, part), 0
        matches = np.empty(size + 1, MATCH)
        while done < len(part):
            report(done / len(part))
            done = _strike_out(nodes, matches, rows, kept, done, contiguous_item_count)

    parts = list(filter(len, np.split(order, cuts)))
    list(in_threads(strike_out, parts, jobs, len(parts)))
    return kept


def _arrays(patterns: PatternList) -> tuple[Array, Array, Array]:
    return patterns.tokens, patterns.starts, patterns.lengths


def _with_ancestors(patterns: PatternList, hierarchy: Hierarchy) -> PatternList:
    # A caller may add codes of its own, as segments do for attribute values.
    spare = max(patterns.items.max(initial=0) + 1 - len(hierarchy.parents), 0)
    parents = np.pad(hierarchy.parents, (0, spare), constant_values=NO_PARENT)
    scopes = token_scope(patterns.tokens)
    wide = replace(hierarchy, parents=parents).widened(patterns.items, scopes)
    lengths = np.diff(wide.moved(np.append(patterns.starts, len(scopes)), scopes))
    shapes = PatternList.from_packed(wide.scopes.astype(np.int32), lengths.astype(np.int32))
    return shapes.with_items(wide.items)


def _prefix_tree(rows: _GroupedRows) -> tuple[Array, int]:
    slots = 1 << (5 * len(rows.order)).bit_length()
    nodes, done, size = np.zeros(slots, NODE), 0, 0
    while done < len(rows.order):
        report(0)
        done, size = _insert(nodes, rows, done, size)
        if size < 0:
            nodes, done, size = np.zeros(2 * len(nodes), NODE), 0, 0
    return nodes, size


@inlined
def _slot(nodes: Array, key: int) -> int:
    """Where the key is, or the empty slot where it belongs."""
    mask = len(nodes) - 1
    slot = int(np.int64((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & mask)
    while nodes[slot].key != key and nodes[slot].key != _EMPTY:
        slot = (slot + 1) & mask
    return slot


@inlined
def _key(parent: int, token: int) -> int:
    return (parent + 1) << 31 | token


@kernel
def _insert(nodes: Array, rows: _GroupedRows, done: int, size: int) -> tuple[int, int]:
    """Insert some more rows. Returns the rows done, and the nodes used or -1 if out of room."""
    work = 0
    while done < len(rows.order) and work < _BUDGET:
        row = rows.order[done]
        node = len(nodes) + rows.groups[row]
        for token in rows.tokens[rows.starts[row] : rows.starts[row] + rows.lengths[row]]:
            key = _key(node, token)
            node = _slot(nodes, key)
            if nodes[node].key == _EMPTY:
                nodes[node].key, nodes[node].row = key, -1
                size += 1
                if 3 * size > 2 * len(nodes):
                    return done, -1
        nodes[node].row = row
        work += rows.lengths[row]
        done += 1
    return done, size


@inlined
def _read_token(nodes: Array, matches: Array, count: int, token: int) -> int:
    """Extend every match that this event can follow. Returns the new number of matches."""
    boundary, item_bits = token_scope(token), make_token(token_item(token), 0)
    # Newest first, so that a match extended here is not extended again by the same event.
    for index in range(count - 1, -1, -1):
        match = matches[index]
        below = match.scopes & ((1 << boundary) - 1)
        match.scopes = match.scopes ^ below | (below != 0) << boundary
        scope = boundary
        while match.scopes >> scope:
            if match.scopes >> scope & 1:
                slot = _slot(nodes, _key(match.node, item_bits | scope))
                node = nodes[slot]
                if node.key != _EMPTY:
                    if node.place >= count or matches[node.place].node != slot:
                        node.place, count = count, count + 1
                        matches[node.place].node, matches[node.place].scopes = slot, 0
                    matches[node.place].scopes |= 1
            scope += 1
    return count


@inlined
def _expire_matches(nodes: Array, matches: Array, count: int, contiguous_item_count: int) -> None:
    """At an itemset boundary, expire the matches that did not end in the previous itemset."""
    for match in matches[1:count]:
        if token_item(nodes[match.node].key & _TOKEN_MASK) < contiguous_item_count:
            match.scopes &= 1


@kernel
def _strike_out(
    nodes: Array,
    matches: Array,
    rows: _GroupedRows,
    kept: Array,
    done: int,
    contiguous_item_count: int,
) -> int:
    """Let some more rows strike out those inside them. Returns the rows done."""
    work = 0
    while done < len(rows.order) and work < _BUDGET:
        row = rows.order[done]
        done += 1
        if not kept[row]:  # whatever contains it has struck out its parts too
            continue
        matches[0].node, matches[0].scopes, count = len(nodes) + rows.groups[row], 1, 1
        for token in rows.tokens[rows.starts[row] : rows.starts[row] + rows.lengths[row]]:
            if contiguous_item_count and token_scope(token):
                _expire_matches(nodes, matches, count, contiguous_item_count)
            count = _read_token(nodes, matches, count, token)
            work += count
        for index in range(1, count):
            inner = nodes[matches[index].node].row
            if inner >= 0 and inner != row:
                kept[inner] = False
    return done
