"""Escaping of user text that a terminal or a spreadsheet would interpret.

All escapes are those of JSON strings, so a JSON parser reverses them.
"""

import json
import re
from dataclasses import replace

import polars as pl

from seqmine.io.table import RawTable, folded, unique_names

# What a terminal obeys, what reorders or breaks a line, and what XML cannot hold.
# Python and Polars read this class alike.
CONTROL = r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]"
FORMULA_PATTERN = r"^\s*[=+\-@]"
NEGATIVE_NUMBER_PATTERN = r"^-\d+(\.\d+)?$"
# Text that begins a formula if a spreadsheet starts a new cell directly before it.
FORMULA_START_PATTERN = r'[\s"]*[=+\-@]'
# The column that flags the rows of a converted table that have escaped cells.
ESCAPE_FLAG_COLUMN = "seqmine_escaped"

# A superset of the characters in CONTROL that JSON encoders write unescaped.
_CANDIDATE_CODE_POINTS = (*range(0x7F, 0xA0), *range(0x2000, 0x2070), 0xFFFE, 0xFFFF)
_JSON_ESCAPES = {
    character: rf"\u{ord(character):04x}"
    for character in re.findall(CONTROL, "".join(map(chr, _CANDIDATE_CODE_POINTS)))
}
# Surrogate escapes are excluded: they are never written, and a lone one is not valid text.
_JSON_STRING_PATTERN = r'^"(?:[^"\\\x00-\x1f]|\\["\\bfnrt]|\\u[0-9a-cef][0-9a-f]{3})*"$'


def escape_json_controls(content: bytes) -> bytes:
    """Escape DEL, C1 controls and bidirectional overrides in UTF-8 JSON. Values are unchanged."""
    if content.isascii() and b"\x7f" not in content:
        return content
    text = pl.Series([content]).cast(pl.String)
    escaped: bytes = text.str.replace_many(_JSON_ESCAPES).cast(pl.Binary).item()
    return escaped


def escape_formula_separators(texts: pl.Series, separators: str = ";") -> pl.Series:
    """Escape each of `separators` that precedes a formula, as in `x;=1+1`.

    CSV quoting is not sufficient. In many locales Excel splits a CSV file at semicolons, and it
    ignores a quote that is not at the start of the resulting field.
    """
    for separator in separators:
        pattern = f"{separator}({FORMULA_START_PATTERN})"
        texts = texts.str.replace_all(pattern, rf"\u{ord(separator):04x}${{1}}")
    return texts


def find_unsafe_cells(texts: pl.Series, delimiter: str) -> pl.Series:
    """Mask of the cells that have a control code or a formula in a file with this `delimiter`."""
    embedded_formula = f"[{_get_other_separators(delimiter)}]{FORMULA_START_PATTERN}"
    is_unsafe = texts.str.contains(f"{CONTROL}|{FORMULA_PATTERN}|{embedded_formula}")
    return (is_unsafe & ~texts.str.contains(NEGATIVE_NUMBER_PATTERN)).fill_null(False)


def is_flag_column(name: str) -> bool:
    """Whether `name` is `ESCAPE_FLAG_COLUMN`, in any letter case or with a space in it."""
    return folded(name).replace(" ", "_") == ESCAPE_FLAG_COLUMN


def escape_table(frame: pl.DataFrame, delimiter: str) -> pl.DataFrame:
    """Encode unsafe cells and column names as JSON strings, and append `ESCAPE_FLAG_COLUMN`."""
    is_escaped_row = pl.repeat(False, len(frame), eager=True)
    for column in frame.select(pl.col(pl.String)):
        escaped_column = _escape_cells(column, delimiter)
        is_escaped_row |= escaped_column.ne_missing(column)
        frame = frame.with_columns(escaped_column)
    names = _escape_cells(pl.Series(frame.columns), delimiter)
    frame = frame.rename(dict(zip(frame.columns, names, strict=True)))
    return frame.with_columns(is_escaped_row.alias(ESCAPE_FLAG_COLUMN))


def unescape_table(table: RawTable) -> RawTable:
    """Invert `escape_table` on a table of text cells. Without the flag column, it is unchanged."""
    flag_indices = [index for index, name in enumerate(table.headers) if is_flag_column(name)]
    if not flag_indices:
        return table
    frame, flag_index = table.collect(), flag_indices[0]
    flags = frame.drop_in_place(frame.columns[flag_index])
    # A spreadsheet saves the flag as TRUE.
    is_escaped_row = flags.str.strip_chars().str.to_lowercase().eq_missing("true")
    frame = pl.DataFrame(
        _unescape_cells(column).zip_with(is_escaped_row, column) for column in frame
    )
    escaped_headers = table.headers[:flag_index] + table.headers[flag_index + 1 :]
    headers = tuple(_unescape_cells(pl.Series(escaped_headers, dtype=pl.String)))
    frame.columns = unique_names(headers)
    return replace(table, frame=frame.lazy(), headers=headers)


def _get_other_separators(delimiter: str) -> str:
    """The characters other than `delimiter` at which a spreadsheet may split a line."""
    return ",;".replace(delimiter, "")


def _escape_cells(texts: pl.Series, delimiter: str) -> pl.Series:
    # A value that already has the form of a JSON string is encoded too, so decoding is unambiguous.
    mask = find_unsafe_cells(texts, delimiter) | texts.str.contains(_JSON_STRING_PATTERN)
    if (values := texts.filter(mask).unique()).is_empty():
        return texts
    encoded = pl.Series([json.dumps(value, ensure_ascii=False) for value in values])
    encoded = encoded.str.replace_many(_JSON_ESCAPES)
    separators = _get_other_separators(delimiter)
    return texts.replace(values, escape_formula_separators(encoded, separators))


def _unescape_cells(texts: pl.Series) -> pl.Series:
    values = texts.filter(texts.str.contains(_JSON_STRING_PATTERN)).unique()
    return texts.replace(values, [json.loads(value) for value in values]) if len(values) else texts
