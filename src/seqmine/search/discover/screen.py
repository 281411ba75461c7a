"""Every link into one target that could pass, from one scan of the sequences that hold it.

Repeats happen only in those sequences, so the scan gives their expected counts. A first time could
happen anywhere: its expected count is that of all the steps which the source exposes, less that of
the steps at which the target was held already. Contexts are left to the exact count.

The scan is most of the run. It adds up 32-bit integers, whose table fits in the processor's cache.
"""

from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, inlined, kernel, unsigned
from seqmine.core.parallel import in_threads, pieces_of
from seqmine.core.sorting import first_from, picked, stable_order
from seqmine.search.discover.chance import FIRST, REPEAT, Chance, rate
from seqmine.search.discover.lanes import add_capped
from seqmine.search.discover.log import (
    SIZE_CLASSES,
    Log,
    crossed,
    visits_of,
    window_open,
)
from seqmine.search.discover.tally import MIN_LIFT
from seqmine.search.discover.windows import MOST_WINDOWS, SAME_STEP

# More than the rounding error of `exposures`, so that no link is lost to it.
_MARGIN = 1 - 1e-6
_MOST_UNITS = 1 << 30
_VISITS_PER_PIECE = 100_000


class Sources(NamedTuple):
    """The items that are tested, and their visits in the order of the steps."""

    items: Array
    step_starts: Array
    rows: Array  # by visit: its item's place in `items`
    until: Array  # by visit: where the windows of its item's next visit open, if it has one
    exposures: Array  # by row, window, period and size class: the first-time pace that it exposes
    most_expected: Array  # by observed count: above this expected count, a link fails
    units: Array  # by target: what 1 stands for among its expected counts


class Counts(NamedTuple):
    """One thread's working arrays."""

    observed: Array  # by row and window
    expected: Array  # likewise, in `units`; for first times, only where the target is held already
    sums: Array  # over the sequence's steps before each one
    gains: Array  # by step of the sequence, and window


def sources_of(log: Log, chance: Chance, items: Array, bar: float, threads: int) -> Sources:
    places = np.full(len(chance.is_group), -1, np.int32)
    places[items] = np.arange(len(items))
    rows = places[log.items]
    visits = np.flatnonzero(rows >= 0)
    visits = picked(visits, stable_order([log.steps[visits]]))
    steps = log.steps[visits]
    is_last = np.append(log.is_first[1:], True)[visits]
    until = np.where(is_last, log.ends[steps], log.opens[np.roll(log.steps, -1)[visits]])
    cells = chance.seasons.shape[2], SIZE_CLASSES
    exposures = np.zeros((len(items), len(log.closes), *cells), np.float32)

    def expose(own: slice) -> None:
        _add_up_exposures(log, chance.paces[FIRST], items[own], exposures[own], np.zeros(cells))

    pieces = pieces_of(np.diff(log.item_starts)[items], _VISITS_PER_PIECE)
    list(in_threads(expose, pieces, threads, len(pieces)))
    step_starts = np.searchsorted(steps, np.arange(len(log.sizes) + 1, dtype=np.int32))
    most = _most_expected(int(np.diff(log.item_starts).max(initial=0)), bar)
    paces = crossed(log.periods, log.size_classes, cells, chance.paces[FIRST])
    totals = np.einsum("ip,pc,ic->i", chance.seasons[FIRST], paces, chance.size_fits[FIRST])
    units = np.maximum(totals, np.diff(log.item_starts)) / _MOST_UNITS
    return Sources(items, step_starts, rows[visits], until, exposures, most, units)


def new_counts(log: Log, sources: Sources) -> Counts:
    # Each row lies in one line of the processor's cache.
    cells = np.zeros((2 * len(sources.items) + 2) * MOST_WINDOWS, np.int32)
    aligned = cells[-cells.ctypes.data % 64 // 4 :][: len(cells) - 2 * MOST_WINDOWS]
    longest = int((log.ends - log.begins).max(initial=0))
    observed, expected = aligned.reshape(2, -1, MOST_WINDOWS)
    sums, gains = np.zeros(longest + 1, np.int32), np.zeros((longest, MOST_WINDOWS), np.int32)
    return Counts(observed, expected, sums, gains)


def _most_expected(most_observed: int, bar: float) -> Array:
    """Newton's method finds the log of the lift whose evidence is `bar`."""
    observed = np.arange(most_observed + 1)
    each = bar / np.maximum(observed, 1)
    log_lift = each + 1
    for _ in range(20):
        log_lift -= (log_lift - 1 + np.exp(-log_lift) - each) / -np.expm1(-log_lift)
    return np.asarray(observed * np.minimum(np.exp(-log_lift), 1 / MIN_LIFT) / _MARGIN)


@kernel
def _add_up_exposures(log: Log, paces: Array, items: Array, exposures: Array, sums: Array) -> None:
    for row in range(len(items)):
        for window in range(len(log.closes)):
            done = 0
            for source in log.steps[visits_of(log, items[row])]:
                stop = log.closes[window, source]
                for step in range(max(done, window_open(log, window, source)), stop):
                    sums[log.periods[step], log.size_classes[step]] += paces[step]
                done = max(done, stop)
            for period in range(sums.shape[0]):
                for size in range(sums.shape[1]):
                    exposures[row, window, period, size] = sums[period, size]
                    sums[period, size] = 0


@inlined
def count_cases(log: Log, sources: Sources, cases: Array, into: Counts) -> None:
    """Add these ascending steps to the observed counts of the sources that expose them."""
    seen = 0
    while seen < len(cases):
        begin, before = log.begins[cases[seen]], seen
        for step in range(begin, log.ends[begin]):
            seen += seen < len(cases) and cases[seen] == step
            into.sums[step - begin + 1] = seen - before
        _credit_sources(log, sources, begin, cases[seen - 1] + 1, into, into.observed)


@inlined
def count_expected(
    log: Log, chance: Chance, sources: Sources, target: int, kind: int, into: Counts
) -> None:
    """Add the expected counts of the steps at which the target is held already."""
    first, high = log.item_starts[target], log.item_starts[target + 1]
    while first < high:
        since, habit = log.steps[first], chance.habits[first] if kind == REPEAT else 1.0
        habit /= sources.units[target]
        begin, end, total = log.begins[since], log.ends[since], 0.0
        for step in range(begin, end if habit else begin):
            total += habit * rate(log, chance, kind, target, step) if step > since else 0.0
            into.sums[step - begin + 1] = total + 0.5
        _credit_sources(log, sources, begin, end if total else begin, into, into.expected)
        first = first_from(log.steps, first, high, end)


@inlined
def _credit_sources(
    log: Log, sources: Sources, begin: int, stop: int, counts: Counts, table: Array
) -> None:
    """Give each visit the sums in its windows, as far as its item's next visit takes over."""
    sums, gains = counts.sums, counts.gains
    for step in range(unsigned(begin), unsigned(stop)):
        place, before = unsigned(step - begin), sums[unsigned(log.opens[step] - begin)]
        gains[place, SAME_STEP] = sums[unsigned(step + 1 - begin)] - sums[place]
        for window in range(1, len(log.closes)):
            gains[place, window] = sums[unsigned(log.closes[window, step] - begin)] - before
    for step in range(unsigned(begin), unsigned(stop)):
        own, before = gains[unsigned(step - begin)], sums[unsigned(log.opens[step] - begin)]
        for visit in range(sources.step_starts[step], sources.step_starts[step + 1]):
            most = sums[unsigned(sources.until[unsigned(visit)] - begin)] - before
            add_capped(table[unsigned(sources.rows[unsigned(visit)])], own, most)


@inlined
def expected_at_least(
    chance: Chance, sources: Sources, target: int, row: int, window: int, held: float, enough: float
) -> float:
    """The expected first times of a link, unless it is plain sooner that they exceed `enough`."""
    expected = -held
    for period in range(sources.exposures.shape[2]):
        season, exposed = _MARGIN * chance.seasons[FIRST, target, period], 0.0
        if season:
            for size in range(SIZE_CLASSES):
                pace = sources.exposures[row, window, period, size]
                exposed += pace * chance.size_fits[FIRST, target, size]
            expected += season * exposed
            if expected > enough:
                break
    return expected
