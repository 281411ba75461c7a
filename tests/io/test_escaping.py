"""Output files hold no formula and no control code, and converted logs still round-trip."""

import csv
import io
import json
import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seqmine
from seqmine.io.escaping import CONTROL, escape_json_controls
from seqmine.results.parsing import parse_pattern
from tests.command import run
from tests.io.plain import contents

UNSAFE_NAMES = [
    *('=HYPERLINK("http://example.com","x")', "+1+1", "-1+1", "@SUM(A1)", "x;=1+1;", "x,=1+1,"),
    *('x;"=1+1";', "x; +1", "x;", "a\n=1+1", "a\r=1+1", "a\t=1+1", "\x1b[2J", "a\x9b2J"),
    *("a\u202eb", "a\x7fb", "a\u2028b"),
]
# Safe values that resemble escaped ones.
AMBIGUOUS_NAMES = ['"=1+1"', '"a"', "'=1+1", r"x\u003b=1", r"C:\new", '7" disc', "-5"]
ALL_NAMES = UNSAFE_NAMES + AMBIGUOUS_NAMES


def assert_no_control_codes(text, allowed="\n"):
    assert set(re.findall(CONTROL, text)) <= set(allowed)


def assert_safe_table(path):
    """Check the file as split at its own delimiter, and at those of other spreadsheet locales."""
    text = path.read_bytes().decode()
    is_tsv = path.suffix == ".tsv"
    assert_no_control_codes(text, "\n\t" if is_tsv else "\n")
    for delimiter in "\t,;" if is_tsv else ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if re.match(r"\s*([=+@]|-(?!\d+([,\t]|$)))", cell)]


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
@pytest.mark.parametrize("column", ["sequence", "item", "city", "aisle"])
@pytest.mark.parametrize("partitions", [None, 2])
def test_converted_table_is_safe_and_round_trips(tmp_path, suffix, column, partitions):
    safe_values = [f"value {index}" for index in range(len(ALL_NAMES))]
    columns = dict.fromkeys(["sequence", "item", "city", "aisle"], safe_values)
    frame = pl.DataFrame(columns | {column: ALL_NAMES, "time": 1})
    options = {"attributes": "city", "hierarchy": "aisle", "missing": ""}
    path = tmp_path / f"log.{suffix}"
    seqmine.convert(frame.lazy(), path, partitions=partitions, **options)
    assert_safe_table(path)
    expected, actual = seqmine.read(frame, **options), seqmine.read(path, **options)
    assert contents(actual.with_groups()) == contents(expected.with_groups())
    seqmine.convert(path, tmp_path / f"copy.{suffix}", partitions=partitions, **options)
    assert (tmp_path / f"copy.{suffix}").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
@settings(max_examples=40)
@given(st.lists(st.text("=+@;,\"'\\ \n\t\x1b\x9bua", min_size=1, max_size=6), max_size=6))
def test_random_names_round_trip(tmp_path, suffix, names):
    frame = pl.DataFrame({"sequence": 1, "item": ["a", *names]})
    expected = seqmine.convert(frame, path := tmp_path / f"log.{suffix}", split="")
    assert_safe_table(path)
    assert contents(seqmine.read(path, split="")) == contents(expected)


@pytest.mark.parametrize("name", ["=1+1", "x;=1", "a\x1b[2J"])
def test_column_names_are_escaped(tmp_path, name):
    frame = pl.DataFrame({"sequence": 1, "item": "a", name: "north"})
    expected = seqmine.convert(frame, path := tmp_path / "log.csv", attributes=name)
    assert_safe_table(path)
    assert contents(seqmine.read(path, attributes=name)) == contents(expected)


def test_escaped_table_format(tmp_path):
    seqmine.convert([["=1+1", "tea", "x;=1"]], path := tmp_path / "log.csv")
    assert path.read_text().splitlines() == [
        "sequence,time,item,seqmine_escaped",
        '1,1,"""=1+1""",true',
        "1,2,tea,false",
        r'1,3,"""x\u003b=1""",true',
    ]


def test_safe_log_is_written_unescaped(tmp_path):
    seqmine.convert([AMBIGUOUS_NAMES], path := tmp_path / "log.csv")
    assert pl.read_csv(path).columns == ["sequence", "time", "item"]
    assert pl.read_csv(path)["item"].to_list() == AMBIGUOUS_NAMES


def test_only_flagged_rows_are_unescaped(tmp_path):
    pl.DataFrame({"sequence": 1, "time": 1, "item": AMBIGUOUS_NAMES}).write_csv(tmp_path / "a.csv")
    assert set(seqmine.read(tmp_path / "a.csv").item_names) == set(AMBIGUOUS_NAMES)
    seqmine.convert([["=2+2"]], tmp_path / "b.csv")
    with (tmp_path / "b.csv").open("a") as file:
        file.write('2,1,"""appended""",\n2,2,"""\\ud800""",TRUE\n2,3,"""=3""",TRUE\n')
    expected = {*AMBIGUOUS_NAMES, "=2+2", '"appended"', r'"\ud800"', "=3"}
    assert set(seqmine.read(tmp_path / "*.csv").item_names) == expected


@pytest.mark.parametrize("header", ["SEQMINE_ESCAPED", "Seqmine Escaped"])
def test_reformatted_flag_column_is_recognized(tmp_path, header):
    (tmp_path / "log.csv").write_text(f'sequence, item, {header}\n1, """=1+1""", true\n')
    assert seqmine.read(tmp_path / "log.csv").item_names.to_list() == ["=1+1"]


@pytest.mark.parametrize("name", ["seqmine_escaped", "Seqmine Escaped"])
def test_attribute_named_like_the_flag_column_is_renamed(tmp_path, name):
    frame = pl.DataFrame({"sequence": 1, "item": '"a"', name: "true"})
    seqmine.convert(frame, tmp_path / "log.csv", attributes=name)
    assert seqmine.read(tmp_path / "log.csv").item_names.to_list() == ['"a"']


@pytest.mark.parametrize("suffix", ["jsonl", "spmf"])
def test_other_converted_formats_have_no_control_codes(tmp_path, suffix):
    expected = seqmine.convert({name: [name] for name in ALL_NAMES}, tmp_path / f"log.{suffix}")
    assert_no_control_codes((tmp_path / f"log.{suffix}").read_bytes().decode())
    assert contents(seqmine.read(tmp_path / f"log.{suffix}")) == contents(expected)


def test_result_files_are_safe_and_keep_their_names(tmp_path):
    log = {name: [name, "z"] for name in ALL_NAMES}
    result = seqmine.frequent(log, min_support=1, min_length=2)
    for suffix in ("csv", "jsonl"):
        result.write(tmp_path / f"patterns.{suffix}")
        result.write_sequences(tmp_path / f"sequences.{suffix}")
    for stem in ("patterns", "sequences"):
        assert_safe_table(tmp_path / f"{stem}.csv")
        assert_no_control_codes((tmp_path / f"{stem}.jsonl").read_bytes().decode())
    patterns = pl.read_csv(tmp_path / "patterns.csv")["pattern"]
    assert {parse_pattern(pattern, 0)[0][0] for pattern in patterns} == set(ALL_NAMES)
    assert pl.read_ndjson(tmp_path / "patterns.jsonl").to_dicts() == result.to_dicts()


def test_info_json_has_no_control_codes():
    output = run("info", "-", "--format", "json", stdin="sequence,item\n1,a\x9b\u202eb\n").out
    assert_no_control_codes(output)
    assert json.loads(output)["items"][0]["item"] == "a\x9b\u202eb"


def test_json_escaping_covers_every_control_code():
    text = "".join(chr(code) for code in range(0x10000) if not 0xD800 <= code < 0xE000)
    escaped = escape_json_controls(json.dumps(text, ensure_ascii=False).encode()).decode()
    assert_no_control_codes(escaped, allowed="")
    assert json.loads(escaped) == text


@pytest.mark.parametrize("options", [{}, {"plain": True}, {"plain_utility": True}])
def test_spmf_items_are_positive(tmp_path, options):
    seqmine.convert([[0, 5, 0]], path := tmp_path / "log.spmf", **options)
    *declarations, line = path.read_text().splitlines()
    assert declarations == ["@CONVERTED_FROM_TEXT", "@ITEM=1=0", "@ITEM=2=5"]
    assert line.replace("[1]", "").startswith("1 -1 2 -1 1 -1 -2")
    assert seqmine.read(path).item_names.to_list() == ["0", "5"]
