import gzip
import shlex

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings

import seqmine
from seqmine.core.messages import keyword_of, with_flags
from seqmine.io.formats import excel_writer
from tests.command import run
from tests.disk import full_disk
from tests.io.logs import NAMES, logs
from tests.io.plain import contents, read_text, steps
from tests.locations import EXAMPLES
from tests.messages import refused

SUFFIXES = ("csv", "tsv.gz", "jsonl", "parquet", "xlsx", "spmf")


def round_trip(source, path, **options):
    """The sequences that were written, and those read back with the flags that were advised."""
    written = seqmine.convert(source, path, **options)
    words = shlex.split(with_flags(written.describe()[-1]).partition(" back, add: ")[2])
    again = {}
    for flag, value in zip(words[::2], words[1::2], strict=True):
        keyword = keyword_of(flag)
        again[keyword] = value if keyword == "ties" else [*again.get(keyword, ()), value]
    return contents(written), contents(seqmine.read(path, **again))


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=20)
@given(logs())
def test_a_round_trip_changes_nothing(tmp_path, suffix, log):
    frame, options = log
    if suffix == "spmf":
        options.pop("levels", None)
    written, again = round_trip(frame, tmp_path / f"out.{suffix}", **options)
    assert written == again == contents(seqmine.read(frame, **options))


@pytest.mark.parametrize("suffix", [*SUFFIXES, "csv.gz", "txt.gz"])
def test_names_order_and_empty_sequences_are_kept(tmp_path, suffix):
    lists = {"z": [NAMES[:3], *NAMES], "empty": [], "a": [{"big": 1234567890123.000001}]}
    written, again = round_trip(lists, tmp_path / f"out.{suffix}")
    assert written == again


@pytest.mark.parametrize("suffix", ["csv", "spmf"])
def test_tied_steps_stay_separate(tmp_path, suffix):
    source = EXAMPLES / "together.csv"
    written, again = round_trip(source, tmp_path / f"out.{suffix}", ties="file-order")
    assert written == again


def test_levels_and_attributes_become_columns(tmp_path):
    options = {"levels": ["day", "visit"], "attributes": ["city", "age"], "label": "group"}
    written, again = round_trip(EXAMPLES / "web.csv", tmp_path / "web.csv", **options)
    assert written == again


def test_an_attribute_cannot_pass_for_another_role(tmp_path):
    frame = pl.DataFrame({"sequence": [1], "item": ["a"], "each": [2], "Quantity": [5]})
    seqmine.convert(frame, tmp_path / "out.csv", quantity="each", attributes="Quantity")
    assert (tmp_path / "out.csv").read_text() == (
        "sequence,time,item,utility,Quantity (attributes)\n1,1,a,2,5\n"
    )


@pytest.mark.parametrize(
    "text",
    [
        "2 10 -1 1 -1 -2\n-2\n7 -1 -2\n",
        "3[8] 6[1] -1 3[-2] -1 -2 SUtility:7\n",
        "<5> 1 2 -1 <5> 1 -1 <9> 3 -1 -2\n",
        "@CONVERTED_FROM_TEXT\n@ITEM=1=apple\n@ITEM=2=pear tart\n1 2 -1 -2\n",
    ],
)
def test_spmf_is_written_as_spmf_writes_it(tmp_path, text):
    seqmine.convert(read_text(tmp_path, text, "in.txt"), tmp_path / "out.txt.gz")
    assert gzip.decompress((tmp_path / "out.txt.gz").read_bytes()).decode() == text


def test_plain_keeps_only_items_and_order(tmp_path):
    frame = pl.DataFrame({"sequence": "x", "time": [5, 5, 9], "item": [4, 3, 3], "utility": 2})
    seqmine.convert(frame, tmp_path / "out.spmf", plain=True)
    assert (tmp_path / "out.spmf").read_text() == "3 4 -1 3 -1 -2\n"
    seqmine.convert([[[["a"]], [["b", "c"]]], [[["a"]]]], tmp_path / "out.csv", plain=True)
    assert steps(seqmine.read(tmp_path / "out.csv")) == ["a b+c", "a"]


def priced(prices):
    days = [f"2024-01-{day}" for day in (13, 13, 15)]
    return pl.DataFrame({"sequence": "ann", "time": days, "item": [10, 2, 2], "utility": prices})


@pytest.mark.parametrize(
    ("prices", "line", "note"),
    [
        ([1.5, 0.25, 3.0], "2[25] 10[150] -1 2[300] -1 -2 SUtility:475", "multiplied by 100,"),
        ([1.0, 2.0, -3.0], "2[2] 10[1] -1 2[-3] -1 -2 SUtility:0", "Some are negative"),
        ([0.126, 1e7, 2.0], "2[1000000000] 10[13] -1 2[200] -1 -2 SUtility:1000000213", "rounded"),
    ],
)
def test_utility_miners_get_whole_numbers_and_no_times(tmp_path, prices, line, note):
    written = seqmine.convert(priced(prices), tmp_path / "out.spmf", plain_utility=True)
    assert (tmp_path / "out.spmf").read_text() == line + "\n"
    assert note in written.describe()[-1]


@pytest.mark.parametrize("plain", [True, False])
def test_other_spmf_files_point_to_the_form_for_utility_miners(tmp_path, plain):
    written = seqmine.convert(priced([1.5, 2.0, 3.0]), tmp_path / "out.spmf", plain=plain)
    assert "--plain-utility" in with_flags(written.describe()[-1])


def test_patterns_have_their_numbers_in_order(tmp_path):
    seqmine.frequent([[[10, 2, "a", 1]], [[10, 2, "a", 1]]], min_support=2).write(
        tmp_path / "p.spmf"
    )
    lines = (tmp_path / "p.spmf").read_text().splitlines()
    assert {"2 10 -1 #SUP: 2", "1 2 10 a -1 #SUP: 2"} <= set(lines)


def test_a_hierarchy_is_kept_in_a_table(tmp_path):
    kinds = {"kind": ["pots", "tea", None], "aisle": ["home", "food", "food"]}
    frame = pl.DataFrame({"sequence": [1, 1, 2], "item": ["a", "b", "c"], **kinds})
    data = seqmine.read(frame, hierarchy=list(kinds))
    written, again = round_trip(data.with_groups(), tmp_path / "out.csv")
    assert written == again == contents(data)
    again = seqmine.read(tmp_path / "out.csv", hierarchy=list(kinds))
    assert contents(again.with_groups()) == contents(data.with_groups())
    assert "hierarchy are not written" in seqmine.convert(data, tmp_path / "o.spmf").describe()[-1]
    assert steps(seqmine.read(tmp_path / "o.spmf")) == ["a b", "c"]


def test_the_command_never_takes_a_matched_file_for_the_output(tmp_path):
    logs = [tmp_path / f"{name}.csv" for name in "abc"]
    for log in logs:
        log.write_text(f"sequence,item\n1,{log.stem}\n")
    assert "Name the output with -o" in run("convert", *logs).err
    assert "it is an input" in run("convert", tmp_path / "*.csv", logs[0]).err
    for output in (["-o", tmp_path / "all.tsv"], [tmp_path / "new.tsv"]):
        assert run("convert", *logs, *output).status == 0
        assert steps(seqmine.read(output[-1])) == ["a b c"]


def test_a_workbook_holds_no_formula_or_link(tmp_path):
    seqmine.convert([list(NAMES)], tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["C"]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_columns_that_are_left_out_are_named(tmp_path):
    written = seqmine.convert(EXAMPLES / "labelled.csv", tmp_path / "out.csv")
    assert "Columns with no role are not written: label." in written.describe()


@pytest.mark.parametrize(
    ("text", "name", "options", "message"),
    [
        ("sequence,item,v\n1,a,1\n", "old.spmf", {"levels": "v"}, "cannot hold nested levels"),
        ("<1> 1 2 -1 <1> 3 -1 -2\n", "old.csv", {}, "would merge"),
        ("a b c d\n", "old.xlsx", {}, "at most 3 rows"),
        ("a" * 40_000, "old.xlsx", {}, "32,767 characters"),
        ("a b\n", "old.doc", {}, "must end in"),
        ("a b\n", "old.parquet.gz", {}, "must end in"),
        ("a b\n", "in.txt", {}, "it is an input"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refusal_leaves_the_old_file(tmp_path, monkeypatch, text, name, options, message):
    monkeypatch.setattr(excel_writer, "MAX_ROWS", 3)
    for path in {"in.txt", name}:
        (tmp_path / path).write_text(text)
    with refused(message):
        seqmine.convert(tmp_path / "in.txt", tmp_path / name, **options)
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {"in.txt": text, name: text}


def test_reading_options_are_refused_for_sequences(tmp_path):
    with refused("already read"):
        seqmine.convert(seqmine.read([["a"]]), tmp_path / "out.csv", label="group")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_full_disk_leaves_the_old_file(tmp_path, suffix):
    data, path = seqmine.read([list(map(str, range(20_000)))]), tmp_path / f"old.{suffix}"
    path.write_text("old")
    with refused(r"Cannot write .*too large"), full_disk():
        seqmine.convert(data, path)
    assert [p.read_text() for p in tmp_path.iterdir()] == ["old"]


def test_the_command_converts_standard_input(tmp_path):
    path = tmp_path / "out.csv"
    ended = run("convert", "-", path, "--item", "page", stdin="sequence;page\n1;home\n")
    assert f"Wrote {path}." in ended.err
    assert path.read_text() == "sequence,time,item\n1,1,home\n"
