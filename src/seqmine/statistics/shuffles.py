"""Westfall and Young's correction: compare each feature with the best one of every shuffle.

Features can be scored in any number of batches, anywhere. The batches' `best` scores combine by
their minimum, so no cover has to be kept. A smaller score is more extreme.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, kernel
from seqmine.core.compiled.intrinsics import count_bits
from seqmine.statistics.tables import TIE, Margins, log_fisher_by_hits, room_for_tables

# Features counted in one pass over the shuffles. Their counts should stay in the CPU's cache.
_BLOCK, _COUNTS_AT_ONCE = 32, 1 << 16
_DRAWS_AT_ONCE = 1 << 18


class Covers(NamedTuple):
    """Feature `f` occurs in the rows `rows[offsets[f]:offsets[f + 1]]`, each listed once."""

    offsets: Array  # int64
    rows: Array  # int32

    @property
    def supports(self) -> Array:
        return np.diff(self.offsets)

    def hits(self, labels: Array) -> Array:
        hits = np.zeros(len(self.offsets) - 1, np.int64)
        _count_hits(self, labels, hits)
        return hits

    def bitsets(self, features: Array, places: Array, words: int) -> Array:
        """A row of words for each of `features`, in which row `r` has the bit `places[r]`."""
        bitsets = np.zeros((len(features), words), np.uint64)
        _set_bits(self, features.astype(np.int64), places, bitsets)
        return bitsets


class Strata(NamedTuple):
    """Groups of rows that labels are shuffled within."""

    of_row: Array
    sizes: Array
    positives: Array


def strata_of(labels: Array, groups: Array) -> Strata:
    _, of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return Strata(of_row, sizes, np.bincount(of_row[labels], minlength=len(sizes)))


def draw_shuffles(strata: Strata, count: int, seed: int) -> Array:
    """Bit `r % 64` of `shuffles[r // 64, s]` is the label of row `r` in shuffle `s`."""
    size = len(strata.of_row)
    random = np.random.default_rng(seed)
    shuffles = np.zeros(((size + 63) // 64, count), np.uint64)
    at_once = max(1, _DRAWS_AT_ONCE // max(size, 1))
    for first in range(0, count, at_once):
        draws = random.random((min(at_once, count - first), size))
        rows, labels = (np.tile(left, (len(draws), 1)) for left in (strata.sizes, strata.positives))
        _deal_labels(strata.of_row, draws, rows, labels, shuffles, first)
    return shuffles


def shuffled_hits(
    covers: Covers, features: Array, shuffles: Array
) -> Iterator[tuple[Array, Array]]:
    """Blocks of `features`, each with its hits: a row for a feature, a column for a shuffle."""
    words, count = shuffles.shape
    at_once = max(1, min(_BLOCK, _COUNTS_AT_ONCE // count))
    places = np.arange(64 * words)
    for start in range(0, len(features), at_once):
        block = features[start : start + at_once]
        hits = np.zeros((len(block), count), np.int64)
        _count_overlaps(covers.bitsets(block, places, words), shuffles, hits)
        yield block, hits


def best_fisher(covers: Covers, margins: Margins, shuffles: Array) -> Array:
    """For each shuffle, the logarithm of the smallest Fisher p-value."""
    supports, tables = covers.supports, room_for_tables(margins)
    best = np.zeros(shuffles.shape[1])
    listed, log_p = -1, np.empty(0)
    for block, hits in shuffled_hits(covers, np.argsort(supports), shuffles):
        for support in np.unique(supports[block]).tolist():
            if support != listed:
                listed, log_p = support, log_fisher_by_hits(margins, support, tables)
            np.minimum(best, log_p[hits[supports[block] == support]].min(axis=0), out=best)
    return best


def adjust_by_shuffles(scores: Array, best: Array, tie: float = TIE) -> Array:
    """The share of labellings, the real one included, whose best score is as extreme."""
    as_extreme = np.searchsorted(np.sort(best), scores + tie, side="right")
    return np.asarray((1 + as_extreme) / (1 + len(best)))


@kernel
def _count_hits(covers: Covers, labels: Array, hits: Array) -> None:
    for feature in range(len(hits)):
        for at in range(covers.offsets[feature], covers.offsets[feature + 1]):
            hits[feature] += labels[covers.rows[at]]


@kernel
def _deal_labels(
    strata: Array, draws: Array, rows_left: Array, labels_left: Array, shuffles: Array, first: int
) -> None:
    """Selection sampling: a row takes one of its stratum's remaining labels with a fair chance."""
    for shuffle in range(len(draws)):
        for row in range(len(strata)):
            at = shuffle, strata[row]
            positive = draws[shuffle, row] * rows_left[at] < labels_left[at]
            rows_left[at] -= 1
            labels_left[at] -= positive
            shuffles[row >> 6, first + shuffle] |= np.uint64(positive) << np.uint64(row & 63)


@kernel
def _set_bits(covers: Covers, features: Array, places: Array, bitsets: Array) -> None:
    for slot in range(len(features)):
        for at in range(covers.offsets[features[slot]], covers.offsets[features[slot] + 1]):
            place = np.uint64(places[np.uint32(covers.rows[at])])
            bitsets[slot, place >> np.uint64(6)] |= np.uint64(1) << (place & np.uint64(63))


@kernel
def _count_overlaps(bitsets: Array, shuffles: Array, hits: Array) -> None:
    for word in range(len(shuffles)):
        for slot in range(len(bitsets)):
            bits = bitsets[slot, word]
            if bits:
                for shuffle in range(shuffles.shape[1]):
                    hits[slot, shuffle] += count_bits(bits & shuffles[word, shuffle])
