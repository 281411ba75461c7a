"""A stream with `session_gap` builds the sessions that `read` builds, or refuses the input."""

import json
import random
from pathlib import Path

import polars as pl
import pytest

import seqmine
from seqmine.io import loading
from seqmine.stream import sessions
from seqmine.stream.records import Event
from tests.command import run

pytestmark = pytest.mark.usefixtures("in_empty_folder")

WINDOW = ["--label", "label", "--positive", "yes", "--window", 1000, "--scope", "window"]
STATE = ["--state", "state.json"]


def send_parts(parts, *arguments):
    """Send each table of `parts` with one state, and flush. Returns the last run."""
    for index, part in enumerate(parts, 1):
        flush = ["--flush"] * (index == len(parts))
        ended = run("stream", "-", *WINDOW, *STATE, *arguments, *flush, stdin=part.write_csv())
        assert ended.status == 0, ended.err
    return ended


def load_window():
    return json.loads(Path("state.json").read_text())["window"]


def build_log(rows, *extra_columns):
    return pl.DataFrame(rows, ["sequence", "time", "item", "label", *extra_columns], orient="row")


@pytest.mark.parametrize("split_index", range(1, 6))
@pytest.mark.parametrize("rounding", [{}, {"time_unit": "day", "ties": "file-order"}])
def test_nanoseconds_order_a_session_as_in_read(split_index, rounding):
    times = [(1, "a"), (900, "e"), (5, "c"), (5, "d"), (0, None), (1002, "f"), (3, "b")]
    log = build_log([("u", f"2024-03-01 10:00:00.{ns:09}", item, "yes") for ns, item in times])
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in rounding.items()]
    send_parts([log[:split_index], log[split_index:]], "--session-gap", "30min", *flags)
    (session,), expected = load_window(), seqmine.read(log, session_gap="30min", **rounding)
    assert session["items"] == list("abcdef") == expected.item_names[expected.items].to_list()
    assert session["scopes"] == expected.scopes.tolist() == [1, 1, 1, int(bool(rounding)), 1, 1]


def test_nanoseconds_do_not_change_the_fingerprints_of_a_stored_state():
    assert Event("u", None, None, "a", 7, [], time_remainder=5).json == '["u",null,null,"a",7,[]]'


@pytest.mark.parametrize(("first_item", "split"), [("a", ["--split", ","]), (None, [])])
@pytest.mark.parametrize("session_gap", [[], ["--session-gap", 5]])
def test_a_json_field_may_become_a_list_in_a_later_block(
    monkeypatch, first_item, split, session_gap
):
    items = [first_item] * 20 + [["b", "c"]] * 20 + [first_item] * 20
    rows = [
        {"sequence": n, "time": n, "item": item, "label": "yes"} for n, item in enumerate(items)
    ]
    content = "".join(json.dumps(row).ljust(79) + "\n" for row in rows)
    monkeypatch.setattr(loading, "PART_BYTES", 400)
    ended = run("stream", "-", *WINDOW, *STATE, "--flush", *split, *session_gap, stdin=content)
    assert ended.status == 0, ended.err
    expected = [item if isinstance(item, list) else [item] for item in items if item]
    assert [sequence["items"] for sequence in load_window()] == expected


@pytest.mark.parametrize("seed", range(3))
def test_a_session_has_the_values_that_read_gives_it_on_the_feed_so_far(seed):
    rng, rows = random.Random(seed), []
    for index in range(25):
        user, label = rng.choice("uvwxy"), rng.choice(["yes", "yes", "no", None, None, None])
        for step in range(2):
            values = [rng.choice([None, None, None, "p", "q"]) for _ in range(3)]
            rows.append((user, 10 * index + step, "a", label if step else None, *values))
    log, expected = build_log(rows, "site", "plan", "account"), []
    reading = {"label": "label", "attributes": ["plan", "site"], "entity": "account"}
    for end in range(2, len(log) + 1, 2):
        data = seqmine.read(log[:end], session_gap=5, **reading)
        plan, site, label, entity = (
            column.texts()[-1] for column in (*data.attributes, data.label, data.entity)
        )
        if label:
            expected.append((label, [plan, site], entity or log["sequence"][end - 1]))
    arguments = ["--session-gap", 5, "--strata", "site", "--strata", "plan", "--entity", "account"]
    ended = send_parts([log[:17], log[17:]], *arguments)
    assert [(row["label"], row["stratum"], row["entity"]) for row in load_window()] == expected
    assert f"Gave {len(expected) - log['label'].count()} session" in ended.err


def test_the_least_recently_active_user_is_evicted(monkeypatch):
    monkeypatch.setattr(sessions, "MAX_REMEMBERED_USERS", 2)
    labels = [("u", "yes"), ("v", "no"), ("u", None), ("w", "no"), ("u", None), ("v", None)]
    log = build_log([(user, 10 * n, "a", label) for n, (user, label) in enumerate(labels)])
    ended = send_parts([log], "--session-gap", 5)
    assert [session["id"] for session in load_window()] == list("uvuwu")
    assert "Left out 1 sequence with no label" in ended.err


ORDERS = build_log(
    [("u", 1, "a", "yes", 1), ("u", 2, "b", "yes", 1), ("u", 3, "a", "yes", -1)], "quantity"
)


@pytest.mark.parametrize(("returns", "expected"), [("drop", "ab"), ("keep", "aba")])
def test_a_return_is_refused_until_the_feed_resumes_with_a_returns_option(returns, expected):
    arguments = ["stream", "-", *WINDOW, *STATE, "--session-gap", 5]
    assert run(*arguments, stdin=ORDERS[:2].write_csv()).status == 0
    ended = run(*arguments, stdin=ORDERS[2:].write_csv())
    assert (ended.status, "Add --returns drop to leave returns out" in ended.err) == (2, True)
    send_parts([ORDERS[2:]], "--session-gap", 5, "--returns", returns)
    data = seqmine.read(ORDERS, session_gap=5, returns=returns)
    assert load_window()[0]["items"] == list(expected) == data.item_names[data.items].to_list()
    assert "--returns was " in run(*arguments, stdin="").err


@pytest.mark.parametrize("partitions", [None, 2])
def test_dropped_returns_are_counted_and_cancel_nothing(partitions):
    data = seqmine.read(ORDERS, returns="drop", partitions=partitions)
    assert (data.event_count, data.summary.left_out) == (2, {"return": 1})


def test_a_file_with_an_event_later_than_the_gap_is_refused():
    log = build_log([(f"u{n}", n, "a", "yes" if n % 2 else "no") for n in [*range(30), 3]])
    log.write_csv("log.csv")
    ended = run("stream", "log.csv", *WINDOW, "--session-gap", 5)
    assert (ended.status, "it has 1 event more than --session-gap out" in ended.err) == (2, True)
    log.sort("time").write_csv("log.csv")
    assert run("stream", "log.csv", *WINDOW, "--session-gap", 5).status == 0


def test_a_feed_with_no_time_column_may_resume_with_ties_in_file_order():
    log = build_log([("u", 1, "a", "yes"), ("v", 9, "b", "no"), ("v", 8, "a", "no")])
    log = log.rename({"time": "timestamp"})
    assert run("stream", "-", *WINDOW, *STATE, stdin=log[:1].write_csv()).status == 0
    ended = run("stream", "-", *WINDOW, *STATE, "--flush", stdin=log[1:].write_csv())
    assert (ended.status, "add --ties file-order" in ended.err) == (2, True)
    send_parts([log[1:]], "--ties", "file-order")
    assert [sequence["items"] for sequence in load_window()] == [["a"], ["b", "a"]]
