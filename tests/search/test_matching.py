import itertools
import random

import numpy as np
import polars as pl
import pytest

from seqmine.core.clock import FOREVER, TimeLimits
from seqmine.core.pattern_list import PatternList
from seqmine.core.store import Sequences
from seqmine.search.matching import best as best_module
from seqmine.search.matching import holders
from seqmine.search.matching.best import best_occurrences
from seqmine.search.matching.holders import (
    count_occurrences,
    match_ends,
    match_patterns,
    match_starts,
)


def store(sequences, depth=0, timed=True):
    """From lists of (item, scope, time, utility)."""
    events = np.array([event for one in sequences for event in one], np.int64).reshape(-1, 4)
    return Sequences(
        offsets=np.cumsum([0, *map(len, sequences)]),
        items=events[:, 0],
        scopes=events[:, 1],
        item_names=pl.Series(list("abcd")),
        times=events[:, 2] if timed else None,
        utilities=events[:, 3],
        levels=tuple(f"level {number}" for number in range(depth)),
    )


def random_sequence(rng, depth, timed, items):
    events, time = [], 0
    for step in range(rng.randint(0, 8)):
        scope = rng.randint(1, depth + 1) if step else depth + 1
        time += rng.randint(0, 3) if timed else 1
        for item in sorted(rng.sample(range(items), rng.choice([1, 1, 2]))):
            events.append((item, scope, time, rng.randint(-2, 3)))
            scope = 0
    return events


def random_case(seed):
    rng = random.Random(seed)
    depth, timed, items = rng.choice([0, 0, 1, 2, 3]), rng.random() < 0.8, rng.randint(2, 3)
    sequences = [random_sequence(rng, depth, timed, items) for _ in range(rng.randint(0, 4))]
    patterns = [
        [(rng.randrange(items), depth + 1)]
        + [(rng.randrange(items), rng.randint(0, depth + 1)) for _ in range(rng.randint(0, 3))]
        for _ in range(8)
    ]
    limits = TimeLimits(
        rng.choice([-FOREVER, -FOREVER, 0, 1, 2]),
        rng.choice([FOREVER, FOREVER, 0, 2, 4]),
        rng.choice([FOREVER, FOREVER, 0, 3, 6]),
        rng.choice([1, 1, 1, 2]),
        rng.choice([FOREVER, FOREVER, 1, 2]),
        rng.choice([FOREVER, FOREVER, 0, 3]),
    )
    if rng.random() < 0.3:
        limits = limits._replace(min_gap=0, min_gap_steps=1, same_time=True)
        patterns = [
            one for one in patterns if all(a[0] < b[0] or b[1] for a, b in itertools.pairwise(one))
        ]
    return sequences, store(sequences, depth, timed), [*patterns, [(3, depth + 1)]], limits


def every_occurrence(events, pattern, limits):
    """In dictionary order."""
    places = [[at for at, event in enumerate(events) if event[0] == item] for item, _ in pattern]
    steps = list(itertools.accumulate(event[1] > 0 for event in events))

    def may_follow(first, a, b, scope):
        if steps[a] == steps[b]:
            return (scope == 0 and a < b) or (scope == 1 and limits.same_time)
        return (
            a < b
            and max(event[1] for event in events[a + 1 : b + 1]) == scope
            and limits.min_gap <= events[b][2] - events[a][2] <= limits.max_gap
            and limits.min_gap_steps <= steps[b] - steps[a] <= limits.max_gap_steps
            and events[b][2] - events[first][2] <= limits.max_span
            and steps[b] - steps[first] <= limits.max_span_steps
        )

    for chosen in itertools.product(*places):
        links = zip(itertools.pairwise(chosen), pattern[1:], strict=True)
        if len(set(chosen)) == len(chosen) and all(
            may_follow(chosen[0], a, b, scope) for (a, b), (_, scope) in links
        ):
            yield chosen


@pytest.fixture(params=[1, holders.WORK_PER_CALL], ids=["resumed", "at once"])
def budget(request, monkeypatch):
    monkeypatch.setattr(holders, "WORK_PER_CALL", request.param)
    monkeypatch.setattr(best_module, "_EVENTS_AT_ONCE", request.param)
    return request.param


def test_matches_agree_with_brute_force(budget):
    for seed in range(budget, budget + 600):
        sequences, data, patterns, limits = random_case(seed)
        indptr, indices = match_patterns(data, PatternList.from_pairs(patterns), limits)
        assert [part.tolist() for part in np.split(indices, indptr[1:-1])] == [
            [s for s, events in enumerate(sequences) if any(every_occurrence(events, one, limits))]
            for one in patterns
        ], seed


def test_starts_and_ends_agree_with_brute_force(budget):
    for seed in range(budget, budget + 250):
        sequences, data, patterns, limits = random_case(seed)
        coded, steps = PatternList.from_pairs(patterns), np.cumsum(data.scopes > 0) - 1
        for find, place in ((match_ends, -1), (match_starts, 0)):
            expected = [
                sorted(
                    {
                        steps[data.offsets[s] + chosen[place]]
                        for s, events in enumerate(sequences)
                        for chosen in every_occurrence(events, one, limits)
                    }
                )
                for one in patterns
            ]
            indptr, found = find(data, coded, limits)
            assert [part.tolist() for part in np.split(found, indptr[1:-1])] == expected, seed
        assert count_occurrences(data, coded, limits).tolist() == list(map(len, expected))


def test_best_occurrences_agree_with_brute_force(budget):
    for seed in range(budget, budget + 250):
        sequences, data, patterns, limits = random_case(seed)
        for pattern in patterns:
            expected = []
            for s, events in enumerate(sequences):
                worth = {
                    chosen: sum(events[at][3] for at in chosen)
                    for chosen in every_occurrence(events, pattern, limits)
                }
                if worth:
                    chosen = max(worth, key=worth.get)
                    expected.append((s, worth[chosen], [data.offsets[s] + at for at in chosen]))
            found = best_occurrences(data, PatternList.from_pairs([pattern]), limits)
            assert list(zip(*(part.tolist() for part in found), strict=True)) == expected, seed


def test_a_gap_may_be_met_by_a_later_event():
    data = store([[(0, 1, 0, 1), (1, 1, 1, 1), (1, 1, 2, 1), (2, 1, 4, 1)]])
    patterns = PatternList.from_pairs([[(0, 1), (1, 1), (2, 1)], [(0, 1), (2, 1)]])
    indptr, _ = match_patterns(data, patterns, TimeLimits(max_gap=2))
    assert np.diff(indptr).tolist() == [1, 0]


@pytest.mark.parametrize("limits", [TimeLimits(), TimeLimits(1, 50, 5000)])
def test_long_repetitive_sequences(limits):
    data = store([[(0, 1, time, 1) for time in range(1200)]] * 2)
    patterns = PatternList.from_pairs([[(0, 1)] * length for length in range(1201, 0, -1)])
    indptr, _ = match_patterns(data, patterns, limits)
    assert np.diff(indptr).tolist() == [0] + [2] * 1200
    best = best_occurrences(data, patterns.take(slice(601, 602)), limits)
    assert best.events[0].tolist() == list(range(600))


def test_no_patterns():
    indptr, indices = match_patterns(store([]), PatternList.from_pairs([]), TimeLimits())
    assert (indptr.tolist(), indices.tolist()) == ([0], [])
