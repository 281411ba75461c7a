"""Sequences from a feed that interleaves its users: each ends once it has been idle too long."""

import heapq
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise
from operator import attrgetter

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.io.table import excerpt
from seqmine.stream.records import (
    FINE_TICKS,
    Arrival,
    Event,
    InputRecord,
    Stratum,
    UserValues,
    lowest_terms,
)
from seqmine.stream.state import OpenSessions

MOST_OPEN_EVENTS = 1_000_000
MAX_REMEMBERED_USERS = 100_000
# The lead among the following events that settles a leap of the clock, and that undoes one.
_TO_SETTLE, _TO_UNDO = 5, 100
# A user's own clock may be wrong throughout, so its later events hardly speak for it.
_WEAK_VOTE = 1 / 40
# A session that outlasts the time allowed for an outcome by this many gaps may never end.
_GAPS_WAITED = 10
_LONG_AGO = -(10**60)
_get_order_key = attrgetter("time", "time_remainder")


class _InputExhausted(Exception):
    """The input has ended before its events decided whether the clock leaps."""


class Sessions:
    def __init__(self, saved: OpenSessions, gap: int, splits_ties: bool) -> None:
        self.saved, self._gap, self._splits_ties = saved, gap, splits_ties
        self._held = sum(map(len, saved.events.values()))
        self._last_times = {
            user: max(event.time for event in events) for user, events in saved.events.items()
        }
        held = chain.from_iterable(saved.events.values())
        self._labels = {event.id: event.label for event in held if event.label is not None}
        # A heap. A session's entry is brought up to date only when it comes to the top.
        self._idlest = sorted((time, user) for user, time in self._last_times.items())
        self._seen = self._left_out = 0

    def follow(self, events: Iterator[Event], flush: bool = True) -> Iterator[InputRecord]:
        """Each event once it is taken in, after the sessions that it ends.

        One wrong time must not make all the rest late, so the events that follow have a say
        whenever the clock would move by more than the gap. If `events` ends before they have
        decided, the undecided events stay in `saved.pending`, unless `flush` is set.
        """
        saved, gap, pending = self.saved, self._gap, self.saved.pending

        def upcoming() -> Iterator[Event]:
            yield from list(islice(pending, 1, None))
            for event in events:
                pending.append(event)
                yield event
            if not flush:
                raise _InputExhausted

        if saved.skipped_times is None:  # the clock may have come by any leap
            saved.skipped_times = (
                range(0) if saved.clock is None else range(_LONG_AGO, saved.clock - gap)
            )
        # An event stays at the head of `pending` until it is added, as a checkpoint may intervene.
        with suppress(_InputExhausted):
            while event := pending[0] if pending else next(events, None):
                if not pending:
                    pending.append(event)
                passed = saved.skipped_times
                clock = _LONG_AGO if saved.clock is None else saved.clock
                if event.time - clock > gap:
                    behind = range(clock - gap, event.time - gap)
                    if _doubt(behind, event.id, upcoming(), _TO_SETTLE) > 1:
                        self._seen += 1
                        self._leave_out()
                        yield pending.popleft()
                        continue
                    is_first = saved.clock is None
                    saved.skipped_times = range(0) if is_first else range(clock + 1, behind.stop)
                elif (
                    event.time in passed
                    and _doubt(passed, None, upcoming(), _TO_UNDO) >= _TO_SETTLE
                ):
                    yield from self.ended_by(None)
                    saved.clock, saved.skipped_times = None, range(0)
                elif passed.start == _LONG_AGO:
                    saved.skipped_times = range(0)
                yield from self.ended_by(event.time)
                self._seen += 1
                self.add(event)
                yield pending.popleft()
        if flush:
            saved.skipped_times = None

    def earliest_start(self, within: int) -> float:
        """When the oldest open session that is still worth waiting for began."""
        since = (self.saved.clock or 0) - within - _GAPS_WAITED * self._gap
        starts = (events[0].time for events in self.saved.events.values())
        return next((start for start in starts if start >= since), math.inf)

    def is_too_late(self, event: Event) -> bool:
        return self.saved.clock is not None and self.saved.clock - event.time > self._gap

    def check_order(self, few: int = 20, share: float = 0.5) -> None:
        """Refuse input of which more than `few` events, and this share of all, were left out."""
        if self._left_out > max(few, share * self._seen):
            raise SeqmineError(
                f"The input is not in time order: {self._left_out:,} of {self._seen:,} events are "
                "more than " + option("session_gap") + " out of place. Sort its rows by time."
            )

    def ended_by(self, time: int | None) -> Iterator[Arrival]:
        """The sessions that end before an event at this time, or all of them, the idlest first."""
        while self._idlest and (time is None or time - self._idlest[0][0] > self._gap):
            last_time, user = heapq.heappop(self._idlest)
            if last_time < self._last_times[user]:
                heapq.heappush(self._idlest, (self._last_times[user], user))
                continue
            del self._last_times[user]
            if events := self.saved.events.pop(user, None):
                self._held -= len(events)
                yield self._sequence(events)

    def add(self, event: Event) -> None:
        """A late event takes its place in time, unless it is late by more than the gap."""
        saved, user = self.saved, event.id
        if saved.clock is None or event.time >= saved.clock:
            saved.clock = event.time
        elif self.is_too_late(event):
            self._leave_out()
            return
        else:
            saved.late += 1
        if event.label is not None and self._labels.setdefault(user, event.label) != event.label:
            raise SeqmineError(
                f"One session of {excerpt(user)} has the labels {excerpt(self._labels[user])} and "
                f"{excerpt(event.label)}. A sequence has one label."
            )
        if user not in self._last_times:
            heapq.heappush(self._idlest, (event.time, user))
        self._last_times[user] = max(self._last_times.get(user, event.time), event.time)
        saved.events.setdefault(user, []).append(event)
        self._held += 1
        if self._held > MOST_OPEN_EVENTS:
            longest = max(saved.events.values(), key=len)
            raise SeqmineError(
                f"The open sessions hold more than {MOST_OPEN_EVENTS:,} events, which is the "
                f"limit. That of {excerpt(longest[0].id)} has {len(longest):,}. Leave out any "
                "user who never pauses, or lower ",
                option("session_gap") + ".",
            )

    def take_back(self, event: Event) -> None:
        if self.saved.pending and self.saved.pending[-1] == event:
            self.saved.pending.pop()
        elif event in (events := self.saved.events.get(event.id, [])):
            events.remove(event)
            if not events:
                del self.saved.events[event.id]
            if all(one.label is None for one in events):
                self._labels.pop(event.id, None)

    def _leave_out(self) -> None:
        self.saved.too_late += 1
        self._left_out += 1
        self.check_order(few=1000)  # a feed may never end

    def _sequence(self, events: list[Event]) -> Arrival:
        events.sort(key=_get_order_key)
        user, levels = events[0].id, len(events[0].groups)
        scopes = [levels + 1]
        for before, event in pairwise(events):
            left = (
                levels + 1 - at for at in range(levels) if before.groups[at] != event.groups[at]
            )
            is_later = _get_order_key(event) > _get_order_key(before)
            scopes.append(next(left, int(self._splits_ties or is_later)))
        times = lowest_terms([event.time for event in events], FINE_TICKS)
        items = [event.item for event in events]
        label, stratum, entity = self._resolve_values(user, events)
        return Arrival(user, label, stratum, items, scopes, *times, entity=entity or user)

    def _resolve_values(
        self, user: str, events: list[Event]
    ) -> tuple[str | None, Stratum, str | None]:
        """A closed session's label, stratum and entity. Also updates `saved.user_values`.

        A missing value is inherited as in `read_attribute`, from the user's earlier sessions: the
        earliest stratum and entity, and the label if they have only one.
        """
        label, user_values = self._labels.pop(user, None), self.saved.user_values
        stratum = _coalesce_strata([event.stratum for event in events])
        entity = next((event.entity for event in events if event.entity is not None), None)
        earlier_json = user_values.pop(user, None)
        earlier = UserValues.from_json(earlier_json) if earlier_json else UserValues()
        has_conflict = earlier.has_label_conflict or len({label, earlier.label} - {None}) > 1
        merged = UserValues(
            label=None if has_conflict else label or earlier.label,
            stratum=_coalesce_strata([earlier.stratum, stratum]),
            entity=earlier.entity or entity,
            has_label_conflict=has_conflict,
        )
        if any(merged):
            user_values[user] = merged.to_json(user)
            if len(user_values) > MAX_REMEMBERED_USERS:
                user_values.popitem(last=False)
        self.saved.inherited_label_count += label is None and earlier.label is not None
        stratum = _coalesce_strata([stratum, earlier.stratum])
        return label or earlier.label, stratum, entity or earlier.entity


def _coalesce_strata(strata: Sequence[Stratum]) -> Stratum:
    """The first value in `strata` that is not None, separately for each stratum column."""
    first = next((stratum for stratum in strata if stratum is not None), None)
    if not isinstance(first, list) or None not in first:
        return first
    columns = zip(*filter(None, strata), strict=True)
    return [next((value for value in column if value is not None), None) for column in columns]


def _doubt(behind: range, user: str | None, events: Iterator[Event], most: int) -> float:
    """The events whose times a leap leaves `behind`, less those that go along with it."""
    doubt = 0.0
    for event in events:
        if event.time in behind:
            doubt += 1
        else:
            doubt -= _WEAK_VOTE if event.id == user or event.time < behind.start else 1
        if not -_TO_SETTLE < doubt < most:
            break
    return doubt
