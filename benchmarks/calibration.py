"""How often each significance method reports a false pattern, and finds a planted one.

It is seeded and takes no timings. The candidates are counted here, for all methods at once, and
go to the same statistics as in `seqmine.significant`; a test checks that the two agree.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product

import numpy as np

from benchmarks.bench import Bench, Row, Rows
from benchmarks.null_logs import null_logs
from benchmarks.session_streams import measure_session_streams
from seqmine.core.compiled import Array
from seqmine.miners.comparison.options import METHODS
from seqmine.statistics.methods import adjust_counts
from seqmine.statistics.shuffles import (
    Covers,
    adjust_by_shuffles,
    best_fisher,
    draw_shuffles,
    strata_of,
)
from seqmine.statistics.tables import margins_of
from seqmine.stream.options import Schedule

SIZE, ITEMS, LONGEST, ALPHA, SHUFFLES = 100, 10, 10, 0.05, 999
PATTERNS = [one for length in (1, 2, 3) for one in product(range(ITEMS), repeat=length)]
PLANTED = PATTERNS.index((0, 1, 2))
# The share of positive labels, and the share of those that hold the planted pattern.
BALANCES, OTHERS_PLANTED = ((0.5, 0.45), (0.1, 0.6)), 0.1
WINDOWS, STEP = 20, 50
SCHEDULES = {
    "window": Schedule(ALPHA, whole_stream=False),
    "horizon": Schedule(ALPHA, horizon=WINDOWS),
    "unbounded": Schedule(ALPHA),
}
_TRIALS, _NULL_STREAMS, _PLANTED_STREAMS = 4000, 1200, 100

# Sequences are rows of items, in which ITEMS stands for none.
Draw = Callable[[np.random.Generator, int], Array]


def random_sequences(random: np.random.Generator, count: int) -> Array:
    """From 4 to 10 items, all equally likely."""
    sequences = random.integers(ITEMS, size=(count, LONGEST))
    sequences[np.arange(LONGEST) >= random.integers(4, LONGEST + 1, (count, 1))] = ITEMS
    return sequences


def template_sequences(random: np.random.Generator, count: int) -> Array:
    """Copies of four sequences, with one item in fifty replaced."""
    while holders(templates := random.integers(ITEMS, size=(4, LONGEST)))[PLANTED].any():
        pass
    copies = templates[random.integers(4, size=count)]
    noise = random.integers(ITEMS, size=copies.shape)
    return np.where(random.random(copies.shape) < 0.02, noise, copies)


def holders(sequences: Array) -> Array:
    """For each of PATTERNS, which sequences hold it."""
    count, rows = len(sequences), np.arange(len(sequences))
    # For each item and place, the place after the item's next occurrence.
    after = np.full((ITEMS + 1, count, LONGEST + 2), LONGEST + 1, np.int8)
    for place in reversed(range(LONGEST)):
        after[:, :, place] = after[:, :, place + 1]
        after[sequences[:, place], rows, place] = place + 1
    ends, levels = np.zeros((1, count), np.int8), []
    for _ in range(3):
        ends = after[:ITEMS, rows, ends].swapaxes(0, 1).reshape(-1, count)
        levels.append(ends <= LONGEST)
    return np.concatenate(levels)


def with_planted(random: np.random.Generator, draw: Draw, wanted: Array) -> Array:
    """Sequences that open with the planted pattern where it is wanted, and otherwise lack it."""
    pool = draw(random, 2 * len(wanted))
    sequences = np.resize(pool[~holders(pool)[PLANTED]], (len(wanted), LONGEST))
    sequences[wanted, :3] = PATTERNS[PLANTED]
    return sequences


def reports(held: Array, labels: Array, min_support: int, levels: list[float]) -> dict[str, Array]:
    """For each method, a row for each level that says which patterns it reports."""
    reported = {method: np.zeros((len(levels), len(held)), np.bool_) for method in METHODS}
    candidates = np.flatnonzero(held.sum(axis=1) >= min_support)
    if labels.all() or not labels.any():
        return reported
    held, margins = held[candidates], margins_of(len(labels), int(labels.sum()))
    counts = held.sum(axis=1), held[:, labels].sum(axis=1)
    for method in ("exact", "fsspds", "strict"):
        log_p, adjusted = adjust_counts(method, margins, *counts, ALPHA, np.log(len(PATTERNS)))
        reported[method][:, candidates] = adjusted <= np.array(levels)[:, None]
    for row, level in enumerate(levels):
        reported["tarone"][row, candidates] = (
            adjust_counts("tarone", margins, *counts, level)[1] <= level
        )
    covers = Covers(np.append(0, np.cumsum(counts[0])), np.nonzero(held)[1].astype(np.int32))
    best = best_fisher(covers, margins, _shuffles(margins.size, margins.positives))
    adjusted = adjust_by_shuffles(log_p, best)
    reported["westfall-young"][:, candidates] = adjusted <= np.array(levels)[:, None]
    return reported


@cache
def _shuffles(size: int, positives: int) -> Array:
    """Those of the default seed."""
    labels = np.arange(size) < positives
    return draw_shuffles(strata_of(labels, np.zeros(size)), SHUFFLES, 0)


def calibration(bench: Bench) -> Rows:
    scale = 100 if bench.quick else 1
    trials, null, planted = (max(n // scale, 1) for n in (_TRIALS, _NULL_STREAMS, _PLANTED_STREAMS))
    cells = {
        "false_reports,_independent": _window_rates(None, False, trials),
        "false_reports,_random": _window_rates(random_sequences, False, trials),
        "power,_random": _window_rates(random_sequences, True, trials),
        "power,_templates": _window_rates(template_sequences, True, trials),
    }
    for row in _rows(cells):
        yield f"calibration: percent of {trials:,} windows, balanced / 10:90 labels", row
    for title, streams, plants in (("a false report", null, False), ("power", planted, True)):
        for row in _rows(_stream_rates(plants, streams)):
            yield f"calibration: {title}, percent of {streams} streams, balanced / 10:90", row
    yield from measure_session_streams(bench)
    yield from null_logs(bench)


def _window_rates(draw: Draw | None, plants: bool, trials: int) -> list[dict[str, float]]:
    rates = []
    for positives, share in BALANCES:
        random, counts = np.random.default_rng(1), Counter[str]()
        for _ in range(trials):
            labels = random.permutation(SIZE) < positives * SIZE
            if draw is None:
                held = random.random((200, SIZE)) < random.uniform(0.02, 0.6, (200, 1))
            else:
                held = _held(random, draw, labels, share if plants else None)
            for method, reported in reports(held, labels, 5 if draw else 2, [ALPHA]).items():
                counts[method] += bool(reported[0, PLANTED] if plants else reported.any())
        rates.append({method: count / trials for method, count in counts.items()})
    return rates


def _stream_rates(plants: bool, streams: int) -> dict[str, list[dict[str, float]]]:
    """The share of streams in which any window reports anything, or the planted pattern."""
    rates: dict[str, list[dict[str, float]]] = {name: [] for name in SCHEDULES}
    for positives, share in BALANCES:
        random = np.random.default_rng(2)
        found = {method: np.zeros((streams, len(SCHEDULES)), np.bool_) for method in METHODS}
        for stream in range(streams):
            labels = random.random(SIZE + STEP * (WINDOWS - 1)) < positives
            held = _held(random, random_sequences, labels, share if plants else None)
            for test in range(WINDOWS):
                rows = slice(test * STEP, test * STEP + SIZE)
                levels = [schedule.level(test + 1) for schedule in SCHEDULES.values()]
                for method, reported in reports(held[:, rows], labels[rows], 5, levels).items():
                    found[method][stream] |= reported[:, PLANTED] if plants else reported.any(1)
        for column, name in enumerate(SCHEDULES):
            rates[name].append({method: found[method][:, column].mean() for method in METHODS})
        del rates["unbounded"][-1]["westfall-young"]  # which seqmine refuses
    return rates


def _held(random: np.random.Generator, draw: Draw, labels: Array, share: float | None) -> Array:
    if share is None:
        return holders(draw(random, len(labels)))
    wanted = random.random(len(labels)) < np.where(labels, share, OTHERS_PLANTED)
    return holders(with_planted(random, draw, wanted))


def _rows(cells: dict[str, list[dict[str, float]]]) -> Iterator[Row]:
    for method in METHODS:
        yield {"method": method} | {
            name: " / ".join(f"{100 * rate[method]:.1f}" for rate in rates if method in rate)
            for name, rates in cells.items()
        }
