"""The steps that every miner ends with: search, choose among the rows, and make the result."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from seqmine.core.compiled import Array
from seqmine.core.hierarchy import Hierarchy
from seqmine.core.messages import joined, option
from seqmine.core.options.declare import declared
from seqmine.core.options.mining import DEFAULT_MAX_PATTERNS
from seqmine.core.options.partitions import cluster_in
from seqmine.core.pattern_list import PatternList
from seqmine.core.progress import progress_bar, report, stage, watching
from seqmine.miners.matching import Matching
from seqmine.miners.request import Request
from seqmine.results.description import Miner
from seqmine.results.patterns import Patterns, SearchInterrupted, SearchStopped
from seqmine.results.stats import Stats
from seqmine.search.containment import outermost
from seqmine.search.running.collector import Ranking
from seqmine.search.running.protocol import Batch, Database, Refine, Search
from seqmine.search.running.runner import Outcome, Resources, run_search
from seqmine.search.running.stops import Interrupted, Stop, TimedOut, TooManyPatterns

if TYPE_CHECKING:
    from seqmine.search.partitions.passes import Plan

_COUNTS = ("min_support", "min_sequences", "min_occurrences", "min_length")


def ranking_for(request: Request, measure: str, **details: Any) -> Ranking:
    """Rank by `measure`. The search may keep just the top rows unless a filter follows it."""
    return Ranking(measure, None if request.filters_after else request.options["top"], **details)


def best_rows(
    request: Request, search: Search, database: "Database | Plan", ranking: Ranking | None = None
) -> Outcome:
    """Search and choose, by default by the miner's own measure."""
    ranking = ranking or ranking_for(request, request.miner.measure)
    return choose(request, search_rows(request, search, database, ranking), ranking)


def search_rows(
    request: Request,
    search: Search,
    database: "Database | Plan",
    ranking: Ranking,
    filtered: bool = False,
    tells: Callable[[PatternList], Array] | None = None,
) -> Outcome:
    """Run the search. Set `filtered` if the miner itself will drop some of the rows.

    A selective run keeps the rows that `tells` marks, by default those of different items.
    """
    options = request.options
    for note in request.notes if options["on_note"] else ():
        options["on_note"](note)
    search = search.switching_off(options["without"] or ())
    budget = options["max_patterns"]
    if filtered or request.filters_after:
        # A small --max-patterns limits the answer, not the candidates for it.
        budget = max(budget, DEFAULT_MAX_PATTERNS)
    cluster = cluster_in(options)
    resources = Resources(options["jobs"], options["timeout"], budget, cluster, report_search)
    run: Callable[..., Outcome] = run_search
    if not isinstance(database, Database):
        from seqmine.search.partitions.rounds import search_partitions

        run = search_partitions
    with progress_bar(options["progress"]):
        if not request.selective:
            return run(search, database, ranking, resources)
        tells = tells or partial(_has_different_items, request.data.hierarchy)
        selective = replace(search, refine=partial(_kept, search.refine, tells))
        outcome = run(selective, database, ranking, resources)
        if not len(outcome.rows) and not outcome.stopped:
            outcome = run(search, database, ranking, resources)
            if len(outcome.rows):
                request.notes.append("Nothing else passes, so those are considered after all.")
        return outcome


def choose(
    request: Request,
    outcome: Outcome,
    ranking: Ranking,
    shapes: Callable[[Batch], PatternList] = lambda rows: rows.patterns,
) -> Outcome:
    """Apply closed or maximal to the rows' `shapes`, then sort, and keep the top."""
    options = request.options
    if request.filters_after and not outcome.stopped:
        outcome = _outermost_rows(request, outcome, shapes)
    if request.filters_after and outcome.stopped:
        name = option("closed" if options["closed"] else "maximal")
        request.notes.append(name + " needs every pattern, so it was not applied.")
    rows = ranking.sort(outcome.rows, request.jobs).take(slice(options["top"]))
    if len(rows) > options["max_patterns"]:
        rows = rows.take(slice(options["max_patterns"]))
        stopped = outcome.stopped or TooManyPatterns(options["max_patterns"])
        outcome = replace(outcome, stopped=stopped)
    # A few survivors must not hold on to the tokens of all the candidates.
    return replace(outcome, rows=rows.packed() if 2 * len(rows) < len(outcome.rows) else rows)


def finish(
    request: Request,
    outcome: Outcome,
    columns: dict[str, Any],
    matching: Matching | None = None,
    miner: Miner | None = None,
    advise: bool = True,
) -> Patterns:
    """The result, with `columns` after support and share. A stopped run raises it instead.

    Give `miner` if this run's columns differ from the usual. With `advise`, an empty result says
    which options to loosen.
    """
    miner = miner or request.miner
    if advise and not len(outcome.rows) and not outcome.stopped:
        request.notes.extend(_what_to_loosen(request))
    support = outcome.rows.columns["support"].astype(np.int64)
    shared = {"support": support, "share": support / max(len(request.data), 1)}
    pruned = dict(outcome.counters)
    stats = Stats(
        miner=miner.name,
        measure=miner.measure,
        thresholds=request.thresholds,
        candidates=pruned.pop("candidates", 0),
        pruned=pruned,
        seconds=time.perf_counter() - request.started,
        complete=outcome.stopped is None,
        notes=(*request.notes, *([outcome.stopped.message] if outcome.stopped else [])),
    )
    measures = pl.DataFrame(shared | columns, nan_to_null=True)
    matching = matching or Matching(request.limits)
    result = Patterns(request.data, outcome.rows.patterns, measures, stats, miner, matching)
    if outcome.stopped:
        kind = SearchInterrupted if isinstance(outcome.stopped, Interrupted) else SearchStopped
        raise kind(outcome.stopped.message, result)
    return result


def _kept(refine: Refine, keep: Callable[[PatternList], Array], batch: Batch) -> Iterator[Batch]:
    return (rows.take(keep(rows.patterns)) for rows in refine(batch))


def _has_different_items(hierarchy: Hierarchy | None, patterns: PatternList) -> Array:
    found = np.zeros(len(patterns), np.bool_)
    for one, other in combinations(patterns.item_columns(), 2):
        found |= (one != other) & ~(hierarchy.are_related(one, other) if hierarchy else np.False_)
    return found


def _what_to_loosen(request: Request) -> list[str]:
    declarations = declared(request.miner.options)
    used = {name: value for name, value in request.thresholds.items() if name in declarations}
    filters = [option(name) for name in ("contains", "starts_with", "ends_with") if name in used]
    # A count cannot go below 1, and a longer pattern is no more common.
    current = {
        name: option(name) + f" (now {value})"
        for name, value in used.items()
        if name != "max_length" and not (name in _COUNTS and value == 1)
    }
    advice = ["checking " + joined(filters, " and ")] if filters else []
    for verb, prefix in (("lowering ", "min_"), ("raising ", "max_")):
        if named := [text for name, text in current.items() if name.startswith(prefix)]:
            advice.append(verb + joined(named, " or "))
    return ["Nothing passes. Try " + joined(advice, ", or ") + "."] if advice else []


def _outermost_rows(
    request: Request, outcome: Outcome, shapes: Callable[[Batch], PatternList]
) -> Outcome:
    def check(*_: object) -> None:
        if time.monotonic() >= outcome.deadline:
            raise TimedOut(request.options["timeout"])

    rows = outcome.rows
    counts = rows.columns["occurrences" if request.counts_occurrences else "support"]
    groups = counts * request.options["closed"]
    # Under `max_gap`, a sequence with a -> b -> c need not contain a -> c.
    data, has_max_gap = request.data, request.limits["max_gap"] is not None
    contiguous_item_count = len(data.item_names) if has_max_gap else 0
    try:
        with watching(check):
            kept = outermost(
                shapes(rows), groups, data.hierarchy, request.jobs, contiguous_item_count
            )
        return replace(outcome, rows=rows.take(kept))
    except Stop as limit:
        return replace(outcome, stopped=limit)
    except KeyboardInterrupt:
        return replace(outcome, stopped=Interrupted())


def report_search(share: float, found: int) -> None:
    with stage(f"Searching: {found:,} found"):
        report(share)
