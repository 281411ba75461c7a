"""One number for each item, from a file or a mapping: profits and weights."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.options.declare import name_of_item
from seqmine.core.options.reading import ItemValues
from seqmine.io.events.roles import find_column, listed_columns
from seqmine.io.files import Reading, opened
from seqmine.io.loading import load_table
from seqmine.io.paths import suffix_of
from seqmine.io.table import RawTable, excerpt
from seqmine.io.values.codes import as_text
from seqmine.io.values.column import CodedColumn
from seqmine.io.values.exact import FACTOR_DECIMALS, Exact
from seqmine.io.values.numerals import evident_mark, is_numeral, read_numbers

_VALUE_NAMES = ("profit", "weight", "price", "utility", "value")
_DECIMALS = {"profit": FACTOR_DECIMALS, "weight": 9}
_LISTED_ITEMS = 5
_PERCENT = r"\s*%\s*$"


def read_weights(
    source: ItemValues, item_names: pl.Series, options: Mapping[str, Any], has_default: bool = False
) -> tuple[Exact, NDArray[np.bool_]]:
    """The weights of the items that are listed, and which items those are."""
    return _read(source, item_names, "weight", options, has_default)


def read_profits(source: ItemValues, item_names: pl.Series, options: Mapping[str, Any]) -> Exact:
    return _read(source, item_names, "profit", options)[0]


def _read(
    source: Any, names: pl.Series, what: str, options: Mapping[str, Any], has_default: bool = False
) -> tuple[Exact, NDArray[np.bool_]]:
    table, cells = _two_columns(_load(source, what, options), what, options.get("item") or "item")
    items, values = (replace(CodedColumn.of(table, one), takes_missing=False) for one in cells)
    items, wanted = items.as_names(), as_text(names).fill_null("")
    # A catalogue's other rows may hold anything.
    kept = items.spread(items.values.is_in(wanted.implode()), False) & ~values.is_blank()
    numbers, items = _numbers(values, kept, what, options.get("decimal")), items.only(kept)
    first_rows = np.unique(items.codes, return_index=True)[1]
    if (conflicts := numbers.values != items.spread(numbers.values[first_rows])).any():
        raise items.error_at(int(conflicts.argmax()), "is listed twice, with different values.")
    listed = wanted.is_in(items.values.implode())
    if len(lacking := names.filter(~listed)) and not (has_default and listed.any()):
        shown = ", ".join(map(excerpt, lacking.head(_LISTED_ITEMS)))
        rest = f" and {len(lacking) - _LISTED_ITEMS:,} more" if len(lacking) > _LISTED_ITEMS else ""
        advice = " Add them, or give them all one with " + option("default_weight") + "."
        raise SeqmineError(
            option(f"{what}s"),
            f" needs a value for every item, but {table.source} lacks {shown}{rest}.",
            advice if what == "weight" and not has_default else "",
        )
    rows = first_rows[items.values.search_sorted(wanted.filter(listed)).to_numpy()]
    return numbers.take(rows).reduced(), listed.to_numpy()


def _numbers(
    column: CodedColumn, kept: NDArray[np.bool_], what: str, log_mark: str | None
) -> Exact:
    if not column.is_text:
        return read_numbers(column.only(kept), _DECIMALS[what])
    if what == "profit" and (shares := kept & column.matching(_PERCENT)).any():
        problem = "is a percentage, but " + option("profits") + " needs an amount per unit."
        raise column.error_at(int(shares.argmax()), problem)
    column = replace(column, values=column.values.str.replace(_PERCENT, "e-2"))
    # The log's mark only settles a doubt. Where commas divide the fields, 1.250 leaves none.
    is_open = column.table.separator not in (",", None) or column.matching(",").any()
    mark = evident_mark(column) or (log_mark if is_open else None)
    return read_numbers(column.only(kept), _DECIMALS[what], mark)


def _load(source: Any, what: str, options: Mapping[str, Any]) -> RawTable:
    wanted = (options.get("item") or "item", what, "item", f"{what}s")
    if isinstance(source, str | os.PathLike) and suffix_of(source) == ".json":
        reading = Reading({"encoding": options.get("values_encoding")}, wanted)
        with opened(source, reading) as file, suppress(json.JSONDecodeError, RecursionError):
            pairs = json.loads("".join(file.pieces).lstrip("\ufeff"), object_pairs_hook=tuple)
            if isinstance(pairs, tuple) and not isinstance(dict(pairs).get(wanted[0]), str):
                return _from_pairs(file.name, pairs)
    is_workbook = isinstance(source, str | os.PathLike) and suffix_of(source)[1:3] in ("xl", "od")
    names = wanted if is_workbook else (*wanted, *_VALUE_NAMES)
    if (table := load_table(source, names, options.get("values_encoding"))) is not None:
        return table
    if isinstance(source, Mapping) or hasattr(source, "iloc"):
        return _from_pairs("the mapping", source.items())
    raise SeqmineError(option(f"{what}s"), " takes a table of items and values, or a mapping.")


def _from_pairs(source: str, pairs: Iterable[tuple[Any, Any]]) -> RawTable:
    rows = [
        (name_of_item(item), str(float(value) if isinstance(value, Fraction) else value))
        for item, value in pairs
    ]
    schema = {"item": pl.String, "value": pl.String}
    return RawTable.of(source, pl.DataFrame(rows, schema, orient="row"))


def _two_columns(table: RawTable, what: str, item_name: str) -> tuple[RawTable, pl.DataFrame]:
    """The table with any first row restored, and its columns of items and values."""
    if len(table.names) == 1:
        raise SeqmineError(
            option(f"{what}s"),
            f" needs two columns, but {table.source} has one. Put a comma, a semicolon or "
            "a tab between each item and its value.",
        )
    named = [name for header, name in zip(table.headers, table.names, strict=True) if header]
    named = table.names if len(table.names) == 2 else named
    item = find_column(table, "item") or find_column(table, item_name)
    # Among more than two columns, only the option's own name is certain.
    names = (what, f"{what}s", *(_VALUE_NAMES if len(named) == 2 else ()))
    value = next(filter(None, (find_column(table, name) for name in names)), None)
    if len(named) == 2:
        item = item or next(name for name in named if name != value)
        value = value or next(name for name in named if name != item)
    if item is None or value is None or item == value:
        raise SeqmineError(
            option(f"{what}s"),
            f" cannot tell which columns of {table.source} to use. Name the columns item "
            f"and {what}, or remove all others. ",
            listed_columns(table),
        )
    headers = dict(zip(table.names, table.headers, strict=True))
    first_value = pl.Series([headers[value]]).str.replace(_PERCENT, "")
    if table.row_numbers is not None and is_numeral(first_value).fill_null(False).all():
        # There is no header: what passed for one is the first item.
        table = replace(
            table,
            frame=pl.concat([pl.LazyFrame([headers]), table.frame]),
            row_numbers=np.append(table.header_row, table.row_numbers),
        )
    return table, table.collect([item, value])
