"""Finding the header in a grid of text cells, below any title, and naming the columns by it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.io.table import PADDING, RawTable, folded, unique_names

SEARCHED_ROWS = 50
_AMOUNT = re.compile(r"\W*\d[\d\W]*")


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> tuple[int, int]:
    """The header's position, and how many of the wanted names it holds."""
    keys = set(map(folded, wanted))
    matches = [len(keys.intersection(map(folded, row))) for row in rows]
    if max(matches, default=0) >= 2:
        return matches.index(max(matches)), max(matches)
    filled = [[bool(cell.strip(PADDING)) for cell in row] for row in rows]
    if not any(map(any, filled)):
        return 0, 0
    # A title is narrower than the table. The first name may be blank, above an index.
    widths = [sum(row) for row in reversed(filled) if any(row)]
    usual = max(widths, key=widths.count)
    position = next(
        position
        for position, row in enumerate(filled)
        if any(row) and sum(row) + (not row[0]) >= usual
    )
    return position, matches[position]


def table_below(source: str, header: Sequence[str], body: pl.DataFrame, first_row: int) -> RawTable:
    """The table with these names, less blank rows, ruled lines and repeated headers."""
    headers = tuple(cell.strip(PADDING) for cell in header)
    body.columns = unique_names(headers)
    numbers = np.arange(first_row, first_row + len(body))
    # Looking at one column first spares most rows the full test.
    suspect_texts = "|".join([*map(pl.escape_regex, headers), "[-=]*"])
    first = body.to_series().str.contains(f'(?i)^[{PADDING}"]*(?:{suspect_texts})[{PADDING}"]*$')
    suspects = first.fill_null(True).arg_true()
    if suspects.is_empty():
        return RawTable(source, body.lazy(), headers, numbers, header_row=first_row - 1)
    lines = body[suspects].select(pl.concat_str(pl.all(), ignore_nulls=True)).to_series()
    kept = np.ones(len(body), np.bool_)
    kept[suspects.filter(lines.str.strip_chars_start(PADDING) == "").to_numpy()] = False
    signs = f"(?i)---|===|{pl.escape_regex(max(headers, key=len))}"
    suspects = suspects.filter(lines.str.contains(signs))
    junk: Counter[str] = Counter()
    for index, row in zip(suspects, body[suspects].iter_rows(), strict=True):
        cells = tuple((cell or "").strip(PADDING) for cell in row)
        if kept[index] and (
            cause := _junk_cause(cells, headers, f"{source}, row {numbers[index]}")
        ):
            kept[index] = False
            junk[cause] += 1
    if not kept.all():
        body, numbers = body.filter(kept), numbers[kept]
    return RawTable(source, body.lazy(), headers, numbers, junk=junk, header_row=first_row - 1)


def _junk_cause(cells: tuple[str, ...], headers: tuple[str, ...], place: str) -> str | None:
    """Why a row that is not blank is no event."""
    # Where files were joined, a byte-order mark keeps the first name's quotes from being read.
    words, names = ([folded(cell.strip('"')) for cell in row] for row in (cells, headers))
    # A number among the names suggests a file with no header, in which a similar row is data.
    is_alike = sorted(words) == sorted(names) and not any(map(_AMOUNT.fullmatch, names))
    if cells == headers or (is_alike and words == names):
        return "repeated header"
    if is_alike:
        raise SeqmineError(
            f"{place}: the header comes again with its columns in another order. "
            "Give all parts of the file the same order."
        )
    is_ruled = not "".join(words).strip("-=") and max(map(len, words)) > 2
    return "ruled line" if is_ruled else None
