"""Roles, order, utilities, side files, limits and bad input."""

import gzip
import io
from fractions import Fraction

import pandas as pd
import polars as pl
import pytest

import seqmine
from seqmine.core.limits import MAX_LEVELS
from seqmine.core.messages import with_flags
from seqmine.io import assembly
from seqmine.io.events.roles import MissingColumn
from seqmine.io.item_values import read_weights
from tests.io.plain import contents, read_text, steps, utilities
from tests.locations import DATA, needs_data
from tests.messages import refused


@pytest.mark.parametrize(
    ("rows", "options", "ids", "expected"),
    [
        ("1,2,c\n1,1,b\n1,1,a\n1,1,a", {}, ["1"], ["a+b c"]),
        ("1,2,c\n1,1,b\n1,1,a", {"ties": "file-order"}, ["1"], ["b a c"]),
        ("10,1,a\n9,1,b\n11,0,c", {}, ["11", "9", "10"], ["c", "b", "a"]),
        ("10,1,a\n9,1,b\nx,1,c", {}, ["10", "9", "x"], ["a", "b", "c"]),
        ("007,1,007\n7,1,7\nNA,1,NA", {"missing": ""}, ["007", "7", "NA"], ["007", "7", "NA"]),
        (
            "1,1,a\n1,2,b",
            {"sequence": ["sequence", "time"], "time": "time"},
            ["1 | 1", "1 | 2"],
            ["a", "b"],
        ),
    ],
)
def test_order(tmp_path, rows, options, ids, expected):
    data = read_text(tmp_path, "sequence,time,item\n" + rows, **options)
    assert (data.sequence_ids().to_list(), steps(data)) == (ids, expected)


def test_with_no_time_the_file_gives_the_order(tmp_path):
    data = read_text(tmp_path, "sequence,item,when\n2,b,4\n1,c,1\n2,a,5\n")
    assert steps(data) == ["b a", "c"]
    assert with_flags(data.describe()[1]).endswith("in file order. To use one, add --time when.")


def test_rows_that_are_left_out_are_counted(tmp_path):
    data = read_text(tmp_path, "sequence,time,item\n,1,a\n1,,a\n1,1, \n1,1,\n1,2,b\n")
    assert data.summary.left_out == {"no sequence": 1, "no item": 2, "no time": 1}


def test_a_missing_column_gets_a_suggestion(tmp_path):
    text = "CustomerID,InvoiceDate,Description\n1,2024-01-01,a\n"
    with pytest.raises(MissingColumn, match="Its columns are: CustomerID, Inv") as error:
        read_text(tmp_path, text, item="Descripton")
    expected = {"--sequence": "CustomerID", "--time": "InvoiceDate", "--item": "Description"}
    assert error.value.suggested == expected


def test_returns(tmp_path):
    text = "sequence,time,item,quantity,utility\n"
    text += "1,1,a,3,10\n1,2,a,1,5\n1,3,a,-2,-8\n1,4,b,0,7\n1,5,c,-1,2\n2,0,d,1,1\n2,1,d,-4,-4\n"
    data = read_text(tmp_path, text)
    assert (steps(data), utilities(data)) == (["", "a b"], [6.666667, 7])
    assert data.item_names.to_list() == ["a", "b"]
    assert data.summary.left_out == {
        "return netted": 2,
        "return with no purchase": 1,
        "purchase fully returned": 2,
    }
    assert utilities(read_text(tmp_path, text, returns="keep")) == [1, -4, 10, 5, -8, 7, -2]


@pytest.mark.parametrize(("values", "expected"), [((0, 0), [0, 0]), ((-1, -2.5), [-1, -2.5])])
def test_utilities_need_not_be_positive(values, expected):
    frame = pl.DataFrame({"sequence": 1, "item": "a", "utility": map(float, values)})
    assert utilities(seqmine.read(frame)) == expected


def test_a_label_may_be_on_one_row_but_must_not_conflict(tmp_path):
    text = "sequence,item,group\n1,a,\n1,,x\n2,a,\n"
    assert [row[2] for row in contents(read_text(tmp_path, text, label="group"))] == [
        {"group": "x"},
        {},
    ]
    with refused("row 5, column 'group': 'y' conflicts with the label 'x'"):
        read_text(tmp_path, text + "1,b,y\n", label="group")
    data = read_text(tmp_path, text + "1,b,y\n1,c,z\n", attributes="group")
    assert "several values in 1 sequence" in data.describe()[-1]


@pytest.mark.parametrize(
    "text",
    [
        "item,profit\na,1.5\n007,-2\n",
        "a,1.5\n007,-2\n",
        "\ufeffPrices\r\n\r\nProduct;Margin\r\n007;-2\r\n a ;1,5\r\nunused;3\r\n",
        "note,Profit,Item\nx,1.5,a\ny,-2,007\nz,1.50,a\n",
    ],
)
def test_a_side_file(tmp_path, text):
    (tmp_path / "profits.csv").write_bytes(text.encode())
    data = read_text(
        tmp_path, "sequence,item,quantity\n1,a,3\n1,007,1\n", profits=tmp_path / "profits.csv"
    )
    assert utilities(data) == [4.5, -2]


def test_weights_are_spelled_as_the_log_is(tmp_path):
    (tmp_path / "weights.csv").write_text("item;weight\ncafé;1,125\n", encoding="cp1252")
    log = "sequence;item\n1;café\n".encode("cp1252")
    data = read_text(tmp_path, log, encoding="cp1252", values_encoding="cp1252", decimal="comma")
    found = seqmine.weighted(data, weights=tmp_path / "weights.csv", min_support=1)
    assert found["weight"].to_list() == [1.125]


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_item_values_from_a_mapping(kind):
    weights, _ = read_weights(kind({"a": Fraction(1, 4), 7: 2}), pl.Series(["7", "a"]), {})
    assert (weights.values.tolist(), weights.decimals) == ([200, 25], 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,weight\na,1\n", "--weights needs a value for every item, but .* lacks 'b'"),
        ("item,weight\na,1\nb,2\na,3\n", "row 4, column 'item': 'a' is listed twice"),
        ("item,weight\na,1\nb,high\n", "row 3, column 'weight': 'high' is not a number"),
        ("x,y,z\na,1,2\n", "the columns item and weight"),
    ],
)
def test_a_bad_side_file(tmp_path, text, message):
    (tmp_path / "weights.csv").write_text(text)
    with refused(message):
        read_weights(tmp_path / "weights.csv", pl.Series(["a", "b"]), {})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        *((f"a.{suffix}", "", "is empty") for suffix in ("csv", "txt", "jsonl", "xlsx", "parquet")),
        ("a.csv", " \n\n", "is empty"),
        ("a.csv", "sequence,time,item\n", "only a header"),
        ("a.csv", "sequence,item\n1,\n", r"every row was left out \(no item: 1\)"),
        ("a.csv", "sequence,item,item\n1,a,b\n", "2 columns named 'item'"),
        ("a.csv", "sequence,item\n1,a\n2,b,c\n", "row 3: there are 3 fields"),
        ("a.csv", 'sequence,item\n1,"a\n2,b\n', "row 2: a quoted value"),
        ("a.csv", 'sequence,item\n1,"7" disc"\n2,"8" disc"\n', "row 2: a quoted value"),
        ("a.csv", "sequence item\n1 a\n", "see --separator"),
        ("a.txt", "1,2,3\n4,5\n", "no column named 'sequence'"),
        ("a.csv", "sequence,item,utility\n" + f"1,a,{2**61}\n" * 2, "too large to be added"),
        ("a.csv", f"sequence,item,quantity,price\n1,a,{2**40},{2**40}\n", "too large to be added"),
        ("a.jsonl", '{"sequence":1,"item":"a"}\n\n{"sequence":1,}\n', "line 3 is not valid JSON"),
        ("a.jsonl", '{"sequence":1,"item":"a"}\n5\n', "line 2 is not an object"),
        ("a.jsonl", '{"sequence":1,"item":[["a"]]}\n', "lists of lists.*--path item"),
        ("a.csv.gz", gzip.compress(b"sequence,item\n1,a\n", mtime=0)[:-9], "incomplete gzip"),
        ("a.parquet", "junk", "as Parquet"),
        ("a.xlsx", "junk", "as an Excel workbook"),
    ],
)
def test_an_unusable_file(tmp_path, name, text, message):
    with refused(message):
        read_text(tmp_path, text, name)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent.csv", "no file absent.csv"),
        (".", "Cannot read"),
        (5, "not int"),
        (io.StringIO(), "its path"),
    ],
)
def test_an_unusable_source(source, message):
    with refused(message):
        seqmine.read(source)


def test_the_limit_on_levels():
    names = [f"level{number}" for number in range(MAX_LEVELS + 1)]
    frame = pl.DataFrame({"sequence": 1, "item": ["a", "b"]} | dict.fromkeys(names, (1, 2)))
    assert seqmine.read(frame, levels=names[1:]).scopes.tolist() == [MAX_LEVELS + 1] * 2
    with refused(f"the limit is {MAX_LEVELS}"):
        seqmine.read(frame, levels=names)
    endless = []
    endless.append(endless)
    with refused("too many levels"):
        seqmine.read(endless)


@pytest.mark.parametrize("what", ["events", "distinct items"])
@pytest.mark.parametrize("text", ["a b c\n", "sequence,item\n1,a\n1,b\n1,c\n"])
def test_the_limits_on_size(tmp_path, monkeypatch, what, text):
    monkeypatch.setitem(assembly._LIMITS, what, 2)
    with refused(f"too many {what} .* the limit is 2"):
        read_text(tmp_path, text, "events.txt")


def test_the_store_takes_at_most_24_bytes_an_event():
    from seqmine.synthetic.planted import web_columns

    data = seqmine.read(seqmine.generate("web", sequences=2000), **web_columns())
    arrays = [
        data.offsets,
        data.items,
        data.scopes,
        data.times,
        *(a.codes for a in data.attributes),
    ]
    assert sum(a.nbytes for a in arrays) + data.ids.estimated_size() <= 24 * len(data.items)


@needs_data
def test_online_retail_loses_its_cancelled_giant_orders():
    columns = {"sequence": "CustomerID", "time": "InvoiceDate", "item": "Description"}
    data = seqmine.read(DATA / "events/online_retail.csv.gz", **columns, price="UnitPrice")
    assert (len(data), data.summary.rows) == (4372, 541_909)
    # The smaller of the two was 74,215 units at 1.04.
    assert data.utilities.max() < 77_183 * data.utility_scale


@needs_data
def test_sepsis_keeps_its_case_named_na():
    columns = {"sequence": "Case ID", "time": "Complete Timestamp", "item": "Activity"}
    data = seqmine.read(DATA / "events/sepsis.csv", **columns, attributes="Age")
    assert len(data) == 1050
    assert "NA" in data.sequence_ids()
