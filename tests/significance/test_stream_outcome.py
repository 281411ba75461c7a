"""A stream compares only sequences that were fully watched, as `significant` does."""

import random
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

import seqmine
from tests import known_logs
from tests.command import run

pytestmark = pytest.mark.usefixtures("in_empty_folder")

COUNTS = ["pattern", "support", "support_positive", "p_adjusted"]


def streamed(log, *words, piped=False):
    log.write_csv("log.csv")
    source, text = ("-", log.write_csv()) if piped else ("log.csv", "")
    ended = run("stream", source, *words, "--format", "csv", stdin=text)
    assert ended.status == 0, ended.err
    return pl.read_csv(ended.out.encode()), ended.err


def test_one_window_of_a_whole_log_equals_significant():
    reported = 0
    for seed in range(12):
        rng, rows = random.Random(seed), []
        for number in range(120):
            start, items = rng.randrange(30), rng.choices("abc", k=rng.randint(1, 4))
            items += ["buy"] * (rng.random() < (0.8 if items[0] == "a" else 0.1))
            days = sorted(start + rng.randrange(6) for _ in items)
            times = (datetime(2024, 1, 1) + timedelta(day) for day in days)
            rows += [(number, *event) for event in zip(times, items, strict=True)]
        log = known_logs.frame(rows)
        options = {"outcome": "buy", "first": rng.choice([1, 2, "1d"]), "alpha": 0.5}
        options["within"] = rng.choice([None, "2d"])
        if seed % 4 == 0:
            log, options = log.drop("time"), options | {"first": 2, "within": rng.choice([None, 1])}
        expected = seqmine.significant(log, **options)
        stream = seqmine.Stream(window=len(expected.data), horizon=1, **options)
        (found,) = stream.extend(log, flush=True)
        ours, theirs = (
            one.to_polars(text=True)[COUNTS].sort("pattern") for one in (found, expected)
        )
        assert ours.equals(theirs), seed
        reported += len(ours)
    assert reported > 10


@pytest.mark.parametrize("piped", [False, True])
def test_sequences_that_end_early_predict_nothing(piped):
    words = ["--outcome", "buy", "--first", 5, "--window", 400]
    rows, said = streamed(known_logs.null_outcome(1, n=3000), *words, piped=piped)
    assert (len(rows), "Tested 0 " in said) == (0, False), said


@pytest.mark.parametrize("piped", [False, True])
def test_late_joiners_are_not_taken_for_loyal(piped):
    words = ["--outcome", "churn", "--first", "1d", "--window", 700]
    rows, said = streamed(known_logs.late_joiners(1, n=2000), *words, piped=piped)
    assert (len(rows), "Tested 2 " in said, "Not yet watched" in said) == (0, True, True), said


@pytest.mark.parametrize("as_feed", [False, True])
def test_a_real_effect_is_found_and_not_doubted(as_feed):
    log, words = known_logs.experiment(1, n=1500), ["--outcome", "buy", "--first", "1d"]
    if as_feed:
        log, words = log.sort("time"), [*words, "--session-gap", "8d", "--within", "7d"]
    rows, _ = streamed(log, *words, "--window", 500, piped=as_feed)
    tutorial = rows.filter(pattern="tutorial")
    assert tutorial["favours"].to_list() == ["buy", "buy"]
    assert False not in [*tutorial["beyond_length"], *tutorial["beyond_calendar"]]


def test_the_default_within_of_a_pipe_is_not_set_by_its_shortest_sessions():
    log = known_logs.experiment(2, n=500).sort("time")
    arguments = ["--outcome", "buy", "--first", "1d", "--session-gap", "8d", "--window", 60]
    # The outcome comes from 1 to 6 days after the cut.
    assert "buy counts if it comes within 5." in streamed(log, *arguments, piped=True)[1]


def test_a_sequence_waits_for_its_outcome_across_a_restart():
    log = known_logs.experiment(2, n=700).sort(pl.col("time").min().over("sequence"), "time")
    words = ["stream", "-", "--outcome", "buy", "--first", "1d", "--within", "7d", "--window", 250]
    for part in (log.filter(pl.col("sequence").rle_id() < 300), log):
        run(*words, "--state", "state.json", "-o", "out.csv", stdin=part.write_csv())
    whole = run(*words, "--format", "csv", stdin=log.write_csv()).out
    assert Path("out.csv").read_text() == whole and "\n2," in whole


def test_what_drifts_with_the_label_inside_a_window_is_doubted():
    rng, stream = random.Random(0), seqmine.Stream(window=400, positive="yes", max_length=1)
    for number in range(400):
        is_late = number >= 200
        label = "yes" if rng.random() < (0.7 if is_late else 0.2) else "no"
        cause = "call" if rng.random() < (0.7 if label == "yes" else 0.1) else "visit"
        found = stream.push(["new banner" if is_late else "old banner", cause], label)
    holds = dict(found.to_polars(text=True)["pattern", "beyond_calendar"].rows())
    assert holds == {"call": True, "visit": True, "new banner": False, "old banner": False}


def test_several_strata_may_be_pushed():
    stream = seqmine.Stream(window=80, positive="yes", strata=["site", "age"], horizon=1)
    for number in range(80):
        site, age = number % 2, number // 2 % 2
        found = stream.push([f"x{site ^ age}"], "yes" if site ^ age else "no", stratum=[site, age])
    assert len(found) == 0


def with_strays(kind):
    """Late joiners, and a few wrong times among them."""
    log = known_logs.late_joiners(1, n=2000)
    ids, time, item = {
        "typo": ([3], datetime(2025, 2, 1), "visit"),
        "placeholder": (range(0, 2000, 3), datetime(9999, 12, 31), "closed"),
        "placeholder for the outcome": (range(2000), datetime(9999, 12, 31), "churn"),
    }[kind]
    strays = known_logs.frame([(number, time, item) for number in ids])
    return log, pl.concat([log, strays]).sort("sequence", "time")


STRAYS = ["typo", "placeholder", "placeholder for the outcome"]


@pytest.mark.parametrize("within", [None, "30d"])
@pytest.mark.parametrize("kind", STRAYS)
def test_a_far_future_date_does_not_make_everyone_watched(kind, within):
    clean, found = (
        seqmine.significant(log, outcome="churn", first="1d", within=within)
        for log in with_strays(kind)
    )
    assert (len(found), len(found.data)) == (0, pytest.approx(len(clean.data), abs=10))
    assert any("taken to end at 2024-03-3" in note for note in found.stats.notes)
    assert not any("taken to end" in note for note in clean.stats.notes)


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("as_feed", [False, True])
@pytest.mark.parametrize("kind", STRAYS)
def test_nor_does_it_in_a_stream(kind, as_feed, piped):
    log, words = with_strays(kind)[1], ["--outcome", "churn", "--first", "1d", "--window", 650]
    if as_feed:
        log, words = log.sort("time"), [*words, "--session-gap", "100d"]
    rows, said = streamed(log, *words, piped=piped)
    assert (len(rows), "Tested 2 " in said, "Not yet watched" in said) == (0, True, True), said


@pytest.mark.parametrize("piped", [False, True])
def test_a_log_may_go_on_after_a_long_pause(piped):
    first = known_logs.experiment(1, n=1000)
    second = first.with_columns(pl.col("sequence") + 1000, pl.col("time") + timedelta(700))
    log = pl.concat([first, second])
    assert len(seqmine.significant(log, outcome="buy", first="1d", within="7d").data) > 1900
    words = ["--outcome", "buy", "--first", "1d", "--within", "7d", "--window", 600]
    assert "Tested 3 " in streamed(log, *words, piped=piped)[1]
