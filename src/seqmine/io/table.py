"""A table or a sequence file as it was loaded, before any column has a role."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.errors import SeqmineError

# Spaces, and the invisible characters that exports leave around a value.
PADDING = " \t\r\n\0\u00a0\u2009\u200b\u202f\u3000\ufeff"
KEY_DIVIDER = " | "  # between the parts of an id
SAMPLE_ROWS = 1000  # enough to show what a column is like


@dataclass
class Spellings:
    """Batches of one table share this, so that all are read alike. None is not yet known."""

    # By column:
    decimal_marks: dict[str, str] = field(default_factory=dict)
    currencies: dict[str, str] = field(default_factory=dict)
    hold_numbers: dict[str, bool] = field(default_factory=dict)
    lettered: set[str] = field(default_factory=set)  # those with codes like EU, where NA is one
    id_kinds: dict[str, set[str]] = field(default_factory=dict)  # other than whole numbers
    # The order of day, month and year that was chosen from each set of possible ones.
    date_orders: dict[tuple[str, ...], list[str]] = field(default_factory=dict)
    numeric_dates: list[str] | None = None  # the formats that make dates of a column of numbers
    clock_digits: int | None = None  # in a time of day such as 1700
    needs_no_date: bool = False  # whether the time column is known to be complete
    # For dates with no year: the first and last day seen, as days since 1970 in a placeholder year.
    yearless_day_range: tuple[int, ...] = ()
    has_leap_day: bool = False
    names_zones: bool | None = None
    offsets: tuple[int, ...] = ()  # the least and the greatest from UTC
    several_places: bool | None = None
    newest_first: bool | None = None
    # How often times fell, and rose, from one row of a sequence to its next, in the last batch.
    time_steps: tuple[int, int] = field(default=(0, 0), compare=False)

    def settle_order(self, falls: int, rises: int) -> None:
        if falls + rises >= 2:
            self.newest_first = falls > 9 * rises


@dataclass(frozen=True)
class RawTable:
    source: str
    frame: pl.LazyFrame
    headers: tuple[str, ...]  # as typed, so they may repeat; the frame's own names do not
    row_numbers: NDArray[np.int64] | None = None  # None: the rows are numbered from 1
    separator: str | None = None
    spellings: Spellings = field(default_factory=Spellings)
    junk: dict[str, int] = field(default_factory=dict)  # rows already left out, by cause
    refusals: dict[str, str] = field(default_factory=dict)  # why a column cannot be used
    # For a workbook's column, the number that each row stores. Text gives null.
    stored_numbers: Callable[[str], pl.Series] | None = None
    hides_numbers: bool = False  # whether typed numbers may stand among text, unmarked
    is_sparse: bool = False  # whether a column is absent where no row has a value, as in JSON
    is_columnar: bool = False  # whether it is cheap, and safe, to collect one column at a time
    is_ordered: bool = False  # whether the format makes the row order binding, as XES does
    has_generated_ids: bool = False  # whether the sequence ids depend on the preceding files
    header_row: int = 1
    origins: tuple["RawTable", ...] = ()  # the tables of several files that this one joins

    @classmethod
    def of(cls, source: str, frame: pl.DataFrame | pl.LazyFrame) -> "RawTable":
        return cls(source, frame.lazy(), tuple(frame.collect_schema()))

    @property
    def names(self) -> list[str]:
        return self.frame.collect_schema().names()

    def place(self, row: int) -> str:
        """Where the user finds the frame's row at this position."""
        for origin in self.origins:
            if row < (count := origin.row_count()):
                return origin.place(row)
            row -= count
        number = row + 1 if self.row_numbers is None else self.row_numbers[row]
        return f"{self.source}, row {number}"

    def with_rows(self, frame: pl.DataFrame, rows: NDArray[np.int64]) -> "RawTable":
        """A part of the table: `frame` holds its rows at these positions."""
        stored = self.stored_numbers
        return replace(
            self,
            frame=frame.lazy(),
            row_numbers=rows + 1 if self.row_numbers is None else self.row_numbers[rows],
            stored_numbers=stored and (lambda name: stored(name).gather(rows)),
        )

    def row_count(self) -> int:
        return int(self.frame.select(pl.len()).collect().item())

    def collect(self, names: Sequence[str] | None = None, rows: int | None = None) -> pl.DataFrame:
        """These columns, or all of them, for the first `rows` rows or for all."""
        frame = self.frame
        if names is not None:
            self.check_usable(names)
            frame = frame.select(pl.nth([self.names.index(name) for name in dict.fromkeys(names)]))
        try:
            return (frame if rows is None else frame.head(rows)).collect()
        except (pl.exceptions.PolarsError, OSError) as error:
            raise unreadable(self.source, "a table", error) from error

    def check_usable(self, names: Sequence[str]) -> None:
        if refusal := next(filter(None, map(self.refusals.get, names)), None):
            raise SeqmineError(refusal)

    def notes(self) -> list[str]:
        """What the user should know about how the table came to be."""
        return []


class SequenceFile(NamedTuple):
    source: str
    content: bytes  # UTF-8, with newlines for line ends
    is_spmf: bool  # otherwise it holds plain tokens
    first_line: int = 1
    origins: tuple[tuple[int, str, int], ...] = ()  # each joined part's size, file and first line

    def row_count(self) -> int:
        return self.content.count(b"\n")

    def place(self, position: int) -> str:
        """Where the user finds the content's byte at this position."""
        start, source, line = 0, self.source, self.first_line
        for size, source, line in self.origins:  # noqa: B007
            if position < start + size:
                break
            start += size
        line += self.content.count(b"\n", start, position)
        return f"{source}, line {line}"


def excerpt(value: Any) -> str:
    """A user's value for a message: short, and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def folded(name: str) -> str:
    """A column name without what may differ between two typings of it."""
    return unicodedata.normalize("NFKC", name).strip(PADDING).casefold()


def unique_names(headers: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, header in enumerate(headers, 1):
        name = header or f"column {number}"
        # Polars would take * and ^...$ for patterns.
        while name in names or name == "*" or name[0] + name[-1] == "^$":
            name += f" ({number})"
        names[name] = None
    return list(names)


def unreadable(source: str, kind: str, error: Exception) -> SeqmineError:
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    return SeqmineError(f"Cannot read {source} as {kind}: {cause}.")


def owners_of(session_ids: pl.Series) -> pl.Series:
    return session_ids.str.replace(pl.escape_regex(KEY_DIVIDER) + r"\d+$", "")
