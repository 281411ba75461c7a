"""What `info` and `explain` return: sentences and tables, to print and to export."""

import html
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import polars as pl
from rich.console import Group, RenderableType
from rich.text import Text

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import as_typed
from seqmine.core.store import Sequences
from seqmine.io.atomic import atomic_output
from seqmine.io.escaping import escape_json_controls
from seqmine.results.description import Column
from seqmine.results.report.words import Words, without_folders
from seqmine.results.safe import visible
from seqmine.results.table import element, frame_table, notebook_html, plain_text, table_html
from seqmine.results.writers import FRAME_FORMATS, check_result_path, write_frames

FORMATS = ("json", *FRAME_FORMATS)


@dataclass(frozen=True)
class Section:
    title: str
    lines: Sequence[str] = ()
    frame: pl.DataFrame | None = None
    rows: int = 10
    code: Sequence[str] = ()  # already safe to show
    report_only: bool = False  # too long for a terminal


class Findings(ABC):
    data: Sequences
    timed_tables: ClassVar[tuple[str, ...]]  # those that hold lengths of time

    @abstractmethod
    def column(self, name: str) -> Column:
        """What a column of the tables or the sections' frames holds."""

    @property
    @abstractmethod
    def tables(self) -> dict[str, pl.DataFrame]:
        """Every table by name. A format that holds one gets the first, unless told otherwise."""

    @abstractmethod
    def sections(self) -> Iterator[Section]:
        """What to show, in order."""

    def table(self, name: str | None = None) -> pl.DataFrame:
        tables = self.tables
        if name is not None and name not in tables:
            raise SeqmineError(f"There is no table {name!r}. Choose from {', '.join(tables)}.")
        return tables[name or next(iter(tables))]

    def units_of(self, table: str) -> list[str]:
        """A line to go with a table that is shown as it is exported, if it needs one."""
        is_in_days = table in self.timed_tables and self.data.clock.kind == "date"
        return ["Lengths of time are in days."] * is_in_days

    def to_dict(self) -> dict[str, Any]:
        """The one-row table `summary` as keys, and each other table as a list of rows."""
        tables = self.tables
        summary = tables.pop("summary").row(0, named=True)
        return summary | {name: frame.to_dicts() for name, frame in tables.items()}

    def to_json(self, table: str | None = None) -> str:
        """`to_dict`, or the rows of one table, as JSON with dates in ISO 8601."""
        content = self.to_dict() if table is None else self.table(table).to_dicts()
        text = json.dumps(content, ensure_ascii=False, default=lambda date: date.isoformat())
        return escape_json_controls(text.encode()).decode()

    def write(self, path: str | os.PathLike[str], table: str | None = None) -> None:
        """Save every table as .json, .xlsx or .html, or one as .csv, .jsonl or .parquet."""
        format = check_result_path(path, self.data.summary.files, FORMATS)
        if format in ("json", "html"):
            text = self.to_json(table) + "\n" if format == "json" else self._page(table)
            with atomic_output(path) as temporary:
                temporary.write_bytes(text.encode())
        else:
            write_frames(
                self.tables if table is None else {table: self.table(table)}, path, self.column
            )

    def renderable(self, rows: int | None = None) -> Group:
        """For Rich to print, with at most `rows` rows in each table."""
        parts: list[RenderableType] = []
        for section in self._brief_sections():
            parts.append(Text("\n" * bool(parts) + visible(section.title), style="bold"))
            parts += [Text(visible(as_typed(line))) for line in section.lines]
            if section.frame is not None:
                parts.append(frame_table(section.frame, self.column, rows or section.rows))
            # A line break inside a command would spoil it for pasting.
            parts += [Text(line, no_wrap=True, overflow="ignore") for line in section.code]
        return Group(*parts)

    def _page(self, table: str | None) -> str:
        from seqmine.results.report.page import Part, listing_of, page

        words, (first, *sections) = Words(self.data), self.sections()
        if table is not None:
            frame = self.table(table).select(pl.exclude("source", "command"))
            sections = [Section(table.capitalize(), self.units_of(table), frame)]

        def column_of(name: str) -> Column:
            column, attributes = self.column(name), self.data.attributes_and_label
            is_own = not column.meaning and any(one.name == name for one in attributes)
            meaning = "From the data's own column." if is_own else words.own(column.meaning)
            return replace(column, meaning=meaning)

        def part_of(section: Section) -> Part:
            frames = [] if section.frame is None else [section.frame]
            return Part(
                words.own(section.title),
                lines=[
                    words.own(without_folders(as_typed(one), self.data)) for one in section.lines
                ],
                listings=[listing_of(frame, column_of) for frame in frames if len(frame)],
                code=[without_folders(line, self.data) for line in section.code],
            )

        opening = part_of(first)
        parts = [
            replace(opening, title="", findings=opening.lines, lines=()),
            *map(part_of, sections),
        ]
        filled = [one for one in parts if one.findings or one.lines or one.listings or one.code]
        return page(first.title, filled, f"From {self.data.summary.source_name}.")

    def _brief_sections(self) -> list[Section]:
        return [section for section in self.sections() if not section.report_only]

    def __repr__(self) -> str:
        return plain_text(self.renderable())

    def _repr_html_(self) -> str:
        parts = []
        for section in self._brief_sections():
            parts.append(element("h4", section.title))
            parts += [element("p", line) for line in section.lines]
            if section.frame is not None:
                parts.append(table_html(frame_table(section.frame, self.column, section.rows)))
            if code := "\n".join(section.code):
                parts.append(f"<pre>{html.escape(code)}</pre>")
        return notebook_html(parts)
