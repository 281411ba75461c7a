"""What a worker keeps of each candidate's cover: its counts, and its scores under shuffles."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seqmine.core.compiled import Array
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.miners.comparison.groups import Groups
from seqmine.miners.comparison.options import SHUFFLING
from seqmine.search.running.protocol import Batch
from seqmine.statistics.clusters import ClusterCells, ClusterDesign
from seqmine.statistics.mantel_haenszel import best_z_scores, sum_over_strata
from seqmine.statistics.shuffles import Covers, Strata, best_fisher, draw_shuffles, strata_of
from seqmine.statistics.tables import margins_of

# The shuffling that decides which rows are reported. The others are named after their checks.
TEST = "test"
# About a tenth of a second's counting, after which the run can be stopped.
_WORK_AT_ONCE = 1 << 28
_MOST_SHUFFLED_LABELS = 16_000_000_000


@dataclass(frozen=True)
class BestScores:
    """For each shuffling, the most extreme score that any candidate got in each shuffle."""

    of: dict[str, Array]

    def __add__(self, other: "BestScores") -> "BestScores":
        return BestScores({name: np.minimum(own, other.of[name]) for name, own in self.of.items()})


@dataclass(frozen=True, eq=False)
class Scorer:
    """Gives each row its `hits`, and a standard score under each stratified shuffling's name.

    The last of those, whose strata are the finest, also gives the `expected_hits` and `odds_alike`.
    The rows' totals are `BestScores`. If sequences share entities, the standard scores allow for
    that, and a test with no strata gets each row's `design_effect`.
    """

    labels: Array
    # Shuffles of the labels. Within strata they score by Mantel-Haenszel, otherwise by Fisher.
    shufflings: dict[str, tuple[Array, Strata | None]]
    # For the test and for each check, by name. Empty if no sequences share an entity.
    cluster_designs: dict[str, ClusterDesign]

    @classmethod
    def of(cls, groups: Groups, options: Mapping[str, Any]) -> "Scorer":
        wanted = {TEST: groups.strata} if options["method"] == SHUFFLING else {}
        for name, alike in groups.checks.items():
            if groups.strata is None or alike.max() > groups.strata.max():
                wanted[name] = alike
        count, shufflings = options["permutations"], {}
        if wanted and count * groups.size > _MOST_SHUFFLED_LABELS:
            raise SeqmineError(
                f"{count:,} shuffles of {groups.size:,} labels would take more than 2 GB. Lower ",
                option("permutations") + f" to {_MOST_SHUFFLED_LABELS // groups.size} or less.",
            )
        for name, codes in wanted.items():
            strata = strata_of(groups.labels, np.zeros(groups.size) if codes is None else codes)
            shuffles = draw_shuffles(strata, count, options["seed"])
            shufflings[name] = shuffles, None if codes is None else strata
        cluster_designs = {}
        if groups.entity_ids is not None:
            for name, codes in ({TEST: groups.strata} | wanted).items():
                cells = ClusterCells.from_ids(groups.entity_ids, codes)
                cluster_designs[name] = ClusterDesign.from_labels(cells, groups.labels)
        return cls(groups.labels, shufflings, cluster_designs)

    @property
    def has_checks(self) -> bool:
        return bool(self.shufflings.keys() - {TEST})

    def without_checks(self) -> "Scorer":
        return replace(self, shufflings={n: one for n, one in self.shufflings.items() if n == TEST})

    def __call__(self, batch: Batch) -> Iterator[Batch]:
        supports = batch.columns["support"]
        offsets = np.append(0, np.cumsum(supports, dtype=np.int64))
        best = {name: np.zeros(drawn.shape[1]) for name, (drawn, _) in self.shufflings.items()}
        work = sum(drawn.size + 16 * drawn.shape[1] for drawn, _ in self.shufflings.values())
        work += len(self.cluster_designs) * len(self.labels)
        is_stratified = TEST in self.shufflings and self.shufflings[TEST][1] is not None
        at_once = max(1, _WORK_AT_ONCE // (work + 1))
        for start in range(0, len(batch) or 1, at_once):
            rows = slice(start, start + at_once)
            covers = Covers(offsets[start : rows.stop + 1], batch.covers)
            columns = {"support": supports[rows], "hits": covers.hits(self.labels)}
            if self.cluster_designs and not is_stratified:
                variances = self.cluster_designs[TEST].compute_variances(covers)
                columns["design_effect"] = variances.compute_design_effects()
            for name in self.shufflings:
                columns |= self._score(covers, name, best[name])
            patterns = batch.patterns.take(rows)
            totals = BestScores(best) if rows.stop >= len(batch) else None
            yield Batch(
                patterns.packed() if len(batch) > at_once else patterns, columns, totals=totals
            )

    def _score(self, covers: Covers, name: str, best: Array) -> dict[str, Array]:
        shuffles, strata = self.shufflings[name]
        if strata is None:
            margins = margins_of(len(self.labels), int(np.count_nonzero(self.labels)))
            np.minimum(best, best_fisher(covers, margins, shuffles), out=best)
            return {}
        sums = sum_over_strata(covers, self.labels, strata)
        np.minimum(best, best_z_scores(covers, sums, shuffles), out=best)
        odds, z_scores = sums.odds_ratios(), sums.z_scores()
        if name in self.cluster_designs:
            variances = self.cluster_designs[name].compute_variances(covers)
            z_scores /= np.sqrt(variances.compute_design_effects(for_z_scores=True))
            odds = odds.scale_variances(variances.compute_design_effects())
        columns = {name: z_scores, "expected_hits": sums.mean}
        columns |= {"odds_alike": odds.ratios, "odds_alike_log_variance": odds.log_variances}
        return columns | (odds._asdict() if name == TEST else {})
