"""The columns that set a pattern against chance, and how they read as a sentence."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from seqmine.core.divided import Divided
from seqmine.core.messages import counted
from seqmine.core.pattern_list import PatternList
from seqmine.core.store import Sequences
from seqmine.core.tokens import token_scope
from seqmine.miners.discovery.judge import BOTH, DEFAULT_ALPHA, Judge, Order, Pattern
from seqmine.results.report.words import Words
from seqmine.search.discover.chance import FIRST, REPEAT
from seqmine.search.discover.tally import MIN_LIFT

SCHEMA = pl.Schema(
    {
        "support": pl.Int64,
        "order": pl.String,
        "lift": pl.Float64,
        "extra": pl.Float64,
        "max_gap": pl.String,
        "evidence": pl.Float64,
        "cases": pl.String,
        "observed": pl.Int64,
        "expected": pl.Float64,
        "base_support": pl.Int64,
    }
)
ORDER_SENTENCES: Mapping[str, str] = {
    Order.IN_ORDER: "This order is proven.",
    Order.UNCLEAR: "It leans this way, but the order is not proven.",
    Order.EITHER: "The reverse is nearly as common, so the order means little.",
    Order.REVERSED: "It leans the other way.",
}
_CASES = {(FIRST,): "first times", (REPEAT,): "repeats", BOTH: "all"}
_MOST_NAMED = 4
_UNITS = {"s": "second", "min": "minute", "h": "hour", "d": "day", "step": "step", "steps": "step"}


def figures(judge: Judge, patterns: Sequence[Pattern]) -> pl.DataFrame:
    """The columns of `SCHEMA`, and whether each pattern is `beyond_chance`."""
    verdicts = judge.verdicts(patterns)
    windows = [max(link.window for link in links) for links, _ in verdicts]
    supports = judge.supports(patterns, windows)
    rows = [
        {
            "support": support,
            "order": _weakest({link.order for link in links}).value,
            "lift": float(np.min([link.lift for link in links])),
            "extra": count.observed - count.expected,
            "max_gap": _as_typed(judge.max_gaps[window]),
            "evidence": sum(link.evidence for link in links),
            "cases": _CASES[links[-1].kinds],
            "observed": round(count.observed),
            "expected": count.expected,
            "base_support": count.base,
            "beyond_chance": all(link.passes for link in links),
        }
        for (links, count), window, support in zip(verdicts, windows, supports, strict=True)
    ]
    return pl.DataFrame(rows, SCHEMA | {"beyond_chance": pl.Boolean}).fill_nan(None)


def _weakest(orders: set[Order]) -> Order:
    return max(orders - {Order.TOGETHER}, key=list(Order).index, default=Order.TOGETHER)


def against_chance(
    data: Sequences, coded: PatternList, limits: Mapping[str, Any], alpha: float | None
) -> dict[str, Any] | None:
    """One pattern's figures as `discover` gives them, and whether it passes, if it has any."""
    if len(coded.tokens) < 2 or data.levels or isinstance(data, Divided):
        return None
    steps = np.split(coded.items, np.flatnonzero(token_scope(coded.tokens))[1:])
    pattern = tuple(tuple(step.tolist()) for step in steps)
    row = figures(Judge(data, limits, alpha or DEFAULT_ALPHA), [pattern]).row(0, named=True)
    if not row["support"] and row["order"] == Order.EITHER:  # neither order occurs
        row["order"] = None
    return row | {"pattern": [data.item_labels().gather(step).to_list() for step in steps]}


def counts_sentence(row: Mapping[str, Any], words: Words, with_chance: bool = True) -> str:
    """Such as: Of the 79 users that had “a”, 70 went on to “b”, where chance would give 21."""
    *before, last = row["pattern"]
    within = ""
    if row["max_gap"] is not None and before:
        within = f"{', each step' * (len(before) > 1)} within {_in_words(row['max_gap'])}"
    if before and len(last) == 1:
        base = f"Of the {words.count(row['base_support'])} that had {words.path(before)}, "
        text = f"{base}{row['support']:,} went on to {words.path([last])}{within}"
    else:
        what = words.path(row["pattern"]) if before else f"{_listed(last)} at the same time"
        text = f"{words.count(row['support'])} had {what}{within}"
    if not with_chance:
        return f"{text}, as a matter of routine."
    expected = "fewer than 1" if row["expected"] < 1 else f"{row['expected']:,.0f}"
    return f"{text}{_cases_text(row)}, where chance would give {expected}."


def _cases_text(row: Mapping[str, Any]) -> str:
    """The observed count, unless it is the support."""
    cases, observed = row["cases"], row["observed"]
    if cases == "first times" and observed == row["support"]:
        return ""
    if cases == "first times" and len(row["pattern"][-1]) == 1:
        return f". For {observed:,} of them it was their first"
    only = "That" if cases == "all" else f"Counting {cases} only, that"
    return f". {only} happened {counted(observed, 'time')}"


def verdict_sentence(row: Mapping[str, Any]) -> str:
    """For the figures of `against_chance`."""
    if row["lift"] is None:
        return "It has too few cases to set against chance."
    weakest = " at its weakest link" * (sum(map(len, row["pattern"])) > 2)
    lift = f"The lift is {row['lift']:,.2f}{weakest}."
    if row["beyond_chance"] and row["lift"] < MIN_LIFT:
        return f"{lift} A step that nearly all take stands out by its order, and not by its lift."
    if row["beyond_chance"]:
        return f"{lift} It is more than popularity, heavy buyers and the calendar explain."
    return f"{lift} Popularity, heavy buyers and the calendar may explain it."


def _listed(names: Sequence[str]) -> str:
    *others, last = [f"“{name}”" for name in names]
    if len(names) > _MOST_NAMED:
        others, last = others[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"
    return f"{', '.join(others)} and {last}"


def _in_words(max_gap: str) -> str:
    match = re.fullmatch(r"(\d+)([a-z]+)", max_gap)
    return counted(int(match[1]), _UNITS[match[2]]) if match and match[2] in _UNITS else max_gap


def _as_typed(max_gap: Any) -> str | None:
    if isinstance(max_gap, timedelta):
        is_days = not max_gap % timedelta(days=1)
        return f"{max_gap.days}d" if is_days else f"{max_gap.total_seconds():.15g}s"
    return None if max_gap is None else str(max_gap)
