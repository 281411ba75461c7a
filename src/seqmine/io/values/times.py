"""A time column as numbers, or as dates: typed, spelled out, or passing for numbers."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.clock import Clock
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import joined, option
from seqmine.core.options.reading import ReadOptions
from seqmine.core.sorting import dense_ranks, picked
from seqmine.core.store import NO_TIME
from seqmine.io.table import SAMPLE_ROWS, Spellings
from seqmine.io.values.codes import as_text
from seqmine.io.values.column import Ambiguous, CodedColumn
from seqmine.io.values.dates import dates_of, parse_dates
from seqmine.io.values.exact import TIME_DECIMALS, Exact, largest, wide
from seqmine.io.values.numerals import is_numeral, read_numbers
from seqmine.io.values.zones import DAY, Times, as_stated, in_zone

# Numbers that stand for dates: microseconds in one unit, and the date that 0 stands for.
EPOCHS = {
    "epoch-s": (1_000_000, 0),
    "epoch-ms": (1000, 0),
    "epoch-us": (1, 0),
    "excel": (DAY, -25_569 * DAY),
}
_LAST_DATE = 2_932_897 * DAY  # the end of the year 9999
_SERIALS_1982_TO_2064 = (30_000, 60_000)
_PART_SHAPES = {
    "%Y": r"(19|20)\d\d",
    "%y": r"\d\d",
    "%m": "(0[1-9]|1[0-2])",
    "%d": r"(0[1-9]|[12]\d|3[01])",
    "%H": r"([01]\d|2[0-3])",
    "%M": r"[0-5]\d",
    "%S": r"[0-5]\d",
    ".": r"\.",
}
# Dates that pass for numbers. Plain numbers hardly ever have the first shapes, but might the rest.
_CERTAIN = ("%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S")
_POSSIBLE = (
    *("%d%m%Y", "%m%d%Y", "%Y%m", "%Y%m%d%H", "%m.%Y", "%Y.%m"),
    *("%d%m%y", "%m%d%y", "%y%m%d", "%d.%m"),
)
_DIGITS = {"%d%m%Y": 8, "%m%d%Y": 8, "%d%m%y": 6, "%m%d%y": 6, "%y%m%d": 6}
# Syslog's timestamps, such as Jun 14 23:59:50, by the format of their date.
_YEARLESS_FORMATS = {
    "%B %d": r"^[A-Za-z]{3,9} +\d\d? +\d\d?:[\d:.,]+( ?[AaPp][Mm])?$",
    "%d %B": r"^\d\d? +[A-Za-z]{3,9} +\d\d?:[\d:.,]+( ?[AaPp][Mm])?$",
}
# Dates with no year are parsed in the year 2000. This is its 29 February, in days since 1970.
_LEAP_DAY = 11_016
_MAX_YEARLESS_DAYS = 183


def read_times(
    column: CodedColumn,
    options: ReadOptions,
    owners: NDArray[np.int32],
    peers: Iterable[CodedColumn] = (),
) -> Times:
    """The times of a column with no blanks. `owners` has each row's sequence."""
    spelling, zone = options.get("date_format"), options.get("time_zone")
    if not len(column.codes):
        return Times(np.zeros(0, np.int64), np.zeros(0, np.int64), Clock("number"))
    if column.values.dtype.is_temporal():
        dates, nanoseconds = _typed_dates(column.values), _extract_nanoseconds(column.values)
    elif (spelling := spelling or _numeric_spelling(column)) not in (*EPOCHS, "number"):
        dates = _spelled_dates(column, spelling, options)
        nanoseconds = _extract_nanoseconds(column.values)
    else:
        numbers = read_numbers(column, TIME_DECIMALS, options.get("decimal"), peers)
        if spelling == "number":
            _refuse_date_options(column, options)
            return Times(numbers.values, numbers.values, Clock("number", 10**numbers.decimals))
        dates = _epoch_dates(column, numbers, str(spelling))
        nanoseconds = _extract_epoch_nanoseconds(numbers, str(spelling))
        rows = np.arange(len(dates), dtype=np.int32)
        column = replace(column, codes=rows, values=numbers.as_series())
    times = in_zone(column, dates, zone, owners) if zone else as_stated(column, dates, owners)
    if nanoseconds is None or not nanoseconds.any():
        return times
    return times._replace(nanoseconds=column.spread(nanoseconds))


def _extract_nanoseconds(values: pl.Series) -> NDArray[np.int16] | None:
    """The remainder of each typed or textual date below a microsecond, if it can have one."""
    if values.dtype == pl.Time or getattr(values.dtype, "time_unit", None) == "ns":
        return np.asarray(values.to_physical() % 1000, np.int16)
    if values.dtype != pl.String or not values.str.contains(r"[.,][0-9]{7}").any():
        return None
    digits = values.str.extract(r"[.,][0-9]{6}([0-9]{1,3})").str.pad_end(3, "0")
    return digits.cast(pl.Int16).fill_null(0).to_numpy()


def _extract_epoch_nanoseconds(numbers: Exact, date_format: str) -> NDArray[np.int16] | None:
    ticks_per_microsecond = 10**numbers.decimals // EPOCHS[date_format][0]
    if date_format == "excel" or ticks_per_microsecond <= 1:
        return None
    remainders = numbers.values % ticks_per_microsecond
    return np.asarray(remainders * 1000 // ticks_per_microsecond, np.int16)


def time_order(
    column: CodedColumn, kept: NDArray[np.bool_] | None, options: ReadOptions
) -> NDArray[np.int64]:
    """Numbers that order the `kept` rows of a second column of times. A blank comes first."""
    filled = ~column.is_blank() & (True if kept is None else kept)
    own = replace(column, table=replace(column.table, spellings=Spellings(numeric_dates=[])))
    order = np.full(len(filled), -NO_TIME)
    times = read_times(own.only(filled), options, np.zeros(filled.sum(), np.int32))
    exact, nanoseconds = times.exact, times.nanoseconds
    order[filled] = exact if nanoseconds is None else dense_ranks([exact, nanoseconds])
    return picked(order, kept)


def _refuse_date_options(column: CodedColumn, options: ReadOptions) -> None:
    for keyword in filter(options.get, ("time_unit", "time_zone")):
        raise SeqmineError(
            option(keyword),
            f" needs dates, but column {column.name!r} holds numbers. If they stand for dates,",
            " add " + option("date_format", "epoch-s"),
            ", epoch-ms, epoch-us, excel or a spelling such as %Y%m%d.",
        )


def _numeric_spelling(column: CodedColumn) -> str | None:
    """What the column's numbers stand for, or None if it holds no numbers."""
    spellings, sample = column.table.spellings, column.values.head(SAMPLE_ROWS)
    are_numbers = not column.is_text or bool(2 * is_numeral(sample).sum() >= len(sample))
    if not spellings.hold_numbers.setdefault(column.name, are_numbers):
        return None
    if spellings.numeric_dates is None:
        spellings.numeric_dates = date_spellings(column.values.alias(column.name))
    if not (formats := spellings.numeric_dates) or formats[0] not in _POSSIBLE:
        return next(iter(formats), "number")
    choices = joined([option("date_format", one) for one in formats], " or ")
    advice = "Add " + choices + ", or else " + option("date_format", "number") + "."
    raise column.error_at(0, "could be a date or a number. " + advice)


def date_spellings(numbers: pl.Series) -> list[str]:
    """The formats that make dates of nearly all these numbers."""
    found, first = [], as_text(numbers.head(10)).drop_nulls().to_list()
    for spelling in (*_CERTAIN, *_POSSIBLE):
        shape = re.sub(r"%.|\.", lambda part: _PART_SHAPES[part[0]], spelling)
        # As a number, a date may have lost the zero at its start, or the last one after its point.
        shape = "^" + re.sub(r"^\(0", "(0?", shape).replace(r"\.(0", r"\.(1|0") + r"(\.0+)?$"
        if 2 * sum(bool(re.match(shape, text)) for text in first) >= len(first) > 0:
            text = as_text(numbers.unique())
            if text.str.contains(shape).sum() >= 0.9 * len(text) and _is_likely(spelling, text):
                found.append(spelling)
    return found or ["excel"] * _are_day_serials(numbers)


def _is_likely(spelling: str, text: pl.Series) -> bool:
    if spelling.endswith("%y"):  # in order numbers, it is the last digits that change most
        return text.str.tail(2).n_unique() <= text.str.head(-2).n_unique()
    return not spelling.endswith(".%m") or text.str.contains(r"\.\d\d").any()


def _are_day_serials(values: pl.Series) -> bool:
    """Whether the column's name, or fractions that are whole seconds, show a spreadsheet's days."""
    text = as_text(values.head(SAMPLE_ROWS)).str.replace(",", ".", literal=True)
    days = text.cast(pl.Float64, strict=False).fill_null(0)
    if not days.is_between(*_SERIALS_1982_TO_2064).all():
        return False
    seconds = days * 86_400
    are_seconds = (
        text.str.contains(r"\.\d{6}").any() and (seconds - seconds.round()).abs().le(0.05).all()
    )
    return are_seconds or bool(re.search("(?<!up)date|datum|fecha", values.name.lower()))


def pad_compact_dates(text: pl.Series, date_format: str | None) -> pl.Series:
    """Restore the leading zero that a date such as 081109 loses when it is stored as a number."""
    return text.str.zfill(_DIGITS[date_format]) if date_format in _DIGITS else text


def _spelled_dates(column: CodedColumn, spelling: str | None, options: ReadOptions) -> pl.DataFrame:
    text = pad_compact_dates(column.values if column.is_text else as_text(column.values), spelling)
    if column.values.dtype.is_float() and spelling in ("%d.%m", "%Y.%m"):
        text = text.str.replace(r"\.1$", ".10")
    yearless = (name for name, pattern in _YEARLESS_FORMATS.items() if re.match(pattern, text[0]))
    spelling = spelling or next(yearless, None)
    dates = parse_dates(replace(column, values=text), spelling, options.get("time_zone"))
    codes = set(re.findall(r"%[-_0]?(.)", spelling or ""))
    if codes & set("mbBh") and not codes & set("YyGg"):
        _validate_yearless_dates(column, dates, options, has_days=bool(codes & set("de")))
    return dates


def _validate_yearless_dates(
    column: CodedColumn, dates: pl.DataFrame, options: ReadOptions, has_days: bool
) -> None:
    """Reject dates whose order, gaps or options depend on the missing year.

    The range of days accumulates in the table's `Spellings`, so it spans batches and partitions.
    """
    spellings, days = column.table.spellings, dates["wall"].to_numpy() // DAY
    bounds = (*spellings.yearless_day_range, int(days.min()), int(days.max()))
    first_day, last_day = spellings.yearless_day_range = min(bounds), max(bounds)
    spellings.has_leap_day |= _LEAP_DAY in days

    def make_error(cause: str, kind: type[SeqmineError] = SeqmineError) -> SeqmineError:
        return column.error_at(0, "has no year, ", cause, ". Add the year to the log.", kind=kind)

    if last_day - first_day > _MAX_YEARLESS_DAYS:
        raise make_error(
            "and the dates lie more than six months apart, so they may cross a New Year"
        )
    if has_days and first_day < _LEAP_DAY < last_day and not spellings.has_leap_day:
        cause = "and the dates cross the end of February, which may have 28 or 29 days"
        raise make_error(cause, Ambiguous)
    needs_year = {
        "time_unit": options.get("time_unit") == "week",
        "time_zone": options.get("time_zone") not in (None, "UTC") and dates["offset"].has_nulls(),
        "since": not str(options.get("since") or 2000).startswith("2000"),
        "until": not str(options.get("until") or 2000).startswith("2000"),
    }
    for keyword in filter(needs_year.__getitem__, needs_year):
        raise make_error("which " + option(keyword, options.get(keyword)) + " needs")


def _typed_dates(values: pl.Series) -> pl.DataFrame:
    if values.dtype in (pl.Time, pl.Duration):
        return dates_of(values.cast(pl.Duration("ns")).to_physical() // 1000)
    if getattr(values.dtype, "time_zone", None):
        wall = values.dt.replace_time_zone(None).dt.epoch()
        return dates_of(wall, wall - values.dt.epoch())
    return dates_of(values.dt.epoch())


def _epoch_dates(column: CodedColumn, numbers: Exact, spelling: str) -> pl.DataFrame:
    unit, origin = EPOCHS[spelling]
    scale = 10**numbers.decimals
    if largest(numbers.values) * unit > _LAST_DATE * scale:
        row = int(np.abs(numbers.values).argmax())
        raise column.error_at(row, "is not a date in " + option("date_format", spelling) + ".")
    if scale == 1:
        wall = pl.Series(numbers.values * unit)
    else:
        wall = (wide(numbers.values) * wide(unit) // wide(scale)).cast(pl.Int64)
    if spelling == "excel":
        # A fraction of a day is seldom written finely enough to give more than the second.
        return dates_of((wall + origin + 500_000) // 1_000_000 * 1_000_000)
    return dates_of(wall, 0)
