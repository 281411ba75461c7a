"""FSSPDS's two phases: find the candidates without looking at the labels, then test them."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from seqmine.core.compiled import Array
from seqmine.core.divided import summed
from seqmine.core.messages import option
from seqmine.core.options.amounts import support_count
from seqmine.core.options.mining import DEFAULT_MAX_PATTERNS
from seqmine.core.store import Sequences, count_steps
from seqmine.miners.comparison import notes
from seqmine.miners.comparison.groups import CHECKS, Groups, sequence_lengths
from seqmine.miners.comparison.labels import label_name
from seqmine.miners.comparison.options import DEFAULT_SUPPORT, SHUFFLING
from seqmine.miners.comparison.scoring import TEST, Scorer
from seqmine.miners.comparison.summary import Comparison
from seqmine.miners.request import Request
from seqmine.miners.run import choose, finish, search_rows
from seqmine.results.description import Miner
from seqmine.results.patterns import Patterns
from seqmine.search.constraints import Constraints
from seqmine.search.running.collector import Ranking
from seqmine.search.running.protocol import Batch, join_batches
from seqmine.search.running.runner import Outcome
from seqmine.search.running.stops import Stop, TooManyPatterns
from seqmine.search.support.support_search import support_search
from seqmine.statistics.intervals import OddsRatios, odds_ratios
from seqmine.statistics.mantel_haenszel import log_normal_tail
from seqmine.statistics.methods import adjust_counts, testable_support
from seqmine.statistics.shuffles import adjust_by_shuffles
from seqmine.statistics.tables import as_probability, log_fisher, margins_of

# An odds ratio is precise if its 95% interval reaches no further than this factor either way.
_MAX_INTERVAL_FACTOR = 2


def compare(request: Request, positive: str, level: float) -> Patterns:
    """The patterns that set `positive` apart, with an adjusted p-value of at most `level`.

    `request` has options `with_defaults`, and data with a label on every sequence.
    """
    if (ratio := request.options.get("length_ratio")) is not None:
        longest = int(sequence_lengths(request.data).max(initial=0))
        request = request.but(max_length=max(math.floor(round(ratio * longest, 9)), 1))
    groups = Groups(request, positive)
    request.notes.extend(notes.on_groups(request, groups))
    outcome = _candidates(request, groups, level)
    rows = _passing(request, outcome, groups, level)
    checks = [] if outcome.stopped else list(groups.checks)
    rows = rows.with_columns(**{name: _passes_check(rows, name, level) for name in checks})
    request.notes.extend(notes.on_checks(request, groups, level, rows, checks))
    outcome = choose(request, replace(outcome, rows=_with_merit(rows, checks)), Ranking("merit"))
    columns = _columns(outcome.rows.columns, groups, checks)
    landmark = {name: request.options[name] for name in ("first", "outcome", "within")}
    has_strata, waited = groups.strata is not None, request.thresholds.get("within")
    matching = Comparison(request.limits, positive, has_strata, **landmark, waited=waited)
    miner = _described(request, groups, checks)
    return finish(request, outcome, columns, matching, miner, advise=False)


def search_in_layers(
    request: Request, constraints: Constraints, usual: int, run: Callable[[Constraints], Outcome]
) -> Outcome:
    """Run the search. If it has default limits, single items need only the `usual` support.

    Otherwise it would miss the plainest findings: one rare item, or a small segment's favourite.
    """
    is_raised = request.has_default_limits and usual < request.options["min_support"]
    if not is_raised or constraints.min_length > 1:
        return run(constraints)
    request.notes.append(f"Single items are still tried down to a support of {usual:,}.")
    singles = run(constraints._replace(min_support=usual, max_length=1))
    if singles.stopped or constraints.max_length == 1:
        return singles
    longer = run(constraints._replace(min_length=2))
    rows = join_batches([singles.rows, longer.rows])
    return replace(longer, rows=rows, counters=singles.counters + longer.counters)


def ways_to_extend(data: Sequences) -> int:
    """How many scopes an item can have to the one before it in a pattern."""
    return data.top_scope + bool(_events_sharing_a_step(data))


@summed
def _events_sharing_a_step(data: Sequences) -> int:
    return len(data.scopes) - count_steps(data)


def _candidates(request: Request, groups: Groups, level: float) -> Outcome:
    data, options = request.data, request.options
    support, scorer = request.min_support(), Scorer.of(groups, options)
    shaping = ("alpha", "method", "strata", "outcome", "first", "within")
    request.record(**{name: options[name] for name in shaping}, positive=groups.positive)
    if groups.entity_ids is not None and not request.is_window:
        request.record(entities=int(groups.entity_ids.max()) + 1)
    if scorer.shufflings:
        request.record(permutations=options["permutations"], seed=options["seed"])
    if not groups.has_both:
        support = len(data) + 1
    elif groups.strata is None and not scorer.has_checks:
        # Within strata a rarer pattern can still score highest, so nothing is pruned there.
        testable = testable_support(margins_of(len(data), groups.positives), level)
        request.record(testable_support=testable)
        support = max(support, testable)
    usual = support_count(DEFAULT_SUPPORT, len(data), "") if groups.has_both else len(data)
    run = partial(_scored_rows, request, scorer)
    return search_in_layers(request, request.constraints(support), usual, run)


def _scored_rows(request: Request, scorer: Scorer, constraints: Constraints) -> Outcome:
    data, options = request.data, request.options
    search, database = support_search(data, constraints, request.time_limits, covers=True)
    budget = max(options["max_patterns"], DEFAULT_MAX_PATTERNS)

    def run(refine: Scorer, most: int) -> Outcome:
        unfiltered = request.but(max_patterns=most, closed=False, maximal=False)
        scored = replace(search, refine=refine)
        return search_rows(unfiltered, scored, database, Ranking("support"))

    # The checks are costly, and a run that stops has no use for them. So once there are many
    # candidates, find out without the checks whether they are too many.
    many = budget // 20 if scorer.has_checks and not options["timeout"] else budget
    outcome = run(scorer, many)
    if many < budget and isinstance(outcome.stopped, TooManyPatterns):
        outcome = run(scorer.without_checks(), budget)
        outcome = outcome if outcome.stopped else run(scorer, budget)
    if isinstance(outcome.stopped, TooManyPatterns):
        return replace(outcome, stopped=Stop(notes.on_too_many(budget)))
    return outcome


def _passing(request: Request, outcome: Outcome, groups: Groups, level: float) -> Batch:
    """The candidates that pass, with their `log_p`, `p_adjusted` and `leans_positive`.

    After a stop, only a correction for every possible pattern covers those not yet found. Even
    that does not hold within strata. A stream tests the window again, so it reports nothing.
    """
    rows, method = outcome.rows, request.options["method"]
    if outcome.stopped and (groups.strata is not None or request.is_window):
        request.notes.append("The test needs every candidate, so nothing is reported.")
        rows, method = rows.take(slice(0)), "strict"
    elif outcome.stopped:
        request.record(method=(method := "strict"))
        request.notes.append(
            "Not every candidate was found, so these rows are corrected for every possible pattern "
            "(" + option("method", method) + "). That keeps the guarantee, but finds less."
        )
    margins = margins_of(groups.size, groups.positives)
    supports, hits = rows.columns["support"].astype(np.int64), rows.columns["hits"]
    leaning = hits * groups.size - supports * groups.positives
    design_effects = rows.columns.get("design_effect", 1.0)
    if method != SHUFFLING:
        log_possible = _log_possible_patterns(request) if method == "strict" else math.inf
        log_p, adjusted = adjust_counts(
            method, margins, supports, hits, level, log_possible, design_effects
        )
    elif groups.strata is None:
        log_p = log_fisher(margins, supports, hits) / design_effects
        adjusted = adjust_by_shuffles(log_p, rows.totals.of[TEST], margins.tie)
    else:
        leaning = rows.columns[TEST]
        log_p = np.minimum(log_normal_tail(np.abs(leaning)) + math.log(2), 0)
        adjusted = adjust_by_shuffles(-np.abs(leaning), rows.totals.of[TEST])
    rows = rows.with_columns(log_p=log_p, p_adjusted=adjusted, leans_positive=leaning > 0)
    if not outcome.stopped:
        request.record(patterns_tested=len(rows))
        request.notes.extend(notes.on_test(request, groups, level, rows))
    return rows.take(adjusted <= level)


def _log_possible_patterns(request: Request) -> float:
    """A + A^2 + ... + A^k for A items. Itemsets and levels multiply the ways to add each item."""
    items = max(len(request.data.item_names), 1)
    ways, length = items * ways_to_extend(request.data), min(request.options["max_length"], 1 << 30)
    if ways == 1:
        return math.log(length)
    log_power = length * math.log(ways)
    return math.log(items / (ways - 1)) + log_power + math.log1p(-math.exp(-log_power))


def _passes_check(rows: Batch, check: str, level: float) -> Array:
    """Whether each row also passes within the check's strata, and in the same direction."""
    if check not in rows.columns:  # they are the test's own
        return np.ones(len(rows), np.bool_)
    z_scores, best = rows.columns[check], rows.totals.of[check]
    passes = adjust_by_shuffles(-np.abs(z_scores), best) <= max(level, 1 / (len(best) + 1))
    return np.asarray(passes & ((z_scores > 0) == rows.columns["leans_positive"]))


def _with_merit(rows: Batch, checks: list[str]) -> Batch:
    """One number that is highest for the first row, and equal for rows that tie."""
    columns = rows.columns
    failures = sum((~columns[name] for name in checks), np.zeros(len(rows)))
    keys = np.array([columns["log_p"], columns["p_adjusted"], failures])
    order, merit = np.lexsort(keys), np.zeros(len(rows), np.int64)
    merit[order[1:]] = -np.cumsum(np.diff(keys[:, order]).any(axis=0), dtype=np.int64)
    return rows.with_columns(merit=merit)


def _columns(found: dict[str, Array], groups: Groups, checks: list[str]) -> dict[str, Any]:
    hits, support, others = found["hits"], found["support"], groups.size - found["support"]
    if groups.strata is None:
        odds = odds_ratios(groups.size, groups.positives, support, hits)
        odds = odds.scale_variances(found.get("design_effect", 1.0))
    else:
        odds = OddsRatios(found["ratios"], found["log_variances"])
    low, high = odds.interval()
    expected = found.get("expected_hits", support * (groups.positives / max(groups.size, 1)))
    sides = [groups.positive if one else groups.negative for one in found["leans_positive"]]
    return {
        "support_positive": hits,
        "support_negative": support - hits,
        "rate_with": hits / support,
        "rate_without": (groups.positives - hits) / np.where(others, others, np.nan),
        "rate_expected": expected / support,
        "favours": pl.Series(sides, dtype=pl.String),
        "odds_ratio": odds.ratios,
        "odds_ratio_low": low,
        "odds_ratio_high": high,
        "odds_ratio_alike": _select_adjusted_odds_ratios(found, odds, groups, checks),
        "p_value": as_probability(found["log_p"]),
        "log10_p": found["log_p"] / math.log(10),
        "p_adjusted": found["p_adjusted"],
        **{name: found[name] for name in checks},
    }


def _select_adjusted_odds_ratios(
    columns: dict[str, Array], crude: OddsRatios, groups: Groups, checks: list[str]
) -> Array:
    """Return the odds ratios within the finest strata, with NaN where the data cannot support one.

    Only strata with both labels inform a ratio, and they may hold very few sequences. A ratio is
    kept if its row passes the finest check, or if its interval is narrow or confirms `favours`.
    """
    if not groups.checks:
        return crude.ratios
    if "odds_alike" not in columns:  # the run stopped before the checks
        return np.full(len(crude.ratios), np.nan)
    adjusted = OddsRatios(columns["odds_alike"], columns["odds_alike_log_variance"])
    low, high = adjusted.interval()
    is_supported = np.where(columns["leans_positive"], low > 1, high < 1)
    is_supported |= high <= _MAX_INTERVAL_FACTOR * adjusted.ratios
    if checks:
        is_supported |= columns[checks[-1]]
    return np.where(is_supported, adjusted.ratios, np.nan)


def showing_checks(miner: Miner, checks: list[str]) -> Miner:
    """Length or the calendar inflates the plain odds ratio, even on a row that holds."""
    if not checks:
        return miner
    miner = miner.changing("odds_ratio", "odds_ratio_low", "odds_ratio_high", hidden=True)
    return miner.changing(*checks, "odds_ratio_alike", hidden=False)


def _described(request: Request, groups: Groups, checks: list[str]) -> Miner:
    """The miner, with the columns that this run's tables should show."""
    miner = showing_checks(request.miner.changing(*CHECKS, hidden=True), checks)
    if groups.checks or groups.strata is not None:
        miner = miner.changing("rate_expected", hidden=False).changing("odds_ratio", spare=2)
    rated = f"{label_name(request.data)} = {groups.positive}"
    if request.options["outcome"] is not None:
        rated = f"{groups.positive} coming later"
    caption = f"The rates are of {rated}, with and without the pattern."
    if groups.strata is not None:
        # The rest lie in other strata, so their rate may even point the wrong way.
        miner, caption = miner.changing("rate_without", hidden=True), f"The rates are of {rated}."
    return miner.changing("rate_with", caption=caption)
