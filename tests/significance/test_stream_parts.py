"""A feed that is sent in parts, split at any byte, gives the same output as the whole feed."""

import contextlib
import io
import itertools
import json
import random
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

import seqmine
from seqmine.io import loading
from tests import known_logs
from tests.command import run
from tests.messages import refused
from tests.random_logs import ROUNDS
from tests.significance import dying

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SEED_COUNT = max(ROUNDS // 150, 1)
START = datetime(2024, 3, 28)
# The items hold multi-byte characters, and text that CSV must quote across a line end.
ITEMS = ["a", "é", "日本", 'say "x",\ny']
# A high alpha and short patterns, so that each window reports the counts of most items.
SETTINGS = ["--label", "label", "--positive", "yes", "--window", 12, "--step", 6]
SETTINGS += ["--scope", "window", "--alpha", 0.9, "--max-length", 2]
SESSION_GAP = ["--session-gap", "30min"]
SAVED = ["--state", "state.json", "-o", "out.csv"]


class Killed(BaseException):
    pass


def generate_feed(seed, *, interleaved, timed=True, sequence_count=30):
    """Events with repeated rows, clock leaps, and labels that stand only in a sequence's last row.

    An `interleaved` feed is in time order, apart from some late and some far-future events.
    """
    rng, rows, start = random.Random(seed), [], START
    for number in range(sequence_count):
        label = rng.choice(["yes", "no"])
        start += timedelta(minutes=rng.choice([5, 5, 10, 200]))
        items = rng.choices(
            ITEMS, [5, 1, 1, 1] if label == "yes" else [1, 5, 1, 1], k=rng.randint(1, 4)
        )
        minutes = itertools.accumulate(rng.choice([0, 7, 20]) for _ in items)
        for index, (item, minute) in enumerate(zip(items, minutes, strict=True), 1):
            time = start + timedelta(minutes=minute)
            rows.append((f"u{number}", time, item, label if index == len(items) else None))
    if interleaved:
        rows.sort(key=lambda row: row[1] + timedelta(minutes=rng.choice([0, 0, 0, 15])))
        rows.insert(rng.randrange(len(rows)), ("clock", START + timedelta(900), "a", None))
    feed = pl.DataFrame(rows, ["sequence", "time", "item", "label"], orient="row")
    return feed if timed else feed.drop("time")


def encode_feed(feed, input_format, line_end="\n"):
    if input_format == "csv":
        return feed.write_csv(line_terminator=line_end).encode()
    rows = ({key: str(value) for key, value in row.items() if value} for row in feed.to_dicts())
    return "".join(json.dumps(row, ensure_ascii=False) + line_end for row in rows).encode()


def run_input(content, *arguments, path=None):
    """Run `stream` on `content`, in the file `path` or else on standard input."""
    if path:
        Path(path).write_bytes(content)
        return run("stream", path, *arguments)
    return run("stream", "-", *arguments, stdin=content)


def run_parts(parts, *arguments, paths=None):
    """The output after sending each of `parts` with one state, and flushing after the last."""
    for name in ("state.json", "out.csv"):
        Path(name).unlink(missing_ok=True)
    for index, part in enumerate(parts):
        flush = ["--flush"] * (index == len(parts) - 1)
        ended = run_input(part, *arguments, *SAVED, *flush, path=paths and paths[index])
        assert ended.status == 0, (index, ended.err)
    return read_output(ended)


def read_output(ended):
    received = next(line for line in ended.err.splitlines() if "has received" in line)
    return Path("out.csv").read_text(), received


def run_whole(content, *arguments):
    """The output of a run with no state."""
    ended = run_input(content, *arguments, "-o", "out.csv")
    assert ended.status == 0, ended.err
    assert pl.read_csv("out.csv").height > 0
    return read_output(ended)


def choose_offsets(rng, content):
    """Ascending split offsets: random ones, one at a line end, and two a few bytes apart."""
    line_ends = [index + 1 for index, byte in enumerate(content) if byte == ord("\n")]
    offsets = [rng.randrange(len(content)) for _ in range(2)] + [rng.choice(line_ends)]
    offsets += [offsets[0] + rng.randrange(4), rng.choice([rng.randrange(60), len(content)])]
    return sorted(offsets)


def split_at(content, offsets):
    return [content[start:end] for start, end in itertools.pairwise([0, *offsets, None])]


@pytest.mark.parametrize("delivery", ["pipe", "files", "growing file"])
@pytest.mark.parametrize("grouping", ["sessions", "timed sequences", "untimed sequences"])
@pytest.mark.parametrize("input_format", ["csv", "jsonl"])
def test_random_splits_give_the_output_of_the_whole(monkeypatch, input_format, grouping, delivery):
    arguments = SETTINGS + SESSION_GAP * (grouping == "sessions")
    for seed in range(SEED_COUNT):
        rng = random.Random(f"{seed} {input_format} {grouping} {delivery}")
        feed = generate_feed(
            rng.random(), interleaved=grouping == "sessions", timed="un" not in grouping
        )
        content = encode_feed(feed, input_format, rng.choice(["\n", "\r\n"]))
        content = content.rstrip() if rng.random() < 0.3 else content
        expected, offsets = run_whole(content, *arguments), choose_offsets(rng, content)
        parts, paths = split_at(content, offsets), None
        if delivery == "files":
            paths = [f"part{index}.{input_format}" for index in range(len(parts))]
        elif delivery == "growing file":
            parts, paths = list(itertools.accumulate(parts)), [f"feed.{input_format}"] * len(parts)
        with monkeypatch.context() as patch:
            patch.setattr(loading, "PART_BYTES", rng.choice([500, 1 << 20]))
            assert run_parts(parts, *arguments, paths=paths) == expected, (seed, offsets)


@pytest.mark.parametrize("input_format", ["csv", "jsonl"])
def test_a_row_may_be_sent_one_byte_at_a_time(input_format):
    feed = generate_feed(0, interleaved=False, timed=False)
    feed = feed.rename({"sequence": "u", "item": "i"}).with_columns(pl.col("i").str.head(1))
    arguments = [*SETTINGS, "--sequence", "u", "--item", "i"]
    content = encode_feed(feed, input_format, "\r\n")
    start = content.index("日".encode())
    offsets = [0, 1, *range(start - 3, start + 8)]
    assert run_parts(split_at(content, offsets), *arguments) == run_whole(content, *arguments)


def test_sessions_stay_open_until_they_time_out_or_are_flushed():
    def send(minute, *arguments):
        rows = [(user, minute, "a", "yes") for user in range(30)]
        feed = pl.DataFrame(rows, ["sequence", "time", "item", "label"], orient="row")
        content = feed.write_csv() if minute else ""
        return run("stream", "-", *SETTINGS, "--session-gap", 30, *SAVED, *arguments, stdin=content)

    for minute in (1, 20):
        messages = send(minute).err
        assert "received 0 sequences" in messages and "Kept 30 open sessions" in messages
    assert "received 30 sequences" in send(51).err
    for _ in range(2):
        messages = send(None, "--flush").err
        assert "received 60 sequences" in messages and "Kept" not in messages


@pytest.mark.parametrize("has_line_end", [False, True])
@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("input_format", ["csv", "jsonl", "parquet"])
def test_each_part_may_be_a_complete_file(input_format, interleaved, has_line_end):
    def encode_part(part):
        if input_format == "parquet":
            part.write_parquet(content := io.BytesIO())
            return content.getvalue()
        content = encode_feed(part, input_format)
        return content if has_line_end else content.rstrip()

    arguments = SETTINGS + SESSION_GAP * interleaved
    rng = random.Random(f"{input_format} {interleaved} {has_line_end}")
    for _ in range(SEED_COUNT):
        feed = generate_feed(rng.random(), interleaved=interleaved)
        offsets = sorted(rng.sample(range(1, len(feed)), 3))
        parts = [encode_part(part) for part in split_at(feed, offsets)]
        paths = [f"part{index}.{input_format}" for index in range(len(parts))]
        expected = run_whole(encode_feed(feed, "csv"), *arguments)
        assert run_parts(parts, *arguments, paths=paths) == expected, offsets


@pytest.mark.parametrize("interleaved", [False, True])
def test_a_part_may_be_sent_again_after_a_kill_or_a_normal_end(monkeypatch, interleaved):
    def die():
        raise Killed

    arguments = SETTINGS + SESSION_GAP * interleaved
    content = encode_feed(generate_feed(1, interleaved=interleaved), "csv")
    expected = run_whole(content, *arguments)
    first, second, third = split_at(content, [len(content) // 3, -50])
    for step in itertools.count(1, 4):
        for name in ("state.json", "out.csv"):
            Path(name).unlink(missing_ok=True)
        run_input(first, *arguments, *SAVED)
        with monkeypatch.context() as patch, contextlib.suppress(Killed):
            dying.die_at(step, die, patch.setattr)
            ended = None
            ended = run_input(second, *arguments, *SAVED)
        assert run_input(second, *arguments, *SAVED).status == 0
        assert read_output(run_input(third, *arguments, *SAVED, "--flush")) == expected, step
        if ended:
            break
    assert step > 7


@pytest.mark.parametrize("input_format", ["csv", "jsonl"])
@pytest.mark.parametrize("parts", ["ab ac", "ab cb", "abc b d", "a b c"])
def test_duplicate_events_near_a_split_lose_no_other_event(parts, input_format):
    for index, part in enumerate(parts.split(), 1):
        feed = pl.DataFrame({"sequence": list(part), "time": 1, "item": "x", "label": "no"})
        flush = ["--flush"] * (index == len(parts.split()))
        content = encode_feed(feed, input_format).rstrip() + b"\n" * (len(part) > 1)
        ended = run_input(content, *SETTINGS, "--session-gap", 5, *SAVED, *flush)
    assert f"received {len(set(parts) - {' '})} sequences" in ended.err


def test_a_growing_xes_file_may_end_inside_a_trace():
    event = '<event><string key="concept:name" value="a"/></event>'
    content = f"<log>{f'<trace>{event}</trace>' * 3}</log>".encode()
    arguments = ["--outcome", "a", "--first", 1, "--window", 2, *SAVED]
    assert "received 2 " in run_input(content[:-20], *arguments, path="log.xes").err
    assert "received 3 " in run_input(content, *arguments, path="log.xes").err


def test_xes_with_a_session_gap_names_the_option_that_orders_its_ties():
    event = '<string key="concept:name" value="a"/><date key="time:timestamp" value="2024-01-01"/>'
    content = f"<log><trace><event>{event}</event></trace></log>".encode()
    arguments = ["--outcome", "a", "--first", 1, "--window", 2, *SESSION_GAP]
    assert "add --ties file-order" in run_input(content, *arguments).err
    assert "received 1 " in run_input(content, *arguments, "--ties", "file-order").err


def test_a_date_order_and_filled_values_carry_over_to_the_next_part():
    feed = generate_feed(2, interleaved=False, sequence_count=200).with_columns(
        pl.col("time").dt.strftime("%d/%m/%Y %H:%M"),
        sequence=pl.when(pl.col("sequence").is_first_distinct()).then("sequence"),
    )
    content, arguments = encode_feed(feed, "csv"), [*SETTINGS, "--fill-down", "sequence"]
    offset = content.index(b"\n,02/04/2024") + 1
    parts = split_at(content, [offset, offset + 100])
    assert run_parts(parts, *arguments) == run_whole(content, *arguments)


@pytest.mark.parametrize("within", [[], ["--within", "7d"]])
@pytest.mark.parametrize("session_gap", [[], ["--session-gap", "8d"]])
def test_outcomes_do_not_depend_on_the_splits(session_gap, within):
    log = known_logs.experiment(2, n=500)
    start_time = pl.col("time").min().over("sequence")
    log = log.sort("time") if session_gap else log.sort(start_time, "sequence", "time")
    arguments = ["--outcome", "buy", "--first", "1d", "--window", 60, *session_gap, *within]
    arguments += ["--scope", "window", "--alpha", 0.9, "--max-length", 1]
    content = encode_feed(log, "csv")
    parts = split_at(content, choose_offsets(random.Random(0), content))
    assert run_parts(parts, *arguments) == run_whole(content, *arguments)


def test_the_first_file_does_not_fix_the_horizon_or_need_a_positive_label():
    content = encode_feed(generate_feed(3, interleaved=False, sequence_count=90), "csv")
    arguments = ["--label", "label", "--window", 30, "--alpha", 0.9]
    paths = ["first.csv", "second.csv"]
    output = run_parts(split_at(content, [len(content) // 2]), *arguments, paths=paths)
    assert output == run_parts([content], *arguments, paths=["whole.csv"])
    assert pl.read_csv("out.csv")["level"].unique(maintain_order=True)[:2].to_list() == [0.45, 0.15]


def test_a_sequence_file_may_be_split_in_a_pipe():
    rng = random.Random(0)
    labels = rng.choices(["yes", "no"], k=30)
    lines = [f"{label} -3 {1 + (label == 'yes')} -1 {rng.choice('12')} -1 -2\n" for label in labels]
    content = "".join(["@ATTRIBUTE=1=label\n@ITEM=1=a\n@ITEM=2=b\n", *lines]).encode()
    parts = split_at(content, [7, 25, 100, content.index(b"\n", 300) + 1])
    assert run_parts(parts, *SETTINGS) == run_whole(content, *SETTINGS)


HALF_LINE = b"sequence,time,item,label\nu1,2024-01-01 10:00,a,yes\nu2,2024-0"


def test_a_last_line_with_no_item_is_left_out_as_in_a_whole_read():
    ended = run_input(HALF_LINE, *SETTINGS, *SESSION_GAP)
    assert (ended.status, "no item" in ended.err) == (0, True), ended.err


def test_a_half_line_that_is_never_completed_is_reported():
    run_input(b'{"sequence":1,"item":"a","label":"no"}\n{"sequence":2,"it', *SETTINGS, *SAVED)
    content = b'{"sequence":3,"item":"a","label":"no"}\n'
    ended = run_input(content, *SETTINGS, *SAVED, "--flush", "--quiet")
    assert ended.status == 0 and """Left out '{"sequence":2,"it'""" in ended.err
    assert json.loads(Path("state.json").read_text())["received"] == 2


PYTHON_OPTIONS = {"positive": "yes", "window": 12, "step": 6, "scope": "window", "alpha": 0.9}


def collect_rows(results):
    return [(found.windows.rows(), found.to_dicts()) for found in results]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("session_gap", [None, "30min"])
@pytest.mark.parametrize("source", ["dataframe", "csv"])
def test_push_events_gives_the_results_of_the_whole(source, session_gap, restarts):
    reading = {"label": "label", "session_gap": session_gap}
    for seed in range(SEED_COUNT):
        rng = random.Random(f"{seed} {source} {session_gap} {restarts}")
        feed = generate_feed(rng.random(), interleaved=bool(session_gap))
        whole = seqmine.Stream(**PYTHON_OPTIONS).push_events(feed, flush=True, **reading)
        parts = split_at(feed, sorted(rng.choices(range(len(feed)), k=4)))
        if source == "csv":
            content, parts = encode_feed(feed, "csv"), []
            for index, part in enumerate(split_at(content, choose_offsets(rng, content))):
                parts.append(Path(f"part{index}.csv"))
                parts[-1].write_bytes(part)
        options = PYTHON_OPTIONS | {"state": f"state{seed}.json" if restarts else None}
        stream, results = seqmine.Stream(**options), []
        for part in parts:
            results += stream.push_events(part, **reading)
            stream = seqmine.Stream(**options) if restarts else stream
        results += stream.push_events(flush=True, **reading)
        assert collect_rows(results) == collect_rows(whole) != [], seed


@pytest.mark.parametrize("within", [None, "7d"])
def test_extend_gives_the_same_results_in_parts(within):
    data = seqmine.read(known_logs.experiment(2, n=300))
    options = {"outcome": "buy", "first": "1d", "within": within, "window": 60, "max_length": 1}
    expected = collect_rows(seqmine.Stream(**options).extend(data, flush=True))
    stream, results = seqmine.Stream(**options), []
    for part in split_at(data, [20, 130, 200]):
        results += stream.extend(part, flush=len(part) == 100)
    assert collect_rows(results) == expected != []


def test_push_events_refuses_unusable_arguments():
    stream, feed = seqmine.Stream(**PYTHON_OPTIONS), generate_feed(0, interleaved=False)
    with refused("either label"):
        stream.push_events(feed)
    with refused("column names"):
        stream.push_events(feed, label={"u0": "yes"})
    with refused("row for each event"):
        stream.push_events([["a", "b"]], label="label")
    list(stream.push_events(feed, label="label"))
    with refused("other settings"):
        stream.push_events(feed, label="label", session_gap="30min")
