"""Which children the support search keeps and reports, however they were counted.

Its own measure is support times mean weight. With no weights, every item weighs 1. Any other
measure prunes through a `Bound`.
"""

from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, Record, inlined
from seqmine.search.constraints import UNLIMITED, Constraints, draft_child, meets, push_if_useful
from seqmine.search.floor import Floor, reaches
from seqmine.search.support.backscan import Events
from seqmine.search.tree import OUTPUT_FULL, Output, Projection, Tree, child_record, emit

# Where starts are counted, a child's `support` and `antecedent_count` are occurrences.
CHILD = child_record(
    ("antecedent_count", "i4"),  # of the pattern without its last step; zero if that is empty
    # Its item's rank, and how many ranks may follow.
    ("rank", "u4"),
    ("ranks", "i4"),
    ("weight", "f8"),
    ("heaviest", "f8"),  # the MaxW of the items that may follow
    ("max_weight", "f8"),  # the most that its mean weight, or a longer pattern's, can be
)
FOUND = np.dtype(
    [(name, "i4") for name in ("length", "support", "occurrences", "antecedent_count")]
)
# Covers the rounding of a mean of whole weights.
_ROUND_UP = 1 + 1e-12


class Bound(NamedTuple):
    """The counts that a pattern must have for a measure of the caller's to reach its floor."""

    least_support: int = 0
    most_support: int = UNLIMITED
    most_antecedent: int = UNLIMITED


class SupportSettings(NamedTuple):
    constraints: Constraints
    events: Events
    weights: Array
    min_weight: float
    bound: Bound
    by_start: bool  # count the steps at which matches start, as well as the sequences
    by_occurrences: bool  # the least support applies to those
    keeps_covers: bool
    backscan: bool
    lists_sequences: bool  # for covers or starts


@inlined
def needed_support(node: Record, settings: SupportSettings, floor: Floor) -> int:
    """The least support that a pattern below the node must have; above its own if none can."""
    length, weight, constraints = node.length + 1, node.max_weight, settings.constraints
    too_common = length == constraints.max_length and node.support > settings.bound.most_antecedent
    if too_common or not node.extendable or not reaches(floor, node.support * weight, length):
        return int(node.support + 1)
    support = max(constraints.min_support, settings.bound.least_support, 1)
    if weight > 0:
        support = max(support, int(floor.measure / weight))
    while support < node.support and not reaches(floor, support * weight, length):
        support += 1
    return support


@inlined
def useful_weight(item: int, support: int, settings: SupportSettings, floor: Floor) -> float:
    """A frequent item's part in MaxW: none, if it is too rare to lift any pattern to the floor."""
    weight = settings.weights[item]
    return float(weight if support * weight * _ROUND_UP >= floor.measure else 0.0)


@inlined
def _is_within(bound: Bound, child: Record) -> bool:
    return bool(
        child.support <= bound.most_support and child.antecedent_count <= bound.most_antecedent
    )


@inlined
def push_child(
    tree: Tree,
    arena: Projection,
    node: Record,
    item: int,
    scope: int,
    support: int,
    heaviest: float,
    settings: SupportSettings,
    floor: Floor,
) -> bool:
    """Stack a frequent child, unless a bound or a constraint rules it out."""
    child, top = draft_child(tree, arena, node, item, scope, settings.constraints), tree.cursor.top
    child.support = support
    child.antecedent_count = node.support * (node.length > 0) if scope else node.antecedent_count
    child.weight = node.weight + settings.weights[item]
    mean = child.weight / child.length
    child.priority = support * mean
    longest = settings.constraints.max_length
    filled = (child.weight + (longest - child.length) * heaviest) / longest
    # The prefix may be heavier than anything that can follow it.
    child.heaviest, child.max_weight = heaviest, max(mean, filled) * _ROUND_UP
    if mean == heaviest or not tree.pruning.MaxW:
        child.max_weight = mean if tree.pruning.MaxW else node.max_weight
    if child.max_weight < settings.min_weight or not reaches(
        floor, support * child.max_weight, child.length
    ):
        tree.counters.MaxW += 1
    elif child.extendable or _is_within(settings.bound, child):
        push_if_useful(tree, child, settings.constraints)
    return bool(tree.cursor.top > top)


@inlined
def cover_size(tree: Tree, child: Record, settings: SupportSettings, is_tested: bool) -> int:
    """How many of the child's hits to read for their sequences: all, or none."""
    size = child.support * (settings.lists_sequences or is_tested)
    tree.cursor.work += size
    return int(size)


@inlined
def report(
    tree: Tree,
    output: Output,
    child: Record,
    sequences: int,
    redundant: bool,
    settings: SupportSettings,
    floor: Floor,
) -> None:
    tree.counters.BackScan += redundant
    if redundant or (sequences < settings.constraints.min_support and not settings.by_occurrences):
        child.extendable = False
        return
    measure = child.support * child.weight / child.length
    wanted = reaches(floor, measure, child.length) and _is_within(settings.bound, child)
    if not (wanted and meets(child, settings.constraints)):
        return
    found = emit(tree, output, child)
    found.support, found.occurrences = sequences, child.support
    found.antecedent_count = child.antecedent_count
    if settings.keeps_covers:
        tree.cursor.covers += sequences
        if tree.cursor.covers + len(settings.events.offsets) > len(output.covers):
            tree.cursor.status = OUTPUT_FULL
