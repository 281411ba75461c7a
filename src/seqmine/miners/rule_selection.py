"""Which rules a run with no threshold shows: those that say more than chance or a shorter rule."""

import math

import numpy as np

from seqmine.core.clock import TimeLimits
from seqmine.core.compiled import Array
from seqmine.core.divided import summed
from seqmine.core.pattern_list import PatternList
from seqmine.core.store import Sequences, count_steps, events_by_item
from seqmine.miners.comparison.groups import length_bins, sequence_lengths
from seqmine.miners.entity_sample import EntitySample, select_entity_sample
from seqmine.miners.request import Request
from seqmine.miners.rule_counts import (
    choose_period_edges,
    compute_calendar_confidences,
    count_by_entity,
    get_antecedents,
)
from seqmine.search.consequents import consequent_counts
from seqmine.search.guide import guide_to
from seqmine.search.matching.holders import count_occurrences, count_sequences
from seqmine.search.running.collector import Ranking
from seqmine.search.running.protocol import Batch, join_batches

# Among many rules, some are ahead by luck. This is about the chance that any of those is shown.
_LUCK = 0.05
# Occurrences in one sequence are not independent, so up to this many count as one trial.
_MOST_BUNCHING = 10
_MIN_BATCH_SIZE, _MAX_BATCH_SIZE = 128, 2048


def counts_of(rows: Batch) -> Array:
    """What confidence and lift count: occurrences under a time limit, and else sequences."""
    return rows.columns.get("occurrences", rows.columns["support"])


def ends_with_new_item(patterns: PatternList) -> Array:
    found, columns = np.ones(len(patterns), np.bool_), patterns.item_columns()
    for place, items in enumerate(columns[:-1], 1):
        found &= (items != columns[-1]) | (patterns.lengths <= place)
    return found


def telling_rules(request: Request, rows: Batch, ranking: Ranking) -> Batch:
    """Those that beat the shorter rules and chance, at least as far as the top of `ranking`."""
    sample = select_entity_sample(request.data)
    request.notes.extend(sample.notes)
    candidates = rows.with_columns(row_index=np.arange(len(rows)))
    if sample.notes and len(rows):
        candidates = _recount_rules(sample.data, candidates, request.time_limits)
    if len(candidates := candidates.take(_beats_shorter_rules(candidates))):
        candidates = _beyond_chance(request, sample, candidates, ranking)
    return rows.take(candidates.columns["row_index"])


def _recount_rules(data: Sequences, rows: Batch, limits: TimeLimits) -> Batch:
    """Return the rules that occur in `data`, with their counts there."""
    patterns = rows.patterns.packed()
    columns = {"support": summed(count_sequences)(data, patterns, limits)}
    count = summed(count_occurrences if limits.has_maximum else count_sequences)
    columns["antecedent_count"] = count(data, get_antecedents(patterns).packed(), limits)
    consequents, indexes = _distinct(patterns.last_itemsets())
    columns["baseline"] = consequent_counts(data, consequents, limits)[indexes]
    if "occurrences" in rows.columns:
        columns["occurrences"] = count(data, patterns, limits)
    return rows.with_columns(**columns).take(columns["support"] > 0)


def _beats_shorter_rules(rows: Batch) -> Array:
    """Whether each rule is clearly more confident than every rule from one of its items alone."""
    patterns, counts, trials = rows.patterns, counts_of(rows), rows.columns["antecedent_count"]
    last, kept = patterns.last_tokens().astype(np.int64) << 32, np.ones(len(rows), np.bool_)
    columns, short = patterns.item_columns(), np.flatnonzero(patterns.lengths == 2)
    if not len(short):
        return kept
    short = short[np.argsort((last | columns[0])[short])]
    keys, confidences = (last | columns[0])[short], counts[short] / trials[short]
    clear_gain = np.sqrt(2 * np.log(len(rows) / _LUCK))  # in standard errors
    for place, items in enumerate(columns[:-1], 1):
        rivals = np.searchsorted(keys[:-1], last | items)
        has_rival = (keys[rivals] == last | items) & (patterns.lengths > max(place, 2))
        expected = confidences[rivals] * trials
        spread = np.sqrt(expected * (1 - confidences[rivals]) * _bunching(rows))
        kept &= ~has_rival | (counts > expected * (1 + 1e-9) + clear_gain * spread)
    return kept


def _beyond_chance(request: Request, sample: EntitySample, rows: Batch, ranking: Ranking) -> Batch:
    """The rules whose consequent clearly follows more often than length and the calendar explain.

    The costly tests take the rules in batches, in the order of `ranking`, until its top is full.
    """
    data, limits = sample.data, request.time_limits
    items = int(np.count_nonzero(events_by_item(data) >= request.options["min_support"]))
    rows = rows.with_columns(expected=_expected_by_length(data, rows.patterns, limits))
    rows = ranking.sort(rows.take(_exceeds(rows, rows.columns["expected"], items, _bunching(rows))))
    edges, passing = choose_period_edges(sample), [rows.take(slice(0))]
    start, batch_size = 0, _MIN_BATCH_SIZE
    while start < len(rows) and sum(map(len, passing)) < (ranking.top or len(rows)):
        batch = rows.take(slice(start, start + batch_size)).packed()
        start, batch_size = start + batch_size, min(2 * batch_size, _MAX_BATCH_SIZE)
        trials = batch.columns["antecedent_count"]
        rates = compute_calendar_confidences(data, batch, limits, edges)
        rates = np.maximum(rates, batch.columns["expected"] / trials)
        design_effects = _compute_design_effects(sample, batch, rates, limits)
        passing.append(batch.take(_exceeds(batch, rates * trials, items, design_effects)))
    return join_batches(passing)


def _compute_design_effects(
    sample: EntitySample, rows: Batch, rates: Array, limits: TimeLimits
) -> Array:
    """Return how many trials of each rule count as one, given its expected confidence `rates`.

    It is the sum of the squared residuals of the blocks, over that of the single trials. An
    entity is split evenly into blocks, but among many the one furthest from `rates` stays whole.
    """
    hits = count_by_entity(sample, rows.patterns, limits)
    trials = count_by_entity(sample, get_antecedents(rows.patterns), limits)
    squares = (hits - rates[:, None] * trials) ** 2
    variances = squares.sum(axis=1) / sample.max_blocks_per_entity
    if sample.has_many_entities:
        variances = np.maximum(variances, squares.max(axis=1))
    hit_counts, miss_counts = hits.sum(axis=1), (trials - hits).sum(axis=1)
    independent_variances = hit_counts * (1 - rates) ** 2 + miss_counts * rates**2
    design_effects = variances / np.maximum(independent_variances, 1e-9)
    return np.asarray(np.maximum(design_effects, _bunching(rows)))


def _exceeds(rows: Batch, expected: Array, items: int, design_effects: Array) -> Array:
    """Whether luck would hardly give so high a count to any rule that these items could make."""
    counts, trials = counts_of(rows), rows.columns["antecedent_count"]
    expected, misses = np.minimum(expected, counts), trials - counts
    # By Chernoff's bound, the count has a chance below exp(-evidence).
    evidence = counts * np.log(counts / expected)
    evidence += misses * np.log(
        np.divide(misses, trials - expected, np.ones(len(rows)), where=misses > 0)
    )
    log_possible = rows.patterns.lengths * math.log(2 * max(items, 1))
    return np.asarray(evidence / design_effects > log_possible - math.log(_LUCK))


def _bunching(rows: Batch) -> Array:
    return np.asarray(np.minimum(counts_of(rows) / rows.columns["support"], _MOST_BUNCHING))


def _expected_by_length(data: Sequences, rules: PatternList, limits: TimeLimits) -> Array:
    """Each rule's count if its lift were 1 within each bin of the sequences' lengths."""
    lengths, lasts = sequence_lengths(data), rules.last_itemsets()
    bins = np.zeros(lengths.max() + 1, np.int64)
    bins[lengths] = length_bins(lengths)
    antecedents, firsts = _distinct(get_antecedents(rules))
    consequents, seconds = _distinct(lasts)
    expected = np.zeros(len(rules))
    for counts in _counts_by_bin(data, bins, antecedents, consequents, limits):
        total, trials, baselines = np.split(counts, [1, 1 + len(antecedents)])
        expected += trials[firsts] * (baselines / max(total[0], 1))[seconds]
    return expected


def _distinct(patterns: PatternList) -> tuple[PatternList, Array]:
    """Each different pattern once, and the position of each given one among them."""
    _, firsts, positions = np.unique(guide_to(patterns)[1], True, True)
    return patterns.take(firsts).packed(), positions


@summed
def _counts_by_bin(
    data: Sequences,
    bin_of_length: Array,
    antecedents: PatternList,
    consequents: PatternList,
    limits: TimeLimits,
) -> Array:
    """A row for each bin: its sequences or steps, then the antecedents' and consequents' counts."""
    counts = np.zeros((bin_of_length.max() + 1, 1 + len(antecedents) + len(consequents)), np.int64)
    bins, by_steps = bin_of_length[sequence_lengths(data)], limits.has_maximum
    for one in np.unique(bins):
        alike = data.take(np.flatnonzero(bins == one))
        total = count_steps(alike) if by_steps else len(alike)
        trials = (count_occurrences if by_steps else count_sequences)(alike, antecedents, limits)
        counts[one] = np.concatenate(
            [[total], trials, consequent_counts(alike, consequents, limits)]
        )
    return counts
