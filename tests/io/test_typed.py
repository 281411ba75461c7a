"""Missing values, ids, and the types that dataframes and Parquet files bring."""

import datetime
import uuid

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import seqmine
from tests.io.plain import read_text, steps, utilities
from tests.io.test_arrivals import read_arrivals
from tests.messages import refused

IDS = [uuid.UUID(int=1), uuid.UUID(int=2**127)]
MONTHS = pd.period_range("2024-01", periods=2, freq="M")


def times(source, **options):
    return [
        str(time) for time in seqmine.read(source, **options).times.astype("M8[us]").astype("M8[m]")
    ]


def events(**columns):
    return pd.DataFrame({"sequence": 1, "item": ["a", "b"], **columns})


@pytest.mark.parametrize("marker", ["N/A", "NULL", "\\N", "nan"])
@pytest.mark.parametrize("column", range(5))
def test_a_marker_is_refused_until_it_is_explained(tmp_path, marker, column):
    row = ["u2", "2024-01-02", "v1", "NO", "3"]
    row[column] = marker
    text = f"sequence,time,visit,y,utility,item\nu1,2024-01-01,v1,OK,2,a\n{','.join(row)},b\n"
    options = {"levels": "visit", "label": "y"}
    with refused(r"row 3, .* add --missing '?\\?[Nn]"):
        read_text(tmp_path, text, **options)
    data = read_text(tmp_path, text, missing=marker, **options)
    assert utilities(data) == [[2], [2], [2], [2, 3], [2, 0]][column]
    assert marker not in (*data.label.values, *data.sequence_ids())


def test_na_can_be_a_name(tmp_path):
    assert steps(read_text(tmp_path, "sequence,item\nMZ,NA\nNA,NULL\n")) == ["NA", "NULL"]
    assert len(read_text(tmp_path, "sequence,item\n1,a\nNULL,b\n", missing="")) == 2
    assert len(read_text(tmp_path, "sequence,item\nEMEA,a\nNA,b\nB,a\n")) == 3
    regions = read_text(tmp_path, "sequence,item,y\n1,a,EU\n2,b,NA\n", label="y")
    assert regions.label.values == ("EU", "NA")


@pytest.mark.parametrize("count", [1, 10])
def test_na_among_numbered_ids_or_other_labels_is_refused(tmp_path, count):
    rows = "".join(f"{number},a,yes\n" for number in range(count))
    for last in ("NA,a,no", "10,a,NA"):
        with refused("--missing NA"):
            read_text(tmp_path, f"sequence,item,y\n{rows}{last}\n", label="y")


def test_missing_applies_to_numbers_and_to_streams(tmp_path):
    frame = pl.DataFrame({"sequence": [1, -1, 1, 2, -1], "item": list("abcde")})
    assert steps(seqmine.read(frame, missing=-1)) == ["a c", "d"]
    frame.write_csv(tmp_path / "log.csv")
    batches = read_arrivals(tmp_path / "log.csv", {"missing": "-1"})
    assert [one for batch in batches for one in steps(batch)] == ["a c", "d"]


def test_a_row_that_is_left_out_does_not_change_the_ids(tmp_path):
    data = read_text(tmp_path, "sequence,time,item\n10,1,a\n10.0,2,b\n9,1,c\nTotal,,\n")
    assert (data.sequence_ids().to_list(), steps(data)) == (["9", "10"], ["c", "a b"])


@pytest.mark.parametrize(
    ("role", "code"), [("sequence", "1.23457E+15"), ("item", "1,23457E+12"), ("sequence", 1.2e18)]
)
def test_a_rounded_code_is_refused(role, code):
    frame = pl.DataFrame({"sequence": [1], "item": ["a"]} | {role: [code]})
    with refused("was rounded"):
        seqmine.read(frame)
    assert len(seqmine.read(frame, missing="")) == 1


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([datetime.date(2024, 1, 1), datetime.datetime(2024, 1, 1, 9)], ["00:00", "09:00"]),
        (
            [pd.Timestamp("2024-01-01 01:00-05:00"), pd.Timestamp("2024-01-01 09:00+01:00")],
            ["06:00", "08:00"],
        ),
    ],
)
def test_each_date_object_keeps_its_own_time(values, expected):
    for source in (events(time=values), {"sequence": [1, 1], "item": ["a", "b"], "time": values}):
        assert times(source) == [f"2024-01-01T{time}" for time in expected]


def test_naive_dates_beside_aware_ones_need_a_zone():
    frame = events(time=[datetime.datetime(2024, 1, 1, 9), pd.Timestamp("2024-01-01 10:00Z")])
    with refused("--time-zone"):
        seqmine.read(frame)


@pytest.mark.parametrize("form", ["pandas", "categorical", "arrow", "parquet"])
@pytest.mark.parametrize(
    ("values", "options"),
    [
        (MONTHS, {}),
        (
            pd.to_datetime(["2024-01-01 01:00+05:30", "2024-02-01 23:00+05:30"]),
            {"time_unit": "day"},
        ),
    ],
)
def test_periods_and_fixed_offsets(tmp_path, form, values, options):
    source = events(time=pd.Categorical(values) if form == "categorical" else values)
    if form == "parquet":
        source.to_parquet(source := tmp_path / "log.parquet")
    source = pa.table(source) if form == "arrow" else source
    assert times(source, **options) == ["2024-01-01T00:00", "2024-02-01T00:00"]


def test_lengths_of_time_are_times():
    data = seqmine.read(events(time=pd.to_timedelta(["36h", "1h"])))
    assert (steps(data), data.times.tolist()) == (["b a"], [3600 * 10**6, 36 * 3600 * 10**6])


def test_a_complex_column_is_no_number():
    assert steps(seqmine.read(events(other=[1j, 2]))) == ["a b"]
    with refused("is not a number"):
        seqmine.read(events(utility=[1j, 2]))


def test_uuids_are_ids(tmp_path):
    events(sequence=IDS).to_parquet(tmp_path / "log.parquet")
    polars = pl.DataFrame({"sequence": IDS, "item": "a"})
    for source in (events(sequence=IDS), polars, tmp_path / "log.parquet"):
        assert seqmine.read(source).sequence_ids().to_list() == list(map(str, IDS))


def test_a_mapping_of_columns_is_a_table():
    assert steps(seqmine.read({"Sequence": [1, 1, 2], "item": ["a", 7, "c"]})) == ["a 7", "c"]
    assert steps(seqmine.read({"u": [1, 1], "p": ["a", "b"]}, sequence="u", item="p")) == ["a b"]
    with refused("a column for each key"):
        seqmine.read({"sequence": [1, 1, 2], "item": ["a", "b"]})


def test_a_kept_return_is_negative_whatever_the_sign_of_its_price():
    assert utilities(seqmine.read(events(quantity=-1, price=[5, -5]), returns="keep")) == [-5, -5]


def test_merged_rows_are_counted(tmp_path):
    data = read_text(tmp_path, "sequence,time,item\n1,1,a\n1,1,a\n1,1,a\n1,2,a\n")
    assert data.describe()[1:] == ["Merged 2 rows with the same item in the same step."]
