import csv
import datetime
import io
import json
import re

import openpyxl
import polars as pl
import pytest

import seqmine
from seqmine.io.formats import excel_writer
from seqmine.results import text as pattern_text
from seqmine.results.parsing import parse_pattern
from seqmine.results.safe import CONTROL, visible
from seqmine.results.writers import RESULT_FORMATS, write_frames, write_stream
from tests.messages import refused
from tests.results.made import AWKWARD_NAMES, made

AWKWARD = [[[name]] for name in AWKWARD_NAMES]


def printed(result, format, **options):
    file = io.BytesIO()
    write_stream(result, file, format, **options)
    return file.getvalue().decode()


def cells(path):
    if path.suffix == ".csv":
        return list(csv.reader(io.StringIO(path.read_text(encoding="utf-8"))))
    sheet = openpyxl.load_workbook(path).active
    assert not any(cell.data_type == "f" or cell.hyperlink for row in sheet for cell in row)
    return [list(row) for row in sheet.values]


def test_each_printed_format(monkeypatch):
    monkeypatch.setattr(pattern_text, "BATCH_TOKENS", 2)
    found = made(["(1, 2) -> 3", "soft drinks"], utility=[115, 7])
    rows = '"(1, 2) -> 3",3,2,0.5,115\nsoft drinks,1,2,0.5,7\n'
    assert printed(found, "csv") == "pattern,length,support,share,utility\n" + rows
    assert printed(found, "csv", header=False) == rows
    assert printed(found, "spmf") == (
        '1 2 -1 3 -1 #SUP: 2 #UTIL: 115\n"soft drinks" -1 #SUP: 2 #UTIL: 7\n'
    )
    assert list(map(json.loads, printed(found, "jsonl").splitlines())) == found.to_dicts()
    assert printed(made(["a"], complete=False), "spmf").splitlines()[1] == "a -1 #SUP: 2"


def test_levels_and_segments_in_each_printed_format():
    segments = [{"city": "a, b", "age": None}, {"city": None, "age": None}]
    found = made(["[a -> b] -> [c]", "a"], depth=1, miner="segments", segment=segments)
    assert printed(found, "spmf").splitlines() == [
        r'[ a -1 b -1 ] [ c -1 ] #SUP: 2 #SEGMENT: "city=\"a, b\""',
        "[ a -1 ] #SUP: 2 #SEGMENT: (all)",
    ]
    assert printed(found, "csv").splitlines()[2] == "[a],1,2,0.5,(all)"
    lines = map(json.loads, printed(found, "jsonl").splitlines())
    assert [line["segment"] for line in lines] == [{"city": "a, b"}, {}]


def test_an_empty_result_keeps_its_columns(tmp_path):
    empty = made([])
    assert printed(empty, "csv") == "pattern,length,support,share\n"
    assert printed(empty, "jsonl") == printed(empty, "spmf") == ""
    empty.write(tmp_path / "found.parquet")
    assert pl.read_parquet(tmp_path / "found.parquet").schema == made(["a"]).to_polars().schema
    empty.write(tmp_path / "found.xlsx")
    assert cells(tmp_path / "found.xlsx") == [empty.columns]


@pytest.mark.parametrize(
    ("name", "read"), [("a.parquet", pl.read_parquet), ("a.JSONL", pl.read_ndjson)]
)
def test_data_formats_carry_names_unchanged(tmp_path, monkeypatch, name, read):
    monkeypatch.setattr(pattern_text, "BATCH_TOKENS", 3)
    made(AWKWARD).write(tmp_path / name)
    assert read(tmp_path / name)["pattern"].to_list() == AWKWARD


@pytest.mark.parametrize("name", ["found.csv", "found.xlsx"])
def test_spreadsheets_hold_readable_patterns_and_no_formula(tmp_path, name):
    made(AWKWARD, favours=AWKWARD_NAMES).write(tmp_path / name)
    rows = cells(tmp_path / name)[1:]
    assert [parse_pattern(row[0], 0) for row in rows] == [[(one, 1)] for one in AWKWARD_NAMES]
    assert [row[-1].removeprefix("'") for row in rows] == list(map(visible, AWKWARD_NAMES))
    if name.endswith(".csv"):
        assert not any(re.search(rf"^[=+\-@]|{CONTROL}", cell) for row in rows for cell in row)


def test_any_frame_follows_the_same_rules(tmp_path):
    moment = datetime.datetime(2024, 1, 2, 3, 4)
    columns = {"=name": ["@x", "-5"], "items": [["a"], None], "when": [moment, None]}
    frame = pl.DataFrame(columns | {"big": [2**60, -1], "odds": [float("inf"), 0.5]})
    for suffix in ("csv", "xlsx", "parquet"):
        write_frames({"rows": frame}, tmp_path / f"rows.{suffix}")
    assert [row[:2] for row in cells(tmp_path / "rows.csv")] == [
        ["'=name", "items"],
        ["'@x", '["a"]'],
        ["-5", ""],
    ]
    assert cells(tmp_path / "rows.xlsx")[1:] == [
        ["@x", '["a"]', moment, str(2**60), "inf"],
        ["-5", None, None, -1, 0.5],
    ]
    assert pl.read_parquet(tmp_path / "rows.parquet").equals(frame)


@pytest.mark.parametrize("format", RESULT_FORMATS)
@pytest.mark.parametrize("patterns", [[], ["a", "b"]], ids=["empty", "rows"])
@pytest.mark.parametrize("complete", [False, True])
def test_only_a_partial_result_is_marked(tmp_path, format, patterns, complete):
    path = tmp_path / f"found.{format}"
    made(patterns, complete=complete).write(path)
    if format in ("parquet", "xlsx"):
        marked = "partial" in (cells(path)[0] if format == "xlsx" else pl.read_parquet_schema(path))
    else:
        marked = re.search('[,"]partial["\n]|Partial result', path.read_text(encoding="utf-8"))
    assert bool(marked) != complete


@pytest.mark.parametrize(
    ("name", "patterns", "message"),
    [
        ("found.doc", ["a"], r"must end in \.csv, .* or \.html"),
        ("found.xlsx", ["a", "b", "c"], "at most 2 rows"),
        ("found.xlsx", ["a" * 32_768], "at most 32,767 characters"),
    ],
    ids=["extension", "rows", "cell"],
)
def test_a_refusal_leaves_the_old_file(tmp_path, monkeypatch, name, patterns, message):
    monkeypatch.setattr(excel_writer, "MAX_ROWS", 2)
    (tmp_path / name).write_text("old")
    with refused(message):
        made(patterns).write(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_spmf_rules_have_their_arrow(tmp_path):
    found = made(["(a, b) -> c -> (d, e)"], miner="rules", confidence=[0.5])
    found.write(tmp_path / "rules.txt")
    assert (tmp_path / "rules.txt").read_text() == "a b -1 c -1 ==> d e -1 #SUP: 2 #CONF: 0.5\n"


def test_the_list_of_regulars_has_short_numbers_and_times(tmp_path):
    times = ["2024-01-01 00:00", "2024-01-02 08:00", "2024-01-03 16:00"]
    log = pl.DataFrame({"sequence": 1, "time": times, "item": "a"})
    seqmine.periodic(log, max_period="36h", min_sequences=1).write_sequences(tmp_path / "who.csv")
    assert '"[0.0,1.33333,1.33333,0.0]",2024-01-03 16:00:00,1.33333,' in (
        (tmp_path / "who.csv").read_text()
    )
