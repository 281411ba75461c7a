"""The HUPFPS-list, and the test of whether an itemset is a habit in one sequence.

An itemset's list is its *occurrences*, in order: the steps that hold it, in those sequences where
it or a larger itemset can still qualify. Occurrences at one position count once.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from seqmine.core.clock import FOREVER
from seqmine.core.compiled import Array, Record, inlined, kernel, unsigned
from seqmine.core.limits import MAX_MAGNITUDE
from seqmine.core.options.amounts import at_least
from seqmine.core.store import Sequences, count_steps
from seqmine.search.periods import Stability, next_lability

# `begin:end` is a range of *entries*: the step's later events that can still be added.
OCCURRENCE = np.dtype(
    [("position", "i8"), ("utility", "i8"), ("begin", "u4"), ("end", "u4"), ("sequence", "u4")]
)
# A sequence's two ends and its total utility, and the thresholds as whole numbers for it.
HISTORY = np.dtype([(one, "i8") for one in ("first", "last", "total", "min_count", "min_utility")])
# The largest allowed spread, n * sum(x^2) - sum(x)^2, of n periods. It can exceed 64 bits.
SPREAD = np.dtype([("rounded", "f8"), ("low_bits", "u8")])
_FAR_APART = 2.0**62


class RegularityTests(NamedTuple):
    """What an itemset must pass in a sequence. Periods are in ticks if `calendar`, else steps."""

    calendar: bool
    stability: Stability
    min_occurrences: int
    min_support_ratio: Fraction
    min_utility_ratio: Fraction | None
    max_std: Fraction | None


class HabitLog(NamedTuple):
    """A log's events, and those tests as whole numbers for it."""

    items: Array
    utilities: Array
    histories: Array
    stability: Stability
    max_spreads: Array  # by n; empty if the deviation is not limited
    calendar: bool


class Habit(NamedTuple):
    occurrences: int  # 0 if it fails a test
    utility: int
    average: float
    deviation: float


def list_steps(data: Sequences, tests: RegularityTests, by_step: bool) -> tuple[Array, HabitLog]:
    """The empty itemset's list, which has every step, and the log with a history for each sequence.

    With `by_step`, each step has one: that of its sequence, had it ended there.
    """
    steps, utilities = np.empty(count_steps(data), OCCURRENCE), data.event_utilities()
    histories = np.zeros(len(steps) if by_step else len(data), HISTORY)
    times = tests.stability.rounded(data.event_times()) if tests.calendar else data.offsets[:0]
    earned = utilities * ~data.hierarchy.is_group[data.items] if data.hierarchy else utilities
    _list_steps(data.offsets, data.scopes, times, earned, steps, histories, by_step)
    _set_thresholds(histories, tests)
    spreads: list[int] = []
    if tests.max_std is not None:
        above, below = (tests.max_std**2).as_integer_ratio()
        spreads = [above * count * count // below for count in range(data.longest + 2)]
    limits = np.array([(float(spread), spread % 2**64) for spread in spreads], SPREAD)
    log = HabitLog(data.items, utilities, histories, tests.stability, limits, tests.calendar)
    return steps, log


@kernel
def _list_steps(
    offsets: Array,
    scopes: Array,
    times: Array,
    earned: Array,
    steps: Array,
    histories: Array,
    by_step: bool,
) -> None:
    """Each history's `min_count` is left as the number of its distinct positions."""
    count = 0
    for sequence in range(len(offsets) - 1):
        first = last = positions = total = 0
        for event in range(unsigned(offsets[sequence]), unsigned(offsets[sequence + 1])):
            if scopes[event]:
                position = times[event] if len(times) else last + 1
                first = position if len(times) and not positions else first
                positions, last = positions + (position > last or not positions), position
                step = steps[count]
                step.position, step.utility, step.begin, step.sequence = last, 0, event, sequence
                count += 1
            steps[count - 1].end = event + unsigned(1)
            total += earned[event]
            one = histories[count - 1 if by_step else sequence]
            one.first, one.last, one.total, one.min_count = first, last, total, positions


def _set_thresholds(histories: Array, tests: RegularityTests) -> None:
    counts, totals, never = histories["min_count"], histories["total"], MAX_MAGNITUDE + 1
    fewest = min(tests.min_occurrences, never)
    counts[:] = np.maximum(at_least(tests.min_support_ratio, counts), fewest)
    if tests.calendar and tests.stability.max_period < FOREVER:
        # No wait in so short a history could be too long, so it shows no habit.
        counts[histories["last"] - histories["first"] < tests.stability.max_period] = never
    histories["min_utility"] = -MAX_MAGNITUDE
    if tests.min_utility_ratio is not None:
        least = at_least(tests.min_utility_ratio, totals)
        histories["min_utility"] = np.where(totals > 0, least, never)


@inlined
def sequence_end(occurrences: Array, begin: int, end: int) -> int:
    """Where the run of occurrences in one sequence, which starts at `begin`, ends."""
    sequence = occurrences[begin].sequence
    while begin < end and occurrences[unsigned(begin)].sequence == sequence:
        begin += 1
    return begin


@inlined
def _moments(
    occurrences: Array, first: int, last: int, count: int, max_spreads: Array
) -> tuple[float, float, bool]:
    """The mean and deviation of the `count` periods from `first` to `last`, and if that passes."""
    average = (last - first) / count
    centre = int(average)
    excess, squares, low_bits = last - first - count * centre, 0.0, np.uint64(0)
    previous, index = first, 0
    for _ in range(count):
        while index < len(occurrences) and occurrences[unsigned(index)].position == previous:
            index += 1
        position = occurrences[unsigned(index)].position if index < len(occurrences) else last
        offset, previous = abs(position - previous - centre), position
        squares += float(offset) * float(offset)
        low_bits += np.uint64(offset) * np.uint64(offset)
    spread, within = max(count * squares - float(excess) * float(excess), 0.0), True
    if len(max_spreads):
        # Floats decide between numbers that are far apart, and the low bits between the rest.
        allowed = max_spreads[count]
        room = allowed.low_bits + np.uint64(excess * excess) - np.uint64(count) * low_bits
        far_apart = abs(allowed.rounded - spread) > _FAR_APART
        within = spread < allowed.rounded if far_apart else bool(np.int64(room) >= 0)
    return average, math.sqrt(spread) / count, within


@inlined
def habit_of(occurrences: Array, history: Record, with_last_wait: bool, log: HabitLog) -> Habit:
    """Apply every test to an itemset's occurrences in one sequence."""
    max_period, latest = log.stability.max_period, history.first
    count = utility = lability = worst = 0
    for occurrence in occurrences:
        utility += occurrence.utility
        if count == 0 or occurrence.position > latest:
            lability = next_lability(lability, occurrence.position - latest, max_period)
            count, latest, worst = count + 1, occurrence.position, max(worst, lability)
    worst = max(worst, next_lability(lability, history.last - latest, max_period))
    enough = count >= history.min_count and utility >= history.min_utility
    if not enough or worst > log.stability.max_lability:
        return Habit(0, 0, 0.0, 0.0)
    first, last, periods = history.first, history.last, count + with_last_wait
    if log.calendar:
        first, last, periods = occurrences[0].position, latest, count - 1
    if periods == 0:
        return Habit(count, utility, (history.last - history.first) / 2, 0.0)
    average, deviation, steady = _moments(occurrences, first, last, periods, log.max_spreads)
    return Habit(count * steady, utility, average, deviation)
