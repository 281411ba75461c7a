"""Defaults, budgets, counters, and data too large for the plain reference."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import seqmine
from seqmine.search import ordering
from seqmine.search.running import walker
from tests.locations import EXAMPLES
from tests.messages import refused

RUNAWAY = [[f"item {number:02}" for number in range(30)]] * 2


def test_with_no_threshold_the_defaults_apply_and_are_said():
    stats = seqmine.frequent(RUNAWAY * 150, min_length=4).stats
    assert stats.thresholds == {"min_support": 3, "top": 50, "min_length": 4, "max_length": 4}
    assert "top=50, max_length=4, min_support=3" in stats.notes[0]


def test_with_a_threshold_nothing_else_is_limited():
    found = seqmine.frequent([RUNAWAY[0][:8]] * 2, min_support=2)
    assert (len(found), found.stats.thresholds) == (255, {"min_support": 2})


def test_too_many_patterns_raise_with_a_partial_result():
    with pytest.raises(seqmine.SearchStopped, match="more than 5,000") as stopped:
        seqmine.frequent(RUNAWAY, min_support=2, max_patterns=5000)
    assert (len(stopped.value.partial), stopped.value.partial.stats.complete) == (5000, False)


def test_exactly_max_patterns_is_complete():
    assert len(seqmine.frequent([["a", "b", "c"]], min_support=1, max_patterns=7)) == 7


def test_a_timeout_raises():
    with pytest.raises(seqmine.SearchStopped, match="raise timeout"):
        seqmine.utility([RUNAWAY[0] * 3] * 2, min_utility=90, top=3, max_length=45, timeout=0.05)


@pytest.mark.parametrize("data", [RUNAWAY, [[sequence] for sequence in RUNAWAY]])
def test_closed_prunes_thirty_shared_items_to_their_one_pattern(data):
    found = seqmine.frequent(data, min_support=2, closed=True, max_patterns=1)
    assert found["length"].to_list() == [30]
    assert found.stats.candidates < 1000


@pytest.mark.parametrize("width", [1, 2])
def test_closed_prunes_again_after_many_patterns_that_were_all_closed(width):
    log = [[[f"{kind}{number}"]] for kind in "az" for number in range(300)] * 2
    log += [[[f"m{step}.{place}" for place in range(width)] for step in range(30)]] * 2
    found = seqmine.frequent(log, min_support=2, closed=True, jobs=1)
    assert found["length"].to_list() == [1] * 600 + [30 * width]
    assert found.stats.candidates < 10_000


def test_closed_on_two_copies_of_a_long_sequence():
    found = seqmine.frequent([list(map(str, range(1200)))] * 2, min_support=2, closed=True)
    assert found["length"].to_list() == [1200]


def test_a_pattern_past_the_length_limit_stops_the_run(monkeypatch):
    monkeypatch.setattr(walker, "MAX_PATTERN_LENGTH", 20)
    assert len(seqmine.frequent([["a"] * 20], min_support=1)) == 20
    with pytest.raises(seqmine.SearchStopped, match="limit of 20 items"):
        seqmine.frequent([["a"] * 21], min_support=1)


def test_an_unknown_item_is_pointed_out():
    found = seqmine.frequent([["apple"]] * 2, contains="Aple")
    assert len(found) == 0
    assert "Did you mean 'apple'?" in " ".join(found.stats.notes)


def test_each_sphuspm_strategy_is_counted():
    data = seqmine.read(EXAMPLES / "sphuspm.csv", profits=EXAMPLES / "sphuspm-profits.csv")
    runs = [
        seqmine.utility(data, min_utility=share, **periods).stats.pruned
        for share in ("10%", "25%", "60%")
        for periods in ({}, {"max_period": 2, "max_lability": 1})
    ]
    for strategy in ("SWU", "PEU", "LAS", "IPS", "MLPS"):
        assert any(pruned[strategy] for pruned in runs), strategy


@pytest.mark.parametrize("items", [5, 64, 65, 150])
def test_counting_by_bits_agrees_with_the_general_search(items, jobs, monkeypatch):
    monkeypatch.setattr(ordering, "_LEAST_BAND", 500)
    rng = np.random.default_rng(items)
    odds = 1 / np.arange(3, items + 3)
    draws = (rng.choice(items, rng.integers(12), p=odds / odds.sum()) for _ in range(900))
    data = seqmine.read([list(map(str, sequence)) for sequence in draws])
    single = seqmine.frequent(data, min_support=4, jobs=jobs).to_polars()
    assert len(single) > 1000
    assert single.equals(seqmine.frequent(data, min_support=4, max_span=99, jobs=1).to_polars())


@pytest.mark.parametrize(("slack", "patterns"), [(0, 1), (1, 0)])
def test_the_deviation_is_exact_to_a_microsecond_over_years(slack, patterns):
    times = [datetime(2000, 1, 1) + timedelta(days) for days in (0, 1000, 4000)]
    table = pl.DataFrame({"sequence": 1, "time": times, "item": "a"})
    limit = timedelta(1000) - timedelta(microseconds=slack)
    assert len(seqmine.periodic(table, max_std=limit, min_sequences=1)) == patterns


def test_who_is_overdue():
    days = {"lapsed": [0, 7, 14], "loyal": [30, 37, 44]}
    rows = [
        (who, datetime(2024, 1, 1) + timedelta(day), "milk") for who in days for day in days[who]
    ]
    table = pl.DataFrame(rows, ["sequence", "time", "item"], orient="row")
    for max_period in ("10d", 1):
        listed = seqmine.periodic(table, max_period=max_period).sequences()
        assert listed.select("sequence", "last", "usual_gap", "since_last", "overdue").rows() == [
            ("lapsed", datetime(2024, 1, 15), 7, 30, True),
            ("loyal", datetime(2024, 2, 14), 7, 0, False),
        ]


@pytest.mark.parametrize("value", [0, -3])
def test_utilities_that_are_never_positive(value):
    table = pl.DataFrame({"sequence": [1, 1, 2], "item": ["a", "b", "a"], "utility": value})
    assert seqmine.utility(table)["utility"].to_list() == [2 * value]
    assert len(seqmine.utility(table, min_utility=1)) == 0
    with refused("not positive"):
        seqmine.utility(table, min_utility="1%")


@pytest.mark.parametrize(
    ("miner", "options", "message"),
    [
        ("frequent", {"closed": "no"}, "True, False"),
        ("frequent", {"time": "when"}, r"seqmine.read\(source, time="),
        ("frequent", {"min_suport": 2}, "Did you mean min_support"),
        ("periodic", {"min_support": 2}, "Use min_sequences"),
        ("read", {"by": "city"}, "Use attributes"),
    ],
)
def test_a_wrong_keyword_names_the_right_one(miner, options, message):
    with refused(message):
        getattr(seqmine, miner)([["a"]], **options)


def test_segments_reads_its_attributes_from_a_path():
    found = seqmine.segments(EXAMPLES / "web.csv", by="city", min_support=2)
    assert {"city": "Chicago"} in [row["segment"] for row in found]


def test_utility_says_when_it_counts_units_or_takes_a_share_for_an_amount():
    path = EXAMPLES / "sphuspm.csv"
    notes = " ".join(seqmine.utility(path, min_utility=0.5, max_length=1).stats.notes)
    assert "add price or profits" in notes
    assert "write 50%" in notes
    priced = seqmine.read(path, profits=EXAMPLES / "sphuspm-profits.csv")
    assert seqmine.utility(priced, min_utility=80).stats.notes == ()
