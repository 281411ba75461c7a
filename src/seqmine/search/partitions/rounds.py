"""Which passes a search makes over the partitions.

A pattern that reaches a threshold overall reaches its share of it in some partition. So each is
searched at its share, and whatever only some of them found is counted again in all. Where shares
are so low that this would explode, patterns grow by one item in each pass, from exact sums.
"""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from seqmine.core.compiled import Array
from seqmine.core.compiled.calling import search_clock
from seqmine.core.store import events_by_item
from seqmine.search.constraints import EXCLUDED, Constraints
from seqmine.search.floor import Floor
from seqmine.search.partitions.passes import Passes, Plan, TooManyRows
from seqmine.search.running.collector import Collector, Ranking
from seqmine.search.running.protocol import Batch, Search
from seqmine.search.running.runner import Outcome, Resources
from seqmine.search.running.stops import Interrupted, OutOfRoom, PatternTooLong, Stop, time_limit

# With less, one or two sequences would give a candidate for every pattern in them.
_LEAST_SHARE = 3
_MOST_CANDIDATE_BYTES = 1 << 30
_EXPLODED = (TooManyRows, OutOfRoom, PatternTooLong)


def search_partitions(
    search: Search, plan: Plan, ranking: Ranking, resources: Resources
) -> Outcome:
    """As `run_search`. `search` is that of no sequences, with the miner's floor and `refine`."""
    plan = replace(plan, data=replace(plan.data, shelf=plan.data.shelf.using(resources.jobs)))
    rounds, stop = _Rounds(search, plan, ranking, resources.max_patterns), None
    started = search_clock()
    try:
        with time_limit(resources.timeout):
            rounds.run()
    except (Stop, KeyboardInterrupt) as reason:
        stop = reason if isinstance(reason, Stop) else Interrupted()
    left = (resources.timeout or math.inf) - (search_clock() - started)
    return Outcome(rounds.collector.rows(), rounds.passes.counters, stop, time.monotonic() + left)


class _Rounds:
    def __init__(self, search: Search, plan: Plan, ranking: Ranking, max_patterns: int) -> None:
        self.plan, self.refine, self.constraints = plan, search.refine, plan.constraints
        self.passes = Passes(plan, search)
        no_rows = next(self.passes.refined(self.passes.no_rows, self.refine))
        self.new_collector = partial(Collector, no_rows, ranking, max_patterns=max_patterns)
        self.collector = self.new_collector(search.floor)

    @property
    def floor(self) -> Floor:
        return self.collector.floor if self.plan.measure else self.passes.no_floor

    def run(self) -> None:
        plan, passes, ranking = self.plan, self.passes, self.collector.ranking
        search = partial(passes.search, room=min(plan.data.shelf.memory, _MOST_CANDIDATE_BYTES))
        if ranking.top and ranking.raises_floor and plan.measure:
            # The best patterns of one partition, counted in all, give a floor near the final one.
            with suppress(*_EXPLODED):
                purpose = "the best of one partition"
                best = search(self.constraints, self.floor.measure, purpose, top=2 * ranking.top)
                self._collect(passes.recount(best.patterns))
                self.collector = self.new_collector(self.collector.floor)
        for least, floor in self._thresholds():
            try:
                limits = self.constraints._replace(min_support=least)
                found = search(limits, floor, "finding candidates")
            except _EXPLODED:
                continue
            everywhere = found.columns["parts"] == np.count_nonzero(plan.data.sizes)
            self._collect(found.take(everywhere))
            self._collect(passes.recount(found.patterns.take(~everywhere)))
            return
        self._by_length()

    def _thresholds(self) -> Iterator[tuple[int, float]]:
        """Supports and floors to share out. Two sums may reach theirs in different partitions."""
        plan, least, floor = self.plan, max(self.constraints.min_support, 1), self.floor.measure
        if floor > 0 and plan.measure_grows:
            yield 1, floor
        elif floor > 0 and plan.weight:
            least = max(least, int(floor / plan.weight))
        if least * min(filter(None, self.passes.shares), default=0) >= _LEAST_SHARE:
            yield least, 0 if plan.measure_grows else floor

    def _by_length(self) -> None:
        constraints = self.constraints._replace(roles=self.constraints.roles.copy())
        if self.plan.count == "support":
            constraints.roles[events_by_item(self.plan.data) < constraints.min_support] |= EXCLUDED
        waiting, at_once = [self._extend(self.passes.no_rows, constraints)], math.inf
        while waiting:
            prefixes = waiting.pop()
            prefixes = prefixes.take(self._may_grow(prefixes))
            if len(prefixes) > at_once:
                waiting.append(prefixes.take(slice(int(at_once), None)))
                prefixes = prefixes.take(slice(int(at_once)))
            if len(prefixes):
                try:
                    waiting.append(self._extend(prefixes, constraints))
                except TooManyRows:
                    waiting.append(prefixes)
                    at_once = max(len(prefixes) // 4, 1)

    def _extend(self, prefixes: Batch, constraints: Constraints) -> Batch:
        """Collect the prefixes' children. Returns those that may grow, best first."""
        length = int(prefixes.patterns.lengths.max(initial=0))  # they all have one length
        rows = self.passes.children(prefixes.patterns, constraints, length)
        if length + 1 >= constraints.min_length:
            passing = rows.take(self._passes(rows))
            if constraints.required or constraints.limits_start or constraints.limits_end:
                passing = self.passes.judged(passing.patterns)
            self._collect(passing)
        return self._best_first(rows.take(self._may_grow(rows))).packed()

    def _collect(self, rows: Batch) -> None:
        rows = self._with_antecedents(self._best_first(rows.take(self._passes(rows))))
        while len(rows):
            count = self.passes.rows_that_fit(rows)
            for batch in self.passes.refined(rows.take(slice(count)), self.refine):
                self.collector.add(batch)
            rows = rows.take(slice(count, None))
            rows = rows.take(self._passes(rows))

    def _with_antecedents(self, rows: Batch) -> Batch:
        """An antecedent also counts in the partitions that lack its pattern."""
        if "antecedent_count" not in rows.columns:
            return rows
        patterns = rows.patterns
        lengths = patterns.lengths - patterns.last_itemsets().lengths
        antecedents = replace(patterns, lengths=np.maximum(lengths, 1))
        sums = self.passes.recount(antecedents).columns
        counts = sums.get("occurrences", sums["support"]) * (lengths > 0)
        return rows.with_columns(antecedent_count=counts)

    def _best_first(self, rows: Batch) -> Batch:
        return rows.take(np.argsort(-rows.columns[self.plan.measure or "support"], kind="stable"))

    def _passes(self, rows: Batch) -> Array:
        return self._meets_thresholds(
            rows, self.plan.count, self.plan.measure, rows.patterns.lengths
        )

    def _may_grow(self, rows: Batch) -> Array:
        plan, longer = self.plan, rows.patterns.lengths + 1
        may_pass = self._meets_thresholds(
            rows, plan.count_bound, plan.measure and plan.bound, longer
        )
        return np.asarray(may_pass & (longer <= self.constraints.max_length))

    def _meets_thresholds(
        self, rows: Batch, count: str, measure: str | None, lengths: Array
    ) -> Array:
        enough = rows.columns[count] >= max(self.constraints.min_support, 1)
        if measure is None:
            return np.asarray(enough)
        most, (floor, tie_length) = rows.columns[measure] * self.plan.weight, self.floor
        return np.asarray(enough & ((most > floor) | ((most == floor) & (lengths <= tie_length))))
