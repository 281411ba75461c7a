"""Whether a segment holds a pattern more often than chance, length and the calendar explain.

Each attribute that the segment names must matter. For each, the segment is set against the
sequences that have another value there and match it otherwise. The worst p-value counts.
Sets of sequences are bitsets in order of stratum, so each stratum is a range of words.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, inlined, kernel
from seqmine.core.compiled.intrinsics import count_bits
from seqmine.core.store import Sequences, events_by_item
from seqmine.miners.comparison.compare import ways_to_extend
from seqmine.miners.comparison.groups import (
    has_calendar_imbalance,
    length_bins,
    sequence_lengths,
    split_strata_by_start,
)
from seqmine.search.midim import WILDCARD
from seqmine.statistics.clusters import ClusterCells, ClusterDesign
from seqmine.statistics.saddlepoint import StratifiedTables, log_upper_tails
from seqmine.statistics.shuffles import Covers
from seqmine.statistics.tables import as_probability

_WORDS_AT_ONCE = 1 << 18
_EVERYONE = ~np.uint64(0)
# The level at which a difference in start times calls for the calendar check.
_CALENDAR_ALPHA = 0.05
# The calendar check of n sequences has at most about this many runs times the square root of n.
_RUNS_PER_ROOT_OF_SIZE = 4


class _Contrasts(NamedTuple):
    """Tests of a pattern in a segment, against sequences that differ in one attribute alone."""

    patterns: Array  # indices into the covers
    segments: Array  # by contrast and attribute: a value's code, or WILDCARD
    varied_attributes: Array

    def take(self, indices: Array | slice) -> "_Contrasts":
        return _Contrasts(*(column[indices] for column in self))

    def group_by_sides(self) -> dict[tuple[int, ...], list[int]]:
        """Return the contrasts' indices by their varied attribute followed by their segment."""
        groups = defaultdict(list)
        for index, key in enumerate(np.c_[self.varied_attributes, self.segments].tolist()):
            groups[tuple(key)].append(index)
        return groups


class ExcessTest:
    def __init__(
        self,
        data: Sequences,
        codes: Array,
        entity_ids: Array | None,
        segments: int,
        min_support: int,
    ) -> None:
        """For so many `segments` that reach `min_support`, of the attributes' `codes`."""
        self._segments, self._min_support = segments, min_support
        self._items = int((events_by_item(data) >= min_support).sum())
        self._ways = ways_to_extend(data)
        self._lengths = np.unique(data.lengths, return_counts=True)
        self._codes, self._starts = codes, data.first_times()
        bins = length_bins(sequence_lengths(data))
        # A p-value takes time for each stratum, so a large log gets longer runs.
        min_run_size = math.isqrt(len(data)) // _RUNS_PER_ROOT_OF_SIZE
        runs = split_strata_by_start(bins, self._starts, min_run_size)
        self._by_length = _StratifiedTest(codes, bins, entity_ids)
        self._by_calendar = _StratifiedTest(codes, runs, entity_ids)
        self._calendar_imbalance_cache: dict[tuple[int, ...], bool] = {}

    def p_adjusted(self, covers: Covers, patterns: Array, lengths: Array, segments: Array) -> Array:
        """For pairs of a position among the covers, with that pattern's length, and a segment."""
        distinct, kinds = np.unique(lengths, return_inverse=True)
        corrections = np.array([self._log_correction(n) for n in distinct.tolist()])[kinds]
        rows, attributes = np.nonzero(segments != WILDCARD)
        contrasts = _Contrasts(patterns[rows], segments[rows], attributes)
        log_cutoffs = -corrections[rows]

        def maximize_by_pair(contrast_log_p: Array) -> Array:
            pair_log_p = np.full(len(patterns), -np.inf)
            np.maximum.at(pair_log_p, rows, contrast_log_p)
            return pair_log_p

        # Each later step can only raise a p-value, so it skips the pairs that are already at 1.
        log_p = self._by_length.compute_log_p(covers, contrasts, log_cutoffs)
        indices = np.flatnonzero(maximize_by_pair(log_p)[rows] < log_cutoffs)
        log_p[indices] /= self._by_length.compute_design_effects(covers, contrasts.take(indices))
        indices = np.flatnonzero(maximize_by_pair(log_p)[rows] < log_cutoffs)
        indices = indices[self._find_calendar_imbalances(contrasts.take(indices))]
        imbalanced = contrasts.take(indices)
        calendar_log_p = self._by_calendar.compute_log_p(covers, imbalanced, log_cutoffs[indices])
        calendar_log_p /= self._by_calendar.compute_design_effects(covers, imbalanced)
        log_p[indices] = np.maximum(log_p[indices], calendar_log_p)
        return as_probability(maximize_by_pair(log_p) + corrections)

    def _find_calendar_imbalances(self, contrasts: _Contrasts) -> Array:
        """Return whether the two sides of each contrast differ in their start times."""
        is_imbalanced, cache = (
            np.zeros(len(contrasts.patterns), np.bool_),
            self._calendar_imbalance_cache,
        )
        for key, indices in contrasts.group_by_sides().items():
            if key not in cache:
                is_member, is_included = _select_sides(self._codes, key)
                cache[key] = has_calendar_imbalance(
                    self._starts[is_included], is_member[is_included], _CALENDAR_ALPHA
                )
            is_imbalanced[indices] = cache[key]
        return is_imbalanced

    def _log_correction(self, length: int) -> float:
        """A limit on the pairs of this length. No search affects it, so any may be pruned.

        They share 1 / (length (length + 1)) of the chance of an error.
        """
        spelled = length * math.log(self._items * self._ways) - math.log(self._ways)
        # Each choice of so many events in a sequence is one pattern, which needs many of them.
        lengths, counts = self._lengths
        long, taken = lengths >= length, np.arange(length)
        log_choices = np.log((lengths[long, None] - taken) / (taken + 1)).sum(axis=1)
        held = np.logaddexp.reduce(log_choices + np.log(counts[long] / self._min_support))
        return float(min(spelled, held)) + math.log(self._segments * length * (length + 1))


class _StratifiedTest:
    """The test of contrasts within one stratification of the sequences."""

    def __init__(self, codes: Array, bins: Array, entity_ids: Array | None) -> None:
        """`codes` is by attribute and sequence. `bins` has each sequence's stratum, from 0."""
        self._codes = codes
        self._cells = None if entity_ids is None else ClusterCells.from_ids(entity_ids, bins)
        sizes = np.bincount(bins)
        # Each bin's first word, and then the number of words.
        self._bins = np.append(0, np.cumsum((sizes + 63) // 64))
        padding = np.repeat(64 * self._bins[:-1] - (np.cumsum(sizes) - sizes), sizes)
        self._places = np.empty(len(bins), np.int64)  # each sequence's bit
        self._places[np.argsort(bins, kind="stable")] = np.arange(len(bins)) + padding
        placed = np.zeros((len(codes), 64 * self._bins[-1]), np.int32)
        placed[:, self._places] = codes + 1
        digits = [
            np.packbits(placed & 1 << digit > 0, axis=1, bitorder="little").view("<u8")
            for digit in range(int(placed.max(initial=1)).bit_length())
        ]
        # By attribute and binary digit: the sequences whose value's code, plus one, has it set.
        self._digits = np.stack(digits, axis=1)
        self._known = np.bitwise_or.reduce(digits)  # by attribute: those that have a value

    def compute_log_p(self, covers: Covers, contrasts: _Contrasts, log_cutoffs: Array) -> Array:
        """Return each contrast's log p-value for independent sequences. See `log_upper_tails`."""
        log_p = np.zeros(len(log_cutoffs))
        batch_size = max(_WORDS_AT_ONCE // max(int(self._bins[-1]), 1), 1)
        for start in range(0, len(log_p), batch_size):
            batch = slice(start, start + batch_size)
            tables = self._tables(covers, *contrasts.take(batch))
            log_p[batch] = log_upper_tails(tables, log_cutoffs[batch])
        return log_p

    def compute_design_effects(self, covers: Covers, contrasts: _Contrasts) -> Array:
        """Return the divisor of each contrast's log p-value: 1 if no sequences share an entity."""
        design_effects = np.ones(len(contrasts.patterns))
        if self._cells is not None:
            for key, indices in contrasts.group_by_sides().items():
                design = ClusterDesign.from_labels(self._cells, *_select_sides(self._codes, key))
                variances = design.compute_variances(covers, contrasts.patterns[indices])
                design_effects[indices] = variances.compute_design_effects()
        return design_effects

    def _tables(
        self, covers: Covers, patterns: Array, segments: Array, varied: Array
    ) -> StratifiedTables:
        """Each segment against those that differ from it in the `varied` attribute alone."""
        distinct, kinds = np.unique(patterns, return_inverse=True)
        held = covers.bitsets(distinct, self._places, self._bins[-1])
        tables = StratifiedTables(*np.zeros((4, len(patterns), len(self._bins) - 1), np.int64))
        room = np.empty((2, self._bins[-1]), np.uint64)
        tests = kinds, segments, varied.copy()
        _count(self._digits, self._known, self._bins, held, tests, room, tables)
        return tables


def _select_sides(codes: Array, key: tuple[int, ...]) -> tuple[Array, Array]:
    """Return masks of the segment's sequences, and of both sides, for a key of `group_by_sides`."""
    varied_attribute, *segment = key
    is_included = codes[varied_attribute] != WILDCARD
    for attribute, value in enumerate(segment):
        if attribute != varied_attribute and value != WILDCARD:
            is_included &= codes[attribute] == value
    return is_included & (codes[varied_attribute] == segment[varied_attribute]), is_included


@kernel
def _count(
    digits: Array,
    known: Array,
    bins: Array,
    held: Array,
    tests: tuple[Array, Array, Array],
    room: Array,
    tables: StratifiedTables,
) -> None:
    """Each of the `tests` has a row of `held`, a segment, and the attribute that is varied."""
    (patterns, segments, varied), inside, alike = tests, room[0], room[1]
    for test in range(len(patterns)):
        for word in range(len(alike)):
            inside[word] = alike[word] = known[varied[test], word]
        for attribute in range(len(digits)):
            if segments[test, attribute] != WILDCARD:
                narrowed = inside if attribute == varied[test] else alike
                _keep_value(narrowed, digits[attribute], segments[test, attribute])
        holds = held[patterns[test]]
        for bin in range(len(bins) - 1):
            for word in range(bins[bin], bins[bin + 1]):
                members = inside[word] & alike[word]
                tables.sizes[test, bin] += count_bits(alike[word])
                tables.positives[test, bin] += count_bits(members)
                tables.supports[test, bin] += count_bits(alike[word] & holds[word])
                tables.hits[test, bin] += count_bits(members & holds[word])


@inlined
def _keep_value(sequences: Array, digits: Array, value: int) -> None:
    for digit in range(len(digits)):
        flip = np.uint64(0) if (value + 1) >> digit & 1 else _EVERYONE
        for word in range(len(sequences)):
            sequences[word] &= digits[digit, word] ^ flip
