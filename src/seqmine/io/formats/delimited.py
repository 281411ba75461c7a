"""CSV and its relatives. Polars reads every cell as text, a block of rows at a time."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import Message, option, settings
from seqmine.io.escaping import unescape_table
from seqmine.io.files import InputFile, line_end
from seqmine.io.formats.header import SEARCHED_ROWS, find_header, table_below
from seqmine.io.table import RawTable

SEPARATORS = "\t;,|"
# Columns that are read beyond the header's, to see that nothing is in them.
_SPARE_COLUMNS = 3
# Past this, a quote that is still open is a mistake rather than a long value.
_LONGEST_QUOTE = 1 << 24


class Layout(NamedTuple):
    separator: str
    rows: list[list[str]]  # the first ones
    position: int  # the header's
    matches: int  # how many of the wanted names the header holds
    body_start: int  # in characters

    @property
    def header(self) -> list[str]:
        return self.rows[self.position]


def parts(file: InputFile) -> Iterator[RawTable]:
    if len(given := (file.options.get("separator") or "").encode()) > 1:
        raise SeqmineError(
            "For a table, " + option("separator") + " must be one character such as ';', or tab. ",
            other_readings(given.decode()),
        )
    sample = file.sample(
        lambda lines: lines.count("\n") > SEARCHED_ROWS or find_layout(lines, file).matches > 1
    )
    layout = find_layout(sample, file)
    _check_has_header(layout, file)
    file.header = file.ahead[: layout.body_start]
    file.ahead, row = file.ahead[layout.body_start :], layout.position + 2
    blocks = file.blocks(lambda text: _row_end(text, layout.separator))
    for text in chain([next(blocks, "")], blocks):  # a header alone is a table too
        cells = _cells(text.encode(), file.name, layout, row)
        table = unescape_table(table_below(file.name, layout.header, cells, row))
        yield replace(table, separator=layout.separator)
        row += len(cells)


def find_layout(sample: str, file: InputFile) -> Layout:
    """The separator and header that show the most wanted names, or else the most regular table."""
    stated = re.match(r'"?sep=([\t -~])"?\n', sample)
    is_tsv = file.options.get("input_format") == "tsv"
    given = file.options.get("separator") or ("\t" if is_tsv else stated and stated[1])
    layouts = (_layout(separator, sample, file) for separator in given or SEPARATORS)
    return max(layouts, key=_merit)


def _layout(separator: str, sample: str, file: InputFile) -> Layout:
    lines, rows, ends = io.StringIO(sample), [], []
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # the header lies above the damage
        for row in islice(reader, SEARCHED_ROWS):
            rows.append(row or [""])
            ends.append(lines.tell())
    if not rows:
        return Layout(separator, [[""]], 0, 0, 0)
    position, matches = find_header(rows, file.wanted)
    return Layout(separator, rows, position, matches, ends[position])


def _merit(layout: Layout) -> tuple[int, ...]:
    width = len(layout.header)
    widths = [len(row) for row in layout.rows[layout.position :] if row != [""]]
    if width == 1:
        return (0,)
    is_regular, is_even = width == max(widths, key=widths.count), set(widths) == {width}
    return layout.matches, is_regular, is_even, -layout.position, width


def names_columns(file: InputFile) -> bool:
    return any(file.options.get(role) for role in ("sequence", "item", "path"))


def _check_has_header(layout: Layout, file: InputFile) -> None:
    header, names = layout.header, set(layout.header) - {""}
    if layout.matches or file.reading.is_side_file or names_columns(file) or len(header) == 1:
        return
    values = {cell for row in layout.rows if row != header for cell in row}
    body = layout.rows[layout.position :]
    is_ragged = 5 * sum(any(row[len(header) :]) for row in body) > len(body) or (
        len(set(map(len, body))) > 2 and not re.search(r"\d", "".join(values))
    )
    if is_ragged or 2 * len(names & values) >= len(names):
        raise SeqmineError(
            f"{file.name} has no column named 'sequence', and seems to have no header. ",
            other_readings(layout.separator),
            " A table needs a first line that names its columns.",
        )


def other_readings(separator: str) -> Message:
    """The options that read lines of items with this between them."""
    spelled = {"separator": separator.replace("\t", "tab")}
    return Message(
        "Add " + settings(input_format="tokens", **spelled) + " if each line is a sequence, or ",
        settings(input_format="baskets", **({} if separator in SEPARATORS else spelled)),
        " if each is one basket.",
    )


def _row_end(text: str, separator: str) -> int:
    """Where the last whole row ends: at a line end that is not inside quotes."""
    end = line_end(text)
    still_open = re.compile(rf'"(?<![^{re.escape(separator)}\n]")(?:[^"]++|"")*+\Z')
    while len(text) < _LONGEST_QUOTE and text.count('"', 0, end) % 2:
        if not (value := still_open.search(text, 0, end)):
            break
        end = text.rfind("\n", 0, value.start()) + 1
    return end


def _cells(content: bytes, source: str, layout: Layout, first_row: int) -> pl.DataFrame:
    separator, width = layout.separator, len(layout.header)
    names = [str(index) for index in range(width + _SPARE_COLUMNS)]
    # With a header of its own, no first row can pass for the signature of a packed file.
    text = f"{separator.join(names)}\n".encode() + content
    if b'"' in content and not _quotes_enclose(text, separator, width):
        text = _requoted(text.decode(), separator, source, first_row - 1).encode()
    schema = dict.fromkeys(names, pl.String)
    cells = pl.read_csv(text, separator=separator, schema=schema, truncate_ragged_lines=True)
    for count, spare in reversed(list(enumerate(cells[:, width:], width + 1))):
        if spare.count() and (is_filled := spare.str.strip_chars() != "").any():
            raise SeqmineError(
                f"{source}, row {first_row + is_filled.arg_true()[0]}: there are {count} fields or "
                f"more, but the header has {width}. Put quotes around a value that holds "
                f"{separator!r}, or name the right " + option("separator") + "."
            )
    return cells[:, :width]


def _quotes_enclose(text: bytes, separator: str, width: int) -> bool:
    """Whether all quotes enclose whole values. Polars would join rows at any other."""
    codes = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    if separator == "\t":
        # Many TSV files have no quoting. If each line is a whole row, no quote may hide a tab.
        tabs = np.flatnonzero(codes == ord("\t"))
        are_rows = len(tabs) - _SPARE_COLUMNS == text.count(b"\n") * (width - 1)
        if are_rows and (quotes.searchsorted(tabs) % 2).any():
            return False
    edges = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
    return len(quotes) % 2 == 0 and bool(np.isin(edges, list(f'{separator}\n"'.encode())).all())


def _requoted(text: str, separator: str, source: str, first_row: int) -> str:
    """The text with no spaces outside a value's quotes, and with any other quote made text."""
    ends, padding = re.escape(separator) + "\n", " *+" * (separator != " ")
    barred = '"\t\n' if separator == "\t" else '"'
    quoted = f'{padding}("(?:[^{barred}]++|"")*+"){padding}(?=[{ends}])'

    def whole(field: re.Match[str]) -> str:
        is_open = not field[1] and field[0].lstrip()[0] == '"' and field[0].count('"') % 2
        if is_open and separator != "\t":
            row = first_row + text.count("\n", 0, field.start())
            raise SeqmineError(
                f"{source}, row {row}: a quoted value does not end at the end of its field. "
                'Close the quote, and write a quote inside it as "".'
            )
        return field[1] or '"' + field[0].replace('"', '""') + '"'

    return re.sub(f'(?<=[{ends}])(?:{quoted}|[^{ends}"]*+"[^{ends}]*)', whole, text)
