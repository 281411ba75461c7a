"""The store's integers as the times, lengths of time and amounts that users wrote."""

import polars as pl

from seqmine.core.clock import SECONDS_PER_DAY, Clock
from seqmine.core.compiled import Array

_UNITS = (("d", SECONDS_PER_DAY), ("h", 3600), ("min", 60), ("s", 1))


def unscaled(values: Array, scale: int) -> pl.Series:
    """Whole numbers stay whole."""
    return pl.Series(values if scale == 1 else values / scale)


def lengths_of_time(ticks: Array, clock: Clock) -> pl.Series:
    """In days for dates, and otherwise in the time column's unit."""
    return unscaled(ticks, clock.ticks_per_reported_unit)


def in_natural_unit(days: float) -> tuple[float, str]:
    """The amount of the largest unit that there is one of."""
    seconds = round(days * SECONDS_PER_DAY, 6)
    unit, size = next((pair for pair in _UNITS if abs(seconds) >= pair[1]), _UNITS[-1])
    return seconds / size, unit


def time_text(length: float | None, clock: Clock) -> str:
    """A length of time from `lengths_of_time`, such as 2.5h."""
    if length is None:
        return ""
    if clock.kind != "date":
        return number_text(length)
    amount, unit = in_natural_unit(length)
    digits = f"{amount:,.1f}".removesuffix(".0") if abs(amount) >= 1 else f"{amount:.2g}"
    return digits + unit


def number_text(value: float) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.2g}" if 0 < abs(value) < 0.1 else f"{value:,.2f}".removesuffix(".00")
