"""The tables that explain one pattern."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from seqmine.analysis.funnel import MISSES, NEVER, itemsets_of, progress_of
from seqmine.core.clock import TimeLimits
from seqmine.core.compiled import Array
from seqmine.core.divided import per_sequence
from seqmine.core.pattern_list import PatternList
from seqmine.core.span import log_span
from seqmine.core.store import Attribute, Sequences
from seqmine.core.tokens import make_token, token_scope
from seqmine.core.units import lengths_of_time, unscaled
from seqmine.miners.matching import holder_pairs
from seqmine.miners.period_settings import PeriodSettings
from seqmine.results.text import ARROWS, pattern_texts, quoted, spell
from seqmine.search.matching.best import best_occurrences
from seqmine.search.periods import labilities, sequence_periods
from seqmine.search.utility.calendar_periods import happenings


class Matched(NamedTuple):
    """The best occurrence in each sequence, with a column for each of the pattern's items."""

    holds: Array  # whether there is one
    positions: Array
    times: Array
    utilities: Array
    earliest_times: Array  # of the earliest occurrence, which prices play no part in choosing


@per_sequence
def matched_events(data: Sequences, pattern: PatternList, limits: TimeLimits) -> Matched:
    best = earliest = best_occurrences(data, pattern, limits)
    if data.utilities is not None:
        earliest = best_occurrences(replace(data, utilities=None), pattern, limits)
    columns, times = np.zeros((4, len(data), len(pattern.tokens)), np.int64), data.event_times()
    values = (one[best.events] for one in (data.event_positions(), times, data.event_utilities()))
    columns[:, best.sequences] = [*values, times[earliest.events]]
    return Matched(np.isin(np.arange(len(data)), best.sequences), *columns)


class Evidence:
    """One pattern in one log. If `among` marks some sequences, only those may hold it."""

    def __init__(
        self,
        data: Sequences,
        pattern: PatternList,
        limits: TimeLimits,
        periods: PeriodSettings,
        among: Array | None = None,
    ) -> None:
        self.data, self.pattern = data, str(pattern_texts(pattern, data)[0])
        self._coded, self._limits, self._among = pattern, limits, among
        self._itemsets = itemsets_of(pattern, 1)
        self._step_texts = spell(self._itemsets, data.item_names, 0, ARROWS, quoted)
        matched = matched_events(data, pattern, limits)
        self._progress = progress_of(data, pattern, limits)
        if among is not None:
            matched.holds[~among], self._progress.reached[~among] = False, 0
        self._holders = np.flatnonzero(matched.holds)
        self._matched = Matched(*(column[self._holders] for column in matched))
        utility = int(self._matched.utilities.sum())
        self.utility = utility if data.utility_scale == 1 else utility / data.utility_scale
        self.support, self.share = len(self._holders), len(self._holders) / max(len(data), 1)
        self.calendar = periods.calendar  # whether the periods are in days, and not in sequences
        # These two read the log. The other tables are made when they are first used.
        self.orders, self.periods = self._orders(), self._periods(periods)

    @cached_property
    def events(self) -> pl.DataFrame:
        data, (_, positions, times, utilities, _) = self.data, self._matched
        steps = np.cumsum(token_scope(self._coded.tokens) > 0)
        gaps = np.diff(times[:, self._itemsets.starts], prepend=times[:, :1])[:, steps - 1]
        columns = {
            "sequence": data.sequence_ids().gather(np.repeat(self._holders, len(steps))),
            "step": np.tile(steps, self.support),
            "item": data.item_names.gather(np.tile(self._coded.items, self.support)),
            "position": positions.ravel(),
            "time": data.clock.as_written(pl.Series(times.ravel())),
            "gap": lengths_of_time(gaps.ravel(), data.clock),
            "utility": unscaled(utilities.ravel(), data.utility_scale),
        }
        return pl.DataFrame(columns).with_columns(gap=pl.when(pl.col("step") > 1).then("gap"))

    @cached_property
    def sequences(self) -> pl.DataFrame:
        clock, (start, end) = self.data.clock, self._matched.times[:, [0, -1]].T
        return self._about(
            self._holders,
            utility=unscaled(self._matched.utilities.sum(axis=1), self.data.utility_scale),
            start=clock.as_written(pl.Series(start)),
            end=clock.as_written(pl.Series(end)),
            span=lengths_of_time(end - start, clock),
        )

    @cached_property
    def missed(self) -> pl.DataFrame:
        """The sequences that began the pattern and did not finish it."""
        rows = np.flatnonzero(self._progress.reached % len(self._itemsets))
        reached, misses, times, waits = (column[rows] for column in self._progress)
        return self._about(
            rows,
            reached=pl.Series(reached),
            time=self.data.clock.as_written(pl.Series(times)),
            next=self._step_texts.gather(reached),
            came=pl.Series(MISSES).gather(misses),
            wait=lengths_of_time(waits, self.data.clock).set(pl.Series(misses == NEVER), None),
        )

    @cached_property
    def steps(self) -> pl.DataFrame:
        """Each step, the sequences that get as far as it, and the time since the step before."""
        waits = np.diff(self._matched.earliest_times[:, self._itemsets.starts])
        steps = np.tile(np.arange(waits.shape[1]) + 2, self.support)
        gap = pl.col("gap").cast(pl.Float64)
        timed = pl.DataFrame(
            {"step": steps, "gap": lengths_of_time(waits.ravel(), self.data.clock)}
        )
        gaps = timed.group_by("step").agg(
            median_gap=gap.median(),
            lower_quartile=gap.quantile(0.25, "linear"),
            upper_quartile=gap.quantile(0.75, "linear"),
        )
        funnel = self._overall.select("step", "items", "reached", "conversion")
        return funnel.join(gaps, on="step", how="left", maintain_order="left")

    @property
    def _spans(self) -> pl.Series:
        """How long each earliest occurrence took."""
        start, end = self._matched.earliest_times[:, [0, -1]].T
        return lengths_of_time(end - start, self.data.clock)

    @property
    def funnels(self) -> pl.DataFrame:
        """Each step for each value of the label and the attributes."""
        return self._by_value.drop("sequences")

    @cached_property
    def groups(self) -> pl.DataFrame:
        """Each value of the label and the attributes. `lift` is its share over that of all."""
        share = pl.col("support") / pl.col("sequences")
        # Sequences whose value is missing often differ, and would lift every value alike.
        known = pl.col("value").is_not_null()
        support, size = (pl.col(one).filter(known).sum() for one in ("support", "sequences"))
        lift = pl.when(support > 0).then(share * size / support).over("column")
        order = pl.col("column").rle_id(), -pl.col("support"), -pl.col("sequences")
        return (
            self._by_value.filter(step=len(self._itemsets))
            .select("column", "value", "sequences", support="reached")
            .sort(order, maintain_order=True)
            .with_columns(share=share, lift=lift)
        )

    @cached_property
    def _overall(self) -> pl.DataFrame:
        return self._funnel(Attribute("", np.full(len(self.data), -1, np.int32), ()))

    @cached_property
    def _by_value(self) -> pl.DataFrame:
        funnels = [self._overall.clear(), *map(self._funnel, self._groupings)]
        return pl.concat(funnels).filter(pl.col("sequences") > 0)

    @property
    def _groupings(self) -> list[Attribute]:
        """The label, then the attributes. A column that is both comes once."""
        label = self.data.label
        others = [one for one in self.data.attributes if not label or one.name != label.name]
        return [label, *others] if label else others

    def _funnel(self, attribute: Attribute) -> pl.DataFrame:
        """A row for each value, the missing one first, and each step."""
        values, steps = len(attribute.values) + 1, len(self._itemsets)
        stopped = np.zeros((values, steps + 1), np.int64)
        np.add.at(stopped, (attribute.codes + 1, self._progress.reached), 1)
        as_far = np.cumsum(stopped[:, ::-1], axis=1)[:, ::-1]
        value, step = np.divmod(np.arange(values * steps), steps)
        reached = pl.Series(as_far[value, step + 1])
        return pl.select(
            column=pl.lit(attribute.name),
            value=attribute.texts(value - 1),
            step=step + 1,
            items=self._step_texts.gather(step),
            reached=reached,
            conversion=(reached / pl.Series(as_far[value, step])).fill_nan(None),
            sequences=as_far[value, 0],
        )

    def _about(self, rows: Array, **own: pl.Series) -> pl.DataFrame:
        """A table about these sequences, with their label and attributes after its own columns."""
        columns = {"sequence": self.data.sequence_ids().gather(rows)} | own
        for attribute in self._groupings:
            name = attribute.name
            while name in columns:
                name += "_"
            columns[name] = attribute.texts(attribute.codes[rows])
        return pl.DataFrame(columns)

    def _orders(self) -> pl.DataFrame:
        """The pattern and its reverse. `only` counts the sequences that lack the other order."""
        data, steps = self.data, self._itemsets.take(slice(None, None, -1)).packed()
        scopes = [data.top_scope, *token_scope(self._coded.tokens[self._itemsets.starts[:0:-1]])]
        steps.tokens[steps.starts] = make_token(steps.items[steps.starts], np.array(scopes))
        reverse, holders = PatternList.from_packed(steps.tokens, self._coded.lengths), self._holders
        if len(steps) > 1:
            holders = holder_pairs(data, reverse, self._limits)["sequence"].to_numpy()
        supports = np.array([self.support, len(holders)])
        columns = {
            "order": ["given", "reverse"],
            "pattern": [self.pattern, pattern_texts(reverse, data)[0]],
            "support": supports,
            "share": supports / max(len(data), 1),
            "only": supports - np.isin(holders, self._holders).sum(),
        }
        return pl.DataFrame(columns)

    def _periods(self, settings: PeriodSettings) -> pl.DataFrame:
        """Each period by the sequence or the time that ends it. The last runs to the data's end."""
        data, holders = self.data, self._holders

        def measured(periods: Array, **columns: pl.Series) -> pl.DataFrame:
            columns["period"] = unscaled(periods, settings.ticks_per_unit)
            if "max_period" in settings.amounts:
                values = np.array(labilities(periods, settings.stability.max_period), np.int64)
                columns["lability"] = unscaled(values, settings.ticks_per_unit)
            return pl.DataFrame(columns)

        if not settings.calendar:
            ids = data.sequence_ids().gather(holders).extend_constant(None, 1)
            return measured(sequence_periods(holders, len(data)), sequence=ids)
        counted = data if self._among is None else data[self._among]
        first, last = map(settings.stability.rounded, log_span(data))
        times = happenings(counted, self._coded, self._limits, settings.stability)
        starts, ends = (np.unique(one.clip(first, last)) for one in times)
        series = {"starts": np.append(first, starts), "ends": np.append(ends, last)}
        return pl.concat(
            measured(np.diff(times), time=data.clock.as_written(pl.Series(times[1:]))).select(
                pl.lit(name).alias("between"), pl.all()
            )
            for name, times in series.items()
        )
