"""Frequent sequential patterns: PrefixSpan, and PrefixMDSpan for nested sequences."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Unpack

import numpy as np

from seqmine.core.options.declare import with_options
from seqmine.core.options.mining import CountOptions
from seqmine.core.store import Sequences
from seqmine.io.read import Source
from seqmine.miners.request import Request, reading_for_count
from seqmine.miners.run import best_rows, finish
from seqmine.results.description import Bars, Column, Flows, Miner, Report, Timeline
from seqmine.results.patterns import Patterns
from seqmine.search.running.collector import Ranking
from seqmine.search.running.protocol import Batch, unrefined
from seqmine.search.support.support_search import support_search

# The conditions that a pattern may meet while a longer one with the same occurrences does not.
_LOST_BY_GROWING = (
    *("max_length", "max_itemset_size", "no_repeats", "exclude", "starts_with", "ends_with"),
    *("min_gap", "max_gap", "max_span"),
)
OCCURRENCES = Column("The number of steps at which it starts, within the time limits.")

MINER = Miner(
    name="frequent",
    example="log.csv --sequence user --time when --item page --min-support 2%",
    options=CountOptions,
    measure="support",
    columns={"occurrences": OCCURRENCES},
    report=Report("Frequent patterns", (Flows(), Bars(), Timeline())),
    selective=True,
    reading=reading_for_count,
)


@with_options(CountOptions)
def frequent(data: Sequences | Source, **options: Unpack[CountOptions]) -> Patterns:
    """Which sequences of events are common? Ranked by support, or by occurrences.

    Returns:
        `Patterns` with the columns pattern, length, support and share, and occurrences if counted.

    >>> import seqmine
    >>> found = seqmine.frequent([["a", "b", "c"], ["a", "c"]], min_support=2, min_length=2)
    >>> found[0]
    {'pattern': [['a'], ['c']], 'length': 2, 'support': 2, 'share': 1.0}
    """
    miner = replace(MINER, measure="occurrences") if options["count"] == "occurrences" else MINER
    request = Request.of(miner, data, options)
    measure, top_closed = miner.measure, request.options["top"] and options["closed"]
    by_cover = bool(top_closed) and not request.counts_occurrences
    search, database = support_search(
        request.data,
        request.constraints(request.min_support()),
        request.time_limits,
        refine=_with_cover_hash if by_cover else unrefined,
        by_occurrences=request.counts_occurrences,
        covers=by_cover,
        backscan=can_backscan(request),
    )
    ranking = None
    if top_closed:
        # Each distinct set of sequences leaves at least one closed pattern of that support.
        kinds = (measure, "cover_hash") if by_cover else (measure,)
        ranking = Ranking(measure, request.options["top"], kinds=kinds)
    outcome = best_rows(request, search, database, ranking)
    return finish(request, outcome, {measure: outcome.rows.columns[measure].astype(np.int64)})


def can_backscan(request: Request) -> bool:
    given = (request.options[name] for name in _LOST_BY_GROWING)
    if request.data.hierarchy:
        return False  # an item's ancestors are always beside it, but no pattern may hold them there
    return request.filters_after and all(value is None or value is False for value in given)


def _with_cover_hash(batch: Batch) -> Iterable[Batch]:
    """A collision makes two covers count as one, which only keeps the floor lower."""
    mixed = (batch.covers.astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> 29
    return [batch.with_columns(cover_hash=np.add.reduceat(mixed, batch.cover_starts()))]
