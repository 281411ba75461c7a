"""Periods and lability (SPHUSPM, section 3), for every miner that uses them."""

from fractions import Fraction
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from seqmine.core.clock import FOREVER
from seqmine.core.compiled import Array, inlined, kernel
from seqmine.core.options.amounts import at_least


class Stability(NamedTuple):
    """Limits on the periods. With no lability allowed, every period must be within the limit."""

    max_period: int = FOREVER
    max_lability: int = 0
    day: int = 0  # the ticks in one, if only dates count
    utc_offset: int = 0

    def rounded(self, times: Any) -> Any:
        """The times as the periods see them: exact, or as dates by the log's own clock."""
        return (times + self.utc_offset) // self.day * self.day if self.day else times


class PeriodLimits(NamedTuple):
    stability: Stability
    min_period: int
    min_average: Fraction
    max_average: Fraction

    def met_by(self, columns: dict[str, Array], lengths: Array | int, counts: Array) -> Array:
        """Which rows pass, given that so many periods add up to these lengths."""
        return np.asarray(
            (columns["lability"] <= self.stability.max_lability)
            & (columns["min_period"] >= self.min_period)
            & (lengths >= at_least(self.min_average, counts))
            & (-lengths >= at_least(self.max_average, -counts)),
            np.bool_,
        )


class Periods(NamedTuple):
    shortest: int  # between occurrences only; FOREVER if there is just one
    longest: int
    lability: int
    distinct: int  # how many positions differ
    stable_for: int  # how many positions come before the lability first passes its limit


@inlined
def next_lability(lability: int, period: int, max_period: int) -> int:
    return max(0, lability + period - max_period)


@inlined
def measure_periods(positions: Array, first: int, last: int, stability: Stability) -> Periods:
    """The periods from `first`, through the sorted positions, to `last`. Equal ones count once."""
    previous, shortest = first, FOREVER
    longest = lability = worst = distinct = stable_for = 0
    for position in positions:
        if distinct == 0 or position > previous:
            period, previous = position - previous, position
            shortest = min(shortest, period) if distinct else shortest
            longest = max(longest, period)
            lability = next_lability(lability, period, stability.max_period)
            worst = max(worst, lability)
            distinct += 1
        stable_for += worst <= stability.max_lability
    worst = max(worst, next_lability(lability, last - previous, stability.max_period))
    return Periods(shortest, max(longest, last - previous), worst, distinct, stable_for)


def measure_lists(
    indptr: Array, positions: Array, firsts: Array | int, lasts: Array | int, stability: Stability
) -> Array:
    """A record of `Periods` for each list, `positions[indptr[i]:indptr[i + 1]]`."""
    fields = [(name, "i8") for name in ("first", "last", *Periods._fields)]
    found = np.empty(len(indptr) - 1, fields)
    found["first"], found["last"] = stability.rounded(firsts), stability.rounded(lasts)
    _measure_lists(indptr, stability.rounded(positions), stability, found)
    return found


@kernel
def _measure_lists(indptr: Array, positions: Array, stability: Stability, found: Array) -> None:
    for index, one in enumerate(found):
        listed = positions[indptr[index] : indptr[index + 1]]
        periods = measure_periods(listed, one.first, one.last, stability)
        one.shortest, one.longest, one.lability, one.distinct, one.stable_for = periods


def sequence_periods(sequences: Array, total: int) -> Array:
    """The k + 1 periods of a pattern that these k ascending sequences hold, among `total`."""
    return np.diff(sequences + 1, prepend=0, append=total)


def labilities(periods: Array, max_period: int) -> list[int]:
    """The lability after each period."""
    after = accumulate(periods.tolist(), lambda a, b: next_lability(a, b, max_period), initial=0)
    return list(after)[1:]
