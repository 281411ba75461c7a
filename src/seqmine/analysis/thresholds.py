"""Thresholds that suit the data, measured on it without running a miner."""

import math
from decimal import Decimal
from itertools import combinations, product
from typing import Any

import numpy as np
import polars as pl

from seqmine.analysis.profile import step_gaps
from seqmine.core.compiled import Array
from seqmine.core.divided import combined
from seqmine.core.messages import option
from seqmine.core.options.amounts import Duration
from seqmine.core.pattern_list import PatternList
from seqmine.core.span import log_span
from seqmine.core.store import Sequences
from seqmine.core.tokens import token_item, token_scope
from seqmine.core.units import in_natural_unit
from seqmine.miners.matching import plain_holders
from seqmine.results.text import pattern_texts
from seqmine.search.matching.holders import match_patterns
from seqmine.search.periods import sequence_periods

_TOP_ITEMS = 30
# Aim for about a screenful of rows.
ROWS = 20


def common_pairs(
    data: Sequences, names: pl.Series, max_gap: Duration | None = None
) -> pl.DataFrame:
    """The two-item patterns of the first of these items that recur, by falling support."""
    codes = _codes(data, names[:_TOP_ITEMS])
    top = data.top_scope
    pairs = [[(a, top), (b, 0)] for a, b in combinations(codes, 2)]
    pairs += [[(a, top), (b, scope + 1)] for a, b, scope in product(codes, codes, range(top))]
    patterns = PatternList.from_pairs(pairs)
    limits = data.clock.time_limits(None, max_gap, None)
    first, second = patterns.tokens[0::2], patterns.tokens[1::2]
    columns = {
        "pattern": pattern_texts(patterns, data),
        "support": np.diff(match_patterns(data, patterns, limits)[0]),
        "is_path": (token_scope(second) > 0) & (token_item(first) != token_item(second)),
    }
    recurring = pl.DataFrame(columns).filter(pl.col("support") >= min(2, len(data)))
    return recurring.sort("support", descending=True, maintain_order=True)


def support_keeping(supports: pl.Series, rows: int, sampled: int, total: int) -> int | str:
    """A round threshold that about `rows` of these falling supports reach."""
    support = supports[:rows][-1]
    if sampled == total and support < max(20, total / 100):
        return int(support)
    return f"{_two_digits(100 * support / sampled, math.floor)}%"


def usual_gap(data: Sequences) -> Duration:
    """A round `max_gap` that at least half of the steps keep within."""
    ticks = max(int(np.quantile(step_gaps(data), 0.5, method="higher")), 1)
    if data.clock.kind == "date":
        return _period(ticks, data, calendar=True)
    digits = _two_digits(Decimal(ticks) / data.clock.ticks_per_unit, math.ceil)
    return float(digits) if "." in digits else int(digits)


def steady_period(data: Sequences, names: pl.Series) -> int | str:
    """A `max_period` for `utility` that about half of these items meet."""
    codes, (first, last) = _codes(data, names), log_span(data)
    if calendar := data.clock.kind == "date" and first < last:
        times = (one.clip(first, last) for one in _times_of(data, codes))
        waits = [np.diff(one, prepend=first, append=last).max() for one in times]
    else:
        singles = PatternList.from_pairs([(item, data.top_scope)] for item in codes)
        lists = (
            plain_holders(data, singles.take(slice(row, row + 1)).packed(), {})
            for row in range(len(codes))
        )
        waits = [sequence_periods(one.sequences, len(data)).max() for one in lists]
    return _period(int(sorted(waits)[len(waits) // 2]), data, calendar)


@combined(lambda ones, others: list(map(np.union1d, ones, others)))
def _times_of(data: Sequences, codes: list[int]) -> list[Array]:
    return [np.unique(data.event_times()[data.items == code]) for code in codes]


def regular_period(data: Sequences) -> tuple[int | str, pl.Series] | None:
    """A `max_period` for `periodic`, and for each item, the sequences that then qualify."""
    calendar, day = data.clock.kind == "date", data.clock.ticks_per_reported_unit
    places = data.event_times() if calendar else data.event_positions()
    owners = data.event_sequences()
    firsts, lasts = data.offsets[owners], data.offsets[owners + 1] - 1
    # With a period in days, `periodic` counts dates.
    if by_date := calendar and len(places) and np.median(places[lasts] - places[firsts]) >= day:
        places = (places + data.clock.utc_offset) // day * day
    ends = {"first": places[firsts] * calendar, "last": places[lasts]}
    place, first, last = pl.col("place"), pl.first("first"), pl.first("last")
    wait = pl.max_horizontal(place.diff().max(), place.first() - first, last - place.last())
    repeats = (
        pl.DataFrame({"sequence": owners, "item": data.items, "place": places, **ends})
        .filter(pl.len().over("sequence", "item") >= 3)
        .group_by("sequence", "item")
        .agg(wait=wait, span=last - first, count=place.n_unique())
        .filter(pl.col("count") >= 3)
    )
    if repeats.is_empty():
        return None
    # The steadiest quarter of the repeat purchases pass.
    period = _period(repeats["wait"].sort()[len(repeats) // 4], data, calendar)
    limit = int(data.clock.ticks(period, option("max_period"))) if calendar else int(period)
    passing = repeats.filter(pl.col("wait") <= limit, pl.col("span") >= limit * calendar)
    counts = passing["item"].unique_counts().sort(descending=True)
    counts = counts.filter(counts >= 2)
    return (period, counts) if len(counts) and (by_date or not calendar or limit < day) else None


def _codes(data: Sequences, names: pl.Series) -> list[int]:
    return data.item_names.is_in(names.implode()).arg_true().to_list()


def _period(ticks: int, data: Sequences, calendar: bool) -> int | str:
    """A round period that is no shorter."""
    if not calendar:
        return int(_two_digits(max(ticks, 1), math.ceil))
    amount, unit = in_natural_unit(ticks / data.clock.ticks_per_reported_unit)
    return f"{_two_digits(max(math.ceil(amount), 1), math.ceil)}{unit}"


def _two_digits(value: float | Decimal, rounding: Any) -> str:
    step = Decimal(10) ** (math.floor(math.log10(value)) - 1)
    return f"{(rounding(Decimal(value) / step) * step).normalize():f}"
