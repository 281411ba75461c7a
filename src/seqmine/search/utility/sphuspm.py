"""The SPHUSPM search (Algorithms 1 to 3 of the paper).

To expand a node, it builds the node's rows with only the live items, and drops more items as the
bounds tighten. One pass over the rows then measures every child, before any child is built.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.core.clock import FOREVER, TimeLimits
from seqmine.core.compiled import Array, Record, inlined, kernel, signed, unsigned
from seqmine.core.divided import on_partitions
from seqmine.core.limits import MAX_MAGNITUDE
from seqmine.core.store import Sequences
from seqmine.core.tokens import make_token, token_item, token_scope
from seqmine.search.constraints import (
    UNLIMITED,
    Constraints,
    can_be_completed,
    draft_child,
    item_of,
    meets,
    push_if_useful,
    sequences_to_search,
)
from seqmine.search.floor import Floor, least_whole_measure, reaches
from seqmine.search.periods import Periods, Stability, measure_periods
from seqmine.search.running.protocol import Database, Disposable, Refine, Search, unrefined
from seqmine.search.tree import (
    NEEDS_ROOM,
    Output,
    Projection,
    Tree,
    emit,
    finish_children,
    holder_of,
    keep_going,
    next_to_report,
    pop,
    reserve,
)
from seqmine.search.utility.item_times import ABSENT, ItemTimes, has_stable_support
from seqmine.search.utility.items import (
    ItemSurvey,
    drop_slight_items,
    drop_unstable_items,
    judge_items,
    new_item_survey,
    start_survey,
    tally_row,
)
from seqmine.search.utility.pul_list import (
    LOOK_AHEAD,
    Steps,
    compact,
    fetch_ahead,
    project,
    steps_of,
    sweep_to,
    whole_database,
)

FOUND = np.dtype(
    [("length", "i4"), ("support", "i4")]
    + [(name, "i8") for name in ("utility", "bound", "min_period", "max_period", "lability")]
)
EXTENSION = np.dtype(
    [
        ("support", "u4"),  # zero between nodes
        ("first_hit", "u4"),
        ("row", "i8"),  # the one in which it was seen last
        ("row_utility", "i8"),  # its best there
        ("utility", "i8"),
        ("gain", "i8"),  # its utility in the rows where that is positive
        ("bound", "i8"),  # its own PEU
        ("look_ahead", "i8"),  # its parent's PEU, over the rows that hold it
    ],
    align=True,
)
_ANY_PERIODS = Stability()
_NO_TIMES = ItemTimes()


class UtilitySetup(NamedTuple):
    constraints: Constraints
    steps: Steps
    stability: Stability
    sequence_count: int
    start_times: ItemTimes
    end_times: ItemTimes


class Extensions(NamedTuple):
    """A node's children while they are measured."""

    tallies: Array  # by item and scope
    listed: Array  # the item and scope of each
    tops: Array  # how many are listed, and where their hits end


class UtilityScratch(NamedTuple):
    survey: ItemSurvey
    extensions: Extensions
    positions: Array
    sequence_states: Array  # `ABSENT` between checks


@inlined
def _open(
    tree: Tree,
    source: Projection,
    arena: Projection,
    node: Record,
    survey: ItemSurvey,
    setup: UtilitySetup,
    min_utility: int,
) -> int:
    """Build the node's rows. Returns its live items: none if it is a dead end, or room ran out."""
    constraints, counters, items = setup.constraints, tree.counters, source.entries["item"]
    before = counters.support, counters.SWU, counters.IPS
    hits = source.hits[node.first_hit : node.first_hit + node.support]
    size = anchors = long_enough = peu = live = 0
    for number in range(-LOOK_AHEAD, min(len(hits) - LOOK_AHEAD, 0)):
        fetch_ahead(source, hits, number)
    for number, hit in enumerate(hits):
        fetch_ahead(source, hits, number)
        tally_row(survey.tallies, source.entries, hit, number)
        begin, end, peu = signed(hit.begin), signed(hit.end), peu + hit.bound
        size, anchors = size + end - begin, anchors + signed(hit.after_last) - begin + 1
        long_enough += node.length + end - begin >= constraints.min_length
    tree.cursor.work += size + 10 * node.support
    start_survey(survey)
    # The items that were tallied are among the parent's, but the hits may be quicker to read again.
    if 0 < signed(node.end_item) - signed(node.first_item) <= size:
        parents = items[node.first_item : node.end_item]
        live = judge_items(tree, survey, parents, 0, node, min_utility, constraints)
    else:
        for hit in hits:
            later = items[hit.begin : hit.end]
            live = judge_items(tree, survey, later, live, node, min_utility, constraints)
    if not live:
        return 0
    if long_enough < constraints.min_support or not can_be_completed(
        tree, node, survey.listed, live, constraints
    ):
        counters.constraints += 1
        return 0
    scopes = setup.steps.scopes if node.length else 1
    room = scopes * min(size, live * node.support)
    slack = peu - min_utility if tree.pruning.PEU else FOREVER
    more_items = constraints.max_length - node.length
    built = reserve(
        tree, arena, node, live * scopes, size + live, node.support, anchors, room
    ) and project(tree, source, arena, node, survey.live, slack, more_items, setup.steps)
    if tree.cursor.status == NEEDS_ROOM:  # it will be opened again
        counters.support, counters.SWU, counters.IPS = before
    return live * built


@inlined
def _tighten(
    tree: Tree,
    arena: Projection,
    node: Record,
    survey: ItemSurvey,
    opened: int,
    setup: UtilitySetup,
    min_utility: int,
) -> tuple[int, int]:
    """Drop items while the rows shrink by a fifth, since each one dropped lowers every bound.

    Returns the live items, and the most that the items after a child's own can add to it.
    """
    constraints, counters, items = setup.constraints, tree.counters, survey.listed
    used, ends = tree.frames[node.length], tree.frames[node.length + 1]
    live, later_items = opened, constraints.max_length - node.length - 1
    later_gain = MAX_MAGNITUDE if later_items or not tree.pruning.length_bound else 0
    while later_items > 0:
        rows, size, listed = arena.rows[used.rows : ends.rows], ends.entries - used.entries, live
        tree.cursor.work += 2 * size
        for number, row in enumerate(rows):
            tally_row(survey.tallies, arena.entries, row, number)
        start_survey(survey)
        live = judge_items(tree, survey, items[:live], 0, node, min_utility, constraints)
        if tree.pruning.MLPS and setup.stability.max_period < FOREVER:
            stable = drop_unstable_items(
                survey, items[:live], rows, arena.entries, setup.sequence_count, setup.stability
            )
            counters.MLPS, live = counters.MLPS + live - stable, stable
        if tree.pruning.length_bound and constraints.max_length < UNLIMITED:
            ample, later_gain = drop_slight_items(
                survey, items[:live], rows, arena, later_items, min_utility
            )
            counters.length_bound, live = counters.length_bound + live - ample, ample
        if live == listed or live == 0:
            break
        compact(tree, arena, node, survey.live)
        if 5 * (ends.entries - used.entries) > 4 * size:
            break
    return live, later_gain


@inlined
def _offer(
    scratch: UtilityScratch,
    arena: Projection,
    row: int,
    index: int,
    scope: int,
    prefix_utility: int,
    later_gain: int,
) -> None:
    """Note that entry `index` of the row extends, at this scope, an occurrence of this utility."""
    found, entry = scratch.extensions, arena.entries[unsigned(index)]
    tally, utility = found.tallies[entry.item, unsigned(scope)], prefix_utility + entry.utility
    bound = max(0, utility + later_gain)
    if tally.support == 0:
        found.listed[found.tops[0]] = make_token(entry.item, scope)
        tally.first_hit, tally.row = found.tops[1], -1
        tally.utility = tally.gain = tally.bound = tally.look_ahead = 0
        found.tops[0] += 1
        found.tops[1] += scratch.survey.live[entry.item]
    if tally.row == row:
        hit, better = (
            arena.hits[tally.first_hit + tally.support - 1],
            max(utility, tally.row_utility),
        )
        tally.utility += better - tally.row_utility
        tally.gain += max(better, 0) - max(tally.row_utility, 0)
        tally.bound += max(0, bound - hit.bound)
        tally.row_utility, hit.bound, hit.after_last = better, max(hit.bound, bound), index + 1
    else:
        hit = arena.hits[tally.first_hit + tally.support]
        hit.row, hit.bound, hit.end = row, bound, arena.rows[unsigned(row)].end
        hit.begin = hit.after_last = index + 1
        tally.row, tally.row_utility = row, utility
        tally.support += 1
        tally.utility += utility
        tally.gain += max(utility, 0)
        tally.bound += bound
        tally.look_ahead += arena.rows[unsigned(row)].bound


@inlined
def _measure_plain_row(
    scratch: UtilityScratch, arena: Projection, number: int, last_item: int
) -> None:
    row, anchors = arena.rows[number], arena.anchors
    first, end, remaining = signed(row.first_anchor), signed(row.end_anchor), row.remaining
    waiting, best, most_later = first, anchors[first].utility, row.later
    for index in range(signed(row.begin), signed(row.end)):
        entry = arena.entries[unsigned(index)]
        remaining -= max(entry.utility, 0)
        step, later = entry.step, min(remaining, most_later)
        while waiting < end and anchors[unsigned(waiting)].step < step:
            best = max(best, anchors[unsigned(waiting)].utility)
            waiting += 1
        if waiting > first:
            _offer(scratch, arena, number, index, 1, best, later)
        if waiting < end and anchors[unsigned(waiting)].step == step and entry.item > last_item:
            _offer(scratch, arena, number, index, 0, anchors[unsigned(waiting)].utility, later)


@inlined
def _measure_swept_row(
    scratch: UtilityScratch, arena: Projection, number: int, last_item: int, steps: Steps
) -> None:
    row, opened = arena.rows[number], arena.open_anchors
    waiting, end = signed(row.first_anchor), signed(row.end_anchor)
    step, count, remaining, most_later = -1, 0, row.remaining, row.later
    for index in range(signed(row.begin), signed(row.end)):
        entry = arena.entries[unsigned(index)]
        remaining -= max(entry.utility, 0)
        if entry.step != step:
            step = signed(entry.step)
            waiting, count = sweep_to(step, arena.anchors, waiting, end, opened, count, steps)
        for place in range(unsigned(count)):
            anchor, later = opened[place], min(remaining, most_later)
            if anchor.scope > 0 or (anchor.scope == 0 and entry.item > last_item):
                _offer(scratch, arena, number, index, anchor.scope, anchor.utility, later)


@inlined
def _periods_of(
    child: Record, source: Projection, positions: Array, setup: UtilitySetup
) -> Periods:
    for index in range(unsigned(child.support)):
        positions[index] = source.rows[source.hits[child.first_hit + index].row].sequence + 1
    return measure_periods(positions[: child.support], 0, setup.sequence_count, setup.stability)


@inlined
def _is_unstable(
    tree: Tree, child: Record, arena: Projection, scratch: UtilityScratch, setup: UtilitySetup
) -> bool:
    if len(setup.start_times.indptr):
        item = item_of(child if child.itemset_size == child.length else tree.path[1])
        states, min_support = scratch.sequence_states, setup.constraints.min_support
        return not has_stable_support(setup.start_times, item, child, arena, states, min_support)
    if setup.stability.max_period == FOREVER:
        return False
    periods = _periods_of(child, arena, scratch.positions, setup)
    return periods.lability > setup.stability.max_lability


@inlined
def _may_pass_calendar(
    tree: Tree, child: Record, source: Projection, scratch: UtilityScratch, setup: UtilitySetup
) -> bool:
    """Whether the times of its first and last item are stable in all the child's sequences."""
    if not (tree.pruning.MLPS and len(setup.start_times.indptr)):
        return True
    first_item = item_of(child if child.length == 1 else tree.path[1])
    states, support = scratch.sequence_states, child.support
    return has_stable_support(
        setup.end_times, item_of(child), child, source, states, support
    ) and has_stable_support(setup.start_times, first_item, child, source, states, support)


@inlined
def _expand(
    tree: Tree,
    base: Projection,
    arena: Projection,
    scratch: UtilityScratch,
    setup: UtilitySetup,
    floor: Floor,
) -> None:
    node, constraints, survey = pop(tree, arena), setup.constraints, scratch.survey
    min_utility = least_whole_measure(floor, node.length + 1)
    if not node.extendable or node.bound < min_utility:
        return
    source = holder_of(node, tree, base, arena)
    opened = _open(tree, source, arena, node, survey, setup, min_utility)
    if opened == 0:
        return
    live, later_gain = _tighten(tree, arena, node, survey, opened, setup, min_utility)
    if live == 0:
        return
    used, ends = tree.frames[node.length], tree.frames[node.length + 1]
    found, counters, pruning = scratch.extensions, tree.counters, tree.pruning
    found.tops[0], found.tops[1] = 0, used.hits
    for number in range(used.rows, ends.rows):
        if setup.steps.plain:
            _measure_plain_row(scratch, arena, number, item_of(node))
        else:
            _measure_swept_row(scratch, arena, number, item_of(node), setup.steps)
    counters.candidates += found.tops[0]
    tree.cursor.work += 3 * (ends.entries - used.entries)
    for index in range(live):
        arena.entries[ends.entries + index].item = survey.listed[index]
    ends.entries, ends.hits = ends.entries + live, found.tops[1]
    for token in found.listed[: found.tops[0]]:
        item, scope = token_item(token), token_scope(token)
        tally = found.tallies[item, scope]
        if tally.support < constraints.min_support:
            counters.support += 1
        elif pruning.LAS and tally.look_ahead < min_utility:
            counters.LAS += 1
        elif pruning.PEU and tally.bound < min_utility:
            counters.PEU += 1
        elif tally.gain + later_gain < min_utility:
            counters.length_bound += 1
        else:
            child = draft_child(tree, arena, node, item, scope, constraints)
            child.support, child.first_hit = tally.support, tally.first_hit
            child.first_item, child.end_item = ends.entries - live, ends.entries
            child.utility = child.priority = tally.utility
            child.bound = min(tally.bound if pruning.PEU else FOREVER, tally.gain + later_gain)
            if pruning.MLPS and _is_unstable(tree, child, arena, scratch, setup):
                counters.MLPS += 1
            else:
                push_if_useful(tree, child, constraints)
        tally.support = 0
    finish_children(tree, arena, node)


@kernel
def advance(
    tree: Tree,
    base: Projection,
    arena: Projection,
    output: Output,
    scratch: UtilityScratch,
    setup: UtilitySetup,
    floor: Floor,
) -> None:
    while keep_going(tree):
        if tree.cursor.reported == tree.cursor.top:
            _expand(tree, base, arena, scratch, setup, floor)
            continue
        child = next_to_report(tree, arena)
        if reaches(floor, child.utility, child.length) and meets(child, setup.constraints):
            source = holder_of(child, tree, base, arena)
            periods = _periods_of(child, source, scratch.positions, setup)
            tree.cursor.work += 3 * child.support
            is_stable = periods.lability <= setup.stability.max_lability
            if is_stable and _may_pass_calendar(tree, child, source, scratch, setup):
                found = emit(tree, output, child)
                found.utility, found.bound = child.utility, child.bound
                found.min_period, found.max_period, found.lability = periods[:3]


@dataclass(frozen=True, kw_only=True, eq=False)
class UtilitySearch(Search):
    kernel = staticmethod(advance)
    found = FOUND
    counted = ("SWU", "PEU", "LAS", "IPS", "MLPS", "length_bound", "support", "constraints")
    root_fields = (("bound", FOREVER),)
    measure_grows = True

    def new_scratch(self) -> UtilityScratch:
        tallies = np.zeros((len(self.setup.constraints.roles), self.setup.steps.scopes), EXTENSION)
        extensions = Extensions(tallies, np.empty(tallies.size, np.int32), np.zeros(2, np.int64))
        positions = np.empty(self.setup.sequence_count, np.int64)
        states = np.full(self.setup.sequence_count, ABSENT, np.uint8)
        return UtilityScratch(new_item_survey(len(tallies)), extensions, positions, states)


@on_partitions("seqmine.search.partitions.plans:utility_plan")
def utility_search(
    data: Sequences,
    constraints: Constraints,
    time_limits: TimeLimits,
    *,
    min_utility: int,
    stability: Stability = _ANY_PERIODS,
    item_times: tuple[ItemTimes, ItemTimes] = (_NO_TIMES, _NO_TIMES),
    refine: Refine = unrefined,
) -> tuple[Search, Database]:
    """A search of the sequences, and the database that it starts from.

    Its periods count sequences. Calendar periods are checked by `refine`, and bounded by
    `item_times`: those of first items, and those of last items.
    """
    search = UtilitySearch(
        setup=UtilitySetup(
            constraints, steps_of(data, time_limits), stability, len(data), *item_times
        ),
        floor=Floor(min_utility),
        longest=data.longest,
        strategies=UtilitySearch.counted,
        refine=refine,
    )
    return search, Disposable(partial(whole_database, data, sequences_to_search(data, constraints)))
