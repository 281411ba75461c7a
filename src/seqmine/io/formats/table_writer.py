"""Sequences as an event table that reads back as the same sequences."""

import datetime
import io
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars.io.plugins import register_io_source

from seqmine.core.divided import summed
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.sorting import changes, stable_order
from seqmine.core.store import NO_TIME, Sequences, count_steps
from seqmine.io.escaping import (
    escape_json_controls,
    escape_table,
    find_unsafe_cells,
    is_flag_column,
)
from seqmine.io.events.doubts import are_doubtful
from seqmine.io.events.roles import NAMED_ROLES, RANK
from seqmine.io.table import folded, unique_names
from seqmine.io.values.codes import encode
from seqmine.io.values.exact import Exact
from seqmine.io.values.times import date_spellings

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".xlsx")
_ROWS_PER_BATCH = 200_000
_FLOAT_DIGITS = 15
_DATE_FORMAT = "%Y-%m-%d %H:%M:%S%.f"
# Excel has no dates before 1900, and counts a leap day in that year.
_FIRST_EXCEL_DATE = datetime.datetime(1900, 3, 1)


def write_table(data: Sequences, file: BinaryIO, suffix: str) -> dict[str, Any]:
    """Write one row for each event. Gives the options that reading it back needs."""
    needed: dict[str, Any] = {"ties": "file-order"} if _has_tied_steps(data) else {}
    frames = _event_frames(data, needed)
    if suffix == ".parquet":
        first = next(frames)
        source = register_io_source(lambda *_: chain([first], frames), schema=first.schema)
        source.sink_parquet(file)
        return needed
    if suffix == ".xlsx":
        from seqmine.io.formats.excel_writer import Sheet, write_excel

        first = next(frames)
        cells = map(_with_excel_times, map(_with_floats, chain([first], frames)))
        write_excel([Sheet("events", max(len(first), data.event_count), cells)], file)
        return needed
    is_json = suffix in (".jsonl", ".ndjson")
    frames = map(_with_floats, frames) if is_json else frames
    batches = (batch for frame in frames for batch in frame.iter_slices(_ROWS_PER_BATCH))
    separator = "\t" if suffix == ".tsv" else ","
    needs_escaping = not is_json and _has_unsafe_text(data, separator)
    for number, batch in enumerate(batches):
        batch = batch.with_columns(pl.col(pl.Datetime).dt.to_string(_DATE_FORMAT))
        # Given a gzip stream, Polars would write straight to the file beneath it.
        text = io.BytesIO()
        if is_json:
            batch.write_ndjson(text)
        else:
            batch = escape_table(batch, separator) if needs_escaping else batch
            batch.write_csv(text, include_header=number == 0, separator=separator)
        file.write(escape_json_controls(text.getvalue()) if is_json else text.getbuffer())
    return needed


def _has_unsafe_text(data: Sequences, separator: str) -> bool:
    """Whether any cell or column name of the event table needs `escape_table`."""
    attributes = data.per_sequence_columns
    group_columns = data.hierarchy.paths.get_columns() if data.hierarchy else []
    column_names = [*data.levels, *(column.name for column in group_columns)]
    column_names += [attribute.name for attribute in attributes]
    text_columns = [
        pl.Series(column_names, dtype=pl.String),
        data.item_names,
        data.sequence_ids(),
        *group_columns,
        *(pl.Series(attribute.values, dtype=pl.String) for attribute in attributes),
    ]
    return any(find_unsafe_cells(texts, separator).any() for texts in text_columns)


def _event_frames(data: Sequences, needed: dict[str, Any]) -> Iterator[pl.DataFrame]:
    """The table, a stretch at a time. `needed` gains the options that reading it needs."""
    is_ranked = not _keeps_its_order(data)
    for first, stretch in data.stretches():
        frame, own = _event_frame(stretch)
        needed |= own
        yield _with_ranks(frame, stretch, first) if is_ranked else frame


def _event_frame(data: Sequences) -> tuple[pl.DataFrame, dict[str, Any]]:
    times, owners = data.event_times(), data.event_sequences()
    time = Exact.scaled(times, data.clock.ticks_per_unit).as_series()
    columns = {
        "sequence": data.sequence_ids().gather(owners),
        "time": pl.Series(times).cast(pl.Datetime("us")) if data.clock.kind == "date" else time,
        "item": data.item_names.gather(data.items),
    }
    if data.utilities is not None:
        columns["utility"] = Exact.scaled(data.utilities, data.utility_scale).as_series()
    needed: dict[str, Any] = {}
    if data.clock.kind != "date" and date_spellings(time):
        needed["date_format"] = "number"
    if are_doubtful(data):
        needed["missing"] = ""
    for keyword, name, values in _named_columns(data):
        is_reserved = folded(name) in (*NAMED_ROLES, RANK) or is_flag_column(name)
        name = f"{name} ({keyword})" if is_reserved else name
        name = unique_names([*columns, name])[-1]
        is_per_sequence = keyword in ("attributes", "label", "entity")
        columns[name] = values.gather(owners) if is_per_sequence else values
        needed[keyword] = (
            name if keyword in ("label", "entity") else [*needed.get(keyword, ()), name]
        )
    return pl.DataFrame(columns), needed


def _named_columns(data: Sequences) -> list[tuple[str, str, pl.Series]]:
    """The option, name and values of each column that has no fixed name."""
    scopes = range(len(data.levels) + 1, 1, -1)
    groups = data.hierarchy.paths[data.items].get_columns() if data.hierarchy else []
    return [
        *(("hierarchy", group.name, group) for group in groups),
        *(
            ("levels", name, pl.Series(_group_numbers(_marked_scopes(data), scope)))
            for name, scope in zip(data.levels, scopes, strict=True)
        ),
        *(("attributes", one.name, one.texts()) for one in data.attributes),
        *(("label", one.name, one.texts()) for one in filter(None, [data.label])),
        *(("entity", one.name, one.texts()) for one in filter(None, [data.entity])),
    ]


def _marked_scopes(data: Sequences) -> NDArray[np.uint8]:
    """The scopes, with one above the top where a sequence opens."""
    return data.scopes + changes(data.event_sequences()).view(np.uint8)


def _group_numbers(scopes: NDArray[np.uint8], scope: int) -> NDArray[np.int64]:
    """Each event's group at one level, numbered from 1 within the group around it."""
    numbers = np.cumsum(scopes >= scope, dtype=np.int64)
    return numbers - np.maximum.accumulate(np.where(scopes > scope, numbers - 1, 0))


@summed
def _count_tied_steps(data: Sequences) -> int:
    return int(np.count_nonzero((_marked_scopes(data) == 1) & ~changes(data.event_times())))


def _has_tied_steps(data: Sequences) -> bool:
    has_ties = _count_tied_steps(data) > 0
    if has_ties and count_steps(data) < data.event_count:
        raise SeqmineError(
            f"{data.summary.source} has separate itemsets at the same time, which an event table "
            "would merge. Write an SPMF file, or number the steps instead with ",
            option("plain", True) + ".",
        )
    return has_ties


def _keeps_its_order(data: Sequences) -> bool:
    """Whether the rows show every sequence, and its place by first time and id."""
    firsts = data.earliest_times()
    if not data.lengths.all() or (firsts != data.first_times()).any():
        return False
    return stable_order([firsts, encode(data.sequence_ids()).as_ids().codes]) is None


def _with_ranks(frame: pl.DataFrame, data: Sequences, first: int) -> pl.DataFrame:
    """The table with each sequence's place, and a row with no item where its start is gone."""
    starts = data.first_times()
    empty = np.flatnonzero((data.lengths == 0) | (starts != data.earliest_times()))
    attributes = data.per_sequence_columns
    names = frame.columns[frame.width - len(attributes) :]
    blanks = pl.DataFrame(
        {"sequence": data.sequence_ids().gather(empty), RANK: first + empty + 1}
        | {name: one.texts().gather(empty) for name, one in zip(names, attributes, strict=True)}
    )
    if data.starts is not None:
        times = pl.Series("time", starts[empty]).replace(NO_TIME, None)
        blanks = blanks.with_columns(times.cast(pl.Datetime("us")))
    frame = frame.with_columns(pl.Series(RANK, data.event_sequences() + first + 1, pl.Int64))
    if not len(empty):
        return frame
    return pl.concat([frame, blanks], how="diagonal").sort(RANK, maintain_order=True)


def _with_floats(frame: pl.DataFrame) -> pl.DataFrame:
    """Numbers for formats that hold them as floats: as text where a float would lose digits."""
    changed = []
    for values in frame.select(pl.col(pl.Decimal, pl.Int64)):
        if (values.to_physical().abs() >= 10**_FLOAT_DIGITS).any():
            changed.append(values.cast(pl.String))
        elif values.dtype.is_decimal():
            changed.append(values.cast(pl.String).cast(pl.Float64))
    return frame.with_columns(changed)


def _with_excel_times(frame: pl.DataFrame) -> pl.DataFrame:
    """The dates as text, if Excel would change any of them."""
    times = frame["time"]
    if times.dtype != pl.Datetime:
        return frame
    is_unsafe = (times < _FIRST_EXCEL_DATE) | (times.dt.microsecond() > 0)
    return frame.with_columns(times.dt.to_string(_DATE_FORMAT)) if is_unsafe.any() else frame
