"""Tables that describe the data: its sizes, its items and what stands out."""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from seqmine.core.compiled import Array
from seqmine.core.divided import combined, per_sequence, summed
from seqmine.core.span import log_span
from seqmine.core.store import Sequences
from seqmine.core.units import lengths_of_time, number_text, unscaled

Measure: TypeAlias = Callable[[Sequences], Array]
GAP = "gap between steps"
_SAMPLE_EVENTS = 500_000
# An outlier is this many times the median. Values of utility spread more widely than sizes.
_SIZE_FACTOR, _UTILITY_FACTOR = 10, 100
_QUANTILES = {"median": 0.5, "p90": 0.9, "p99": 0.99}
_OUTLIER_SCHEMA = {"kind": str, "count": int, "most_extreme": str, "sequence": str, "item": str}


def sample_of(data: Sequences) -> Sequences:
    """Evenly spaced sequences, few enough to measure at once."""
    return data.take(np.arange(0, len(data), data.event_count // _SAMPLE_EVENTS + 1)).in_memory()


def item_table(data: Sequences) -> pl.DataFrame:
    """Every item that occurs, by falling support."""
    support, events, utility = _item_counts(data)
    items = pl.DataFrame({"item": data.item_names, "support": support}).with_columns(
        share=pl.col("support") / len(data), events=events
    )
    if data.utilities is not None:
        items = items.with_columns(utility=unscaled(utility, data.utility_scale))
    ranking = ["support", "events"]
    return items.filter(pl.col("events") > 0).sort(ranking, descending=True, maintain_order=True)


@summed
def _item_counts(data: Sequences) -> Array:
    """Each item's support, events and utility."""
    events = pl.LazyFrame(
        {"code": data.items, "sequence": data.event_sequences(), "utility": data.event_utilities()}
    )
    sums = (
        events.group_by("code").agg(pl.n_unique("sequence"), pl.len(), pl.sum("utility")).collect()
    )
    counts = np.zeros((3, len(data.item_names)), np.int64)
    counts[:, sums["code"].to_numpy()] = sums.drop("code").cast(pl.Int64).to_numpy().T
    return counts


@per_sequence
def step_counts(data: Sequences) -> Array:
    return data.sums(data.scopes > 0)


def step_sizes(data: Sequences) -> Array:
    return np.diff(np.flatnonzero(data.scopes), append=len(data.items))


def step_gaps(data: Sequences) -> Array:
    """The ticks from each step to the next in its sequence."""
    follows = data.scopes > 0
    follows[data.offsets[:-1][data.lengths > 0]] = False
    return np.diff(data.event_times())[follows[1:]]


@combined(operator.add)
def extremes(data: Sequences, measure: Measure) -> list[int]:
    """Among these are the least and the greatest."""
    return [int(values.min()), int(values.max())] if len(values := measure(data)) else []


def size_table(data: Sequences, sample: Sequences) -> pl.DataFrame:
    """The spread of each size. Gaps are in days if the times are dates."""
    steps = step_counts(data)
    sizes = {
        "events per sequence": (data.lengths, data.lengths),
        "steps per sequence": (steps, steps),
        "items per step": (step_sizes(sample), np.array(extremes(data, step_sizes))),
    }
    if data.times is not None:
        gaps = step_gaps(sample), np.array(extremes(data, step_gaps))
        sizes[GAP] = tuple(lengths_of_time(one, data.clock).to_numpy() for one in gaps)  # type: ignore[assignment]
    rows = [
        [name, ends.min(), *map(pl.Series(values).quantile, _QUANTILES.values()), ends.max()]
        for name, (values, ends) in sizes.items()
        if len(values)
    ]
    schema = {"measure": pl.String} | dict.fromkeys(["min", *_QUANTILES, "max"], pl.Float64)
    return pl.DataFrame(rows, schema, orient="row")


def outlier_table(data: Sequences, sample: Sequences) -> pl.DataFrame:
    """For each kind of outlier, how many there are and where the most extreme one is."""
    rows: list[tuple[Any, ...]] = []

    def add(
        kind: str, measure: Measure, low: float, high: float, text: Callable[[int], str]
    ) -> None:
        if found := _outside(data, measure, low, high):
            _, sequence, item, value, _ = min(found)
            item = None if measure is _step_sizes_by_event else item
            rows.append((kind, sum(one[-1] for one in found), text(value), sequence, item))

    if not sample.event_count:
        return pl.DataFrame(schema=_OUTLIER_SCHEMA)
    lengths, events = data.lengths, "{:,} events".format
    if count := int(np.sum(lengths > _SIZE_FACTOR * np.median(lengths[lengths > 0]))):
        longest = data.sequence_ids()[int(lengths.argmax())]
        rows.append(("long sequence", count, events(lengths.max()), longest, None))
    add("large step", _step_sizes_by_event, 0, _SIZE_FACTOR * np.median(step_sizes(sample)), events)
    if sample.utilities is not None and sample.utilities.any():
        most = _UTILITY_FACTOR * np.median(np.abs(sample.utilities[sample.utilities != 0]))
        scale = data.utility_scale
        add(
            "large utility",
            Sequences.event_utilities,
            -most,
            most,
            lambda n: number_text(n / scale),
        )
    if sample.times is not None and data.clock.kind == "date":
        add("stray date", Sequences.event_times, *log_span(data), _day_text)
    return pl.DataFrame(rows, _OUTLIER_SCHEMA, orient="row")


def _day_text(ticks: int) -> str:
    return str(np.datetime64(ticks, "us").astype("M8[D]"))


def _step_sizes_by_event(data: Sequences) -> Array:
    """Each step's size at its first event, and 0 at the others."""
    sizes = np.zeros(len(data.items), np.int32)
    sizes[data.scopes > 0] = step_sizes(data)
    return sizes


@combined(operator.add)
def _outside(data: Sequences, measure: Measure, low: float, high: float) -> list[tuple[Any, ...]]:
    """The worst event's excess (negated), sequence, item and value, and how many lie outside."""
    values = measure(data)
    if not len(found := np.flatnonzero((values < low) | (values > high))):
        return []
    excess = np.maximum(low - values[found], values[found] - high)
    worst = found[excess == excess.max()]
    owners = data.sequence_ids().gather(np.searchsorted(data.offsets, worst, "right") - 1)
    event = worst[owners.index_of(owners.min())]
    item = data.item_names[int(data.items[event])]
    return [(-excess.max(), owners.min(), item, int(values[event]), len(found))]
