"""Findings that tell one story, such as a product range or a cycle, and the few to show first."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from seqmine.miners.discovery.judge import Order
from seqmine.results.patterns import Patterns

_SHOWN_ORDERS = list(map(str, (Order.IN_ORDER, Order.TOGETHER, Order.EITHER, Order.UNCLEAR)))
_MOST_JOINED = 16


def group_numbers(itemsets: Sequence[set[int]], evidence: Sequence[float]) -> list[int]:
    """A number from 1 for each finding, given the strongest first.

    A finding unites the small groups that it shares an item with, if it has half the evidence of
    their best. Otherwise it joins the weakest group that has half of its items, or starts its own.
    """
    homes: dict[int, int] = {}  # by item; a group goes by its first row
    merged_into = list(range(len(itemsets)))

    def group_of(row: int) -> int:
        while row != merged_into[row]:
            row = merged_into[row]
        return row

    sizes: Counter[int] = Counter()
    for row, items in enumerate(itemsets):
        shares = Counter(group_of(homes[item]) for item in items if item in homes)
        peers = sorted(group for group in shares if 2 * evidence[row] >= evidence[group])
        if not peers or sum(sizes[group] for group in peers) > _MOST_JOINED:
            most, group = max(((count, group) for group, count in shares.items()), default=(0, 0))
            peers = [group if 2 * most >= len(items) else row]
        for other in (*peers[1:], row):
            merged_into[other] = peers[0]
        new = [item for item in items if item not in homes]
        sizes[peers[0]] = sum(sizes[group] for group in peers) + len(new)
        homes |= dict.fromkeys(new, row)
    numbers: dict[int, int] = {}
    return [numbers.setdefault(group_of(row), len(numbers) + 1) for row in range(len(itemsets))]


def shortlist(found: Patterns, limit: int) -> pl.Series:
    """The positions of the first rows of each order. Each group gets one before any gets two."""
    return (
        found.measures.select("group", pl.col("order").cast(pl.Enum(_SHOWN_ORDERS)))
        .with_row_index()
        .with_columns(repeat=pl.col("index").rank("ordinal").over("order", "group"))
        .sort("repeat", "index")
        .with_columns(turn=pl.int_range(pl.len()).over("order"))
        .sort("turn", "order")
        .head(limit)
        .sort("order", "index")["index"]
    )
