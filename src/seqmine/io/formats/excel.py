"""Workbooks, read by Calamine, with every cell kept as text."""

import datetime
import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import python_calamine as calamine
from python_calamine import CalamineSheet, CellError

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.io.files import InputFile
from seqmine.io.formats.header import SEARCHED_ROWS, find_header, table_below
from seqmine.io.table import RawTable, folded, unreadable

_MEMORY_PER_BYTE = 3  # of the unpacked archive
_FLOAT_INTEGERS = 2.0**63
# Calamine reports neither of these, so their marks are looked for in the archive's bytes.
_MERGED_IN_ODS = rb'number-rows-spanned="(?!1")'
_NO_RESULT = rb'<f\b(?<!"str"><f)[^<]*(?:</f>)?\s*(?:<v ?/>|<v>%s</v>|</c>)'


def parts(file: InputFile) -> Iterator[RawTable]:
    """The chosen sheet, or else the only one that has the wanted columns."""
    content = file.content()
    try:
        may_merge, lacks_results = _inspected(content, file)
        book = calamine.load_workbook(io.BytesIO(content))
        worksheet = calamine.SheetTypeEnum.WorkSheet
        titles = [one.name for one in book.sheets_metadata if one.typ == worksheet]
        named = _named(titles, file)
        sheets = [book.get_sheet_by_name(title, load_merged_cells=may_merge) for title in named]
    except calamine.PasswordError as error:
        raise SeqmineError(f"{file.name} has a password. Save it without one.") from error
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        problem = unreadable(file.name, "an Excel workbook", error)
        raise SeqmineError(f"{problem} If it is a zip archive, unpack it.") from error
    sheet, header = _chosen(sheets, file)
    source = file.name if len(titles) == 1 else f"{file.name} (sheet {sheet.name!r})"
    rows, left = _rows(sheet), sheet.start[1] if sheet.start else 0
    if may_merge:
        _fill_merged(rows, sheet, header, file.options.get("utility") or "utility")
    table = _table(source, rows, header, left, file)
    uncalculated = _uncalculated(content, sheet.name, rows, header) if lacks_results else {}
    refusals = {
        name: f"{source}, row {uncalculated[column] + 1}, column {name!r}: the formula has no "
        "saved result. Open the workbook in a spreadsheet program, and save it again."
        for column, name in enumerate(table.names, left)
        if column in uncalculated
    }
    yield replace(table, refusals=refusals)


def _inspected(content: bytes, file: InputFile) -> tuple[bool, bool]:
    """Whether Calamine may find merged cells, and whether a formula may have no saved result."""
    if not content.startswith(b"PK"):  # an .xls file
        return True, False
    archive = zipfile.ZipFile(io.BytesIO(content))
    file.check_room(_MEMORY_PER_BYTE * sum(part.file_size for part in archive.infolist()))
    if "xl/workbook.xml" in (names := archive.namelist()):
        # Programs that write formulas leave the result out, or write 0 and ask for a calculation.
        mark = _NO_RESULT % (b"0?" if b"fullCalcOnLoad" in archive.read("xl/workbook.xml") else b"")
        contents = (archive.read(name) for name in names if name.endswith(".xml"))
        found = [(b"mergeCell" in xml, re.search(mark, xml) is not None) for xml in contents]
        return any(merges for merges, _ in found), any(lacks for _, lacks in found)
    is_unfilled = (is_ods := "content.xml" in names) and not file.options.get("fill_down")
    if is_unfilled and re.search(_MERGED_IN_ODS, archive.read("content.xml")):
        raise SeqmineError(
            f"{file.name} has cells that are merged across rows. Save it as .xlsx, or name their "
            "columns with " + option("fill_down") + "."
        )
    return not is_ods, False


def _table(source: str, rows: list[list[Any]], header: int, left: int, file: InputFile) -> RawTable:
    names = list(map(_text, rows[header][left:]))
    if file.reading.is_side_file and [type(cell) for cell in rows[header][left + 1 :]] == [float]:
        names, header = ["", ""], header - 1  # items and their values, with no header
    body = rows[header + 1 :]
    columns = [[row[column] for row in body] for column in range(left, len(rows[0]))]
    cells = pl.DataFrame(list(map(_texts, columns)))
    table = table_below(source, names, cells, header + 2)

    def numbers(name: str) -> pl.Series:
        column = columns[table.names.index(name)]
        typed = [cell if type(cell) in (float, int) else None for cell in column]
        return pl.Series(typed, dtype=pl.Float64).gather(np.asarray(table.row_numbers) - header - 2)

    return replace(table, stored_numbers=numbers)


def _named(titles: list[str], file: InputFile) -> list[str]:
    if (given := file.options.get("sheet")) is None:
        return titles
    spellings = {str(number): title for number, title in enumerate(titles, 1)}
    spellings |= {folded(title): title for title in titles}
    if folded(str(given)) not in spellings:
        raise SeqmineError(
            f"{file.name} has no sheet {given!r}. Its sheets are {', '.join(map(repr, titles))}."
        )
    return [spellings[folded(str(given))]]


def _chosen(sheets: list[CalamineSheet], file: InputFile) -> tuple[CalamineSheet, int]:
    """The sheet whose header has the most wanted names, and the header's position."""
    headers = {
        sheet: find_header([list(map(_text, row)) for row in _rows(sheet, top)], file.wanted)
        for sheet in sheets
        if sheet.start and (top := sheet.start[0] + SEARCHED_ROWS)
    }
    if not headers:
        raise SeqmineError(f"{file.name} is empty.")
    most = max(matches for _, matches in headers.values())
    is_side_file = file.reading.is_side_file  # then one name, such as item, picks no sheet
    best = [one for one in headers if headers[one][1] == most or (is_side_file and most < 2)]
    if len(best) > 1:
        raise SeqmineError(
            f"{file.name} has several sheets that could hold the data: ",
            ", ".join(repr(sheet.name) for sheet in best),
            f". Name the columns {' and '.join(file.wanted[:2])} on just one, or save it alone."
            if is_side_file
            else ". Choose one with " + option("sheet") + ".",
        )
    return best[0], headers[best[0]][0]


def _rows(sheet: CalamineSheet, count: int | None = None) -> list[list[Any]]:
    return sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)


def _texts(cells: list[Any]) -> pl.Series:
    """Each distinct number is spelled only once."""
    spelled = {cell: _text(cell) for cell in {cell for cell in cells if type(cell) is float}}
    texts = [spelled[c] if type(c) is float else c if type(c) is str else _text(c) for c in cells]
    return pl.Series(texts, dtype=pl.String)


def _text(cell: Any) -> str:
    match cell:
        case str():
            return cell
        case float() if cell.is_integer() and abs(cell) < _FLOAT_INTEGERS:
            return str(int(cell))
        case float():
            return f"{cell:.15g}"  # as many digits as Excel shows
        case bool():
            return str(cell).lower()
        case CellError():
            return cell.value
        case datetime.date() if not isinstance(cell, datetime.datetime):
            return f"{cell} 00:00:00"
        case datetime.timedelta():
            return str(datetime.datetime(1899, 12, 31) + cell)
    return str(cell)


def _fill_merged(rows: list[list[Any]], sheet: CalamineSheet, header: int, utility: str) -> None:
    """Repeat a merged cell in each of its rows. An amount must count only once."""
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        is_in_body = header < top < len(rows) and column < len(rows[top])
        if is_in_body and folded(_text(rows[header][column])) != folded(utility):
            for row in rows[top + 1 : bottom + 1]:
                row[column] = rows[top][column]


def _uncalculated(content: bytes, title: str, rows: list[list[Any]], header: int) -> dict[int, int]:
    """By column, the first row whose formula has no result. Only openpyxl sees formulas."""
    import openpyxl  # type: ignore[import-untyped]

    results: dict[int, dict[int, Any]] = defaultdict(dict)
    with warnings.catch_warnings(action="ignore"):  # about styles
        sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True)[title]
    sheet.reset_dimensions()
    for row, cells in enumerate(sheet.iter_rows(min_row=header + 2, max_row=len(rows)), header + 1):
        for column, cell in enumerate(cells[: len(rows[row])]):
            is_total = row == len(rows) - 1 and re.match(r"=SU(M|BTOTAL)\(", str(cell.value))
            if cell.data_type == "f" and not is_total:
                results[column][row] = rows[row][column]
    return {
        column: min(blank or found)
        for column, found in results.items()
        if (blank := [row for row in found if found[row] == ""]) or not any(found.values())
    }
