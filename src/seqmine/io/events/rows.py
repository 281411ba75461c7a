"""The columns that have a role, and which of their rows are events."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.errors import SeqmineError
from seqmine.core.options.reading import ReadOptions, given_names
from seqmine.core.sorting import dense_ranks
from seqmine.core.summary import ReadSummary
from seqmine.io.assembly import check_limit
from seqmine.io.events.doubts import (
    check_filled_down,
    check_names,
    check_single_ids,
    named_as_totals,
    plain_totals,
    reject_possible_totals,
    total_rows,
)
from seqmine.io.events.roles import AMOUNTS, OWN_COLUMNS, PASSES, RANK, Roles, assign_roles
from seqmine.io.events.time_columns import check_row_order
from seqmine.io.table import KEY_DIVIDER, PADDING, RawTable, Spellings
from seqmine.io.values.codes import Coded
from seqmine.io.values.column import CodedColumn, Use

_TIME_ROLES = ("time", "then_by", *OWN_COLUMNS)


@dataclass
class Rows:
    table: RawTable
    roles: Roles
    # Each role's columns, with the rows that are left out. Reading uses them up, to free memory.
    whole: dict[str, list[CodedColumn]]
    count: int
    doubts_names: bool
    kept: NDArray[np.bool_] | None = None  # None: all of them
    # The rows that the user did not filter out, though they may lack what an event needs.
    wanted: NDArray[np.bool_] | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    # Once they are ranked: the ids in order, and the time, rank or row that gave each its place.
    owners: tuple[pl.Series, NDArray[np.int64]] | None = None
    # Set by `read_timing`: each kept row's nanoseconds after its stored time, if they order rows.
    time_remainders: NDArray[np.integer[Any]] | None = None

    @classmethod
    def of(cls, table: RawTable, roles: Roles, options: ReadOptions) -> "Rows":
        """The rows of these roles' columns, with none left out yet."""
        missing = given_names(options, "missing")
        gaps = [text.strip(PADDING) for text in missing if text]
        uses: dict[str, Use] = {}
        for role, names in roles.items():
            use: Use = "time" if role in _TIME_ROLES else "amount" if role in AMOUNTS else "name"
            uses |= {name: use for name in names if uses.get(name) != "name"}
        columns, spared = {}, [name for name, use in uses.items() if use != "name"]
        # Polars keeps the memory that it has freed, so it should hold few columns at once.
        for batch in [[name] for name in uses] if table.is_columnar else [list(uses)]:
            for cells in collected(table, batch, spared):
                blanks = [] if cells.name in OWN_COLUMNS else gaps
                columns[cells.name] = CodedColumn.of(table, cells, blanks, uses[cells.name])
        whole = {role: [columns[name] for name in names] for role, names in roles.items()}
        return cls(table, roles, whole, len(cells), "" not in missing)

    def columns(self, role: str) -> list[CodedColumn]:
        """The role's columns, without the rows that are left out."""
        return [column.only(self.kept) for column in self.whole.get(role, ())]

    def take(self, role: str) -> list[CodedColumn]:
        """The role's `columns`, for the last time."""
        return [column.only(self.kept) for column in self.whole.pop(role, ())]

    def checked(self, role: str, names: CodedColumn) -> CodedColumn:
        if self.doubts_names:
            check_names(names, role)
        return names

    def ids(
        self, role: str, column: CodedColumn, kept: NDArray[np.bool_] | None = None
    ) -> CodedColumn:
        seen = self.table.spellings.id_kinds.setdefault(column.name, set())
        return self.checked(role, column.as_ids(kept, seen))

    def leave_out(self, cause: str, rows: NDArray[np.bool_], is_unwanted: bool = False) -> None:
        """`rows` chooses among all the table's rows."""
        if rows.any():
            self.left_out[cause] += int((rows if self.kept is None else rows & self.kept).sum())
            self.kept = ~rows if self.kept is None else self.kept & ~rows
            if is_unwanted:
                self.wanted = ~rows if self.wanted is None else self.wanted & ~rows

    @cached_property
    def numerals(self) -> list[CodedColumn]:
        """The columns of numbers as text, which may show each other's decimal mark."""
        roles = ("time", *AMOUNTS)
        return [one for role in roles for one in self.whole.get(role, ()) if one.is_text]

    @cached_property
    def keys(self) -> Coded:
        """Every row's sequence, coded in the order of the ids."""
        kept = None if RANK in self.roles else self.kept
        keys = [self.ids("sequence", one, kept) for one in self.whole.pop("sequence", ())]
        if not keys:
            return Coded(np.zeros(self.count, np.int32), pl.Series([1]))
        if len(keys) == 1:
            return keys[0]
        codes = dense_ranks([key.codes for key in keys])
        examples = np.empty(codes.max(initial=-1) + 1, np.int64)
        examples[codes] = np.arange(self.count)
        ids = pl.select(pl.concat_str((key.cells(examples) for key in keys), separator=KEY_DIVIDER))
        return Coded(codes, ids.to_series()).keeping(ids.to_series().is_not_null())

    def summary(self) -> ReadSummary:
        count = self.count + sum(self.table.junk.values())
        roles = {
            role: shown
            for role, names in self.roles.items()
            if (shown := tuple(name for name in names if name not in OWN_COLUMNS[1:]))
        }
        return ReadSummary(self.table.source, count, roles, dict(+self.left_out), tuple(self.notes))

    def screen_rows(self, is_partition: bool = False) -> None:
        """Leave out unambiguous totals, and reject possible totals and lists of ids.

        A partition cannot sum the whole table, so it rejects any row that is named like a total
        and has an amount.
        """
        id_columns, items = self.whole.get("sequence", ()), self.whole["item"][0]
        ids = next(iter(id_columns), None)
        amounts = [column for role in AMOUNTS for column in self.whole.get(role, ())]
        self.leave_out("total", plain_totals(ids, items), is_unwanted=True)
        if amounts:
            mask = named_as_totals(ids, items) if is_partition else total_rows(ids, items, amounts)
            reject_possible_totals(ids, items, mask, self.kept)
        for column in id_columns:
            check_single_ids(column, self.kept)

    def check_filled_down(self) -> None:
        if 3 * self.left_out["no sequence"] >= self.count > 0:
            for column in self.whole["sequence"]:
                check_filled_down(column)


def usable_rows(table: RawTable, options: ReadOptions) -> Rows:
    """Load the columns that have a role, and leave out rows that lack what an event needs."""
    roles = assign_roles(table, options)
    check_limit("levels of nesting", len(roles.get("levels", ())), table.source)
    rows = Rows.of(table, roles, options)
    check_limit("events", rows.count, table.source)
    rows.left_out.update(table.junk)
    rows.notes += table.notes()
    for passes in rows.take(PASSES):
        rows.leave_out("filtered out", ~passes.spread(passes.values), is_unwanted=True)
    for role in ("sequence", "item", "time", "levels"):
        for column in rows.whole.get(role, ()):
            rows.leave_out(f"no {role.removesuffix('s')}", column.is_blank())
    if RANK in roles:  # `convert` wrote those rows to hold the places of empty sequences
        del rows.left_out["no item"]
    if rows.doubts_names:
        rows.screen_rows()
    if not roles.keys() & {"time", "then_by"} and options.get("ties") != "file-order":
        used_names = [name for names in roles.values() for name in names]
        check_row_order(table, used_names, roles.get("sequence", ()))
    return rows


def unchecked_keys(table: RawTable, roles: Roles, options: ReadOptions) -> Coded:
    """Every row's sequence, which tells where a table can be cut before it is read."""
    role = "sequence" if "sequence" in roles else "item"
    rows = Rows.of(replace(table, spellings=Spellings()), {role: roles[role]}, options)
    return replace(rows, doubts_names=False).keys


def collected(table: RawTable, names: Sequence[str], spared: Collection[str]) -> pl.DataFrame:
    """These columns. Text takes little room as categories, unless it is `spared` that."""
    packed = table.frame.with_columns(
        pl.nth(index).cast(_compact(kind, name in spared))
        for index, (name, kind) in enumerate(table.frame.collect_schema().items())
        if name in names and kind in (pl.String, pl.Datetime)
    )
    return pl.DataFrame(map(_with_uuids_spelled, replace(table, frame=packed).collect(names)))


def _compact(kind: pl.DataType, is_spared: bool) -> pl.DataType:
    """The type from which a column's codes or ticks are read with no copy."""
    if isinstance(kind, pl.Datetime):
        return pl.Datetime("us", kind.time_zone) if is_spared and kind.time_unit == "ms" else kind
    return kind if is_spared else pl.Categorical(pl.Categories.random())


def _with_uuids_spelled(values: pl.Series) -> pl.Series:
    if values.dtype == pl.Object and all(isinstance(one, UUID | None) for one in values):
        return pl.Series(values.name, [one and str(one) for one in values], pl.String)
    if values.dtype.is_extension() and values.ext.storage().dtype == pl.Binary:
        values = values.ext.storage()
    if values.dtype == pl.Binary and (values.bin.size() == 16).all():
        return values.bin.encode("hex").str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
    return values


def no_events(rows: Rows) -> SeqmineError:
    causes = "; ".join(f"{cause}: {count:,}" for cause, count in (+rows.left_out).items())
    why = f"every row was left out ({causes})" if rows.count else "it has only a header"
    notes = (" " + note for note in rows.table.notes())
    return SeqmineError(f"There are no events in {rows.table.source}: {why}.", *notes)
