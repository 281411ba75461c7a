"""The gap and span rules, as the range of steps that each step allows after it.

Steps are numbered through the whole store. Times never run backwards in a sequence, so limits in
time and in steps come down to the same three numbers for each step. Kernels compare only those.
"""

from typing import NamedTuple

import numpy as np

from seqmine.core.clock import FOREVER, TimeLimits
from seqmine.core.compiled import Array, inlined, kernel, unsigned
from seqmine.core.store import Sequences

NO_LIMIT = np.iinfo(np.int32).max


class Windows(NamedTuple):
    """Arrays by step that never decrease. With no limit, they are empty."""

    first: Array  # the first step that may follow it
    last: Array  # the last one; the step itself if none may
    span_last: Array  # the last step of a match that starts at it

    @property
    def limited(self) -> bool:
        return len(self.first) > 0


def step_numbers(data: Sequences) -> Array:
    """The step that each event is in."""
    steps = np.cumsum(data.scopes > 0, dtype=np.int32)
    steps -= 1
    return steps


def windows_of(data: Sequences, limits: TimeLimits) -> Windows:
    longest = min(limits.max_gap, limits.max_span, limits.max_gap_steps, limits.max_span_steps)
    if longest == FOREVER and limits.min_gap <= 0 and limits.min_gap_steps <= 1:
        return Windows(*np.empty((3, 0), np.int32))
    first_events = np.flatnonzero(data.scopes)
    times, bounds = data.event_times()[first_events], np.searchsorted(first_events, data.offsets)

    def last_within(ticks: int, steps: int) -> Array:
        last = np.empty(len(times), np.int32)
        _find_last_within(times, bounds, int(ticks), int(steps), last)
        return last

    too_soon = last_within(limits.min_gap - 1, FOREVER)
    np.maximum(too_soon, last_within(FOREVER, limits.min_gap_steps - 1), out=too_soon)
    return Windows(
        too_soon + 1,
        last_within(limits.max_gap, limits.max_gap_steps),
        last_within(limits.max_span, limits.max_span_steps),
    )


@kernel
def _find_last_within(times: Array, bounds: Array, ticks: int, steps: int, found: Array) -> None:
    """For each step, the last of its sequence that is at most so many ticks and steps later."""
    last = 0
    for sequence in range(len(bounds) - 1):
        end = bounds[sequence + 1]
        for step in range(bounds[sequence], end):
            last = max(last, step)
            while last + 1 < end and last - step < steps and times[last + 1] - times[step] <= ticks:
                last += 1
            found[step] = last


@inlined
def first_after(step: int, windows: Windows) -> int:
    return int(windows.first[unsigned(step)] if len(windows.first) else step + 1)


@inlined
def last_after(step: int, windows: Windows) -> int:
    return int(windows.last[unsigned(step)] if len(windows.last) else NO_LIMIT)


@inlined
def last_in_span(step: int, windows: Windows) -> int:
    return int(windows.span_last[unsigned(step)] if len(windows.span_last) else NO_LIMIT)
