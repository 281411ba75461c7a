"""The tests of regularity, who passes them for each itemset, and who is overdue."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl

from seqmine.core.clock import FOREVER
from seqmine.core.compiled import Array
from seqmine.core.divided import holder_rows
from seqmine.core.errors import SeqmineError
from seqmine.core.pattern_list import PatternList
from seqmine.core.span import log_span
from seqmine.core.store import Sequences
from seqmine.miners.matching import Holders, Matching, in_codes_of
from seqmine.miners.period_settings import PeriodSettings, period_settings
from seqmine.results.patterns import Patterns
from seqmine.results.text import pattern_texts
from seqmine.search.periodic.listing import Habits, find_habits
from seqmine.search.periodic.lists import RegularityTests

PERIOD_OPTIONS = ("max_period", "max_lability", "max_std")


def regularity(data: Sequences, given: Mapping[str, Any]) -> tuple[RegularityTests, PeriodSettings]:
    """The checked options that test regularity, in this data's units."""
    periods = period_settings(data, {name: given[name] for name in PERIOD_OPTIONS}, None)
    tests = RegularityTests(
        periods.calendar,
        periods.stability,
        given["min_occurrences"],
        given["min_support_ratio"] or Fraction(0),
        given["min_utility_ratio"],
        periods.amounts.get("max_std"),
    )
    return tests, periods


@dataclass(frozen=True)
class Regularity(Matching):
    """A sequence holds a row when the itemset passes the same tests of regularity in it."""

    tests: Mapping[str, Any] = field(default_factory=dict)  # as given, so they suit any data
    qualifier = "regularly"

    def holders(self, found: Patterns, data: Sequences, **overrides: Any) -> Holders:
        if overrides:
            raise SeqmineError("Gaps and spans have no meaning for periodic's single itemsets.")
        patterns, known = in_codes_of(data, found)
        rows, sequences = Holders.of(_regulars(data, regularity(data, self.tests)[0], patterns))
        return Holders(known[rows], sequences)

    def listing(self, found: Patterns, data: Sequences) -> pl.DataFrame:
        """One row for each pattern and each sequence in which it qualifies, or has `lapsed`.

        `since_last` runs from its last occurrence to the log's last time. A row is `overdue` when
        that is longer than a calendar `max_period`, or else than its own longest gap.
        """
        patterns, (tests, settings) = in_codes_of(data, found)[0], regularity(data, self.tests)
        rows, max_period = _habits(data, tests, patterns), tests.stability.max_period
        end = None if data.times is None else tests.stability.rounded(log_span(data)[1])
        now = pl.col("last") if end is None else pl.lit(end)
        times = pl.col("positions" if tests.calendar else "times")
        since_last, gaps = (now - times.list.last()).clip(0), times.list.diff(1, "drop")
        patience = (
            pl.lit(max_period) if tests.calendar and max_period < FOREVER else gaps.list.max()
        )
        periods = pl.concat_list("first", "positions", "last").list.diff(1, "drop")
        overdue = (since_last > patience) | (pl.col("lapsed") & (periods.list.last() > max_period))
        rows = rows.filter(~pl.col("lapsed") | overdue)
        unit, period_unit = data.clock.ticks_per_reported_unit, settings.ticks_per_unit
        return rows.select(
            pattern=pattern_texts(patterns, data).gather(rows["pattern"]),
            sequence=data.sequence_ids().gather(rows["sequence"]),
            occurrences="occurrences",
            utility_ratio=pl.when(pl.col("total") > 0).then(pl.col("utility") / pl.col("total")),
            avg_period=pl.col("average") / period_unit,
            period_std=pl.col("deviation") / period_unit,
            periods=periods / period_unit if tests.calendar else periods,
            last=data.clock.as_written(rows["times"].list.last()),
            usual_gap=gaps.list.median() / unit,
            since_last=since_last / unit,
            overdue=overdue,
            lapsed="lapsed",
        )


@holder_rows
def _regulars(data: Sequences, tests: RegularityTests, patterns: PatternList) -> pl.DataFrame:
    parts = find_habits(data, tests, patterns)
    records = np.concatenate([part.records[~part.records["lapsed"]] for part in parts])
    return pl.DataFrame({name: records[name].copy() for name in ("pattern", "sequence")})


@holder_rows
def _habits(data: Sequences, tests: RegularityTests, patterns: PatternList) -> pl.DataFrame:
    times = data.event_times()
    return pl.concat(_rows(part, times) for part in find_habits(data, tests, patterns))


def _rows(habits: Habits, times: Array) -> pl.DataFrame:
    records, occurrences = habits
    lists = pl.DataFrame(
        {
            "record": np.repeat(np.arange(len(records)), records["occurrences"]),
            "positions": occurrences["position"],
            "times": times[occurrences["begin"]],
        }
    )
    own = pl.DataFrame({name: records[name].copy() for name in records.dtype.names or ()})
    return own.hstack(lists.group_by("record", maintain_order=True).all())
