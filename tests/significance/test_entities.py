"""The unit of a test is the user, wherever a user has several sequences."""

import numpy as np
import polars as pl
import pytest

import seqmine
from seqmine.miners.comparison.options import METHODS
from tests.known_logs import generate_user_sessions

LABEL_UNITS = ("user", "session")
TEST_OPTIONS = [*({"method": method} for method in METHODS), {"strata": "length"}]
BANNER = [["banner"]]


def read_sessions(log, **options):
    return seqmine.read(log, session_gap="30min", label="label", attributes="label", **options)


def add_session_ids(log):
    """Rename the users' column to `user`, and give each visit its own `sequence`."""
    return log.with_columns(
        user="sequence", sequence=pl.col("sequence") * 1000 + pl.col("time").dt.ordinal_day()
    )


@pytest.mark.parametrize("label_unit", LABEL_UNITS)
def test_an_a_a_test_rarely_reports_a_row(label_unit):
    """At a 5% error rate, two of six runs err in 3% of trials. The benchmark has more runs."""
    logs = [generate_user_sessions(seed, label_unit=label_unit) for seed in range(6)]
    independent = [seqmine.read(add_session_ids(log), label="label") for log in logs]
    assert sum(len(seqmine.significant(data)) > 0 for data in independent) >= 2
    clustered = list(map(read_sessions, logs))
    for options in TEST_OPTIONS:
        assert sum(len(seqmine.significant(data, **options)) > 0 for data in clustered) <= 1
    assert sum(len(seqmine.segments(data)) > 0 for data in clustered) <= 1


@pytest.mark.parametrize("label_unit", LABEL_UNITS)
def test_a_planted_effect_is_found(label_unit):
    data = read_sessions(generate_user_sessions(0, label_unit=label_unit, effect=0.1))
    for options in TEST_OPTIONS:
        row = seqmine.significant(data, **options)[0]
        assert (row["pattern"], row["favours"]) == (BANNER, "B")
    result = seqmine.segments(data, max_length=1)
    assert [(row["pattern"], row["segment"]) for row in result] == [(BANNER, {"label": "B"})]


def test_an_outcome_that_depends_on_the_user_alone_is_not_predicted():
    log = generate_user_sessions(1)
    is_last_event = pl.col("sequence").is_last_distinct()
    purchases = add_session_ids(log).filter(is_last_event, label="B")
    purchases = purchases.with_columns(
        item=pl.lit("buy"), time=pl.col("time").dt.truncate("1d") + pl.duration(minutes=20)
    )
    log = pl.concat([add_session_ids(log), purchases])
    options = {"outcome": "buy", "first": 3, "max_length": 1}
    assert len(seqmine.significant(log, **options)) > 0
    assert len(seqmine.significant(seqmine.read(log, entity="user"), **options)) == 0


@pytest.mark.parametrize("miner", [seqmine.significant, seqmine.segments])
def test_entity_and_session_gap_agree_in_memory_and_in_partitions(miner):
    log = generate_user_sessions(0, user_count=300, effect=0.2)
    expected = miner(read_sessions(log), max_length=1)
    assert len(expected) > 0
    assert expected.stats.thresholds["entities"] == 300
    assert any("come from 300 users" in note for note in expected.stats.notes)
    options = {"entity": "user", "label": "label", "attributes": "label"}
    for data in (
        read_sessions(log, partitions=3),
        seqmine.read(add_session_ids(log), **options),
        seqmine.read(add_session_ids(log), partitions=3, **options),
    ):
        result = miner(data, max_length=1)
        assert result["pattern"].equals(expected["pattern"])
        assert result["p_adjusted"].to_numpy() == pytest.approx(
            expected["p_adjusted"].to_numpy(), rel=1e-6, abs=0
        )


def test_copies_of_a_sequence_add_no_evidence():
    sequences = [["a"]] * 60 + [["b"]] * 40 + [["a"]] * 20 + [["b"]] * 80
    labels = [True] * 100 + [False] * 100
    expected = seqmine.significant(sequences, label=labels)[0]
    data = seqmine.read(sequences * 10, entity={n + 1: n % 200 for n in range(2000)})
    actual = seqmine.significant(data, label=labels * 10)[0]
    assert expected["log10_p"] < actual["log10_p"] < expected["log10_p"] + 1
    for name in ("odds_ratio_low", "odds_ratio_high"):
        assert actual[name] == pytest.approx(expected[name], rel=0.01)


@pytest.mark.parametrize("session_count", [60, 5000])
def test_one_user_cannot_carry_a_finding(session_count):
    """One positive user has "x" in every session. So do some users with one session each."""
    rng = np.random.default_rng(0)
    log = pl.DataFrame(
        {
            "user": np.r_[np.arange(1, 501), np.zeros(session_count, np.int64)],
            "item": [*rng.choice(["x", "y"], 500, p=[0.1, 0.9]), *["x"] * session_count],
            "label": np.r_[rng.random(500) < 0.05, np.ones(session_count, np.bool_)],
        }
    ).with_row_index("sequence")
    data = seqmine.read(log, entity="user", label="label", attributes="label")
    for options in TEST_OPTIONS:
        assert len(seqmine.significant(data, **options)) == 0
    assert len(seqmine.segments(data)) == 0


@pytest.mark.parametrize("miner", [seqmine.significant, seqmine.segments])
def test_a_report_gives_no_interval_that_assumes_independent_sessions(miner, tmp_path):
    log, path = generate_user_sessions(0, user_count=300, effect=0.2), tmp_path / "report.html"
    for entity in (None, "user"):
        data = seqmine.read(add_session_ids(log), entity=entity, label="label", attributes="label")
        miner(data, max_length=1).write(path)
        html = path.read_text()
        assert ("Thin lines are 95% intervals" in html) == (entity is None)
        assert entity is None or "(probably " not in html


@pytest.mark.parametrize(("bot_count", "positive_rate"), [(3, 0.5), (10, 0.05)])
def test_a_few_negative_bots_do_not_make_every_other_pattern_positive(bot_count, positive_rate):
    """The bots have 90% of the sessions, and are all negative, as chance often makes them."""
    rng = np.random.default_rng(0)
    log = pl.DataFrame(
        {
            "user": np.r_[np.repeat(np.arange(1000), 2), -1 - np.arange(18_000) % bot_count],
            "item": [*rng.choice(["x", "y"], 2000), *["ping"] * 18_000],
            "label": [*np.repeat(rng.random(1000) < positive_rate, 2), *[False] * 18_000],
        }
    ).with_row_index("sequence")
    data = seqmine.read(log, entity="user", label="label", attributes="label")
    for options in TEST_OPTIONS:
        assert len(seqmine.significant(data, **options)) == 0
    assert len(seqmine.segments(data)) == 0
