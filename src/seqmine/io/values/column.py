"""One column of a table, as codes, with errors that point into it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import Message, option
from seqmine.io.table import SAMPLE_ROWS, RawTable, excerpt
from seqmine.io.values.codes import Coded, as_text, encode

Use: TypeAlias = Literal["name", "amount", "time"]
# What R, SQL, pandas and Excel write for a gap.
MARKERS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "\\N", "NaN", "nan", "NaT")
_OTHER_GAPS = ("None", "-", "?", ".", "0000-00-00")


class Ambiguous(SeqmineError):
    """Values can be read in two ways, and other rows might have shown which is meant."""


@dataclass(frozen=True)
class CodedColumn(Coded):
    """Its `values` are clean, none is blank, and each is in some row."""

    table: RawTable
    name: str
    kept: NDArray[np.bool_] | None = None  # which of the table's rows it has; None: all of them
    takes_missing: bool = True  # whether the option of that name applies

    @classmethod
    def of(
        cls, table: RawTable, cells: pl.Series, missing: Sequence[str] = (), use: Use = "name"
    ) -> Self:
        """`missing` names more texts that are blanks."""
        if not is_plain(cells.dtype):
            raise SeqmineError(
                f"{table.source}: column {cells.name!r} holds {cells.dtype} values. "
                "An event table has one row for each event, with plain values."
            )
        coded = encode(cells) if use == "name" else _for_parsing(cells, use)
        values = as_text(coded.values) if coded.values.dtype == pl.String else coded.values
        is_filled = values.is_not_null()
        if missing:
            is_filled &= ~as_text(values).is_in(missing)
        return cls(coded.codes, values.alias(cells.name), table, cells.name).keeping(is_filled)

    def only(self, kept: NDArray[np.bool_] | None) -> Self:
        if kept is None:
            return self
        return replace(self, codes=self.codes[kept], kept=kept).without_unused()

    @property
    def is_text(self) -> bool:
        return self.values.dtype == pl.String

    def is_blank(self) -> NDArray[np.bool_]:
        return self.codes < 0

    def matching(self, pattern: str) -> NDArray[np.bool_]:
        """Which rows hold text that matches."""
        if self.is_text and (found := self.values.str.contains(pattern)).any():
            return self.spread(found, False)
        return np.zeros(len(self.codes), np.bool_)

    def refuse(
        self, faulty: pl.Series, *problem: str, kind: type[SeqmineError] = SeqmineError
    ) -> None:
        """Raise an error at the first row that holds one of the values that the mask chooses."""
        if faulty.any():
            raise self.error_at(self.first_row(faulty), *problem, kind=kind)

    def error_at(
        self, position: int, *problem: str, kind: type[SeqmineError] = SeqmineError
    ) -> SeqmineError:
        """An error that names the file, row, column and value."""
        row = position if self.kept is None else int(np.flatnonzero(self.kept)[position])
        text, advice = str(self.cells([position])[0]), Message()
        if self.takes_missing and text.removesuffix(" 00:00:00") in (*MARKERS, *_OTHER_GAPS):
            advice = " If it marks a missing value, add " + option("missing", text) + "."
        place = f"{self.table.place(row)}, column {self.name!r}"
        return kind(f"{place}: {excerpt(text)} ", *problem, advice)


def is_plain(kind: pl.DataType) -> bool:
    return not (kind.is_nested() or kind.is_extension() or kind in (pl.Object, pl.Binary))


def _for_parsing(cells: pl.Series, use: Use) -> Coded:
    """Codes, or a value for each row where finding the distinct ones costs more than it saves."""
    if cells.dtype == pl.String and not cells.head(1).cast(pl.Int64, strict=False).has_nulls():
        whole = cells.cast(pl.Int64, strict=False)
        if whole.null_count() == cells.null_count() and not cells.str.contains("^0.").any():
            cells = whole
    is_typed = cells.dtype.is_integer() or cells.dtype.is_temporal()
    is_varied = cells.head(2 * SAMPLE_ROWS).n_unique() > SAMPLE_ROWS
    if is_typed and (is_varied or use == "time"):
        cells = cells.rechunk()
    elif not (is_varied and use == "time" and cells.dtype == pl.String):
        return encode(cells)
    return Coded(np.arange(len(cells), dtype=np.int32), cells)
