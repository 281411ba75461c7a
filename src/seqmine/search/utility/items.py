"""Which items can still matter below a node: by utility (SWU, IPS), lability (MLPS) or length."""

from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, Record, inlined, signed, unsigned
from seqmine.core.compiled.intrinsics import short_loop
from seqmine.core.limits import MAX_MAGNITUDE
from seqmine.search.constraints import Constraints, is_allowed
from seqmine.search.periods import Stability, next_lability
from seqmine.search.tree import Projection, Tree

ITEM_TALLY = np.dtype([("seen", "u4"), ("support", "u4"), ("bound", "i8")], align=True)
ITEM_RECORD = np.dtype(
    [
        ("position", "i8"),  # of the last sequence that held it
        ("lability", "i8"),
        ("row_gain", "i8"),
        ("gain", "i8"),  # the most that it adds to any pattern here
        ("prefix_gain", "i8"),  # the node's utility, over the rows that hold it
    ]
)


class ItemSurvey(NamedTuple):
    """Scratch space by item."""

    tallies: Array  # zero between surveys
    listed: Array  # the live items
    live: Array  # how many rows hold it, or 0 once it is dropped
    records: Array


def new_item_survey(items: int) -> ItemSurvey:
    listed, live = np.zeros((2, items + 1), np.uint32)
    return ItemSurvey(np.zeros(items, ITEM_TALLY), listed, live, np.zeros(items, ITEM_RECORD))


@inlined
def start_survey(survey: ItemSurvey) -> None:
    """Make no item live. The list still names those that were."""
    index = 0
    while survey.live[survey.listed[index]]:
        survey.live[survey.listed[index]] = 0
        index += 1


@inlined
def tally_row(tallies: Array, entries: Array, row: Record, number: int) -> None:
    """Add a row or a hit, and its bound, once to the tally of each item in its entries."""
    bound = row.bound
    for index in range(unsigned(row.begin), unsigned(row.end)):
        short_loop()
        tally = tallies[entries[index].item]
        support, total, fresh = tally.support, tally.bound, tally.seen != number + 1
        tally.seen, tally.support, tally.bound = number + 1, support + fresh, total + bound * fresh


@inlined
def judge_items(
    tree: Tree,
    survey: ItemSurvey,
    items: Array,
    kept: int,
    node: Record,
    min_utility: int,
    constraints: Constraints,
) -> int:
    """List after `kept` those of the tallied items that some pattern below the node can hold.

    At the root, an item's bound is its SWU. Below, dropping by that bound is IPS. An item may be
    given again, since this clears its tally. Returns the new length of the list.
    """
    least = min_utility if (tree.pruning.IPS if node.length else tree.pruning.SWU) else 0
    min_support, met, frequent, valuable = max(constraints.min_support, 1), 0, 0, 0
    for item in items:
        short_loop()
        tally = survey.tallies[item]
        support, bound = tally.support, tally.bound
        tally.seen, tally.support, tally.bound = 0, 0, 0
        met, frequent = met + (support > 0), frequent + (support >= min_support)
        if (bound >= least) & (support >= min_support):
            valuable += 1
            if is_allowed(item, node, constraints):
                survey.live[item], survey.listed[unsigned(kept)] = support, item
                kept += 1
    tree.counters.support += met - frequent
    tree.counters.SWU += (frequent - valuable) * (node.length == 0)
    tree.counters.IPS += (frequent - valuable) * (node.length > 0)
    return kept


@inlined
def _keep_live(survey: ItemSurvey, items: Array) -> int:
    kept = 0
    for item in items:
        survey.listed[kept] = item
        kept += survey.live[item] > 0
    return kept


@inlined
def drop_unstable_items(
    survey: ItemSurvey, items: Array, rows: Array, entries: Array, total: int, stability: Stability
) -> int:
    """MLPS for items: a pattern that holds one is at least as labile as the rows that hold it."""
    for item in items:
        survey.records[item].position = survey.records[item].lability = 0
    for row in rows:
        position = signed(row.sequence) + 1
        for entry in entries[row.begin : row.end]:
            record = survey.records[entry.item]
            if survey.live[entry.item] and record.position != position:
                period, record.position = position - record.position, position
                record.lability = next_lability(record.lability, period, stability.max_period)
                survey.live[entry.item] *= record.lability <= stability.max_lability
    for item in items:
        record = survey.records[item]
        lability = next_lability(record.lability, total - record.position, stability.max_period)
        survey.live[item] *= lability <= stability.max_lability
    return _keep_live(survey, items)


@inlined
def _capped_product(count: int, each: int) -> int:
    return MAX_MAGNITUDE if float(count) * each > MAX_MAGNITUDE else count * each


@inlined
def drop_slight_items(
    survey: ItemSurvey, items: Array, rows: Array, arena: Projection, later_items: int, least: int
) -> tuple[int, int]:
    """The length bound: each item after a child's own adds at most what the best item does.

    In one row, each adds at most the best entry, which tightens that row's own bounds. Returns the
    items that can still reach `least`, and the most that the later items can add.
    """
    for item in items:
        record = survey.records[item]
        record.position = record.gain = record.prefix_gain = 0
    for row in rows:
        position, prefix_gain, best_entry = signed(row.sequence) + 1, 0, 0
        for anchor in arena.anchors[row.first_anchor : row.end_anchor]:
            prefix_gain = max(prefix_gain, anchor.utility)
        for entry in arena.entries[row.begin : row.end]:
            if survey.live[entry.item]:
                record = survey.records[entry.item]
                fresh = record.position != position
                before = 0 if fresh else record.row_gain
                record.position, record.row_gain = position, max(before, entry.utility)
                record.prefix_gain += prefix_gain * fresh
                record.gain += max(0, entry.utility - before)
                best_entry = max(best_entry, entry.utility)
        row.later = min(row.remaining, _capped_product(later_items, best_entry))
        row.bound = min(row.bound, prefix_gain + best_entry + row.later)
    best = 0
    for item in items:
        best = max(best, survey.records[item].gain)
    later_gain = _capped_product(later_items, best)
    for item in items:
        record = survey.records[item]
        survey.live[item] *= record.prefix_gain + record.gain >= least - later_gain
    return _keep_live(survey, items), later_gain
