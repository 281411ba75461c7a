"""One pass over a node's rows, which counts every child or lists their hits.

A child's *slot* is its scope times the number of ranks, plus its item's rank.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from seqmine.core.compiled import Array, Record, inlined, signed, unsigned
from seqmine.core.compiled.intrinsics import (
    BYTE_HOLDS,
    WORD_BITS,
    add_bits,
    lowest_bit,
    prefetch,
    short_loop,
)
from seqmine.search.support.steps import ANYWHERE, BLOCK_WORDS, StepIndex, fetch_step, steps_at
from seqmine.search.tree import Projection, Tree

# `seen` is one more than the last row that counted. While hits are listed, it is the same for the
# next row that may, or zero if no hits are wanted. `seen` and `count` are zero between nodes.
SLOT_TALLY = np.dtype([("seen", "u4"), ("count", "u4"), ("next_hit", "u4")])
_Block: TypeAlias = tuple[Any, Any, Any, Any]


class Tallies(NamedTuple):
    ranks: int  # rounded up to whole words
    by_slot: Array
    slots: Array  # those met
    wanted: Array  # a bit for each slot whose hits are to be listed
    mask_counts: Array  # by slot
    byte_counts: Array  # by rank, for as many rows as a byte can count


class _Scan(NamedTuple):
    first_row: int
    end_row: int
    scope: int
    first_slot: int
    first_only: bool  # read just the first anchor of each row
    lists_hits: bool


def new_tallies(index: StepIndex) -> Tallies:
    words, scopes = len(index.items) // WORD_BITS + 1, index.top_scope + 1
    slots = scopes * words * WORD_BITS
    return Tallies(
        ranks=words * WORD_BITS,
        by_slot=np.zeros(slots, SLOT_TALLY),
        slots=np.empty(slots, np.uint32),
        wanted=np.zeros(scopes * words, np.uint64),
        mask_counts=np.zeros(slots, np.uint32),
        byte_counts=np.zeros(words * WORD_BITS, np.uint8),
    )


@inlined
def window_scope(scope: int, length: int, by_start: bool) -> int:
    """The scope for `steps_at`, when a pattern of this length grows."""
    return scope if length else (0 if by_start else ANYWHERE)


@inlined
def first_anchor_suffices(scope: int, index: StepIndex, by_start: bool) -> bool:
    """Whether a row's first anchor reaches every step that the others do."""
    expires = index.has_max_gap or (index.has_span and not by_start)
    return scope == index.top_scope and not expires


@inlined
def _with_words(block: _Block, masks: Array, first: int) -> _Block:
    short_loop()
    one, two = masks[unsigned(first)], masks[unsigned(first + 1)]
    three, four = masks[unsigned(first + 2)], masks[unsigned(first + 3)]
    return block[0] | one, block[1] | two, block[2] | three, block[3] | four


@inlined
def _gather(anchors: Array, scope: int, word: int, index: StepIndex) -> _Block:
    """A block of the masks of all the steps that extend these anchors, combined."""
    none, passed = np.uint64(0), 0
    block = none, none, none, none
    if scope == 0 or (scope > 0 and len(index.masks_ahead)):
        masks = index.masks_ahead if scope else index.masks
        for anchor in anchors:
            block = _with_words(block, masks, anchor.step * index.words + word)
    else:
        for anchor in anchors:
            low, high = steps_at(scope, anchor, index)
            for step in range(max(low, passed), high):
                block = _with_words(block, index.masks, step * index.words + word)
            passed = high
    return block


@inlined
def _scan_masks(
    arena: Projection, scan: _Scan, words: int, index: StepIndex, tallies: Tallies
) -> None:
    """Count into `mask_counts`, 64 ranks at a time, or list the wanted hits."""
    wanted, counts = tallies.wanted[scan.first_slot // WORD_BITS :], tallies.byte_counts
    for number in range(scan.first_row, scan.end_row):
        row = arena.rows[unsigned(number)]
        end = row.first_anchor + 1 if scan.first_only else row.end_anchor
        for first in range(0, words, BLOCK_WORDS):
            block = _gather(arena.anchors[row.first_anchor : end], scan.scope, first, index)
            for place in range(BLOCK_WORDS):
                bits, word = block[place], first + place
                if word == words:
                    break
                if not scan.lists_hits:
                    add_bits(counts[unsigned(word * WORD_BITS) :], bits)
                    continue
                bits &= wanted[unsigned(word)]
                while bits:
                    slot = unsigned(scan.first_slot + word * WORD_BITS + lowest_bit(bits))
                    tally, bits = tallies.by_slot[slot], bits & bits - np.uint64(1)
                    arena.hits[tally.next_hit] = number
                    tally.next_hit += 1
    totals = tallies.mask_counts[scan.first_slot :]
    for rank in range(unsigned(words * WORD_BITS * (not scan.lists_hits))):
        totals[rank], counts[rank] = totals[rank] + counts[rank], 0


@inlined
def _take_frequent(
    tallies: Tallies, first_slot: int, ranks: int, needed: int, met: int
) -> tuple[int, int]:
    """Move the frequent ranks of `mask_counts` to their slots. Returns `met`, and the rare ones."""
    counts, rare = tallies.mask_counts[first_slot:], 0
    for rank in range(unsigned(ranks)):
        if counts[rank] >= needed:
            tallies.slots[met] = slot = first_slot + signed(rank)
            tallies.by_slot[slot].count, counts[rank] = counts[rank], 0
            met += 1
    for rank in range(unsigned(ranks)):
        rare, counts[rank] = rare + (counts[rank] > 0), 0
    return met, rare


@inlined
def _scan_lists(
    tree: Tree, arena: Projection, scan: _Scan, index: StepIndex, tallies: Tallies, met: int
) -> int:
    for number in range(scan.first_row, scan.end_row):
        row, passed, stamp = arena.rows[number], 0, number + 1
        end = row.first_anchor + 1 if scan.first_only else row.end_anchor
        for anchor in arena.anchors[row.first_anchor : end]:
            low, high = steps_at(scan.scope, anchor, index)
            starts, low, passed = index.listed_starts, max(low, passed), high
            ranks = index.listed[starts[unsigned(low)] : starts[unsigned(high)]]
            tree.cursor.work += len(ranks)
            for rank in ranks:
                short_loop()
                slot = unsigned(scan.first_slot + rank)
                tally = tallies.by_slot[slot]
                if not scan.lists_hits:
                    tallies.slots[unsigned(met)] = slot
                    met += tally.count == 0
                    tally.count, tally.seen = tally.count + (tally.seen != stamp), stamp
                elif 0 < tally.seen <= stamp:
                    arena.hits[tally.next_hit] = number
                    tally.seen, tally.next_hit = stamp + 1, tally.next_hit + 1
    return met


@inlined
def scan_rows(
    tree: Tree,
    arena: Projection,
    node: Record,
    index: StepIndex,
    tallies: Tallies,
    first_scope: int,
    by_start: bool,
    needed: int,
) -> tuple[int, int]:
    """Count the children; or, if `needed` is zero, list the hits of those that are wanted.

    Returns how many slots it met, and how many more it passed over as too rare.
    """
    words = min(index.words, -(-node.ranks // WORD_BITS))
    reads_lists = min(node.ranks, len(index.items)) > words * WORD_BITS
    scopes = range(first_scope if node.length else index.top_scope, index.top_scope + 1)
    first_row, met, rare = tree.frames[node.length].rows, 0, 0
    for begin in range(first_row, first_row + node.support, BYTE_HOLDS):
        end = min(begin + BYTE_HOLDS, first_row + node.support)
        for row in arena.rows[begin:end]:
            step = arena.anchors[row.first_anchor].step
            fetch_step(step, index)
            prefetch(index.masks_ahead[unsigned(step * index.words) :])
            if reads_lists:
                prefetch(index.listed[index.listed_starts[unsigned(step)] :])
        for scope in scopes:
            window = window_scope(scope, node.length, by_start)
            first_only = first_anchor_suffices(window, index, by_start)
            scan = _Scan(begin, end, window, scope * tallies.ranks, first_only, needed == 0)
            if words:
                _scan_masks(arena, scan, words, index, tallies)
            if reads_lists:
                met = _scan_lists(tree, arena, scan, index, tallies, met)
    for scope in scopes if needed else range(0):
        met, more = _take_frequent(tallies, scope * tallies.ranks, words * WORD_BITS, needed, met)
        rare += more
    tree.cursor.work += node.support * (20 + 8 * words)
    return met, rare
