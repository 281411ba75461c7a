"""Two-by-two tables with fixed margins: their chances, and Fisher's exact test.

Of `size` rows, `positives` have the label. A feature occurs in `support` rows, and `hits` of those
are positive.
"""

import math
import sys
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from seqmine.core.compiled import Array, inlined, kernel

SMALLEST_P = sys.float_info.min
# Logarithms that differ by less than this are equal.
TIE = 1e-7
# Chances are held multiplied by SCALE, which keeps them exact far below the smallest float.
SCALE = 1e100
LOG_SCALE = math.log(SCALE)
# A chance of 1e-335. Billions of such tables add up to less than the smallest p-value's last digit.
_NEGLIGIBLE = 1e-235


class Margins(NamedTuple):
    size: int
    positives: int
    tie: float
    log_factorials: Array


def margins_of(size: int, positives: int) -> Margins:
    log_factorials = _log_factorials(size)
    # Past a few million rows, the rounding of the factorials outgrows the usual tolerance.
    tie = max(TIE, 2e-15 * float(log_factorials[-1]))
    return Margins(int(size), int(positives), tie, log_factorials)


@lru_cache(maxsize=2)
def _log_factorials(size: int) -> Array:
    return np.fromiter(map(math.lgamma, range(1, size + 2)), np.float64, size + 1)


def as_probability(log_p: Array) -> Array:
    """Never zero, and never above one."""
    return np.maximum(np.exp(np.minimum(log_p, 0.0)), SMALLEST_P)


def log_fisher(margins: Margins, supports: Array, hits: Array) -> Array:
    """Fisher's two-sided p-value of each table, however small."""
    size, positives, width = margins.size, margins.positives, margins.positives + 1
    supports = supports.astype(np.int64)
    # Mirror images are worked out as one table, so that they tie to the last digit.
    mirrors = [hits, supports - hits] if 2 * positives == size else [hits]
    keys = np.minimum.reduce([supports * width + one for one in mirrors])
    for one in mirrors:
        np.minimum(keys, (size - supports) * width + positives - one, out=keys)
    tables, table_of = np.unique(keys, return_inverse=True)
    log_p = np.empty(len(tables))
    _fill_log_fisher(margins, tables // width, tables % width, log_p)
    return log_p[table_of]


@inlined
def log_chance(margins: Margins, support: Any, hits: Any) -> Any:
    """The hypergeometric chance of one table, or of arrays of them."""
    logs, size, positives = margins.log_factorials, margins.size, margins.positives
    negatives, misses = size - positives, support - hits
    ways = logs[positives] - logs[hits] - logs[positives - hits]
    ways += logs[negatives] - logs[misses] - logs[negatives - misses]
    return ways - (logs[size] - logs[support] - logs[size - support])


@inlined
def likeliest_hits(margins: Margins, support: int) -> int:
    return (support + 1) * (margins.positives + 1) // (margins.size + 2)


@inlined
def step_ratio(margins: Margins, support: int, hits: int, step: int) -> float:
    """The chance of `hits + step` over that of `hits`, for a step of 1 or -1. Zero past the end."""
    misses, other_positives = support - hits, margins.positives - hits
    other_negatives = margins.size - margins.positives - misses
    if step > 0:
        return misses * other_positives / ((hits + 1) * (other_negatives + 1))
    return hits * other_negatives / ((misses + 1) * (other_positives + 1))


@kernel
def _fill_log_fisher(margins: Margins, supports: Array, hits: Array, log_p: Array) -> None:
    for table in range(len(supports)):
        support = supports[table]
        observed = log_chance(margins, support, hits[table])
        mode = likeliest_hits(margins, support)
        log_p[table] = 0.0
        if log_chance(margins, support, mode) > observed + margins.tie:
            tails = 0.0
            for step in range(-1, 2, 2):
                tails += _tail(margins, support, mode, step, observed)
            log_p[table] = min(observed + math.log(tails), 0.0)


@inlined
def _tail(margins: Margins, support: int, mode: int, step: int, observed: float) -> float:
    """On one side of the mode, the chance of the tables no likelier than the observed one.

    It is a multiple of the observed chance, so it cannot underflow.
    """
    if step > 0:
        end = min(support, margins.positives) + 1
    else:
        end = max(support - margins.size + margins.positives, 0) - 1
    likelier, hits = mode, end
    while abs(hits - likelier) > 1:
        middle = (hits + likelier) // 2
        if log_chance(margins, support, middle) > observed + margins.tie:
            likelier = middle
        else:
            hits = middle
    if hits == end:
        return 0.0
    total, term = 0.0, math.exp(log_chance(margins, support, hits) - observed)
    while term > total * 1e-17:
        total += term
        term *= step_ratio(margins, support, hits, step)
        hits += step
    return total


class NullTables(NamedTuple):
    """Room for the tables that one support can give when the labels are shuffled, rarest first."""

    hits: Array
    chances: Array
    p_values: Array
    chance_by_hits: Array


def room_for_tables(margins: Margins) -> NullTables:
    room = margins.positives + 1
    return NullTables(np.empty(room, np.int64), np.empty(room), np.empty(room), np.empty(room))


@kernel
def list_tables(margins: Margins, support: int, tables: NullTables) -> int:
    """Fill in the tables that are not negligible, O(sqrt(size)) of them, and count them."""
    mode = likeliest_hits(margins, support)
    chance_of = tables.chance_by_hits
    chance_of[mode] = SCALE * math.exp(log_chance(margins, support, mode))
    low = _spread(margins, support, mode, -1, chance_of)
    high = _spread(margins, support, mode, 1, chance_of)
    count, total = high - low + 1, 0.0
    # The chances rise from both ends to the mode, so merging the two sides sorts them.
    for rank in range(count):
        if chance_of[low] <= chance_of[high]:
            hits, low = low, low + 1
        else:
            hits, high = high, high - 1
        total += chance_of[hits]
        tables.hits[rank] = hits
        tables.chances[rank] = chance_of[hits]
        tables.p_values[rank] = total
    for rank in range(count - 2, -1, -1):
        if tables.chances[rank + 1] <= tables.chances[rank] * (1 + margins.tie):
            tables.p_values[rank] = tables.p_values[rank + 1]
    return count


@inlined
def _spread(margins: Margins, support: int, hits: int, step: int, chance_of: Array) -> int:
    """Fill in the chances on one side of `hits`, and return the last that matters."""
    chance = chance_of[hits] * step_ratio(margins, support, hits, step)
    while chance > _NEGLIGIBLE:
        hits += step
        chance_of[hits] = chance
        chance *= step_ratio(margins, support, hits, step)
    return hits


def log_fisher_by_hits(margins: Margins, support: int, tables: NullTables) -> Array:
    """Fisher's p-value for any number of hits. A negligible table ranks as the most extreme."""
    count = list_tables(margins, support, tables)
    log_p = np.full(min(support, margins.positives) + 1, -np.inf)
    log_p[tables.hits[:count]] = np.log(tables.p_values[:count]) - LOG_SCALE
    return log_p
