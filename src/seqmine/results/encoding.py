"""Rows as the bytes of CSV, JSON Lines, or SPMF's `1 2 -1 3 -1 #SUP: 2`.

Polars only ever writes to memory here. Given a file, it would turn a closed pipe or a full disk
into errors of its own, which say neither.
"""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from seqmine.core.pattern_list import PatternList
from seqmine.core.tokens import token_scope
from seqmine.io.escaping import escape_formula_separators, escape_json_controls
from seqmine.results.frames import rule_halves, segment_texts
from seqmine.results.patterns import Patterns
from seqmine.results.safe import CONTROL, inert_texts
from seqmine.results.text import Notation, quoted, spell

_TEXT = (pl.String, pl.Categorical, pl.Enum)
_NOTATION = Notation(" ", " ", " -1", ("", ""), ("[ ", " ]"))
_NEEDS_QUOTES = rf'^$|^["#@%=+\-\[\]]|\s|{CONTROL}'
_TAGS = {"support": "SUP", "utility": "UTIL", "confidence": "CONF"}


def encoded(write: Callable[..., Any], **options: Any) -> bytes:
    """What a method such as `frame.write_csv` writes."""
    content = io.BytesIO()
    write(content, **options)
    return content.getvalue()


def csv_header(names: list[str]) -> bytes:
    return csv_rows(pl.DataFrame([names], orient="row"))


def csv_rows(frame: pl.DataFrame, inert: tuple[str, ...] = ()) -> bytes:
    """Rows in which no text is a formula. The `inert` columns are known to hold none."""
    columns = (
        inert_texts(one.cast(pl.String)) if one.dtype in _TEXT and one.name not in inert else one
        for one in frame
    )
    frame = pl.DataFrame(list(columns))
    content = encoded(frame.write_csv, include_header=False)
    if b";" not in content:
        return content
    frame = frame.with_columns(map(escape_formula_separators, frame.select(pl.col(pl.String))))
    return encoded(frame.write_csv, include_header=False)


def encode_json_lines(frame: pl.DataFrame) -> bytes:
    return escape_json_controls(encoded(frame.write_ndjson))


def spmf_lines(batch: Patterns) -> bytes:
    names, depth = batch.data.item_names, len(batch.data.levels)
    # With levels, only the whole pattern shows how far apart a rule's halves are.
    is_split = batch.miner.finds_rules and not depth
    parts = rule_halves(batch.patterns) if is_split else [batch.patterns]
    texts = [
        spell(_in_numeric_order(part, names), names, depth, _NOTATION, _quoted) for part in parts
    ]
    fields = [texts[0] + " ==> " + texts[1] if is_split else texts[0]]
    for column in batch.measures.drop("share"):
        tag = f"#{_TAGS.get(column.name, column.name.upper())}:"
        values = segment_texts(column) if column.name == "segment" else column
        fields.append(pl.repeat(tag, len(batch), eager=True).alias(tag))
        fields.append(_quoted(values) if values.dtype == pl.String else values)
    style = {"separator": " ", "quote_style": "never", "null_value": "NaN"}
    return encoded(pl.DataFrame(fields).write_csv, include_header=False, **style)


def _in_numeric_order(patterns: PatternList, names: pl.Series) -> PatternList:
    """The patterns with each itemset's numbers ascending, as SPMF has them, before any words."""
    patterns = patterns.packed()
    if (opens := token_scope(patterns.tokens) > 0).all():
        return patterns
    numbers = names.gather(patterns.items).cast(pl.Int64, strict=False).fill_null(2**63 - 1)
    return patterns.with_items(patterns.items[np.lexsort((numbers.to_numpy(), opens.cumsum()))])


def _quoted(names: pl.Series) -> pl.Series:
    return quoted(names, _NEEDS_QUOTES)
