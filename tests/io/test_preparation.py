"""The steps between a table and its sequences."""

import datetime
import random

import pandas as pd
import polars as pl
import pytest

import seqmine
from tests.command import run, run_line
from tests.io.plain import contents, read_text, steps, utilities
from tests.locations import DATA, needs_data
from tests.messages import refused

SALES = "sequence,time,sku\n1,1,101\n1,2,201\n2,1,999\n2,2,101\n"
VISITS = (
    "sequence,time,item,device,plan\nu,2024-03-01 08:00,a,phone,pro\nu,2024-03-01 08:30,b,,\n"
    "u,2024-03-01 09:01,c,desk,\nv,2024-03-01 08:10,a,,\nu,2024-03-31 23:00,d,,\n"
)


def side(folder, text, name="products.csv"):
    (folder / name).write_text(text)
    return folder / name


def groups(data):
    return [values for _, _, values in contents(data)]


@pytest.mark.parametrize(
    "text",
    [
        "sku,name\n101,tea\n201,pot\n",
        "\ufeffProducts\n\n name ;SKU\r\ntea; 101 \r\npot;201.0\r\nno key;\r\nno key;\r\n",
        "time,sku,name\n5,101,tea\n5,201,pot\n",
    ],
)
def test_a_join_adds_columns_and_counts_rows_with_no_match(tmp_path, text):
    data = read_text(tmp_path, SALES, join=side(tmp_path, text), item="name")
    assert steps(data) == ["tea pot", "tea"]
    assert "By sku, products.csv has no match for 1 row." in data.describe()
    assert data.summary.left_out == {"no item": 1}


@pytest.mark.parametrize("kind", [pl.Int16, pl.Float64, pl.String, pl.UInt64])
def test_joins_chain_and_serve_any_role_whatever_the_types(tmp_path, kind):
    products = pl.DataFrame({"sku": [101, 201, 999], "kind": list("xyx"), "price": [2, 3, 4]})
    kinds = pd.DataFrame({"kind": ["x", "y"], "item": ["drink", "ware"]})
    people = pl.DataFrame({"sequence": [2], "age": ["old"]})
    tables = [products.cast({"sku": kind}), kinds, people]
    data = read_text(tmp_path, SALES, join=tables, attributes="age")
    assert (steps(data), utilities(data)) == (["drink ware", "drink drink"], [2, 3, 4, 2])
    assert groups(data) == [{}, {"age": "old"}]


def test_a_key_may_have_several_columns_and_other_shared_columns_stay_apart(tmp_path):
    prices = side(tmp_path, "sku,time,price\n101,1,5\n101,2,6\n201,2,7\n999,1,8\n")
    assert utilities(read_text(tmp_path, SALES, join=prices, item="sku")) == [5, 7, 8, 6]
    listed = side(tmp_path, "sku,price\n1,5\n2,6\n")
    log = "sequence,sku,price\n1,1,4.5\n1,2,6\n"
    assert utilities(read_text(tmp_path, log, join=listed, item="sku")) == [4.5, 6]
    data = read_text(tmp_path, log, join=listed, item="sku", price="products.price")
    assert utilities(data) == [5, 6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sku,name\n101,a\n201,b\n101,c\n", r"products.csv, row 4: sku '101' is listed twice"),
        ("code,name\n101,a\n", "--join needs a column that .* both have.*: code, name"),
        ("time,sku,name\n1,201,a\n2,101,b\n3,999,c\n", "by 'time' or by 'sku'"),
        ("sku,name\n7,a\n", "every row was left out.*no match for 4 rows"),
    ],
)
def test_a_doubtful_join_is_refused(tmp_path, text, message):
    with refused(message):
        read_text(tmp_path, SALES, join=side(tmp_path, text), item="name")


def test_a_result_cannot_replace_a_side_table(tmp_path):
    path = side(tmp_path, "sku,item\n101,tea\n")
    ended = run("frequent", side(tmp_path, SALES, "sales.csv"), "--join", path, "-o", path)
    assert (ended.status, path.read_text()) == (2, "sku,item\n101,tea\n")


def test_an_error_names_the_row_that_the_user_sees(tmp_path):
    text = "sequence,time,item,ok\n1,2024-01-01,a|b|c,y\n\n1,never,a,n\n2,soon,d|e,y\n"
    with refused("row 5, column 'time': 'soon'"):
        read_text(tmp_path, text, split="|", where="ok=y", date_format="%Y-%m-%d")


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("kind=x", "a"),
        (["kind=x", "kind = y"], "a b"),
        (["kind!=x", "kind!=y"], "c"),
        ("kind=", "c"),
        (["kind!=", "n=2"], "b"),
        ({"n": [1, 3.0], "ok": True}, "a"),
    ],
)
def test_where(where, expected):
    columns = {"item": list("abc"), "kind": ["x", " y", None], "n": [1.0, 2, 3]}
    table = pl.DataFrame({"sequence": 1, **columns, "ok": [True, True, False]})
    data = seqmine.read(table, where=where)
    assert steps(data) == [expected]
    assert data.summary.left_out == {"filtered out": 3 - len(expected.split())}


def test_a_row_that_is_filtered_out_still_gives_its_attributes(tmp_path):
    data = read_text(tmp_path, VISITS, where="item!=a", attributes="device", label="plan")
    assert groups(data) == [{"device": "desk", "plan": "pro"}]
    text = "sequence,item,test,arm\n1,a,first,x\n1,b,second,y\n"
    assert groups(read_text(tmp_path, text, where="test=second", label="arm")) == [{"arm": "y"}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "item>=5"}, "--where takes COL=VALUE"),
        ({"where": "iten=a"}, "no column 'iten' for --where. Did you mean 'item'"),
        ({"since": "01/03/2024"}, "--since takes a date such as"),
        ({"session_gap": 30}, "--session-gap needs a unit"),
        ({"bin": "time=5,1"}, "rising numbers"),
        ({"bin": "device=5"}, "row 2, column 'device': 'phone' is not a number"),
        ({"then_by": "device"}, "'phone' is no number or time, which --then-by needs"),
        ({"path": "item"}, "--split"),
        ({"time_zone": "localtime"}, "--time-zone must be a zone such as"),
        ({"label": {"w": "yes"}}, "--label has a value for none of the ids, such as 'u'"),
    ],
)
def test_a_bad_option_names_its_cause(tmp_path, options, message):
    with refused(message):
        read_text(tmp_path, VISITS, **options)


def test_python_users_read_keywords(tmp_path):
    with pytest.raises(seqmine.SeqmineError, match=r"'zz' for attributes.*attributes='COL'"):
        read_text(tmp_path, VISITS, attributes="zz")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"since": "2024-03-01 08:30"}, ["b c d"]),
        ({"until": "2024-03-01T08:30"}, ["a b", "a"]),
        ({"since": datetime.date(2024, 3, 2), "until": "2024-03-31"}, ["d"]),
        ({"since": "2024-03-31", "until": "2024-03-31", "time_zone": "America/Denver"}, ["d"]),
        ({"since": "2024-03-01 08:00Z", "time_zone": "Europe/Paris"}, ["c d"]),
        ({"since": "2024-03-01 09:00", "time_unit": "day"}, ["c d"]),
    ],
)
def test_since_and_until(tmp_path, options, expected):
    assert steps(read_text(tmp_path, VISITS, **options)) == expected


def test_since_and_until_take_numbers(tmp_path):
    data = read_text(tmp_path, SALES, item="sku", since=0.5, until="1.5")
    assert (steps(data), data.summary.left_out) == (["101", "999"], {"too late": 2})


def test_sessions_keep_their_own_values_or_else_their_owners(tmp_path):
    data = read_text(tmp_path, VISITS, session_gap="30min", attributes="device", label="plan")
    assert data.sequence_ids().to_list() == ["u | 1", "v | 1", "u | 2", "u | 3"]
    assert steps(data) == ["a b", "a", "c", "d"]
    assert [one.get("device") for one in groups(data)] == ["phone", None, "desk", "phone"]
    assert data.label.texts().to_list() == ["pro", None, "pro", "pro"]


def test_a_return_cancels_a_purchase_of_an_earlier_session(tmp_path):
    text = "sequence,time,item,quantity\n1,1,a,1\n1,2,b,1\n1,50,a,-1\n1,99,c,1\n"
    assert steps(read_text(tmp_path, text, session_gap=5)) == ["b", "c"]


def test_sessions_agree_with_a_plain_reference():
    rng = random.Random(0)
    for _ in range(30):
        rows = [[rng.randrange(n) for n in (3, 20, 2, 4)] for _ in range(rng.randint(1, 25))]
        expected, last = {}, {}
        for owner, time, tie, item in sorted(rows):
            before, number = last.get(owner, (-9, 0))
            last[owner] = time, number + (time - before > 2)
            session = expected.setdefault(f"{owner} | {last[owner][1]}", {})
            session.setdefault((time, tie), {})[str(item)] = None
        table = pl.DataFrame(rows, ["sequence", "time", "tie", "item"], orient="row")
        data = seqmine.read(table, session_gap=2, then_by="tie")
        assert dict(zip(data.sequence_ids(), steps(data), strict=True)) == {
            name: " ".join(map("+".join, one.values())) for name, one in expected.items()
        }
        assert sorted(data.first_times()) == data.first_times().tolist()


def test_joined_items_skip_blanks_and_bins_make_ranges(tmp_path):
    text = "sequence;test;CRP;age\n1;CRP;9,5;70\n1;triage;;\n1;CRP;10;\n1;CRP;1.100,0;\n"
    bins = {"CRP": [10, 100], "age": [65]}
    data = read_text(tmp_path, text, item=["test", "CRP"], bin=bins, attributes="age")
    assert steps(data) == ["CRP:<10 triage CRP:10 to <100 CRP:>=100"]
    assert groups(data) == [{"age": ">=65"}]
    typed = pl.DataFrame({"sequence": 1, "item": [-1.5, 0.1, float("nan"), 0.09]})
    assert steps(seqmine.read(typed, bin="item=-1,0.1")) == ["<-1 >=0.1 -1 to <0.1"]


@pytest.mark.parametrize(
    ("cell", "separator"),
    [
        *((cell, ",") for cell in ("b b,a", "a, b b,", "{a,b b}", "['a', 'b b']", '["a","b b"]')),
        ("a | b b", "|"),
        ("a && b b", "&&"),
        ("a\nb b", "newline"),
        (["b b", "a"], None),
    ],
)
def test_a_cell_holds_a_basket(cell, separator):
    table = pl.DataFrame({"sequence": 1, "item": [cell, None, cell]})
    data = seqmine.read(table, split=separator)
    assert (steps(data), data.summary.left_out) == (["a+b b a+b b"], {"no item": 1})


def test_a_quoted_item_may_hold_the_separator():
    table = pl.DataFrame({"sequence": 1, "item": ['["Mug, red", "men\'s hat"]']})
    assert steps(seqmine.read(table, split=",")) == ["Mug, red+men's hat"]


def test_a_baskets_utility_is_never_multiplied(tmp_path):
    shared = read_text(tmp_path, "sequence,item,utility\n1,a|b,9\n1,c,2\n", split="|")
    assert utilities(shared) == [4.5, 4.5, 2]
    each = read_text(tmp_path, 'sequence,item,quantity,price\n1,"a,b","1,2","3,4"\n', split=",")
    assert utilities(each) == [3, 8]
    with refused("row 2: the lists in 'item' and 'quantity' differ"):
        seqmine.read(pl.DataFrame({"sequence": 1, "item": [[1], [2]], "quantity": [[1], [1, 2]]}))


def test_a_basket_is_split_before_it_is_joined(tmp_path):
    path = side(tmp_path, "item,kind\na,x\nb,y\n")
    data = read_text(tmp_path, "sequence,item\n1,a b\n", split=" ", join=path, hierarchy="kind")
    assert data.item_names.to_list() == ["a", "b", "kind=x", "kind=y"]


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        ({"p": ["b > a > a", "c"]}, {"split": ">"}, ["b a a", "c"]),
        ({"p": ["b->a", "c"], "sequence": 1}, {"split": "->"}, ["b a c"]),
        ({"p": [["b", "a"], ["c"]], "sequence": 1, "time": [2, 1]}, {}, ["c b a"]),
        ({"p": [["b", "a"]], "time": [[2, 1]]}, {}, ["a b"]),
        ({"p": [[[2, 1], [3]], [[4]]]}, {}, ["1+2 3", "4"]),
        ({"p": ["[['b', 'a'], ['c']]", "[[4]]"]}, {}, ["a+b c", "4"]),
        ({"p": ['["b", "a"]']}, {}, ["b a"]),
        ({"a": [1, 2], "b": [None, 1.0], "c": ["x;y", ""]}, {"path": "a..c"}, ["1 x;y", "2 1"]),
        ({"a": [1], "b": ["x;y"]}, {"path": "a..b", "split": ";"}, ["1 x+y"]),
    ],
)
def test_a_row_holds_a_path(columns, options, expected):
    assert steps(seqmine.read(pl.DataFrame(columns), **{"path": "p"} | options)) == expected


def test_a_paths_utility_is_shared_and_its_row_keeps_its_label():
    table = pl.DataFrame({"p": [[["a", "b"], ["c"]]], "utility": 8, "won": "yes"})
    data = seqmine.read(table, path="p", label="won")
    assert (utilities(data), groups(data)) == ([2, 2, 4], [{"won": "yes"}])


def test_fill_down(tmp_path):
    text = "sequence,time,item\n1,5,a\n,,b\n ,6,c\n2,1,d\n,2,e\n"
    with refused("--fill-down sequence.*--where 'sequence!='"):
        read_text(tmp_path, text)
    assert steps(read_text(tmp_path, text, fill_down=["sequence", "time"])) == ["d e", "a+b c"]
    assert steps(read_text(tmp_path, text, where="sequence!=")) == ["d", "a"]


def test_then_by_takes_numbers_and_times_of_day(tmp_path):
    text = "sequence,time,item,n,at\n1,1,a,10,9:30\n1,1,b,9,10:00\n1,1,c,9,9:00\n1,1,d,,\n"
    assert steps(read_text(tmp_path, text, then_by="n")) == ["d b+c a"]
    assert steps(read_text(tmp_path, text, then_by=["n", "at"])) == ["d c b a"]


@pytest.mark.parametrize(
    "attributes", [{"city": {1: "Oslo", 3: "Rome"}}, {1: {"city": "Oslo"}, 3: {"city": "Rome"}}]
)
def test_labels_and_attributes_from_mappings(tmp_path, attributes):
    label = pd.Series({"2": True, "1": False})
    expected = [{"city": "Oslo", "label": "false"}, {"label": "true"}]
    given = {"label": label, "attributes": attributes}
    assert groups(read_text(tmp_path, SALES, item="sku", **given)) == expected
    assert groups(seqmine.read([["a"], ["b"]], **given)) == expected
    sessions = read_text(tmp_path, SALES, item="sku", session_gap=0, **given)
    assert groups(sessions) == expected * 2


def test_a_log_with_no_ids_can_be_one_sequence(tmp_path):
    text = "time,item\n2,b\n1,a\n3,a\n4,b\n"
    with refused("--one-sequence"):
        read_text(tmp_path, text)
    assert steps(read_text(tmp_path, text, one_sequence=True)) == ["a b a b"]
    line = f"seqmine frequent {tmp_path}/events.csv --count occurrences --max-gap 1 --min-support 2"
    assert "a -> b" in run_line(line).out


def test_steps_are_refused_where_there_are_no_columns():
    with refused("--session-gap is for event tables"):
        seqmine.read([["a"]], session_gap=1)


@needs_data
def test_sepsis_values_become_part_of_its_events():
    columns = {"sequence": "Case ID", "time": "Complete Timestamp", "item": ["Activity", "CRP"]}
    data = seqmine.read(DATA / "events/sepsis.csv", **columns, bin="CRP=10,100")
    assert {"CRP:<10", "CRP:10 to <100", "CRP:>=100", "ER Triage"} <= set(data.item_names)


def test_a_log_whose_purchases_were_all_returned_has_no_session(tmp_path):
    with refused("no events.*purchase fully returned: 1"):
        read_text(tmp_path, "sequence,time,item,quantity\n1,1,a,1\n1,9,a,-1\n", session_gap=5)
