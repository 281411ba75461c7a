"""Which patterns really separate two groups (FSSPDS, repaired)."""

from dataclasses import replace
from typing import Any, Unpack

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import counted, option, settings
from seqmine.core.options.amounts import support_count
from seqmine.core.options.declare import names, with_options
from seqmine.core.options.mining import limited_length
from seqmine.core.store import Sequences
from seqmine.io.read import Source
from seqmine.miners.comparison import summary
from seqmine.miners.comparison.compare import compare
from seqmine.miners.comparison.labels import (
    label_counts,
    only_labelled,
    positive_label,
    read_groups,
    stratum_columns,
    with_label,
)
from seqmine.miners.comparison.options import (
    DEFAULT_SUPPORT,
    SignificantOptions,
    check_reachable,
    with_defaults,
)
from seqmine.miners.comparison.outcome import (
    check_outcome,
    cut_at,
    landmark_text,
    usual_landmark,
    watch,
)
from seqmine.miners.request import Request, affordable_limits
from seqmine.results.description import SHARED_COLUMNS, Budget, Column, Miner, Report, Unit
from seqmine.results.patterns import Patterns

# A shuffle reads every label for every candidate, so a larger log affords fewer candidates.
_FEWEST_CANDIDATES, _MOST_CANDIDATES, _MOST_LABELS = 20_000, 200_000, 500_000_000
_NEEDS_GROUPS = (
    *("Give either ", option("label"), ", the column that holds each sequence's group, or "),
    *(option("outcome"), ", an item that some sequences reach."),
)


def reading_with_groups(reading: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """The reading options, with the columns of the strata. A missing label is refused at once."""
    if ("label" in reading) == ("outcome" in options):
        raise SeqmineError(*_NEEDS_GROUPS)
    columns = stratum_columns(names(options.get("strata", ()), option("strata")))
    return reading | {"attributes": columns} if columns else reading


MINER = Miner(
    name="significant",
    example="log.csv --label churned",
    options=SignificantOptions,
    measure="p_adjusted",
    columns={
        "share": replace(SHARED_COLUMNS["share"], spare=1),
        "support_positive": Column("How many of those are in the positive group.", spare=1),
        "support_negative": Column("How many of those are in the other group.", spare=1),
        "rate_with": Column("The share of those with the pattern that are positive.", Unit.SHARE),
        "rate_without": Column("The share of those without it that are positive.", Unit.SHARE),
        "rate_expected": Column(
            "The positive share among sequences that are otherwise like those with the pattern.",
            Unit.SHARE,
            hidden=True,
            caption="The expected rate is that of like sequences, with or without it.",
        ),
        "favours": Column("The group in which the pattern is more common.", spare=2),
        "odds_ratio": Column("The odds of being positive with the pattern, over those without."),
        "odds_ratio_low": Column("The low end of that ratio's 95% interval.", spare=2),
        "odds_ratio_high": Column("The high end of that ratio's 95% interval.", spare=2),
        "odds_ratio_alike": Column(
            "The odds of being positive with the pattern, over those of like sequences without it. "
            "It is blank if too few like sequences differ in their label.",
            spare=3,
            hidden=True,
        ),
        "p_value": Column("The chance of so large a difference by luck.", Unit.PROBABILITY, 1),
        "log10_p": Column("The logarithm of that chance, which never rounds to zero.", spare=1),
        "p_adjusted": Column(
            "The chance of so large a difference by luck, in any of the patterns tried.",
            Unit.PROBABILITY,
        ),
        "beyond_length": Column("Whether it also holds among sequences of like length.", spare=3),
        "beyond_calendar": Column(
            "Whether it also holds among like sequences that began at about one time.", spare=3
        ),
    },
    report=Report(
        "Significant patterns",
        (summary.rates_chart, summary.support_chart),
        summary.compared,
        findings=summary.findings,
        columns_first=("rate_with", "rate_without", "rate_expected"),
    ),
    takes_labels=True,
    ignores=("attributes",),
    reading=reading_with_groups,
    soundness=summary.like_for_like,
)


@with_options(SignificantOptions)
def significant(data: Sequences | Source, **options: Unpack[SignificantOptions]) -> Patterns:
    """Which patterns really separate two groups? Ranked by adjusted p-value.

    The chance of reporting any pattern that has nothing to do with the label is at most `alpha`.
    If the groups differ in length or in when they began, rows that hold like for like come first.

    Returns:
        `Patterns` with the rates with and without each pattern, its odds ratio and its p-values.

    >>> import seqmine
    >>> log, left = [["call", "wait"]] * 20 + [["call", "fix"]] * 20, [True] * 20 + [False] * 20
    >>> found = seqmine.significant(log, label=left, contains="wait", max_length=1)
    >>> found[0]["pattern"], found[0]["rate_with"], found[0]["rate_without"]
    ([['wait']], 1.0, 0.0)
    """
    chosen = with_defaults(options)
    check_reachable(chosen, chosen["alpha"])
    request = Request.of(MINER, read_groups(data, chosen["label"], chosen), chosen)
    request, positive = _by_label(request) if chosen["outcome"] is None else _by_outcome(request)
    request = request.but(only_labelled(request.data))
    if options["min_support"] is None and "length_ratio" not in chosen:
        request = _with_affordable_limits(request.but(max_length=options["max_length"]))
    return compare(request, positive, chosen["alpha"])


def _with_affordable_limits(request: Request) -> Request:
    """The usual limits, or tighter ones if the candidates would take too long to test."""
    size = max(len(request.data), 1)
    usual = {
        "max_length": limited_length(request.options),
        "min_support": support_count(DEFAULT_SUPPORT, size, ""),
    }
    budget = Budget(max(_FEWEST_CANDIDATES, min(_MOST_CANDIDATES, _MOST_LABELS // size)))
    limits = affordable_limits(request, usual["min_support"], budget)
    if limits != usual:
        why = ". Longer or rarer patterns are too many to test quickly."
        request.notes.append("No threshold was given, so this uses " + settings(**limits) + why)
    return replace(request.but(**limits), has_default_limits=True)


def _by_label(request: Request) -> tuple[Request, str]:
    """The data cut and labelled, and the positive label."""
    given, first = request.options["label"], request.options["first"]
    data = request.data if given is None else with_label(request.data, given)
    if data.label is None:
        raise SeqmineError(*_NEEDS_GROUPS)
    if first is not None:
        request.notes.append(f"Every sequence is cut after its first {landmark_text(first)}.")
    counts = label_counts(data.label)
    if unlabelled := len(data) - counts.total():
        request.notes.append(f"Left out {counted(unlabelled, 'sequence')} with no label.")
    return request.but(cut_at(data, first)), positive_label(counts, request.options["positive"])


def _by_outcome(request: Request) -> tuple[Request, str]:
    data, given = request.data, request.options
    check_outcome(outcome := given["outcome"], data.item_names.to_list())
    first = given["first"] or usual_landmark(data, outcome)
    watched = watch(data, outcome, first, given["within"])
    cut = f"Every sequence is cut after its first {landmark_text(first)} (" + option("first")
    why = "" if given["first"] else ", the lower quartile of the steps before the outcome"
    request.notes.extend([cut + f"){why}.", *watched.notes])
    assert watched.data.label is not None
    if outcome not in label_counts(watched.data.label):
        raise SeqmineError(
            f"{outcome!r} never comes after the first {landmark_text(first)} of a sequence that "
            "was fully watched, so nothing is left to predict. Lower ",
            option("first") + (", change " + option("within") if given["within"] else ""),
            ", or choose a later outcome.",
        )
    request.record(within=watched.within)
    return request.but(watched.data, first=first), outcome
