"""The ladder of windows in which one item may lead to another, chosen to suit the log."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from seqmine.core.clock import step_count
from seqmine.core.compiled import Array
from seqmine.core.errors import SeqmineError
from seqmine.core.store import Sequences
from seqmine.search.discover.lanes import LANES
from seqmine.search.gaps import windows_of

# Window 0 is the same step. The last is as wide as the time limits allow.
SAME_STEP, MOST_WINDOWS = 0, LANES
_STEPS = ("1step", "2steps", "4steps", "8steps", "16steps")
_DURATIONS = (
    *("1s", "5s", "15s", "1min", "5min", "15min", "1h", "4h"),
    *("1d", "3d", "7d", "14d", "30d", "90d", "365d"),
)


def ladder_of(
    data: Sequences, limits: Mapping[str, Any], ends: Array
) -> tuple[Array, Array, tuple[Any, ...]]:
    """`opens` and `closes` as in `Log`, and each window's `max_gap` as a user would type it."""
    steps = np.arange(len(ends), dtype=np.int32)

    def window(max_gap: Any) -> tuple[Array, Array]:
        given = data.clock.time_limits(limits.get("min_gap"), max_gap, limits.get("max_span"))
        allowed = windows_of(data, given)
        if not allowed.limited:
            return steps + 1, ends
        last = np.minimum(allowed.last, allowed.span_last)
        return allowed.first, np.maximum(last + 1, allowed.first)

    max_gap = limits.get("max_gap")
    opens, widest = window(max_gap)
    closes, rungs = [steps + 1], []
    in_steps = data.clock.kind == "position" or step_count(max_gap) is not None
    for rung in _STEPS if in_steps else _lengths_of_time(data, ends):
        try:
            _, close = window(rung)
        except SeqmineError:  # it is below the least gap
            continue
        if (close <= widest).all() and (close < widest).any():
            closes.append(close)
            rungs.append(rung)
    return opens, np.array([*closes, widest], np.int32), (None, *rungs, max_gap)


def _lengths_of_time(data: Sequences, ends: Array) -> list[Any]:
    """Round lengths, from a short wait between two steps up to many usual waits."""
    times = data.event_times()[data.scopes > 0]
    waits = np.diff(times)[ends[1:] == ends[:-1]]
    if not len(waits := waits[waits > 0]):
        return []
    short, usual, long = np.quantile(waits, [0.1, 0.5, 0.9])
    longest = min(max(32 * usual, 4 * long), (times[ends - 1] - times).max() / 2)
    numbers = (f"{Decimal(m).scaleb(e):f}" for e in range(-9, 19) for m in (1, 2, 5))
    rungs = [
        rung
        for rung in (_DURATIONS if data.clock.kind == "date" else numbers)
        if short <= data.clock.ticks(rung, "") <= longest
    ]
    kept = np.linspace(0, len(rungs) - 1, min(len(rungs), MOST_WINDOWS - 2))
    return [rungs[round(place)] for place in kept]
