"""A stream's unit of testing is the user, wherever users have several sequences."""

import polars as pl
import pytest

import seqmine
from tests.command import run
from tests.known_logs import generate_user_sessions

pytestmark = pytest.mark.usefixtures("in_empty_folder")

COLUMNS = ["pattern", "support", "support_positive", "p_adjusted"]


def generate_visits(seed, **options):
    """User sessions in time order, with a `visit` id for each session."""
    log = generate_user_sessions(seed, user_count=150, **options).sort("time")
    return log.with_columns(visit=pl.format("{}@{}", "sequence", pl.col("time").dt.date()))


def select_rows(table):
    return (
        table[COLUMNS].sort("pattern").with_columns(pl.col("p_adjusted").round_sig_figs(6)).rows()
    )


@pytest.mark.parametrize("label_unit", ["user", "session"])
def test_one_window_equals_significant_over_users(label_unit):
    log = generate_visits(0, label_unit=label_unit, effect=0.3)
    data = seqmine.read(log, label="label", session_gap="30min")
    options = {"positive": "B", "max_length": 2, "min_support": 20}
    expected = select_rows(seqmine.significant(data, **options).to_polars(text=True))
    independent = seqmine.significant(seqmine.read(log, sequence="visit", label="label"), **options)
    assert select_rows(independent.to_polars(text=True)) != expected != []

    arguments = ["--label", "label", "--positive", "B", "--max-length", 2, "--min-support", 20]
    arguments += ["--window", len(data), "--horizon", 1, "--format", "csv"]
    by_visit = ["--sequence", "visit", "--entity", "sequence"]
    for table, reading in [
        (log, ["--session-gap", "30min"]),
        (log, [*by_visit, "--session-gap", "30min"]),
        (log.sort("visit", "time"), by_visit),
    ]:
        # The users of the first part reach the window through the state file.
        state = ["--state", f"state{len(reading)}.json"]
        run("stream", "-", *arguments, *reading, *state, stdin=table[:2000].write_csv())
        ended = run(
            "stream", "-", *arguments, *reading, *state, "--flush", stdin=table[2000:].write_csv()
        )
        assert select_rows(pl.read_csv(ended.out.encode())) == expected, reading

    options |= {"window": len(data), "horizon": 1}
    (extended,) = seqmine.Stream(**options).extend(data)
    stream = seqmine.Stream(**options)
    for _, rows in log.group_by("visit"):
        steps = rows.group_by("time", maintain_order=True).agg("item")["item"].to_list()
        pushed = stream.push(steps, rows["label"][0], entity=rows["sequence"][0])
    for result in (extended, pushed):
        assert select_rows(result.to_polars(text=True)) == expected


@pytest.mark.parametrize("label_unit", ["user", "session"])
def test_an_aa_test_of_user_sessions_reports_nothing(label_unit):
    for seed in range(3):
        log = generate_visits(seed, label_unit=label_unit)
        stream = seqmine.Stream(window=700, step=350, positive="B", max_length=2)
        results = stream.push_events(log, label="label", session_gap="30min", flush=True)
        assert {len(result) for result in results} == {0}, seed
