"""The counts behind a rule's test against chance: by entity, and by period of the calendar."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from seqmine.core.clock import TimeLimits
from seqmine.core.compiled import Array
from seqmine.core.divided import summed
from seqmine.core.pattern_list import PatternList
from seqmine.core.sorting import ranges
from seqmine.core.span import log_span
from seqmine.core.store import Attribute, Sequences, count_steps
from seqmine.core.tokens import token_item, token_scope
from seqmine.miners.entity_sample import EntitySample
from seqmine.search.matching.holders import find_ends, mirrored_data, mirrored_patterns
from seqmine.search.matching.index import EventIndex, index_events
from seqmine.search.running.protocol import Batch

# Entities share this many counters, so that memory does not grow with the log.
_BUCKET_COUNT = 1024
# A period needs enough data that a rule's own cases hardly raise its consequent's rate there.
_MIN_STEPS_PER_PERIOD, _MIN_ENTITIES_PER_PERIOD = 100, 10
_MIN_PERIOD_COUNT, _MAX_PERIOD_COUNT = 26, 1000
# Allows for rates that vary within a period, which a large log would otherwise show as rules.
_HAZARD_MARGIN = 1.25


def get_antecedents(rules: PatternList) -> PatternList:
    return replace(rules, lengths=rules.lengths - rules.last_itemsets().lengths)


def count_by_entity(sample: EntitySample, patterns: PatternList, limits: TimeLimits) -> Array:
    """Return a row for each pattern: its occurrences under a time limit, or else its support.

    Each column is one entity, or several if there are more than `_BUCKET_COUNT`.
    """
    buckets = Attribute("bucket", (sample.entity_ids % _BUCKET_COUNT).astype(np.int32), ())
    return _count_by_label(replace(sample.data, label=buckets), patterns.packed(), limits)


@summed
def _count_by_label(data: Sequences, patterns: PatternList, limits: TimeLimits) -> Array:
    assert data.label is not None
    counts, buckets = np.zeros((len(patterns), _BUCKET_COUNT), np.int32), data.label.codes
    if limits.has_maximum:
        buckets = np.repeat(buckets, data.sums(data.scopes > 0))[::-1]
        data, patterns = mirrored_data(data), mirrored_patterns(patterns)
    index = index_events(data, patterns.tokens, limits)
    for row, matches in _iterate_matches(index, patterns, by_step=limits.has_maximum):
        counts[row] = np.bincount(buckets[matches], minlength=_BUCKET_COUNT)
    return counts


def choose_period_edges(sample: EntitySample) -> Array:
    """Return the inner edges of equal periods, or none if the times are no calendar."""
    data = sample.data
    if data.clock.kind == "position" or (
        # Numbers that start alike in every sequence are its own clock.
        data.clock.kind == "number" and len(np.unique(data.earliest_times()[data.lengths > 0])) < 2
    ):
        return np.empty(0)
    period_count = min(
        max(sample.entity_count // _MIN_ENTITIES_PER_PERIOD, _MIN_PERIOD_COUNT),
        count_steps(data) // _MIN_STEPS_PER_PERIOD,
        _MAX_PERIOD_COUNT,
    )
    return np.linspace(*log_span(data), period_count + 1)[1:-1]


def compute_calendar_confidences(
    data: Sequences, rows: Batch, limits: TimeLimits, edges: Array
) -> Array:
    """Return each rule's confidence if its consequent depended on the period alone.

    This is indirect standardization: the consequent's rate in each period is summed over the events
    that may follow the antecedent. That sum, relative to the baseline's, multiplies the hazard.
    """
    if not len(edges):
        return np.zeros(len(rows))
    rules = rows.patterns.packed()
    items, item_indexes = np.unique(token_item(rules.last_tokens()), return_inverse=True)
    counts = _count_events_by_period(data, items, edges)
    rates = counts[item_indexes] / np.maximum(counts[-1], 1)
    exposures, end_counts = np.hsplit(_count_exposed_events(data, rules, limits, edges), [-1])
    trials = np.minimum(end_counts[: len(rows), 0], rows.columns["antecedent_count"])
    hazards = (exposures[: len(rows)] * rates).sum(axis=1) / trials
    if limits.has_maximum:
        total, baseline_exposures = count_steps(data), exposures[len(rows) + _get_scopes(rules) - 1]
    else:
        total, baseline_exposures = len(data), counts[-1]
    baseline_hazards = (baseline_exposures * rates).sum(axis=1) / total
    miss_rates = 1 - rows.columns["baseline"] / total
    return np.asarray(1 - miss_rates ** (_HAZARD_MARGIN * hazards / baseline_hazards))


def _get_scopes(rules: PatternList) -> Array:
    """Return the scope between each rule's antecedent and its consequent."""
    return np.asarray(token_scope(rules.tokens[rules.last_itemsets().starts]))


@summed
def _count_events_by_period(data: Sequences, items: Array, edges: Array) -> Array:
    """Return a row for each of `items`, then one for all items."""
    rows, period_count = np.full(len(data.item_names), len(items)), len(edges) + 1
    rows[items] = np.arange(len(items))
    cells = rows[data.items] * period_count + np.searchsorted(edges, data.event_times())
    counts = np.bincount(cells, minlength=(len(items) + 1) * period_count).reshape(-1, period_count)
    counts[-1] = counts.sum(axis=0)
    return counts


@summed
def _count_exposed_events(
    data: Sequences, rules: PatternList, limits: TimeLimits, edges: Array
) -> Array:
    """Return the events in each period that may follow each rule's antecedent, then its matches.

    Under a time limit, an event counts once for each step that ends a match before it. The last
    rows, one for each scope from 1, take every step as a match.
    """
    antecedents, scopes = get_antecedents(rules).packed(), _get_scopes(rules)
    index = index_events(data, antecedents.tokens, limits)
    first_events = np.flatnonzero(data.scopes)
    sizes = np.diff(first_events, append=len(data.items))
    periods = np.searchsorted(edges, data.event_times()[first_events])
    successors = [_find_successors(data, index, scope + 1) for scope in range(data.top_scope)]

    def count_events(ends: Array, scope: int) -> Array:
        starts, stops = (bounds[ends] for bounds in successors[scope - 1])
        union_starts = np.maximum(starts, np.append(0, stops)[:-1])
        steps = ranges(union_starts, stops - union_starts)
        weights = sizes[steps]
        if limits.has_maximum:
            weights *= starts.searchsorted(steps, "right") - stops.searchsorted(steps, "right")
        return np.append(np.bincount(periods[steps], weights, len(edges) + 1), len(ends))

    counts = np.zeros((len(rules) + data.top_scope, len(edges) + 2), np.int64)
    for row, ends in _iterate_matches(index, antecedents, by_step=True):
        counts[row] = count_events(ends, scopes[row])
    for scope in range(data.top_scope if limits.has_maximum else 0):
        counts[len(rules) + scope] = count_events(np.arange(len(sizes)), scope + 1)
    return counts


def _find_successors(data: Sequences, index: EventIndex, scope: int) -> tuple[Array, Array]:
    """Return, by step, the start and stop of the steps that may follow it at `scope`."""
    scopes, windows = data.scopes[data.scopes > 0], index.windows
    step_counts = data.sums(data.scopes > 0)

    def find_next_boundaries(min_scope: int) -> Array:
        is_boundary = scopes >= min_scope
        return np.append(np.flatnonzero(is_boundary), len(scopes))[np.cumsum(is_boundary)]

    starts = find_next_boundaries(scope)
    stops = np.repeat(np.cumsum(step_counts), step_counts)
    stops = np.minimum(stops, find_next_boundaries(scope + 1))
    if windows.limited:
        starts = np.maximum(starts, windows.first)
        stops = np.minimum(stops, np.minimum(windows.last, windows.span_last) + 1)
    return starts, np.maximum(starts, stops)


def _iterate_matches(
    index: EventIndex, patterns: PatternList, by_step: bool
) -> Iterator[tuple[int, Array]]:
    for ends in find_ends(index, patterns, by_step):
        yield from zip(ends.rows, np.split(ends.values, np.cumsum(ends.counts)), strict=False)
