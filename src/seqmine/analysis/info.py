"""`info`: what was read, and what to run next."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import polars as pl

from seqmine.analysis import advice, profile
from seqmine.analysis.findings import Findings, Section
from seqmine.analysis.guesses import faults, read_with_guesses
from seqmine.core.messages import IN_COMMAND, as_typed, counted, option
from seqmine.core.options.declare import with_options
from seqmine.core.options.reading import ReadOptions
from seqmine.core.store import Sequences, total_utility
from seqmine.core.units import number_text, time_text
from seqmine.io.events.guessing import Guess
from seqmine.io.events.roles import ROLES
from seqmine.io.paths import paths_of
from seqmine.io.read import Source, refuse_reading_options
from seqmine.results.description import Column, Unit
from seqmine.results.formatting import column_texts
from seqmine.results.safe import visible

INFO_TABLES = ("items", "sizes", "outliers", "groups", "commands", "summary")
_COLUMNS = {
    "option": Column("The option that gives a column its role."),
    "column": Column("The column that has that role."),
    "chosen": Column("Whether the column was named, or guessed from its name and its values."),
    "measure": Column("What is measured. A step is the events of one sequence at one time."),
    "min": Column("The smallest."),
    "median": Column("Half are no larger."),
    "p90": Column("Nine in ten are no larger."),
    "p99": Column("99 in 100 are no larger."),
    "max": Column("The largest."),
    "item": Column("What happened."),
    "support": Column("How many sequences have the item."),
    "share": Column("The same, as a share of all sequences.", Unit.SHARE),
    "events": Column("How often the item happened in all."),
    "utility": Column("What all its events are worth together."),
    "units": Column("The quantities of all its events, added up."),
    "kind": Column("What is far from the usual."),
    "count": Column("How many there are of this kind."),
    "most_extreme": Column("The one that is furthest out."),
    "sequence": Column("Whose it is."),
    "first_time": Column("When the earliest event happened.", Unit.IDENTIFIER),
    "last_time": Column("When the latest event happened.", Unit.IDENTIFIER),
}


@dataclass(frozen=True, eq=False, repr=False)
class Info(Findings):
    """A description of the data. `data` holds the sequences, read with any `guessed` columns."""

    data: Sequences
    guessed: dict[str, Any]  # keywords for `read`
    items: pl.DataFrame
    sizes: pl.DataFrame
    outliers: pl.DataFrame
    groups: pl.DataFrame
    commands: pl.DataFrame
    doubts: tuple[str, ...] = ()  # why the columns may be the wrong ones
    must_choose_columns: bool = False  # then each of the `commands` tries another choice

    timed_tables = ("sizes",)

    def column(self, name: str) -> Column:
        return _COLUMNS.get(name, Column())

    @property
    def summary(self) -> pl.DataFrame:
        """The headline figures, as one row."""
        data = self.data
        ends = [] if data.times is None else profile.extremes(data, Sequences.event_times)
        times = data.clock.as_written(pl.Series(ends, dtype=pl.Int64))
        return pl.select(
            source=pl.lit(data.summary.source_name),
            sequences=len(data),
            events=data.event_count,
            distinct_items=len(self.items),
            rows_left_out=sum(data.summary.left_out.values()),
            first_time=pl.lit(times).min(),
            last_time=pl.lit(times).max(),
            utility=None if data.utilities is None else _total_in_units(data),
        )

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return {name: getattr(self, name) for name in INFO_TABLES}

    def to_dict(self) -> dict[str, Any]:
        read = self.data.summary
        extra = {"columns": read.columns, "guessed": self.guessed, "left_out": read.left_out}
        return super().to_dict() | extra | {"notes": read.notes, "doubts": self.doubts}

    def sections(self) -> Iterator[Section]:
        yield Section("What was read", [*self.data.describe(), *self._range_lines()])
        if roles := [role for role in ROLES if role in self.data.summary.columns]:
            frame = pl.DataFrame(
                {
                    "option": [as_typed(option(role)) for role in roles],
                    "column": [", ".join(self.data.summary.columns[role]) for role in roles],
                    "chosen": ["guessed" if role in self.guessed else "named" for role in roles],
                }
            )
            hint = ["If a guess is wrong, name the column with its option."] * bool(self.guessed)
            yield Section("Columns", [*self.doubts, *hint], frame)
        elif self.doubts:
            yield Section("Doubts", self.doubts)
        yield Section("Sizes", frame=self._size_texts())
        names = {"utility": "units"} if self.data.summary.counts_units else {}
        yield Section("Top items", frame=self.items.rename(names))
        if len(self.outliers):
            yield Section("Outliers", frame=self.outliers)
        if len(self.commands):
            title = "Choose the columns first" if self.must_choose_columns else "What to run next"
            yield Section(title, code=list(self._command_lines()))

    def _range_lines(self) -> Iterator[str]:
        summary = self.summary
        if summary["first_time"][0] is not None:
            ends = pl.concat([summary["first_time"], summary["last_time"]]).to_frame("last_time")
            yield "Times run from {} to {}.".format(*column_texts(ends, self.column)["last_time"])
        if self.data.utilities is not None:
            total, made_of = number_text(summary["utility"][0]), self.data.summary.utility
            if self.data.summary.counts_units:
                yield f"With no price, the utility counts units of {made_of}: {total} in all."
            else:
                named = f", {made_of}," * (made_of not in (None, "utility"))
                yield f"The total utility{named} is {total}."
        if hierarchy := self.data.hierarchy:
            yield f"The items lie in {counted(int(hierarchy.is_group.sum()), 'group')}."

    def _size_texts(self) -> pl.DataFrame:
        rows, gap_text = [], partial(time_text, clock=self.data.clock)
        for name, *sizes in self.sizes.rows():
            rows.append([name, *map(gap_text if name == profile.GAP else number_text, sizes)])
        return pl.DataFrame(rows, dict.fromkeys(self.sizes.columns, pl.String), orient="row")

    def _command_lines(self) -> Iterator[str]:
        if in_python := not IN_COMMAND.get() or self.commands["command"].has_nulls():
            yield "# data is this result's .data, and source is what it was read from"
        for question, command, python in self.commands.rows():
            yield f"# {visible(question)}"
            yield python if in_python else command


@with_options(ReadOptions)
def info(source: Sequences | Source, **options: Unpack[ReadOptions]) -> Info:
    """Describe the data, and suggest what to run on it. It takes the options of `read`.

    If the sequence or the item column is not named, this guesses the columns and says so.

    Returns:
        An `Info` to print or `write`. It has tables such as `items` and `commands`, the sequences
        as `data`, and the keywords that read them as `guessed`.

    >>> import polars as pl, seqmine
    >>> log = pl.DataFrame({"user": [1, 1, 2, 2], "page": ["home", "cart", "home", "help"]})
    >>> seqmine.info(log).guessed
    {'sequence': 'user', 'item': 'page'}
    """
    if isinstance(source, Sequences):
        refuse_reading_options(options)
        data, guess = source.without_groups(), Guess()
    else:
        data, guess = read_with_guesses(source, options)
    items, sample = profile.item_table(data), profile.sample_of(data)
    found = list(faults(data, items))
    suspects = [*guess.close, *(role for roles, _ in found for role in roles)]
    if in_doubt := [role for role in dict.fromkeys(suspects) if role in guess.choices]:
        suggested, reading = advice.choices(guess, in_doubt), dict(options)
    else:
        suggested, reading = advice.suggestions(data, sample, items), {**options, **guess.options}
    paths = _paths(source, options)
    commands = [
        (one.question, one.command(paths, reading) if paths else None, one.python())
        for one in suggested
    ]
    return Info(
        data=data,
        guessed=guess.options,
        items=items,
        sizes=profile.size_table(data, sample),
        outliers=profile.outlier_table(data, sample),
        groups=_group_table(data),
        commands=pl.DataFrame(
            commands, dict.fromkeys(("question", "command", "python"), str), orient="row"
        ),
        doubts=(*guess.doubts, *(sentence for _, sentence in found)),
        must_choose_columns=bool(in_doubt),
    )


def _paths(source: Any, options: ReadOptions) -> list[str]:
    """The files to name in a command, which cannot name a table or a mapping that is in memory."""
    given = [options.get(name) for name in ("profits", "label", "entity")] + list(
        options.get("join") or ()
    )
    is_typable = all(isinstance(one, str | os.PathLike | None) for one in given)
    if not paths_of(source) or not is_typable or isinstance(options.get("attributes"), dict):
        return []
    return list(map(str, source if isinstance(source, list | tuple) else [source]))


def _total_in_units(data: Sequences) -> float:
    total = total_utility(data)
    return total if data.utility_scale == 1 else total / data.utility_scale


def _group_table(data: Sequences) -> pl.DataFrame:
    schema = {"column": pl.String, "value": pl.String, "sequences": pl.Int64}
    counts = (
        one.texts()
        .alias("value")
        .value_counts(name="sequences")
        .with_columns(column=pl.lit(one.name))
        for one in data.attributes_and_label
    )
    ranked = (one.sort("sequences", "value", descending=[True, False]) for one in counts)
    return pl.concat([pl.DataFrame(schema=schema), *ranked], how="diagonal_relaxed")
