"""BIDE's BackScan pruning, for itemsets and nesting too.

Suppose one item can be inserted into a pattern so that every occurrence still ends where it did.
Then each pattern that starts with this one lies inside a longer pattern of equal support, so none
is closed. That is sound only with no condition other than support.

An insertion is a slot, an item and the scopes on its two sides. Those that fit the first sequence
are listed, and each other sequence strikes some out.
"""

from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, Record, inlined
from seqmine.core.tokens import MAX_SCOPE, token_item, token_scope
from seqmine.search.tree import Tree

INSERTION = np.dtype([("slot", "i4"), ("item", "i4"), ("sides", "u8")])
# Listing fewer insertions only prunes less.
_MOST_INSERTIONS = 1 << 16
# After a pattern is pruned, this many are all tested. After those, one in so many is.
_RUN_OF_TESTS, _SAMPLED = 16, 13
# How many patterns have been pruned, and how many have come since the last of them.
_PACE = np.dtype([("pruned", "i8"), ("since", "i8")])


class Events(NamedTuple):
    """The store's arrays."""

    offsets: Array
    items: Array
    scopes: Array
    single_items: bool  # one item in each step and no nesting: only the first occurrence matters


class ScanSpace(NamedTuple):
    items: Array  # the pattern
    scopes: Array
    earliest: Array  # the events of its earliest occurrence
    latest: Array  # the events of the latest occurrence that has a given end
    scopes_after: Array  # by event within a slot
    sides: Array  # by item: one bit for each pair of side scopes; zero between slots
    insertions: Array
    pace: Record


def new_scan_space(items: int, longest: int) -> ScanSpace:
    def by_position() -> Array:
        return np.empty(longest + 1, np.int64)

    return ScanSpace(
        *(by_position(), by_position(), by_position(), by_position(), by_position()),
        np.zeros(items, np.uint64),
        np.empty(_MOST_INSERTIONS, INSERTION),
        np.zeros(1, _PACE)[0],
    )


@inlined
def is_worth_testing(tree: Tree, space: ScanSpace | None) -> bool:
    """A test costs more than finding a pattern, so where tests prune nothing, most are skipped.

    All that lies below a redundant pattern is redundant too, so a later test soon finds it out.
    """
    if space is None:  # decided when compiling, so other searches never compile the tests
        return False
    pace, pruned = space.pace, tree.counters.BackScan
    pace.pruned, pace.since = pruned, 1 + pace.since * (pruned == pace.pruned)
    return bool(pace.since <= _RUN_OF_TESTS or pace.since % _SAMPLED == 0)


@inlined
def _match_forwards(events: Events, begin: int, end: int, space: ScanSpace, length: int) -> None:
    matched = distance = 0
    for event in range(begin, end):
        distance = max(distance, events.scopes[event])
        while distance > space.scopes[matched]:  # the group ended too soon: try the next one
            matched -= 1
            distance = max(distance, space.scopes[matched])
        if events.items[event] == space.items[matched] and distance == space.scopes[matched]:
            space.earliest[matched] = event
            matched, distance = matched + 1, 0
            if matched == length:
                return


@inlined
def _match_backwards(events: Events, begin: int, last: int, space: ScanSpace, length: int) -> bool:
    """Whether an occurrence ends at the event `last`. If so, it is in `space.latest`."""
    space.latest[length - 1] = last
    unmatched, distance = length - 1, 0
    for event in range(last - 1, begin - 1, -1):
        if unmatched == 0:
            break
        distance = max(distance, events.scopes[event + 1])
        while distance > space.scopes[unmatched]:
            unmatched += 1
            if unmatched == length:
                return False
            distance = max(distance, space.scopes[unmatched])
        if (
            events.items[event] == space.items[unmatched - 1]
            and distance == space.scopes[unmatched]
        ):
            unmatched, distance = unmatched - 1, 0
            space.latest[unmatched] = event
    return unmatched == 0


@inlined
def _mark_slot(events: Events, begin: int, slot: int, space: ScanSpace) -> tuple[int, int]:
    """Mark what fits before the pattern's item `slot`. Returns the range of events marked."""
    end = space.latest[slot]
    if slot:
        # Across the top scope the two halves are independent, so the left can be its earliest.
        apart = space.scopes[slot] == space.scopes[0]
        begin = 1 + (space.earliest[slot - 1] if apart else space.latest[slot - 1])
    after = before = 0
    for event in range(end - 1, begin - 1, -1):
        after = max(after, events.scopes[event + 1])
        space.scopes_after[event - begin] = after
    for event in range(begin, end):
        before = max(before, events.scopes[event])
        # The larger of the two is the slot's own scope, so their difference names the pair.
        pair = MAX_SCOPE + before - space.scopes_after[event - begin]
        space.sides[events.items[event]] |= np.uint64(1) << np.uint64(pair)
    return begin, end


@inlined
def _list_insertions(events: Events, begin: int, space: ScanSpace, length: int) -> int:
    count = 0
    for slot in range(length - 1, -1, -1):
        first, end = _mark_slot(events, begin, slot, space)
        for item in events.items[first:end]:
            if space.sides[item] and count < len(space.insertions):
                insertion = space.insertions[count]
                insertion.slot, insertion.item, insertion.sides = slot, item, space.sides[item]
                count += 1
            space.sides[item] = 0
    return count


@inlined
def _strike_out(events: Events, begin: int, space: ScanSpace, count: int, first_slot: int) -> int:
    """Keep the insertions that fit this occurrence too, or that lie before `first_slot`."""
    kept = index = 0
    while index < count:
        slot = space.insertions[index].slot
        first, end = _mark_slot(events, begin, slot, space) if slot >= first_slot else (0, 0)
        while index < count and space.insertions[index].slot == slot:
            old, new = space.insertions[index], space.insertions[kept]
            sides = old.sides & space.sides[old.item] if slot >= first_slot else old.sides
            new.slot, new.item, new.sides = slot, old.item, sides
            kept += sides != 0
            index += 1
        for item in events.items[first:end]:
            space.sides[item] = 0
    return kept


@inlined
def _strike_by_later_occurrences(
    tree: Tree, events: Events, sequence: int, space: ScanSpace, length: int, count: int
) -> int:
    begin, end = events.offsets[sequence], events.offsets[sequence + 1]
    _match_forwards(events, begin, end, space, length)
    # A later occurrence can borrow the first one's groups, all but the last.
    last_group = length - 1
    while space.scopes[last_group] != space.scopes[0]:
        last_group -= 1
    for last in range(space.earliest[length - 1] + 1, end):
        if count and events.items[last] == space.items[length - 1]:
            tree.cursor.work += 4 * (last - begin)
            if _match_backwards(events, begin, last, space, length):
                count = _strike_out(events, begin, space, count, last_group)
    return count


@inlined
def is_redundant(
    tree: Tree, child: Record, cover: Array, events: Events, space: ScanSpace | None
) -> bool:
    """Whether no closed pattern starts with the child, which the `cover` sequences hold."""
    if space is None:
        return False
    length, offsets, count = child.length, events.offsets, -1
    for index in range(length):
        token = tree.path[index + 1].token if index + 1 < length else child.token
        space.items[index], space.scopes[index] = token_item(token), token_scope(token)
    # First occurrences are the cheapest test, and strike out the most. In a log, the sequences
    # that start last tend to be the shortest, so they go first.
    for sequence in cover[::-1]:
        begin = offsets[sequence]
        _match_forwards(events, begin, offsets[sequence + 1], space, length)
        _match_backwards(events, begin, space.earliest[length - 1], space, length)
        tree.cursor.work += 4 * (space.earliest[length - 1] - begin + 1)
        if count < 0:
            count = _list_insertions(events, begin, space, length)
        else:
            count = _strike_out(events, begin, space, count, 0)
        if count == 0:
            return False
    if not events.single_items:
        for sequence in cover[::-1]:
            count = _strike_by_later_occurrences(tree, events, sequence, space, length, count)
            if count == 0:
                return False
    return True
