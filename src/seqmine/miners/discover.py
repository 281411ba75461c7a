"""`discover`: what in a log is more than popularity, heavy buyers and the calendar."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Annotated, Unpack

import numpy as np
import polars as pl

from seqmine.core.divided import Divided
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.options.amounts import Amount, check_alpha
from seqmine.core.options.declare import Option, with_options
from seqmine.core.options.mining import THRESHOLDS, FrequentOptions
from seqmine.core.progress import progress_bar
from seqmine.core.store import Sequences
from seqmine.io.read import Source
from seqmine.miners.discovery.findings import search
from seqmine.miners.discovery.groups import group_numbers, shortlist
from seqmine.miners.discovery.judge import DEFAULT_ALPHA, Order, pattern_list
from seqmine.miners.discovery.report import company_map, order_map, sentences
from seqmine.miners.request import Request
from seqmine.miners.run import choose, finish, ranking_for
from seqmine.results.description import (
    Column,
    Miner,
    Report,
    Shortlist,
    Unit,
)
from seqmine.results.patterns import Patterns
from seqmine.search.running.protocol import Batch
from seqmine.search.running.runner import Outcome


class DiscoverOptions(FrequentOptions, total=False):
    alpha: Annotated[
        Amount,
        Option(
            "Greatest chance of any false report.", "SHARE", DEFAULT_ALPHA, check_alpha, THRESHOLDS
        ),
    ]


MINER = Miner(
    name="discover",
    example="orders.csv --sequence customer --time date --item product",
    options=DiscoverOptions,
    measure="evidence",
    columns={
        "order": Column(
            "In order: proven to run this way. Unclear: it leans this way, unproven. Either: the "
            "reverse is nearly as common. Together: at the same time."
        ),
        "lift": Column(
            "How many times as common as chance would make it, at its weakest link. A step that "
            "nearly every sequence takes has a lift near 1, and is listed for its order."
        ),
        "extra": Column("How many cases are beyond what chance would give.", Unit.COUNT, spare=3),
        "max_gap": Column("The most time between its steps. Empty means any time later."),
        "evidence": Column("How firmly the data rule out chance.", Unit.COUNT, spare=2),
        "group": Column(
            "Findings that share a number tell one story, such as a range or a cycle.",
            Unit.IDENTIFIER,
            spare=1,
        ),
        "cases": Column("Which cases are counted: first times, repeats or all.", hidden=True),
        "observed": Column("The cases of the last item after, or with, the rest.", hidden=True),
        "expected": Column("How many cases chance would give.", hidden=True),
        "base_support": Column("The sequences that hold all but the last item.", hidden=True),
    },
    report=Report(
        "What is really going on",
        (order_map, company_map),
        findings=sentences,
        columns_first=("order", "lift", "extra"),
    ),
    shortlist=Shortlist(shortlist, "the best of each order"),
)


@with_options(DiscoverOptions)
def discover(data: Sequences | Source, **options: Unpack[DiscoverOptions]) -> Patterns:
    """What is more than popularity, heavy buyers and the calendar? Ranked by evidence.

    It needs no threshold, gives each finding once, and tells "go together" from "in this order".

    Returns:
        `Patterns` with the columns pattern, length, support, share, order, lift, extra, max_gap,
        evidence and group, and the counts behind them: cases, observed, expected and base_support.

    >>> import seqmine
    >>> found = seqmine.discover(seqmine.generate("shop"))
    >>> found[0]["pattern"], found[0]["order"]
    ([['Flour'], ['Cake tin'], ['Icing sugar']], 'in order')
    """
    request = Request.of(MINER, data, {**options, "min_support": options["min_support"] or 1})
    _refuse_what_has_no_meaning(request)
    constraints = request.constraints(request.min_support())
    request.record(alpha=options["alpha"])
    with progress_bar(options["progress"]):
        patterns, table, stopped = search(request, constraints)
    request.notes.extend(verdict := [] if stopped else _verdict(table))
    columns = {name: table[name].to_numpy() for name in ("support", "evidence")}
    rows = Batch(pattern_list(patterns), columns | {"row": np.arange(len(table))})
    outcome = choose(request, Outcome(rows, Counter(), stopped), ranking_for(request, "evidence"))
    ranked = outcome.rows.columns["row"]
    itemsets = [{item for step in patterns[row] for item in step} for row in ranked]
    groups = pl.Series(
        "group", group_numbers(itemsets, table["evidence"][ranked].to_list()), pl.Int64
    )
    table = table[ranked].insert_column(table.get_column_index("cases"), groups)
    report = MINER.report._replace(findings=partial(sentences, verdict=verdict))
    return finish(
        request, outcome, table.to_dict(), miner=replace(MINER, report=report), advise=False
    )


def _refuse_what_has_no_meaning(request: Request) -> None:
    if request.data.levels:
        raise SeqmineError("discover takes no nested sequences. Leave out ", option("levels"), ".")
    if isinstance(request.data, Divided):
        raise SeqmineError(
            "discover needs the whole log in memory, but it is in partitions. Raise ",
            *(option("memory"), ", leave out ", option("partitions"), ", or read a sample of it."),
        )
    for name in ("scheduler", "client", "without"):
        if request.options[name] is not None:
            raise SeqmineError(
                "discover has one method, on one machine. Leave out ", option(name), "."
            )


def _verdict(table: pl.DataFrame) -> list[str]:
    if table.is_empty():
        return ["Nothing stands out from chance. A small log may hold too few cases to tell."]
    is_proven = (table["order"] == Order.IN_ORDER.value).any()
    return [] if is_proven else ["No order was proven: no item is shown to lead to another."]
