"""Every miner on 1 to 7 partitions: the plain reference's rows, and memory's to the last bit."""

import inspect
import random
from dataclasses import replace

import numpy as np
import pytest

import seqmine
from seqmine.io.partitions.layout import PartitionLayout, divided
from seqmine.search.partitions import passes, rounds
from tests import random_logs
from tests.miners import test_hierarchy, test_reference, test_segments

MINERS = ("frequent", "rules", "weighted", "utility", "periodic", "segments", "significant")
REFERENCE_TESTS = {
    "frequent": (test_reference.test_frequent, {}),
    "rules": (test_reference.test_rules, {}),
    "weighted": (test_reference.test_weighted, {}),
    "utility": (test_reference.test_utility, {}),
    "calendar": (test_reference.test_utility_by_the_calendar, {}),
    "periodic": (test_reference.test_periodic, {"calendar": False}),
    "periodic by date": (test_reference.test_periodic, {"calendar": True}),
    "segments": (test_segments.test_against_the_plain_reference, {}),
    "hierarchy": (test_hierarchy.test_against_the_plain_reference, {"miner": "utility"}),
}


@pytest.fixture(autouse=True)
def in_partitions(monkeypatch):
    """Each miner then runs on uneven partitions, by one of the ways of searching them."""
    rng = random.Random(0)
    monkeypatch.setattr(random_logs, "ROUNDS", random_logs.ROUNDS // 8)

    def divide(data):
        count = rng.randint(1, 7)
        weights = [rng.random() ** 3 for _ in range(count)]
        places = np.array(rng.choices(range(count), weights, k=len(data)))
        log = divided(data, PartitionLayout.of({"partitions": count}), places)
        monkeypatch.setattr(rounds, "_LEAST_SHARE", rng.choice([0, 3]))
        monkeypatch.setattr(passes, "_LISTED_AT_ONCE", rng.choice([20, 10**6]))
        return replace(log, shelf=replace(log.shelf, memory=rng.choice([30_000, 10**8, 10**8])))

    def checked(mine):
        def run(data, **options):
            found, whole = mine(divide(data), **options), mine(data, **options)
            assert found.to_polars().equals(whole.to_polars())
            assert found.stats.notes == whole.stats.notes
            assert found[:2].sequences().equals(whole[:2].sequences())
            return found

        return run

    for name in MINERS:
        monkeypatch.setattr(seqmine, name, checked(getattr(seqmine, name)), raising=False)


@pytest.mark.parametrize("name", REFERENCE_TESTS)
def test_against_the_plain_reference(name):
    test, given = REFERENCE_TESTS[name]
    test(**dict.fromkeys(inspect.signature(test).parameters) | given)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "westfall-young", "permutations": 99, "closed": True},
        {"strata": "length", "permutations": 99, "first": 3},
        {"outcome": "b", "first": 2, "alpha": 0.5},
    ],
)
def test_significant(options):
    rng = random.Random(1)
    labels = [rng.random() < 0.4 for _ in range(300)]
    log = [["x", "y"] * (rng.random() < 0.2 + 0.5 * one) for one in labels]
    log = [[*start, *rng.choices("abcdx", k=rng.randint(1, 6))] for start in log]
    log = [one + ["a", "b"] * ("y" in one) for one in log]
    labelled = {} if "outcome" in options else {"label": [None, *labels[1:]]}
    for _ in range(3):
        assert len(seqmine.significant(seqmine.read(log), min_support=9, **labelled, **options))


def test_a_low_threshold_does_not_explode():
    """At its share of the threshold, each partition would give 2^40 patterns."""
    log = [[f"{number}-{step}" for step in range(40)] + ["a", "b"] for number in range(12)]
    found = seqmine.frequent(seqmine.read(log), min_support=2)
    assert len(found) == 3
    assert found.stats.candidates < 10_000
    assert seqmine.utility(seqmine.read(log), min_utility=43, min_support=2)[:].to_dicts() == []
