"""The period options, read as steps or as calendar time."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from seqmine.core.clock import FOREVER
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.options.amounts import (
    Duration,
    duration_seconds,
    is_percentage,
    non_negative,
    share,
)
from seqmine.core.store import Sequences
from seqmine.results.description import Column, Unit
from seqmine.search.periods import PeriodLimits, Stability

PERIOD_COLUMNS = {
    "min_period": Column("The shortest wait between two occurrences.", Unit.PERIOD),
    "avg_period": Column("The average wait for it.", Unit.PERIOD),
    "max_period": Column("The longest wait for it.", Unit.PERIOD),
    "lability": Column("How far its waits overran the longest allowed, in a row.", Unit.PERIOD),
}
_ROUNDING: dict[str, Any] = {
    "max_period": math.floor,
    "max_lability": math.floor,
    "min_period": math.ceil,
}


class PeriodSettings(NamedTuple):
    """Period options in steps or, in calendar form, in ticks."""

    calendar: bool
    amounts: dict[str, Fraction]  # only those that were given
    ticks_per_unit: int  # 1, or the ticks in a day
    utc_offset: int

    @property
    def stability(self) -> Stability:
        return Stability(
            math.floor(self.amounts.get("max_period", FOREVER)),
            math.floor(self.amounts.get("max_lability", 0)),
            self.ticks_per_unit if self.by_date else 0,
            self.utc_offset,
        )

    @property
    def by_date(self) -> bool:
        """Whether only dates count. A limit such as 5min or 36h needs the time of day too."""
        days = {name: amount / self.ticks_per_unit for name, amount in self.amounts.items()}
        if "max_period" in days:
            return self.calendar and days["max_period"] >= 1 == days["max_period"].denominator
        return self.calendar and max(days.values()) >= 1

    @property
    def limits(self) -> PeriodLimits:
        return PeriodLimits(
            self.stability,
            math.ceil(self.amounts.get("min_period", 0)),
            self.amounts.get("min_avg_period", Fraction(0)),
            self.amounts.get("max_avg_period", Fraction(FOREVER)),
        )

    def resolved(self, given: Mapping[str, Duration | None]) -> dict[str, Any]:
        """The options as `Stats` shows them: durations as written, and shares as counts."""
        if self.calendar:
            return dict(given)
        return {name: _ROUNDING.get(name, Fraction)(one) for name, one in self.amounts.items()}


def period_settings(
    data: Sequences, given: Mapping[str, Duration | None], total: int | None
) -> PeriodSettings:
    """Read options such as `max_period`. A percentage is a share of `total`, if there is one."""
    amounts, durations, counts = {}, [], []
    for name, value in given.items():
        if value is None:
            continue
        if duration_seconds(value, option(name)) is not None:
            amounts[name] = data.clock.ticks(value, option(name))
            durations.append(option(name, value))
            continue
        if is_percentage(value) and total is not None:
            amount = share(value, option(name)) * total
        else:
            amount = non_negative(value, option(name), "a number, or a duration such as 7d")
        amounts[name] = min(amount, Fraction(FOREVER))
        if amount:
            counts.append(option(name, value))
    if durations and counts:
        mixed = durations[0] + " is a duration, but " + counts[0]
        raise SeqmineError(mixed, " is not. Give both a unit, or neither.")
    if "max_lability" in amounts and "max_period" not in amounts:
        needs = option("max_lability") + " measures overruns of " + option("max_period")
        raise SeqmineError(needs, ", so give that too.")
    unit = data.clock.ticks_per_reported_unit if durations else 1
    return PeriodSettings(bool(durations), amounts, unit, data.clock.utc_offset)
