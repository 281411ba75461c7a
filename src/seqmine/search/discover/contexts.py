"""Contexts that items may share without depending on each other, such as a weekday.

A step has one context of each sort: its place in its sequence, its weekday, its hour of the day and
of the week, its *spell*, which is a day in most logs, and whether it is the last. Where an item
stands out in a context, it keeps its total there. Its other contexts of that sort keep their total
together, so an item that stands out nowhere loses no evidence to factors that only fit noise.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, kernel
from seqmine.core.parallel import in_threads
from seqmine.search.discover.chance import FIRST, REPEAT, Chance, rate
from seqmine.search.discover.log import MIN_CASES, SIZE_CLASSES, ItemFacts, Log, crossed, visits_of

# To stand out takes this much evidence, from cases in `MIN_CASES` blocks. So the aftermath of one
# event in one long sequence is no season.
LEAST_EVIDENCE = 4
_CASES = np.dtype([("count", "i4"), ("blocks", "i4"), ("block_end", "i4")], align=True)
_CELLS_PER_PIECE = 200_000


class _Paces(NamedTuple):
    """The total first-time pace of the steps that share a period, a size class and a context."""

    periods: Array
    size_classes: Array
    contexts: Array
    totals: Array


def with_contexts(log: Log, chance: Chance, facts: ItemFacts, threads: int) -> Chance:
    """The same chance, with factors for the items that stand out in some context."""
    if not len(log.sizes):
        return chance
    edges = [0, *(log.contexts.max(axis=0) + 1).tolist()]
    sorts, width = [slice(*ends) for ends in pairwise(edges)], edges[-1]
    # Of each context's steps, the share that is also in each other context.
    shares = sum(crossed(one[:, None], log.contexts, (width, width)) for one in log.contexts.T)
    shares = shares / np.diag(shares).clip(1)
    cells = log.periods.astype(np.int32) * SIZE_CLASSES + log.size_classes
    shape = chance.seasons.shape[2] * SIZE_CLASSES, width
    paces = crossed(cells[:, None], log.contexts, shape, chance.paces[FIRST, :, None])
    used, contexts = np.nonzero(paces)
    whole = _Paces(*np.divmod(used, SIZE_CLASSES), contexts.copy(), paces[used, contexts])

    def fit(piece: tuple[int, Array]) -> tuple[Array, Array]:
        kind, own = piece
        cases, expected = np.zeros((len(own), width), _CASES), np.zeros((len(own), width))
        _add_up(log, chance, kind, own, whole, cases, expected)
        factors, stands_out = _factors(cases, expected, sorts, shares)
        return own[stands_out], factors[stands_out]

    pieces = [
        (kind, items)
        for kind, blocks in ((FIRST, facts.holders), (REPEAT, facts.repeat_blocks))
        for items in np.array_split(
            np.flatnonzero(blocks >= MIN_CASES), len(blocks) * width // _CELLS_PER_PIECE + 1
        )
    ]
    rows, tables = chance.context_rows.copy(), [np.ones((1, width))]
    found = in_threads(fit, pieces, threads, len(pieces))
    for (kind, _), (own, factors) in zip(pieces, found, strict=True):
        rows[kind, own] = sum(map(len, tables)) + np.arange(len(own))
        tables.append(factors)
    return chance._replace(context_rows=rows, context_fits=np.concatenate(tables))


def _factors(
    cases: Array, expected: Array, sorts: list[slice], shares: Array
) -> tuple[Array, Array]:
    """By item: a factor for each context, and whether it stands out in any."""
    factors, anywhere = np.ones_like(expected), np.zeros(len(expected), np.bool_)
    for place, sort in enumerate(sorts):
        # What an earlier sort explains, such as Sundays, a later one must not explain again.
        earlier = math.prod(
            np.einsum("ie,ec->ic", factors[:, one], shares[one, sort]) for one in sorts[:place]
        )
        seen, due = cases["count"][:, sort], (expected[:, sort] * earlier).clip(1e-12)
        due *= seen.sum(axis=1, keepdims=True) / due.sum(axis=1, keepdims=True)
        out = (cases["blocks"][:, sort] >= MIN_CASES) & (seen > due)
        out[out] = seen[out] * (np.log(seen[out] / due[out]) - 1) + due[out] >= LEAST_EVIDENCE
        rest = (seen * ~out).sum(axis=1) / (due * ~out).sum(axis=1).clip(1e-12)
        factors[:, sort] = np.where(out, seen / due, rest[:, None])
        anywhere |= out.any(axis=1)
    return factors, anywhere


@kernel
def _add_up(
    log: Log, chance: Chance, kind: int, items: Array, whole: _Paces, cases: Array, expected: Array
) -> None:
    """By item and context: its cases, and its expected count.

    Repeats are expected where it is held already, and first times everywhere but there.
    """
    for row in range(len(items)):
        item, previous = items[row], -1
        for place in range(len(whole.totals) if kind == FIRST else 0):
            due = whole.totals[place] * chance.seasons[FIRST, item, whole.periods[place]]
            due *= chance.size_fits[FIRST, item, whole.size_classes[place]]
            expected[row, whole.contexts[place]] += due
        for place, step in enumerate(log.steps[visits_of(log, item)]):
            is_first, previous = previous < log.begins[step], step
            for sort in range(log.contexts.shape[1] * (is_first == (kind == FIRST))):
                cell = cases[row, log.contexts[step, sort]]
                cell.count += 1
                cell.blocks += cell.block_end <= log.blocks[step]
                cell.block_end = step + 1
            habit = chance.habits[log.item_starts[item] + place] if kind == REPEAT else -1.0
            for later in range(step + 1, log.ends[step] if is_first and habit else 0):
                due = habit * rate(log, chance, kind, item, later)
                for sort in range(log.contexts.shape[1]):
                    expected[row, log.contexts[later, sort]] += due
