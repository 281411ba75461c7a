"""Which columns hold times, and a date in one column with a time of day in another."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option, settings
from seqmine.io.table import SAMPLE_ROWS, RawTable, Spellings, folded
from seqmine.io.values.codes import as_text
from seqmine.io.values.column import MARKERS, CodedColumn, is_plain
from seqmine.io.values.times import pad_compact_dates, time_order

_ORDERED_ROWS = 20_000
# The date that a workbook gives to a time of day.
_EXCEL_DAY_ZERO = r"(?:1899-12-3[01]|1900-01-01)[ T]"
TIME_WORDS = "timestamp datetime date time when ts datum fecha zeit at"
_CLOCK_TIME = rf"^(?:{_EXCEL_DAY_ZERO})?\d\d?:\d\d[\d:.,]*(?: ?[A-Za-z.]+)*(?: ?[-+][\d:]+)?$"
_DATE = (
    r"(?i)^\d{1,4}[-/.]\d\d?[-/.]\d{2,4}($|[^.\d])|^\d{4}[-/.年]\d\d?[-/.月]\d"
    r"|^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d($|T|\d{4}$|\d{6}$)"
    r"|(\b|\d)(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?[-/., ]*\d"
)
# The columns that a date may be split over: words in the name, and a pattern for the values.
_DATE_PARTS = {
    "year": ("year yr jahr annee", r"^(\d\d)?\d\d(\.0+)?$"),
    "month": ("month mon monat mois mes", r"^(\d\d?(\.0+)?|[A-Za-z]{3,9})$"),
    "day": ("day date dom tag jour dia", r"^\d\d?(\.0+)?$"),
}


def mentions(name: str, words: str) -> bool:
    """Whether a column's name holds one of these words, which spaces divide."""
    parts = {part.lower() for part in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    return any(
        parts & {word, word + "s", word + "id"}
        or (len(word) > 3 and any(part.endswith(word) for part in parts))
        or (len(word) > 6 and word in name.lower())
        for word in words.split()
    )


def mostly(values: pl.Series, pattern: str) -> bool:
    if values.dtype == pl.Duration or not is_plain(values.dtype):
        return False
    text = values.drop_nulls().head(SAMPLE_ROWS).cast(pl.String).str.strip_chars()
    text = text.filter(~text.is_in(["", *MARKERS]))
    return text.str.contains(pattern).sum() >= 0.9 * len(text) > 0


def holds_clock_times(values: pl.Series) -> bool:
    """Whether these are times of day with no date."""
    return not values.dtype.is_numeric() and mostly(values.head(SAMPLE_ROWS), _CLOCK_TIME)


def holds_dates(values: pl.Series) -> bool:
    return mostly(values, _DATE) and not holds_clock_times(values)


def holds_days(values: pl.Series) -> bool:
    """Whether these are dates with no time of day."""
    return holds_dates(values) and mostly(values, r"^[^:]{1,20}([ T]00:00[:.0]*)?$")


def may_hold_clock_times(values: pl.Series) -> bool:
    """Whether these are times of day, or numbers that spell them: 1700, 170500, 17.05, 17."""
    if holds_clock_times(values):
        return True
    if mentions(values.name, "hour hr stunde heure hora") and mostly(values, r"^([01]?\d|2[0-4])$"):
        return True
    digits = r"^(([01]?\d|2[0-3])?[0-5]\d([0-5]\d)?|\d)$"
    dotted = r"^([01]?\d|2[0-3])\.[0-5]\d?$"
    if (
        not mentions(values.name, TIME_WORDS + " hhmm hhmmss")
        or not mostly(values, r"^[\d.]+$")
        or holds_dates(values)
    ):
        return False
    numbers = values.head(SAMPLE_ROWS).cast(pl.String, strict=False).cast(pl.Float64, strict=False)
    is_whole = bool((numbers % 100 < 60).all() and (numbers >= 100).any())
    return (is_whole and mostly(values, digits)) or mostly(values, dotted)


def likely_time(table: RawTable, taken: Collection[str]) -> tuple[str, ...]:
    """A spare column, or a date and a time of day, that could order the rows."""
    spare = _spare_columns(table, taken)
    if (dates := next(filter(holds_dates, spare), None)) is not None:
        clocks = filter(may_hold_clock_times, spare) if holds_days(dates) else ()
        return (dates.name, *[one.name for one in clocks][:1])
    timely = (one for one in spare if mentions(one.name, TIME_WORDS + " day step position"))
    return tuple(one.name for one in timely if mostly(one, r"^[-+]?\d"))[:1]


def _spare_columns(table: RawTable, taken: Collection[str]) -> list[pl.Series]:
    """The first rows of the other columns, those with a name like a time's first."""
    spare = (one for one in table.collect(rows=SAMPLE_ROWS) if one.name not in taken)
    return sorted(spare, key=lambda one: not mentions(one.name, TIME_WORDS))


def date_for(table: RawTable, time: str, keys: Sequence[str]) -> str | None:
    """The spare column of dates without which this column's times of day would run backwards."""
    if not may_hold_clock_times(times := table.collect([time], SAMPLE_ROWS).to_series()):
        return None
    for dates in filter(holds_dates, _spare_columns(table, [time, *keys])):
        if holds_clock_times(times):
            return dates.name
        # Numbers may be no times of day, and do no harm while each sequence keeps to one date.
        pairs = table.collect([*keys, dates.name]).drop_nulls().unique()
        if holds_days(dates) and len(pairs) > (pairs.n_unique(keys) if keys else 1):
            return dates.name
    return None


def find_date_parts(table: RawTable, time: str, keys: Sequence[str]) -> tuple[str, ...]:
    """The unused columns of any year, the month and the day, if `time` holds times of day."""
    if not may_hold_clock_times(table.collect([time], SAMPLE_ROWS).to_series()):
        return ()
    columns = _spare_columns(table, [time, *keys])
    names: dict[str, str] = {}
    for part, (words, pattern) in _DATE_PARTS.items():
        # Day of month names the day, and day of week names no part.
        excluded_words = "week" if part == "day" else "week day"
        for column in columns:
            is_named = mentions(column.name, words) and not mentions(column.name, excluded_words)
            if is_named and mostly(column, pattern):
                names.setdefault(part, column.name)
    return tuple(names.values()) if names.keys() >= {"month", "day"} else ()


def day_for(table: RawTable, time: str, keys: Sequence[str]) -> str | None:
    """The spare column of days with which these times start again, in a file that is in order."""
    names = [name for name in table.names if mentions(name, "day date datum week")]
    for name in (name for name in names if name not in (time, *keys)):
        sample = table.collect([*keys, name, time], _ORDERED_ROWS).drop_nulls()
        with suppress(SeqmineError):
            orders = (
                time_order(CodedColumn.of(table, sample[one]), None, {}) for one in (name, time)
            )
            steps = pl.DataFrame(
                [*(sample[key] for key in keys), *map(pl.Series, ("_day", "_time"), orders)]
            )
            day, tick = steps.select(pl.col("_day", "_time").diff().over(keys or pl.lit(0)))
            if (day >= 0).all() and (tick < 0).any() and (day.filter(tick < 0) > 0).all():
                return name
    return None


def check_row_order(table: RawTable, used_names: Collection[str], keys: Sequence[str]) -> None:
    """Raise if a time column outside `used_names` decreases within a sequence of `keys`.

    The row order and that column then give different sequences. Only leading rows are checked.
    """
    if not (time_names := likely_time(table, used_names)):
        return
    sample = table.collect([*keys, *time_names], _ORDERED_ROWS).drop_nulls()
    if not (holds_dates(sample[time_names[0]]) or folded(time_names[0]) in TIME_WORDS.split()):
        return
    try:
        scratch_table = replace(table, spellings=Spellings())
        columns = [CodedColumn.of(scratch_table, sample[name], use="time") for name in time_names]
        column = time_column(columns)
        has_time = ~column.is_blank()
        times = time_order(column, has_time, {})
    except SeqmineError:  # the columns cannot be parsed as times
        return
    sample = sample.filter(has_time).with_columns(pl.Series("_time", times))
    if sample.select((pl.col("_time").diff().over(keys or pl.lit(0)) < 0).any()).item():
        raise SeqmineError(
            f"In {table.source}, the rows of a sequence are not in the order of {column.name!r}, "
            "and no time column is named. To order them by it, add ",
            option("time", time_names if len(time_names) > 1 else time_names[0]),
            ". To keep the order of the rows, add " + option("ties", "file-order") + ".",
        )


def time_column(columns: Sequence[CodedColumn], date_format: str | None = None) -> CodedColumn:
    """The one column of times, or several joined with spaces, with any time of day last."""
    if len(columns) == 1:
        return columns[0]
    if len(columns) == 2:
        is_swapped = holds_clock_times(columns[0].values) or holds_dates(columns[1].values)
        date, clock = columns = columns[::-1] if is_swapped else columns
        if "%" not in (date_format or "") and mostly(date.values, r"^\d{1,5}$"):
            advice = "Give " + settings(time=date.name, then_by=clock.name) + "."
            raise SeqmineError(f"Column {date.name!r} holds numbers, not dates. ", advice)
        # Typed cells give a date its midnight, and a time of day a date.
        days = as_text(date.values).str.replace(r"[ T]00:00(:00(\.0+)?)?$", "")
        texts = [pad_compact_dates(days, date_format), _format_clock_times(clock)]
        for column, text in zip(columns, texts, strict=True):
            column.refuse(~text.str.contains(r"\d"), "is not a time.")
    else:
        columns = sorted(columns, key=lambda column: holds_clock_times(column.values))
        # A column with blanks has often been stored as floats, which turns day 14 into 14.0.
        texts = [as_text(column.values).str.replace(r"^(\d+)\.0+$", "${1}") for column in columns]
        last = columns[-1]
        is_clock = last.table.spellings.clock_digits or may_hold_clock_times(last.values)
        if is_clock and not (date_format or "").endswith("%H"):
            texts[-1] = _format_clock_times(last)
    cells = (replace(one, values=text).cells() for one, text in zip(columns, texts, strict=True))
    name = " + ".join(column.name for column in columns)
    values = pl.select(pl.concat_str(cells, separator=" ").alias(name)).to_series()
    return replace(CodedColumn.of(columns[0].table, values, use="time"), kept=columns[0].kept)


def _format_clock_times(column: CodedColumn) -> pl.Series:
    """The column's values as text with colons, without a workbook's placeholder date."""
    text = _with_colons(as_text(column.values), column.table)
    return text.str.strip_prefix(str(text.str.extract(_EXCEL_DAY_ZERO, 0).min()))


def _with_colons(text: pl.Series, table: RawTable) -> pl.Series:
    """17, 1700, 170000 and 17.0 as 17:00. The longest shows what the short ones lost."""
    if not text.str.contains(r"^[\d.]+$").any():
        return text
    if text.str.contains(".", literal=True).any():
        text = text.str.replace(r"^\d+$", "${0}.0").str.replace(r"^\d+\.\d$", "${0}0")
        return text.str.replace_all(".", ":", literal=True)
    longest = max(text.str.extract(r"^(\d+)$").str.len_bytes().unique().drop_nulls())
    digits = table.spellings.clock_digits = table.spellings.clock_digits or longest + longest % 2
    pairs = text.str.zfill(digits).str.pad_end(6, "0")
    return pairs.str.replace(r"^(\d\d)(\d\d)(\d\d)$", "${1}:${2}:${3}")
