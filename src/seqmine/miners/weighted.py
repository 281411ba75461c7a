"""Weighted sequential patterns (WSpan)."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import partial
from os import PathLike
from typing import Annotated, Any, Literal, NamedTuple, Unpack

import numpy as np

from seqmine.core.compiled import Array
from seqmine.core.errors import SeqmineError
from seqmine.core.hierarchy import Hierarchy
from seqmine.core.messages import counted, option
from seqmine.core.options.amounts import Amount, at_least, exact_support, non_negative
from seqmine.core.options.declare import Option, with_options
from seqmine.core.options.mining import THRESHOLDS, FrequentOptions
from seqmine.core.store import Sequences, events_by_item
from seqmine.io.item_values import read_weights
from seqmine.io.paths import expand_home
from seqmine.io.read import Source
from seqmine.miners.request import Request
from seqmine.miners.run import best_rows, finish
from seqmine.results.description import Bars, Column, Flows, Miner, Report, Scatter
from seqmine.results.patterns import Patterns
from seqmine.results.report.words import FINDINGS, Words, commonest
from seqmine.search.running.protocol import Batch
from seqmine.search.support.support_search import Weighing, support_search

_EXACT_IN_FLOATS = 1 << 53
# The kernel works in floats, so it gets this much slack, and `_Rule` has the last word.
_SLACK = 1e-9


class _Rule(NamedTuple):
    """Decides in whole numbers which of the kernel's patterns to report."""

    weights: Array  # times `scale`; Python integers where floats could not hold their sums
    scale: int
    min_support: Fraction
    min_weight: Fraction
    is_wspan: bool

    def apply(self, batch: Batch) -> Iterable[Batch]:
        lengths, support = batch.patterns.lengths, batch.columns["support"]
        sums = np.add.reduceat(self.weights[batch.patterns.items], batch.patterns.starts)
        kept = sums >= at_least(self.min_weight * self.scale, lengths)
        if self.is_wspan:
            kept |= support >= math.ceil(self.min_support)
        else:
            kept &= sums * support >= at_least(self.min_support * self.scale, lengths)
        weighed = batch.with_columns(
            weight=(sums / lengths).astype(np.float64),
            weighted_support=(sums * support / lengths).astype(np.float64),
        )
        return [weighed.take(kept).packed()]


def _weight_range(value: Any, flag: str) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
        raise SeqmineError(flag, " takes two numbers, the lowest and the highest weight.")
    if non_negative(value[0], flag) > non_negative(value[1], flag):
        raise SeqmineError(flag, f" takes the lower number first, not {value[0]} {value[1]}.")
    return value[0], value[1]


class WeightedOptions(FrequentOptions, total=False):
    weights: Annotated[
        str | PathLike[str] | Mapping[Any, Any],
        Option(
            "A table of each item and its weight.",
            "FILE",
            panel=THRESHOLDS,
            required=True,
            names_file=True,
        ),
    ]
    default_weight: Annotated[
        Amount | None,
        Option("The weight of items that --weights lacks.", "X", None, non_negative, THRESHOLDS),
    ]
    rule: Annotated[
        Literal["weighted-support", "wspan"],
        Option(
            "Test support times weight, or use the WSpan paper's two conditions.",
            default="weighted-support",
            panel=THRESHOLDS,
        ),
    ]
    min_weight: Annotated[
        Amount | None,
        Option("Least mean weight of its items.", "X", None, non_negative, THRESHOLDS),
    ]
    weight_range: Annotated[
        tuple[Amount, Amount] | None,
        Option("Rescale the weights into this range.", "LO HI", None, _weight_range, THRESHOLDS),
    ]


def _findings(found: Patterns, words: Words) -> Iterator[str]:
    for sentence, row in zip(commonest(found, words), found[:FINDINGS], strict=True):
        yield f"{sentence} Its items weigh {row['weight']:,.2f} on average."


MINER = Miner(
    name="weighted",
    example="log.csv --weights weights.csv --min-support 2%",
    options=WeightedOptions,
    measure="weighted_support",
    columns={
        "weight": Column("The mean weight of its items."),
        "weighted_support": Column("Its support times its weight."),
    },
    report=Report(
        "Weighted patterns",
        (Bars(), Scatter("support", "weight"), Flows()),
        findings=_findings,
    ),
    selective=True,
)


@with_options(WeightedOptions)
def weighted(data: Sequences | Source, **options: Unpack[WeightedOptions]) -> Patterns:
    """Which sequences of events are common once some items matter more?

    Returns:
        `Patterns` with `frequent`'s columns and weight, ranked by weighted_support.

    >>> import seqmine
    >>> found = seqmine.weighted([["a"], ["a"], ["b"]], weights={"a": 1, "b": 3}, min_support=2)
    >>> [(row["pattern"], row["weighted_support"]) for row in found]
    [([['b']], 3.0), ([['a']], 2.0)]
    """
    request = Request.of(MINER, data, options)
    if isinstance(path := options["weights"], str | PathLike):
        summary = request.data.summary
        files = (*summary.files, expand_home(path).absolute())
        request = request.but(replace(request.data, summary=replace(summary, files=files)))
    data = request.data
    threshold = exact_support(request.options["min_support"], len(data), option("min_support"))
    min_weight = Fraction(options["min_weight"] or 0)
    weights, scale = _item_weights(request)
    heaviest = int(weights.max(initial=0))
    is_exact = heaviest * data.longest * len(data) < _EXACT_IN_FLOATS
    is_wspan, weights = options["rule"] == "wspan", weights.astype(np.int64 if is_exact else object)
    given = {name: options.get(name) for name in ("rule", "min_weight", "weight_range")}
    request.record(min_support=threshold, max_weight=Fraction(heaviest, scale), **given)
    # Under either rule, support times MaxW must reach the threshold.
    least = math.ceil(threshold * scale / heaviest) if heaviest else len(data) + 1
    constraints = request.constraints(least)
    limits = (Fraction(0), Fraction(0)) if is_wspan else (min_weight, threshold)
    weighing = Weighing(
        weights.astype(np.float64) * (1 if is_exact else 1 + _SLACK),
        *(float(min(limit * scale, Fraction(10**200))) * (1 - _SLACK) for limit in limits),
    )
    rule = _Rule(weights, scale, threshold, min_weight, is_wspan)
    search, database = support_search(
        data, constraints, request.time_limits, weighing=weighing, refine=rule.apply
    )
    outcome = best_rows(request, search, database)
    columns = {
        name: outcome.rows.columns[name] / float(scale) for name in ("weight", "weighted_support")
    }
    return finish(request, outcome, columns)


def _item_weights(request: Request) -> tuple[Array, int]:
    """Each item's weight as a Python integer, and their common denominator."""
    data, span = request.data, request.options["weight_range"]
    occurs = events_by_item(data) > 0
    names = data.item_names.filter(occurs)
    default = request.options["default_weight"]
    table = partial(read_weights, request.options["weights"])
    is_group = data.hierarchy.is_group[occurs] if data.hierarchy else np.zeros(len(names), bool)
    if is_group.any():
        table(names.filter(~is_group), data.summary.item_file_options, default is not None)
    may_lack = default is not None or bool(is_group.any())
    given, listed = table(names, data.summary.item_file_options, may_lack)
    default = Fraction(default or 0)
    scale = math.lcm(10**given.decimals, default.denominator)
    values = np.full(len(names), int(default * scale), object)
    values[listed] = given.values.astype(object) * (scale // 10**given.decimals)
    if (values < 0).any():
        raise SeqmineError(f"Weights cannot be negative, but {names[int(values.argmin())]!r} is.")
    if data.hierarchy:
        values, scale = _with_group_means(data.hierarchy, occurs, values, listed, scale)
    if unlisted := int((~listed & ~is_group).sum()):
        request.record(default_weight=default)
        request.notes.append(option("default_weight") + f" applies to {counted(unlisted, 'item')}.")
    if span and len(values):
        low, high = (non_negative(end, option("weight_range")) for end in span)
        spread = values.max() - values.min()
        slope, low = ((high - low) / spread, low) if spread else (Fraction(0), (low + high) / 2)
        scale = math.lcm(slope.denominator, low.denominator)
        values = (values - values.min()) * int(slope * scale) + int(low * scale)
    weights = np.zeros(len(occurs), object)
    weights[occurs] = values
    return weights, scale


def _with_group_means(
    hierarchy: Hierarchy, occurs: Array, values: Array, listed: Array, scale: int
) -> tuple[Array, int]:
    """A group that the table does not list weighs the mean of the items in it."""
    is_group, places = hierarchy.is_group[occurs], np.cumsum(occurs) - 1
    members, groups = hierarchy.lineage(np.flatnonzero(occurs)[~is_group])
    sizes, sums = np.bincount(places[groups]).astype(object), np.zeros(len(values), object)
    np.add.at(sums, places[groups], values[~is_group][members])
    # Means are exact unless the groups have so many sizes that this needs over 30 more digits.
    finer = min(math.lcm(*sizes), 10**30)
    return np.where(is_group & ~listed, sums * finer // sizes, values * finer), scale * finer
