"""A result or a frame as a table, for a terminal or a notebook."""

import html
import io
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl
from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.measure import Measurement
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from seqmine.core.messages import counted
from seqmine.results.description import Column, ColumnOf
from seqmine.results.formatting import column_texts
from seqmine.results.frames import readable_frame
from seqmine.results.patterns import Patterns
from seqmine.results.safe import visible
from seqmine.results.stats import PARTIAL_NOTICE

DEFAULT_ROWS = 50
# Text wraps badly in a column narrower than this.
_READABLE_WIDTH = 24


class _TextColumn(NamedTuple):
    name: str
    texts: list[str]
    is_text: bool
    about: Column

    @property
    def widest(self) -> str:
        return max(self.texts, key=cell_len, default=self.name)


class TextTable(NamedTuple):
    """Rich lays out the columns. This only drops the spare ones, so that nothing is cut."""

    columns: list[_TextColumn]
    above: list[str]
    below: list[str]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        def size(columns: list[_TextColumn]) -> Measurement:
            widest = _grid(columns, [[one.widest for one in columns]])
            return console.measure(widest, options=options.update_width(sys.maxsize))

        turns = [[one for one in self.columns if not 0 < one.about.spare <= n] for n in range(4)]
        whole = next((one for one in turns if size(one).maximum <= options.max_width), None)
        # The last group goes only if that saves all wrapping, or saves the grid.
        wrapped = (one for one in turns[2:] if size(one).minimum <= options.max_width)
        columns = whole or next(wrapped, None)
        yield from (Text(line, style="bold") for line in self.above)
        yield from _records(turns[2]) if columns is None else [_grid(columns, _rows(columns))]
        yield from (Text(line, style="italic") for line in self.lines_below(columns or turns[2]))

    def lines_below(self, kept: list[_TextColumn]) -> Iterator[str]:
        filled = (one for one in self.columns if one.texts)
        own = [one.about.caption if one in kept else one.about.stand_in for one in filled]
        yield from map(visible, [*dict.fromkeys(filter(None, own)), *self.below])


def result_table(
    found: Patterns, limit: int | None = DEFAULT_ROWS, notes: Sequence[str] = ()
) -> TextTable:
    """The first `limit` rows, or all of them for None, ready for Rich to print."""
    miner, rows, which = found.miner, found[:limit], "the first"
    if miner.shortlist and len(rows) < len(found):
        rows = found[miner.shortlist.positions(found, len(rows))]
        which = f"{miner.shortlist.text}:"
    frame, above = readable_frame(rows), [] if found.stats.complete else [PARTIAL_NOTICE]
    if title := miner.table_title(found):
        above.append(title)
        frame = frame.drop(name for name in frame.columns if miner.column(name).leading)
    below = [*_count_line(len(rows), len(found), miner.noun, which), *notes]
    return TextTable(_columns(frame, miner.column), above, below)


def frame_table(frame: pl.DataFrame, column_of: ColumnOf, limit: int | None = None) -> TextTable:
    rows = frame[:limit]
    return TextTable(_columns(rows, column_of), [], _count_line(len(rows), len(frame), "row"))


def _count_line(listed: int, total: int, noun: str, which: str = "the first") -> list[str]:
    if listed < total:
        return [f"Showing {which} {listed:,} of {counted(total, noun)}."]
    return [] if total else [f"No {noun}s."]


def _columns(frame: pl.DataFrame, column_of: ColumnOf) -> list[_TextColumn]:
    return [
        _TextColumn(visible(name), texts, not frame[name].dtype.is_numeric(), column_of(name))
        for name, texts in column_texts(frame, column_of).items()
    ]


def notebook_html(parts: Iterable[str]) -> str:
    # The classes keep a notebook from typesetting the text between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def element(tag: str, text: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{html.escape(visible(text))}</{tag}>"


def table_html(table: TextTable) -> str:
    styles = [f' style="text-align:{"left" if one.is_text else "right"}"' for one in table.columns]

    def row(tag: str, texts: Iterable[str]) -> str:
        cells = (element(tag, *cell) for cell in zip(texts, styles, strict=True))
        return f"<tr>{''.join(cells)}</tr>"

    head = row("th", (column.name for column in table.columns))
    body = "".join(row("td", texts) for texts in _rows(table.columns))
    above = "".join(f"<p>{element('strong', line)}</p>" for line in table.above)
    below = "".join(element("p", line) for line in table.lines_below(table.columns))
    return f"{above}<table><thead>{head}</thead><tbody>{body}</tbody></table>{below}"


def plain_text(renderable: RenderableType) -> str:
    text = io.StringIO()
    width = shutil.get_terminal_size().columns
    console = Console(file=text, width=width, color_system=None, force_jupyter=False)
    console.print(renderable, crop=False)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


class _Names(NamedTuple):
    """A cell that wraps between a pattern's names, and not at the spaces inside one."""

    text: str

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(min(cell_len(self.text), _READABLE_WIDTH), cell_len(self.text))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        line, *names = re.split(r"(?<=,) | (?=[-=]> )", self.text)
        for name in names:
            if cell_len(f"{line} {name}") > options.max_width:
                yield Text(line)
                line = " "
            line += f" {name}"
        yield Text(line)


def _rows(columns: list[_TextColumn]) -> Iterable[Sequence[str]]:
    return zip(*(column.texts for column in columns), strict=True)


def _grid(columns: list[_TextColumn], rows: Iterable[Sequence[str]]) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
    for one in columns:
        # A long heading takes two lines, to keep its column narrow.
        heading = (
            [one.name] if cell_len(one.name) <= cell_len(one.widest) else one.name.rsplit("_", 1)
        )
        grid.add_column(
            Text("\n".join(heading)),
            justify="left" if one.is_text else "right",
            no_wrap=not one.is_text,
            overflow="fold",
        )
    for texts in rows:
        grid.add_row(*map(_Names, texts))
    return grid


def _records(columns: list[_TextColumn]) -> Iterator[RenderableType]:
    """For a screen too narrow for a grid: each row's pattern, and its other values beneath."""
    main = max(columns, key=lambda one: (one.is_text, cell_len(one.widest)))
    for row, text in enumerate(main.texts):
        values = (f"{one.name}={one.texts[row]}" for one in columns if one is not main)
        yield Text(text, style="bold")
        yield Padding(Text("  ".join(values)), (0, 0, 0, 2), expand=False)
