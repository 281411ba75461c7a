import io
import os
import queue
import sys
import threading

import numpy as np
import polars as pl
import pytest

import seqmine
from seqmine.core.options.declare import checked
from seqmine.core.options.reading import ReadOptions
from seqmine.io import loading
from seqmine.stream import reading as stream_reading
from seqmine.stream.reading import Reader, SeenIds, is_pipe
from tests.io.plain import contents, steps
from tests.locations import EXAMPLES
from tests.messages import refused

LABEL = {"label": "label"}


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(loading, "PART_BYTES", 61)
    monkeypatch.setattr(loading, "PART_ROWS", 7)


def read_arrivals(source, options):
    return Reader(source, checked(ReadOptions, options, "")).batches()


def arrived(source, **options):
    return [row for batch in read_arrivals(source, options) for row in contents(batch)]


def saved(folder, text, name="events.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def piped(monkeypatch, text):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    return "-"


@pytest.mark.parametrize("form", ["csv", "ndjson", "json", "parquet", "excel"])
def test_batches_hold_what_a_whole_read_gives(tmp_path, form):
    frame = pl.read_csv(EXAMPLES / "labelled.csv")
    source = tmp_path / f"events.{form.replace('excel', 'xlsx')}"
    getattr(frame, f"write_{form}")(source)
    assert arrived(source, **LABEL) == contents(seqmine.read(frame, **LABEL))
    assert max(map(len, read_arrivals(source, LABEL))) < 10


def test_a_workbook_keeps_its_stored_numbers_across_batches(tmp_path):
    rows = range(30)
    frame = pl.DataFrame({"sequence": [n // 3 for n in rows], "time": [n + 0.125 for n in rows]})
    frame.with_columns(item=pl.lit("a")).write_excel(source := tmp_path / "events.xlsx")
    assert arrived(source) == contents(seqmine.read(source))


def test_order_is_that_of_arrival(tmp_path):
    path = saved(tmp_path, "sequence,time,item,label\nz,9,b,\nz,8,a,x\n,1,q,\nm,1,a,\na,0,c,y")
    assert [name for name, _, _ in arrived(path)] == ["z", "m", "a"]
    assert [step for batch in read_arrivals(path, {}) for step in steps(batch)] == ["a b", "a", "c"]
    assert [row[2].get("label") for row in arrived(path, **LABEL)] == ["x", None, "y"]
    assert (is_pipe(path), is_pipe("-")) == (False, True)


@pytest.mark.parametrize("size", [1, 5, 16])
def test_a_cut_may_fall_anywhere(tmp_path, monkeypatch, size):
    monkeypatch.setattr(loading, "PART_BYTES", size)
    text = '\ufeffSales\r\n\r\nsequence;item\r\n1;"é\r\n;""b"""\r\n1;"7"""\r\n\r\n2;日本\r\n3;"x"'
    path = saved(tmp_path, text)
    assert arrived(path) == contents(seqmine.read(path))
    assert arrived(piped(monkeypatch, text)) == arrived(path)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("sequence,item,label\n1,a,x\n1,b,\n2,c,y\n", "3,d,x\n", ["a b", "c", "d"]),
        (
            '{"sequence":1,"item":"a"}\n{"sequence":1,"item":"b","label":1}\n'
            '{"sequence":2,"item":"c"}\n',
            '{"sequence":3,"item":"d"}\n',
            ["a b", "c", "d"],
        ),
        ("@ATTRIBUTE=1=label\n@ITEM=1=a\nx -3 1 -1 -2\n", "y -3 1 2 -1 -2\n", ["a", "2+a"]),
    ],
)
def test_a_live_pipe_is_never_waited_for(monkeypatch, first, second, expected):
    reading, writing = os.pipe()
    results = queue.Queue()

    def consume():
        for batch in read_arrivals("-", LABEL):
            for text in steps(batch):
                results.put(text)

    with os.fdopen(reading) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        thread = threading.Thread(target=consume, daemon=True)
        thread.start()
        with os.fdopen(writing, "wb", buffering=0) as pipe:
            for text, sequence in zip((first, second), expected, strict=False):
                pipe.write(text.encode())
                assert results.get(timeout=120) == sequence
        thread.join()
    assert list(results.queue) == expected[2:]


@pytest.mark.parametrize("between", [1, 40])
def test_rows_that_are_not_grouped_are_refused(tmp_path, between):
    rows = "".join(f"{number},a\n" for number in range(between + 1))
    with refused(rf"row {between + 3}, .*'0' comes back"):
        arrived(saved(tmp_path, f"sequence,item\n{rows}0,b\n"))


def test_a_pipe_forgets_only_old_ids(monkeypatch):
    monkeypatch.setattr(stream_reading, "REMEMBERED_IDS", 100)
    ids = SeenIds(forgets=True)
    assert not any(ids.add(pl.Series(np.arange(n, n + 5))).any() for n in range(0, 1000, 5))
    assert ids.add(pl.Series([0, 900, 999, 1000])).tolist() == [False, True, True, False]


def dated(*dates):
    return "sequence,time,item\n" + "".join(f"{n},{day},a\n" for n, day in enumerate(dates))


def test_a_file_is_searched_for_the_order_of_day_and_month(tmp_path, monkeypatch):
    text = dated(*["01/02/2024"] * 12, "13/02/2024")
    assert arrived(saved(tmp_path, text)) == contents(seqmine.read(tmp_path / "events.csv"))
    with refused("--date-format"):
        arrived(piped(monkeypatch, text))


@pytest.mark.parametrize(
    ("early", "late", "message"),
    [
        ("13/02/2024", "02/13/2024", "is not a date"),
        ("1.250", '"1,5"', "decimal point"),
        ("5", "2024-01-01", "is not a number"),
        ("2024-01-01 10:00", "2024-01-01 10:00Z", "--time-zone"),
        ("2024-01-01 10:00Z", "2024-01-01 10:00", "--time-zone"),
    ],
)
def test_later_batches_cannot_change_a_spelling(tmp_path, early, late, message):
    with refused(rf"row 14, .*{message}"):
        arrived(saved(tmp_path, dated(*[early] * 12, *[late] * 12)))


def test_a_sequence_file_keeps_its_names_and_numbers(tmp_path):
    text = "@ITEM=1=apple\n# note\n" + "<1> 1 2 -1 <3> 3 -1 -2\n" * 9
    path = saved(tmp_path, text, "events.txt")
    assert arrived(path) == contents(seqmine.read(path))
    with refused("line 12: "):
        arrived(saved(tmp_path, text + "<1> 1 -2 5\n", "events.txt"))
    with refused(r"changes its form|has no time"):
        arrived(saved(tmp_path, text + "1 -1 -2\n" * 20, "events.txt"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("sequence,item,label", "no sequences in .*events.csv"),
        ("sequence,item,label\n1,,x\n", "no sequences"),
        ("sequence,item\n1,a\n", "no column 'label'"),
        ('sequence,item,label\n1,"a,x\n2,b,y\n', "row 2: a quoted value"),
    ],
)
def test_unusable_input_is_named(tmp_path, text, message):
    with refused(message):
        arrived(saved(tmp_path, text), **LABEL)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            "sequence,item,label\n1,a,x\n" + ",b,\n" * 20 + "2,c,\n,d,\n" + "3,e,\n" * 20,
            {"fill_down": ["sequence", "label"]},
        ),
        ("steps,label\n" + "a>b>c,x\nb>a,y\n" * 12, {"path": "steps", "split": ">"}),
    ],
)
def test_rows_are_prepared_across_batches(tmp_path, text, options):
    path = saved(tmp_path, text)
    assert arrived(path, **LABEL, **options) == contents(seqmine.read(path, **LABEL, **options))
