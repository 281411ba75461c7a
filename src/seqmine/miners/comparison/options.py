"""Options of `significant`, most of which a stream takes too."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict

from seqmine.core.clock import step_count
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.options.amounts import (
    Amount,
    Duration,
    check_alpha,
    duration_seconds,
    is_count,
    non_negative,
    share,
)
from seqmine.core.options.declare import Option, names, one_of, whole_number
from seqmine.core.options.mining import (
    CHOOSING,
    DEFAULT_MAX_LENGTH,
    ChoiceOptions,
    RunOptions,
    limited_length,
    support_option,
)
from seqmine.io.values.codes import value_text

GROUPS = "Groups"
TESTING = "Testing"

METHODS = ("exact", "fsspds", "tarone", "westfall-young", "strict")
SHUFFLING = "westfall-young"
BY_LENGTH = "length"
DEFAULT_SUPPORT = "5%"
MOST_PERMUTATIONS = 1_000_000


def _strata(value: Any, flag: str) -> tuple[str, ...]:
    if hasattr(value, "items"):
        raise SeqmineError(flag, " takes names. Give the values to read, as attributes.")
    return names(value, flag)


def _landmark(value: Any, flag: str) -> Any:
    value = step_count(value) or value
    return whole_number()(value, flag) if duration_seconds(value, flag) is None else value


def _wait(value: Any, flag: str) -> Any:
    if not (duration_seconds(value, flag) or non_negative(value, flag, "a time, such as 30d")):
        raise SeqmineError(flag, " must be above zero.")
    return value


def _length(value: Any, flag: str) -> int | float:
    """A count, or a float that is a share of the longest sequence."""
    if is_count(value) or not (ratio := float(share(value, flag))):
        return int(whole_number()(value, flag))
    return ratio


class GroupOptions(TypedDict, total=False):
    positive: Annotated[
        str | int | None,
        Option("The label to set against the rest.", "VALUE", None, value_text, GROUPS),
    ]
    outcome: Annotated[
        str | int | None,
        Option("In place of a label: does this item come later?", "ITEM", None, value_text, GROUPS),
    ]
    first: Annotated[
        Duration | None,
        Option(
            "Keep only each sequence's start: 4 steps, or 2h.", "N|TIME", None, _landmark, GROUPS
        ),
    ]
    within: Annotated[
        Duration | None,
        Option("The outcome counts only this soon after the cut.", "TIME", None, _wait, GROUPS),
    ]
    strata: Annotated[
        str | Sequence[str] | None,
        Option(
            "Compare only sequences alike in this column, or in length. Repeatable.",
            "COL|length",
            check=_strata,
            panel=GROUPS,
            stands_for="attributes",
            repeatable=True,
        ),
    ]


class ComparisonOptions(GroupOptions, ChoiceOptions, RunOptions, total=False):
    min_support: Annotated[
        Amount | None,
        support_option(f"Fewest sequences that hold a pattern; by default, {DEFAULT_SUPPORT}."),
    ]
    max_length: Annotated[  # type: ignore[misc]
        Amount | None,
        Option(
            f"Most items in a pattern; by default, {DEFAULT_MAX_LENGTH}. A share, such as 85%, is "
            "of the longest sequence.",
            "N|%",
            check=_length,
            panel=CHOOSING,
        ),
    ]
    alpha: Annotated[
        Amount, Option("Greatest chance of any false report.", "SHARE", 0.05, check_alpha, TESTING)
    ]
    method: Annotated[
        Literal["exact", "fsspds", "tarone", "westfall-young", "strict"] | None,
        Option(
            "The correction for testing many patterns: exact (the default), fsspds, tarone, "
            "strict, or westfall-young (which --strata uses).",
            "NAME",
            check=one_of(*METHODS),
            panel=TESTING,
        ),
    ]
    permutations: Annotated[
        int,
        Option(
            "Shuffles of the labels, where they are used.",
            "N",
            999,
            whole_number(1, MOST_PERMUTATIONS),
            TESTING,
        ),
    ]
    seed: Annotated[int, Option("Seeds the shuffles.", "N", 0, whole_number(0), TESTING)]


class SignificantOptions(ComparisonOptions, total=False):
    # On the command line, `--label` chooses the column as it is read.
    label: Annotated[
        str | Iterable[Any] | None,
        Option(
            "The label's column or attribute, a list of labels, or a mapping from id.",
            python_only=True,
        ),
    ]


def with_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """The checked options, with the method, the support and the length limit filled in.

    A length that is a share of the longest sequence becomes `length_ratio`.
    """
    options, outcome = dict(given), option("outcome")
    if options["outcome"] is None and options["within"] is not None:
        raise SeqmineError(option("within"), " is the time allowed for ", outcome, ". Give both.")
    for name in ("label", "positive"):
        if options["outcome"] is not None and options.get(name) is not None:
            why = ", which labels each sequence by whether that item comes later."
            raise SeqmineError(option(name), " has no meaning with ", outcome, why)
    options["strata"] = options["strata"] or None
    if options["strata"] and options["method"] not in (None, SHUFFLING):
        raise SeqmineError(
            option("method", options["method"]) + " has no meaning with " + option("strata"),
            f", which always shuffles the labels ({SHUFFLING}). Leave "
            + option("method")
            + " out.",
        )
    options["method"] = options["method"] or (SHUFFLING if options["strata"] else "exact")
    options["min_support"] = options["min_support"] or DEFAULT_SUPPORT
    if isinstance(options["max_length"], float):
        return options | {"length_ratio": options["max_length"], "max_length": None}
    return options | {"max_length": limited_length(options)}


def check_reachable(options: Mapping[str, Any], level: float) -> None:
    """Refuse too few shuffles for any pattern to pass at this level."""
    shuffles = options["permutations"]
    if options["method"] != SHUFFLING or 1 / (shuffles + 1) <= level:
        return
    needed = math.ceil(round(1 / level, 6)) - 1
    advice = "Raise " + option("permutations") + f" to {needed} or more."
    if needed > MOST_PERMUTATIONS:
        advice = "Use " + option("method", "exact") + ", without " + option("strata") + "."
    raise SeqmineError(
        f"{shuffles:,} shuffles cannot give a p-value as low as the level of {level:.3g}. ", advice
    )
