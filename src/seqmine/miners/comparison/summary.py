"""A comparison's result in plain words. It may have been filtered, or parted from its log."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from seqmine.core.messages import counted
from seqmine.core.options.amounts import Duration
from seqmine.core.store import Sequences
from seqmine.io.lookup import find_attribute
from seqmine.miners.comparison.groups import BEYOND_LENGTH, CHECKS
from seqmine.miners.comparison.labels import label_name, only_labelled
from seqmine.miners.comparison.outcome import cut_at, watch
from seqmine.miners.matching import Matching
from seqmine.results.description import Soundness
from seqmine.results.frames import readable_frame
from seqmine.results.patterns import Patterns, Row
from seqmine.results.report.charts import BARS, Rates, rate_chart, row_names, scatter
from seqmine.results.report.drawing import Chart
from seqmine.results.report.words import FINDINGS, Words, percent
from seqmine.statistics.intervals import wilson


@dataclass(frozen=True)
class Comparison(Matching):
    """What was compared. With a landmark, a pattern counts only in each sequence's start."""

    positive: str = ""
    has_strata: bool = False
    first: Duration | None = None
    outcome: str | None = None
    within: Duration | None = None  # as it was given
    waited: Duration | None = None  # as given, or as the data settled it

    @staticmethod
    def of(found: Patterns) -> "Comparison":
        assert isinstance(found.matching, Comparison)
        return found.matching

    def counted_part(self, data: Sequences) -> Sequences:
        return cut_at(data, self.first)

    def listing(self, found: Patterns, data: Sequences) -> pl.DataFrame:
        return super().listing(found, self.population(found, data))

    def population(self, row: Patterns, data: Sequences) -> Sequences:
        if data is row.data:
            return data
        if self.outcome is not None and self.first is not None:
            return only_labelled(watch(data, self.outcome, self.first, self.within).data)
        label = find_attribute(data.attributes_and_label, label_name(row.data))
        return only_labelled(self.counted_part(replace(data, label=label) if label else data))


def compared(found: Patterns) -> str:
    """Its sequences are those that were compared, which may be fewer and shorter."""
    if found.data_description:
        return found.data_description[0]
    return f"Compared {counted(len(found.data), 'sequence')} from {found.data.summary.source_name}."


def like_for_like(found: Patterns) -> Soundness | None:
    """The rows that pass every check, if some do not."""
    checks = [name for name in CHECKS if name in found.measures.columns]
    failed = [name for name in checks if (~found[name]).any()]
    if not failed:
        return None
    holds = found.measures.select(pl.all_horizontal(pl.col(failed).fill_null(True))).to_series()
    causes = " or ".join("length" if name == BEYOND_LENGTH else "the calendar" for name in failed)
    count = int(holds.sum())
    return Soundness(
        holds,
        f"{counted(count, 'pattern')} that hold{'s' * (count == 1)} like for like",
        f"{len(found) - count:,} that {causes} may explain",
    )


def positive_text(found: Patterns, words: Words) -> str:
    """What the positive sequences had: churned = yes, or “buy” later."""
    groups = Comparison.of(found)
    if groups.outcome is None:
        return words.label(groups.positive)
    has_unit = groups.waited is not None and str(groups.waited)[-1].isalpha()
    return f"“{groups.outcome}” " + (f"in the next {groups.waited}" if has_unit else "later")


def rival_column(found: Patterns) -> str:
    """The rate to set `rate_with` against. Within strata, that of the rest may mislead."""
    return "rate_expected" if Comparison.of(found).has_strata else "rate_without"


def rival_text(found: Patterns, row: Row, words: Words) -> str:
    column = rival_column(found)
    rivals = "the rest" if column == "rate_without" else f"{words.plural} otherwise like them"
    return f"against {percent(row[column] or 0)} of {rivals}"


def findings(found: Patterns, words: Words) -> Iterator[str]:
    """The first rows that hold like for like, in both directions if there are both."""
    if soundness := like_for_like(found):
        yield f"This found {soundness.text}."
    yield from (_finding(found, row, words) for row in _leading(found, FINDINGS + 1))


def rates_chart(found: Patterns) -> Chart | None:
    if not len(rows := _leading(found, BARS)):
        return None
    words, column = Words(found.data), rival_column(found)
    hits, support, share, rival = (
        rows[name].fill_null(0).to_numpy()
        for name in ("support_positive", "support", "share", column)
    )
    others, name = np.round(support / share) - support, "without it"
    if column == "rate_expected":
        others, name = support, "otherwise like them"
    return rate_chart(
        "With and without each pattern",
        f"The share of {words.plural} that had {positive_text(found, words)}.",
        row_names(readable_frame(rows)),
        [Rates("with the pattern", hits, support), Rates(name, rival * others, others)],
        positive_text(found, words),
        has_independent_sequences(found),
    )


def has_independent_sequences(result: Patterns) -> bool:
    """Whether a binomial interval is valid for a rate. It is too narrow if users have several."""
    return "entities" not in result.stats.thresholds


def support_chart(found: Patterns) -> Chart:
    return replace(scatter(found, "support", "rate_with"), title="How common, and how telling")


def _leading(found: Patterns, count: int) -> Patterns:
    """The first rows that hold like for like. Up to half are from the direction that trails."""
    if soundness := like_for_like(found):
        found = found[soundness.sound]
    agrees = (found["favours"] == (found["favours"].first() or "")).to_numpy()
    trailing = np.flatnonzero(~agrees)[: count // 2]
    return found[np.append(np.flatnonzero(agrees)[: count - len(trailing)], trailing)]


def _finding(found: Patterns, row: Row, words: Words) -> str:
    groups, support = Comparison.of(found), row["support"]
    low, high = wilson(np.array(row["support_positive"]), np.array(support))
    interval = f" (probably {percent(float(low))} to {percent(float(high))})"
    interval *= has_independent_sequences(found)
    early = " early on" * (groups.first is not None)
    sentence = (
        f"Of the {words.count(support)} that had {words.row(row, early)}, "
        f"{percent(row['rate_with'])} had {positive_text(found, words)}{interval}, "
        f"{rival_text(found, row, words)}."
    )
    if found.miner.column("rate_expected").hidden or groups.has_strata:
        return sentence
    return (
        f"{sentence} Among {words.plural} otherwise like them, {percent(row['rate_expected'])} did."
    )
