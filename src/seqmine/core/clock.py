"""What the store's integer times mean."""

import math
import re
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal, NamedTuple

import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.limits import MAX_MAGNITUDE
from seqmine.core.messages import option
from seqmine.core.options.amounts import Duration, duration_seconds, non_negative

# Longer than the distance between any two times.
FOREVER = 2 * MAX_MAGNITUDE
SECONDS_PER_DAY = 86_400


class TimeLimits(NamedTuple):
    """Gap and span limits, in ticks and in steps. All of them apply.

    A gap is the time of a matched itemset less that of the one before. The span holds when no
    matched itemset is more than `max_span` after the first.
    """

    min_gap: int = -FOREVER
    max_gap: int = FOREVER
    max_span: int = FOREVER
    min_gap_steps: int = 1
    max_gap_steps: int = FOREVER
    max_span_steps: int = FOREVER
    same_time: bool = False  # for given patterns only: a -> b may also hold within one step

    @property
    def has_maximum(self) -> bool:
        """Whether a gap or a span has an upper limit."""
        return min(self.max_gap, self.max_span, self.max_gap_steps, self.max_span_steps) < FOREVER


@dataclass(frozen=True)
class Clock:
    """Times are whole ticks: positions, scaled numbers, or microseconds since 1970 in UTC."""

    kind: Literal["position", "number", "date"] = "position"
    # Ticks in one unit of the time column. For dates, the unit is a second.
    ticks_per_unit: int = 1
    # The ticks by which the log's own clock is ahead of its stored dates, outside summer time.
    utc_offset: int = field(default=0, compare=False)

    @property
    def ticks_per_reported_unit(self) -> int:
        """Results give lengths of time in days for dates, and otherwise in the column's unit."""
        return self.ticks_per_unit * (SECONDS_PER_DAY if self.kind == "date" else 1)

    def ticks(self, value: Duration, name: str, hint: str = "") -> Fraction:
        """A length of time, exactly. `name` mentions the option that gave it."""
        seconds = duration_seconds(value, name)
        if seconds is None:
            units = non_negative(value, name, "a number, or a duration such as 14d")
            if self.kind == "date" and units:
                raise SeqmineError(
                    "The times are dates, so ",
                    name,
                    f" needs a unit, as in {value}d, {value}h or {value}min.",
                    hint,
                )
        elif self.kind == "date":
            units = seconds
        else:
            advice = (
                "steps, or name a date column with " + option("time")
                if self.kind == "position"
                else "the time column's own unit, or say how the numbers spell dates with "
                + option("date_format")
                + ", such as epoch-s"
            )
            raise SeqmineError(
                name,
                f" {value} is a duration, but the data has no dates. Give a plain number, in ",
                advice + ".",
            )
        return min(units * self.ticks_per_unit, Fraction(FOREVER))

    def as_written(self, ticks: pl.Series) -> pl.Series:
        """Times as the user wrote them: dates, or numbers in the column's own unit."""
        if self.kind == "date":
            return ticks.cast(pl.Datetime("us"))
        if self.ticks_per_unit == 1:
            return ticks
        # Polars multiplies by the reciprocal, which makes 0.009 into 0.009000000000000001.
        return pl.Series(ticks.name, ticks.to_numpy() / self.ticks_per_unit, nan_to_null=True)

    def time_limits(
        self, min_gap: Duration | None, max_gap: Duration | None, max_span: Duration | None
    ) -> TimeLimits:
        given = {"min_gap": min_gap, "max_gap": max_gap, "max_span": max_span}
        limits: dict[str, Any] = {}
        for name, value in given.items():
            if value is not None:
                steps = step_count(value)
                key = name if steps is None else f"{name}_steps"
                hint = f" To count steps, give {value}step."
                limits[key] = self.ticks(value, option(name), hint) if steps is None else steps
                if limits[key] < limits.get(key.replace(name, "min_gap"), 0):
                    raise SeqmineError(
                        option("min_gap", min_gap), " is more than ", option(name, value), "."
                    )
        for key, limit in limits.items():
            limits[key] = math.ceil(limit) if key == "min_gap" else math.floor(limit)
        limits["min_gap_steps"] = max(limits.get("min_gap_steps", 1), 1)
        return TimeLimits(**limits)


def step_count(value: Duration | None) -> int | None:
    """The number in a limit such as 1step or 3steps, or None if it is not in steps."""
    match = re.fullmatch(r"(\d{1,40}) ?steps?", str(value).strip().lower())
    return min(int(match[1]), FOREVER) if match else None


DATES = Clock("date", 1_000_000)
