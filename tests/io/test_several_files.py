"""Lists of files, patterns and folders."""

import gzip

import polars as pl
import pytest

import seqmine
from seqmine.io.loading import estimated_rows, file_parts
from tests.command import run
from tests.io.plain import steps, utilities
from tests.io.test_forms import workbook
from tests.messages import refused

pytestmark = pytest.mark.usefixtures("in_empty_folder")
LOG = pl.DataFrame({"sequence": [1, 2, 1], "time": [1, 1, 2], "item": ["a", "b", "c"]})


def save(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pl.DataFrame):
            content.write_parquet(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(files)


def test_a_sequence_spans_files_in_their_numeric_order(tmp_path):
    files = {
        "day-2.csv": "sequence,item\n1,a\n2,b",
        "day-10.csv.gz": gzip.compress(b"Export\n\nITEM;Sequence\nc;1\n"),
    }
    names = save(tmp_path, files)
    for source in (names, tuple(tmp_path / name for name in names), "day-*", tmp_path / "d*"):
        assert steps(seqmine.read(source)) == ["a c", "b"]
    assert [part.row_count() for part in file_parts(names, {})] == [1, 1, 1]
    for files in (names, ["day-*"]):
        assert "from day-2.csv and 1 more file" in run("convert", *files, "-o", "all.csv").err


def test_a_folder_of_parquet_parts(tmp_path):
    parts = {"log/shop=007/0.parquet": LOG[:2], "log/shop=b%20c/0.parquet": LOG[2:]}
    save(tmp_path, parts | {"log/_SUCCESS": "", "log/_temporary/1.parquet": "half"})
    assert steps(seqmine.read("log")) == ["a c", "b"]
    assert steps(seqmine.read("log", item="shop")) == ["007 b c", "007"]
    assert estimated_rows("log", {}) == 3
    (tmp_path / "log/_delta_log").mkdir()
    with refused("a Delta table"):
        seqmine.read("log")


def test_types_must_agree_only_in_the_columns_that_are_used(tmp_path):
    later = LOG[2:].cast({"sequence": pl.Int8}).with_columns(note=pl.lit("x"))
    names = save(tmp_path, {"a.parquet": LOG[:2].with_columns(note=1), "b.parquet": later})
    assert steps(seqmine.read(names)) == ["a c", "b"]
    with refused(r"'note' holds String values in b\.parquet"):
        seqmine.read(names, label="note")


def test_workbooks_keep_their_typed_numbers(tmp_path):
    workbook(tmp_path, Data=[["sequence", "item", "price"], [1, "a", 1.125]]).rename("a.xlsx")
    workbook(tmp_path, Data=[["Price", "item", "sequence"], ["2,5", "b", 1], [1.125, "c", 1]])
    assert utilities(seqmine.read("*.xlsx")) == [1.125, 2.5, 1.125]


@pytest.mark.parametrize(
    ("first", "second", "options", "expected"),
    [
        ("1 -1 -2", "2 3 -1 -2\n", {}, ["1", "2+3"]),
        ("a,b\n", "c\n", {"input_format": "baskets"}, ["a+b", "c"]),
        ('{"sequence":1,"item":"a","x":1}', '{"sequence":1,"item":"b","y":2}', {}, ["a b"]),
        ("sequence,item\n", "sequence,item\n1,a\n", {}, ["a"]),
    ],
)
def test_other_formats(tmp_path, first, second, options, expected):
    assert steps(seqmine.read(save(tmp_path, {"a": first, "b": second}), **options)) == expected


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("sequence,time,item\n1,1,a\n", "sequence,item\n1,b\n", "b has no column 'time', but a"),
        ("sequence,item\n1,a\n", "sequence,item,price\n1,b,2\n", "a has no column 'price', but b"),
        ('{"sequence":1,"item":"a"}', '{"sequence":1,"page":"b"}', "b has no column 'item'"),
        ("sequence,item,price\n1,a,2\n", "sequence,item,price\n\n1,b,x\n", "^b, row 3, column"),
        ("1 -1 -2\n", "# note\n1 -1 -2 5\n", "^b, line 2: "),
        ("1 -1 -2\n", "sequence,item\n1,a\n", "b is a table, but a is an SPMF file"),
    ],
)
def test_the_file_at_fault_is_named(tmp_path, first, second, message):
    with refused(message):
        seqmine.read(save(tmp_path, {"a": first, "b": second}))


def test_files_that_are_absent_or_repeated(tmp_path):
    save(tmp_path, {"a.csv": "sequence,item\n1,a\n"})
    for source, message in [
        (["a.csv", "*.csv"], "given twice"),
        (["a.csv", "b.csv"], "no file b.csv"),
        ("*.tsv", r"no file \*\.tsv"),
        (".", r"give a pattern such as '\*\.csv'"),
    ]:
        with refused(message):
            seqmine.read(source)
