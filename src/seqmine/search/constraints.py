"""The conditions on a pattern's length and items, applied inside every search."""

from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, Record, inlined
from seqmine.core.store import Sequences
from seqmine.core.tokens import make_token, token_item, token_scope
from seqmine.search.guide import OUTSIDE, UNGUIDED, child_in, has_children
from seqmine.search.tree import Projection, Tree

# The bits of an item's role.
EXCLUDED, REQUIRED, STARTS, ENDS = 1, 2, 4, 8
UNLIMITED = 1 << 30


class Constraints(NamedTuple):
    roles: Array  # by item
    min_support: int = 1
    min_length: int = 1
    max_length: int = UNLIMITED
    max_itemset_size: int = UNLIMITED
    no_repeats: bool = False
    required: int = 0  # how many items every pattern must hold
    limits_start: bool = False
    last_start_item: int = UNLIMITED  # items ascend, so a later one cannot open a good first step
    limits_end: bool = False
    parents: Array = np.empty(0, np.int32)  # by item, or empty with no hierarchy
    # For partitions. Up to `guided_length` items, a pattern must be in the guide. One with an item
    # more is reported whatever it holds, and is not extended.
    guide: Array = UNGUIDED
    guided_length: int = -1


def sequences_to_search(data: Sequences, constraints: Constraints) -> Array:
    """The sequences that hold the items which every pattern must."""
    roles = constraints.roles
    needs = [np.arange(len(roles)) == item for item in np.flatnonzero(roles & REQUIRED)]
    needs += [roles & STARTS != 0] * constraints.limits_start
    needs += [roles & ENDS != 0] * constraints.limits_end
    useful = data.lengths > 0
    for wanted in needs:
        useful &= data.sums(wanted[data.items]) > 0
    return np.flatnonzero(useful)


@inlined
def item_of(child: Record) -> int:
    """The pattern's last item, or -1 for the root."""
    return int(token_item(child.token))


@inlined
def are_related(item: int, other: int, parents: Array) -> bool:
    """Whether one is the other, or an ancestor of it."""
    above, above_other = item, other
    if len(parents) and other >= 0:
        while above >= 0 and above != other:
            above = parents[above]
        while above_other >= 0 and above_other != item:
            above_other = parents[above_other]
    return above == other or above_other == item


@inlined
def _repeats_a_relative(tree: Tree, child: Record, constraints: Constraints) -> bool:
    """A step never holds an item with its own ancestor, and with `no_repeats` no pattern does."""
    found = False
    if len(constraints.parents):
        first = 1 if constraints.no_repeats else child.length - child.itemset_size + 1
        for length in range(first, child.length):
            found |= are_related(item_of(child), item_of(tree.path[length]), constraints.parents)
    return found


@inlined
def is_allowed(item: int, node: Record, constraints: Constraints) -> bool:
    """Whether the item may stay in the node's projection."""
    repeats = constraints.no_repeats and item == item_of(node)
    return not (repeats or constraints.roles[item] & EXCLUDED)


@inlined
def _supplies_missing(item: int, tree: Tree, node: Record, constraints: Constraints) -> bool:
    if not constraints.roles[item] & REQUIRED:
        return False
    times_held = 0
    for length in range(1, node.length + 1):
        times_held += item_of(tree.path[length]) == item
    return times_held == 0


@inlined
def can_be_completed(
    tree: Tree, node: Record, items: Array, count: int, constraints: Constraints
) -> bool:
    """Whether the first `count` of `items` include all that the node still has to gain."""
    missing, can_end = node.missing, node.ends_well
    if missing > 0 or not can_end:
        for index in range(count):
            missing -= _supplies_missing(items[index], tree, node, constraints)
            can_end |= constraints.roles[items[index]] & ENDS != 0
    return bool(missing <= 0 and can_end)


@inlined
def draft_child(
    tree: Tree, arena: Projection, node: Record, item: int, scope: int, constraints: Constraints
) -> Record:
    """Write the child just above the stack. `push_if_useful` then decides whether it stays."""
    child = arena.children[tree.cursor.top]
    role = constraints.roles[item]
    child.token = make_token(item, scope)
    child.length = node.length + 1
    child.itemset_size = 1 if scope else node.itemset_size + 1
    child.missing = node.missing - _supplies_missing(item, tree, node, constraints)
    in_first_itemset = child.itemset_size == child.length
    child.starts_well = node.starts_well or (in_first_itemset and role & STARTS != 0)
    stays_ended = scope == 0 and node.ends_well
    child.ends_well = not constraints.limits_end or stays_ended or role & ENDS != 0
    child.extendable = child.length < constraints.max_length
    return child


@inlined
def _keeps_to_guide(tree: Tree, child: Record, constraints: Constraints) -> bool:
    """Whether the guide, if there is one, allows the child. Where the guide ends, so does it."""
    guide, guided_length, node = constraints.guide, constraints.guided_length, 0
    if child.length > guided_length:
        child.extendable &= guided_length < 0
        return True
    for length in range(1, child.length):
        node = child_in(guide, node, tree.path[length].token)
    node = child_in(guide, node, child.token)
    child.extendable &= child.length == guided_length or has_children(guide, node)
    return node != OUTSIDE


@inlined
def push_if_useful(tree: Tree, child: Record, constraints: Constraints) -> None:
    """Push the drafted child, unless neither it nor anything below can meet the constraints."""
    may_yet_start = (
        child.itemset_size == child.length and item_of(child) < constraints.last_start_item
    )
    if (
        child.itemset_size <= constraints.max_itemset_size
        and child.missing <= constraints.max_length - child.length
        and (child.starts_well or may_yet_start)
        and not _repeats_a_relative(tree, child, constraints)
        and _keeps_to_guide(tree, child, constraints)
    ):
        tree.cursor.top += 1
    else:
        tree.counters.constraints += 1


@inlined
def meets(child: Record, constraints: Constraints) -> bool:
    """Whether a child that was pushed may also be reported."""
    complete = child.missing == 0 and child.starts_well and child.ends_well
    past_guide = 0 <= constraints.guided_length < child.length
    return bool(past_guide or (complete and child.length >= constraints.min_length))


@inlined
def scope_of(child: Record) -> int:
    return int(token_scope(child.token))
