"""Decimal numbers as scaled integers, which are multiplied and rounded without any float."""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.errors import SeqmineError
from seqmine.core.limits import MAX_MAGNITUDE

UTILITY_DECIMALS = 6
# Factors keep more, since a large quantity multiplies any error in its price.
FACTOR_DECIMALS = 12
TIME_DECIMALS = 9
_PARSED_DECIMALS = 18
# A small number gets extra decimal places, so that it keeps this many significant digits.
_SIGNIFICANT_DIGITS = 6
# Extra decimal places may scale a value or a total up to this bound. The remaining range is
# headroom for sums over the levels of a hierarchy.
_MAX_EXTENDED_MAGNITUDE = MAX_MAGNITUDE >> 5
_MAX_INT128_MAGNITUDE = 1 << 126


class Exact(NamedTuple):
    """The numbers `values / 10**decimals`."""

    values: NDArray[np.int64]
    decimals: int = 0

    @classmethod
    def scaled(cls, values: NDArray[np.int64], scale: int) -> "Exact":
        """The numbers `values / scale`, where the scale is a power of ten."""
        return cls(values, len(str(scale)) - 1)

    def as_series(self) -> pl.Series:
        if not self.decimals:
            return pl.Series(self.values)
        kind = pl.Decimal(38, self.decimals)
        return pl.Series(self.values).cast(kind) / pl.Series([10**self.decimals]).cast(kind)

    def as_text(self) -> pl.Series:
        return self.as_series().cast(pl.String)

    def take(self, rows: NDArray[np.int32]) -> "Exact":
        return Exact(self.values.take(rows), self.decimals)

    def reduced(self) -> "Exact":
        """The same numbers with as few decimals as they need."""
        values, decimals = self
        while decimals and not (values % 10).any():
            values, decimals = values // 10, decimals - 1
        return Exact(values, decimals)

    def rescale(self, decimals: int) -> "Exact":
        """The same numbers with `decimals` decimal places, truncated if that is fewer.

        Truncating twice equals truncating once, so partitions agree with a read in memory.
        """
        if decimals == self.decimals:
            return self
        if decimals > self.decimals:
            return Exact(self.values * 10 ** (decimals - self.decimals), decimals)
        magnitudes = np.abs(self.values) // 10 ** (self.decimals - decimals)
        return Exact(magnitudes * np.sign(self.values), decimals)


def parse(text: pl.Series, decimals: int, error: Callable[[pl.Series, str], SeqmineError]) -> Exact:
    """Plain numerals, rounded to `decimals` places or six significant digits, whichever is finer.

    Where the largest value would overflow, as few as six decimal places are kept.
    A null gives 0. `error` receives a mask of the values that are at fault, and what is wrong.
    """
    parsed = text.cast(pl.Decimal(38, _PARSED_DECIMALS), strict=False)
    too_large = "is too large to be held exactly. Use a larger unit."
    if (failed := parsed.is_null() & text.is_not_null()).any():
        is_large = failed & text.cast(pl.Float64, strict=False).is_finite().fill_null(False)
        raise error(is_large, too_large) if is_large.any() else error(failed, "is not a number.")
    finest = parsed.to_physical().fill_null(0)
    if _get_magnitude(finest) < 10**_SIGNIFICANT_DIGITS:
        underflows = (finest == 0) & (text.cast(pl.Float64, strict=False).fill_null(0) != 0)
        if underflows.any():
            raise error(underflows, "is too small to be held exactly. Use a smaller unit.")
    values, decimals = _round_values(finest, _PARSED_DECIMALS, decimals)
    values, decimals = _limit_magnitude(values, decimals, UTILITY_DECIMALS, MAX_MAGNITUDE)
    if (beyond := values.abs() > MAX_MAGNITUDE).any():
        raise error(beyond, too_large)
    return Exact(values.cast(pl.Int64).to_numpy(), decimals)


def product(left: Exact, right: Exact, divisor: Exact | None = None) -> Exact:
    """`left * right / divisor` as a utility. The divisor must be positive."""
    decimals = left.decimals + right.decimals - (divisor.decimals if divisor else 0)
    bound = largest(left.values) * largest(right.values)
    if divisor is None and decimals <= UTILITY_DECIMALS and bound <= MAX_MAGNITUDE:
        return Exact(left.values * right.values, decimals)
    min_shift = max(UTILITY_DECIMALS - decimals, 0)
    shift = max(_PARSED_DECIMALS - decimals, 0) if divisor else min_shift
    while bound * 10**shift >= _MAX_INT128_MAGNITUDE:
        if (shift := shift - 1) < min_shift:
            raise overflow("utilities")
    exact = wide(left.values) * wide(right.values) * wide(10**shift)
    exact = _divided(exact, wide(divisor.values)) if divisor else exact
    values, decimals = _round_values(exact, decimals + shift, UTILITY_DECIMALS)
    if (magnitude := _get_magnitude(values)) > MAX_MAGNITUDE:
        raise overflow("utilities")
    if not magnitude and _get_magnitude(exact):
        raise SeqmineError("The utilities are too small to be held exactly. Use a smaller unit.")
    return Exact(values.cast(pl.Int64).to_numpy(), decimals)


def limit_decimals(
    magnitude: float,
    decimals: int,
    min_decimals: int = UTILITY_DECIMALS,
    max_magnitude: int = _MAX_EXTENDED_MAGNITUDE,
) -> int:
    """The most decimal places, down to `min_decimals`, at which `magnitude` fits `max_magnitude`.

    `magnitude` is a value or a total that is scaled by `10**decimals`.
    """
    while decimals > min_decimals and magnitude > max_magnitude:
        magnitude, decimals = magnitude / 10, decimals - 1
    return decimals


def fit_utilities(utilities: Exact) -> Exact:
    """The utilities, without any extra decimal places at which their total would overflow."""
    if utilities.decimals <= UTILITY_DECIMALS:
        return utilities
    total = float(np.abs(utilities.values).sum(dtype=np.float64))
    return utilities.rescale(limit_decimals(total, utilities.decimals))


def check_total(numbers: Exact, what: str) -> None:
    """Refuse numbers unless every sum of them fits."""
    values = numbers.values
    if largest(values) * len(values) > MAX_MAGNITUDE and wide(values).abs().sum() > MAX_MAGNITUDE:
        raise overflow(what)


def largest(values: NDArray[np.int64]) -> int:
    return max(int(values.max(initial=0)), -int(values.min(initial=0)))


def overflow(what: str) -> SeqmineError:
    return SeqmineError(
        f"The {what} are too large to be added up exactly. "
        "Give them in a larger unit, or with fewer decimals."
    )


def wide(values: NDArray[np.int64] | int) -> pl.Series:
    """128-bit integers. Polars cannot combine them with a Python int, so one becomes a series."""
    if isinstance(values, int):
        return pl.Series([values], dtype=pl.Int128)
    return pl.Series(values).cast(pl.Int128)


def _get_magnitude(values: pl.Series) -> int:
    return cast(int, values.abs().max() or 0)


def _round_values(values: pl.Series, input_decimals: int, decimals: int) -> tuple[pl.Series, int]:
    """Round each value to `decimals` places or to six significant digits, whichever is finer.

    `values` are 128-bit integers scaled by `10**input_decimals`. Returns the rounded integers and
    their decimal places. Each value is rounded independently, so batches and partitions agree.
    """
    max_dropped = input_decimals - decimals
    unit = wide(10**max_dropped)
    rounded = _divided(values, unit)
    is_imprecise = (rounded.abs() < 10 ** (_SIGNIFICANT_DIGITS - 1)) & (rounded * unit != values)
    if not is_imprecise.any():
        return _trimmed(rounded, decimals)
    digit_counts = values.abs().cast(pl.Float64).log10().floor() + 1
    min_dropped = max(input_decimals - _PARSED_DECIMALS, 0)
    dropped = (digit_counts - _SIGNIFICANT_DIGITS).clip(min_dropped, max_dropped).cast(pl.UInt32)
    dropped = dropped.set(~is_imprecise, max_dropped)
    units = pl.Series([10**power for power in range(max_dropped + 1)], dtype=pl.Int128)[dropped]
    min_dropped = cast(int, dropped.min())
    rounded = _divided(values, units) * (units // wide(10**min_dropped))
    rounded, extended_decimals = _trimmed(rounded, input_decimals - min_dropped)
    return _limit_magnitude(rounded, extended_decimals, decimals, _MAX_EXTENDED_MAGNITUDE)


def _limit_magnitude(
    values: pl.Series, decimals: int, min_decimals: int, max_magnitude: int
) -> tuple[pl.Series, int]:
    """Truncate `values` to the decimal places that `limit_decimals` allows for the largest."""
    limit = limit_decimals(_get_magnitude(values), decimals, min_decimals, max_magnitude)
    if limit == decimals:
        return values, decimals
    return _trimmed(values.abs() // wide(10 ** (decimals - limit)) * values.sign(), limit)


def _divided(values: pl.Series, divisor: pl.Series) -> pl.Series:
    """The quotients, with halves rounded away from zero."""
    return (values.abs() + divisor // wide(2)) // divisor * values.sign()


def _trimmed(values: pl.Series, decimals: int) -> tuple[pl.Series, int]:
    spare = next(n for n in range(decimals, -1, -1) if (values % wide(10**n) == 0).all())
    return values // wide(10**spare), decimals - spare
