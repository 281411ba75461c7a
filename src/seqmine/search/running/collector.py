"""Where the rows of all workers meet: the pattern budget, and the shared top-k floor."""

import threading
from collections import Counter
from dataclasses import dataclass

import numpy as np

from seqmine.core.compiled import Array
from seqmine.core.parallel import in_threads
from seqmine.core.pattern_list import PatternList
from seqmine.search.floor import Floor
from seqmine.search.ordering import result_order
from seqmine.search.running.protocol import Batch, join_batches
from seqmine.search.running.stops import TooManyItems, TooManyPatterns

# Long patterns fill memory before they are many, so their items have a budget too.
_ITEMS_PER_PATTERN, _LEAST_ITEM_BUDGET = 20, 200_000_000
_MANY_ROWS = 50_000  # which threads put in order


@dataclass(frozen=True)
class Ranking:
    """How rows are ordered: by `measure`, largest first, then by length and by name."""

    measure: str
    top: int | None = None
    # Whether the measure is the one that the kernel prunes by.
    raises_floor: bool = True
    # Columns that order rows of one pattern.
    tie_breakers: tuple[str, ...] = ()
    # Set if a filter follows the search, and rows that differ in these columns leave different
    # survivors of the same measure. Then only one row of each kind counts towards the floor.
    kinds: tuple[str, ...] = ()
    # Set if a row's measure may yet rise after the search, as far as this column.
    ceiling: str | None = None

    def sort(self, batch: Batch, jobs: int = 1) -> Batch:
        order, patterns = self._order(batch, jobs), batch.patterns
        if len(order) < _MANY_ROWS:
            return batch.take(order)
        arrays: list[Array] = [patterns.starts, patterns.lengths, *batch.columns.values()]
        starts, lengths, *columns = in_threads(lambda one: one.take(order, axis=0), arrays, jobs)
        named = dict(zip(batch.columns, columns, strict=True))
        return Batch(PatternList(patterns.tokens, starts, lengths), named, totals=batch.totals)

    def _order(self, batch: Batch, jobs: int = 1) -> Array:
        last = [batch.columns[name] for name in self.tie_breakers]
        return result_order(batch.patterns, [-batch.columns[self.measure]], last, jobs)

    def trimmed(self, rows: Batch, floor: Floor) -> tuple[Batch, Floor]:
        """The rows that may still be among the top, and the floor that they have earned."""
        rivals = measures = rows.columns[self.measure]
        if self.kinds:
            kinds = np.rec.fromarrays([rows.columns[name] for name in self.kinds])
            rivals = measures[np.unique(kinds, return_index=True)[1]]
        if not self.top or len(rivals) < self.top:
            return rows, floor
        least = np.partition(rivals, -self.top)[-self.top]
        kept = np.flatnonzero(rows.columns[self.ceiling or self.measure] >= least)
        earned = Floor(type(floor.measure)(least))
        if not (self.kinds or self.ceiling):
            above, tied = np.flatnonzero(measures > least), np.flatnonzero(measures == least)
            kept = np.append(above, tied[self._order(rows.take(tied))])[: self.top]
            earned = earned._replace(tie_length=int(rows.patterns.lengths[kept[-1]]))
        rises = self.raises_floor and earned.measure >= floor.measure
        return rows.take(kept), earned if rises else floor


class Collector:
    """Safe to call from several threads."""

    def __init__(self, no_rows: Batch, ranking: Ranking, floor: Floor, max_patterns: int) -> None:
        self.floor = floor
        self.counters: Counter[str] = Counter()
        self.count = 0
        self.ranking, self.max_patterns = ranking, max_patterns
        self._batches = [no_rows]
        self._items = self._count_when_trimmed = 0
        self._lock = threading.Lock()

    def add(self, batch: Batch) -> None:
        with self._lock:
            self._batches.append(batch)
            self.count += len(batch)
            self._items += len(batch.patterns.tokens)
            if top := self.ranking.top:
                grown = 8 * self.count > 9 * self._count_when_trimmed
                if self.count >= top and (grown or self.count > self.max_patterns):
                    self._trim()
            self._check_budget()

    def count_work(self, counters: Counter[str]) -> None:
        with self._lock:
            self.counters.update(counters)

    def rows(self) -> Batch:
        with self._lock:
            self._batches = [join_batches(self._batches)]
            return self._batches[0].take(slice(self.max_patterns))

    def _trim(self) -> None:
        rows, self.floor = self.ranking.trimmed(join_batches(self._batches), self.floor)
        self._batches = [rows.packed()]
        self.count = self._count_when_trimmed = len(rows)
        self._items = len(self._batches[0].patterns.tokens)

    def _check_budget(self) -> None:
        if self.count > self.max_patterns:
            raise TooManyPatterns(self.max_patterns)
        budget = max(_LEAST_ITEM_BUDGET, _ITEMS_PER_PATTERN * self.max_patterns)
        if self._items > budget:
            raise TooManyItems(budget)
