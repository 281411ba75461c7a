from datetime import datetime, timedelta

import polars as pl
import pytest

import seqmine
from seqmine.miners.comparison.outcome import cut_at
from tests import known_logs
from tests.command import run
from tests.locations import DATA, needs_data
from tests.messages import notes_of
from tests.random_logs import random_log, seeded, store_of
from tests.significance.logs import texts


def test_every_sequence_is_cut_so_that_later_events_do_not_leak():
    ill = [["in", "fever", "rest", "icu", "home"]] * 12 + [["in", "icu"]] * 2
    well = [["in", "cough", "rest", "home"]] * 12
    found = seqmine.significant(ill + well, outcome="icu", max_length=1)
    assert dict(zip(texts(found), found["favours"], strict=True)) == {
        "cough": "no icu",
        "fever": "icu",
    }
    assert found.stats.thresholds["first"] == 3
    assert notes_of(found)[:2] == [
        "Every sequence is cut after its first 3 steps (--first), the lower quartile of the steps "
        "before the outcome.",
        "Left out 2 sequences where icu came by then.",
    ]


@pytest.mark.parametrize("strata", [None, "length"])
def test_a_pattern_that_only_tells_who_stayed_is_not_reported(strata):
    stayed = [["in", "drip", "fever", "icu"]] * 20 + [["in", "drip", "cough", "home"]] * 20
    # These have as many items as the others, so their length does not give them away.
    left = [[["in", "form", "pill"]]] * 60
    found = seqmine.significant(stayed + left, outcome="icu", first=3, max_length=1, strata=strata)
    assert sorted(texts(found)) == ["cough", "fever"]
    assert "Left out 60 sequences that ended before the cut." in found.stats.notes


@pytest.mark.parametrize("first", [None, 5])
def test_nothing_predicts_an_outcome_that_comes_at_random(first):
    logs = (known_logs.null_outcome(seed) for seed in range(20))
    assert sum(len(seqmine.significant(log, outcome="buy", first=first)) > 0 for log in logs) <= 2


def test_those_who_were_watched_less_long_do_not_seem_to_stay():
    found = seqmine.significant(known_logs.late_joiners(0), outcome="churn", first="1d")
    assert not len(found)
    assert any("too near the end of the log" in note for note in found.stats.notes)


def test_the_log_goes_on_after_a_pause():
    start_days = [*range(300), *range(400, 425)]
    rows = [
        (day, datetime(2024, 1, 1) + timedelta(day + offset), item)
        for day in start_days
        for offset, item in [(0, "in"), (2, "buy" if day % 2 else "out")]
    ]
    result = seqmine.significant(known_logs.frame(rows), outcome="buy", first="1d", within="1d")
    assert len(result.data) == len(start_days)


def test_an_experiment_is_found_with_no_doubt_on_it():
    found = seqmine.significant(known_logs.experiment(0), outcome="buy", first="1d")
    row = next(row for row in found if row["pattern"] == [["tutorial"]])
    assert row["odds_ratio_low"] < (0.3 / 0.7) / (0.1 / 0.9) < row["odds_ratio_high"]
    assert (row["rate_with"], row["rate_without"]) == pytest.approx((0.3, 0.1), abs=0.02)
    assert found.miner.soundness(found) is None


def test_within_limits_both_the_outcome_and_who_is_compared():
    # The day that each began and bought. The log ends on day 30.
    days = {"soon": (0, 6), "late": (0, 7), "quiet": (24, None), "new": (25, 27), "end": (30, None)}
    rows = [
        (name, datetime(2024, 1, 1) + timedelta(day), item)
        for name, pair in days.items()
        for item, day in zip(("in", "buy"), pair, strict=True)
        if day is not None
    ]
    log = pl.DataFrame(rows, ["sequence", "time", "item"], orient="row")
    data = seqmine.significant(log, outcome="buy", first="1d", within="5d").data
    labels = dict(zip(data.sequence_ids(), data.label.texts(), strict=True))
    assert labels == {"soon": "buy", "late": "no buy", "quiet": "no buy"}


def test_a_duration_runs_from_each_sequences_own_start_and_includes_its_end():
    events = [("in", 0), ("test", 2), ("icu", 3)], [("in", 0), ("icu", 2)], [("in", 0), ("out", 5)]
    rows = [
        (number, datetime(2024, 1, 1 + number) + timedelta(hours=hours), item)
        for number, steps in enumerate(events)
        for item, hours in steps
    ]
    log = pl.DataFrame(rows, ["sequence", "time", "item"], orient="row")
    data = seqmine.significant(log, outcome="icu", first="2h").data
    assert (data.lengths.tolist(), data.label.codes.tolist()) == ([2, 1], [0, 1])


def test_cutting_equals_reading_only_the_kept_steps():
    for rng in seeded():
        log, depth = random_log(rng)
        limit = rng.randint(1, 4)
        by_time = [[s for s in seq if s.time - min(t.time for t in seq) <= limit] for seq in log]
        for first, kept in ((limit, [steps[:limit] for steps in log]), (f"{limit}d", by_time)):
            cut = cut_at(store_of(log, depth, dated=True), first)
            expected = store_of(kept, depth, dated=True)
            for name in ("offsets", "items", "times"):
                assert getattr(cut, name).tolist() == getattr(expected, name).tolist()
            assert cut.scopes.tolist() == expected.scopes.tolist()


@needs_data
def test_sepsis_fits_80_columns():
    columns = ["--sequence", "Case ID", "--item", "Activity", "--time", "Complete Timestamp"]
    ended = run("significant", DATA / "events/sepsis.csv", *columns, "--outcome", "Admission IC")
    assert max(map(len, ended.out.splitlines())) <= 80
    assert "Admission NC" in ended.out and "Release" not in ended.out
    assert "first 6 steps" in ended.err and "139 sequences that ended before" in ended.err
    assert "\nIV Liquid  " not in ended.out


@needs_data
def test_mushrooms_go_below_the_smallest_float():
    found = seqmine.significant(DATA / "events/mushrooms.csv.gz", label="label")
    assert found["log10_p"][0] < -1000
    assert found["p_value"].min() > 0 and found["p_adjusted"].min() > 0
