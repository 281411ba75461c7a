"""Sources that are too large to load whole, and reading them in batches."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import polars as pl

from seqmine.core.options.reading import ReadOptions
from seqmine.io.joining import join_parts, joined_name
from seqmine.io.loading import PART_BYTES, PART_ROWS, estimated_rows, file_parts, load, slices
from seqmine.io.partitions.layout import PartitionLayout
from seqmine.io.paths import FilePath, expand_home, is_parquet_file, name_of, paths_of
from seqmine.io.prepare import prepared
from seqmine.io.table import RawTable, SequenceFile

_SPMF_EVENT_BYTES = 4
# Loading this much text takes as much memory as an event does.
_TEXT_EVENT_BYTES = 24


@dataclass(frozen=True)
class Batches:
    """A source that can be read again and again, in any process that sees it."""

    source: list[FilePath] | RawTable
    options: ReadOptions
    size: int = PART_ROWS  # about the rows in each

    def parts(self) -> Iterator[Any]:
        if isinstance(self.source, RawTable):
            return slices(self.source, self.size)
        part_bytes = PART_BYTES * max(self.size // PART_ROWS // 4, 1)
        return file_parts(self.source, self.options, part_bytes)

    def tables(self) -> Iterator[tuple[int, Any]]:
        """Each batch, with the position of its first row."""
        waiting, start, rows = [], 0, 0
        for part in self.parts():
            waiting.append(part)
            if (rows := rows + part.row_count()) >= self.size:
                yield start, join_parts(waiting)
                waiting, start, rows = [], start + rows, 0
        if waiting:
            yield start, join_parts(waiting)

    def lazy_table(self) -> Any:
        """The whole source, if it can be entered at any row."""
        if isinstance(self.source, RawTable):
            return self.source
        is_parquet = all(is_parquet_file(expand_home(path)) for path in self.source)
        return load(self.source, self.options) if is_parquet else None

    def row_count(self) -> int:
        whole = self.lazy_table()
        return sum(part.row_count() for part in ([whole] if whole else self.parts()))

    def place_of(self, position: int) -> str:
        """For an error, which is rare enough to read the source again."""
        start, table = deque(takewhile(lambda one: one[0] <= position, self.tables()), 1)[0]
        return str(table.place(position - start))


@dataclass(frozen=True)
class Large:
    """A source that goes into partitions. Its sizes are estimates."""

    batches: Batches
    layout: PartitionLayout
    name: str
    rows: int
    events: int
    head: RawTable | None  # its first batch, unless it is a sequence file


def measured(source: Any, options: ReadOptions) -> Large | None:
    """Files or a frame, if their first rows show that they need partitions."""
    paths = paths_of(source)
    files = [expand_home(path).absolute() for path in paths]
    layout = PartitionLayout.of(options)
    if layout.cluster and isinstance(source, pl.DataFrame):
        return None  # each of its pieces would carry all of it
    options = options | {"client": None}
    if paths:
        rows, name = estimated_rows(source, options) or 0, joined_name([*map(name_of, paths)])
        given: Any = files if layout.cluster else paths
    else:
        given = RawTable.of("the table", source)
        rows, name = given.row_count(), given.source
    first = next(Batches(given, options).parts(), None)
    if first is None or getattr(first, "stored_numbers", None):  # a workbook is read whole
        return None
    each = weight = _events_a_row(first, options)
    if files and isinstance(first, RawTable) and (first.separator or first.is_sparse):
        text = min(PART_BYTES, files[0].stat().st_size)  # in the first part, unused columns too
        weight = max(each, text / _TEXT_EVENT_BYTES / max(first.row_count(), 1))
    if not layout.is_needed(rows * weight):
        return None
    batches = Batches(given, options, math.ceil(layout.batch_events / weight))
    head = None if isinstance(first, SequenceFile) else next(batches.tables())[1]
    return Large(batches, layout, name, rows, math.ceil(rows * each), head)


def _events_a_row(first: RawTable | SequenceFile, options: ReadOptions) -> float:
    if isinstance(first, SequenceFile):
        return max(len(first.content) / _SPMF_EVENT_BYTES / (first.row_count() + 1), 1)
    return max(prepared(first, options)[0].row_count() / max(first.row_count(), 1), 1)
