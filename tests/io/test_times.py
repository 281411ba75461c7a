"""Times that could be misread: split over two columns, in zones, or passing for numbers."""

import datetime

import numpy as np
import polars as pl
import pytest

import seqmine
from seqmine.core.messages import with_flags
from tests.command import run
from tests.io.plain import read_text, steps
from tests.io.test_values import dates, table
from tests.messages import refused

SPLIT = "Customer,Date,Time,Product\n1,2024-01-01,17:00,a\n1,2024-01-02,09:00,b\n"
NAMED = {"sequence": "Customer", "item": "Product"}
RETURNED = (
    "sequence,time,item,quantity\nA,2024-01-01,x,1\nB,2024-01-05,y,1\nB,2024-01-06,y,-1\n"
    "B,2024-03-01,x,1\nC,2024-01-10,x,1\nD,2024-01-12,y,1\nD,2024-01-13,y,-1\n"
)
DAY = 86_400_000_000


@pytest.mark.parametrize(
    ("date", "clock"),
    [
        ("2024-01-13", "17:00"),
        ("13 Jan 2024", "5:00 PM"),
        (20240113, "17:00:00"),
        (datetime.date(2024, 1, 13), datetime.time(17)),
        (datetime.datetime(2024, 1, 13), datetime.datetime(1899, 12, 31, 17)),
    ],
)
def test_a_date_and_a_time_of_day_are_joined(date, clock):
    frame = pl.DataFrame({"sequence": [1], "item": "a", "Day": [date], "Time": [clock]})
    for time in (["Day", "Time"], ["Time", "Day"]):
        times = seqmine.read(frame, time=time).times
        assert times.astype("M8[us]").tolist() == [datetime.datetime(2024, 1, 13, 17)]
    for time in (None, "Time"):
        with refused("Try: --time Day --time Time"):
            seqmine.read(frame, time=time)


@pytest.mark.parametrize(
    "flags", [[], ["--sequence", "Customer", "--item", "Product", "--time", "Time"]]
)
def test_the_corrected_command_names_both_columns(tmp_path, flags):
    (tmp_path / "split.csv").write_text(SPLIT)
    message = run("frequent", tmp_path / "split.csv", *flags).err
    assert message.endswith("--sequence Customer --item Product --time Date --time Time\n")


@pytest.mark.parametrize("clock", ["Time", "Hour"])
def test_info_guesses_both_columns(tmp_path, clock):
    (tmp_path / "split.csv").write_text(SPLIT.replace("Time", clock))
    described = seqmine.info(tmp_path / "split.csv")
    assert steps(described.data) == ["a b"]
    assert f"--time Date --time {clock}" in described.commands["command"][0]


@pytest.mark.parametrize(
    ("values", "options", "hours"),
    [
        (["2024-07-01 10:00-07:00", "2024-01-01 10:00-08:00"], {}, -8),
        (["2024-01-01 10:00Z"], {"time_zone": "Asia/Tokyo"}, 9),
        (["2024-01-01 10:00-08:00"], {"time_unit": "day"}, 0),
        (["2024-01-01 10:00-08:00", "2024-01-01 10:00+01:00"], {}, 0),
    ],
)
def test_the_clock_knows_when_the_local_date_turns(tmp_path, values, options, hours):
    assert table(tmp_path, "time", values, **options).clock.utc_offset == hours * DAY // 24


def test_times_of_day_alone_need_a_format_or_a_date_in_the_id(tmp_path):
    data = read_text(tmp_path, SPLIT, **NAMED, date_format="%H:%M")
    assert steps(data) == ["b a"]
    assert len(read_text(tmp_path, SPLIT, sequence=["Customer", "Date"], item="Product")) == 2


@pytest.mark.parametrize(
    ("text", "date_format", "options", "expected"),
    [
        ("2024-01-13 00:30+0100", "%Y-%m-%d %H:%M%z", {"time_unit": "day"}, "00:00:00"),
        ("[13/01/2024 10:00 +01:00]", "[%d/%m/%Y %H:%M %z]", {}, "09:00:00"),
        ("2024-01-13T10:00:00Z", "%Y-%m-%dT%H:%M:%S%z", {}, "10:00:00"),
        ("2024-01-13 10:00:00.100", "%Y-%m-%d %H:%M:%S.%f", {}, "10:00:00.100000"),
        ("2024-01-13 10:00 EST", "%Y-%m-%d %H:%M %Z", {}, "15:00:00"),
        ("2024-01-13T10:00Z", "%Y-%m-%dT%H:%MZ", {"time_zone": "Asia/Tokyo"}, "10:00:00"),
        ("2024-01-13 10:00 UTC", "%Y-%m-%d %H:%M UTC", {"time_zone": "Asia/Tokyo"}, "10:00:00"),
        ("2024011310", "%Y%m%d%H", {}, "10:00:00"),
        ("1/13/2024 9 PM", "%m/%d/%Y %I %p", {}, "21:00:00"),
        ("1132024", "%m%d%Y", {}, "00:00:00"),
        ("2024-01-13 10:00 IST", None, {"time_zone": "Asia/Kolkata"}, "04:30:00"),
        ("2024-01-13 10:00 CST", None, {"time_zone": "America/Chicago"}, "16:00:00"),
        ("2024-01-13 10:00-05:00", None, {}, "15:00:00"),
        ("13.01.24", None, {}, "00:00:00"),
        ("20240113", None, {}, "00:00:00"),
        ("20240113100500", None, {}, "10:05:00"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_nothing_in_a_time_is_lost(tmp_path, text, date_format, options, expected):
    assert dates(tmp_path, [text], date_format=date_format, **options) == [f"2024-01-13 {expected}"]


@pytest.mark.parametrize(
    ("values", "date_format"),
    [
        (["Jan 2024", "Dec 2023"], None),
        (["January 2024", "December 2023"], None),
        (["Jan-24", "Dec-23"], None),
        (["01/2024", "12/2023"], None),
        (["01.2024", "12.2023"], "%m.%Y"),
        (["202401", "202312"], "%Y%m"),
    ],
)
def test_months(tmp_path, values, date_format):
    expected = ["2023-12-01 00:00:00", "2024-01-01 00:00:00"]
    assert dates(tmp_path, values, date_format=date_format) == expected


@pytest.mark.parametrize(
    ("values", "date_format", "message"),
    [
        (["01.2024", "12.2023"], None, "--date-format %m.%Y, or else --date-format number"),
        (["13012024", "01022024"], None, "--date-format %d%m%Y, or"),
        (["202312", "202401"], None, "--date-format %Y%m, or"),
        (["2024.1", "2024.10"], None, "--date-format %Y.%m, or"),
        (["1.70514E+12"], None, "rounded by a spreadsheet"),
        (["24.01.13", "24.01.14"], None, "is ambiguous"),
        (["Jan-13", "Jan-14"], None, "--date-format"),
        (["10:00-11:00", "11:00-12:00"], None, "time slot"),
        (["2024-01-13 10:00-11:00", "2024-01-13 11:00-13:00"], None, "time slot"),
        (["2024-07-13 10:00 BST"], None, "is in BST.*--time-zone"),
        (["2024-07-13 10:00 BST"], "%Y-%m-%d %H:%M %Z", "is in BST.*--time-zone"),
        (["2024/01/13"], "YYYY/MM/DD", "takes % codes"),
        (["2024-01-13 10:00:00,1"], "%Y-%m-%d %H:%M:%S,%f", "%3f"),
    ],
)
def test_a_doubtful_time_is_refused(tmp_path, values, date_format, message):
    with refused(message):
        table(tmp_path, "time", values, date_format=date_format)


@pytest.mark.parametrize(
    "values",
    [[1, 2], [2023, 2024], [2023.5, 2024.1], [1705140000], [1705140000123], [20240101, 20240199]],
)
def test_plain_numbers_stay_numbers(tmp_path, values):
    data = table(tmp_path, "time", values)
    assert (data.times / data.clock.ticks_per_unit).tolist() == values
    with refused("--date-format"):
        data.clock.ticks("7d", "--max-gap")


def test_numbers_that_look_like_dates_can_be_kept(tmp_path):
    data = table(tmp_path, "time", [20240131, 20240201], date_format="number")
    assert data.times.tolist() == [20240131, 20240201]
    note = seqmine.convert(data, tmp_path / "out.csv").describe()[-1]
    assert with_flags(note).endswith("format number")


@pytest.mark.parametrize("suffix", [None, "csv", "parquet", "xlsx", "jsonl", "spmf"])
def test_a_sequence_keeps_its_first_time_after_netting(tmp_path, suffix):
    data = read_text(tmp_path, RETURNED)
    if suffix:
        seqmine.convert(data, tmp_path / f"out.{suffix}")
        data = seqmine.read(tmp_path / f"out.{suffix}")
    assert (np.diff(data.first_times()) / DAY).tolist() == [4, 5, 2]
    assert (np.diff(data[:3].first_times()) / DAY).tolist() == [4, 5]


def test_calendar_periods_start_from_the_earliest_event(tmp_path):
    found = seqmine.utility(read_text(tmp_path, RETURNED), min_utility=1, max_period="60d")
    assert found["max_period"].to_list() == [51]
    # Visit 1 opens the sequence, but its first purchase is returned, so visit 2 holds the earliest.
    text = "sequence,time,visit,item,quantity\nA,2024-01-01,1,x,1\nA,2024-01-02,2,y,1\n"
    nested = read_text(tmp_path, text + "A,2024-01-03,1,z,1\nA,2024-01-04,2,x,-1\n", levels="visit")
    assert nested.first_times().astype("M8[us]").tolist() == [datetime.datetime(2024, 1, 1)]
    assert nested.earliest_times().astype("M8[us]").tolist() == [datetime.datetime(2024, 1, 2)]
