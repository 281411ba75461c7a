"""Tables whose columns have types: Parquet files, and Polars, pandas and Arrow tables."""

import datetime
import gzip
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import unquote

import polars as pl

from seqmine.core.errors import import_extra
from seqmine.core.options.declare import name_of_item
from seqmine.io.files import InputFile, Reading
from seqmine.io.formats.records import Fields
from seqmine.io.paths import reject_managed_table
from seqmine.io.table import RawTable, folded, unique_names, unreadable
from seqmine.io.values.codes import is_missing

_SOURCE = "the table"
_MOST_DIGITS = 38
_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"


def parts(file: InputFile) -> Iterator[RawTable]:
    if file.is_on_disk:
        reject_managed_table(file.name, file.location)
    is_plain = file.is_on_disk and not isinstance(file.stream, gzip.GzipFile)
    source = file.location if is_plain else file.content()
    # Hive and Spark move a column into the folders' names, as in day=2024-01-31/part-0.parquet.
    folders = dict(re.findall(r"([^/\\=]+)=([^/\\]*)(?=[/\\])", file.name))
    try:
        with _any_zone():
            frame = pl.scan_parquet(source, glob=False, hive_partitioning=False)
            frame = frame.with_columns(
                pl.lit(unquote(value)).replace("__HIVE_DEFAULT_PARTITION__", None).alias(name)
                for name, value in folders.items()
                if name not in frame.collect_schema()
            )
            table = _table(file.name, frame)
    except (pl.exceptions.PolarsError, ValueError) as error:
        raise unreadable(file.name, "Parquet", error) from error
    yield replace(table, is_columnar=True)


def load_frame(source: Any, reading: Reading) -> RawTable | None:
    """The dataframe as a table, or None if it is no dataframe."""
    if isinstance(source, Mapping) and not reading.is_side_file:
        names_items = reading.options.get("item") or reading.options.get("path")
        is_table = names_items or {"sequence", "item"} & {folded(str(key)) for key in source}
        return _from_mapping(source, reading) if is_table else None
    with _any_zone():
        if isinstance(source, pl.DataFrame | pl.LazyFrame):
            return _table(_SOURCE, source.lazy())
        if hasattr(source, "iloc") and hasattr(source, "columns"):
            return _from_pandas(source, Fields(_SOURCE, reading.wanted, reading.options))
        if not (hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema")):
            return None
        if not type(source).__module__.startswith("pyarrow"):
            return _table(_SOURCE, pl.DataFrame(source).lazy())
        table = import_extra("pyarrow", "pandas").table(source)
        return _of_columns(list(map(_from_arrow, table.column_names, table.columns)))


def _from_mapping(columns: Mapping[Any, Any], reading: Reading) -> RawTable:
    fields = Fields(_SOURCE, reading.wanted, reading.options)
    try:
        frame = pl.DataFrame(
            {str(name): _of_one_type(str(name), one, fields) for name, one in columns.items()}
        )
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise unreadable("the mapping", "a table with a column for each key", error) from error
    return _add_column_errors(_table(_SOURCE, frame.lazy()), fields)


def _add_column_errors(table: RawTable, fields: Fields) -> RawTable:
    return replace(table, refusals=table.refusals | fields.get_column_errors())


def _of_one_type(name: str, values: Any, fields: Fields) -> Any:
    """A list as text, if Polars would refuse its values or fit them all to the first."""
    if not isinstance(values, list | tuple):
        return values
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) > 1 and kinds & {list, tuple, set} and dict not in kinds:
        return next(fields.columns(name, list(map(_plain_value, values))))
    if len(kinds) > 1 or any(issubclass(kind, datetime.datetime) for kind in kinds):
        return [None if is_missing(value) else name_of_item(value) for value in values]
    return values


@contextmanager
def _any_zone() -> Iterator[None]:
    """Polars panics at a zone such as +05:30, unless this switch of its own is set."""
    is_ours = _ANY_ZONE not in os.environ
    os.environ.setdefault(_ANY_ZONE, "1")
    try:
        yield
    finally:
        if is_ours:
            os.environ.pop(_ANY_ZONE, None)


def _table(source: str, frame: pl.LazyFrame, headers: Collection[str] = ()) -> RawTable:
    """The table with a column for each nested field, and types that the later steps know."""
    schema = frame.collect_schema()
    found = [
        column
        for index, (name, kind) in enumerate(zip(headers or schema, schema.values(), strict=True))
        for column in _flattened(name, pl.nth(index), kind)
    ]
    headers = tuple(name for name, _, _ in found)
    columns, refusals = [], {}
    for name, (_, column, kind) in zip(unique_names(headers), found, strict=True):
        if isinstance(kind, pl.Decimal) and (kind.precision or 0) > _MOST_DIGITS:
            refusals[name] = f"{source}: column {name!r} has more than {_MOST_DIGITS} digits."
            column = pl.repeat(None, pl.len(), dtype=pl.String)
        columns.append(_known(column, kind).alias(name))
    frame = frame.select(columns)
    if any(_offset(kind) for _, _, kind in found):
        frame = frame.collect().lazy()  # while the zone is still allowed
    return RawTable(source, frame, headers, refusals=refusals)


def _flattened(name: str, column: pl.Expr, kind: Any) -> Iterator[tuple[str, pl.Expr, Any]]:
    if isinstance(kind, pl.Struct):
        for index, field in enumerate(kind.fields):
            yield from _flattened(f"{name}.{field.name}", column.struct[index], field.dtype)
    elif isinstance(kind, pl.List) and isinstance(kind.inner, pl.Struct):
        for path, field_values, inner in _flattened(name, pl.element(), kind.inner):
            yield path, column.list.eval(field_values), pl.List(inner)
    else:
        yield name, column, kind


def _offset(kind: Any) -> str | None:
    zone = kind.time_zone if isinstance(kind, pl.Datetime) else None
    return zone if zone and zone[0] in "+-" else None


def _known(column: pl.Expr, kind: Any) -> pl.Expr:
    if offset := _offset(kind):
        shift = datetime.datetime.strptime(offset, "%z").utcoffset()
        local = column.to_physical().cast(pl.Datetime(kind.time_unit))
        local += pl.lit(shift, pl.Duration(kind.time_unit))
        return local.dt.to_string(f"%F %T%.f{offset}")
    if isinstance(kind, pl.Extension) and kind.ext_name() == "pandas.period":
        starts = partial(_period_starts, json.loads(kind.ext_metadata() or "")["freq"])
        return column.ext.storage().map_batches(starts, pl.Datetime("us"), is_elementwise=True)
    return column


def _period_starts(frequency: str, ordinals: pl.Series) -> pl.Series:
    index = import_extra("pandas", "pandas").PeriodIndex
    periods = index.from_ordinals(ordinals.fill_null(-(2**63)).to_numpy(), freq=frequency)
    return pl.Series(periods.to_timestamp().as_unit("us").to_numpy())


def _of_columns(columns: list[pl.Series]) -> RawTable:
    frame = pl.LazyFrame({str(index): column for index, column in enumerate(columns)})
    return _table(_SOURCE, frame, [column.name for column in columns])


def _from_arrow(name: str, column: Any) -> pl.Series:
    if "decimal256" in str(column.type):  # Polars has no such type
        return pl.Series(
            name, [None if v is None else str(v) for v in column.to_pylist()], pl.String
        )
    return pl.Series(name, column)


def _from_pandas(frame: Any, fields: Fields) -> RawTable:
    from pandas.api.types import infer_dtype

    if levels := [name for name in frame.index.names if name not in (None, *frame.columns)]:
        frame = frame.reset_index(levels)
    arrow, is_mixed = import_extra("pyarrow", "pandas"), False
    columns: list[pl.Series] = []
    for name, column in frame.items():
        if column.dtype.name == "category" and infer_dtype(column.cat.categories) != "string":
            column = column.astype(object)
        kind = infer_dtype(column) if column.dtype.name == "object" else column.dtype.name
        if kind == "period":
            column = column.map(lambda period: period.start_time, na_action="ignore")
        elif kind in ("date", "datetime") or kind.startswith("interval"):
            # Arrow would give every date the type and the zone of the first.
            column = column.astype("string")
        elif kind.startswith(("mixed", "unknown")):
            is_mixed = True
            columns += fields.columns(str(name), list(map(_plain_value, column)))
            continue
        try:
            values = arrow.array(column)
        except (TypeError, ValueError, OverflowError, NotImplementedError):  # no type of Arrow's
            values = arrow.array(column.astype(object).astype("string"))
        columns.append(_from_arrow(str(name), values))
    return _add_column_errors(replace(_of_columns(columns), hides_numbers=is_mixed), fields)


def _plain_value(value: Any) -> Any:
    if isinstance(value, list | tuple | set | frozenset) or getattr(value, "shape", None):
        return list(map(_plain_value, value))
    return value if isinstance(value, dict) or not is_missing(value) else None
