"""The support search, set up for the runner."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from seqmine.core.clock import TimeLimits
from seqmine.core.compiled import Array
from seqmine.core.divided import on_partitions
from seqmine.core.store import Sequences, events_by_item
from seqmine.search.constraints import EXCLUDED, UNLIMITED, Constraints, sequences_to_search
from seqmine.search.floor import Floor
from seqmine.search.running.protocol import Batch, Refine, Search, unrefined
from seqmine.search.support import anchors, suffixes
from seqmine.search.support.backscan import Events, ScanSpace, new_scan_space
from seqmine.search.support.children import FOUND, Bound, SupportSettings
from seqmine.search.support.counting import new_tallies
from seqmine.search.support.steps import StepIndex, index_steps
from seqmine.search.tree import Output, Projection, Tree


class Weighing(NamedTuple):
    """Item weights and the limits on them, all in one unit of the caller's choice."""

    weights: Array
    min_weight: float = 0.0
    min_weighted_support: float = 0.0


@dataclass(frozen=True, kw_only=True, eq=False)
class SupportSearch(Search):
    found = FOUND
    counted = ("support", "constraints", "MaxW", "BackScan")
    root_fields = (("max_weight", 1e200), ("ranks", UNLIMITED))

    index: StepIndex | None  # None where suffixes are enough
    bound: Callable[[float], Bound] | None

    def new_scratch(self) -> Any:
        items = len(self.setup.weights)
        scan: ScanSpace | None = None
        if self.setup.backscan and "BackScan" not in self.without:
            scan = new_scan_space(items, self.longest)
        if self.index is None:
            return suffixes.new_space(items, self.longest, scan)
        tallies = new_tallies(self.index)
        return anchors.AnchorSpace(self.index, tallies, np.empty_like(tallies.slots), scan)

    def advance(
        self,
        tree: Tree,
        base: Projection,
        arena: Projection,
        output: Output,
        scratch: Any,
        floor: Floor,
    ) -> None:
        settings = self.setup
        if self.bound:
            limits = self.bound(floor.measure) if floor.measure > 0 else Bound()
            bound = Bound(*(int(min(limit, UNLIMITED)) for limit in limits))
            settings, floor = settings._replace(bound=bound), Floor(0.0)
        kernel = suffixes.advance if self.index is None else anchors.advance
        kernel(tree, base, arena, output, scratch, settings, floor)


@on_partitions("seqmine.search.partitions.plans:support_plan")
def support_search(
    data: Sequences,
    constraints: Constraints,
    time_limits: TimeLimits,
    *,
    refine: Refine = unrefined,
    by_occurrences: bool = False,
    antecedents: bool = False,
    covers: bool = False,
    weighing: Weighing | None = None,
    bound: Callable[[float], Bound] | None = None,
    backscan: bool = False,
) -> tuple[Search, Projection]:
    """A search, and the database that it starts from.

    `refine` gets batches with the column `support`, and adds the caller's measures.

    - With `by_occurrences`, the least support and the floor apply to a column `occurrences`.
    - With `antecedents`, `antecedent_count` is that of the pattern without its last step. Under a
      largest gap or a span it is in occurrences, and that column is given too.
    - With `covers`, a batch lists the sequences that hold each pattern.
    - With `bound`, a top-k search ranks by a measure of the caller's, which is never negative.
      `bound` turns the measure of the last place into the counts that a rival must have.
    """
    by_start = by_occurrences or (antecedents and time_limits.has_maximum)
    # An antecedent also counts in the sequences that lack a required item.
    sequences = (
        np.flatnonzero(data.lengths) if antecedents else sequences_to_search(data, constraints)
    )
    single_items = time_limits == TimeLimits() and not (data.levels or by_start)
    single_items = single_items and bool(data.scopes.all())
    index = None
    if single_items:
        database = suffixes.root_suffixes(data, sequences)
    else:
        events_of = events_by_item(data)
        # One event can end many occurrences.
        least = 1 if by_occurrences else constraints.min_support
        events_of[(events_of < least) | (constraints.roles & EXCLUDED > 0)] = 0
        index = index_steps(data, time_limits, events_of)
        database = anchors.root_anchors(index, sequences, by_start)
    weights, min_weight, floor = weighing or Weighing(np.ones(len(data.item_names)))
    settings = SupportSettings(
        constraints=constraints,
        events=Events(data.offsets, data.items, data.scopes, single_items),
        weights=weights,
        min_weight=min_weight,
        bound=Bound(),
        by_start=by_start,
        by_occurrences=by_occurrences,
        keeps_covers=covers,
        backscan=backscan,
        lists_sequences=covers or by_start,
    )
    unused = ["occurrences"] * (not by_start) + ["antecedent_count"] * (not antecedents)
    search = SupportSearch(
        setup=settings,
        index=index,
        bound=bound,
        floor=Floor(floor),
        longest=data.longest,
        strategies=("support", "constraints")
        + ("MaxW",) * bool(weighing)
        + ("BackScan",) * backscan,
        refine=partial(_refined, refine, unused),
        cover_size=len(data) * (settings.lists_sequences or backscan),
    )
    return search, database


def _refined(refine: Refine, unused: list[str], batch: Batch) -> Iterable[Batch]:
    for name in unused:
        del batch.columns[name]
    return refine(batch)
