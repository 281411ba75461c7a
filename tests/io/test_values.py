"""Spellings of dates and numbers."""

import datetime

import pytest

from tests.io.plain import read_text, utilities
from tests.messages import refused


def table(folder, column, values, separator=",", **options):
    rows = [("sequence", "item", column), *((1, n, f'"{v}"') for n, v in enumerate(values))]
    return read_text(folder, "\n".join(separator.join(map(str, row)) for row in rows), **options)


def dates(folder, values, **options):
    return [
        str(time)
        for time in table(folder, "time", values, **options).times.astype("M8[us]").tolist()
    ]


@pytest.mark.parametrize(
    "text",
    [
        *("2024-02-13 21:05:00", "2024-02-13T21:05", "2024/02/13 21:05:00.000", "13/02/2024 21:05"),
        *("2/13/2024 9:05 PM", "2/13/24 9:05 p.m.", "13.02.2024, 21:05", "13-Feb-24 21:05"),
        *("February 13th, 2024 at 9:05 PM", "Tue, 13 Feb 2024 21:05:00 GMT", "13FEB2024:21:05:00"),
        *("13/Feb/2024:22:05:00 +0100", "2024-02-13T21:05:00Z", "2024-02-14 02:35:00+05:30"),
        *("2024-02-13 16:05 EST", "20240213T210500Z", "Tue Feb 13 21:05:00 UTC 2024"),
        "2024年2月13日 21:05",
    ],
)
def test_a_date(tmp_path, text):
    assert dates(tmp_path, [text]) == ["2024-02-13 21:05:00"]


@pytest.mark.parametrize(
    ("values", "options", "first"),
    [
        (["01/02/2024", "13/02/2024"], {}, "2024-02-01"),
        (["01/02/2024", "02/13/2024"], {}, "2024-01-02"),
        (["01.02.2024", "03.02.2024"], {}, "2024-02-01"),
        (["1/2/24", "13/2/24"], {}, "2024-02-01"),
        ([f"{day:02}/02/24" for day in range(1, 29)], {}, "2024-02-01"),
        (["01/02/2024 00:00"], {"date_format": "%d/%m/%Y"}, "2024-02-01"),
        (["24/02/01"], {"date_format": "%y/%m/%d"}, "2024-02-01"),
        (["20240201"], {"date_format": "%Y%m%d"}, "2024-02-01"),
        (["1706745600000"], {"date_format": "epoch-ms"}, "2024-02-01"),
        (["45323"], {"date_format": "excel"}, "2024-02-01"),
        (["2024-02-01 01:00"], {"time_zone": "Europe/Paris"}, "2024-02-01"),
        (["2024-01-31T23:30:00.5Z"], {"time_unit": "day", "time_zone": "Asia/Tokyo"}, "2024-02-01"),
        (["2024-02-01 00:30+01:00"], {"time_unit": "day"}, "2024-02-01"),
        (["2024-01-31 23:30Z"], {"time_unit": "day", "time_zone": "Europe/Paris"}, "2024-02-01"),
        (["2024-02-01 10:00"], {"time_unit": "week"}, "2024-01-29"),
        (["2024-02-29 10:00"], {"time_unit": "quarter"}, "2024-01-01"),
    ],
)
def test_the_day(tmp_path, values, options, first):
    assert dates(tmp_path, values, **options)[0] == f"{first} 00:00:00"


def test_many_distinct_dates(tmp_path):
    start = datetime.datetime(2024, 2, 13)
    values = [str(start + datetime.timedelta(minutes=n)) for n in range(3000)]
    assert dates(tmp_path, values) == values
    with refused(r"row 3002, .*'never' is not a date"):
        dates(tmp_path, [*values, "never"])


def test_offsets_decide_the_order(tmp_path):
    data = table(tmp_path, "time", ["2024-10-27 02:10+01:00", "2024-10-27 02:40+02:00"])
    assert data.items.tolist() == [1, 0]
    assert datetime.timedelta(microseconds=int(data.times[1] - data.times[0])).seconds == 1800


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["01/02/2024", "03/02/2024"], {}, "--date-format '%d/%m/%Y' or --date-format '%m/%d/%Y'"),
        (["24/02/13", "24/02/14"], {}, "'%d/%m/%y' or --date-format '%y/%m/%d'"),
        (["13/02/2024", "14/02/2024", "02/15/2024"], {}, "row 4, .*'02/15/2024' is not a date"),
        (["2024-02-01", "2024-02-30"], {}, "row 3, column 'time': '2024-02-30' is not a date"),
        (["1", "2", "soon"], {}, "row 4, .*'soon' is not a number"),
        (["2024-02-01 10:00Z", "2024-02-01 11:00"], {}, "row 3, .*--time-zone"),
        (["2024-03-31 02:30"], {"time_zone": "Europe/Paris"}, "clocks skip it"),
        (["1/2/24"], {"date_format": "%d/%m/%Y"}, "does not match --date-format"),
        (["1706745600000"], {"date_format": "epoch-s"}, "is not a date in"),
        (["1706745600"], {"time_unit": "day"}, "--date-format epoch-s"),
    ],
)
def test_a_doubtful_time_is_refused(tmp_path, values, options, message):
    with refused(message):
        table(tmp_path, "time", values, **options)


def test_numeric_times_are_exact(tmp_path):
    data = table(tmp_path, "time", ["1700000000000.5", "-3", "0.1"])
    assert (data.times.tolist(), data.clock.ticks_per_unit) == ([-30, 1, 17000000000005], 10)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1.234"], [1.234]),
        (["1\u00a0234,5 €", "12,- €"], [1234.5, 12]),
        (["CHF 1'234.50", "12.-"], [1234.5, 12]),
        (["1,23,456.5"], [123456.5]),
        (["$12", "($3)", "-$4", "5-", "\u22126", "+7"], [12, -3, -4, -5, -6, 7]),
        (["1e3", "2.5E-1", ".5"], [1000, 0.25, 0.5]),
        (["0.30000000000000004", "0.0000005", "-0.0000004"], [0.3, 5e-7, -4e-7]),
    ],
)
def test_numbers(tmp_path, values, expected):
    assert utilities(table(tmp_path, "utility", values)) == expected


@pytest.mark.parametrize(("text", "separator"), [("1,234", ","), ("1,234", ";"), ("1.234", ";")])
def test_a_doubtful_decimal_mark_is_asked_for(tmp_path, text, separator):
    with refused("--decimal point or --decimal comma"):
        table(tmp_path, "utility", [text], separator)
    readings = (
        table(tmp_path, "utility", [text], separator, decimal=d) for d in ("point", "comma")
    )
    assert [utilities(data)[0] for data in readings] == [1234, 1.234][:: 1 if "," in text else -1]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        *((text, "is not a number") for text in ("NaN", "inf", "n/a", "12%", "-", "1-2", "1,2,3")),
        ("2,5", "with a decimal point"),
        ("€2", "Use one currency"),
        ("1e30", "too large"),
    ],
)
def test_an_unreadable_number_is_pointed_at(tmp_path, value, message):
    with refused(rf"events.csv, row 4, column 'utility': '{value}' .*{message}"):
        table(tmp_path, "utility", ["$1.5", "$2.5", value])


def test_whole_amounts_need_one_currency_too(tmp_path):
    with refused("one currency"):
        table(tmp_path, "utility", ["$1", "€2"])
