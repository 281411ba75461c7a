"""Each format's own forms, and text that must not pass for plain tokens."""

import bz2
import csv
import decimal
import gzip
import io
import json
import re
import shlex
import sqlite3
import zipfile
from contextlib import closing

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import seqmine
from seqmine.core.messages import keyword_of, with_flags
from seqmine.io import files
from seqmine.io.loading import file_parts, load
from tests.io.plain import contents, read_text, steps, utilities
from tests.io.test_forms import workbook
from tests.locations import DATA, needs_data
from tests.messages import refused


def read(folder, text, **options):
    return read_text(folder, text, "events.txt", **options)


@pytest.mark.parametrize(
    ("text", "kind", "expected"),
    [
        ("whole milk,rye\nrye\ntea,rye,whole milk\n", "baskets", ["rye+whole milk", "rye"]),
        ("milk;rye;\nrye;;\nrye;tea;milk\n", "baskets", ["milk+rye", "rye"]),
        ('"jam, plum",rye\nrye\n#2 pencil\n', "baskets", ["jam, plum+rye", "rye"]),
        ("a,b,c\nd,e,f\ng,h\ni\nj,k,l\n", "baskets", ["a+b+c", "d+e+f"]),
        ("1 2\n3\n" * 10, "baskets", ["1+2", "3"]),
        ("SOFT DRINKS\tBEEF\nBEEF\n", "tokens", ["SOFT DRINKS BEEF", "BEEF"]),
        ("Paid Search > Email\nEmail\n", "tokens", ["Paid Search Email", "Email"]),
        ("b->a\nc\n", "tokens", ["b a", "c"]),
        ("b → a\nc\n", "tokens", ["b a", "c"]),
        ("b-a-a\nc-a\n", "tokens", ["b a a", "c a"]),
        ("b|a\nc|a|b\n", "tokens", ["b a", "c a b"]),
        ("1 9 2 A B\n1 5 1 C\n2 5 1 A\n", "cspade", ["C A+B", "A"]),
        ("sid eid size items\n1 9 2 A B\n2 15 1 A\n", "cspade", ["A+B", "A"]),
    ],
)
def test_lines_of_items_are_refused_with_the_options_that_read_them(tmp_path, text, kind, expected):
    with refused(f"--input-format {kind}") as caught:
        read(tmp_path, text)
    advice = with_flags(caught.value.message).partition(f"--input-format {kind}")[2]
    words = shlex.split(re.split(r"\. | if ", advice)[0])
    options = {keyword_of(flag): value for flag, value in zip(words[::2], words[1::2], strict=True)}
    assert steps(read(tmp_path, text, input_format=kind, **options))[:2] == expected


@pytest.mark.parametrize("width", [3, 40])
def test_tokens_may_have_one_length(tmp_path, width):
    lines = [" ".join(str((7 * row + step) % 5) for step in range(width)) for row in range(9)]
    assert steps(read(tmp_path, "\n".join(lines))) == lines


@pytest.mark.parametrize(
    "text",
    [
        "/ /shop /cart\n/shop / /cart",
        "/home /p?id=3 /cart\nlogin page=home",
        "1 2 3\n1 3\n2 3 4\n1 2 4\n3 4",
        "p1 p2 p3\np1 p3 p4\np2 p1 p3\np1 p2 p4\np2 p2 p3",
        "I10 E11 J45\nI10 K21 N18\nE78 I10 I25\nJ06 R05 J18\nM54 M51 G55",
        "the <unk> sat , then ran\nthe dog ran\nwe go on\nso it is\nand so on",
    ],
)
def test_ordinary_tokens_need_no_option(tmp_path, text):
    assert steps(read(tmp_path, text)) == text.split("\n")


def test_a_separator_alone_reads_tokens_unless_there_is_a_header(tmp_path):
    assert steps(read(tmp_path, "a b > c\nc\n", separator=">")) == ["a b c", "c"]
    assert steps(read(tmp_path, "sequence>item\n1>a\n1>b\n", separator=">")) == ["a b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Mar 14 10:00:01 web sshd: session opened\nMar 14 10:00:02 web cron: started\n", "a log"),
        ("user=1 event=view\nuser=1 event=buy\n", "a log"),
        ("".join(f"u{n // 2} {n} view\n" for n in range(6)), "no header"),
        ('["a" "b"]\n', "a log"),
        ("- user: 1\n  event: view\n", "a log"),
        ("1::1193::978300760\n1::661::978302109\n", "divided by '::'"),
        ("<events><e>a</e></events>\n", "Cannot tell"),
        ('<?xml version="1.0"?>\n<rows><row/></rows>', "not an XES log"),
        ("<!DOCTYPE html><html></html>", "web page"),
        ("-- MySQL dump 10.13\nINSERT INTO t VALUES (1);\n", "database's dump"),
        ("a b\n".encode("utf-16-le"), "--encoding utf-16"),
        (bz2.compress(b"a b\n"), "Unpack it"),
        (pl.DataFrame({"a": [1]}).write_ipc(None).getvalue(), "an Arrow"),
    ],
    ids=range(13),
)
def test_other_content_is_never_mined_as_tokens(tmp_path, text, message):
    with refused(message):
        read(tmp_path, text)


def test_a_word_is_not_taken_for_the_mark_of_an_archive(tmp_path):
    assert steps(read(tmp_path, "a " * 128 + "mustard\n"))[0].endswith("a mustard")


def test_a_database_is_named(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.csv")) as database:
        database.execute("create table events (sequence, item)")
    with refused("is an SQLite database"):
        seqmine.read(tmp_path / "shop.csv")


def test_a_bad_cspade_line_is_named(tmp_path):
    with refused("line 2: a cSPADE line"):
        read(tmp_path, "1 1 1 A\n1 2 3 B\n", input_format="cspade")


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_blocks_may_end_anywhere(tmp_path, monkeypatch, size):
    monkeypatch.setattr(files, "BLOCK_BYTES", size)
    text = 'sequence,item\r\n1,"a,\r\n""b"",\r\n"\r\n\r\n1,é\r\n2,"c"'
    assert steps(read_text(tmp_path, text)) == ['a,\n"b", é', "c"]
    with refused("row 6: there are 3 fields"):
        read_text(tmp_path, text + "\n2,d,e")


@pytest.mark.parametrize("cell", ['"a,b"', ' "a,b" '])
def test_a_quoted_value_may_stand_beside_an_inch_mark(tmp_path, cell):
    text = f'sequence,item,note\n1,7" disc,="007"\n1,{cell},\n2,"x\ny ""z""",12"\n'
    assert steps(read_text(tmp_path, text)) == ['7" disc a,b', 'x\ny "z"']
    with refused("row 2: a quoted value"):
        read_text(tmp_path, text.replace('7" disc', '"disc'))


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(["a", "b c", ",", ",", '"', '""', '"x,y"', "\n", "\n"]), max_size=14)
)
def test_csv_is_refused_or_read_as_the_csv_module_reads_it(tmp_path, pieces):
    body = "".join(pieces) + "\n"
    (tmp_path / "log.csv").write_text("sequence,item,note\n" + body)
    try:
        rows = load(tmp_path / "log.csv", {}).collect().fill_null("").rows()
    except seqmine.SeqmineError:
        return
    if re.search('(^|[,\n])"([^"]|"")*"[^,\n"]', body):
        return  # "a"b keeps its quotes here, and loses them there
    expected = [row for row in csv.reader(io.StringIO(body), strict=True) if "".join(row).strip()]
    assert rows == [(*row, "", "")[:3] for row in expected]


def test_a_growing_files_partial_line_is_kept_unparsed(tmp_path):
    def on_open(file, is_first, is_last):
        file.may_grow = is_last
        files.append(file)

    files = []
    (tmp_path / "log.csv").write_bytes("sequence,item\n1,a\n1,bé".encode()[:-1])
    parts = file_parts(tmp_path / "log.csv", {}, on_open=on_open)
    assert [item for part in parts for item in part.collect()["item"]] == ["a"]
    assert (files[0].header, files[0].partial_line) == ("sequence,item\n", "1,b")
    assert files[0].partial_character == b"\xc3"


def trace(name, *events):
    lines = (
        f'<event><string key="concept:name" value="{item}"><int key="concept:name" value="0"/>'
        f'</string><date key="time:timestamp" value="2024-03-14T{time}:00.000+01:00"/></event>'
        for item, time in events
    )
    name = f'<string key="concept:name" value="{name}"/>' if name else ""
    return f'<trace>{name}{"".join(lines)}<string key="ward" value="é"/></trace>\n'


XES = (
    '<?xml version="1.0" encoding="ISO-8859-1"?>\n<log xmlns="http://www.xes-standard.org/">\n'
    '<global scope="event"><string key="concept:name" value="none"/></global>\n'
    + trace("c", ("b &amp; c", "11:00"), ("a", "10:00"))
    + trace("c", ("d", "12:00"))
    + trace(None, ("e", "13:00"))
    + "</log>"
).encode("latin-1")


@pytest.mark.parametrize("name", ["log.xes", "log.xes.gz", "log.xml"])
def test_xes(tmp_path, name):
    data = read_text(
        tmp_path, gzip.compress(XES) if ".gz" in name else XES, name, label="case:ward"
    )
    assert steps(data) == ["a b & c", "d", "e"]
    assert (data.sequence_ids().to_list(), data.label.values) == (["c", "c (2)", "#1"], ("é",))
    standard = {"sequence": "case:concept:name", "item": "concept:name", "time": "time:timestamp"}
    assert contents(seqmine.read(tmp_path / name, label="case:ward", **standard)) == contents(data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (XES[:-20], "as XES: .*line 6"),
        (b'<!DOCTYPE log [<!ENTITY a "b">]><log/>', "declares an XML entity"),
        (b"<log>" + b"<a>" * 200, "nested too deeply"),
        (b"<log/>", "no events"),
    ],
    ids=range(4),
)
def test_bad_xes(tmp_path, text, message):
    with refused(message):
        read_text(tmp_path, text, "log.xes")


@needs_data
def test_road_traffic():
    path = DATA / "events/roadtraffic100.xes"
    data, text = seqmine.read(path, ties="file-order"), path.read_text()
    assert (len(data), len(data.items)) == (text.count("<trace>"), text.count("<event>"))


NESTED = [
    {"user": {"id": 7, "home": {"city": "Oslo"}}, "lines": [{"sku": "a"}, {"sku": "b"}]},
    {"user": {"id": 8, "home": None}, "lines": [{"sku": "c"}]},
]


@pytest.mark.parametrize("form", ["jsonl", "parquet", "polars", "arrow", "pandas"])
def test_nested_fields_have_dotted_names(tmp_path, form):
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, NESTED)))
    pl.DataFrame(NESTED).write_parquet(tmp_path / "log.parquet")
    makers = {"polars": pl.DataFrame, "arrow": pa.Table.from_pylist, "pandas": pd.DataFrame}
    source = makers[form](NESTED) if form in makers else tmp_path / f"log.{form}"
    frame = load(source, {"item": "lines.sku"}).collect(["user.home.city", "lines.sku"])
    assert frame.rows() == [("Oslo", ["a", "b"]), (None, ["c"])]
    data = seqmine.read(source, sequence="User.ID", item="user.home.city")
    assert (data.sequence_ids().to_list(), steps(data)) == (["7"], ["Oslo"])


@pytest.mark.parametrize("line", ['{"sequence":1,"item":"a', '{"sequence":1', '{"item":}', "x"])
@pytest.mark.parametrize("after", ["", '\n{"sequence":1,"item":"a"}'])
def test_a_broken_line_of_json_is_named(tmp_path, line, after):
    with refused("line 3 is not valid JSON"):
        read_text(tmp_path, '{"sequence":1,"item":"a"}\n\n' + line + after, "log.jsonl")


@pytest.mark.parametrize(
    "field",
    [
        *(f'"item":{value}' for value in ("1.0", "1.50", "1e3", "true", "null", "NaN", "9" * 30)),
        *(f'"item":{value}' for value in ("9" * 50, r'"\u00e9\":"', r'"\uD83D"', "-7", "1e-7")),
        *('"page":"b"', '"item" :"b"', '"sequence":2'),
    ],
)
def test_json_lines_read_as_an_array_of_them_does(tmp_path, field):
    lines = ['{"sequence":1,"item":"a"}', f'{{"sequence":1,{field}}}']
    (tmp_path / "lines.json").write_text("\n".join(lines) + "\n")
    (tmp_path / "array.json").write_text(f"[{','.join(lines)}]")
    one, other = (load(tmp_path / f"{name}.json", {}).collect() for name in ("lines", "array"))
    assert one.to_dicts() == other.to_dicts()


@pytest.mark.parametrize("size", [30, 1000])
def test_a_field_may_be_a_value_here_and_a_list_there(tmp_path, monkeypatch, size):
    monkeypatch.setattr(files, "BLOCK_BYTES", size)
    text = "".join(
        f'{{"steps":{one}}}\n' for one in ['"a"'] * 9 + ['["b","c"]'] * 9 + ['[["d","e"]]']
    )
    data = read_text(tmp_path, text, "log.jsonl", path="steps")
    assert steps(data) == ["a"] * 9 + ["b c"] * 9 + ["d+e"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_field_may_come_late_in_one_of_several_files(tmp_path, monkeypatch, order):
    monkeypatch.setattr(files, "BLOCK_BYTES", 100)
    view, sale = {"sequence": 1, "item": "view"}, {"sequence": 1, "item": "buy", "utility": 5}
    logs = {"early": [sale, view], "late": [view] * 20 + [sale], "never": [view] * 20}
    early, late, never = paths = [tmp_path / f"{name}.jsonl" for name in logs]
    for path, rows in zip(paths, logs.values(), strict=True):
        path.write_text("\n".join(map(json.dumps, rows)))
    assert seqmine.read([early, late][::order]).utilities.sum() == 10
    with pytest.raises(seqmine.SeqmineError, match=r"never\.jsonl has no column 'utility'"):
        seqmine.read([late, never][::order])


def test_a_rare_field_is_read_if_it_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 5000)
    rows = [{"sequence": 1, "item": "a", "more": {f"k{n}": "\ud83d"}} for n in range(300)]
    text = "\n".join(map(json.dumps, rows))
    assert steps(read_text(tmp_path, text, "log.jsonl", item="more.k250")) == ["?"]


@pytest.mark.parametrize("form", ["arrow", "pandas", "parquet"])
def test_an_unused_column_may_have_any_type(tmp_path, form):
    wide = pa.array([decimal.Decimal(10**45)], pa.decimal256(50, 2))
    source = pa.table({"sequence": [1], "item": ["a"], "wide": wide})
    pyarrow.parquet.write_table(source, tmp_path / "log.parquet")
    source = {"pandas": source.to_pandas(), "parquet": tmp_path / "log.parquet"}.get(form, source)
    assert steps(seqmine.read(source)) == ["a"]


def test_merged_cells_apply_to_each_row_but_an_amount_counts_once(tmp_path):
    rows = [["Sales"], ["sequence", "item", "utility"], [7, "a", 5], [None, "b"], [8, "c", 1]]
    book = openpyxl.load_workbook(path := workbook(tmp_path, Data=rows))
    for cells in ("A1:C1", "A3:A4", "C3:C4"):
        book.active.merge_cells(cells)
    book.save(path)
    data = seqmine.read(path)
    assert (steps(data), utilities(data)) == (["a b", "c"], [5, 0, 1])


def test_merged_cells_in_an_opendocument_file_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "log.ods", "w") as book:
        book.writestr("content.xml", '<table:table-cell table:number-rows-spanned="2"/>')
    with refused(r"merged across rows.*--fill-down"):
        seqmine.read(tmp_path / "log.ods")


def written(folder, *rows):
    """A workbook from XlsxWriter, which saves 0 as the result of a formula that is given none."""
    with xlsxwriter.Workbook(folder / "log.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["sequence", "item", "utility"])
        for number, (*names, formula, result) in enumerate(rows, 1):
            sheet.write_row(number, 0, names)
            sheet.write_formula(number, 2, formula, None, result)
    return folder / "log.xlsx"


def test_a_formula_is_not_taken_for_its_placeholder(tmp_path):
    with refused("row 2, column 'utility': the formula has no saved result"):
        seqmine.read(written(tmp_path, (1, "a", "=2*5", 0), (1, "b", "=3*5", 0)))
    rows = [(1, "a", "=2*5", 10), (1, "b", "=0*5", 0), (None, None, "=SUM(C2:C3)", 0)]
    assert utilities(seqmine.read(written(tmp_path, *rows))) == [10, 0]


def test_a_new_kind_of_error_matters_only_where_it_is_used(tmp_path):
    rows = [["sequence", "item", "note"], [1, "a", "#REF!"]]
    with (
        zipfile.ZipFile(workbook(tmp_path, Notes=[["#REF!"]], Data=rows)) as old,
        zipfile.ZipFile(path := tmp_path / "spilled.xlsx", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#REF!", b"#SPILL!"))
    assert steps(seqmine.read(path)) == ["a"]
    with refused("'#SPILL!' is not a number"):
        seqmine.read(path, utility="note")
