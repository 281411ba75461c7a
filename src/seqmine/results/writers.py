"""Write a result, or any frame, to a file or a stream. Large results go in batches."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from seqmine.core.errors import SeqmineError
from seqmine.core.parallel import in_threads
from seqmine.io.atomic import atomic_output, check_output_path
from seqmine.io.paths import FilePath
from seqmine.results.description import ColumnOf, plain_column
from seqmine.results.encoding import csv_header, csv_rows, encode_json_lines, encoded, spmf_lines
from seqmine.results.frames import list_frame, record_frame, text_frame
from seqmine.results.patterns import Patterns
from seqmine.results.safe import visible_frame
from seqmine.results.stats import PARTIAL_NOTICE

RESULT_FORMATS = ("csv", "jsonl", "parquet", "xlsx", "spmf", "html")
FRAME_FORMATS = ("csv", "jsonl", "parquet", "xlsx", "html")
_PATTERN_COLUMNS = ("pattern", "antecedent", "consequent")
_FEW_ROWS, _FRAME_BATCH_ROWS = 5000, 500_000
_GROUP_ROWS = 1 << 15  # Polars holds a whole group of nested rows while it encodes them
_THREADS = min(pl.thread_pool_size(), 4)


def check_result_path(
    path: FilePath, inputs: Iterable[object] = (), formats: tuple[str, ...] = RESULT_FORMATS
) -> str:
    """As `check_output_path`, and the suffix must be one of `formats`. Returns that format."""
    check_output_path(path, inputs)
    format = Path(path).suffix.lower().removeprefix(".")
    if format == "txt" and "spmf" in formats:
        return "spmf"
    if format not in formats:
        listed = " or ".join(", ".join(f".{known}" for known in formats).rsplit(", ", 1))
        raise SeqmineError(f"Cannot write {path}: the name must end in {listed}.")
    return format


def write_patterns(result: Patterns, path: FilePath) -> None:
    format = check_result_path(path, result.data.summary.files)
    with atomic_output(path) as temporary, temporary.open("wb") as file:
        if format == "parquet":
            file.write(_parquet(result))
        elif format == "xlsx":
            from seqmine.io.formats.excel_writer import Sheet, write_excel

            title = "patterns" if result.stats.complete else "partial result"
            frames = (visible_frame(text_frame(batch)) for batch in result.batches())
            write_excel([Sheet(title, len(result), frames)], file)
        elif format == "html":
            from seqmine.results.report.page import result_page

            file.write(result_page(result).encode())
        else:
            write_stream(result, file, format)


def write_stream(result: Patterns, file: BinaryIO, format: str, header: bool = True) -> None:
    """Write csv, jsonl or spmf to an open binary file. Without `header`, CSV rows are appended."""
    encoders = {"csv": _csv_lines, "jsonl": _json_lines, "spmf": spmf_lines}
    if format == "csv" and header:
        file.write(csv_header(result.columns))
    elif format == "spmf" and not result.stats.complete:
        file.write(f"# {PARTIAL_NOTICE}\n".encode())
    elif format == "jsonl" and not result.stats.complete and not len(result):
        file.write(b'{"partial":true}\n')
    if len(result) < _FEW_ROWS:  # as from each window of a stream
        file.write(encoders[format](result))
    else:
        file.writelines(in_threads(encoders[format], result.batches(), _THREADS))


def write_frames(
    frames: Mapping[str, pl.DataFrame], path: FilePath, column_of: ColumnOf = plain_column
) -> None:
    """Save in one of `FRAME_FORMATS`. A workbook holds every frame, and other formats the first."""
    format = check_result_path(path, formats=FRAME_FORMATS)
    first = next(iter(frames.values()))
    with atomic_output(path) as temporary, temporary.open("wb") as file:
        if format == "parquet":
            file.write(encoded(first.write_parquet))
        elif format == "xlsx":
            from seqmine.io.formats.excel_writer import Sheet, write_excel

            sheets = [
                Sheet(name, len(one), [visible_frame(_flat(one))]) for name, one in frames.items()
            ]
            write_excel(sheets, file)
        elif format == "html":
            from seqmine.results.report.page import frame_page

            file.write(frame_page(_flat(first), Path(path).stem, column_of).encode())
        else:
            write_frame_stream(first, file, format)


def write_frame_stream(frame: pl.DataFrame, file: BinaryIO, format: str) -> None:
    """Write any frame as csv or jsonl to an open binary file."""
    if format == "csv":
        file.write(csv_header(frame.columns))
    for part in frame.iter_slices(_FRAME_BATCH_ROWS):
        file.write(_csv_part(part) if format == "csv" else encode_json_lines(part))


def _csv_part(frame: pl.DataFrame) -> bytes:
    # A fraction of a second is written only where there is one.
    times = (
        pl.col(name).dt.to_string("%F %T%.f" + "%:z" * bool(kind.time_zone))
        for name, kind in frame.schema.items()
        if isinstance(kind, pl.Datetime)
    )
    return csv_rows(_flat(frame).with_columns(times))


def _csv_lines(batch: Patterns) -> bytes:
    # Pattern text is inert as it stands, and stays readable by `parse_pattern`.
    return csv_rows(text_frame(batch), _PATTERN_COLUMNS)


def _json_lines(batch: Patterns) -> bytes:
    return encode_json_lines(record_frame(batch))


def _parquet(result: Patterns) -> bytes:
    def frames(*_hints: Any) -> Iterator[pl.DataFrame]:
        return in_threads(list_frame, result.batches(), _THREADS)

    source = register_io_source(frames, schema=list_frame(result[:0]).schema)
    return encoded(source.sink_parquet, row_group_size=_GROUP_ROWS)


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with lists and structs as JSON, and durations as text, for formats of cells."""
    nested = [_json(column) for column in frame if column.dtype.is_nested()]
    return frame.with_columns(*nested, pl.col(pl.Duration).dt.to_string("polars"))


def _json(column: pl.Series) -> pl.Series:
    objects = column.to_frame("value").to_struct(column.name).struct.json_encode()
    return objects.str.strip_prefix('{"value":').str.strip_suffix("}").replace("null", None)
