"""Tables that would give a wrong answer in silence: read rightly, or refused."""

import numpy as np
import polars as pl
import pytest

import seqmine
from seqmine.core.sorting import stable_order
from tests.io.plain import contents, read_text, steps
from tests.messages import refused

AUTUMN = ["01:50", "02:20", "02:50", "02:10", "02:30", "03:10"]


def named(items):
    return pl.DataFrame({"sequence": 1, "item": items})


@pytest.mark.parametrize(
    ("items", "advice"),
    [
        (["milk,rye", "milk,tea,bun", "jam"], "--split ,"),
        (["1,2,3", "4,5"], "--split ,"),
        (["beer,chips", "beer,nuts", "bread,jam", "bread,milk", "tea"], "--split ,"),
        (["1;7", "2;7", "2;8", "3;9"], "--split ';'"),
        (["1 2 3", "2 3", "3 1"], "--split ' '"),
        (["milk, rye", "rye, tea", "tea"], "--split ,"),
        (["['a', 'b']", "['c']"], "--split ,"),
        (["1;2", "2;3", "3"], "--split ';'"),
        (["a|b", "b|c", "c"], r"--split '\|'"),
        (["12 7", "7 9", "12", "7", "9"], "--split ' '"),
        (["ad > mail", "mail > ad"], "--path item in place of --item, with --split '>'"),
    ],
)
def test_cells_that_hold_several_items_are_refused(items, advice):
    with refused(advice):
        seqmine.read(named(items))
    assert len(seqmine.read(named(items), split="").item_names) == len(items)


@pytest.mark.parametrize(
    "items",
    [
        ["Mug, red", "Mug, blue", "Plate, red", "Mug"],
        ["Home > Pots", "Home > Pots > Tea", "Home", "Garden > Pots"],
        ["RED MUG", "MUG RACK", "MUG"],
        ["Cola 1,5L", "Cola 0,5L", "Water 1,5L"],
        ["Cola 1,5L", "Cola 0,5L", "Water 1,5L", "Water 0,5L", "Beer 0,33L"],
        ["Cart | Shop", "Home | Shop", "Shop"],
        ["Juice, Apple", "Juice, Lime", "Apple", "Lime"],
        ["GLUCOSE,SERUM", "GLUCOSE,URINE", "PROTEIN,URINE"],
        ["New York, New York", "Washington, DC", "Seattle, Washington", "Austin, TX"],
        ["Chocolate", "Milk", "Chocolate Milk", "Milk Chocolate"],
        ["Salt + Pepper", "Salt", "Pepper"],
        ["(0, 10]", "(10, 20]", "(20, inf]"],
    ],
)
def test_names_with_punctuation_stay_whole(items):
    assert set(seqmine.read(named(items)).item_names) == set(items)


def test_cells_that_may_be_baskets_are_never_kept_whole_in_silence():
    pairs = named(["beer, chips", "beer, nuts", "bread, jam", "bread, milk"])
    assert "If they are baskets, add split=','." in seqmine.read(pairs).describe()[-1]
    assert "baskets" not in "".join(seqmine.read(pairs, split="").describe())
    assert "baskets" not in "".join(seqmine.read(named(["Mug, red", "Pot", "Tea"])).describe())


@pytest.mark.parametrize("day", ["2024-01-{}", "{}/01/2024", "202401{}"])
@pytest.mark.parametrize(
    ("name", "late", "early"),
    [
        *(("time", *pair) for pair in [(1700, 900), ("170000", "090000"), (17.0, 9.0)]),
        ("hour", 17, 9),
    ],
)
def test_numbers_that_are_times_of_day_need_their_date(day, name, late, early):
    table = named(["a", "b"]).with_columns(
        pl.Series("Date", [day.format(13), day.format(14)]), pl.Series(name, [late, early])
    )
    with refused(f"Try: --time Date --time {name}"):
        seqmine.read(table, time=name)
    times = seqmine.read(table, time=[name, "Date"]).times.astype("M8[us]").astype("M8[m]")
    assert list(map(str, times)) == ["2024-01-13T17:00", "2024-01-14T09:00"]
    assert steps(seqmine.read(table, time=name, date_format="number")) == ["b a"]


@pytest.mark.parametrize("days", [["2024-01-13", "2024-01-14"], [9, 10]])
@pytest.mark.parametrize("times", [[17, 9], [0.75, 0.375], [61299, 32475]])
def test_times_that_start_again_each_day_need_their_day(days, times):
    table = named(["a", "b"]).with_columns(day=pl.Series(days), time=pl.Series(times))
    with refused("starts again with each 'day'.*--time day --then-by time"):
        seqmine.read(table)
    assert steps(seqmine.read(table, time="day", then_by="time")) == ["a b"]


def test_plain_numbers_beside_a_date_stay_numbers():
    table = named(["a", "b"]).with_columns(date=pl.Series(["2024-01-14", "2024-01-13"]))
    assert steps(seqmine.read(table.with_columns(time=pl.Series([2, 1])))) == ["b a"]
    same = table.with_columns(time=pl.Series([200, 100]), date=pl.lit("2024-01-13"))
    assert steps(seqmine.read(same)) == ["b a"]


@pytest.mark.parametrize(
    ("times", "spelling"),
    [
        (["310124", "010224"], "%d%m%y"),
        ([310124, 10224], "%d%m%y"),
        ([123123, 10224], "%m%d%y"),
        (["13.01", "02.02"], "%d.%m"),
        ([13.09, 2.1], "%d.%m"),
    ],
)
def test_short_dates_do_not_pass_for_numbers(times, spelling):
    table = named(["a", "b"]).with_columns(time=pl.Series(times))
    with refused(f"could be a date or a number.*--date-format {spelling}"):
        seqmine.read(table)
    assert steps(seqmine.read(table, date_format=spelling)) == ["a b"]


@pytest.mark.parametrize("first", [10248, 120150])
def test_order_numbers_are_no_short_dates(first):
    times = list(range(first, first + 200))
    assert seqmine.read(named(["a"] * 200).with_columns(time=pl.Series(times))).times[0] == first


@pytest.mark.parametrize(
    ("name", "serials", "is_dated"),
    [
        ("Order Date", [45304, 45305], True),
        ("time", ["45304", "45305.385416667"], True),
        ("time", [45304, 45305.25], False),
        ("time", [45304.123456, 45305.654321], False),
        ("date", [1, 45305], False),
    ],
)
def test_a_spreadsheets_day_numbers_are_dates_where_that_shows(name, serials, is_dated):
    table = named(["a", "b"]).with_columns(pl.Series(name, serials, strict=False))
    data = seqmine.read(table, time=name)
    assert (str(data.times.astype("M8[us]")[0]).startswith("2024-01-13T00")) == is_dated
    assert seqmine.read(table, time=name, date_format="number").clock.kind == "number"


def test_dates_with_no_year_may_not_cross_one():
    table = named(["a", "b"]).with_columns(time=pl.Series(["Dec 31 23:59", "Jan 1 00:01"]))
    with refused("may cross a New Year"):
        seqmine.read(table, date_format="%b %d %H:%M")
    with refused("may cross a New Year"):
        seqmine.read(table)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("grouped", [False, True])
def test_the_repeated_hour_follows_the_files_order(direction, grouped):
    rows = [(who, f"2024-10-27 {time}", n) for n, time in enumerate(AUTUMN) for who in (1, 2)]
    rows = (sorted(rows, key=lambda row: row[0]) if grouped else rows)[::direction]
    table = pl.DataFrame(rows, ["sequence", "time", "item"], orient="row")
    data = seqmine.read(table, time_zone="Europe/Paris")
    assert steps(data) == ["0 1 2 3 4 5"] * 2
    assert (np.diff(data.times[:6]) // 60_000_000).tolist() == [30, 30, 20, 20, 40]
    if direction == 1:
        with refused("comes twice.*--time-zone"):
            seqmine.read(table)


def test_tied_rows_of_a_newest_first_file_are_read_upwards(tmp_path):
    text = "sequence,time,item\n1,9,d\n2,7,y\n2,7,x\n1,5,c\n1,5,b\n1,2,a\n"
    assert steps(read_text(tmp_path, text, ties="file-order")) == ["a b c d", "x y"]


def test_rounding_never_lets_the_file_overrule_the_times(tmp_path):
    text = "sequence,time,item\n1,2024-01-01 10:00,b\n1,2024-01-01 09:00,a\n"
    assert steps(read_text(tmp_path, text, ties="file-order", time_unit="day")) == ["a b"]


@pytest.mark.parametrize(
    ("row", "is_total"),
    [
        *((row, True) for row in ("Total,All,9", "Summe,2 items,3.5", "All,All,1")),
        *((row, False) for row in ("Total,oil,7\n2,a,1", "1,Total,2", "2,Total Care gel,3.5")),
        ("Total,x,4", False),
    ],
)
def test_a_total_is_known_by_its_other_cells(tmp_path, row, is_total):
    data = read_text(tmp_path, f"sequence,item,utility\n1,a,1\n1,b,2.5\n{row}\n")
    assert data.summary.left_out == ({"total": 1} if is_total else {})


@pytest.mark.parametrize(
    ("row", "condition"),
    [
        ("Summe,2 Artikel,3.5", "sequence!=Summe"),
        ("Grand total:,-x,3.50", "sequence!=Grand total:"),
        ("1,Subtotal,3.5", "item!=Subtotal"),
        ("1 Total,b,3.5", "sequence!=1 Total"),
    ],
)
def test_possible_total_is_rejected_if_its_amount_adds_up(tmp_path, row, condition):
    text = f"sequence,item,utility\n1,a,1\n1,b,2.5\n{row}\n"
    with refused(f"row 4.*may be a total.*--where '{condition}'"):
        read_text(tmp_path, text)
    assert steps(read_text(tmp_path, text, where=condition)) == ["a b"]
    assert read_text(tmp_path, text, missing="").event_count == 3


@pytest.mark.parametrize(
    "rows",
    [
        "Ann,a,1\nTotal Fitness,b,1\nBob,c,1\nSum Ying,d,1",
        "Ann,a,1\nBob,a,1\nTotal Fitness,b,2\nTotal Fitness,c,1",
        "Ann,a,1\nAnn,Total,1\nBob,Total,1\nEve,a,3\nEve,Total,1",
    ],
)
def test_a_sum_by_chance_makes_no_total(tmp_path, rows):
    assert not read_text(tmp_path, f"sequence,item,quantity\n{rows}\n").summary.left_out


def test_an_interrupted_group_starts_again(tmp_path):
    text = "sequence,time,item,dept\n1,1,milk,D\n1,2,beef,M\n1,3,brie,D\n1,4,feta,D\n"
    data = read_text(tmp_path, text, levels="dept")
    assert (steps(data), data.scopes.tolist()) == (["milk beef brie feta"], [2, 2, 2, 1])
    assert data.describe()[1].startswith("Started 1 new group where")


def test_times_that_start_again_in_each_group_are_refused():
    rows = [(who, visit, n, f"{visit}{n}") for who in (1, 2) for visit in (1, 2) for n in (1, 2)]
    table = pl.DataFrame(rows, ["sequence", "visit", "time", "item"], orient="row")
    with refused("--time visit with --then-by time"):
        seqmine.read(table, levels="visit")
    data = seqmine.read(table, levels="visit", time="visit", then_by="time")
    assert [event[::2] for event in contents(data)[0][1]] == [
        (2, "11"),
        (1, "12"),
        (2, "21"),
        (1, "22"),
    ]


@pytest.mark.parametrize("spread", [2, 2**40, 2**63 - 1])
def test_rows_are_sorted_stably_by_keys_of_any_width(spread):
    rng = np.random.default_rng(0)
    keys = [rng.choice(rng.integers(-spread, spread, size), 70_000) for size in (3, 500, 2)]
    assert (stable_order(keys) == np.lexsort(keys[::-1])).all()
