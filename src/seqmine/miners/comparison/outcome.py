"""Labelling sequences by an outcome, so that it cannot leak into the patterns that predict it.

Every sequence is cut at one landmark. Only those that reached it, and that were then watched for
equally long, are compared.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from seqmine.core.compiled import Array
from seqmine.core.divided import part_by_part, per_sequence
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import counted, option
from seqmine.core.options.amounts import Duration
from seqmine.core.span import find_inlier_span, log_span
from seqmine.core.store import NO_TIME, Attribute, Sequences
from seqmine.core.units import time_text
from seqmine.io.lookup import did_you_mean


class FollowUps(NamedTuple):
    """What came after the landmark, with one element for each sequence. Times are in ticks."""

    landmarks: Array
    waits: Array  # until the first outcome; with none, longer than any sequence
    last_times: Array

    def log_end(self, known: int | None = None) -> int:
        """The latest time that is no outlier, for a stream, which keeps only these times.

        The result is not before `known`.
        """
        landmarks, waits, last_times = self
        came = waits <= last_times - landmarks
        times = np.r_[np.minimum(landmarks, last_times), landmarks[came] + waits[came], last_times]
        distinct_times, counts = np.unique(times, return_counts=True)
        end = find_inlier_span(distinct_times, counts, len(times)).last
        return end if known is None else max(end, known)

    def usual_within(self, log_end: int) -> int:
        """As long as three quarters of the sequences were watched, or as any outcome took."""
        time_had = log_end - self.landmarks
        longest_wait = int(self.waits[self.waits <= time_had].max(initial=0))
        return min(_lower_quartile(time_had[time_had > 0]), longest_wait)


class Watched(NamedTuple):
    data: Sequences  # cut at the landmark. Those that are left out have no label.
    within: Duration | None  # as given, or as settled from the data
    notes: list[str]


def watch(data: Sequences, outcome: str, first: Duration, within: Duration | None) -> Watched:
    """Cut each sequence after its `first` steps or time, and label it by what came next."""
    too_early, reached, after = _follow(data, outcome, first)
    clock, watched, notes = data.clock, reached, []
    ticks = None if within is None else int(clock.ticks(within, option("within")))
    if data.times is not None and reached.any():
        end = log_span(data).last
        if strays := int((after.last_times > end).sum()):
            notes.append(
                f"The log is taken to end at {clock.as_written(pl.Series([end]))[0]}. The later "
                f"times of {counted(strays, 'sequence')} lie far from the rest."
            )
        if ticks is None:
            ticks = FollowUps(*(one[reached] for one in after)).usual_within(end)
            within = time_text(ticks / clock.ticks_per_reported_unit, clock)
        watched = reached & (after.landmarks + ticks <= end)
    if within is not None:
        notes.append(within_note(outcome, within))
    for cause, rows in {
        f"where {outcome} came by then": too_early,
        "that ended before the cut": ~reached & ~too_early,
        "that began too near the end of the log to be watched that long": reached & ~watched,
    }.items():
        if rows.any():
            notes.append(f"Left out {counted(int(rows.sum()), 'sequence')} {cause}.")
    came = after.waits < NO_TIME if ticks is None else after.waits <= ticks
    values = tuple(sorted((outcome, f"no {outcome}")))
    codes = np.where(watched, came == values.index(outcome), -1).astype(np.int32)
    cut = replace(cut_at(data, first), label=Attribute("outcome", codes, values))
    return Watched(cut, within, notes)


def within_note(outcome: str, within: object) -> str:
    return f"{outcome} counts if it comes within {within} of the cut (" + option("within") + ")."


class _Followed(NamedTuple):
    too_early: Array  # whether the outcome came by the landmark
    reached: Array  # whether it got to the landmark without the outcome
    after: FollowUps


@per_sequence
def _follow(data: Sequences, outcome: str, first: Duration) -> _Followed:
    """What each sequence says by itself. A quiet one still reaches a landmark in time."""
    kept, is_outcome, times = _is_kept(data, first), _is_item(data, outcome), data.event_times()
    too_early, last_times = data.sums(kept & is_outcome) > 0, -data.minima(-times)
    reached = (data.sums(data.scopes > 0) >= (first if isinstance(first, int) else 1)) & ~too_early
    if isinstance(first, int) or not len(times):
        landmarks = -data.minima(np.where(kept, -times, NO_TIME))
    else:
        landmarks = data.earliest_times() + int(data.clock.ticks(first, option("first")))
    outcome_times = data.minima(np.where(is_outcome, times, NO_TIME))
    waits = np.where(reached & (outcome_times < NO_TIME), outcome_times - landmarks, NO_TIME)
    return _Followed(too_early, reached, FollowUps(landmarks, waits, last_times))


def cut_at(data: Sequences, first: Duration | None) -> Sequences:
    """Each sequence up to the landmark."""
    return data if first is None else _cut(data, first)


def usual_landmark(data: Sequences, outcome: str) -> int:
    """The lower quartile of the steps before the outcome, and at least one step."""
    positions = _first_positions(data, outcome)
    return max(_lower_quartile(positions[positions < NO_TIME] - 1), 1)


def check_outcome(outcome: str, items: list[str]) -> None:
    if outcome not in items:
        lacking = f" names {outcome!r}, but the data has no such item."
        raise SeqmineError(option("outcome"), lacking, did_you_mean(outcome, items))


def landmark_text(first: Duration) -> str:
    return counted(first, "step") if isinstance(first, int) else str(first)


@per_sequence
def _first_positions(data: Sequences, item: str) -> Array:
    return data.minima(np.where(_is_item(data, item), data.event_positions(), NO_TIME))


def _lower_quartile(values: Array) -> int:
    return int(np.sort(values)[(len(values) - 1) // 4]) if len(values) else 0


def _is_item(data: Sequences, name: str) -> Array:
    code = data.item_code(name)
    return np.asarray(data.items == (-1 if code is None else code))


def _is_kept(data: Sequences, first: Duration) -> Array:
    """Whether each event comes by the landmark."""
    if isinstance(first, int) or not len(data.items):
        return data.event_positions() <= (first if isinstance(first, int) else 0)
    if data.clock.kind != "date":
        raise SeqmineError(
            option("first", first),
            " is a duration, but the data has no dates. Give a number of steps, or name a date "
            "column with ",
            option("time"),
            ".",
        )
    elapsed = data.event_times() - np.repeat(data.earliest_times(), data.lengths)
    return np.asarray(elapsed <= int(data.clock.ticks(first, option("first"))))


@part_by_part
def _cut(data: Sequences, first: Duration) -> Sequences:
    events = np.flatnonzero(_is_kept(data, first))
    # An event's scope is the widest boundary since the last one that was kept.
    scopes = np.maximum.reduceat(np.append(data.scopes, np.uint8(0)), np.append(0, events + 1))
    return data.with_events(events, np.searchsorted(events, data.offsets), scopes[:-1])
