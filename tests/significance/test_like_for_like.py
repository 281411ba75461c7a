"""Length, the calendar and the user's own columns must not pass for a pattern's effect."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import seqmine
from benchmarks.null_logs import shoppers
from tests.command import run
from tests.messages import notes_of
from tests.significance.logs import texts
from tests.significance.test_significant import by_volume

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def log_of(sequences, days=0, **columns):
    log = pl.DataFrame({"item": sequences, **columns}).with_row_index("sequence")
    days = np.broadcast_to(days, len(log)).tolist()
    log = log.with_columns(time=pl.Series([datetime(2024, 1, 1) + timedelta(day) for day in days]))
    log = log.explode("item", empty_as_null=False)
    return log.with_columns(
        pl.col("time") + pl.duration(minutes=pl.int_range(pl.len()).over("sequence"))
    )


def seasonal(season, count=3000):
    """Leaving and `fad` both rise in one season. Only `bug` goes with leaving on a given day."""
    random = np.random.default_rng(0)
    days = random.uniform(0, 360, count)
    in_season, has_bug = (days > season[0]) & (days < season[1]), random.random(count) < 0.3
    left = random.random(count) < 0.1 + 0.4 * in_season + 0.15 * has_bug
    has_fad = random.random(count) < 0.05 + 0.6 * in_season
    pairs = zip(np.where(has_fad, "fad", "old"), np.where(has_bug, "bug", "fine"), strict=True)
    return log_of([list(map(str, pair)) for pair in pairs], days, left=left)


@pytest.mark.parametrize("season", [(235, 360), (160, 200)], ids=["drift", "midyear"])
def test_rows_that_the_calendar_does_not_explain_come_first(season):
    found = seqmine.significant(seasonal(season), label="left", max_length=1)
    assert found["beyond_calendar"].to_list() == [True, True, False, False]
    assert texts(found) == ["bug", "fine", "fad", "old"]
    assert "beyond_length" not in found.columns
    assert found[2]["rate_expected"] == pytest.approx(found[2]["rate_with"], abs=0.02)
    assert found[0]["rate_expected"] < found[0]["rate_with"] - 0.05


def test_the_table_gives_the_odds_ratio_among_like_sequences():
    data, labels = by_volume()
    found = seqmine.significant(data, label=labels, max_length=2)
    within = seqmine.significant(data, label=labels, max_length=2, strata="length")
    assert found[0]["odds_ratio_alike"] == within[0]["odds_ratio"] != found[0]["odds_ratio"]
    assert f"{within[0]['odds_ratio']:.2f}" in repr(found[:1])
    assert f"{found[0]['odds_ratio']:.2f}" not in repr(found[:1])
    assert found[-1]["odds_ratio"] > 1.5 > found[-1]["odds_ratio_alike"]


def test_length_and_the_calendar_cannot_cover_for_each_other():
    random = np.random.default_rng(0)
    is_long, is_late = random.random((2, 3000)) < 0.5
    left, holds = random.random((2, 3000)) < 0.1 + 0.35 * is_long + 0.35 * is_late
    sequences = [
        ["a" if one else "b"] + ["c"] * int(n) for one, n in zip(holds, is_long, strict=True)
    ]
    found = seqmine.significant(log_of(sequences, 99 * is_late, left=left), label="left")
    assert found["beyond_length"].any() and not found["beyond_calendar"].any()


def test_the_summary_and_the_table_count_the_doubtful_rows():
    data, labels = by_volume()
    sequences = [list(data.item_names[data[row].items]) for row in range(len(data))]
    log_of(sequences, label=labels).write_csv("log.csv")
    words = "significant", "log.csv", "--label=label", "--max-length=2"
    rest = (
        f"{len(seqmine.significant(data, label=labels, max_length=2)) - 2} that length may explain"
    )
    ended = run(*words)
    assert f"Found 2 patterns that hold like for like, and {rest}" in ended.err
    assert f"Not shown: {rest}. --rows" in ended.out and ended.out.count(" -> ") == 2
    assert run(*words, "--rows=30").out.count(" -> ") > 2
    run(*words, "-o", "log.html")
    page = Path("log.html").read_text(encoding="utf-8")
    assert rest in page and "had label = " in page and "otherwise like them" in page


def confounded(count=1500):
    """The site and the age each drive both the label and `a`. Only `x` adds to them."""
    random = np.random.default_rng(0)
    site, age, has_x = random.integers(2, size=count), random.random(count), random.random(count)
    chance = 0.05 + 0.35 * site + 0.4 * age
    pairs = random.random(count) < chance, has_x < 0.5
    sequences = [["a" if a else "b", "x" if x else "y"] for a, x in zip(*pairs, strict=True)]
    ill = random.random(count) < chance + 0.2 * pairs[1]
    born = [f"{datetime(1950, 1, 1) + timedelta(int(20_000 * one)):%F}" for one in age]
    return log_of(sequences, site=site, age=(age * 80).round(2), born=born, ill=ill)


@pytest.mark.parametrize("column", ["age", "born"])
def test_strata_are_crossed_and_a_column_of_many_numbers_is_binned(column):
    log, options = confounded(), {"label": "ill", "max_length": 1}
    assert "a" in texts(seqmine.significant(log, strata=column, **options))
    found = seqmine.significant(log, strata=["site", column], **options)
    assert sorted(texts(found)) == ["x", "y"]
    assert "cut at its quantiles into 37 bins of about 40 sequences" in found.stats.notes[0]
    log.write_csv("log.csv")
    words = "--label=ill", "--max-length=1", "--strata=site", "--strata", column, "--format=csv"
    assert run("significant", "log.csv", *words).out == found.to_polars(text=True).write_csv()


def test_numbers_that_are_codes_of_large_groups_are_not_binned():
    log = confounded().with_columns(store=pl.col("sequence") % 50)
    notes = seqmine.significant(log, label="ill", strata="store").stats.notes
    assert "They are compared within 50 strata." in notes


def test_strata_too_small_to_compare_in_are_named_as_the_cause():
    log = confounded().with_columns(name=pl.format("p{}", pl.col("sequence") % 1490))
    found = seqmine.significant(log, label="ill", strata="name")
    assert not len(found) and "--strata a column with fewer values" in notes_of(found)[-1]


def test_labels_may_be_a_mapping_from_id():
    log = confounded(300)
    by_id = dict(log["sequence", "ill"].rows())
    found = seqmine.significant(seqmine.read(log), label=by_id, alpha=0.5)
    assert found.to_dicts() == seqmine.significant(log, label="ill", alpha=0.5).to_dicts() != []


@pytest.mark.parametrize("keys", [("ann", "bob"), ("ann | 1", "bob | 1")])
def test_a_mapping_labels_sessions_alike_in_reading_and_in_mining(keys):
    log = {"sequence": ["ann", "bob", "ann"], "time": [1, 2, 50], "item": ["a", "b", "a"]}
    labels = dict(zip(keys, (True, False), strict=True))
    expected = ["true", "false", "true" if "ann" in keys else None]
    assert seqmine.read(log, session_gap=5, label=labels).label.texts().to_list() == expected
    found = seqmine.significant(seqmine.read(log, session_gap=5), label=labels)
    assert found.data.label.texts().to_list() == list(filter(None, expected))


@pytest.mark.parametrize(
    ("given", "length"), [(0.85, 8), ("30%", 3), ("0.01", 1), (1.0, 10), (1, 1)]
)
def test_a_length_may_be_a_share_of_the_longest_sequence(given, length):
    log, labels = [["a"] * 10] * 10 + [["b"]] * 10, [1] * 10 + [0] * 10
    found = seqmine.significant(log, label=labels, max_length=given)
    assert found.stats.thresholds["max_length"] == found["length"].max() == length


def test_length_alone_passes_for_nothing_even_in_a_large_log():
    found = seqmine.significant(shoppers(0, 20_000), label="heavy", max_length=2, permutations=199)
    assert len(found) > 400 and not found["beyond_length"].any()


@pytest.mark.parametrize("command", [["significant"], ["stream", "--window=1000"]])
def test_within_strata_a_rate_is_set_against_like_sequences(command):
    # The drug helps on each ward, but goes mostly to the ward where few recover.
    cells = {("icu", "drug"): (160, 240), ("icu", "rest"): (20, 80)}
    cells |= {("day", "drug"): (95, 5), ("day", "rest"): (300, 100)}
    rows = [
        (ward, [item], well)
        for (ward, item), counts in cells.items()
        for well, count in zip(("yes", "no"), counts, strict=True)
        for _ in range(count)
    ]
    wards, items, well = zip(*(rows[377 * n % 1000] for n in range(1000)), strict=True)
    log_of(items, ward=wards, well=well).write_csv("log.csv")
    words = [*command, "log.csv", "--label=well", "--positive=yes", "--strata=ward"]
    words.append("--contains=drug")
    table = run(*words).out
    assert "51.0%" in table and "44.6%" in table and "64.0%" not in table
    run(*words, "-o", "log.html")
    page = Path("log.html").read_text(encoding="utf-8")
    assert "against 45% of sequences otherwise like them" in page and "64%" not in page
