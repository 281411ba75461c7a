"""Time zones, and the hour that comes twice when the clocks go back."""

import datetime
import functools
import re
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.clock import DATES, Clock
from seqmine.core.messages import option
from seqmine.io.values.column import CodedColumn

HOUR = 3_600_000_000
DAY = 24 * HOUR
_STEPS_BACK = 1000  # enough to tell a log that is in no order
# Places whose abbreviations, such as CET and PDT, hardly have a second meaning.
_UNMISTAKABLE = (
    *("UTC", "GMT", "Europe/Lisbon", "Europe/Paris", "Europe/Athens", "Asia/Tokyo"),
    *("America/New_York", "America/Denver", "America/Los_Angeles"),
)


class Times(NamedTuple):
    """Each row's time, in ticks."""

    exact: NDArray[np.int64]  # for dates, in UTC
    wall: NDArray[np.int64]  # by the local clock
    clock: Clock = DATES
    in_repeated_hour: int = 0  # how many rows
    # The remainder of each date below a microsecond, or None if every remainder is 0.
    nanoseconds: NDArray[np.int16] | None = None


def offset_of(text: str, zone: str | None) -> int | None:
    """The microseconds ahead of UTC that a text such as +01:00, GMT-5 or CET stands for."""
    if numeric := re.search(r"([-+])([01]?\d)(?::?([0-5]\d))?(?![\d:])", text):
        return int(numeric[1] + "1") * (60 * int(numeric[2]) + int(numeric[3] or 0)) * HOUR // 60
    return 0 if text.upper() == "Z" else _abbreviations(zone).get(text.upper())


@functools.cache
def _abbreviations(zone: str | None) -> dict[str, int]:
    """Each one's offset from UTC in microseconds. Those with several meanings come from `zone`."""
    seasons = pl.Series([datetime.datetime(2024, month, 1) for month in (1, 7)])
    offsets: dict[str, int] = {}
    for place in filter(None, [*_UNMISTAKABLE, zone]):
        local = seasons.dt.replace_time_zone(place)
        ahead = seasons.dt.epoch("us") - local.dt.epoch("us")
        offsets |= dict(zip(local.dt.to_string("%Z").str.to_uppercase(), ahead, strict=True))
    return offsets


def in_zone(
    column: CodedColumn, dates: pl.DataFrame, zone: str, owners: NDArray[np.int32]
) -> Times:
    """The times of a column's `dates`, of which those with no offset are local to the zone."""
    local = dates["wall"].cast(pl.Datetime("us")).dt
    first, second = (
        (dates["wall"] - dates["offset"]).fill_null(
            local.replace_time_zone(zone, ambiguous=which, non_existent="null").dt.epoch()
        )
        for which in ("earliest", "latest")
    )
    column.refuse(first.is_null(), f"is no time in {zone}, where the clocks skip it.")
    zoned = first.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
    exact, wall = column.spread(first), column.spread(zoned.dt.replace_time_zone(None).dt.epoch())
    if (doubtful := column.spread(first != second)).any():
        later = _second_pass(wall, owners, doubtful)
        exact[later] = second.gather(column.codes[later])
    return Times(exact, wall, DATES, int(doubtful.sum()))


def as_stated(column: CodedColumn, dates: pl.DataFrame, owners: NDArray[np.int32]) -> Times:
    """The times of a column's `dates`, of which either all have an offset or none has."""
    spellings, offset, wall = column.table.spellings, dates["offset"], column.spread(dates["wall"])
    if spellings.names_zones is None:
        spellings.names_zones = offset.count() > 0
    advice = option("time_zone") + "."
    if spellings.names_zones:
        column.refuse(offset.is_null(), "names no time zone, but other rows do. Give its ", advice)
        return Times(column.spread(dates["wall"] - offset) if offset.ne(0).any() else wall, wall)
    column.refuse(offset.is_not_null(), "names a time zone, but earlier rows do not. Add ", advice)
    if (row := _clocks_went_back(wall, owners)) is not None:
        raise column.error_at(
            row,
            "is earlier than the row before, in the hour that comes twice when the clocks go "
            "back. Name the place, as in " + option("time_zone", "Europe/Paris") + ", or UTC.",
        )
    return Times(wall, wall)


def _second_pass(
    wall: NDArray[np.int64], owners: NDArray[np.int32], doubtful: NDArray[np.bool_]
) -> NDArray[np.uint32]:
    """The rows after the clock stepped back, where the file or a sequence is otherwise in order."""
    rows = pl.DataFrame({"wall": wall, "owner": owners, "doubtful": doubtful}).with_row_index()
    time, doubt = pl.col("wall"), pl.col("doubtful")
    rows = rows.with_columns(night=(time + DAY // 2) // DAY).filter(doubt.any().over("night"))
    step = time.diff().fill_null(0)
    is_inside = (doubt & doubt.shift()).fill_null(False)
    outside = step.filter(~is_inside)
    oldest_first = (is_inside & (step < 0)).cum_sum() > 0
    newest_first = (is_inside & (step > 0)).shift(-1, fill_value=False).cum_sum(reverse=True) > 0
    is_second = (
        pl.when((outside >= 0).all())
        .then(oldest_first)
        .when((outside <= 0).all())
        .then(newest_first)
    )
    verdict = pl.coalesce(is_second.over("night"), is_second.over("night", "owner"))
    return rows.filter(verdict & doubt)["index"].to_numpy()


def _clocks_went_back(wall: NDArray[np.int64], owners: NDArray[np.int32]) -> int | None:
    """The row at which an otherwise ordered log steps back, in a night when clocks do so."""
    is_back = wall[1:] < wall[:-1]
    is_within = is_back & (owners[1:] == owners[:-1])
    rows = np.flatnonzero(is_within if is_within.any() else is_back)[:_STEPS_BACK] + 1
    if not len(rows) or (wall[rows] // HOUR != wall[rows - 1] // HOUR).any():
        return None
    when = pl.Series(wall[rows]).cast(pl.Datetime("us")).dt
    date = when.month().cast(pl.Int32) * 100 + when.day()
    is_autumn = date.is_between(1025, 1107) | date.is_between(401, 407)
    is_night = (when.weekday() == 7) & when.hour().is_between(1, 3)
    return int(rows[0]) if (is_autumn & is_night).all() else None
