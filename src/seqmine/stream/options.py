"""A stream's options, the plan that fixes each window's level, and what may not change."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from os import PathLike
from typing import Annotated, Any, Literal

from seqmine.core.clock import step_count
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import Message, joined, option
from seqmine.core.options.amounts import duration_seconds, number, support_count
from seqmine.core.options.declare import Option, declared, one_of, whole_number
from seqmine.core.options.mining import TimeOptions
from seqmine.core.options.reading import ReadOptions
from seqmine.miners.comparison.options import (
    SHUFFLING,
    ComparisonOptions,
    check_reachable,
    with_defaults,
)

WINDOWS = "Windows"
# Reading options that a stream refuses, and why.
_UNSUITED = {
    "hierarchy": "it never sees all the items. Name the level that you want as the item",
    **dict.fromkeys(("memory", "partitions", "temp_dir"), "it holds only its window in memory"),
}
_LENGTHS_OF_TIME = (*declared(TimeOptions), "first", "within", "session_gap")
# The options that a state file does not record, so that they may change between runs.
_UNRECORDED_OPTIONS = {
    *("jobs", "timeout", "max_patterns", "without", "on_note", "progress", "state", "gone"),
    *("memory", "partitions", "temp_dir", "scheduler", "client"),
    *("input_format", "separator", "decimal", "date_format", "time_zone", "missing", "encoding"),
    *("values_encoding", "sheet"),
}


@dataclass(frozen=True)
class Schedule:
    """The level of each test, fixed before the first."""

    alpha: float
    # Whether alpha bounds the chance of any false report in the stream, or in each test alone.
    whole_stream: bool = True
    # The number of tests, if it is known.
    horizon: int | None = None

    def level(self, test: int) -> float:
        """For test number 1, 2, ... Over a whole stream, the levels add up to at most alpha."""
        parts = (self.horizon or test * (test + 1)) if self.whole_stream else 1
        # In exact arithmetic, so that 0.05 / 50 is the 1 / 1000 that 999 shuffles can reach.
        numerator, denominator = Decimal(str(self.alpha)).as_integer_ratio()
        return numerator / (denominator * parts)


class StreamOptions(ComparisonOptions, total=False):
    window: Annotated[
        int, Option("Sequences in each test.", "N", None, whole_number(2), WINDOWS, required=True)
    ]
    step: Annotated[
        int | None,
        Option(
            "Sequences between tests; by default, a window.", "N", None, whole_number(), WINDOWS
        ),
    ]
    horizon: Annotated[
        int | None,
        Option(
            "The most windows that will be tested; for a file with no --state, all it has.",
            "H",
            check=whole_number(1, 10**15),
            panel=WINDOWS,
        ),
    ]
    scope: Annotated[
        Literal["stream", "window"],
        Option(
            "Whether --alpha holds for the whole stream, or for each window alone.",
            "stream|window",
            "stream",
            one_of("stream", "window"),
            WINDOWS,
        ),
    ]
    state: Annotated[
        str | PathLike[str] | None,
        Option("Keep a checkpoint here, and resume from it.", "FILE", panel=WINDOWS),
    ]
    gone: Annotated[
        bool,
        Option(
            "Add a row for each pattern that is no longer reported.", default=False, panel=WINDOWS
        ),
    ]


def stream_options(checked: Mapping[str, Any]) -> dict[str, Any]:
    """The options with their defaults. A mistake is refused before any level is spent on it."""
    options = with_defaults(checked)
    refuse_unsuited(options)
    options["step"] = options["step"] or options["window"]
    if options["outcome"] is not None and options["first"] is None:
        raise SeqmineError(
            "In a stream, " + option("outcome") + " needs " + option("first"),
            ": the landmark must be fixed before the first window. `seqmine significant` suggests "
            "one from past data.",
        )
    support = support_count(options["min_support"], options["window"], option("min_support"))
    if support > options["window"]:
        window = option("window", options["window"])
        raise SeqmineError(option("min_support", support), " is above ", window, ".")
    return options | {"min_support": support}


def refuse_unsuited(given: Mapping[str, Any]) -> None:
    for name, reason in _UNSUITED.items():
        if given.get(name):
            raise SeqmineError("A stream does not take ", option(name), f": {reason}.")


def schedule_of(options: Mapping[str, Any], horizon: int | None) -> Schedule:
    schedule = Schedule(options["alpha"], options["scope"] == "stream", horizon)
    if options["method"] == SHUFFLING and schedule.whole_stream and horizon is None:
        raise SeqmineError(
            option("strata") if options["strata"] else option("method", SHUFFLING),
            " cannot follow a stream of unknown length: the levels soon fall below any p-value "
            "that shuffles can give. Give ",
            option("horizon") + ", or " + option("scope", "window") + ".",
        )
    check_reachable(options, schedule.level(1))
    return schedule


def settings_of(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that shape results, spelled alike however they were typed."""
    return {
        name: sorted(value) if isinstance(value, tuple) else _spelled(name, value)
        for name, value in options.items()
        if name not in _UNRECORDED_OPTIONS and value is not None and value is not False
    }


def reading_of(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that say what the rows mean. How a file spells them may change between runs."""
    return {
        name: list(map(str, value)) if isinstance(value, tuple) else str(_spelled(name, value))
        for name, (_, one) in declared(ReadOptions).items()
        if name not in _UNRECORDED_OPTIONS and (value := options[name]) != one.default
    }


def check_same(saved: Mapping[str, Any], given: Mapping[str, Any], path: object) -> None:
    """Other settings would change a test that the stream's guarantee has already counted on."""
    differences = [
        option(name) + f" was {then} and is now {now}"
        for name in {**saved, **given}
        if (then := _shown(saved.get(name))) != (now := _shown(given.get(name)))
    ]
    if differences:
        raise SeqmineError(
            Message(f"{path} was made with other settings: ", joined(differences, "; ")),
            ". Use the same settings to resume, or another ",
            option("state") + " file to start a new stream.",
        )


def _spelled(name: str, value: Any) -> Any:
    if name not in _LENGTHS_OF_TIME:
        return value
    if (steps := step_count(value)) is not None:
        return f"{steps}steps"
    seconds = duration_seconds(value, option(name))
    return str(number(value, option(name))) if seconds is None else f"{seconds}s"


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return "not set" if value is None else "set" if value is True else str(value)
