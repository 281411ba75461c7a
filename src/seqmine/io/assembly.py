"""The last step of every reader: tidy itemsets, exact utilities and the stated limits."""

from dataclasses import replace

import numpy as np

from seqmine.core.errors import SeqmineError
from seqmine.core.limits import MAX_EVENTS, MAX_ITEMS, MAX_LEVELS
from seqmine.core.store import Sequences
from seqmine.io.values.exact import Exact, check_total, fit_utilities

_LIMITS = {"events": MAX_EVENTS, "distinct items": MAX_ITEMS, "levels of nesting": MAX_LEVELS}
_EVENTS_IN_A_BLOCK = 1 << 15


def check_limit(what: str, count: int, source: str) -> None:
    if count > _LIMITS[what]:
        raise SeqmineError(
            f"There are too many {what} in {source}: the limit is {_LIMITS[what]:,}."
        )


def assembled(draft: Sequences, utilities: Exact | None) -> Sequences:
    """The store for a draft whose itemsets may be unsorted and hold an item twice.

    The draft's own arrays may be changed.
    """
    check_limit("events", len(draft.items), draft.summary.source)
    check_limit("distinct items", len(draft.item_names), draft.summary.source)
    data = replace(draft, item_names=draft.item_names.alias("item"))
    if utilities is not None:
        utilities = fit_utilities(utilities).reduced()
        check_total(utilities, "utilities")
        data = replace(data, utilities=utilities.values, utility_scale=10**utilities.decimals)
    joined = data.scopes[1:] == 0
    if joined.any() and (joined & (data.items[1:] <= data.items[:-1])).any():
        return _with_tidy_itemsets(data)
    return data


def _with_tidy_itemsets(data: Sequences) -> Sequences:
    """Sorted in place and a few sequences at a time, to take little more than the store."""
    items = np.require(data.items, requirements="W")
    utilities = None if data.utilities is None else np.require(data.utilities, requirements="W")
    is_kept = np.ones(len(items), np.bool_)
    edges = data.offsets[data.offsets.searchsorted(range(0, len(items), _EVENTS_IN_A_BLOCK))]
    for block in map(slice, edges, [*edges[1:], None]):
        keys = np.cumsum(data.scopes[block] > 0, dtype=np.int64) * MAX_ITEMS + items[block]
        order = keys.argsort(kind="stable")
        items[block], is_kept[block] = items[block][order], np.diff(keys[order], prepend=0) > 0
        if utilities is not None:
            firsts = np.flatnonzero(is_kept[block])
            utilities[block][firsts] = np.add.reduceat(utilities[block][order], firsts)
    data = replace(data, items=items, utilities=utilities)
    if is_kept.all():
        return data
    offsets = data.offsets - np.searchsorted(np.flatnonzero(~is_kept), data.offsets)
    return data.with_events(is_kept, offsets, data.scopes[is_kept])
