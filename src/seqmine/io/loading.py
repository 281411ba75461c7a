"""From files or a dataframe to a raw table, or to the text of a sequence file.

Every file is read in parts. `file_parts` hands them on one by one, and `load` joins them.
"""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.options.reading import ReadOptions
from seqmine.io.files import InputFile, Reading, opened
from seqmine.io.formats import parts_of
from seqmine.io.joining import Loaded, check_shared, join_parts, matched
from seqmine.io.paths import FilePath, expand_home, name_of, paths_of
from seqmine.io.table import RawTable, SequenceFile, unreadable

PART_BYTES = 1 << 20
PART_ROWS = 50_000  # for each PART_BYTES, where a format has no lines


def load(source: Any, options: ReadOptions, side_names: Sequence[str] = ()) -> Loaded | None:
    """The table or sequence file that `source` is, or None if it is neither."""
    if isinstance(source, io.IOBase):
        raise SeqmineError('Cannot read an open file. Give its path, or "-" for standard input.')
    reading = Reading(options, tuple(side_names))
    if not (paths := paths_of(source)):
        from seqmine.io.formats.typed import load_frame

        return load_frame(source, reading)
    if not (parts := list(_parts(paths, reading))):
        raise SeqmineError(f"There are no events in {name_of(paths[0])}.")
    return join_parts(parts)


def load_table(source: Any, wanted: Sequence[str], encoding: str | None = None) -> RawTable | None:
    """A side table from files or a dataframe, or None if `source` is neither."""
    if isinstance(table := load(source, {"encoding": encoding}, wanted), SequenceFile):
        raise SeqmineError(f"{table.source} is a sequence file, but a table is needed.")
    return table


def file_parts(
    source: FilePath | Sequence[FilePath],
    options: ReadOptions,
    part_bytes: int | None = None,
    on_open: Callable[[InputFile, bool, bool], None] | None = None,
) -> Iterator[Loaded]:
    """Each part as soon as its last line has arrived. Rows and lines keep their numbers.

    `on_open` is called with each file, and whether it is the first and the last.
    """
    size = part_bytes or PART_BYTES
    reading = Reading(options, (), size, on_open=on_open)
    for part in _parts(paths_of(source), reading):
        if isinstance(part, RawTable):
            yield from slices(part, PART_ROWS * max(1, size // PART_BYTES))
        else:
            yield part


def slices(table: RawTable, size: int) -> Iterator[RawTable]:
    if table.separator or (table.row_numbers is not None and len(table.row_numbers) <= size):
        yield table
        return
    start = 0
    try:
        for frame in table.frame.collect_batches(chunk_size=size):
            part = table.with_rows(frame, np.arange(start, start + len(frame)))
            yield replace(part, junk={}) if start else part
            start += len(frame)
    except pl.exceptions.PolarsError as error:
        raise unreadable(table.source, "a table", error) from error


def estimated_rows(paths: Any, options: ReadOptions) -> int:
    """About how many rows or lines these files on disk have, from their starts."""
    total = 0.0
    for path in paths_of(paths):
        with opened(path, Reading(options, part_bytes=PART_BYTES)) as file:
            is_parquet = file.stream.peek(4).startswith(b"PAR1")
            total += next(parts_of(file)).row_count() if is_parquet else file.estimated_lines()
    return round(total)


def _parts(paths: list[FilePath], reading: Reading) -> Iterator[Loaded]:
    """The parts of all the files, with their columns named as in the first."""
    files = [expand_home(path).resolve() for path in paths]
    if len(set(files)) < len(files):
        again = next(path for path, file in zip(paths, files, strict=True) if files.count(file) > 1)
        raise SeqmineError(f"{name_of(again)} is given twice, which would double its events.")
    first, first_names = None, dict[str, None]()
    for number, path in enumerate(paths, 1):
        with opened(path, reading) as file:
            if reading.on_open:
                reading.on_open(file, number == 1, number == len(paths))
            model, names = first, dict[str, None]()
            for part in parts_of(file):
                first = first or part
                names |= dict.fromkeys(part.names if isinstance(part, RawTable) else ())
                yield matched(model, part) if model else part
        # A field of JSON may first show on the last line.
        first_names = first_names or names
        if model and names:
            check_shared([(file.name, names), (model.source, first_names)], reading.wanted)
