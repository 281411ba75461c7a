"""Mixed cells, junk rows, stray quotes and misleading names: read rightly, or refused."""

import datetime

import pandas as pd
import pytest

import seqmine
from tests.command import run
from tests.io.plain import read_text, steps, utilities
from tests.io.test_arrivals import read_arrivals
from tests.io.test_forms import workbook
from tests.messages import refused


def priced(folder, prices, quantity=1):
    rows = [[None, 1, "a", quantity, price] for price in prices]
    return workbook(folder, Data=[[], [None, "sequence", "item", "quantity", "price"], *rows])


@pytest.mark.parametrize(
    ("prices", "decimal", "expected"),
    [
        ([1.125, "2,50", -3, 0], None, [1.125, 2.5, -3, 0]),
        ([1.125, 2.5], "comma", [1.125, 2.5]),
        ([1.125, "1.125", "2,50"], None, [1.125, 1125, 2.5]),
        ([1.5, "1,234.5"], None, [1.5, 1234.5]),
    ],
)
def test_a_typed_number_has_no_decimal_mark(tmp_path, prices, decimal, expected):
    path = priced(tmp_path, prices)
    assert utilities(seqmine.read(path, decimal=decimal)) == expected
    assert [utilities(one) for one in read_arrivals(path, {"decimal": decimal})] == [expected]


def test_a_typed_number_does_not_show_how_text_is_spelled(tmp_path):
    with refused(r"'1,234' could have.*--decimal"):
        seqmine.read(priced(tmp_path, [2.5, "1,234"], quantity=1.5))


@pytest.mark.parametrize(("quantity", "expected"), [("1.200", 3000), (1.125, 2.8125)])
def test_text_in_a_workbook_has_the_decimal_mark_of_its_neighbours(tmp_path, quantity, expected):
    assert utilities(seqmine.read(priced(tmp_path, ["2,50"], quantity))) == [expected]


def test_a_small_typed_number_keeps_its_digits(tmp_path):
    assert utilities(seqmine.read(priced(tmp_path, [1.23456e-7], 10**9))) == [123.456]


def test_typed_dates_beside_text_dates(tmp_path):
    rows = [
        [1, datetime.datetime(2024, 1, 20), "b"],
        [1, "01/02/2024", "c"],
        [1, "02/01/2024", "a"],
    ]
    path = workbook(tmp_path, Data=[["sequence", "time", "item"], *rows])
    assert steps(seqmine.read(path, date_format="%d/%m/%Y")) == ["a b c"]


def test_a_formula_with_no_result_is_refused_where_it_is_used(tmp_path):
    path = priced(tmp_path, [2, "=1+1"])
    with refused("row 4, column 'price': the formula has no saved"):
        seqmine.read(path)
    assert utilities(seqmine.read(path, profits={"a": 3})) == [3, 3]


def test_a_number_among_text_is_never_taken_for_thousands(tmp_path):
    text = '{"sequence":1,"item":"a","price":1.125}\n{"sequence":1,"item":"a","price":"2,50"}\n'
    with refused(r"'1\.125' may be a typed number"):
        read_text(tmp_path, text, "events.jsonl")
    with refused(r"'1\.125' may be a typed number"):
        seqmine.read(pd.DataFrame({"sequence": 1, "item": "a", "price": [1.125, "2,50"]}))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Total,Total,3", "total"),
        ("Grand Total,TOTAL,$3.00", "total"),
        ("--------,----,-", "ruled line"),
        ("Sequence,ITEM,Quantity", "repeated header"),
        ('\ufeff"sequence","item","quantity"', "repeated header"),
    ],
)
def test_a_junk_row_is_left_out_and_counted(tmp_path, row, cause):
    data = read_text(tmp_path, f"sequence,item,quantity\n1,a,1\n{row}\n2,b,2\n")
    assert (steps(data), data.summary.left_out) == (["a", "b"], {cause: 1})
    batches = read_arrivals(tmp_path / "events.csv", {})
    assert sum(one.summary.left_out.get(cause, 0) for one in batches) == 1


def test_rows_that_only_resemble_junk_stay(tmp_path):
    data = read_text(tmp_path, "sequence,item\nTotal,oil\n1,Total\n-,-\nitem,item\n")
    assert steps(data) == ["oil", "Total", "-", "item"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('sequence\titem\n1\t"a\n1\tb\n2\t12"\n', ['"a b', '12"']),
        ('sequence\titem\n1\t"Best" mug\n1\t"b"\n2\t"c\n', ['"Best" mug b', '"c']),
        ('item\tsequence\n"two\nlines"\t1\n"x\ty\nz\t\t"\t2\n', ["two\nlines", "x\ty\nz"]),
        ('sequence,item\n"1" ,"a" \n1,"b ""c"" d" \n', ['a b "c" d']),
        (f'sequence,item,note\n1,7" disc,"{"x" * 200_000}"\n', ['7" disc']),
    ],
    ids=range(5),
)
def test_quotes(tmp_path, text, expected):
    assert steps(read_text(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("sequence,item\n1,a\nItem,Sequence\nb,2\n", {}, "row 3: the header comes again"),
        ("Sales report\nCustomer,Product\nann,big mug\n", {}, "columns are: Customer, Product"),
        ("Customer\tProduct\nann\tmug\n", {}, "columns are: Customer, Product"),
        ("Sales report\nShopper;Product\nann;big mug\n", {}, "columns are: Shopper, Product"),
        ("sequence time item\n1 1 a\n", {}, "--separator"),
        ("3 5 1:9:1 2 6\n", {}, "transactions with utilities"),
        ("1 -1 2 -1 -2\n", {"item": "foo"}, "--item is for event tables"),
        ("\ufeff# note\n1 -1 -2\n", {"item": "foo"}, "--item is for event tables"),
        ("1[2] -1 -2 SUtility:2\n", {"item": "foo"}, "--item is for event tables"),
    ],
)
def test_text_that_would_be_misread_is_refused(tmp_path, text, options, message):
    with refused(message):
        read_text(tmp_path, text, "events.txt", **options)


def test_plain_tokens_are_announced(tmp_path):
    data = read_text(tmp_path, "user cart\ncart pay\n", "events.txt")
    assert steps(data) == ["user cart", "cart pay"]
    assert "Read as plain tokens" in data.describe()[1]


@pytest.mark.parametrize("extras", [(1, 2, 3), ("NaN", 1, 2), ("[1]", '{"a":[2]}', '"x"')])
@pytest.mark.parametrize("is_array", [True, False])
def test_json_keeps_long_ids_and_ignores_unused_fields(tmp_path, extras, is_array):
    ids = ["1234567890123456789", "1234567890123456788", "1.0"]
    rows = [f'{{"sequence":{n},"item":"a","x":{x}}}' for n, x in zip(ids, extras, strict=True)]
    data = read_text(tmp_path, f"[{','.join(rows)}]" if is_array else "\n".join(rows), "a.json")
    assert data.sequence_ids().to_list() == [*ids[:2], "1"]


@pytest.mark.parametrize(
    ("prices", "expected"),
    [
        ([" $ -   ", " $   1,234.00 ", " $  (2.00)"], [0, 1234, -2]),
        (["-   €", "2,50 €"], [0, 2.5]),
        (["Rs. 1,234.00", "Rs.50", "Rs 7"], [1234, 50, 7]),
        (["12,50 kr.", "3 kr"], [12.5, 3]),
        (["12 Kč"], [12]),
    ],
)
def test_currencies(tmp_path, prices, expected):
    text = "sequence;item;price\n" + "".join(f"1;a;{price}\n" for price in prices)
    assert utilities(read_text(tmp_path, text)) == expected


def test_convert_takes_one_output_either_way(tmp_path):
    (log := tmp_path / "log.csv").write_text("sequence,item\n1,7\n")
    assert run("convert", log, "-o", tmp_path / "a.spmf").status == 0
    assert (tmp_path / "a.spmf").read_text() == "7 -1 -2\n"
    for outputs in ([], [tmp_path / "b.csv", "-o", tmp_path / "c.csv"]):
        assert "Name one file to write" in run("convert", log, *outputs).err
