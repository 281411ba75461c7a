"""The MHUPFPS search, with sound pruning in place of the paper's Theorem 4.2.

In each sequence, an item is dropped when, together with the node, it occurs too seldom, waits too
long or cannot reach the utility ratio. Adding items only makes each of those worse.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, Record, inlined, inlined_once, kernel, signed, unsigned
from seqmine.core.compiled.intrinsics import prefetch, short_loop
from seqmine.core.divided import on_partitions
from seqmine.core.limits import MAX_MAGNITUDE
from seqmine.core.store import Sequences
from seqmine.search.constraints import (
    Constraints,
    can_be_completed,
    draft_child,
    is_allowed,
    meets,
    push_if_useful,
)
from seqmine.search.floor import Floor, least_whole_measure, reaches
from seqmine.search.periodic.lists import (
    HabitLog,
    RegularityTests,
    habit_of,
    list_steps,
    sequence_end,
)
from seqmine.search.periods import Stability, next_lability
from seqmine.search.running.protocol import Refine, Search, unrefined
from seqmine.search.tree import (
    Output,
    Projection,
    Tree,
    child_record,
    emit,
    finish_children,
    holder_of,
    keep_going,
    next_to_report,
    pop,
    reserve,
)

# Its `support` counts its occurrences. Its `bound` counts the sequences where it is viable.
CHILD = child_record(("bound", "i8"))
FOUND = np.dtype(
    [("length", "i4"), ("support", "i4"), ("bound", "i8")]
    + [(name, "f8") for name in ("utility_ratio", "avg_period", "period_std")]
)
TALLY = np.dtype(
    [
        # In the sequence at hand. `count` is zero between sequences.
        *((name, "i8") for name in ("count", "position", "lability", "bound")),
        # Over the sequences where it is viable. Both are zero between nodes.
        *((name, "i8") for name in ("sequences", "occurrences")),
        ("next_hit", "i8"),
        ("live", "?"),
    ],
    align=True,
)
_LOOK_AHEAD = 8


class PeriodicSetup(NamedTuple):
    constraints: Constraints
    log: HabitLog


class PeriodicScratch(NamedTuple):
    tallies: Array  # by item
    in_sequence: Array  # lists of items
    in_node: Array


@inlined
def _tally_sequence(
    occurrences: Array, entries: Array, scratch: PeriodicScratch, log: HabitLog
) -> int:
    """Follow every item that shares a step with the node. Returns how many there are."""
    first, stability, listed = log.histories[occurrences[0].sequence].first, log.stability, 0
    for occurrence in occurrences:
        begin, end, bound = unsigned(occurrence.begin), unsigned(occurrence.end), occurrence.utility
        for index in range(begin, end):
            short_loop()
            bound += max(log.utilities[entries[index]], 0)
        for index in range(begin, end):
            item = unsigned(log.items[entries[index]])
            tally = scratch.tallies[item]
            if tally.count == 0:
                tally.position, tally.lability, tally.bound, tally.live = first, 0, 0, True
                scratch.in_sequence[unsigned(listed)] = item
                listed += 1
            period, tally.position = occurrence.position - tally.position, occurrence.position
            tally.lability = next_lability(tally.lability, period, stability.max_period)
            tally.live &= tally.lability <= stability.max_lability
            tally.count += 1
            tally.bound += max(bound, 0)
    return listed


@inlined
def _is_viable(tally: Record, history: Record, tree: Tree, stability: Stability) -> bool:
    lability = next_lability(tally.lability, history.last - tally.position, stability.max_period)
    if tree.pruning.occurrences and tally.count < history.min_count:
        tree.counters.occurrences += 1
    elif tree.pruning.period and (not tally.live or lability > stability.max_lability):
        tree.counters.period += 1
    elif tree.pruning.utility_ratio and tally.bound < history.min_utility:
        tree.counters.utility_ratio += 1
    else:
        return True
    return False


@inlined
def _copy_live(
    entries: Array, begin: int, end: int, into: Array, top: int, tallies: Array, items: Array
) -> int:
    for index in range(unsigned(begin), unsigned(end)):
        short_loop()
        into[unsigned(top)] = event = entries[index]
        top += tallies[unsigned(items[event])].live
    return top


@inlined_once
def _keep_viable(
    tree: Tree,
    occurrences: Array,
    entries: Array,
    arena: Projection,
    top: int,
    scratch: PeriodicScratch,
    log: HabitLog,
) -> int:
    """Copy each sequence's viable entries to `top`. Returns how many items those are.

    The arena's rows say where those of each occurrence end.
    """
    begin = listed = 0
    while begin < len(occurrences):
        end = sequence_end(occurrences, begin, len(occurrences))
        history, viable = log.histories[occurrences[begin].sequence], 0
        count = _tally_sequence(occurrences[begin:end], entries, scratch, log)
        for item in scratch.in_sequence[:count]:
            tally = scratch.tallies[item]
            tally.live = _is_viable(tally, history, tree, log.stability)
            if tally.live:
                scratch.in_node[listed] = item
                listed += tally.sequences == 0
                tally.sequences += 1
                tally.occurrences += tally.count
                viable += 1
            tally.count = 0
        for number in range(unsigned(begin), unsigned(end)):
            if viable:
                one, tallies = occurrences[number], scratch.tallies
                top = _copy_live(
                    entries, one.begin, one.end, arena.entries, top, tallies, log.items
                )
            arena.rows[number] = top
        begin = end
    return listed


@inlined_once
def _build_lists(
    occurrences: Array, arena: Projection, top: int, tallies: Array, log: HabitLog
) -> int:
    """Drop the items that too few sequences keep, and give each other item its list."""
    begin, entries = top, arena.entries
    for number in range(len(occurrences)):
        first, end, occurrence = top, signed(arena.rows[number]), occurrences[number]
        top, begin = _copy_live(entries, begin, end, entries, top, tallies, log.items), end
        for index in range(first, top):
            event = entries[unsigned(index)]
            tally = tallies[unsigned(log.items[event])]
            hit = arena.hits[unsigned(tally.next_hit)]
            tally.next_hit += 1
            hit.begin, hit.end, hit.sequence = index + 1, top, occurrence.sequence
            hit.position = occurrence.position
            hit.utility = occurrence.utility + log.utilities[event]
    return top


@inlined_once
def _expand(
    tree: Tree,
    base: Projection,
    arena: Projection,
    scratch: PeriodicScratch,
    setup: PeriodicSetup,
    floor: Floor,
) -> None:
    node, constraints = pop(tree, arena), setup.constraints
    needed = max(constraints.min_support, least_whole_measure(floor, node.length + 1))
    if not node.extendable or node.bound < needed:
        return
    source, size = holder_of(node, tree, base, arena), 0
    occurrences = source.hits[node.first_hit : node.first_hit + node.support]
    for occurrence in occurrences:
        size += signed(occurrence.end) - signed(occurrence.begin)
    tree.cursor.work += 6 * (size + node.support)
    children = min(size, len(scratch.tallies))
    if not (size and reserve(tree, arena, node, children, size, node.support, 0, size)):
        return
    used, ends = tree.frames[node.length], tree.frames[node.length + 1]
    listed = _keep_viable(
        tree, occurrences, source.entries, arena, used.entries, scratch, setup.log
    )
    first_hit, live = used.hits, 0
    for item in scratch.in_node[:listed]:
        tally = scratch.tallies[item]
        tally.live = tally.sequences >= needed and is_allowed(item, node, constraints)
        if tally.live:
            child = draft_child(tree, arena, node, signed(item), node.length == 0, constraints)
            child.first_hit, child.support, tally.next_hit = first_hit, tally.occurrences, first_hit
            child.bound = child.priority = tally.sequences
            push_if_useful(tree, child, constraints)
            first_hit += tally.occurrences
            scratch.in_node[live] = item
            live += 1
        tally.sequences = tally.occurrences = 0
    tree.counters.candidates += listed
    tree.counters.support += listed - live
    too_few = node.length + live < constraints.min_length
    if too_few or not can_be_completed(tree, node, scratch.in_node, live, constraints):
        tree.counters.constraints += tree.cursor.top - tree.cursor.reported
        tree.cursor.top = tree.cursor.reported
        return
    ends.entries = _build_lists(occurrences, arena, used.entries, scratch.tallies, setup.log)
    ends.hits = first_hit
    finish_children(tree, arena, node)


@inlined_once
def _report(
    tree: Tree,
    base: Projection,
    arena: Projection,
    output: Output,
    setup: PeriodicSetup,
    floor: Floor,
) -> None:
    child = next_to_report(tree, arena)
    if not (reaches(floor, child.bound, child.length) and meets(child, setup.constraints)):
        return
    hits = holder_of(child, tree, base, arena).hits
    begin, stop = signed(child.first_hit), child.first_hit + child.support
    support, rated, ratios, averages, deviations = 0, 0, 0.0, 0.0, 0.0
    while begin < stop:
        end = sequence_end(hits, begin, stop)
        prefetch(setup.log.histories[hits[unsigned(min(end + _LOOK_AHEAD, stop - 1))].sequence])
        history = setup.log.histories[hits[begin].sequence]
        habit, begin = habit_of(hits[begin:end], history, True, setup.log), end
        if habit.occurrences:
            support += 1
            rated += history.total > 0
            ratios += habit.utility / history.total if history.total > 0 else 0.0
            averages += habit.average
            deviations += habit.deviation
    tree.cursor.work += 6 * child.support
    if support >= setup.constraints.min_support and reaches(floor, support, child.length):
        found = emit(tree, output, child)
        found.support, found.bound = support, child.bound
        found.utility_ratio = ratios / rated if rated else np.nan
        found.avg_period = averages / max(support, 1)
        found.period_std = deviations / max(support, 1)


@kernel
def advance(
    tree: Tree,
    base: Projection,
    arena: Projection,
    output: Output,
    scratch: PeriodicScratch,
    setup: PeriodicSetup,
    floor: Floor,
) -> None:
    while keep_going(tree):
        if tree.cursor.reported < tree.cursor.top:
            _report(tree, base, arena, output, setup, floor)
        else:
            _expand(tree, base, arena, scratch, setup, floor)


@dataclass(frozen=True, kw_only=True, eq=False)
class PeriodicSearch(Search):
    kernel = staticmethod(advance)
    found = FOUND
    counted = ("occurrences", "period", "utility_ratio", "support", "constraints")
    root_fields = (("bound", MAX_MAGNITUDE),)

    def new_scratch(self) -> PeriodicScratch:
        items = len(self.setup.constraints.roles)
        return PeriodicScratch(np.zeros(items, TALLY), *np.empty((2, items + 1), np.uint32))


@on_partitions("seqmine.search.partitions.plans:periodic_plan")
def periodic_search(
    data: Sequences, constraints: Constraints, tests: RegularityTests, refine: Refine = unrefined
) -> tuple[Search, Projection]:
    """A search for the itemsets that pass the tests, and the database that it starts from."""
    steps, log = list_steps(data, tests, by_step=False)
    search = PeriodicSearch(
        setup=PeriodicSetup(constraints, log),
        floor=Floor(0),
        longest=min(data.longest, len(data.item_names)),
        strategies=PeriodicSearch.counted,
        refine=refine,
    )
    entries, unused = np.arange(len(data.items), dtype=np.uint32), np.empty(0, np.uint32)
    return search, Projection(np.empty(0, CHILD), entries, unused, unused, steps, unused, unused)
