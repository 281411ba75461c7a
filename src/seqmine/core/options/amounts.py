"""Thresholds as users write them (40, 0.02, "2%", "30d"), read in exact arithmetic."""

import math
import re
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from numbers import Integral
from typing import Any, TypeAlias

from seqmine.core.errors import SeqmineError

Amount: TypeAlias = int | float | str | Decimal | Fraction
Duration: TypeAlias = Amount | timedelta

_NUMBER = r"[+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40})(?:[eE][+-]?\d{1,3})?"
_SECONDS = {
    ("nanoseconds",): Fraction(1, 10**9),  # as NumPy spells these two
    ("microseconds",): Fraction(1, 10**6),
    ("ms", "millisecond", "milliseconds"): Fraction(1, 1000),
    ("s", "sec", "second", "seconds"): Fraction(1),
    ("min", "minute", "minutes"): Fraction(60),
    ("h", "hour", "hours"): Fraction(3600),
    ("d", "day", "days"): Fraction(86_400),
    ("w", "week", "weeks"): Fraction(604_800),
}


def number(value: Any, flag: str, expected: str = "a number") -> Fraction:
    """The number as it is written: 0.07 is 7/100, not the nearest float."""
    if isinstance(value, Fraction):
        return value
    if not re.fullmatch(_NUMBER, str(value).strip()):
        raise SeqmineError(flag, f" must be {expected}, not {value!r}.")
    return Fraction(str(value).strip())


def non_negative(value: Any, flag: str, expected: str = "a number") -> Fraction:
    amount = number(value, flag, expected)
    if amount < 0:
        raise SeqmineError(flag, f" cannot be negative, but it is {value}.")
    return amount


def is_percentage(value: Any) -> bool:
    return isinstance(value, str) and value.strip().endswith("%")


def share(value: Any, flag: str) -> Fraction:
    """A share from 0 to 1, written as 0.02 or 2%."""
    expected = "a share such as 0.02 or 2%"
    if is_percentage(value):
        amount = number(value.strip()[:-1], flag, expected) / 100
    else:
        amount = number(value, flag, expected)
    if not 0 <= amount <= 1:
        raise SeqmineError(flag, f" is a share, so it must lie between 0 and 100%, not {value}.")
    return amount


def is_count(value: Any) -> bool:
    """Whether a support is written as a count (40) rather than a share (0.02, 2%)."""
    if isinstance(value, str):
        return re.fullmatch(r"[+-]?\d+", value.strip()) is not None
    return isinstance(value, Integral)


def exact_support(value: Any, total: int, flag: str) -> Fraction:
    """A count, or a share of `total` that is not rounded."""
    expected = "a count such as 40, or a share such as 2% or 0.02"
    if is_percentage(value) or not is_count(value):
        if not is_percentage(value) and number(value, flag, expected) > 1:
            raise SeqmineError(flag, f" must be {expected}, not {value!r}.")
        amount, scale = share(value, flag), total
    else:
        amount, scale = number(value, flag, expected), 1
    if amount <= 0:
        raise SeqmineError(flag, f" must be above zero, not {value}.")
    return amount * scale


def check_support(value: Any, flag: str) -> Any:
    """The support as it was given, which only the data can turn into a count."""
    exact_support(value, 1, flag)
    return value


def support_count(value: Any, total: int, flag: str) -> int:
    """The fewest sequences that meet a count, or a share of `total`."""
    return max(1, math.ceil(exact_support(value, total, flag)))


def at_least(ratio: Fraction, counts: Any) -> Any:
    """`ratio` times each of an array of integers, rounded up exactly."""
    largest = max(int(abs(counts).max(initial=0)), 1) * ratio.numerator
    exact = counts.astype("int64" if max(largest, ratio.denominator) < 2**63 else object)
    return -(-exact * ratio.numerator // ratio.denominator)


def duration_seconds(value: Any, flag: str) -> Fraction | None:
    """The seconds in a duration such as 30d, or None if it is written with no unit."""
    if isinstance(value, timedelta):
        return non_negative(Fraction(value // timedelta(microseconds=1), 1_000_000), flag)
    match = re.fullmatch(rf"({_NUMBER})\s*([A-Za-z]+)", str(value).strip())
    if match is None:
        return None
    for spellings, seconds in _SECONDS.items():
        if match[2].lower() in spellings:
            return non_negative(match[1], flag) * seconds
    raise SeqmineError(
        flag, f" {value} has an unknown unit. Use ms, s, min, h, d or w, as in 30min or 14d."
    )


def check_alpha(value: Any, flag: str) -> float:
    alpha = float(share(value, flag))
    if not 1e-250 <= alpha < 1:
        raise SeqmineError(flag, f" must lie above 0 and below 1, like 0.05, not {value}.")
    return alpha
