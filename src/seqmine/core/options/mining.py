"""Options of the miners. Those that they share have one meaning in all of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeAlias, TypedDict

from seqmine.core.errors import SeqmineError
from seqmine.core.options.amounts import (
    Amount,
    Duration,
    check_support,
    duration_seconds,
    non_negative,
    share,
)
from seqmine.core.options.declare import Option, Panel, names, whole_number
from seqmine.core.options.partitions import RUNNING, PartitionOptions

THRESHOLDS = "Thresholds"
CHOOSING = Panel("Choosing patterns").ranked(10)

DEFAULT_MAX_PATTERNS = 10_000_000
DEFAULT_MAX_LENGTH = 3

Items: TypeAlias = str | Sequence[str] | None


def default_support(total: int) -> int:
    """1% of the sequences, and at least two."""
    return max(2, -(-total // 100))


def limited_length(options: Mapping[str, Any], default: int = DEFAULT_MAX_LENGTH) -> int:
    """`max_length`, or else the default, grown to fit `min_length` and `contains`."""
    shortest = max(options["min_length"] or 1, len(options["contains"] or ()))
    return int(options["max_length"] or max(default, shortest))


def _count(help: str, metavar: str = "N") -> Option:
    return Option(help, metavar, check=whole_number(), panel=CHOOSING)


def _items(help: str) -> Option:
    return Option(help, "ITEM", check=names, panel=CHOOSING, repeatable=True)


def _switch(help: str) -> Option:
    return Option(help, default=False, panel=CHOOSING)


def threshold_option(help: str, metavar: str) -> Option:
    return Option(help, metavar, panel=THRESHOLDS)


def support_option(help: str, stands_for: str = "") -> Option:
    return Option(help, "N|%", check=check_support, panel=THRESHOLDS, stands_for=stands_for)


def share_option(help: str) -> Option:
    return Option(help, "SHARE", check=share, panel=THRESHOLDS)


def _seconds(value: Any, flag: str) -> float:
    seconds = duration_seconds(value, flag) or non_negative(value, flag, "seconds, or like 5min")
    if not seconds:
        raise SeqmineError(flag, " must be above zero.")
    return float(seconds) if seconds < 10**9 else 1e9


class RunOptions(PartitionOptions, total=False):
    jobs: Annotated[
        int | None,
        Option("Threads to use; by default, every core.", "N", None, whole_number(), RUNNING),
    ]
    timeout: Annotated[
        Duration | None,
        Option("Stop the search after this long.", "SECONDS", None, _seconds, RUNNING),
    ]
    max_patterns: Annotated[
        int,
        Option(
            "Stop on finding more than this many.",
            "N",
            DEFAULT_MAX_PATTERNS,
            whole_number(),
            RUNNING,
        ),
    ]
    without: Annotated[
        str | Sequence[str] | None,
        Option(
            "Switch off a pruning strategy, such as MLPS, to measure it. Repeatable.",
            "STRATEGY",
            check=names,
            panel=RUNNING,
            repeatable=True,
        ),
    ]
    on_note: Annotated[
        Callable[[str], None] | None,
        Option(
            "Call this before the search with each note so far.", panel=RUNNING, python_only=True
        ),
    ]
    progress: Annotated[
        bool,
        Option(
            "Show a progress bar on standard error.", default=False, panel=RUNNING, python_only=True
        ),
    ]


class ItemOptions(TypedDict, total=False):
    """The choices that have a meaning for single itemsets too."""

    top: Annotated[int | None, _count("Keep only the best K rows.", "K")]
    min_length: Annotated[int | None, _count("Fewest items in a pattern.")]
    max_length: Annotated[int | None, _count("Most items in a pattern.")]
    contains: Annotated[Items, _items("Must hold this item. Repeat it to need several.")]
    exclude: Annotated[Items, _items("Must not hold this item. Repeatable.")]
    closed: Annotated[bool, _switch("Drop patterns inside a longer one of equal support.")]
    maximal: Annotated[bool, _switch("Drop patterns inside any longer one.")]


class TimeOptions(TypedDict, total=False):
    min_gap: Annotated[
        Duration | None,
        Option("Least time between steps: a number, or like 30min.", "TIME", panel=CHOOSING),
    ]
    max_gap: Annotated[
        Duration | None,
        Option("Most time between steps: a number, 14d or 1step.", "TIME", panel=CHOOSING),
    ]
    max_span: Annotated[
        Duration | None,
        Option("Most time from the first step to the last.", "TIME", panel=CHOOSING),
    ]


class ChoiceOptions(ItemOptions, TimeOptions, total=False):
    """Every way to choose sequential patterns, apart from a miner's thresholds."""

    starts_with: Annotated[Items, _items("The first step holds this item, or one of these.")]
    ends_with: Annotated[Items, _items("The last step holds this item, or one of these.")]
    max_itemset_size: Annotated[int | None, _count("Most items in one step.")]
    no_repeats: Annotated[bool, _switch("No item appears twice in a pattern.")]


class FrequentOptions(ChoiceOptions, RunOptions, total=False):
    min_support: Annotated[
        Amount | None,
        support_option("Fewest sequences that hold the pattern: 40, 2% or 0.02."),
    ]


class CountOptions(FrequentOptions, total=False):
    count: Annotated[
        Literal["sequences", "occurrences"],
        Option(
            "What --min-support counts. Occurrences need --max-gap or --max-span.",
            default="sequences",
            panel=THRESHOLDS,
        ),
    ]
