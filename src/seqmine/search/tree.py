"""The explicit stack on which every kernel walks its tree of patterns, depth first.

A kernel repeats two actions. It *expands* the child on top of the stack, which measures and pushes
that pattern's children. It then *reports* each new child, if it qualifies, before it goes deeper.
All state lives in arrays, so a kernel can return after any action and resume where it was.
"""

from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, Record, inlined
from seqmine.core.compiled.intrinsics import copy

ROOT_TOKEN = -1

_SHARED_FIELDS = [
    ("token", "i4"),
    ("length", "i4"),
    ("support", "i4"),
    ("first_hit", "u4"),  # where its list of occurrences starts in its parent's projection
    ("itemset_size", "i4"),
    ("missing", "i4"),  # required items that it does not hold yet
    ("starts_well", "?"),
    ("ends_well", "?"),
    ("extendable", "?"),
    ("share", "f4"),  # the part of the whole search that lies below it, for progress
    ("priority", "f4"),
]


def child_record(*fields: tuple[str, str]) -> np.dtype[np.void]:
    """The record of a pattern on the stack: what every search needs, then a kernel's own fields."""
    return np.dtype([*_SHARED_FIELDS, *fields], align=True)


# An amount of each of the arena's arrays.
FRAME = np.dtype([(name, "i8") for name in ("children", "entries", "rows", "anchors", "hits")])

WORKING, NEEDS_ROOM, OUTPUT_FULL, TOO_LONG = range(4)

CURSOR = np.dtype(
    [
        ("status", "i8"),
        ("work", "i8"),  # roughly, the array elements touched in this call
        ("budget", "i8"),
        ("top", "i8"),  # children on the stack
        ("reported", "i8"),  # how many of those, from the bottom, have had their report
        ("base_length", "i8"),  # children up to this length have their hits in the shared base
        ("best_first", "i8"),
        ("found", "i8"),
        ("tokens", "i8"),
        ("covers", "i8"),
    ]
)


class Projection(NamedTuple):
    """Stacked projected databases. Each kernel chooses the record types."""

    children: Array
    entries: Array
    rows: Array
    anchors: Array
    hits: Array
    open_anchors: Array  # scratch space, as long as `anchors`
    new_hits: Array  # the same, for `hits`


class Tree(NamedTuple):
    cursor: Record
    path: Array  # path[n] is the current pattern's prefix of n items; path[0] is the root
    frames: Array  # frames[n] is how much of the arena the prefixes shorter than n use
    needed: Record  # the sizes that the kernel asks for with NEEDS_ROOM
    counters: Record  # candidates measured, and how many each of the kernel's strategies ruled out
    pruning: Record  # for each strategy, whether it is switched on


class Output(NamedTuple):
    found: Array  # one record for each pattern; each kernel chooses the fields after "length"
    tokens: Array
    covers: Array  # if wanted, the sequences that hold each pattern, back to back


@inlined
def keep_going(tree: Tree) -> bool:
    cursor = tree.cursor
    return bool(cursor.top > 0 and cursor.status == WORKING and cursor.work < cursor.budget)


@inlined
def next_to_report(tree: Tree, arena: Projection) -> Record:
    """Take the oldest child that has had no report."""
    cursor = tree.cursor
    child = arena.children[cursor.reported]
    cursor.reported += 1
    cursor.work += 20
    return child


@inlined
def pop(tree: Tree, arena: Projection) -> Record:
    """Make the child on top of the stack the current pattern."""
    cursor = tree.cursor
    cursor.top -= 1
    cursor.reported = cursor.top
    cursor.work += 20
    child = arena.children[cursor.top]
    copy(tree.path[child.length], child)
    return tree.path[child.length]


@inlined
def holder_of(child: Record, tree: Tree, base: Projection, arena: Projection) -> Projection:
    """The projection that holds this child's hits."""
    return base if child.length <= tree.cursor.base_length else arena


@inlined
def reserve(
    tree: Tree,
    arena: Projection,
    node: Record,
    children: int,
    entries: int,
    rows: int,
    anchors: int,
    hits: int,
) -> bool:
    """Whether the node's projection will fit. If not, put the node back and ask for room."""
    used, needed = tree.frames[node.length], tree.needed
    if children and node.length + 1 >= len(tree.path):
        tree.cursor.status = TOO_LONG
        return False
    if (
        tree.cursor.top + children >= len(arena.children)
        or used.entries + entries >= len(arena.entries)
        or used.rows + rows >= len(arena.rows)
        or used.anchors + anchors >= len(arena.anchors)
        or used.hits + hits >= len(arena.hits)
    ):
        # One spare element each: branch-free loops write before they know whether to keep.
        needed.children = tree.cursor.top + children + 1
        needed.entries = used.entries + entries + 1
        needed.rows = used.rows + rows + 1
        needed.anchors = used.anchors + anchors + 1
        needed.hits = used.hits + hits + 1
        tree.cursor.status = NEEDS_ROOM
        tree.cursor.top += 1
        tree.cursor.reported += 1
        return False
    return True


@inlined
def finish_children(tree: Tree, arena: Projection, node: Record) -> None:
    """Share out the node's progress and, for a top-k search, put its best child on top."""
    children, first, end = arena.children, tree.cursor.reported, tree.cursor.top
    for index in range(first, end):
        children[index].share = node.share / (end - first)
    gap = end - first if tree.cursor.best_first else 1
    while gap > 1:  # Shell sort, with the spare element holding the child being placed
        gap = max(1, gap * 3 // 7)
        for index in range(first + gap, end):
            copy(children[end], children[index])
            place = index
            while place - gap >= first and children[place - gap].priority > children[end].priority:
                copy(children[place], children[place - gap])
                place -= gap
            copy(children[place], children[end])


@inlined
def emit(tree: Tree, output: Output, child: Record) -> Record:
    """Write the child's pattern, and return its record for the kernel to complete."""
    cursor = tree.cursor
    start, length = cursor.tokens, child.length
    for index in range(1, length):
        output.tokens[start + index - 1] = tree.path[index].token
    output.tokens[start + length - 1] = child.token
    found = output.found[cursor.found]
    found.length = length
    found.support = child.support
    cursor.tokens += length
    cursor.found += 1
    cursor.work += length
    if cursor.found == len(output.found) or cursor.tokens + len(tree.path) > len(output.tokens):
        cursor.status = OUTPUT_FULL
    return found
