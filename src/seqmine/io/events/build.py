"""From a table with one row for each event to sequences."""

from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.options.reading import ReadOptions
from seqmine.core.sorting import (
    Integers,
    changes,
    dense_ranks,
    is_sorted,
    least,
    picked,
    stable_order,
)
from seqmine.core.store import NO_TIME, Sequences
from seqmine.core.summary import Tally
from seqmine.io.assembly import assembled
from seqmine.io.events.attributes import read_attribute
from seqmine.io.events.doubts import check_single_items
from seqmine.io.events.roles import RANK
from seqmine.io.events.rows import Rows
from seqmine.io.events.timing import first_times, read_timing
from seqmine.io.events.utilities import add_utilities
from seqmine.io.hierarchy import item_paths, with_hierarchy
from seqmine.io.table import KEY_DIVIDER
from seqmine.io.values.codes import Coded
from seqmine.io.values.exact import Exact
from seqmine.io.values.numerals import read_numbers

# With this many groups, it is no chance that all begin at time 0 or 1.
_SEVERAL_GROUPS = 4


def read_events(rows: Rows, options: ReadOptions, in_arrival_order: bool = False) -> Sequences:
    """The sequences, ordered by their first time and id, or by where they first appear."""
    log = _EventLog(rows, options, in_arrival_order)
    log.put_in_order()
    draft, utilities = log.draft()
    data = assembled(draft, utilities)
    # A stream shows the notes of only one batch, so the count would mislead.
    if not in_arrival_order and (repeats := len(draft.items) - len(data.items)):
        rows.notes.append(Tally("Merged ", repeats, "row", " with the same item in the same step."))
    data = replace(data, summary=rows.summary())
    return data if log.paths is None else with_hierarchy(data, log.paths[:, 0], log.paths[:, 1:])


class _EventLog:
    """The rows that are events. Each column is let go once it is read, to keep memory low."""

    decimals = 0  # of the utilities
    sessions: Coded | None = None  # each row's

    def __init__(self, rows: Rows, options: ReadOptions, in_arrival_order: bool) -> None:
        self.rows, self.options = rows, options
        times, self.clock, moments = read_timing(rows, options)
        owners = _ranked_sequences(rows, None if in_arrival_order else times)
        self.ids, self.starts = owners.values, None
        if times is not None and self.clock.kind == "date" and {RANK, "quantity"} & {*rows.roles}:
            self.starts = first_times(rows, options, times)
        self.attribute_readers = [
            partial(read_attribute, rows, role, column, owners, moments)
            for role in ("attributes", "label", "entity")
            for column in rows.whole.pop(role, ())
        ]
        rows.whole.pop("time", None)
        del rows.keys
        items = rows.checked("item", rows.take("item")[0].as_names())
        if rows.doubts_names and options.get("split") is None:
            rows.notes += check_single_items(items)
        self.item_names, groups = items.values, rows.take("hierarchy")
        self.paths = item_paths(items, groups) if groups else None
        # Later steps add any utility, and each group as "level 1", "level 2" and so on.
        self.events = {
            "sequence": picked(owners.codes, rows.kept),
            "moment": moments,
            "item": items.codes,
        }
        if times is not None and times is not moments:
            self.events["time"] = times

    @property
    def times(self) -> Integers:
        return self.events.get("time", self.events["moment"])

    @property
    def groups(self) -> list[Integers]:
        """Each event's sequence, and its group at each level, outermost first."""
        return [codes for name, codes in self.events.items() if name.startswith(("seq", "level"))]

    def put_in_order(self) -> None:
        """Sort the events, net their returns, and cut any sessions."""
        rows, events, order = self.rows, self.events, self._order_with_levels()
        self.decimals, remaining = add_utilities(events, rows, self.options, self.item_names)
        if (gap := self.options.get("session_gap")) is not None:
            events["row"] = picked(np.arange(rows.count, dtype=np.int32), rows.kept)
            rows.roles = rows.roles | {"session": rows.roles["time"]}
        if gap is not None or (remaining is None and RANK not in rows.roles):
            self.starts = None  # the events show them
        if remaining is None:
            self._rearrange(order)
        else:
            self._rearrange(remaining if order is None else order[picked(remaining, order)])
            items = Coded(events["item"], self.item_names).without_unused()
            events["item"], self.item_names = items.codes, items.values
        if gap is not None and len(self.ids):
            self._cut_sessions(int(self.clock.ticks(gap, option("session_gap"))))

    def draft(self) -> tuple[Sequences, Exact | None]:
        """The sequences, whose itemsets are not yet tidy, and their utilities."""
        rows, events = self.rows, self.events
        attributes = [read(self.sessions) for read in self.attribute_readers]
        self.attribute_readers.clear()
        self._count_interruptions()
        draft = Sequences(
            offsets=np.searchsorted(
                events["sequence"], np.arange(len(self.ids) + 1, dtype=np.int32)
            ),
            items=events["item"],
            scopes=_scopes(events["moment"], self.groups),
            item_names=self.item_names,
            ids=self.ids.alias("sequence"),
            times=self.times if "time" in rows.roles else None,
            starts=self.starts,
            clock=self.clock,
            levels=rows.roles.get("levels", ()),
            entity=attributes.pop() if "entity" in rows.roles else None,
            label=attributes.pop() if "label" in rows.roles else None,
            attributes=tuple(attributes),
            summary=rows.summary(),
        )
        self.events = {}
        return draft, Exact(events["utility"], self.decimals) if "utility" in events else None

    def _rearrange(self, order: NDArray[Any] | None) -> None:
        for name in self.events:  # one at a time, so that only one is held twice
            self.events[name] = picked(self.events[name], order)

    def _order_with_levels(self) -> Integers | None:
        keys = [self.events["sequence"], self.events["moment"]]
        levels = [self.rows.ids("levels", column).codes for column in self.rows.take("levels")]
        order = stable_order(keys)
        if levels and (changes(*levels, order=order) & ~changes(*keys, order=order)).any():
            # Of the groups that share a moment, the one that began first comes first.
            levels = list(accumulate(levels, partial(_nested_ranks, keys[1]), initial=keys[0]))[1:]
            if self.clock.kind == "number":
                self._refuse_local_times(levels[-1])
            order = stable_order([*keys, *levels])
        self.events |= {f"level {depth}": groups for depth, groups in enumerate(levels, 1)}
        return order

    def _refuse_local_times(self, groups: Integers) -> None:
        starts, roles = least(self.times, groups, groups.max() + 1), self.rows.roles
        is_nested = len(starts) >= max(_SEVERAL_GROUPS, len(self.ids) + 1)
        if is_nested and starts.min() == starts.max() in (0, 1) and self.times.max() > starts[0]:
            (outer, *inner), time = roles["levels"], roles["time"][0]
            raise SeqmineError(
                f"In {self.rows.table.source}, column {time!r} starts again in each "
                f"{roles['levels'][-1]!r}, so it cannot order the groups. Give ",
                option("time", outer) + " with " + option("then_by", [*inner, time]) + ".",
            )

    def _cut_sessions(self, longest: int) -> None:
        """Make a sequence of each spell of activity, in the order of their first times."""
        events, opens = self.events, changes(self.events["sequence"])
        opens[1:] |= np.diff(self.times) > longest
        whose = events["sequence"][opens]
        number = pl.int_range(1, pl.len() + 1).over("owner")
        spells = pl.DataFrame({"owner": whose, "id": self.ids.gather(whose)})
        ids = spells.select(pl.concat_str("id", number, separator=KEY_DIVIDER)).to_series()
        sessions = Coded(np.cumsum(opens, dtype=np.int32) - 1, ids)
        sessions = sessions.keeping(np.argsort(self.times[opens], kind="stable"))
        by_row = np.full(self.rows.count, -1, np.int32)
        by_row[events.pop("row")] = events["sequence"] = sessions.codes
        self.ids, self.sessions = sessions.values, Coded(by_row, sessions.values)
        self._rearrange(stable_order([sessions.codes]))

    def _count_interruptions(self) -> None:
        if len(groups := self.groups) == 1 or is_sorted(groups):
            return
        runs = changes(*groups)
        if again := int(runs.sum() - dense_ranks([key[runs] for key in groups]).max() - 1):
            cause = " where one came back after another, so that no pattern runs against the times."
            self.rows.notes.append(Tally("Started ", again, "new group", cause))


def _ranked_sequences(rows: Rows, times: Integers | None) -> Coded:
    """Code the rows' `keys` by the sequences' final order."""
    keys, counting = rows.keys, rows.kept
    for ranks in rows.whole.pop(RANK, ()):
        counting = (keys.codes >= 0) & (True if rows.wanted is None else rows.wanted)
        times = read_numbers(ranks.only(counting), 0, blank=0).values
    owners = picked(keys.codes, counting)
    firsts = least(np.arange(len(owners)) if times is None else times, owners, len(keys.values))
    present = np.flatnonzero(firsts != NO_TIME)
    order = picked(present, stable_order([firsts[present]]))
    rows.keys = keys.keeping(order)
    rows.owners = rows.keys.values, firsts[order]
    return rows.keys


def _nested_ranks(moments: Integers, outer: Integers, inner: Integers) -> Integers:
    """The place of each row's inner group: by its outer group, its first moment and its code."""
    # A group's rows mostly stand together, and one row can speak for such a run.
    runs = np.flatnonzero(changes(outer, inner))
    groups = dense_ranks([outer[runs], inner[runs]])
    firsts = least(np.minimum.reduceat(moments, runs), groups, len(runs))[groups]
    return np.repeat(dense_ranks([outer[runs], firsts, groups]), np.diff(runs, append=len(outer)))


def _scopes(moments: Integers, groups: list[Integers]) -> NDArray[np.uint8]:
    scopes = changes(moments).view(np.uint8)
    for scope, key in enumerate(reversed(groups), 2):
        # A new sequence opens with the top scope, which is that of the outermost level.
        np.maximum(scopes, changes(key) * np.uint8(min(scope, len(groups))), out=scopes)
    return scopes
