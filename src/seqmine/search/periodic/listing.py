"""Listing the sequences in which given itemsets qualify or once did, with their occurrences."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, Record, inlined, kernel
from seqmine.core.compiled.intrinsics import copy
from seqmine.core.pattern_list import PatternList
from seqmine.core.store import Sequences, events_by_item
from seqmine.search.gaps import step_numbers
from seqmine.search.periodic.lists import (
    OCCURRENCE,
    HabitLog,
    RegularityTests,
    habit_of,
    list_steps,
    sequence_end,
)

HABIT = np.dtype(
    [
        *((name, "i8") for name in ("pattern", "sequence", "occurrences", "utility", "total")),
        *((name, "i8") for name in ("first", "last")),  # the sequence's two ends
        *((name, "f8") for name in ("average", "deviation")),
        ("lapsed", "?"),  # it qualifies only up to its last occurrence, and is measured to there
    ],
    align=True,
)
_BATCH_OCCURRENCES = 1 << 20


class Habits(NamedTuple):
    records: Array
    occurrences: Array  # those of each record, back to back; `begin` is the step's first event


class _StepsByItem(NamedTuple):
    steps: Array
    last_steps: Array  # by sequence
    # The steps that hold item `i` are `holders[bounds[i]:bounds[i + 1]]`.
    holders: Array
    bounds: Array


def find_habits(data: Sequences, tests: RegularityTests, patterns: PatternList) -> Iterator[Habits]:
    """Yields at least once."""
    (steps, log), counts = list_steps(data, tests, by_step=True), events_by_item(data)
    index = _StepsByItem(
        steps,
        np.cumsum(np.bincount(steps["sequence"])) - 1,
        step_numbers(data)[np.argsort(data.items, kind="stable")],
        np.append(0, np.cumsum(counts)),
    )
    items, bounds = patterns.packed().items, np.append(0, np.cumsum(patterns.lengths))
    room, done = _BATCH_OCCURRENCES + int(counts.max(initial=0)), 0
    while True:
        found = Habits(np.empty(room, HABIT), np.empty(room, OCCURRENCE))
        done, records, occurrences = _list_habits(index, log, items, bounds, done, found)
        yield Habits(found.records[:records], found.occurrences[:occurrences])
        if done == len(patterns):
            return


@inlined
def _match(steps: Array, number: int, itemset: Array, log: HabitLog, occurrence: Record) -> bool:
    """Whether the step holds the itemset. The occurrence's `end` is the step's number."""
    step, matched = steps[number], 0
    copy(occurrence, step)
    occurrence.end = number
    for event in range(step.begin, step.end):
        if matched < len(itemset) and log.items[event] == itemset[matched]:
            occurrence.utility += log.utilities[event]
            matched += 1
    return matched == len(itemset)


@inlined
def _record_habit(occurrences: Array, last_steps: Array, log: HabitLog, record: Record) -> bool:
    latest = occurrences[len(occurrences) - 1]
    whole = log.histories[last_steps[latest.sequence]]
    for lapsed in (False, True):
        history = log.histories[latest.end] if lapsed else whole
        habit = habit_of(occurrences, history, not lapsed, log)
        if habit.occurrences:
            record.sequence, record.lapsed = latest.sequence, lapsed
            record.first, record.last, record.total = whole.first, whole.last, history.total
            record.occurrences, record.utility, record.average, record.deviation = habit
            return True
    return False


@kernel
def _list_habits(
    index: _StepsByItem, log: HabitLog, items: Array, bounds: Array, done: int, found: Habits
) -> tuple[int, int, int]:
    """Returns the patterns done, and the records and occurrences written."""
    records, kept, listed = 0, 0, found.occurrences
    while done + 1 < len(bounds) and kept < _BATCH_OCCURRENCES:
        itemset, begin, stop = items[bounds[done] : bounds[done + 1]], kept, kept
        for step in index.holders[index.bounds[itemset[0]] : index.bounds[itemset[0] + 1]]:
            stop += _match(index.steps, step, itemset, log, listed[stop])
        while begin < stop:
            end = sequence_end(listed, begin, stop)
            if _record_habit(listed[begin:end], index.last_steps, log, found.records[records]):
                found.records[records].pattern = done
                records += 1
                for place in range(begin, end):  # the last at each position stays
                    copy(listed[kept], listed[place])
                    kept += place + 1 == end or listed[place + 1].position > listed[place].position
            begin = end
        done += 1
    return done, records, kept
