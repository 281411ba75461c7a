"""Whether one item comes before another more often than after it, and more than the calendar says.

In each block, a pair's *lean* is (forward - backward) / (forward + backward), counting the pairs of
their steps that lie within the window. The calendar's lean is the same, with each item replaced by
its weight at each step: the step's size times the item's rate in that period.
"""

import math
from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, Record, inlined, kernel
from seqmine.core.parallel import in_threads, pieces_of
from seqmine.core.sorting import first_from
from seqmine.search.discover.log import Log, visits_of

# The mean lean, and the lesser z of the lean and of its excess over the calendar's.
LEAN = np.dtype(
    [("source", "i8"), ("target", "i8"), ("window", "i8"), ("mean", "f8"), ("z", "f8")], align=True
)
_VISITS_PER_PIECE = 500_000


class _Scratch(NamedTuple):
    period_sizes: Array
    rates: Array  # of the source and the target, by period
    # Of the source and the target, summed over the block's steps before each one.
    counts: Array
    weights: Array


def leans(log: Log, sources: Array, targets: Array, windows: Array, threads: int) -> Array:
    found = np.zeros(len(sources), LEAN)
    found["source"], found["target"], found["window"] = sources, targets, windows
    period_sizes = np.bincount(log.periods, log.sizes)
    longest = int((np.arange(len(log.blocks)) - log.blocks).max(initial=0)) + 2

    def measure(piece: slice) -> None:
        rates = np.zeros((2, len(period_sizes)))
        _measure_all(log, found[piece], _Scratch(period_sizes, rates, *np.zeros((2, 2, longest))))

    visits = np.diff(log.item_starts)
    pieces = pieces_of(visits[sources] + visits[targets], _VISITS_PER_PIECE)
    list(in_threads(measure, pieces, threads, len(pieces)))
    return found


@kernel
def _measure_all(log: Log, pairs: Array, scratch: _Scratch) -> None:
    for row in range(len(pairs)):
        pair = pairs[row]
        source = log.steps[visits_of(log, pair.source)]
        target = log.steps[visits_of(log, pair.target)]
        for side, steps in enumerate((source, target)):
            for period in range(len(scratch.period_sizes)):
                scratch.rates[side, period] = 0
            for step in steps:
                scratch.rates[side, log.periods[step]] += (
                    1 / scratch.period_sizes[log.periods[step]]
                )
        _measure(log, pair, source, target, scratch)


@inlined
def _measure(log: Log, pair: Record, source: Array, target: Array, scratch: _Scratch) -> None:
    blocks = total = squares = excess = excess_squares = 0.0
    here = there = 0
    while here < len(source):
        start = log.blocks[source[here]]
        stop = first_from(log.blocks, start, len(log.blocks), start + 1)
        there = first_from(target, there, len(target), start)
        if there < len(target) and target[there] < stop:
            _sum_up(log, source[here:], start, stop, scratch, 0)
            _sum_up(log, target[there:], start, stop, scratch, 1)
            lean = _lean(log, pair.window, start, stop, scratch.counts)
            if not math.isnan(lean):
                beyond = lean - _lean(log, pair.window, start, stop, scratch.weights)
                blocks, total, squares = blocks + 1, total + lean, squares + lean**2
                excess, excess_squares = excess + beyond, excess_squares + beyond**2
        elif there < len(target):
            stop = log.blocks[target[there]]
        else:
            break
        here = first_from(source, here, len(source), stop)
    pair.mean = total / max(blocks, 1)
    # The small constant keeps rounding errors from counting as an excess.
    pair.z = min(total / math.sqrt(squares + 1e-6), excess / math.sqrt(excess_squares + 1e-6))


@inlined
def _sum_up(log: Log, steps: Array, start: int, stop: int, scratch: _Scratch, side: int) -> None:
    visit = 0
    for step in range(start, stop):
        visit += visit < len(steps) and steps[visit] == step
        weight = log.sizes[step] * scratch.rates[side, log.periods[step]]
        scratch.counts[side, step - start + 1] = visit
        scratch.weights[side, step - start + 1] = scratch.weights[side, step - start] + weight


@inlined
def _lean(log: Log, window: int, start: int, stop: int, sums: Array) -> float:
    forward = backward = 0.0
    for step in range(start, stop):
        at = step - start
        low, high = min(log.opens[step], stop) - start, min(log.closes[window, step], stop) - start
        forward += (sums[0, at + 1] - sums[0, at]) * (sums[1, high] - sums[1, low])
        backward += (sums[1, at + 1] - sums[1, at]) * (sums[0, high] - sums[0, low])
    return (forward - backward) / (forward + backward) if forward + backward else math.nan
