import datetime
import json
import shutil

import openpyxl
import polars as pl
import pytest

import seqmine
from seqmine.analysis.explain import EXPLAIN_TABLES
from tests.command import run_line
from tests.locations import EXAMPLES
from tests.messages import refused
from tests.random_logs import random_log, seeded, some, store_of
from tests.results.made import AWKWARD_NAMES

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture(scope="module")
def paper():
    return seqmine.read(EXAMPLES / "sphuspm.csv", profits=EXAMPLES / "sphuspm-profits.csv")


def test_prices_play_no_part_in_how_long_a_step_takes():
    log = {"sequence": [1] * 3, "time": [0, 2, 70], "item": ["bread", "milk", "milk"]}
    why = seqmine.explain(pl.DataFrame(log | {"utility": [1, 1, 5]}), "bread -> milk")
    assert (why.steps["median_gap"][1], why.summary["median_span"][0], why.utility) == (2, 2, 6)
    assert why.events["time"].to_list() == [0, 70]


def test_the_papers_worked_utility(paper):
    explained = seqmine.explain(paper, "g -> b")
    assert explained.utility == 47
    assert explained.sequences["utility"].to_list() == [12, 19, 16]


def test_the_papers_worked_periods_and_lability(paper):
    explained = seqmine.explain(paper, "(a, b)", max_period=1)
    assert explained.periods["period"].to_list() == [1, 1, 1, 2, 1, 0]
    assert explained.periods["lability"].to_list() == [0, 0, 0, 1, 1, 0]
    assert explained.summary.select("avg_period", "max_period", "lability").row(0) == (1, 2, 1)
    assert seqmine.explain(paper, [["a"], ["b"]]).periods["period"].to_list() == [1] * 6


def test_sequences_gaps_and_the_reverse_order():
    events = {"sequence": [1, 1, 2, 2, 3, 3], "item": list("abbaab"), "time": [1, 4, 1, 2, 0, 9]}
    explained = seqmine.explain(pl.DataFrame(events), "a -> b")
    assert dict(explained.events.filter(step=2)["sequence", "gap"].rows()) == {"1": 3, "3": 9}
    assert explained.steps["reached", "median_gap"].rows() == [(3, None), (2, 6)]
    assert explained.orders["pattern", "support", "only"].rows() == [
        ("a -> b", 2, 2),
        ("b -> a", 1, 1),
    ]
    assert seqmine.explain(pl.DataFrame(events), "a -> b", max_gap=3).support == 1


def test_it_agrees_with_the_utility_miner():
    columns = ["support", "utility", "min_period", "avg_period", "max_period", "lability"]
    checked = 0
    for rng, _ in zip(seeded(), range(60), strict=False):
        data = store_of(*random_log(rng, events=6, negative=True))
        options = some(rng, 0.3, min_gap=[1], max_gap=[2, 5], max_span=[4]) | {"max_period": 2}
        found = seqmine.utility(data, min_support=1, max_lability=99, **options)
        for row in rng.sample(found.to_dicts(), min(len(found), 3)):
            explained = seqmine.explain(data, row["pattern"], **options)
            assert explained.summary[columns].row(0) == pytest.approx([row[c] for c in columns])
            assert explained.events["utility"].sum() == row["utility"]
            assert explained.pattern in repr(explained)
            checked += 1
    assert checked > 100


def test_dates_groups_and_calendar_periods():
    days = [1, 3, 2, 8, 11]
    table = pl.DataFrame(
        {
            "sequence": ["x", "x", "y", "y", "z"],
            "item": list("ababa"),
            "time": [datetime.datetime(2024, 1, day) for day in days],
            "won": ["yes", "yes", "no", "no", "no"],
            "city": ["Oslo", None, None, None, "Oslo"],
        }
    )
    data = seqmine.read(table, label="won", attributes="city")
    explained = seqmine.explain(data, "a -> b", max_period="7d")
    assert explained.sequences["sequence", "span", "won", "city"].rows() == [
        ("x", 2, "yes", "Oslo"),
        ("y", 6, "no", None),
    ]
    assert explained.groups.filter(column="won")["value", "share", "lift"].rows() == [
        ("no", 0.5, 0.75),
        ("yes", 1, 1.5),
    ]
    assert explained.periods["between", "period"].rows() == [
        *(("starts", 0), ("starts", 1)),
        *(("ends", 5), ("ends", 3)),
    ]
    assert explained.summary["min_period", "avg_period", "max_period"].row(0) == (5, 4, 5)
    assert "median time from first to last is 4d" in repr(explained)
    assert json.loads(explained.to_json())["events"][0]["time"] == "2024-01-01T00:00:00"


def test_a_pattern_that_never_occurs(tmp_path):
    explained = seqmine.explain([["a", "b"], ["a"]], "b -> a")
    assert (explained.support, explained.reverse_support, explained.utility) == (0, 1, 0)
    assert "Occurs in 0 of 2 sequences" in repr(explained)
    for suffix in ("json", "csv", "xlsx", "html", "parquet"):
        explained.write(tmp_path / f"why.{suffix}")
    assert pl.read_csv(tmp_path / "why.csv").columns == explained.events.columns


def test_an_unknown_item_gets_a_hint():
    with refused("Did you mean 'Checkout'"):
        seqmine.explain([["Search", "Checkout"]], "Search -> chekout")


def test_names_stay_text():
    for name in AWKWARD_NAMES:
        explained = seqmine.explain([[name, "end"]], [[name], ["end"]])
        assert explained.support == 1
        assert "\x1b" not in repr(explained)
        assert "<img" not in explained._repr_html_()


def test_the_command_prints_and_exports(tmp_path):
    shutil.copy(EXAMPLES / "labelled.csv", tmp_path)
    command = "seqmine explain labelled.csv 'a -> b' --label label"
    explained = seqmine.explain(seqmine.read("labelled.csv", label="label"), "a -> b")
    status, output, _ = run_line(command)
    assert (status, output.rstrip()) == (0, repr(explained))
    assert json.loads(run_line(f"{command} --format json")[1]) == explained.to_dict()
    assert run_line(f"{command} --table orders --format csv")[1] == explained.orders.write_csv()
    assert run_line(f"{command} -o why.xlsx")[0] == run_line(f"{command} -o why.parquet")[0] == 0
    assert openpyxl.load_workbook("why.xlsx").sheetnames == list(EXPLAIN_TABLES)
    assert pl.read_parquet("why.parquet").equals(explained.events)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'a ->'", "expected an item's name"),
        ("a -o labelled.csv", "it is an input"),
        ("a -o why.spmf", "must end in"),
        ("a -o why.csv --format csv", "not both"),
        ("a --table who", "must be one of"),
        ("a --max-gap 3d", "no dates"),
    ],
)
def test_the_command_refuses_bad_usage(tmp_path, arguments, message):
    shutil.copy(EXAMPLES / "labelled.csv", tmp_path)
    status, output, errors = run_line(f"seqmine explain labelled.csv {arguments}")
    assert (status, output) == (2, "")
    assert message in errors


def test_a_rule_or_a_row_is_explained_as_it_is_shown():
    data = seqmine.read([["a", "x=>y", "c"]] * 2 + [["c"]])
    found = seqmine.rules(data, min_support=2, min_length=3)
    text = 'a -> "x=>y" => c'
    assert text in repr(found)
    assert seqmine.explain(data, text).support == seqmine.explain(data, found[0]).support == 2
    with refused(r"found\[0\]"):
        seqmine.explain(data, found)


def test_a_groups_lift_leaves_out_those_whose_value_is_missing():
    log = {"sequence": range(6), "item": [*"ababbb"], "age": [1, 1, 2, 2, None, None]}
    groups = seqmine.explain(seqmine.read(pl.DataFrame(log), attributes="age"), "a").groups
    assert dict(groups["value", "lift"].rows()) == {"1": 1, "2": 1, None: 0}
