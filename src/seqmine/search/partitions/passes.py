"""One pass over the partitions: each runs the miner's own search, and the rows are added up."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import count

import numpy as np

from seqmine.core.clock import TimeLimits
from seqmine.core.compiled import Array
from seqmine.core.divided import Call, summed
from seqmine.core.limits import MAX_MAGNITUDE
from seqmine.core.parallel import pieces_of
from seqmine.core.partitioned import Partitioned
from seqmine.core.pattern_list import PatternList
from seqmine.core.progress import report, stage
from seqmine.core.store import Sequences
from seqmine.search.constraints import EXCLUDED, UNLIMITED, Constraints
from seqmine.search.floor import Floor
from seqmine.search.guide import guide_to
from seqmine.search.matching.holders import count_occurrences, count_sequences
from seqmine.search.running.collector import Ranking
from seqmine.search.running.protocol import Batch, Database, Refine, Search, join_batches, unrefined
from seqmine.search.running.runner import Outcome, Resources, run_search
from seqmine.search.running.stops import Stop

# Adding rows up takes about this much for each of them, and for each item in them.
_ROW_BYTES, _TOKEN_BYTES = 300, 30
# The same for each element of the gathered lists, and how many of those are refined together.
_LISTED_BYTES, _LISTED_AT_ONCE = 16, 1 << 22
_SUMS = ("support", "occurrences", "antecedent_count", "utility", "bound")

# The search of one partition, which prunes only by sums and refines nothing.
Build = Callable[[Sequences, Constraints], tuple[Search, Database]]
# Takes some patterns, the positions in the log of a partition's sequences, and that partition.
# Gives a list for each pattern, as `values[indptr[p]:indptr[p + 1]]`.
Lister = Callable[[PatternList, Array, Sequences], tuple[Array, Array]]


@dataclass(frozen=True)
class Plan:
    """What a search says about itself, in place of a database. The columns named are sums."""

    data: Partitioned
    constraints: Constraints
    build: Build
    time_limits: TimeLimits | None = None  # set if support is what the matcher counts
    # What the least support applies to, and the most that it can be for any longer pattern.
    count: str = "support"
    count_bound: str = "support"
    # The same for the floor, once multiplied by at most `weight`. None: the floor prunes nothing.
    measure: str | None = "support"
    bound: str = "support"
    weight: float = 1
    # For columns that are not sums, every partition lists what they need. A batch then has the
    # joined lists as its `covers` and their sizes as `listed`, and goes through `complete`.
    lister: Lister | None = None
    complete: Refine = unrefined

    @property
    def measure_grows(self) -> bool:
        return self.measure not in (None, self.count)


class TooManyRows(Stop):
    """A pass would not fit in memory."""


class Passes:
    def __init__(self, plan: Plan, search: Search) -> None:
        self.plan, self.data, self.without = plan, plan.data, search.without
        self.no_floor = Floor(-MAX_MAGNITUDE if plan.measure_grows else 0 * search.floor.measure)
        self.shares = [Fraction(size, max(len(self.data), 1)) for size in self.data.sizes]
        self.counters, self._numbers = Counter[str](), count(1)
        of_nothing = self._task(plan.constraints, self.no_floor, math.inf)(self.data.head())
        self.no_rows: Batch = of_nothing.rows

    def search(
        self,
        constraints: Constraints,
        floor: float,
        purpose: str,
        room: float,
        top: int | None = None,
    ) -> Batch:
        """The sums of the partitions' rows, in `room` bytes, with how many `parts` had each.

        Each is searched at its share of the least support and the floor. With `top`, only the
        largest is.
        """

        def task(place: int, share: Fraction) -> Call:
            if not share or (top and place != np.argmax(self.data.sizes)):
                return lambda _: None
            least = math.ceil(share * constraints.min_support)
            own = Floor(type(floor)(share * Fraction(floor) // 1)) if floor > 0 else self.no_floor
            return self._task(constraints._replace(min_support=least), own, room, top)

        tasks = self.data.calls([task(*one) for one in enumerate(self.shares)])
        batches, pending = [self.no_rows], 0
        with self._next(purpose):
            for outcome in filter(None, self.data.shelf.each(tasks)):
                if isinstance(outcome, Stop):
                    raise outcome
                self.counters.update(outcome.counters)
                batches.append(outcome.rows)
                if (pending := pending + _bytes_of(outcome.rows)) > room / 4:
                    batches, pending = [_added_up(batches)], 0
                    if _bytes_of(batches[0]) > room:
                        raise TooManyRows
        return _added_up(batches)

    def children(self, prefixes: PatternList, constraints: Constraints, length: int) -> Batch:
        """The exact sums of every pattern with one item more than a prefix of this length."""
        guided = constraints._replace(guide=guide_to(prefixes)[0], guided_length=length)
        room = self.data.shelf.memory if len(prefixes) > 1 else math.inf
        rows = self._guided(guided, f"patterns of length {length + 1}", room)
        return rows.take(rows.patterns.lengths > length)

    def recount(self, patterns: PatternList) -> Batch:
        """The exact sums of patterns that meet the constraints, by the matcher as far as it can."""
        plan, rows = self.plan, self._with_zeros(patterns.packed())
        if plan.time_limits is None or not len(rows):
            return self.judged(patterns)
        if not plan.measure_grows or plan.constraints.min_support > 1:
            with self._next(f"counting {len(rows):,} candidates"):
                by_start = "occurrences" in rows.columns
                counts = _matches(plan.data, rows.patterns, plan.time_limits, by_start)
            rows = rows.with_columns(**dict(zip(("support", "occurrences"), counts, strict=False)))
            patterns = rows.patterns.take(counts[0] >= plan.constraints.min_support)
        return self.judged(patterns) if plan.measure_grows else rows

    def judged(self, patterns: PatternList) -> Batch:
        """Their exact sums by the search itself. One that fails the constraints gets zeros."""
        constraints = self.plan.constraints
        if not len(patterns):
            return self.no_rows
        patterns, roles = patterns.packed(), constraints.roles.copy()
        roles[np.bincount(patterns.items, minlength=len(roles)) == 0] |= EXCLUDED
        guided = constraints._replace(
            roles=roles, guide=guide_to(patterns)[0], guided_length=UNLIMITED
        )
        rows = self._guided(guided, f"searching for {len(patterns):,} candidates", math.inf)
        return _added_up([self._with_zeros(patterns), rows], first=len(patterns))

    def refined(self, rows: Batch, refine: Refine) -> Iterator[Batch]:
        """The rows as the miner wants them. With a lister, this is a pass, of `rows_that_fit`."""
        data, lister, patterns = self.data, self.plan.lister, rows.patterns.packed()
        rows = Batch(patterns, {name: one for name, one in rows.columns.items() if name != "parts"})
        if lister is None:
            yield from refine(rows)
            return
        uses = [
            partial(_refine_lists, rows.take(run).packed(), run, self.plan.complete, refine)
            for run in pieces_of(rows.columns["support"], _LISTED_AT_ONCE)
        ]
        if not len(rows):  # which needs no pass
            yield from uses[0]([lister(patterns, np.zeros(0, np.int64), data.head())])
            return
        calls = data.calls([partial(lister, patterns, own) for own in data.numbers()])
        with self._next(f"measuring {len(rows):,} patterns"):
            for batches in data.shelf.gathered(calls, uses):
                yield from batches

    def rows_that_fit(self, rows: Batch) -> int:
        """How many of the first rows can be `refined` together."""
        most = self.data.shelf.memory // _LISTED_BYTES if self.plan.lister else math.inf
        return max(int(np.searchsorted(np.cumsum(rows.columns["support"]), most)), 1)

    def _with_zeros(self, patterns: PatternList) -> Batch:
        names = self.no_rows.columns
        return Batch(patterns, {name: np.zeros(len(patterns), np.int64) for name in names})

    def _guided(self, constraints: Constraints, purpose: str, room: float) -> Batch:
        # A pattern whose bound is a column of its own matters even where its count is zero.
        least = int(self.plan.count_bound == self.plan.count)
        return self.search(constraints._replace(min_support=least), 0, purpose, room)

    def _next(self, purpose: str) -> AbstractContextManager[None]:
        return stage(f"Pass {next(self._numbers)}: {purpose}")

    def _task(
        self, constraints: Constraints, floor: Floor, room: float, top: int | None = None
    ) -> Call:
        """The search of one partition. It may go to a worker, so it must not hold `self`."""
        build, without, threads = self.plan.build, self.without, self.data.shelf.threads
        ranking = Ranking(self.plan.measure or "support", top)

        def run(part: Sequences) -> Outcome | Stop:
            search, database = build(part, constraints)
            refine = _as_sums(search.refine, math.inf if top else room)
            search = replace(search, floor=floor, refine=refine, without=without)
            resources = Resources(threads, max_patterns=UNLIMITED, on_progress=lambda *_: report(0))
            outcome = run_search(search, database, ranking, resources)
            return outcome.stopped or outcome  # if raised, a worker would log it as a failure

        return run


@summed
def _matches(data: Sequences, patterns: PatternList, limits: TimeLimits, by_start: bool) -> Array:
    """A row of their supports, and with `by_start` one of their occurrences."""
    counters = [count_sequences, count_occurrences][: 1 + by_start]
    return np.array([counter(data, patterns, limits) for counter in counters])


def _as_sums(refine: Refine, room: float) -> Refine:
    def sums_of(batch: Batch) -> Iterable[Batch]:
        nonlocal room
        for rows in refine(batch):
            if (room := room - _bytes_of(rows)) < 0:
                raise TooManyRows
            sums = {n: one.astype(np.int64) for n, one in rows.columns.items() if n in _SUMS}
            yield Batch(rows.patterns, sums | {"parts": np.ones(len(rows), np.int64)})

    return sums_of


def _bytes_of(rows: Batch) -> int:
    return _ROW_BYTES * len(rows) + _TOKEN_BYTES * int(rows.patterns.lengths.sum())


def _added_up(batches: list[Batch], first: int | None = None) -> Batch:
    """One row for each distinct pattern, or else for each of the `first` rows."""
    rows = join_batches(batches)
    guide, nodes = guide_to(rows.patterns)
    kept = np.unique(nodes, return_index=True)[1] if first is None else np.arange(first)
    columns = {}
    for name, column in rows.columns.items():
        sums = np.zeros(len(guide) + 1, np.int64)
        np.add.at(sums, nodes, column)
        columns[name] = sums[nodes[kept]]
    return Batch(rows.patterns.take(kept).packed(), columns)


def _refine_lists(
    rows: Batch, block: slice, complete: Refine, refine: Refine, lists: list[tuple[Array, Array]]
) -> list[Batch]:
    bounds = np.array([indptr[block.start : block.stop + 1] for indptr, _ in lists])
    pieces = [values[ends[0] : ends[-1]] for (_, values), ends in zip(lists, bounds, strict=True)]
    # Lists are laid out as patterns are, so the same code puts each pattern's pieces together.
    by_part = PatternList.from_packed(np.concatenate(pieces), np.diff(bounds).ravel())
    by_pattern = by_part.take(np.arange(len(by_part)).reshape(len(lists), -1).T.ravel()).packed()
    batch = Batch(
        rows.patterns, rows.columns | {"listed": np.diff(bounds).sum(0)}, by_pattern.tokens
    )
    refined = []
    for whole in complete(batch):
        for done in refine(whole):
            report(0)
            refined.append(done.with_columns())
    return refined
