"""A table while it is being prepared."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from seqmine.core.errors import MissingColumn
from seqmine.core.messages import option
from seqmine.core.options.reading import given_names
from seqmine.core.summary import Tally
from seqmine.io.events.roles import closest_column, find_column, listed_columns
from seqmine.io.table import PADDING, RawTable

# Where in the loaded table each row came from.
ORIGIN = "\0origin"


@dataclass(frozen=True, kw_only=True)
class PreparedTable(RawTable):
    """Its errors still point to the rows that the user sees."""

    loaded: RawTable
    loaded_rows: pl.LazyFrame
    counts: tuple[Callable[[], str], ...]

    def place(self, row: int) -> str:
        return self.loaded.place(self.loaded_rows.slice(row, 1).collect().item())

    def notes(self) -> list[str]:
        return [*self.loaded.notes(), *filter(None, (count() for count in self.counts))]


class Preparation:
    """The frame and the options as the steps so far have left them."""

    def __init__(self, loaded: RawTable, options: dict[str, Any], rows_before: int) -> None:
        self.loaded, self.options, self.rows_before = loaded, options, rows_before
        self.frame, self.refusals = loaded.frame.with_row_index(ORIGIN), dict(loaded.refusals)
        self._counts: list[Callable[[], str]] = []

    @property
    def table(self) -> PreparedTable:
        return self.table_of(self.frame)

    def table_of(self, frame: pl.LazyFrame) -> PreparedTable:
        loaded, frame, origins = self.loaded, frame.drop(ORIGIN), frame.select(ORIGIN)
        headers = dict(zip(loaded.names, loaded.headers, strict=True))

        def stored_numbers(name: str) -> pl.Series:
            rows = origins.collect().to_series()
            if loaded.stored_numbers is None or name not in headers:
                return pl.Series([None] * len(rows), dtype=pl.Float64)
            return loaded.stored_numbers(name).gather(rows)

        return PreparedTable(
            source=loaded.source,
            frame=frame,
            headers=tuple(headers.get(name, name) for name in frame.collect_schema()),
            separator=loaded.separator,
            spellings=loaded.spellings,
            junk=loaded.junk,
            refusals=self.refusals,
            stored_numbers=loaded.stored_numbers and stored_numbers,
            hides_numbers=loaded.hides_numbers,
            loaded=loaded,
            loaded_rows=origins,
            counts=tuple(self._counts),
        )

    def add(self, name: str, values: pl.Expr) -> None:
        """Add a column, or replace one."""
        self.frame = self.frame.with_columns(values.alias(name))

    def take(self, keyword: str) -> tuple[str, ...]:
        """An option's values, which are then used up."""
        values = given_names(self.options, keyword)
        self.options[keyword] = None
        return values

    def column(self, name: str, keyword: str) -> str:
        """The column that an option names."""
        table = self.table
        if (found := find_column(table, name)) is None:
            close = closest_column(table, name)
            problem = f"{table.source} has no column {name!r} for " + option(keyword) + ". "
            advice = f"Did you mean {close!r}?" if close else listed_columns(table)
            raise MissingColumn(problem + advice)
        table.check_usable([found])
        return found

    def role(self, role: str) -> str | None:
        """The one column that has a role, by its option or by its name, if it is there yet."""
        names = given_names(self.options, role) or (role,)
        return find_column(self.table, names[0]) if len(names) == 1 else None

    def kind(self, name: str) -> pl.DataType:
        return self.frame.collect_schema()[name]

    def text(self, name: str) -> pl.Expr:
        return text_of(named(name), self.kind(name), given_names(self.options, "missing"))

    def unused_name(self, name: str) -> str:
        while find_column(self.table, name):
            name += "'"
        return name

    def count(self, rule: pl.Expr, before: str, after: str, when_none: bool = False) -> None:
        """Note how many of the rows so far meet a rule, once the table is read."""
        query = replace(self.table, frame=self.frame.select(rule.sum()))

        def note() -> str:
            rows = query.collect().item()
            return Tally(before, rows, "row", after) if rows or when_none else ""

        self._counts.append(note)


def named(name: str) -> pl.Expr:
    """A column, even one whose name Polars would take for a pattern."""
    return pl.selectors.by_name(name).as_expr()


def text_of(values: pl.Expr, kind: pl.DataType, missing: tuple[str, ...] = ()) -> pl.Expr:
    """Values as they would be typed, with null for a blank."""
    if kind.is_float():
        values = values.fill_nan(None)
    text = values.cast(pl.String).str.strip_chars(PADDING)
    if kind.is_float() or kind.is_decimal() or kind == pl.Datetime:
        text = text.str.replace(r"\.0+$", "")
    return pl.when(~text.is_in(["", *missing])).then(text)


def key_of(values: pl.Expr, kind: pl.DataType) -> pl.Expr:
    """Text to compare, in which both spellings of an accent are one, and 17850.0 is 17850."""
    text = text_of(values, kind).str.normalize("NFC").str.replace_all("[\u00a0\u202f]", " ")
    return text.str.replace(r"^(-?\d+)\.0+$", "${1}")
