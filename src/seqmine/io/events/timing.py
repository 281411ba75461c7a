"""When each row happened, and which rows share a step."""

import datetime
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.clock import Clock
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.options.amounts import number
from seqmine.core.options.reading import ReadOptions
from seqmine.core.sorting import Integers, dense_ranks, least, picked, stable_order
from seqmine.core.summary import Tally
from seqmine.io.events.doubts import check_digits
from seqmine.io.events.roles import RANK, STEP
from seqmine.io.events.rows import Rows
from seqmine.io.events.time_columns import holds_dates, likely_time, time_column
from seqmine.io.values.column import CodedColumn
from seqmine.io.values.times import read_times, time_order
from seqmine.io.values.zones import DAY, HOUR, Times

_INTERVALS = {"second": "1s", "minute": "1m", "hour": "1h"}
_CALENDAR_INTERVALS = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}
_NEED_TIMES = ("time_unit", "time_zone", "date_format", "since", "until", "session_gap")


class Timing(NamedTuple):
    times: NDArray[np.int64] | None
    clock: Clock
    # What orders a sequence's rows. Those with equal moments form one itemset.
    moments: Integers


def read_timing(rows: Rows, options: ReadOptions) -> Timing:
    """The timing of the kept rows, which are fewer afterwards if `since` or `until` is given."""
    if "time" not in rows.roles:
        return _without_times(rows, options)
    column = time_column(rows.columns("time"), options.get("date_format"))
    if rows.doubts_names:
        check_digits(column)
    read = _read(column, rows, options)
    for keyword, cause in (("since", "too early"), ("until", "too late")):
        if (bound := options.get(keyword)) is not None and len(read.exact):
            is_outside, among_all = _beyond(bound, keyword, read), np.zeros(rows.count, np.bool_)
            among_all[slice(None) if rows.kept is None else rows.kept] = is_outside
            rows.leave_out(cause, among_all, is_unwanted=True)
            nanoseconds = None if read.nanoseconds is None else read.nanoseconds[~is_outside]
            read = Times(
                read.exact[~is_outside], read.wall[~is_outside], read.clock, 0, nanoseconds
            )
    (times, clock), keys = _rounded(read, rows, options), _later_keys(rows, options)
    # Dates are stored in microseconds, and any nanoseconds order the events within one.
    nanosecond_keys = [] if read.nanoseconds is None else [read.nanoseconds]
    if options.get("time_unit") is None:
        keys, rows.time_remainders = [*nanosecond_keys, *keys], read.nanoseconds
    elif options.get("ties") == "file-order":
        rows.time_remainders = sum(nanosecond_keys, (read.exact - times) * 1000)
    if options.get("ties") == "file-order":
        keys = [*(keys or [read.exact, *nanosecond_keys]), _file_order(rows, read.exact)]
    return Timing(times, clock, dense_ranks([times, *keys]) if keys else times)


def _without_times(rows: Rows, options: ReadOptions) -> Timing:
    for keyword in _NEED_TIMES:
        if options.get(keyword) is not None:
            raise SeqmineError(
                option(keyword), " needs a time column. Name one with ", option("time"), "."
            )
    if keys := _later_keys(rows, options):
        return Timing(None, Clock(), dense_ranks(keys))
    note = "With no time column, each row is one step, in file order."
    if likely := likely_time(rows.table, [name for names in rows.roles.values() for name in names]):
        note += " To use one, add " + option("time", likely if len(likely) > 1 else likely[0]) + "."
    rows.notes.append(note)
    return Timing(None, Clock(), _positions(rows))


def _read(column: CodedColumn, rows: Rows, options: ReadOptions) -> Times:
    read = read_times(column, options, picked(rows.keys.codes, column.kept), rows.numerals)
    if count := read.in_repeated_hour:
        fall = "The hour that comes twice in autumn holds "
        rows.notes.append(Tally(fall, count, "row", "; the file's order settles which."))
    return read


def _beyond(bound: Any, keyword: str, read: Times) -> NDArray[np.bool_]:
    """Which times lie before `since`, or after `until`. A date alone is its whole day."""
    if read.clock.kind != "date":
        expected = "a number, since the times are numbers"
        ticks = number(bound, option(keyword), expected) * read.clock.ticks_per_unit
        times, first, last = read.exact, math.ceil(ticks), math.floor(ticks)
    else:
        try:
            when = datetime.datetime.fromisoformat(bound)
        except ValueError:
            expected = "a date such as 2024-03-31 or '2024-03-31 17:00'"
            raise SeqmineError(option(keyword), f" takes {expected}, not {bound!r}.") from None
        times = read.exact if when.tzinfo else read.wall
        first = round(when.replace(tzinfo=when.tzinfo or datetime.UTC).timestamp() * 1e6)
        last = first + (DAY - 1) * (len(bound) <= len("2024-03-31"))
    return times < first if keyword == "since" else times > last


def _rounded(read: Times, rows: Rows, options: ReadOptions) -> tuple[NDArray[np.int64], Clock]:
    """The times, rounded down by the local clock if a unit is given."""
    exact, wall, clock = read.exact, read.wall, read.clock
    if clock.kind != "date" or not len(exact):
        return exact, clock
    spellings, unit = rows.table.spellings, options.get("time_unit")
    ahead = np.zeros(1, np.int64) if wall is exact else wall - exact
    ends = (*spellings.offsets, int(ahead.min()), int(ahead.max()))
    spellings.offsets = min(ends), max(ends)
    # Offsets that differ by more than summer time does: no local calendar suits them all.
    several = max(ends) - min(ends) > HOUR and not options.get("time_zone")
    clock = replace(clock, utc_offset=0 if several or unit in _CALENDAR_INTERVALS else min(ends))
    if unit is None:
        return exact, clock
    if spellings.several_places not in (None, several):
        raise SeqmineError(
            f"The times in {rows.table.source} come from several time zones. Name the one whose "
            "days and hours count with " + option("time_zone") + "."
        )
    spellings.several_places, wall = several, exact if several else wall
    interval = (_INTERVALS | _CALENDAR_INTERVALS)[unit]
    rounded = pl.Series(wall).cast(pl.Datetime("us")).dt.truncate(interval).to_physical().to_numpy()
    # Days stay 24 hours apart when the clocks change.
    return (
        rounded if unit in _CALENDAR_INTERVALS or wall is exact else rounded - wall + exact,
        clock,
    )


def _later_keys(rows: Rows, options: ReadOptions) -> list[Integers]:
    """What orders rows with equal times."""
    spelling, keys = options.get("date_format") or "", list[Integers]()
    as_dates: ReadOptions = {"time_zone": options.get("time_zone")}
    as_dates["date_format"] = spelling if "%" in spelling else None
    for column in rows.whole.pop("then_by", ()):
        if (
            is_word := column.matching(r"^\D+$") & (True if rows.kept is None else rows.kept)
        ).any():
            problem = "is no number or time, which " + option("then_by") + " needs."
            raise column.error_at(int(is_word.argmax()), problem)
        keys.append(time_order(column, rows.kept, as_dates if holds_dates(column.values) else {}))
    return keys


def _positions(rows: Rows) -> Integers:
    """Each row's place in the file. The items of one cell share theirs."""
    for steps in rows.take(STEP):
        return steps.spread(steps.values.cast(pl.Int64))
    return picked(np.arange(rows.count, dtype=np.int32), rows.kept)


def _file_order(rows: Rows, times: NDArray[np.int64]) -> Integers:
    """The rows' positions, counted from the end in a file that has its newest rows first."""
    spellings = rows.table.spellings
    if RANK not in rows.roles:
        owners = picked(rows.keys.codes, rows.kept)
        order = stable_order([owners])
        steps = np.diff(picked(times, order))[np.diff(picked(owners, order)) == 0]
        spellings.time_steps = int((steps < 0).sum()), int((steps > 0).sum())
        if np.count_nonzero(steps) < 2 and (np.diff(times) <= 0).all():
            steps = np.diff(times)
        if spellings.newest_first is None:
            spellings.settle_order(int((steps < 0).sum()), int((steps > 0).sum()))
    if not spellings.newest_first:
        return _positions(rows)
    rows.notes.append("The newest rows come first, so rows with equal times are read upwards.")
    return -_positions(rows)


def first_times(rows: Rows, options: ReadOptions, times: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each sequence's first date before netting."""
    owners = rows.keys.codes
    starts = least(times, picked(owners, rows.kept), len(rows.keys.values))
    if RANK in rows.roles and rows.kept is not None:
        # `convert` keeps a first time whose events were returned in a row with no item.
        column = time_column(rows.whole["time"], options.get("date_format"))
        holders = rows.whole["item"][0].is_blank() & ~column.is_blank() & (owners >= 0)
        held, _ = _rounded(_read(column.only(holders), rows, options), rows, options)
        np.minimum.at(starts, owners[holders], held)
    return starts
