"""Streams of events in time order, which interleave their users."""

import itertools
import random
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

import seqmine
from seqmine.io import loading
from seqmine.stream import sessions
from seqmine.stream.records import Event
from seqmine.stream.state import OpenSessions
from tests.command import run
from tests.significance import dying
from tests.significance.logs import drifting

pytestmark = pytest.mark.usefixtures("in_empty_folder")

START = datetime(2024, 3, 1)
SETTINGS = ["--label", "label", "--positive", "yes", "--window", "30", "--horizon", "4"]
SESSIONS = [*SETTINGS, "--session-gap", "30min"]
SAVED = ["--state", "state.json", "-o", "out.csv"]
FLUSHED = [*SAVED, "--flush"]


class Killed(BaseException):
    pass


def visits(count=90):
    """Twenty users come back in turn, so that about six visits are open at once."""
    rows = [
        (f"u{number % 20}", START + timedelta(minutes=10 * number + 30 * step), item, label, number)
        for number, (steps, label) in enumerate(drifting(count))
        for step, item in enumerate(steps)
    ]
    return pl.DataFrame(rows, ["sequence", "time", "item", "label", "visit"], orient="row")


FEED = visits().sort("time", "visit")


def piped(feed, *words):
    return run("stream", "-", *SESSIONS, *words, stdin=feed.write_csv())


def rows_of(ended):
    assert ended.status == 0, ended.err
    return pl.read_csv(ended.out.encode(), try_parse_dates=True)


def test_a_feed_gives_what_its_sessions_give_one_by_one(monkeypatch):
    words = ["stream", "-", *SETTINGS, "--sequence", "visit", "--format", "csv"]
    grouped = rows_of(run(*words, "--entity", "sequence", stdin=visits().write_csv()))
    monkeypatch.setattr(loading, "PART_BYTES", 999)
    FEED.write_ndjson("feed.jsonl")
    for ended in (
        piped(FEED, "--format", "csv"),
        run("stream", "feed.jsonl", *SESSIONS, "--format", "csv"),
    ):
        found, ids = rows_of(ended), ["first_sequence", "last_sequence"]
        assert found.drop(ids).equals(grouped.drop(ids))
    assert found["window"].unique().to_list() == [1, 2, 3]
    assert found.row(0)[:6] == (1, "u0", "u9", 0.0125, START, START + timedelta(minutes=350))


def test_sessions_are_those_of_a_whole_read():
    for seed in range(20):
        rng = random.Random(seed)
        events = [
            Event(rng.choice("uvw"), None, None, rng.choice("ab"), rng.randrange(60), [])
            for _ in range(40)
        ]
        saved, found = OpenSessions(), []
        events.sort(key=lambda event: event.time)
        for event in events:
            # A restart between any two events changes nothing.
            found += (held := sessions.Sessions(saved, 4, False)).ended_by(event.time)
            held.add(event)
        found += held.ended_by(None)
        table = pl.DataFrame(
            [(e.id, e.time, e.item) for e in events], ["sequence", "time", "item"], orient="row"
        )
        whole = seqmine.read(table, session_gap=4)
        steps = sorted(sum(scope > 0 for scope in one.scopes) for one in found)
        assert steps == sorted(whole.sums(whole.scopes > 0).tolist())


def test_late_events_are_put_in_place_or_left_out_and_counted():
    rows = FEED.rows()
    # A visit's second event overtakes its first, and a copy of the very first comes hours late.
    first, second = (at for at, row in enumerate(rows) if row[4] == 9 and row[2] in "ab")
    rows.insert(second, rows.pop(first))
    rows.insert(100, rows[0])
    ended = piped(pl.DataFrame(rows, FEED.schema, orient="row"), "--format", "csv")
    assert ended.out == piped(FEED, "--format", "csv").out
    assert "Put 1 late event in time order." in ended.err
    assert "Left out 1 event that came more than --session-gap 30min after" in ended.err


def with_wrong_times(place, count, users=1, hours=10**6):
    """Copies of some events, with no label, from users whose clocks are ahead."""
    wrong = FEED[place : place + count].with_columns(
        sequence=pl.format("clock{}", pl.int_range(pl.len()) % users),
        time=pl.col("time") + timedelta(hours=hours),
        label=None,
    )
    return pl.concat([FEED[:place], wrong, FEED[place:]], how="vertical_relaxed")


@pytest.mark.parametrize(
    ("place", "count", "hours"), [(0, 1, 10**6), (50, 1, 10**6), (50, 1, 2), (50, 12, 10**6)]
)
def test_times_far_ahead_are_left_out_and_change_nothing_else(place, count, hours):
    ended = piped(with_wrong_times(place, count, hours=hours), "--format", "csv")
    assert ended.out == piped(FEED, "--format", "csv").out
    assert f"Left out {count} event" in ended.err


def test_the_clock_comes_back_from_a_time_that_many_users_got_wrong():
    ended = piped(with_wrong_times(51, 12, users=12), "--format", "csv")
    assert (rows_of(ended)["window"].max(), "later one" in ended.err) == (3, False)


def test_the_clock_comes_back_from_a_wrong_time_that_ended_an_input():
    feed = with_wrong_times(50, 1)
    for part in (feed[:51], feed[51:]):
        ended = piped(part, *FLUSHED)
    assert (pl.read_csv("out.csv")["window"].max(), "later one" in ended.err) == (3, False)


def test_events_that_are_sent_twice_do_not_turn_the_clock_back():
    ended = piped(pl.concat([FEED[:200], FEED[10:160], FEED[200:]]), "--format", "csv")
    assert ended.out == piped(FEED, "--format", "csv").out


def test_a_pipe_that_is_not_in_time_order_is_refused():
    ended = piped(FEED.sort("sequence"))
    assert (ended.status, "not in time order" in ended.err) == (2, True)


def test_a_death_at_any_step_of_writing_loses_and_repeats_nothing(monkeypatch):
    def die():
        raise Killed

    FEED.filter(pl.col("visit") < 60).write_csv("feed.csv")
    words = ["stream", "feed.csv", *SESSIONS, "--flush"]
    expected = run(*words, "--format", "csv").out
    for step in itertools.count(1):
        for name in ("state.json", "out.csv"):
            Path(name).unlink(missing_ok=True)
        with monkeypatch.context() as patch:
            dying.die_at(step, die, patch.setattr)
            try:
                run(*words, *SAVED)
                break
            except Killed:
                pass
        assert "received 60 sequences" in run(*words, *SAVED).err
        assert Path("out.csv").read_text() == expected, step
    assert step > 2 * 7


@pytest.mark.parametrize("again", [0, 25, 118, 120])
def test_open_sessions_go_on_in_the_next_input(again):
    piped(FEED[:120], *SAVED)
    assert "up to event 120 " in piped(FEED[again:], *FLUSHED).err
    assert Path("out.csv").read_text() == piped(FEED, "--format", "csv").out


@pytest.mark.parametrize(
    ("feed", "words", "message"),
    [
        (FEED, SETTINGS, "add --session-gap 30min"),
        (FEED.sort("sequence"), SESSIONS, "not in time order"),
        (FEED.drop("time"), SESSIONS, "ordered by --time"),
        (FEED, [*SETTINGS, "--session-gap", "30"], "needs a unit"),
        (FEED, [*SETTINGS, "--session-gap", "1d"], "has one label"),
        (FEED, [*SESSIONS, "--hierarchy", "label"], "does not take --hierarchy"),
        (FEED, [*SESSIONS, "--partitions", "2"], "does not take --partitions"),
    ],
    ids=range(7),
)
def test_a_feed_that_cannot_be_followed_is_refused(feed, words, message):
    feed.write_csv("feed.csv")
    ended = run("stream", "feed.csv", *words)
    assert (ended.status, message in ended.err, ended.out) == (2, True, ""), ended.err


def test_open_sessions_have_a_limit(monkeypatch):
    monkeypatch.setattr(sessions, "MOST_OPEN_EVENTS", 30)
    assert piped(FEED).status == 0
    ended = piped(FEED.with_columns(sequence=pl.lit("robot"), label=pl.lit("no")))
    assert (ended.status, "That of 'robot' has 31" in ended.err) == (2, True)


# Made by `WATCHING` from `PURCHASES`, and killed before window 2 was confirmed. Its output's path
# was then made neutral. Never make it again: it stands for the files that users already have.
VERSION_2 = Path(__file__).with_name("state-version-2.json")
WATCHING = ["stream", "-", "--session-gap", "30min", "--window", "25", "--horizon", "4"]
WATCHING += ["--outcome", "buy", "--first", "2", "--within", "3h"]
_BUYS = pl.col("item").is_in(["x", "y", "z"]) & (pl.col("label") == "yes")
PURCHASES = FEED.with_columns(item=pl.when(_BUYS).then(pl.lit("buy")).otherwise("item"))


@pytest.mark.parametrize("start", [0, 150])
def test_a_version_2_file_resumes_with_its_output(start):
    written = VERSION_2.with_name("output-version-2.csv").read_text()
    Path("state.json").write_text(VERSION_2.read_text())
    Path("out.csv").write_text(written)
    assert run(*WATCHING, *FLUSHED, stdin=PURCHASES[start:].write_csv()).status == 0
    rows = pl.read_csv("out.csv", try_parse_dates=True)
    whole = rows_of(run(*WATCHING, "--format", "csv", stdin=PURCHASES.write_csv()))
    # Window 1 was delivered when a user's sessions still counted as independent, and it stays.
    assert Path("out.csv").read_text().startswith(written[: written.index("\n2,")])
    rows, whole = (table.filter(pl.col("window") > 1) for table in (rows, whole))
    assert rows.equals(whole.select(rows.columns)) and rows["window"].unique().to_list() == [2, 3]


def test_a_session_that_never_pauses_holds_back_no_window():
    robot = PURCHASES.with_columns(sequence=pl.lit("robot"), item=pl.lit("ping"))
    feed = pl.concat([robot, PURCHASES]).sort("time", maintain_order=True)
    run(*WATCHING, *SAVED, stdin=feed.write_csv())
    # Had the windows waited for the input's end, the robot would have led the first.
    assert pl.read_csv("out.csv")["first_sequence"][0] == "u0"
