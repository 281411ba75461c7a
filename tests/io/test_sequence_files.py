"""SPMF files, plain tokens and nested lists."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import seqmine
from tests.io.plain import contents, read_text, steps, utilities
from tests.locations import DATA, needs_data
from tests.messages import refused


def read(folder, text, **options):
    return read_text(folder, text, "sequences.txt", **options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 2 -1 3 -1 -2\n-2\n0 -1 -2", ["1+2 3", "", "0"]),
        ("\ufeff# note\r\n% note\r\n\r\n  2  1 1\t-1 3 -2 \r\n\r\n", ["1+2 3"]),
        ("1 -1 2 -1\n3 -1\n", ["1 2", "3"]),
        ("@CONVERTED_FROM_TEXT\n@ITEM=1=red apple\n@ITEM=-1=|\n1 2 -1 -2\n", ["2+red apple"]),
        ("home search home\ncafé\n", ["home search home", "café"]),
        ("cafe\u0301\u00a0tea 🙂 pot\n", ["café tea 🙂 pot"]),
        ("1\t2\n3\t4\n", ["1 2", "3 4"]),
        ("a-long-name-1 a-long-name-2 007 7\n", ["a-long-name-1 a-long-name-2 007 7"]),
    ],
)
def test_dialects(tmp_path, text, expected):
    assert steps(read(tmp_path, text)) == expected


def test_utilities_and_times(tmp_path):
    text = "<5> 3[8] 6[1.5] 3[1] -1 <9> 1[-2] -1 -2  SUtility:8.5\n<0> 1[0] -1 -2\n"
    assert [events for _, events, _ in contents(read(tmp_path, text))] == [
        [(1, 5, "3", 9), (0, 5, "6", 1.5), (1, 9, "1", -2)],
        [(1, 0, "1", 0)],
    ]
    assert utilities(read(tmp_path, "1[2] -1 -2", profits={1: 1.5})) == [3]


def test_attributes_and_a_label(tmp_path):
    data = read(tmp_path, "1 * -3 2 -1 -2\n2 7 -3 -2\n", label="attribute1")
    assert steps(data) == ["2", ""]
    assert (data.label.values, data.attributes[0].codes.tolist()) == (("1", "2"), [-1, 0])
    assert data.item_names.to_list() == ["2"]


def test_the_format_can_be_named(tmp_path):
    assert steps(read_text(tmp_path, "1 -1 -2\n", input_format="tokens")) == ["1 -1 -2"]


def test_many_distinct_items_and_a_long_sequence(tmp_path):
    line = " ".join(map(str, range(40_000)))
    assert steps(read(tmp_path, f"{line}\n{line}\n")) == [line, line]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 -1 2", "cut short"),
        ("1 -1 2 -1", "cut short"),
        ("1 -1 -2 2 -1 -2", "more after -2"),
        ("1 -1 2 -3 -2", "-3 must follow"),
        ("1 -3 2 -1 -2", "number of attributes"),
        ("1 <2> -1 -2", "time must come first"),
        ("1[2 -1 -2", "is not an item"),
        ("1 -5 -2", "is not an item"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    with refused(f"line 3: .*{message}"):
        read(tmp_path, f"# note\n1 -1 -2\n{line}\n")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("1[2] -1 -2\n1 -1 -2\n", {}, "line 2: an item has no utility"),
        ("1[2] -1 -2\n1[x] -1 -2\n", {}, "line 2: 'x' is not a number"),
        ("<1> 1 -2\n<2> 1 -1 <1> 1 -1 -2\n", {}, "line 2: the times go backwards"),
        ("@ITEM=1=a\n@ITEM=1=b\n1 -1 -2\n", {}, "line 2: '1' is named both"),
        ("# nothing\n", {"input_format": "spmf"}, "only comments"),
        ("# nothing\n", {}, "may be a comment"),
        ("1 -1 -2\n", {"time": "when"}, "--time is for event tables"),
        ("1 -1 -2\n", {"label": "group"}, "no attribute 'group'"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, options, message):
    with refused(message):
        read(tmp_path, text, **options)


@needs_data
@pytest.mark.parametrize("name", ["SIGN.txt", "Scalability_10K.txt"])
def test_public_files_add_up_to_their_stated_utilities(name):
    path = DATA / "utility" / name
    stated = [
        int(line.rpartition(":")[2]) for line in path.read_text().splitlines() if line.strip()
    ]
    data = seqmine.read(path)
    assert np.add.reduceat(data.utilities, data.offsets[:-1]).tolist() == stated


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ([["SOFT DRINKS", "BEEF"], []], ["SOFT DRINKS BEEF", ""]),
        ([[("b", "a", "a"), "c", [], {"d"}]], ["a+b c d"]),
        ([[1, 2.0, None, float("nan"), pd.NA]], ["1 2"]),
        (np.array([[1, 2], [3, 4]]), ["1 2", "3 4"]),
        (pd.Series([["a"], ["b", "c"]]), ["a", "b c"]),
    ],
)
def test_nested_lists(lists, expected):
    assert steps(seqmine.read(lists)) == expected


def test_lists_with_ids_utilities_and_levels():
    data = seqmine.read({"ann": [[{"a": 2.5, "b": 1}, {"a": 1}], [{"c": -1}]]})
    assert (data.sequence_ids().to_list(), data.levels) == (["ann"], ("level1",))
    assert (data.scopes.tolist(), utilities(data)) == ([2, 0, 1, 2], [2.5, 1, 1, -1])


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ([], "no sequences"),
        (["ab"], "must be a list of steps"),
        ([[[["a"]], "b"]], "nested unevenly"),
        ([[{"a": "much"}]], "'much' of item 'a' is not a number"),
        ([["\ud800"]], "not valid text"),
    ],
)
def test_bad_lists(lists, message):
    with refused(message):
        seqmine.read(lists)


def test_an_spmf_file_is_read_without_the_code_for_tables(tmp_path):
    (path := tmp_path / "sequences.txt").write_text("# note\n1 2 -1 3 -1 -2\n")
    script = "import sys, seqmine; seqmine.read(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    assert "seqmine.io.formats.spmf" in modules
    assert not {"seqmine.io.formats.delimited", "seqmine.io.prepare"} & set(modules)
