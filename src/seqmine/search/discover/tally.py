"""Observed and expected counts of a target item in the steps that a source exposes.

A step is *exposed* when it lies in the window of one of the source's steps.
"""

import math
from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, inlined, kernel
from seqmine.core.parallel import in_threads, pieces_of
from seqmine.core.sorting import first_from
from seqmine.search.discover.chance import FIRST, REPEAT, Chance, rate
from seqmine.search.discover.log import MIN_CASES, Log, window_open
from seqmine.search.discover.windows import SAME_STEP

MIN_LIFT = 1.5
_VISITS_PER_PIECE = 500_000


class Questions(NamedTuple):
    """Question `q` asks about a target in a window of the ascending `steps[lows[q]:highs[q]]`."""

    lows: Array
    highs: Array
    targets: Array
    windows: Array
    steps: Array
    deadlines: Array = np.empty(0, np.int32)  # if any, for each step: the last that it may expose


def tallies(log: Log, chance: Chance, questions: Questions, threads: int) -> Array:
    """For each question and kind: the observed count, the expected count and their `spread`."""
    found = np.zeros((len(questions.targets), 2, 3))

    def answer(piece: slice) -> None:
        _tally_all(log, chance, questions, piece.start, piece.stop, found, np.empty(0, np.int32))

    pieces = pieces_of(questions.highs - questions.lows, _VISITS_PER_PIECE)
    list(in_threads(answer, pieces, threads, len(pieces)))
    return found


@kernel
def _tally_all(
    log: Log, chance: Chance, asked: Questions, start: int, stop: int, found: Array, none: Array
) -> None:
    for row in range(start, stop):
        own = slice(asked.lows[row], asked.highs[row])
        source = asked.steps[own], asked.deadlines[own]
        for kind in range(2):
            counts = tally(log, chance, source, asked.targets[row], asked.windows[row], kind, none)
            found[row, kind, 0], found[row, kind, 1], found[row, kind, 2] = counts


@inlined
def tally(
    log: Log,
    chance: Chance,
    source: tuple[Array, Array],
    target: int,
    window: int,
    kind: int,
    explained: Array,
) -> tuple[float, float, float]:
    """The observed and expected counts, and their spread: each block's difference, squared.

    The source is its steps and any deadlines. Steps `explained` for this target are left out.
    Contexts can explain a link but never make one, so the expected count is the greater of those
    with and without them.
    """
    low, high = log.item_starts[target], log.item_starts[target + 1]
    row = chance.context_rows[kind, target]
    # A path may end its sequence, so being last explains only links within a step.
    sorts = log.contexts.shape[1] - (window != SAME_STEP) if row else 0
    observed = expected = plain = spread = earlier_excess = 0.0
    visit, done, block = low, 0, -1
    steps, deadlines = source
    blocks = log.first_time_blocks if kind == FIRST else log.blocks
    for place, own in enumerate(steps):
        start, stop = max(done, window_open(log, window, own)), log.closes[window, own]
        if len(deadlines):
            stop = min(stop, deadlines[place] + 1)
        done = max(done, stop)
        visit = first_from(log.steps, visit, high, start)
        for step in range(start, stop):
            is_held = visit > low and log.steps[visit - 1] >= log.begins[step]
            if is_held and kind == FIRST:
                break
            upcoming = log.steps[visit] if visit < high else len(log.sizes)
            if not is_held and kind == REPEAT and upcoming >= stop:
                break
            if is_held == (kind == REPEAT) and not (len(explained) and explained[step] == target):
                if blocks[step] != block:
                    spread += (observed - expected - earlier_excess) ** 2
                    earlier_excess, block = observed - expected, blocks[step]
                habit = chance.habits[visit - 1] if is_held else 1.0
                due = habit * rate(log, chance, kind, target, step)
                plain += due
                for sort in range(sorts):
                    due *= chance.context_fits[row, log.contexts[step, sort]]
                expected += due
                observed += upcoming == step
            visit += upcoming == step
    return observed, max(expected, plain), spread + (observed - expected - earlier_excess) ** 2


@inlined
def evidence(observed: float, expected: float) -> float:
    """Chance gives a count this far above the expected one with a probability below e^-evidence."""
    if observed <= expected or expected <= 0:
        return 0.0
    return observed * math.log(observed / expected) - (observed - expected)


@inlined
def passes(observed: float, expected: float, spread: float, kind: int, bar: float) -> bool:
    """Repeats come in bursts, so they must also pass with each block as one observation.

    First times cluster only across a user's sequences. Their evidence is divided by that design
    effect, which is `spread / observed` if above 1.
    """
    if observed < max(MIN_CASES, MIN_LIFT * expected):
        return False
    if kind == FIRST:
        return evidence(observed, expected) >= bar * max(1.0, spread / observed)
    return evidence(observed, expected) >= bar and (observed - expected) ** 2 >= 2 * bar * spread
