"""`explain`: where, when and for whom one pattern occurs, and how that reads."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, Unpack

import numpy as np
import polars as pl
import polars.selectors as cs

from seqmine.analysis.evidence import Evidence
from seqmine.analysis.findings import Findings, Section
from seqmine.analysis.funnel import MISSES
from seqmine.core.clock import step_count
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import counted, worded
from seqmine.core.options.amounts import Duration
from seqmine.core.options.declare import with_options
from seqmine.core.options.mining import TimeOptions, threshold_option
from seqmine.core.pattern_list import PatternList
from seqmine.core.store import Sequences
from seqmine.core.units import number_text, time_text
from seqmine.io.lookup import did_you_mean
from seqmine.io.read import Source, as_sequences
from seqmine.miners.discovery.figures import (
    ORDER_SENTENCES,
    SCHEMA,
    against_chance,
    counts_sentence,
    verdict_sentence,
)
from seqmine.miners.matching import TIME_LIMITS, matching_of
from seqmine.miners.period_settings import PERIOD_COLUMNS, period_settings
from seqmine.results.description import Column, Unit
from seqmine.results.formatting import column_texts, durations
from seqmine.results.parsing import PatternLike, parse_pattern
from seqmine.results.patterns import Row
from seqmine.results.report.words import Words, limits_text, percent

EXPLAIN_TABLES = (
    *("events", "sequences", "missed", "steps", "funnels"),
    *("orders", "groups", "periods", "summary"),
)
_INFO = worded(python="seqmine.info(data)", command="`seqmine info`")
_GENERAL_HINT = ' A pattern reads like "(a, b) -> c", and ' + _INFO + " lists the top items."
_LENGTHS_OF_TIME = ("gap", "span", "wait", "median_gap", "lower_quartile", "upper_quartile")
_AGAINST_CHANCE = ("observed", "expected", "lift", "extra", "order")
_HOW = dict(
    zip(MISSES, ("came late", "came early", "came at the same time", "never came"), strict=True)
)
_COLUMNS = {
    "step": Column("The place in the pattern."),
    "items": Column("What happens at this step."),
    "reached": Column("How many got as far as this step."),
    "conversion": Column(
        "Of those that reached the step before, the share that went on to this one.", Unit.SHARE
    ),
    "median_gap": Column("Half of those that finished took less than this since the step before."),
    "lower_quartile": Column("A quarter took less than this."),
    "upper_quartile": Column("A quarter took more than this."),
    "value": Column("What the group's sequences have in common."),
    "sequences": Column("How many are in the group."),
    "began": Column("How many reached the first step."),
    "support": Column("How many went through the whole pattern."),
    "share": Column("That number as a share of the group.", Unit.SHARE),
    "lift": Column(
        "How many times as common the pattern is in the group as among all that have a value."
    ),
    "sequence": Column("Whose events these are."),
    "item": Column("What happened."),
    "time": Column("When that step happened.", Unit.IDENTIFIER),
    "next": Column("The step that should have followed."),
    "came": Column("Whether it came too late, too early, at the same time, or never afterwards."),
    "wait": Column("How long it took to come."),
    "gap": Column("The time since the step before."),
    "utility": Column("What the matched events were worth."),
    "units": Column("The quantity in the matched events."),
    "start": Column("When the first step happened.", Unit.IDENTIFIER),
    "end": Column("When the last step happened.", Unit.IDENTIFIER),
    "span": Column("The time from the first step to the last."),
    "period": Column("The wait from one occurrence to the next.", Unit.PERIOD),
    **PERIOD_COLUMNS,
}


class ExplainOptions(TimeOptions, total=False):
    max_period: Annotated[
        Duration | None,
        threshold_option(
            "Measure lability against this wait: 20 sequences, 1% of them, or 7d.", "PERIOD"
        ),
    ]


@with_options(ExplainOptions)
def explain(
    data: Sequences | Source, pattern: PatternLike, **options: Unpack[ExplainOptions]
) -> "Explanation":
    """Show where a pattern occurs, and when.

    The pattern is text such as "(a, b) -> c" or "a => b", lists such as [["a", "b"], ["c"]], or a
    result's row such as `found[0]`. A row brings the limits that it was mined with.
    With `min_gap=0`, a step may also come at the same time as the one before.

    Returns:
        An `Explanation`, with the pattern's support and a table for each question about it.

    >>> import seqmine
    >>> seqmine.explain([["a", "b"], ["b", "a"], ["a", "c", "b"]], "a -> b").support
    2
    """
    if not len(data := as_sequences(data)):
        raise SeqmineError("The data has no sequences. A pickled result keeps none: give the log.")
    return Explanation(data, pattern, options)


class Explanation(Evidence, Findings):
    """Where and when one pattern occurs. Lengths of time are in days if the times are dates.

    `steps` and the median span time each sequence's earliest occurrence. `events` and `sequences`
    show the one with the most utility, and the earliest of those.
    """

    timed_tables = ("events", "sequences", "missed", "steps", "periods", "summary")

    def __init__(self, data: Sequences, pattern: PatternLike, options: Mapping[str, Any]) -> None:
        given = {name: value for name, value in options.items() if value is not None}
        among, mined_with, self._alpha, self._qualifier = None, {}, None, ""
        if isinstance(pattern, Row):
            matching = matching_of(row := pattern.alone())
            data, mined_with = matching.population(row, data), next(matching.by_limits(row))[1]
            self._alpha, self._qualifier = row.stats.thresholds.get("alpha"), matching.qualifier
            if matching.qualifier:
                among = np.isin(np.arange(len(data)), matching.holders(row, data).sequences)
        self._options = options = {**options, **mined_with, **given}
        self.settings = {name: value for name, value in options.items() if value is not None}
        limits = data.clock.time_limits(*(options[name] for name in TIME_LIMITS))
        if "min_gap" in given and 0 in (limits.min_gap, step_count(given["min_gap"])):
            limits = limits._replace(same_time=True)
        periods = period_settings(data, {"max_period": options["max_period"]}, len(data))
        super().__init__(data, _coded(data, pattern), limits, periods, among)

    @property
    def reverse_support(self) -> int:
        return int(self.orders["support"][1])

    @cached_property
    def chance(self) -> dict[str, Any]:
        """`discover`'s figures. A single item, a habit, nested steps or tied steps have none."""
        if self._limits.same_time or self._qualifier:
            return {}
        return against_chance(self.data, self._coded, self._options, self._alpha) or {}

    @property
    def expected(self) -> float | None:
        """How many cases chance would give."""
        return self.chance.get("expected")

    @property
    def lift(self) -> float | None:
        """Observed over expected, for the weakest link."""
        return self.chance.get("lift")

    @property
    def order(self) -> str | None:
        """As in `discover`, or "reversed" if it leans the other way."""
        return self.chance.get("order")

    @property
    def lability(self) -> float | None:
        """The largest lability, if `max_period` was given."""
        values: list[float] = list(self.periods.get_column("lability", default=[]))
        return max(values, default=None)

    @property
    def summary(self) -> pl.DataFrame:
        """The headline figures, as one row. `min_period` leaves out the two end periods."""
        period = pl.col("period")
        own = period.filter(pl.col("between") == "ends") if self.calendar else period
        return self.periods.select(
            pattern=pl.lit(self.pattern),
            support=pl.lit(self.support, pl.Int64),
            share=self.share,
            utility=pl.lit(pl.Series([self.utility])),
            reverse_support=pl.lit(self.reverse_support, pl.Int64),
            **{name: pl.lit(self.chance.get(name), SCHEMA[name]) for name in _AGAINST_CHANCE},
            median_span=pl.lit(self._spans.median(), pl.Float64),
            min_period=own.shift().slice(1 if self.calendar else 2).min(),
            avg_period=own.mean(),
            max_period=period.max(),
            lability=pl.lit(self.lability, self.periods["period"].dtype),
        )

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return {name: getattr(self, name) for name in EXPLAIN_TABLES}

    def to_dict(self) -> dict[str, Any]:
        settings = {name: str(value) for name, value in self.settings.items()}
        return super().to_dict() | {"settings": settings}

    def column(self, name: str) -> Column:
        rates = {
            f"step_{step + 1}_rate": Column(
                f"Of those that reached step {step}, the share that went on.", Unit.SHARE
            )
            for step in self.steps["step"][:-1]
        }
        return (_COLUMNS | rates).get(name, Column())

    def sections(self) -> Iterator[Section]:
        words = Words(self.data)
        yield Section(self.pattern, list(self._headlines(words)))
        if len(self.steps) > 1:
            yield self._steps_section()
        if self.chance:
            lines = [counts_sentence(self.chance, words), verdict_sentence(self.chance)]
            yield Section("Against chance", lines)
        if len(self.steps) > 1:
            yield Section("Order", [self._order_text()])
        if self.steps["reached"][0]:
            yield from self._group_sections()
        if len(self.missed):
            # The next step says how far each got, and with two steps it is always the same.
            missed = self.missed.drop("reached", *["next"] * (len(self.steps) == 2))
            yield Section("Began and did not finish", frame=self._readable(missed))
        if self.support:
            yield Section("Periods", list(self._period_lines(words)))
            chosen = "earliest" if self.data.utilities is None else "largest"
            title = words.own(f"Matched events, {chosen} for each sequence")
            yield Section(title, frame=self._readable(self.events.drop("position")))
            title = words.own("The sequences that hold it")
            yield Section(title, frame=self._readable(self.sequences), report_only=True)

    def _headlines(self, words: Words) -> Iterator[str]:
        share = column_texts(self.orders, self.column)["share"][0]
        total, limits = words.count(len(self.data)), dict(self.settings)
        if self._limits.same_time:
            del limits["min_gap"]
        ties = " Steps may come at the same time." * self._limits.same_time
        occurs = f"Occurs {self._qualifier}".rstrip()
        yield f"{occurs} in {self.support:,} of {total} ({share}){limits_text(limits)}.{ties}"
        if len(self.missed):
            began = self.steps["reached"][0]
            misses = Counter(self.missed["came"])
            hows = (f"{_HOW[name]} for {misses[name]:,}" for name in MISSES if misses[name])
            how = "; it ".join(hows)
            yield (
                f"Of the {began:,} that began it, {percent(self.support / began)} finished. The "
                f"other {len(self.missed):,} stopped: the next step {how}."
                + " A min gap of 0 admits the same time."
                * ("same time" in misses and not ties)
            )
        if self.support and self.data.utilities is not None:
            total, each = map(
                number_text, (self.utility, self.sequences["utility"].to_frame().median().item())
            )
            counts_units = self.data.summary.counts_units
            amount = (
                f"It covers {total} units" if counts_units else f"Its {words.utility} is {total}"
            )
            yield f"{amount} in all, counted once for each {words.noun}; the median is {each}."

    def _steps_section(self) -> Section:
        lines, frame = [], self._readable(self.steps)
        if self.support:
            span = time_text(self.summary["median_span"][0], self.data.clock)
            unit = " (in positions)" * (self.data.clock.kind == "position")
            lines.append(f"Where it finished, the median time from first to last is {span}{unit}.")
        return Section("Steps", lines, frame if self.support else frame[:, :4], 20)

    def _order_text(self) -> str:
        given, reverse = self.orders.to_dicts()
        if given["pattern"] == reverse["pattern"]:
            return "It reads the same in reverse."
        text = f"In reverse it occurs in {counted(reverse['support'], 'sequence')}"
        if verdict := ORDER_SENTENCES.get(self.order or ""):
            text = f"{verdict} {text}"
        if not (given["support"] and reverse["support"]):
            return f"{text}."
        return (
            f"{text}. Only this order: {given['only']:,}; only the reverse: {reverse['only']:,}; "
            f"both: {given['support'] - given['only']:,}."
        )

    def _group_sections(self) -> Iterator[Section]:
        """Each group's support, after its conversion at every step but the first."""
        step = pl.col("step")
        rates = {
            f"step_{number}_rate": pl.col("conversion").filter(step == number).first()
            for number in self.steps["step"][1:]
        }
        began = {"began": pl.col("reached").first()} if rates else {}
        keys = ["column", "value"]
        wide = self.funnels.group_by(keys).agg(**began, **rates)
        groups = self.groups.join(wide, keys, nulls_equal=True, maintain_order="left")
        for (name,), rows in groups.group_by("column", maintain_order=True):
            value = pl.col("value").fill_null("(missing)")
            frame = rows.select(value, "sequences", *began, *rates, "support", "share", "lift")
            yield Section(f"By {name}", frame=frame, rows=8)

    def _period_lines(self, words: Words) -> Iterator[str]:
        figures = self.summary.select("avg_period", "max_period", "lability").row(0)
        average, longest, lability = (self._period_text(figure or 0) for figure in figures)
        unit = "" if self.calendar else f" {words.plural}"
        yield f"It recurs every {average}{unit} on average; the longest wait is {longest}."
        if self.lability is not None:
            yield f"Its lability is {lability} at a max period of {self.settings['max_period']}."

    def _period_text(self, period: float) -> str:
        return time_text(period, self.data.clock) if self.calendar else number_text(period)

    def _readable(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Lengths of time as durations, and the utility under a true name, if there is one."""
        lengths = cs.by_name(_LENGTHS_OF_TIME, require_all=False) & cs.numeric()
        frame = frame.with_columns(durations(lengths.as_expr(), self.data.clock))
        if self.data.utilities is None:
            return frame.drop(cs.by_name("utility", require_all=False) & cs.numeric())
        is_count = self.data.summary.counts_units and "units" not in frame.columns
        return frame.rename({"utility": "units"} if is_count else {}, strict=False)


def _coded(data: Sequences, pattern: PatternLike) -> PatternList:
    # A name that holds a comma or a bracket needs no quotes when it is the whole pattern.
    is_name = isinstance(pattern, str) and pattern in data.item_names.to_list()
    named = (
        [(str(pattern), data.top_scope)] if is_name else parse_pattern(pattern, len(data.levels))
    )
    pairs = []
    for name, scope in named:
        if (code := data.item_code(name)) is None:
            hint = did_you_mean(name, data.item_names) or _GENERAL_HINT
            raise SeqmineError(f"The data has no item {name!r}.", hint)
        pairs.append((code, scope))
    return PatternList.from_pairs([pairs])
