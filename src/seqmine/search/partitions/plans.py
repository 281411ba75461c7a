"""The plan of each kind of search. Each takes its builder, and then the builder's own arguments."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from seqmine.core.clock import TimeLimits
from seqmine.core.compiled import Array
from seqmine.core.partitioned import Partitioned
from seqmine.core.pattern_list import PatternList
from seqmine.core.store import Sequences
from seqmine.search.constraints import Constraints
from seqmine.search.matching.holders import match_patterns
from seqmine.search.partitions.passes import Plan
from seqmine.search.periodic.listing import find_habits
from seqmine.search.periodic.lists import RegularityTests
from seqmine.search.periods import Stability, measure_lists
from seqmine.search.running.protocol import Batch, Refine, Search, unrefined

Builder = Callable[..., tuple[Search, Any]]


def support_plan(
    build: Builder, data: Partitioned, constraints: Constraints, time_limits: TimeLimits, **own: Any
) -> tuple[Search, Plan]:
    search = build(data.head(), constraints, time_limits, **own)[0]
    # BackScan is left out, since a pattern may be closed overall and in no partition.
    summing = {
        name: own[name] for name in own.keys() & {"by_occurrences", "antecedents", "weighing"}
    }
    count = "occurrences" if own.get("by_occurrences") else "support"
    plan = Plan(
        data,
        constraints,
        partial(build, time_limits=time_limits, **summing),
        time_limits,
        count=count,
        count_bound=count,
        measure=None if own.get("bound") else count,
        bound=count,
        weight=own["weighing"].weights.max(initial=0) if own.get("weighing") else 1,
        lister=partial(_holders, time_limits) if own.get("covers") else None,
    )
    return replace(search, refine=own.get("refine", unrefined)), plan


def utility_plan(
    build: Builder, data: Partitioned, constraints: Constraints, time_limits: TimeLimits, **own: Any
) -> tuple[Search, Plan]:
    search = build(data.head(), constraints, time_limits, **own)[0]
    summing = partial(build, time_limits=time_limits, min_utility=0)
    plan = Plan(data, constraints, summing, time_limits, measure="utility", bound="bound")
    if lister := getattr(search.refine, "lister", None):
        return search, replace(plan, lister=lister)
    complete = partial(_with_periods, len(data), search.setup.stability)
    return search, replace(plan, lister=partial(_holders, time_limits), complete=complete)


def periodic_plan(
    build: Builder,
    data: Partitioned,
    constraints: Constraints,
    tests: RegularityTests,
    refine: Refine = unrefined,
) -> tuple[Search, Plan]:
    summing, lister = partial(build, tests=tests), partial(_habits, tests)
    plan = Plan(data, constraints, summing, count_bound="bound", bound="bound")
    search = build(data.head(), constraints, tests, refine)[0]
    return search, replace(plan, lister=lister, complete=_with_means)


def _holders(
    limits: TimeLimits, patterns: PatternList, numbers: Array, part: Sequences
) -> tuple[Array, Array]:
    indptr, sequences = match_patterns(part, patterns, limits)
    return indptr, numbers.astype(np.int32)[sequences]


def _with_periods(total: int, stability: Stability, batch: Batch) -> Iterable[Batch]:
    indptr = np.append(0, np.cumsum(batch.columns["listed"]))
    positions = (np.sort(_owners(batch) << 32 | batch.covers) & 0xFFFFFFFF) + 1
    found = measure_lists(indptr, positions, 0, total, stability)
    periods = {"min_period": "shortest", "max_period": "longest", "lability": "lability"}
    return [batch.with_columns(**{column: found[name] for column, name in periods.items()})]


def _habits(
    tests: RegularityTests, patterns: PatternList, numbers: Array, part: Sequences
) -> tuple[Array, Array]:
    found = [one.records[~one.records["lapsed"]] for one in find_habits(part, tests, patterns)]
    records = np.concatenate(found)
    records["sequence"] = numbers[records["sequence"]]
    return np.searchsorted(records["pattern"], np.arange(len(patterns) + 1)), records


def _with_means(batch: Batch) -> Iterable[Batch]:
    """Added up in the log's order, as the kernel does, so that they agree to the last bit."""
    owners = _owners(batch)
    habits = batch.covers[np.argsort(owners << 32 | batch.covers["sequence"])]
    is_rated = habits["total"] > 0

    def mean(values: Array, counted: Any = slice(None)) -> Array:
        sums = np.bincount(owners[counted], values[counted], len(batch))
        with np.errstate(invalid="ignore"):
            return np.asarray(sums / np.bincount(owners[counted], minlength=len(batch)))

    means = {
        "utility_ratio": mean(habits["utility"] / np.maximum(habits["total"], 1), is_rated),
        "avg_period": mean(habits["average"]),
        "period_std": mean(habits["deviation"]),
    }
    return [batch.with_columns(**means)]


def _owners(batch: Batch) -> Array:
    """The row that each element of the lists belongs to."""
    return np.repeat(np.arange(len(batch)), batch.columns["listed"])
