"""Which segments follow which patterns (ExtSeq-MIDim)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Unpack

import numpy as np
import polars as pl

from seqmine.core.compiled import Array
from seqmine.core.errors import SeqmineError, named_as
from seqmine.core.messages import Message, option, worded
from seqmine.core.options.declare import Option, names, with_options
from seqmine.core.options.mining import FrequentOptions, default_support
from seqmine.core.options.reading import or_mapping
from seqmine.core.pattern_list import PatternList
from seqmine.core.store import Attribute, Sequences
from seqmine.core.tokens import make_token
from seqmine.io.entities import get_entity_ids
from seqmine.io.lookup import find_attribute
from seqmine.io.mappings import with_mapped_attributes
from seqmine.io.read import Source, read_for
from seqmine.miners.comparison.compare import search_in_layers
from seqmine.miners.comparison.notes import describe_entities
from seqmine.miners.comparison.summary import has_independent_sequences
from seqmine.miners.frequent import can_backscan
from seqmine.miners.matching import Holders, Matching
from seqmine.miners.request import Request
from seqmine.miners.run import choose, finish, ranking_for, search_rows
from seqmine.miners.segmenting.passengers import rows_with_no_passenger
from seqmine.miners.segmenting.segmenter import Segmenter
from seqmine.results.description import Budget, Column, Miner, Report, Scatter, Unit
from seqmine.results.frames import readable_frame
from seqmine.results.patterns import Patterns
from seqmine.results.report.charts import BARS, Rates, rate_chart, row_names
from seqmine.results.report.drawing import Chart
from seqmine.results.report.words import FINDINGS, Words, percent
from seqmine.search.constraints import Constraints
from seqmine.search.midim import WILDCARD
from seqmine.search.running.collector import Ranking
from seqmine.search.running.protocol import Batch
from seqmine.search.running.runner import Outcome
from seqmine.search.support.support_search import support_search

# A pair is a finding if its adjusted p-value is this or less.
ALPHA = 0.05


class SegmentsOptions(FrequentOptions, total=False):
    # On the command line, `--by` chooses the attributes as they are read.
    by: Annotated[
        str | Sequence[str] | Mapping[Any, Any] | None,
        Option(
            "The attributes to use, by name or as mappings from id; by default, all.",
            check=or_mapping(names),
            python_only=True,
        ),
    ]


def _findings(found: Patterns, words: Words) -> Iterator[str]:
    passing = found[found["p_adjusted"] <= ALPHA]
    if not len(passing):
        yield words.own("Chance, length or the calendar could explain every row.")
    # Each segment's best row says more than one segment's first few.
    firsts = passing["segment"].is_first_distinct()
    for row in (passing[firsts] if firsts.sum() > 1 else passing)[:FINDINGS]:
        who = " and ".join(f"{name} = {value}" for name, value in row["segment"].items())
        yield (
            f"{percent(row['share_in_segment'])} of the {words.count(row['segment_size'])} with "
            f"{who} had {words.row(row)}, against "
            f"{percent(row['baseline_share'])} of all {row['baseline_size']:,}."
        )


def _shares_chart(found: Patterns) -> Chart:
    passes = found["p_adjusted"] <= ALPHA
    shown = (found[passes] if passes.any() else found)[:BARS]
    support, size, share, total = (
        shown[name].to_numpy()
        for name in ("support", "segment_size", "baseline_share", "baseline_size")
    )
    return rate_chart(
        "In the segment, and overall",
        "The share that hold each pattern.",
        row_names(readable_frame(shown)),
        [Rates("in the segment", support, size), Rates("overall", share * total, total)],
        "share with the pattern",
        has_independent_sequences(found),
    )


MINER = Miner(
    name="segments",
    example="log.csv --by region --by age",
    options=SegmentsOptions,
    measure="lift",
    columns={
        "support": Column("The number of the segment's sequences that hold the pattern.", spare=3),
        "share": Column("That number as a share of all sequences.", Unit.SHARE, hidden=True),
        "segment": Column("The attribute values that these sequences have in common."),
        "segment_size": Column("The number of sequences in the segment.", spare=2),
        "share_in_segment": Column("The share of them that hold the pattern.", Unit.SHARE),
        "baseline_share": Column(
            "The share of all sequences that hold it, leaving out those whose segment is unknown.",
            Unit.SHARE,
            spare=1,
        ),
        "baseline_size": Column("The number of sequences whose segment is known.", hidden=True),
        "lift": Column("How many times as common the pattern is in the segment as overall."),
        "p_adjusted": Column(
            "The chance of so large an excess by luck, among sequences of like length and start "
            "time, in any of the pairs tried.",
            Unit.PROBABILITY,
        ),
    },
    report=Report(
        "Patterns by segment",
        (_shares_chart, Scatter("support", "lift")),
        findings=_findings,
        columns_first=("segment", "share_in_segment", "baseline_share", "lift"),
    ),
    ignores=("label",),
    budget=Budget(patterns=500_000, matches=2e8),
)


@with_options(SegmentsOptions)
def segments(data: Sequences | Source, **options: Unpack[SegmentsOptions]) -> Patterns:
    """Which kind of customer follows which path? Ranked by lift.

    With no threshold, it gives only the pairs that chance, length and the calendar do not explain.

    Returns:
        `Patterns` with a row for each pattern and segment: share_in_segment, lift and p_adjusted.

    >>> import seqmine
    >>> log = {"sequence": [1, 2, 3, 4], "item": ["a", "a", "b", "b"], "age": [20, 20, 60, 60]}
    >>> import polars as pl
    >>> row = seqmine.segments(pl.DataFrame(log), by="age", min_support=2)[0]
    >>> row["pattern"], row["segment"], row["lift"]
    ([['a']], {'age': '20'}, 2.0)
    """
    by = options["by"]
    columns_named = None if isinstance(by, Mapping) else by
    with named_as(attributes="by"):
        data = read_for(data, options, attributes=columns_named)
    if isinstance(by, Mapping):
        data = with_mapped_attributes(data, by, "by")
    request = Request.of(MINER, data, options)
    data, only_passing = request.data, request.has_default_limits
    attributes = _chosen_attributes(data, columns_named)
    constraints = request.constraints(request.min_support())
    request.record(by=[attribute.name for attribute in attributes])
    ranking = ranking_for(request, "lift", tie_breakers=("named", "segment"))
    if (entity_ids := get_entity_ids(data)) is not None:
        request.record(entities=int(entity_ids.max()) + 1)
        request.notes.append(describe_entities(entity_ids))
    run = partial(_pairs, request, attributes, entity_ids, ranking)
    # A segment of 2% of the log would otherwise need half of its members to hold an item.
    for_one_item = max(default_support(len(data) // 4), min(default_support(len(data)), 10))
    outcome = search_in_layers(request, constraints, for_one_item, run)
    if only_passing:
        rows = ranking.sort(outcome.rows)
        kept = rows_with_no_passenger(rows, ranking.top, data.top_scope)
        outcome = replace(outcome, rows=rows.take(kept))
    outcome = choose(request, outcome, ranking, partial(_with_segment_first, data, attributes))
    if only_passing and not outcome.stopped:
        request.notes.append(_on_passing(len(outcome.rows)))
    columns = _columns(outcome.rows.columns, attributes)
    return finish(request, outcome, columns, _InSegment(request.limits), advise=not only_passing)


def _pairs(
    request: Request,
    attributes: list[Attribute],
    entity_ids: Array | None,
    ranking: Ranking,
    constraints: Constraints,
) -> Outcome:
    """With default limits, all the pairs that pass, since the top ones may be dropped later."""
    data, only_passing = request.data, request.has_default_limits
    most_p = ALPHA if only_passing else 1
    segmenter = Segmenter(data, attributes, entity_ids, constraints.min_support, most_p)
    search, database = support_search(
        data,
        constraints,
        request.time_limits,
        refine=segmenter,
        covers=True,
        bound=segmenter.bound,
        backscan=can_backscan(request),
    )
    ranking = replace(ranking, top=None) if only_passing else ranking
    return search_rows(request, search, database, ranking, filtered=only_passing)


def _columns(found: dict[str, Array], attributes: list[Attribute]) -> dict[str, Any]:
    return {
        "segment": pl.DataFrame(map(Attribute.texts, attributes, found["segment"].T)).to_struct(),
        "segment_size": found["segment_size"],
        "share_in_segment": found["support"] / found["segment_size"],
        "baseline_share": found["baseline_support"] / found["baseline_size"],
        "baseline_size": found["baseline_size"],
        "lift": found["lift"],
        "p_adjusted": found["p_adjusted"],
    }


def _on_passing(count: int) -> str:
    which = "These are the pairs in which a" if count else "No"
    return Message(
        f"{which} segment holds a pattern more often than chance, length and the calendar explain ",
        f"(p_adjusted up to {ALPHA}). To list every pair, give " + option("min_support") + ".",
    )


class _InSegment(Matching):
    """A sequence holds a row only if it is in the row's segment."""

    def holders(self, found: Patterns, data: Sequences, **overrides: Any) -> Holders:
        rows, sequences = super().holders(found, data, **overrides)
        inside = _in_segment(data, found["segment"], sequences, rows)
        return Holders(rows[inside], sequences[inside])

    def population(self, row: Patterns, data: Sequences) -> Sequences:
        everyone = np.arange(len(data))
        return data[_in_segment(data, row["segment"], everyone, np.zeros_like(everyone))]


def _in_segment(data: Sequences, segments: pl.Series, sequences: Array, rows: Array) -> Array:
    attributes = {attribute.name: attribute for attribute in data.attributes}
    inside = np.ones(len(sequences), np.bool_)
    for values in segments.struct.unnest():
        if (attribute := attributes.get(values.name)) is None:
            raise SeqmineError(
                f"The segments need the attribute {values.name!r}. Read the data with ",
                option("attributes", list(segments.struct.fields)) + ".",
            )
        # A missing value's code is -1, and a value that this data lacks must not equal it.
        codes = {value: code for code, value in enumerate(attribute.values)}
        wanted = values.replace_strict(codes, default=-2, return_dtype=pl.Int32).to_numpy()
        inside &= values.is_null().to_numpy()[rows] | (wanted[rows] == attribute.codes[sequences])
    return inside


def _chosen_attributes(data: Sequences, names: Sequence[str] | None) -> list[Attribute]:
    if not data.attributes:
        raise SeqmineError(
            "segments needs attributes, such as a region or an age group. Name their columns with ",
            worded(python="by, or read(..., attributes=[...]).", command="--by."),
        )
    chosen = {}
    for name in names or ():
        if (attribute := find_attribute(data.attributes, name)) is None:
            listed = ", ".join(one.name for one in data.attributes)
            raise SeqmineError(f"There is no attribute {name!r}. The attributes are: {listed}.")
        chosen[attribute.name] = attribute
    return list(chosen.values() or data.attributes)


def _with_segment_first(data: Sequences, attributes: list[Attribute], rows: Batch) -> PatternList:
    """Each pattern after an itemset of its segment's values.

    One such pattern contains another just when both its segment and its pattern do.
    """
    segment, named, patterns = (
        rows.columns["segment"],
        rows.columns["named"],
        rows.patterns.packed(),
    )
    first_codes = np.cumsum([len(data.item_names)] + [len(one.values) for one in attributes[:-1]])
    given = segment != WILDCARD
    opens = given & (np.cumsum(given, axis=1) == 1)
    leading = make_token(segment + first_codes, opens * data.top_scope)[given]
    tokens = np.insert(patterns.tokens, np.repeat(patterns.starts, named), leading)
    return PatternList.from_packed(tokens, patterns.lengths + named)
