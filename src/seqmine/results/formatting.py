"""Values as people read them, for the terminal, the notebook and the report."""

import datetime
import math
import re
import sys
from typing import Any

import polars as pl

from seqmine.core.clock import DATES, SECONDS_PER_DAY, Clock
from seqmine.core.units import time_text
from seqmine.results.description import ColumnOf, Unit, plain_column
from seqmine.results.safe import visible


def column_texts(frame: pl.DataFrame, column_of: ColumnOf = plain_column) -> dict[str, list[str]]:
    """Each column's values as safe text."""
    texts = {}
    for column in frame:
        unit = column_of(column.name).unit
        style = _float_style(column, unit) if column.dtype.is_float() else ""
        if isinstance(column.dtype, pl.Datetime):
            style = _date_style(column)
        texts[column.name] = [_text(value, unit, style) for value in column]
    if "p_value" in texts and "log10_p" in texts:
        # The logarithm keeps p-values that are too small for a float.
        texts["p_value"] = [
            _power_of_ten(log10) if log10 is not None and -math.inf < log10 < -300 else text
            for text, log10 in zip(texts["p_value"], frame["log10_p"], strict=True)
        ]
    return texts


def durations(lengths: pl.Expr, clock: Clock) -> pl.Expr:
    """Lengths of time in days as a column that reads as 2.5h, and still sorts as a number."""
    microseconds = (lengths * (SECONDS_PER_DAY * 1e6)).round().cast(pl.Int64)
    return microseconds.cast(pl.Duration("us")) if clock.kind == "date" else lengths


def _text(value: Any, unit: Unit, style: str) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int() | float() if unit is Unit.IDENTIFIER:
            return str(value).removesuffix(".0")
        case int():
            return f"{value:,}"
        case float() if unit is Unit.PROBABILITY and 0 < value <= sys.float_info.min:
            return "<1e-307"
        case float() if unit in (Unit.NUMBER, Unit.PERIOD) and 0 < abs(value) < 0.01:
            return f"{value:.2g}"
        case float():
            return format(value, style)
        case datetime.timedelta():
            return time_text(value / datetime.timedelta(days=1), DATES)
        case datetime.datetime():
            text = value.strftime(style + " %z" * bool(value.utcoffset()))
            return re.sub(r"(?<=\.\d{3})000\b", "", text)
        case _:
            return visible(str(value))


def _float_style(column: pl.Series, unit: Unit) -> str:
    """One format for the whole column, so that its digits line up."""
    sizes = column.filter(column.is_finite()).abs().to_list()
    least = min(filter(None, sizes), default=1)
    if unit is Unit.SHARE:
        # One decimal, or as many as keep every share from reading as none or all.
        nearest = min(filter(None, [least, *(abs(1 - size) for size in sizes)]))
        return f".{next((n for n in range(1, 8) if round(100 * nearest, n)), 8)}%"
    if unit is Unit.PROBABILITY:
        return ".1e" if least < 0.001 else ".4f"
    is_whole = unit is Unit.PERIOD and all(size.is_integer() for size in sizes)
    return ",.0f" if is_whole or unit is Unit.COUNT else ",.2f"


def _date_style(column: pl.Series) -> str:
    """As fine as any of the column's times, and no finer."""
    styles = {"1d": "%Y-%m-%d", "1m": "%Y-%m-%d %H:%M", "1s": "%Y-%m-%d %H:%M:%S"}
    fitting = (
        style for unit, style in styles.items() if (column.dt.truncate(unit) == column).all()
    )
    return next(fitting, "%Y-%m-%d %H:%M:%S.%f")


def _power_of_ten(log10: float) -> str:
    digits, carry = f"{10 ** (log10 % 1):.1e}".split("e")
    return f"{digits}e{math.floor(log10) + int(carry)}"
