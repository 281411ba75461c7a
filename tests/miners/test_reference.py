"""Every miner against the plain reference, over random logs and combinations of options."""

import itertools
from fractions import Fraction

import pytest

import seqmine
from tests import naive
from tests.random_logs import (
    ITEMS,
    assert_same,
    choice_options,
    in_days,
    item_options,
    random_log,
    seeded,
    some,
    store_of,
    within_days,
)


def test_frequent(jobs, form):
    for rng in seeded():
        log, depth = random_log(rng)
        options = choice_options(rng) | {"min_support": rng.randint(1, 3)}
        found = seqmine.frequent(store_of(log, depth), jobs=jobs, **options)
        assert_same(found, naive.frequent(log, **options))


@pytest.mark.parametrize("miner", ["frequent", "rules"])
def test_occurrences_and_limits_in_steps(miner, jobs, form):
    for rng in itertools.islice(seeded(), 75):
        log, depth = random_log(rng)
        options = choice_options(rng) | {"min_support": rng.randint(1, 4)}
        options |= {rng.choice(["max_gap", "max_span"]): rng.choice([2, 4, "2steps", "3steps"])}
        options |= some(rng, 0.2, min_gap=["2steps"]) | some(rng, 0.8, count=["occurrences"])
        found = getattr(seqmine, miner)(store_of(log, depth), jobs=jobs, **options)
        assert_same(found, getattr(naive, miner)(log, **options))


@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_backscan_loses_nothing(kind, form):
    pruned = 0
    for rng in seeded():
        log, depth = random_log(rng, events=9)
        options = {kind: True, "min_support": rng.randint(1, 3)}
        options |= some(rng, 0.2, top=[3], min_length=[2, 3], contains=[["a"], ["a", "b"]])
        found = seqmine.frequent(store_of(log, depth), **options)
        assert_same(found, naive.frequent(log, **options))
        pruned += found.stats.pruned["BackScan"]
    assert pruned


def period_options(rng):
    options = some(rng, 0.4, max_period=[1, 2, 3, 5])
    options |= some(rng, 0.5 * bool(options), max_lability=[0, 1, 3])
    return options | some(rng, 0.1, min_period=[1, 2], min_avg_period=[1, 2], max_avg_period=[2, 3])


def test_utility(jobs):
    for rng in seeded():
        log, depth = random_log(rng, negative=rng.random() < 0.5)
        options = choice_options(rng) | period_options(rng)
        options |= some(rng, 0.7, min_utility=[0, 10, 25, 40, 70]) or {"min_support": 1}
        options |= some(rng, 0.3, min_support=[2, 3], max_length=[3])
        found = seqmine.utility(store_of(log, depth), jobs=jobs, **options)
        assert_same(found, naive.utility(log, **options))


def test_utilities_too_large_for_32_bits():
    for rng in itertools.islice(seeded(), 50):
        log, depth = random_log(rng, negative=True)
        scale = rng.choice([2**26, 2**27, 2**40])
        log = [
            [step._replace(items={i: u * scale for i, u in step.items.items()}) for step in steps]
            for steps in log
        ]
        options = choice_options(rng) | {"min_utility": 10 * scale}
        found = seqmine.utility(store_of(log, depth), **options)
        assert_same(found, naive.utility(log, **options))


def test_utility_by_the_calendar(jobs):
    for rng in seeded():
        log, depth = random_log(rng, negative=rng.random() < 0.5)
        log = within_days(rng, log)
        periods = {"max_period": rng.choice([1, 1.5, 4])} | period_options(rng)
        periods |= some(rng, 0.2, max_gap=[2], max_span=[4])
        options = item_options(rng) | periods | {"min_utility": rng.choice([0, 20])}
        options |= some(rng, 0.3, min_support=[2, 3])
        data = store_of(log, depth, dated=True)
        found = seqmine.utility(data, jobs=jobs, **in_days(options, *periods))
        assert_same(found, naive.utility(log, calendar=True, **options))


def test_weighted(jobs):
    for rng in seeded():
        log, depth = random_log(rng)
        values = rng.choice([["0", "0.1", "0.3", "1", "1.3", "2"], ["0.333333333", "987654.321"]])
        options = choice_options(rng) | {
            "weights": {item: rng.choice(values) for item in ITEMS},
            "rule": rng.choice(["wspan", "weighted-support"]),
            "min_support": rng.randint(1, 4),
        }
        options |= some(rng, 0.4, min_weight=["0.3", "1"], weight_range=[("0.7", "1.3"), (0, 1)])
        if any(log):
            found = seqmine.weighted(store_of(log, depth), jobs=jobs, **options)
            assert_same_weighted(found, naive.weighted(log, **options))


def assert_same_weighted(found, expected):
    assert_same(found, [{name: row[name] for name in ("pattern", "support")} for row in expected])
    for name in ("weight", "weighted_support"):
        assert found[name].to_list() == pytest.approx([float(row[name]) for row in expected])


def test_rules(jobs):
    for rng in seeded():
        log, depth = random_log(rng)
        options = choice_options(rng) | {"min_support": rng.randint(1, 3)}
        options |= some(rng, 0.3, min_confidence=["0.5", Fraction(2, 3)], min_lift=[1, "1.5"])
        found = seqmine.rules(store_of(log, depth), jobs=jobs, **options)
        assert_same(found, naive.rules(log, **options))


@pytest.mark.parametrize("calendar", [False, True])
def test_periodic(jobs, calendar):
    for rng in seeded():
        log, _ = random_log(rng, depth=0, events=30, widest=5, negative=rng.random() < 0.5)
        log = within_days(rng, log) if calendar else log
        periods = some(rng, 0.6, max_period=[1, 2, 3, 5], max_std=[0, "0.5", 1, "1.5"])
        periods |= some(rng, 0.2 * calendar, max_period=[0.5, 1.5])
        periods |= some(rng, 0.5 * ("max_period" in periods), max_lability=[1, 3])
        periods = periods or {"max_std": 2}
        options = item_options(rng) | periods | {"min_sequences": rng.randint(1, 3)}
        options |= some(rng, 0.4, min_support_ratio=["0.3", "0.5"], min_occurrences=[1, 2])
        options |= some(rng, 0.5, min_utility_ratio=[0, "0.2", "0.5"])
        given = in_days(options, *periods) if calendar else options
        found = seqmine.periodic(store_of(log, dated=calendar), jobs=jobs, **given)
        assert_same(found, naive.periodic(log, calendar, **options))
        listed = found[:3].sequences().filter(lapsed=False).select("sequence", "periods").rows()
        assert listed == [
            (str(number), pytest.approx(regular["periods"]))
            for row in found[:3]
            for number, steps in enumerate(log, 1)
            if (regular := naive.regular_in(steps, row["pattern"][0], calendar, options))
        ]
