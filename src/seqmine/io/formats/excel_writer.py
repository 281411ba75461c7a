"""Frames as Excel sheets, in which text is never a formula or a link."""

import datetime
import io
import math
import tempfile
import traceback
from collections.abc import Iterable
from typing import Any, BinaryIO, NamedTuple

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from seqmine.core.errors import SeqmineError

MAX_ROWS = 1_048_575  # under the header
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767
# Excel keeps 15 digits of a number, and has no dates before 1900.
_MAX_INTEGER = 10**15
_FIRST_YEAR = 1900
_OPTIONS = {
    "constant_memory": True,
    "default_date_format": "yyyy-mm-dd hh:mm:ss",
    "remove_timezone": True,
}


class Sheet(NamedTuple):
    title: str
    rows: int
    frames: Iterable[pl.DataFrame]  # written one after the other


def write_excel(sheets: list[Sheet], file: BinaryIO) -> None:
    for sheet in sheets:
        _check_limit(sheet.rows, MAX_ROWS, "rows under its header")
    # In memory, a full disk cannot leave XlsxWriter with a half-closed archive.
    content = io.BytesIO()
    try:
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
            xlsxwriter.Workbook(content, _OPTIONS | {"tmpdir": folder}) as book,
        ):
            for sheet in sheets:
                _write_sheet(book, sheet)
    except FileCreateError as error:
        # It wraps the OSError of a temporary file, whose frames hold the archive open.
        traceback.clear_frames(error.args[0].__traceback__)
        raise error.args[0] from None
    file.write(content.getbuffer())


def _write_sheet(book: Any, sheet: Sheet) -> None:
    cells, number = book.add_worksheet(sheet.title), 0
    for frame in sheet.frames:
        if number == 0:
            _write_header(cells, frame, sheet.rows, book.add_format({"bold": True}))
        for row in frame.iter_rows():
            number += 1
            for column, value in enumerate(row):
                _write_cell(cells, number, column, value)


def _write_header(sheet: Any, frame: pl.DataFrame, rows: int, style: Any) -> None:
    _check_limit(frame.width, MAX_COLUMNS, "columns")
    for index, column in enumerate(frame.head(100)):
        widest = max(len(str(value)) for value in [column.name, *column])
        sheet.set_column(index, index, min(widest + 3, 80))
        _write_text(sheet, 0, index, column.name, style)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, rows, frame.width - 1)


def _write_cell(sheet: Any, row: int, column: int, value: Any) -> None:
    match value:
        case None:
            pass
        case bool():
            sheet.write_boolean(row, column, value)
        case int() if abs(value) < _MAX_INTEGER:
            sheet.write_number(row, column, value)
        case float() if math.isfinite(value):
            sheet.write_number(row, column, value)
        case datetime.date() if value.year >= _FIRST_YEAR:
            sheet.write_datetime(row, column, value)
        case _:
            _write_text(sheet, row, column, str(value))


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    _check_limit(len(text.encode("utf-16-le")) // 2, MAX_CELL_LENGTH, "characters in a cell")
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own rich-text XML, and copy it unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)


def _check_limit(needed: int, limit: int, what: str) -> None:
    if needed > limit:
        raise SeqmineError(
            f"An Excel sheet holds at most {limit:,} {what}, and this needs {needed:,}. "
            "Write a .csv or .parquet file instead."
        )
