"""Itemsets that are periodic in many sequences (MHUPFPS)."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Annotated, Any, Unpack

from seqmine.core.divided import summed
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import counted, option, settings
from seqmine.core.options.amounts import Amount, Duration, check_support
from seqmine.core.options.declare import Option, whole_number, with_options
from seqmine.core.options.mining import (
    THRESHOLDS,
    ItemOptions,
    RunOptions,
    share_option,
    threshold_option,
)
from seqmine.core.span import notes_on_strays
from seqmine.core.store import Sequences
from seqmine.io.read import Source
from seqmine.miners.regulars import PERIOD_OPTIONS, Regularity, regularity
from seqmine.miners.request import Request
from seqmine.miners.run import best_rows, finish
from seqmine.results.description import Bars, Column, Miner, Report, Scatter, Unit
from seqmine.results.patterns import Patterns
from seqmine.results.report.words import FINDINGS, Words
from seqmine.search.periodic.mhupfps import periodic_search
from seqmine.search.periods import Stability

_TESTS = ("min_support_ratio", "max_period", "max_std", "min_utility_ratio")


def _check_sequences(value: Any, name: str) -> Any:
    """The paper's baseline has a ratio of 0, which asks for any sequence at all."""
    return 1 if re.fullmatch(r"0+(\.0*)?%?", str(value).strip()) else check_support(value, name)


class PeriodicOptions(ItemOptions, RunOptions, total=False):
    min_sequences: Annotated[
        Amount | None,
        Option(
            "Fewest sequences in which it is regular: 40, 2% or 0.02.",
            "N|%",
            check=_check_sequences,
            panel=THRESHOLDS,
            stands_for="min_support",
        ),
    ]
    min_occurrences: Annotated[
        int, Option("Fewest times that it occurs in each.", "N", 3, whole_number(), THRESHOLDS)
    ]
    min_support_ratio: Annotated[
        Amount | None, share_option("Least share of a sequence's steps that hold it.")
    ]
    max_period: Annotated[
        Duration | None, threshold_option("Longest wait for it: 3 steps, or 30d.", "PERIOD")
    ]
    max_lability: Annotated[
        Duration | None,
        threshold_option(
            "How far waits may overrun --max-period in a row; by default, 0.", "PERIOD"
        ),
    ]
    max_std: Annotated[
        Duration | None,
        threshold_option("Largest standard deviation of the waits: 1.5 or 5d.", "PERIOD"),
    ]
    min_utility_ratio: Annotated[
        Amount | None, share_option("Least share of a sequence's utility that it earns.")
    ]


def _too_short(data: Sequences, stability: Stability) -> Iterator[str]:
    if count := _count_short(data, stability):
        some = f"{count:,} of {counted(len(data), 'sequence')} cannot show a habit"
        yield some + ", being shorter than " + option("max_period") + "."


@summed
def _count_short(data: Sequences, stability: Stability) -> int:
    filled, times = data.lengths > 0, data.event_times()
    first, last = times[data.offsets[:-1][filled]], times[data.offsets[1:][filled] - 1]
    return int((stability.rounded(last) - stability.rounded(first) < stability.max_period).sum())


def _findings(found: Patterns, words: Words) -> Iterator[str]:
    assert isinstance(found.matching, Regularity)
    in_days = regularity(found.data, found.matching.tests)[0].calendar
    for row in found[:FINDINGS]:
        wait = f"{round(row['avg_period'], 1):,g} {'days' if in_days else 'steps'}"
        regulars = f"{words.count(row['support'])} had {words.path(row['pattern'])} regularly"
        yield f"{regulars}, every {wait} on average."


MINER = Miner(
    name="periodic",
    example="orders.csv --max-period 30d --min-sequences 10 --who regulars.csv",
    options=PeriodicOptions,
    measure="support",
    columns={
        "support": Column("The number of sequences for which it recurs regularly."),
        "share": Column("That number as a share of all sequences.", Unit.SHARE, spare=3),
        "utility_ratio": Column("Its mean share of those sequences' utility.", Unit.SHARE),
        "avg_period": Column("The average wait between one time and the next.", Unit.PERIOD),
        "period_std": Column("How much the waits vary: their mean standard deviation.", spare=2),
        "last": Column("In the list of who rebuys it: when they last did.", Unit.IDENTIFIER),
    },
    report=Report(
        "Periodic patterns",
        (Bars(), Scatter("avg_period", "support")),
        findings=_findings,
    ),
    thresholds=("min_sequences",),
    ignores=("attributes", "label", "levels"),
)


@with_options(PeriodicOptions)
def periodic(data: Sequences | Source, **options: Unpack[PeriodicOptions]) -> Patterns:
    """What do many customers each rebuy regularly? Ranked by how many do.

    Returns:
        `Patterns` whose `sequences()` lists who rebuys each itemset, and who is overdue.

    >>> import seqmine
    >>> weeks = ["milk", "tea", "milk", "jam", "milk"]
    >>> seqmine.periodic([weeks, weeks], max_period=2, min_sequences=2)["pattern"].to_list()
    [[['milk']]]
    """
    request = Request.of(MINER, data, options)
    data, given = request.data, request.options
    if data.levels:
        raise SeqmineError(
            option("levels"), " has no meaning for periodic, which finds single itemsets."
        )
    if all(given[name] is None for name in (*_TESTS, "max_lability")):
        given = request.but(max_period=3, min_support_ratio=Fraction(3, 10)).options
        defaults = settings(max_period=3, min_support_ratio=0.3)
        request.notes.append("No test of regularity was given, so this uses " + defaults + ".")
    constraints = request.constraints(request.min_support())
    tests = {name: given[name] for name in (*_TESTS, "max_lability", "min_occurrences")}
    regular, periods = regularity(data, tests)
    request.record(**periods.resolved({name: tests[name] for name in PERIOD_OPTIONS}))
    request.record(**{name: one for name, one in tests.items() if name not in PERIOD_OPTIONS})
    if periods.calendar:
        request.notes.extend(notes_on_strays(data))
    if periods.calendar and given["max_period"] is not None:
        request.notes.extend(_too_short(data, periods.stability))
    search, database = periodic_search(data, constraints, regular)
    outcome = best_rows(request, search, database)
    found = outcome.rows.columns
    columns = {
        "utility_ratio": found["utility_ratio"],
        "avg_period": found["avg_period"] / periods.ticks_per_unit,
        "period_std": found["period_std"] / periods.ticks_per_unit,
    }
    unit = "are in days" if periods.calendar else "count steps"
    miner = MINER.changing("avg_period", caption=f"Periods {unit}.")
    if data.utilities is None and tests["min_utility_ratio"] is None:
        miner = miner.changing("utility_ratio", hidden=True)
    return finish(request, outcome, columns, Regularity(tests=tests), miner)
