"""High-utility sequential patterns, plain, periodic or stable (SPHUSPM)."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import Annotated, Any, Unpack

import numpy as np
import polars as pl

from seqmine.core.clock import FOREVER
from seqmine.core.compiled import Array
from seqmine.core.divided import Divided, summed
from seqmine.core.errors import SeqmineError
from seqmine.core.limits import MAX_MAGNITUDE
from seqmine.core.messages import option
from seqmine.core.options.amounts import Amount, Duration, is_percentage, number, share
from seqmine.core.options.declare import with_options
from seqmine.core.options.mining import FrequentOptions, threshold_option
from seqmine.core.span import notes_on_strays
from seqmine.core.store import Sequences, total_utility
from seqmine.core.units import number_text, unscaled
from seqmine.io.read import Source
from seqmine.miners.period_settings import PERIOD_COLUMNS, PeriodSettings, period_settings
from seqmine.miners.request import Request
from seqmine.miners.run import best_rows, finish
from seqmine.results.description import Bars, Column, Miner, Report, Scatter, Timeline
from seqmine.results.patterns import Patterns
from seqmine.results.report.words import FINDINGS, Words
from seqmine.search.constraints import ENDS, STARTS, Constraints
from seqmine.search.periods import PeriodLimits
from seqmine.search.running.protocol import Batch
from seqmine.search.utility.calendar_periods import CalendarCheck
from seqmine.search.utility.sphuspm import utility_search

_PERIOD_OPTIONS = ("max_period", "max_lability", "min_period", "min_avg_period", "max_avg_period")


class UtilityOptions(FrequentOptions, total=False):
    min_utility: Annotated[
        Amount | None, threshold_option("Least utility: 5000, or 1.2% of the total.", "X|%")
    ]
    max_period: Annotated[
        Duration | None,
        threshold_option(
            "Longest wait for it to recur: 20 sequences, 1% of them, or 7d.", "PERIOD"
        ),
    ]
    max_lability: Annotated[
        Duration | None,
        threshold_option(
            "How far waits may overrun --max-period in a row; by default, 0.", "PERIOD"
        ),
    ]
    min_period: Annotated[
        Duration | None, threshold_option("Shortest wait between two occurrences.", "PERIOD")
    ]
    min_avg_period: Annotated[Duration | None, threshold_option("Least average wait.", "PERIOD")]
    max_avg_period: Annotated[Duration | None, threshold_option("Most average wait.", "PERIOD")]


def _findings(found: Patterns, words: Words) -> Iterator[str]:
    for row in found[:FINDINGS]:
        yield (
            f"{words.count(row['support'])} had {words.row(row)}, worth "
            f"{number_text(row['utility'])} in all ({words.utility}, once for each {words.noun})."
        )


MINER = Miner(
    name="utility",
    example="orders.csv --quantity units --price each --top 20",
    options=UtilityOptions,
    measure="utility",
    columns={
        "utility": Column("What its best occurrence for each sequence is worth, added up."),
        **PERIOD_COLUMNS,
    },
    report=Report(
        "High-utility patterns",
        (
            Scatter("support", "utility"),
            Bars(),
            Timeline(),
        ),
        findings=_findings,
    ),
    thresholds=("min_support", "min_utility"),
    selective=True,
)


@with_options(UtilityOptions)
def utility(data: Sequences | Source, **options: Unpack[UtilityOptions]) -> Patterns:
    """Which sequences of events earn most, and which of those recur steadily?

    Returns:
        `Patterns` with `frequent`'s columns, utility and the periods, ranked by utility.

    >>> import seqmine
    >>> import polars as pl
    >>> log = {"sequence": [1, 1], "time": [1, 2], "item": ["a", "b"], "utility": [5, 20]}
    >>> row = seqmine.utility(pl.DataFrame(log), min_utility=21)[0]
    >>> row["pattern"], row["utility"]
    ([['a'], ['b']], 25)
    """
    request = Request.of(MINER, data, options)
    data = request.data
    request.notes.extend(_what_utility_is(data))
    min_utility, min_support = _min_utility(request), request.min_support()
    given = {name: request.options[name] for name in _PERIOD_OPTIONS}
    periods = period_settings(data, given, len(data))
    request.record(**periods.resolved(given))
    if periods.calendar:
        request.notes.extend(notes_on_strays(data))
        constraints, checks = _by_calendar(request, periods, request.constraints(min_support))
    else:
        constraints = request.constraints(max(min_support, _least_support(periods, len(data))))
        refine = partial(_within_limits, periods.limits, len(data))
        checks = {"stability": periods.stability, "refine": refine}
    search, database = utility_search(
        data, constraints, request.time_limits, min_utility=min_utility, **checks
    )
    outcome = best_rows(request, search, database)
    unit = "are in days" if periods.calendar else "count sequences"
    miner = MINER.changing("max_period", caption=f"Periods {unit}.")
    asked = {"avg_period" if "avg" in name else name for name in periods.amounts}
    miner = miner.changing(*{"min_period", "avg_period"} - asked, spare=2)
    miner = miner if asked else miner.changing("max_period", spare=2)
    return finish(request, outcome, _columns(outcome.rows, data, periods), miner=miner)


def _what_utility_is(data: Sequences) -> Iterator[str]:
    values = option("price") + " or " + option("profits")
    if data.utilities is None:
        columns = option("utility") + ", or " + option("quantity") + " with " + values
        yield "The data has no utilities, so each event is worth 1. Name them with " + columns + "."
    elif data.summary.counts_units:
        column = data.summary.columns["quantity"][0]
        yield f"Utility is {column} alone. For money, add " + values + "."


def _min_utility(request: Request) -> int:
    """The threshold in the store's scaled units."""
    given, data = request.options["min_utility"], request.data
    if given is None:
        return -MAX_MAGNITUDE
    name, setting = option("min_utility"), option("min_utility", given)
    if is_percentage(given):
        if (total := total_utility(data)) <= 0:
            cause = " is a share of the total utility, which is not positive."
            raise SeqmineError(setting, cause, " Give an absolute number.")
        least = math.ceil(share(given, name) * total)
    else:
        amount = number(given, name, "a number, or a share such as 1.2%")
        if amount < 0 and not _count_losses(data):
            raise SeqmineError(name, f" is {given}, but no utility in the data is negative.")
        if 0 < amount < 1 == data.utility_scale:
            advice = f" is an amount. For a share, write {float(amount * 100):g}%."
            request.notes.append(setting + advice)
        least = math.ceil(amount * data.utility_scale)
    request.record(min_utility=Fraction(least, data.utility_scale))
    return max(-MAX_MAGNITUDE, min(least, MAX_MAGNITUDE + 1))


@summed
def _count_losses(data: Sequences) -> int:
    return int(np.count_nonzero(data.event_utilities() < 0))


def _least_support(periods: PeriodSettings, total: int) -> int:
    """The least support k at which the average period, total / (k + 1), is short enough."""
    longest = periods.limits.max_average
    return math.ceil(total / longest) - 1 if longest else total + 1


def _within_limits(limits: PeriodLimits, total: int, rows: Batch) -> Iterator[Batch]:
    counts = rows.columns["support"] + np.int64(1)
    yield rows.with_columns(avg_period=total / counts).take(
        limits.met_by(rows.columns, total, counts)
    )


def _by_calendar(
    request: Request, periods: PeriodSettings, constraints: Constraints
) -> tuple[Constraints, dict[str, Any]]:
    data = request.data
    kind: Any = CalendarCheck
    if isinstance(data, Divided):
        from seqmine.search.partitions.calendar import GatheredCalendar

        kind = GatheredCalendar
    check = kind(data, request.time_limits, periods.limits)
    may_start, may_end = check.count_item_events(data) >= constraints.min_support
    checks: dict[str, Any] = {"refine": check}
    if isinstance(check, CalendarCheck):
        checks["item_times"] = (
            check.list_item_times(data, may_start, check.first),
            check.list_item_times(data, may_end, check.last),
        )
    return _restrict_end_items(constraints, may_start, may_end), checks


def _restrict_end_items(constraints: Constraints, may_start: Array, may_end: Array) -> Constraints:
    """Narrow `starts_with` and `ends_with` to the items that these masks mark."""
    roles = constraints.roles.copy()
    for role, is_limited, mask in (
        (STARTS, constraints.limits_start, may_start),
        (ENDS, constraints.limits_end, may_end),
    ):
        if not is_limited:
            roles |= role
        roles[~mask] &= ~np.uint8(role)
    last_start_item = int(np.flatnonzero(roles & STARTS).max(initial=-1))
    return constraints._replace(
        roles=roles, limits_start=True, limits_end=True, last_start_item=last_start_item
    )


def _columns(rows: Batch, data: Sequences, periods: PeriodSettings) -> dict[str, Any]:
    found, unit = rows.columns, periods.ticks_per_unit
    happens_once = pl.Series(found["min_period"] == FOREVER)
    columns = {
        "utility": unscaled(found["utility"], data.utility_scale),
        "min_period": unscaled(found["min_period"], unit).set(happens_once, None),
        "avg_period": found["avg_period"] / unit,
        "max_period": unscaled(found["max_period"], unit),
    }
    if "max_period" in periods.amounts:
        columns["lability"] = unscaled(found["lability"], unit)
    return columns
