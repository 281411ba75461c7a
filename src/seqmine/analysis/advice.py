"""What to run next on this data, as commands and as Python."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import polars as pl

from seqmine.analysis import thresholds
from seqmine.analysis.profile import step_gaps
from seqmine.analysis.thresholds import ROWS
from seqmine.core.divided import Divided
from seqmine.core.messages import flag_of
from seqmine.core.options.declare import declared
from seqmine.core.options.mining import default_support
from seqmine.core.options.reading import ReadOptions
from seqmine.core.shell import quote_argument
from seqmine.core.store import Sequences
from seqmine.io.events.guessing import Guess
from seqmine.results.safe import visible

# With more pairs than this at the threshold, the triples could run into millions.
_MANY_PAIRS = 200
_NEARLY_ALL = 0.9
_CHOICES = 4
_GROUPINGS = ("attributes", "label")


@dataclass(frozen=True)
class Suggestion:
    question: str
    name: str
    options: dict[str, Any] = field(default_factory=dict)
    arguments: tuple[str, ...] = ()
    groupings: tuple[str, ...] = ()  # those of `_GROUPINGS` that the command takes

    def command(self, paths: Sequence[str], reading: Mapping[str, Any]) -> str:
        files = [f"./{path}" if path.startswith("-") and path != "-" else path for path in paths]
        chosen = {
            name: reading[name]
            for name, (_, option) in declared(ReadOptions).items()
            if reading.get(name) not in (None, option.default)
            and (name not in _GROUPINGS or name in self.groupings)
        }
        flags = (_words(flag_of(name), value) for name, value in (chosen | self.options).items())
        return " ".join(map(_quoted, chain(["seqmine", self.name], files, self.arguments, *flags)))

    def python(self) -> str:
        keywords = (f"{name}={value!r}" for name, value in self.options.items())
        first = "source" if self.name == "info" else "data"
        return f"seqmine.{self.name}({', '.join([first, *map(repr, self.arguments), *keywords])})"


def suggestions(data: Sequences, sample: Sequences, items: pl.DataFrame) -> Iterator[Suggestion]:
    """`sample` is the data's `sample_of`, and `items` its `item_table`."""
    if items.is_empty():
        return
    if not (data.levels or isinstance(data, Divided)):
        yield Suggestion("What is really going on, beyond chance?", "discover")
    if len(data) == 1 and data.event_count >= ROWS and len(step_gaps(sample)):
        yield from _one_sequence_suggestions(sample)
        return
    timing = {}
    pairs = thresholds.common_pairs(sample, items["item"])
    paths = pairs.filter("is_path")["support"]
    if len(sample) >= ROWS and len(paths) > 1 and paths.gt(_NEARLY_ALL * len(sample)).all():
        # As in DNA, everything follows everything at some distance, so only near steps tell.
        timing["max_gap"] = thresholds.usual_gap(sample)
        pairs = thresholds.common_pairs(sample, items["item"], timing["max_gap"])
    options: dict[str, Any] = {"min_support": 1, "max_length": 1, "top": ROWS}
    if len(pairs):
        support = thresholds.support_keeping(pairs["support"], ROWS, len(sample), len(data))
        options = {"min_support": support, "min_length": 2, "max_length": 3, **timing}
        if (pairs["support"] >= pairs["support"][:ROWS][-1]).sum() > _MANY_PAIRS:
            options |= {"max_length": 2, "top": ROWS}
    yield Suggestion("Which sequences of events are common?", "frequent", options)
    if data.utilities is not None:
        yield from _utility_suggestions(data, items)
    if not data.levels and (regular := thresholds.regular_period(sample)):
        period, counts = regular
        least = thresholds.support_keeping(counts, ROWS, len(sample), len(data))
        options = {"max_period": period, "min_sequences": least, "max_length": 2, "top": ROWS}
        yield Suggestion("What comes back regularly in many sequences?", "periodic", options)
    if len(pairs):
        yield from _closer_looks(data, sample, pairs, timing)


def _one_sequence_suggestions(data: Sequences) -> Iterator[Suggestion]:
    """Every pattern is in the one sequence or not, so only its occurrences tell."""
    options = {"count": "occurrences", "max_gap": thresholds.usual_gap(data)}
    yield Suggestion("Which events often come close together?", "frequent", options)
    yield Suggestion("After this, what comes next?", "rules", options)


def _closer_looks(
    data: Sequences, sample: Sequences, pairs: pl.DataFrame, timing: dict[str, Any]
) -> Iterator[Suggestion]:
    """With no threshold, each miner chooses its own limits and leaves out what tells nothing."""
    # Baskets would give far too many longer patterns.
    options = timing | {"max_length": 5} if timing and sample.scopes.all() else timing
    paths = pairs.filter("is_path")
    # Where every item is in nearly every sequence, no rule can have much lift.
    if len(paths) and len(data) > 1 and not timing:
        yield Suggestion("After this, what comes next?", "rules")
    if data.attributes:
        yield Suggestion("Who follows which path?", "segments", options, groupings=("attributes",))
    if (label := data.label) and len(label.values) > 1:
        positive = {"positive": label.values[0]} if len(label.values) > 2 else {}
        yield Suggestion(
            f"Which really go with {label.name}?",
            "significant",
            options | positive,
            groupings=("label",),
        )
    example = (paths if len(paths) else pairs)["pattern"][0]
    yield Suggestion(
        "Who is behind one pattern, and when?", "explain", timing, (example,), _GROUPINGS
    )


def _utility_suggestions(data: Sequences, items: pl.DataFrame) -> Iterator[Suggestion]:
    usual = default_support(len(data))
    least = min(usual, items["support"][0])
    options = {} if least == usual else {"min_support": least, "max_length": 3, "top": ROWS}
    question = "Which move the most units?" if data.summary.counts_units else "Which earn most?"
    yield Suggestion(question, "utility", options)
    best = items.filter(pl.col("support") >= least).sort(
        "utility", descending=True, maintain_order=True
    )
    period = thresholds.steady_period(data, best["item"][:ROWS])
    yield Suggestion("Which of those recur steadily?", "utility", options | {"max_period": period})


def choices(guess: Guess, roles: Collection[str]) -> Iterator[Suggestion]:
    """`info` again, with each likely column for each of these roles."""
    for role in roles:
        for name in guess.close.get(role) or guess.choices[role][:_CHOICES]:
            yield Suggestion(f"With {name} as the {role}", "info", {role: name})
    if "sequence" in roles:
        yield Suggestion("With no ids, as in a system's log", "info", {"one_sequence": True})


def _words(flag: str, value: Any) -> list[str]:
    if value is True:
        return [flag]
    values = value if isinstance(value, tuple) else [value]
    return [word for one in values for word in (flag, str(one))]


def _quoted(word: str) -> str:
    """One word for a shell. On POSIX, control codes take the `$'...'` form of Bash and Zsh."""
    if sys.platform == "win32" or visible(word) == word:
        return quote_argument(word)
    return "$'" + visible(word.replace("\\", "\\\\").replace("'", "\\'")) + "'"
