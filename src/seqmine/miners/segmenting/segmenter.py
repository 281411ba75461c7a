"""From each pattern that the support search finds, to a row for each of its segments."""

from collections.abc import Iterator

import numpy as np

from seqmine.core.compiled import Array
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.store import Attribute, Sequences
from seqmine.miners.segmenting.excess import ExcessTest
from seqmine.search.midim import WILDCARD, AttributeTable, SegmentPairs, find_segments
from seqmine.search.running.protocol import Batch
from seqmine.search.support.children import Bound
from seqmine.statistics.shuffles import Covers

# Counted as segments times attributes, which is what they take in memory.
_MOST_SEGMENT_VALUES = 50_000_000
# A lift is tested only if it is this many standard errors above 1, as 1 in 100 are by chance.
_LEAST_EXCESS = 2.33


class Segmenter:
    def __init__(
        self,
        data: Sequences,
        attributes: list[Attribute],
        entity_ids: Array | None,
        min_support: int,
        most_p: float,
    ) -> None:
        """Rows with an adjusted p-value above `most_p` are dropped.

        `entity_ids` is from `get_entity_ids`.
        """
        codes = np.stack([attribute.codes for attribute in attributes]).astype(np.int32, copy=False)
        self.table = AttributeTable(codes, max(len(one.values) for one in attributes))
        self.min_support, self.most_p = min_support, most_p
        segments, self.sizes = _large_segments(self.table, min_support)
        self.keys = _keys(segments)
        # A segment's baseline is the sequences that have a value for each attribute that it needs.
        needs = (segments != WILDCARD) & (codes == WILDCARD).any(axis=1)
        self.needed, baselines = np.unique(needs, axis=0, return_inverse=True)
        self.baselines = baselines.ravel()
        self.baseline_sizes = np.array([_has_values(codes, one).sum() for one in self.needed], int)
        self.test = ExcessTest(data, codes, entity_ids, len(segments) - 1, min_support)

    def __call__(self, batch: Batch) -> Iterator[Batch]:
        supports = batch.columns["support"].astype(np.int64)
        covers = Covers(np.append(0, np.cumsum(supports)), batch.covers)
        for pairs in find_segments(self.table, batch.covers, supports, self.min_support):
            rows = Batch(batch.patterns.take(pairs.patterns), self._measures(pairs, covers))
            rows = rows.with_columns(p_adjusted=self._p_adjusted(rows, pairs, covers))
            if self.most_p < 1:
                rows = rows.take(rows.columns["p_adjusted"] <= self.most_p)
            yield rows.packed()

    def bound(self, lift: float) -> Bound:
        """A pattern that so many hold cannot be `lift` times as common in any segment."""
        lacking = self.table.codes.shape[1] - self.baseline_sizes
        return Bound(most_support=int((self.baseline_sizes / lift + lacking).max()) + 1)

    def _measures(self, pairs: SegmentPairs, covers: Covers) -> dict[str, Array]:
        segments = np.searchsorted(self.keys, _keys(pairs.segments))
        sizes, baselines = self.sizes[segments], self.baselines[segments]
        holders, totals = covers.supports[pairs.patterns], self.baseline_sizes[baselines]
        for baseline in np.unique(baselines[totals < self.table.codes.shape[1]]):
            patterns = pairs.patterns[baselines == baseline]
            own = covers._replace(offsets=covers.offsets[patterns[0] : patterns[-1] + 2])
            counted = own.hits(_has_values(self.table.codes, self.needed[baseline]))
            holders[baselines == baseline] = counted[patterns - patterns[0]]
        return {
            "support": pairs.supports,
            "segment": pairs.segments,
            "named": (pairs.segments != WILDCARD).sum(axis=1, dtype=np.int32),
            "segment_size": sizes,
            "baseline_support": holders,
            "baseline_size": totals,
            "lift": pairs.supports * totals / (sizes * holders),
        }

    def _p_adjusted(self, rows: Batch, pairs: SegmentPairs, covers: Covers) -> Array:
        size, total = rows.columns["segment_size"], rows.columns["baseline_size"]
        share = rows.columns["baseline_support"] / total
        deviation = np.sqrt(size * share * (1 - share) * (1 - size / total))
        is_high = pairs.supports - size * share > _LEAST_EXCESS * deviation
        tested = np.flatnonzero(is_high & (rows.columns["lift"] > 1))
        adjusted, lengths = np.ones(len(rows)), rows.patterns.lengths[tested]
        adjusted[tested] = self.test.p_adjusted(
            covers, pairs.patterns[tested], lengths, pairs.segments[tested]
        )
        return adjusted


def _large_segments(table: AttributeTable, min_support: int) -> tuple[Array, Array]:
    """Every segment with enough sequences, in the order of their keys, and their sizes."""
    attributes, total = table.codes.shape
    everyone = np.arange(total, dtype=np.int32)
    parts, count = [], 0
    for pairs in find_segments(table, everyone, np.array([total]), min_support):
        parts.append(pairs)
        count += len(pairs.supports)
        if count * attributes > _MOST_SEGMENT_VALUES:
            raise SeqmineError(
                f"More than {_MOST_SEGMENT_VALUES // attributes:,} segments hold {min_support:,} "
                "sequences. Raise " + option("min_support"),
                ", or name fewer with " + option("by") + ".",
            )
    _, segments, sizes = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(_keys(segments))
    return segments[order], sizes[order].astype(np.int64)


def _has_values(codes: Array, attributes: Array) -> Array:
    return np.asarray((codes[attributes] != WILDCARD).all(axis=0))


def _keys(segments: Array) -> Array:
    """Each segment's values as one sortable element."""
    return segments.view(f"V{segments.shape[1] * segments.itemsize}")[:, 0]
