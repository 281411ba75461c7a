"""Sequences and events one at a time, by names and not by codes, and a window as a store."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from seqmine.core.clock import DATES, Clock
from seqmine.core.compiled import Array
from seqmine.core.errors import SeqmineError
from seqmine.core.limits import MAX_MAGNITUDE
from seqmine.core.messages import option
from seqmine.core.options.amounts import Duration
from seqmine.core.store import Attribute, Sequences
from seqmine.core.summary import ReadSummary
from seqmine.io.assembly import assembled
from seqmine.io.table import owners_of
from seqmine.miners.comparison.labels import attribute_of

# Batches differ in their ticks, so a stream's own clocks count in these, for one unit of time.
FINE_TICKS = 10**18
# One column's value, or a list with a value for each of several.
Stratum: TypeAlias = str | list[str | None] | None
# The attribute that carries `Event.time_remainder` in a batch whose rows are sequences.
TIME_REMAINDER = "\0time remainder"
compact = json.JSONEncoder(separators=(",", ":")).encode


@dataclass(frozen=True)
class Form:
    """What all the sequences of a stream have in common."""

    clock: Literal["position", "number", "date"] = "position"
    levels: int = 0

    def fine_ticks(self, length: Duration, keyword: str) -> int:
        """An option's length of time. One that does not suit the clock is refused."""
        return int(Clock(self.clock).ticks(length, option(keyword)) * FINE_TICKS)


class Event(NamedTuple):
    """One row of a feed in time order. Its time is in `FINE_TICKS`."""

    id: str
    label: str | None
    stratum: Stratum
    item: str
    time: int
    groups: list[str | None]  # its value at each level of nesting
    entity: str | None = None
    time_remainder: int = 0  # nanoseconds after `time`, which order events with equal times

    @property
    def json(self) -> str:
        """Fingerprints hash this, so it must not change. It omits `time_remainder`."""
        event = self._replace(time_remainder=0) if self.time_remainder else self
        return compact(event.to_list())

    def to_list(self) -> list[Any]:
        """As the state file stores it."""
        values = [self.id, self.label, self.stratum, self.item, self.time, self.groups]
        if self.time_remainder:
            return [*values, self.entity, self.time_remainder]
        return values if self.entity is None else [*values, self.entity]


class UserValues(NamedTuple):
    """The values that a user's session inherits if its own events have none."""

    label: str | None = None
    stratum: Stratum = None
    entity: str | None = None
    has_label_conflict: bool = False  # then `label` is None, and stays so

    @classmethod
    def from_json(cls, text: str) -> "UserValues":
        _, label, stratum, entity, has_label_conflict = json.loads(text)
        return cls(label, stratum, entity, has_label_conflict)

    def to_json(self, user: str) -> str:
        """As the state file stores it."""
        return compact([user, self.label, self.stratum, self.entity, self.has_label_conflict])


class FollowUp(NamedTuple):
    """What came after a sequence's landmark, in `FINE_TICKS`."""

    landmark: int
    wait: int | None  # until the outcome
    last_time: int


@dataclass(frozen=True)
class Arrival:
    """One whole sequence. Its times are in lowest terms, so it reads the same in any batch."""

    id: str
    label: str | None
    stratum: Stratum
    items: list[str]
    scopes: list[int]
    times: list[int] | None = None
    ticks_per_unit: int = 1
    follow_up: FollowUp | None = field(default=None, compare=False)
    entity: str | None = None  # the user that it shares with other sequences

    @cached_property
    def json(self) -> str:
        """Kept, because each checkpoint lists the whole window."""
        return compact(self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """As the state file stores it. Fingerprints hash this, so it must not change."""
        fields = {
            "id": self.id,
            "label": self.label,
            "stratum": self.stratum,
            "items": self.items,
            "scopes": self.scopes,
            "times": self.times,
            "ticks_per_unit": self.ticks_per_unit,
        }
        return fields if self.entity is None else fields | {"entity": self.entity}

    def stratum_at(self, column: int) -> str | None:
        return self.stratum[column] if isinstance(self.stratum, list) else self.stratum

    def cut(self, steps: int | None, time: int, outcome: str | None) -> "Arrival":
        """Up to a landmark in steps, or else in time. An `outcome` labels it by what came next."""
        positions = list(accumulate(scope > 0 for scope in self.scopes))
        times = [one * FINE_TICKS // self.ticks_per_unit for one in self.times or positions]
        landmark = min(times, default=0) + time
        if steps:
            kept = [event for event, step in enumerate(positions) if step <= steps]
            landmark = max((times[event] for event in kept), default=0)
        else:
            kept = [event for event, at in enumerate(times) if at <= landmark]
        items, label, follow_up = [self.items[event] for event in kept], self.label, None
        if outcome is not None:
            outcomes = (at for at, item in zip(times, self.items, strict=True) if item == outcome)
            wait = min((at - landmark for at in outcomes), default=None)
            label = None if outcome in items else f"no {outcome}" if wait is None else outcome
            if label and max(positions, default=0) >= (steps or 1):
                follow_up = FollowUp(landmark, wait, max(times))
        # An event's scope is the widest boundary since the last one that was kept.
        scopes = [max(self.scopes[last + 1 : event + 1]) for last, event in pairwise([-1, *kept])]
        own, ticks = lowest_terms([times[event] for event in kept], FINE_TICKS)
        return Arrival(
            self.id,
            label,
            self.stratum,
            items,
            scopes,
            self.times and own,
            ticks,
            follow_up,
            self.entity,
        )


# What an input is made of.
InputRecord: TypeAlias = Arrival | Event


def lowest_terms(times: list[int], ticks_per_unit: int) -> tuple[list[int], int]:
    common = math.gcd(ticks_per_unit, *times)
    return [time // common for time in times], ticks_per_unit // common


def arrivals_of(data: Sequences, strata: Sequence[Attribute]) -> Iterator[Arrival]:
    names, bounds = data.item_names.to_list(), pairwise(data.offsets.tolist())
    entities = _get_entity_names(data)
    if "session" in data.summary.columns:
        owners = owners_of(data.sequence_ids())
        entities = [entity or owner for entity, owner in zip(entities, owners, strict=True)]
    for head, entity, (start, end) in zip(_heads(data, strata), entities, bounds, strict=True):
        items = [names[item] for item in data.items[start:end].tolist()]
        times, ticks = None, 1
        if data.times is not None and items:
            times, ticks = lowest_terms(data.times[start:end].tolist(), data.clock.ticks_per_unit)
        yield Arrival(*head, items, data.scopes[start:end].tolist(), times, ticks, entity=entity)


def events_of(
    data: Sequences, strata: Sequence[Attribute], levels: Sequence[str]
) -> Iterator[Event]:
    """From data in which each row is a sequence, and the levels are attributes."""
    attributes = {attribute.name: attribute.texts().to_list() for attribute in data.attributes}
    heads, names, ticks = _heads(data, strata), data.item_names.to_list(), data.clock.ticks_per_unit
    rows = (one.tolist() for one in (data.event_sequences(), data.items, data.event_times()))
    entities, remainders = _get_entity_names(data), list(map(int, attributes[TIME_REMAINDER]))
    for row, item, time in zip(*rows, strict=True):
        groups = [attributes[level][row] for level in levels]
        user, label, stratum = heads[row]
        fine_time = time * FINE_TICKS // ticks
        yield Event(
            user, label, stratum, names[item], fine_time, groups, entities[row], remainders[row]
        )


def _get_entity_names(data: Sequences) -> list[str | None]:
    return data.entity.texts().to_list() if data.entity else [None] * len(data)


def _heads(data: Sequences, strata: Sequence[Attribute]) -> list[tuple[str, str | None, Stratum]]:
    """Each sequence's id, label and stratum."""
    blank = [None] * len(data)
    labels = data.label.texts().to_list() if data.label else blank
    columns = [attribute.texts().to_list() for attribute in strata] or [blank]
    alike = columns[0] if len(columns) == 1 else map(list, zip(*columns, strict=True))
    return list(zip(data.sequence_ids().to_list(), labels, alike, strict=True))


def store_of(
    window: Sequence[Arrival], form: Form, summary: ReadSummary, strata: Sequence[str] = ()
) -> Sequences:
    """The sequences, with their labels, and with their strata as attributes of these names."""
    items = attribute_of("item", [item for one in window for item in one.items])
    ticks = math.lcm(*{one.ticks_per_unit for one in window})
    clock = DATES if form.clock == "date" else Clock(form.clock, ticks)
    entities = [one.entity for one in window]
    draft = Sequences(
        offsets=np.cumsum([0] + [len(one.items) for one in window]),
        items=items.codes,
        scopes=np.frombuffer(bytearray().join([bytes(one.scopes) for one in window]), np.uint8),
        item_names=pl.Series(items.values, dtype=pl.String),
        ids=pl.Series("sequence", [one.id for one in window], pl.String),
        times=None if form.clock == "position" else _times(window, clock),
        clock=clock,
        levels=tuple(f"level{number + 1}" for number in range(form.levels)),
        attributes=tuple(
            attribute_of(name, [one.stratum_at(at) for one in window])
            for at, name in enumerate(strata)
        ),
        label=attribute_of("label", [one.label for one in window]),
        entity=attribute_of("entity", entities) if any(entities) else None,
        summary=summary,
    )
    return assembled(draft, None)


def _times(window: Sequence[Arrival], clock: Clock) -> Array:
    times = [
        time * (clock.ticks_per_unit // one.ticks_per_unit)
        for one in window
        for time in one.times or ()
    ]
    if max(map(abs, times), default=0) > MAX_MAGNITUDE:
        raise SeqmineError("The times in one window have too many digits. Round them.")
    return np.array(times, np.int64)
