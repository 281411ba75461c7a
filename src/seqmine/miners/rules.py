"""Sequential rules: a frequent pattern, split before its last itemset."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import combinations
from typing import Annotated, Unpack

import numpy as np

from seqmine.core.compiled import Array
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import counted, option
from seqmine.core.options.amounts import Amount, at_least, non_negative
from seqmine.core.options.declare import Option, with_options
from seqmine.core.options.mining import THRESHOLDS, CountOptions, share_option
from seqmine.core.pattern_list import PatternList
from seqmine.core.store import Sequences, count_steps, events_by_item
from seqmine.core.tokens import make_token, token_item, token_scope
from seqmine.io.read import Source
from seqmine.miners.frequent import OCCURRENCES
from seqmine.miners.request import Request, reading_for_count
from seqmine.miners.rule_selection import counts_of, ends_with_new_item, telling_rules
from seqmine.miners.run import choose, finish, ranking_for, search_rows
from seqmine.results.description import (
    Bars,
    Budget,
    Column,
    Flows,
    Miner,
    Report,
    Scatter,
    Unit,
)
from seqmine.results.patterns import Patterns
from seqmine.results.report.words import FINDINGS, Words, limits_text, percent
from seqmine.search.consequents import consequent_counts
from seqmine.search.floor import Floor
from seqmine.search.running.protocol import Batch
from seqmine.search.support.children import Bound
from seqmine.search.support.support_search import support_search

_ROUNDING = 1 + 1e-9


class RulesOptions(CountOptions, total=False):
    min_confidence: Annotated[
        Amount | None,
        share_option("How often, at least, the antecedent goes on to the consequent."),
    ]
    min_lift: Annotated[
        Amount | None, Option("Least lift.", "X", check=non_negative, panel=THRESHOLDS)
    ]


def _findings(found: Patterns, words: Words) -> Iterator[str]:
    for row in found[:FINDINGS]:
        first, then = words.path(row["antecedent"]), words.path(row["consequent"])
        share, lift = percent(row["confidence"]), f"{row['lift']:,.1f} times"
        limits = limits_text(found.matching.limits)
        if "occurrences" in row:
            times = counted(row["occurrences"], "time")
            yield (
                f"After {first}, {then} followed {share} of the time ({times}){limits}. "
                f"That is {lift} as often as it follows any step."
            )
        else:
            yield (
                f"Of the {words.plural} who had {first}, {share} ({row['support']:,}) later had "
                f"{then}{limits}. That is {lift} the share of all {words.plural} who had it."
            )


MINER = Miner(
    name="rules",
    example="log.csv --min-support 2% --min-confidence 50% --max-gap 30d",
    options=RulesOptions,
    measure="lift",
    columns={
        "antecedent": Column("What comes first."),
        "consequent": Column("The step that follows."),
        "occurrences": OCCURRENCES,
        "confidence": Column("How often the first part goes on to the step after =>.", Unit.SHARE),
        "lift": Column("How many times as likely as usual that step is after the first part."),
    },
    report=Report(
        "Rules",
        (
            Scatter("confidence", "lift"),
            Bars(),
            Flows(),
        ),
        findings=_findings,
    ),
    finds_rules=True,
    selective=True,
    budget=Budget(patterns=1_000_000),
    reading=reading_for_count,
)


@with_options(RulesOptions)
def rules(data: Sequences | Source, **options: Unpack[RulesOptions]) -> Patterns:
    """After this, what comes next? Ranked by lift.

    With no threshold, it leaves out rules that chance, long sequences or the seasons explain.

    Returns:
        `Patterns` with `frequent`'s columns, and antecedent, consequent, confidence and lift.
        Under `max_gap` or `max_span` those two count occurrences, which is a column too.

    >>> import seqmine
    >>> rule = seqmine.rules([["a", "b"], ["a", "b"], ["c"], ["c"]], min_support=2)[0]
    >>> rule["antecedent"], rule["consequent"], rule["confidence"], rule["lift"]
    ([['a']], [['b']], 1.0, 2.0)
    """
    if options["max_length"] == 1:
        raise SeqmineError("A rule has at least two items, so raise ", option("max_length"), ".")
    request = Request.of(MINER, data, options)
    constraints = request.constraints(request.min_support())
    judge = _Lift(request, constraints.min_support)
    request.record(min_confidence=options["min_confidence"], min_lift=options["min_lift"])
    search, database = support_search(
        request.data,
        constraints,
        request.time_limits,
        by_occurrences=request.counts_occurrences,
        antecedents=True,
        refine=judge,
        bound=judge.bound,
    )
    least_lift = float(min(judge.min_lift, Fraction(judge.total + 1)))
    search = replace(search, floor=Floor(least_lift / _ROUNDING))
    ranking = ranking_for(request, "lift", ceiling="most_lift")
    ranking = replace(ranking, top=None) if request.selective else ranking
    outcome = search_rows(
        request, search, database, ranking, filtered=True, tells=ends_with_new_item
    )
    rows = judge.with_lift(outcome.rows, _exact_baselines(request, outcome.rows))
    if request.selective:
        rows = telling_rules(request, rows, ranking_for(request, "lift"))
        if not (len(rows) or outcome.stopped):
            request.notes.append(
                "No rule is more than chance, long sequences or the calendar could explain. "
                "To list the highest lifts anyway, give "
                + option("min_support", request.options["min_support"])
                + "."
            )
    outcome = choose(request, replace(outcome, rows=rows), ranking)
    found = outcome.rows.columns
    columns: dict[str, Array] = (
        {"occurrences": found["occurrences"].astype(np.int64)} if "occurrences" in found else {}
    )
    columns["confidence"] = counts_of(outcome.rows) / found["antecedent_count"]
    return finish(request, outcome, columns | {"lift": found["lift"]}, advise=not request.selective)


class _Lift:
    """Lift as a measure of the support search. A *baseline* is the count of a consequent alone."""

    def __init__(self, request: Request, least: int) -> None:
        data, limits = request.data, request.time_limits
        self.by_steps = limits.has_maximum
        self.total = count_steps(data) if self.by_steps else len(data)
        self.min_confidence = Fraction(request.options["min_confidence"] or 0)
        self.min_lift = Fraction(request.options["min_lift"] or 0)
        scopes, items = np.indices((data.top_scope, len(data.item_names)), np.int32)
        tokens = make_token(items, scopes + 1).ravel()
        singles = PatternList.from_packed(tokens, np.ones(len(tokens), np.int32))
        self.baselines = consequent_counts(data, singles, limits).reshape(items.shape)
        # Five starts that lead to one rare event are one incident, and no rule.
        self.consequents = events_by_item(data) >= least if request.selective else None
        # No rule may link an item with its ancestor in this.
        self.apart = data.hierarchy if request.has_default_limits else None

    def bound(self, lift: float) -> Bound:
        """Every sequence with the rule has its consequent, so lift <= total / antecedent."""
        return (
            Bound() if self.by_steps else Bound(most_antecedent=int(self.total / lift * _ROUNDING))
        )

    def __call__(self, batch: Batch) -> Iterable[Batch]:
        antecedents, last = batch.columns["antecedent_count"], batch.patterns.last_tokens()
        kept = (antecedents > 0) & (counts_of(batch) >= at_least(self.min_confidence, antecedents))
        if self.consequents is not None:
            # A consequent of several items is never likelier than each of them.
            kept &= (token_scope(last) > 0) & self.consequents[token_item(last)]
        if self.apart:
            for one, other in combinations(batch.patterns.item_columns(), 2):
                kept &= ~self.apart.are_related(one, other)
        rows, last = batch.take(kept), last[kept]
        # Several items are counted after the search. Until then their lift has only a ceiling.
        known = token_scope(last) > 0
        single = self.baselines[token_scope(last) - 1, token_item(last)]
        rows = rows.with_columns(known=known)
        rows = self.with_lift(rows, np.where(known, single, rows.columns["support"]))
        lift = rows.columns["lift"]
        return [rows.with_columns(lift=lift * rows.columns["known"], most_lift=lift).packed()]

    def with_lift(self, rows: Batch, baselines: Array) -> Batch:
        observed = counts_of(rows).astype(np.int64) * self.total
        expected = rows.columns["antecedent_count"] * baselines
        rows = rows.with_columns(baseline=baselines, lift=observed / expected)
        return rows.take(observed >= at_least(self.min_lift, expected)) if self.min_lift else rows


def _exact_baselines(request: Request, rows: Batch) -> Array:
    baselines, unknown = rows.columns["baseline"].copy(), ~rows.columns["known"]
    if unknown.any():
        consequents = rows.patterns.take(unknown).last_itemsets()
        firsts, kinds = np.zeros((2, len(consequents)), np.int64)
        for place in range(consequents.lengths.max()):
            tokens = consequents.tokens[consequents.starts + place % consequents.lengths]
            _, firsts, kinds = np.unique(kinds << 32 | tokens, True, True)
        counts = consequent_counts(request.data, consequents.take(firsts), request.time_limits)
        baselines[unknown] = counts[kinds]
    return baselines
