"""Dates as people write them, read by the first of a list of formats that fits.

Dates are frames of the `wall` clock time and any `offset` from UTC, in microseconds.
"""

import re
from collections.abc import Callable
from functools import partial

import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import joined, option, worded
from seqmine.io.values.column import Ambiguous, CodedColumn
from seqmine.io.values.zones import DAY, offset_of

# What programs write. One call reads a column of these.
_WHOLE = (
    *("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.fZ"),
    *("%Y-%m-%d-%H.%M.%S%.f", "%Y%m%dT%H%M%S%.f", "%Y%m%dT%H%M%S%.f%z"),
)
# Any other text is cut around its time of day, and each part's distinct values are read.
_PARTS = (
    r"(?i)^(?<date>.*?)(?:(?:^|[ T:])(?<clock>\d\d?:\d\d[\d:.,]*(?: ?[AP]\.?M\b\.?)?)"
    r" ?(?<zone>.*?)(?<year> \d{4})?)?$"
)
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p")
_DAYS = ("%Y %m %d", "%Y %m", "%m %Y", "%B %Y", "%Y %B %d", "%d %B %Y", "%B %d %Y", "%d %B %y")
_DOUBTFUL_DAYS = {
    r"^\d\d? \d\d? \d{4}$": ("%d %m %Y", "%m %d %Y"),
    r"^\d\d? \d\d? \d\d$": ("%d %m %y", "%m %d %y", "%y %m %d"),
}
_COMPACT_DAYS = ("%y%m%d", "%d%m%y", "%m%d%y", "%d%m%Y", "%m%d%Y")
_DATE_CODES = "%[-_0]?[YyGgmbBhdejFDxcs]"
_OFFSET = r"%[:#]*z"
_ZONE_NAME = "Z|[A-Z]{3,5}"
# Polars wants whole dates: codes that are there, codes that are not, and what to add then.
_COMPLETIONS = (
    ("HIkl", "MRTXrc", "%M", "00"),
    ("mbBh", "dej", "%d", "01"),
    ("mbBh", "YyGg", "%Y", "2000"),
)
_YEAR_1000 = -354_285 * DAY
_MANY_YEARS = 20


def dates_of(wall: pl.Series, offset: pl.Series | int | None = None) -> pl.DataFrame:
    return wall.to_frame("wall").with_columns(offset=pl.lit(offset).cast(pl.Int64))


def parse_dates(column: CodedColumn, spelling: str | None, zone: str | None) -> pl.DataFrame:
    """A date for each of the column's values."""
    text = column.values
    # Python's %f is a fraction, but Polars' counts nanoseconds.
    spelling = spelling and spelling.replace(".%f", "%.f").replace("%+", "%Y-%m-%dT%H:%M:%S%.f%z")
    if spelling and "%f" in spelling:
        raise SeqmineError("In ", option("date_format"), ", give %f its digits, as in %3f or %6f.")
    fitting = (one for one in _WHOLE if _read_whole(text.head(1), one, zone)["wall"].count())
    dates = _read_whole(text, spelling or next(fitting, _WHOLE[0]), zone)
    if not (is_read := dates["wall"].is_not_null()).all():
        rest = _read_in_parts(column, text.set(is_read, None), spelling, zone)
        dates = pl.DataFrame(one.zip_with(is_read, rest[one.name]) for one in dates)
    unknown = "is not a date. Correct it, or give its spelling, as in "
    example = option("date_format", spelling or "%d/%m/%Y %H:%M") + "."
    column.refuse(dates["wall"].is_null(), "does not match " if spelling else unknown, example)
    return dates


def _read_whole(text: pl.Series, spelling: str, zone: str | None) -> pl.DataFrame:
    wall = _wall_times(text, re.sub(_OFFSET + r"\S*", "%Z", spelling))  # %Z only skips a word
    if re.search(_OFFSET, spelling):
        offset = wall - _wall_times(text, re.sub(_OFFSET, "%#z", spelling))
    elif "%Z" in spelling:
        offset = _offsets(text.str.extract(rf".*(?:\d|\b)({_ZONE_NAME})(?:$|[^-+\w])"), zone)
    else:
        words = re.sub("%.f|%.", " ", spelling.replace("%s", "UTC"))
        stated = re.search(rf"\b({_ZONE_NAME})\b", words)
        return dates_of(wall, offset_of(stated[0], zone) if stated else None)
    return dates_of(wall.set(offset.is_null(), None), offset)


def _wall_times(text: pl.Series, spelling: str, *others: str) -> pl.Series:
    """Microseconds since 1970 by the first format that the text matches, or else null."""
    codes, padded, whole = set(re.findall(r"%[-_0]?(.)", spelling)), text, spelling
    for present, absent, code, value in _COMPLETIONS:
        if codes & set(present) and not codes & set(absent):
            padded, whole = padded + f" {value}", f"{whole} {code}"
    try:
        wall = padded.str.to_datetime(whole, time_unit="us", strict=False, cache=False).dt.epoch()
    except pl.exceptions.PolarsError as error:
        raise SeqmineError(
            option("date_format", spelling), " is not a complete format, such as '%d/%m/%Y %H:%M'."
        ) from error
    if "%Y" in spelling and (is_early := wall < _YEAR_1000).any():  # %Y takes 24 for the year 24
        wall = wall.set(is_early & ~text.str.contains(r"\d{4}"), None)
    return wall.fill_null(_wall_times(text, *others)) if others and wall.has_nulls() else wall


def _read_in_parts(
    column: CodedColumn, text: pl.Series, spelling: str | None, zone: str | None
) -> pl.DataFrame:
    parts = text.str.normalize("NFKC").str.extract_groups(_PARTS)
    date, clock, stated, year = parts.struct.unnest()
    date, stated = date + year.fill_null(""), stated.replace("", None)
    _refuse_slots(column, date, clock, stated)
    offset = _offsets(stated, zone)
    unknown = stated.is_not_null() & offset.is_null()
    if (named := unknown & stated.str.contains(f"^({_ZONE_NAME})$")).any():
        name, example = stated.filter(named)[0], option("time_zone", "Europe/London")
        column.refuse(
            stated == name,
            f"is in {name}, which does not say for certain how far it is from UTC. Name a place "
            "that uses it, as in " + example + " for BST.",
        )
    if (date == "").all(ignore_nulls=False) and not re.search(_DATE_CODES, spelling or ""):
        days = pl.Series([0])
    elif spelling:
        # A workbook's typed dates have a spelling of their own.
        typed = ["%Y-%m-%d"] if column.table.stored_numbers else []
        days = _by_distinct(date, lambda texts: _wall_times(texts, spelling, *typed))
    else:
        days = _by_distinct(date, partial(_days, column, date))
    wall = days + _by_distinct(clock.fill_null("0:00"), _times_of_day)
    return dates_of(wall.set(unknown, None), offset)


def _by_distinct(text: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    distinct = text.unique(maintain_order=True).drop_nulls()
    values = read(distinct).cast(pl.Int64)
    return text.replace_strict(distinct, values, default=None, return_dtype=pl.Int64)


def _offsets(stated: pl.Series, zone: str | None) -> pl.Series:
    return _by_distinct(stated, lambda texts: pl.Series(offset_of(one, zone) for one in texts))


def _times_of_day(text: pl.Series) -> pl.Series:
    text = text.str.replace(r"(?i)([AP])\.M\.?", "${1}M").str.replace(",", ".", literal=True)
    times = pl.select(pl.coalesce(text.str.to_time(one, strict=False) for one in _CLOCKS))
    return (times.to_series().to_physical() // 1000).set(text.str.contains("^24[:0]+$"), DAY)


def _refuse_slots(column: CodedColumn, date: pl.Series, clock: pl.Series, zone: pl.Series) -> None:
    """10:00-11:00 would pass for a time with an offset from UTC."""
    start = clock.str.extract(r"^(\d\d?):\d\d$").cast(pl.Int8)
    end = zone.str.extract(r"^- ?(\d\d?):\d\d$").cast(pl.Int8)
    shaped = start.is_not_null() & end.is_not_null()
    if ((date == "") | (end >= start)).filter(shaped).all():
        column.refuse(
            shaped,
            "looks like a time slot. Keep only its start in the column. If it ends in an offset "
            "from UTC, give a " + option("date_format") + " that ends in %H:%M%z.",
        )


def _days(column: CodedColumn, every: pl.Series, dates: pl.Series) -> pl.Series:
    """`every` has the date part of each of the column's values, and `dates` the distinct ones."""
    spaced = (
        dates.str.replace_all(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|\bat$", "")
        .str.replace(r"(?i)(\d)(?:st|nd|rd|th)\b|(sep)t\b", "${1}${2}")
        .str.replace_all(r"[-/., 年月日]+", " ")
        .str.strip_chars()
    )
    _reject_compact_dates(column, every, dates)
    if (
        dates.str.contains(r"^[A-Za-z]{3}-\d\d$").all()
        and dates.str.tail(2).n_unique() <= dates.str.head(3).n_unique()
        and not column.values.str.contains(r"[1-9]\d?:|:\d?[1-9]").any()
    ):  # Excel's Jan-24, unless the numbers vary as days would, or a time of day follows
        return _wall_times(spaced, "%B %y")
    days, known = _wall_times(spaced, *_DAYS), column.table.spellings.date_orders
    for shape, orders in _DOUBTFUL_DAYS.items():
        if not (shaped := spaced.str.contains(shape)).any():
            continue
        divider = re.findall(r"\d([-/. ])|$", dates.filter(shaped)[0])[0] or "/"
        best = known.get(orders) or _best_orders(spaced.filter(shaped), orders, divider)
        first, *others = (_wall_times(spaced, order).filter(shaped) for order in best)
        if not others:
            known[orders] = best
        elif not first.has_nulls() and not all(map(first.equals, others)):
            setting = option("date_format") + worded(python="=", command=" ")
            choices = joined([setting + repr(one.replace(" ", divider)) for one in best], " or ")
            problem = "is ambiguous: no date shows which part is the day. Add " + choices + "."
            column.refuse(every.is_in(dates.filter(shaped).implode()), problem, kind=Ambiguous)
        days = _wall_times(spaced, best[0]).zip_with(shaped, days)
    return days


def _reject_compact_dates(column: CodedColumn, date_parts: pl.Series, dates: pl.Series) -> None:
    """Reject a date with no separators, unless it is YYYYMMDD: 081109 has several readings.

    `date_parts` has the date of each of the column's values, and `dates` the distinct ones.
    """
    compact = dates.filter(dates.str.contains(r"^\d+$") & ~dates.str.contains(r"^(19|20)\d{6}$"))
    if compact.is_empty():
        return
    choices = [
        option("date_format", date_format)
        for date_format in _COMPACT_DAYS
        if len(compact[0]) == (8 if "%Y" in date_format else 6)
        and not _wall_times(compact, date_format).has_nulls()
    ]
    column.refuse(
        date_parts.is_in(compact.implode()),
        "does not show which digits are the year, the month and the day. Add ",
        joined(choices or [option("date_format")], " or ") + ".",
    )


def _best_orders(dates: pl.Series, orders: tuple[str, ...], divider: str) -> list[str]:
    """The orders of day, month and year that read the most dates, as somebody would write them."""
    years, days = (dates.str.extract(part).n_unique() for part in (r"^(\d+)", r"(\d+)$"))
    is_odd = {
        "%m": divider == ".",
        "%y": years >= (days if divider == "." else max(_MANY_YEARS, days + 1))
        or not dates.str.contains(r"^\d\d").all(),
    }
    merits = {one: (_wall_times(dates, one).count(), not is_odd.get(one[:2])) for one in orders}
    return [one for one in orders if merits[one] == max(merits.values())]
