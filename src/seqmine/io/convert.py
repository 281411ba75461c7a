"""`convert`: write what `read` gives as a tidy event table or an SPMF file."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import BinaryIO, Unpack, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.divided import part_by_part, summed
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option, settings
from seqmine.core.options.declare import with_options
from seqmine.core.options.reading import ConvertOptions
from seqmine.core.store import Sequences
from seqmine.io.atomic import atomic_output, check_output_path
from seqmine.io.entities import add_session_entities
from seqmine.io.formats.spmf_writer import write_spmf
from seqmine.io.formats.table_writer import TABLE_SUFFIXES, write_table
from seqmine.io.paths import FilePath, suffix_of
from seqmine.io.read import Source, load_or_start, read_loaded, refuse_reading_options, table_of

_SPMF_SUFFIXES = (".spmf", ".txt", ".dat")
_NEVER_GZIPPED = (".parquet", ".xlsx")
_LISTED_COLUMNS = 10
_LARGEST_IN_SPMF = 2**31 - 1


@with_options(ConvertOptions)
def convert(
    source: Sequences | Source, output: FilePath, **options: Unpack[ConvertOptions]
) -> Sequences:
    """Read `source` as `read` does, and write its sequences to `output`.

    The suffix picks the format: .csv, .tsv, .jsonl, .parquet, .xlsx, or .spmf, .txt or .dat for
    SPMF. Add .gz to compress a text format.

    Returns:
        The `Sequences` that were written. Their `describe()` says what was left out, and which
        options read the file back.

    >>> import seqmine, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     written = seqmine.convert([[1, [2, 3]]], path := Path(folder, "log.spmf"))
    ...     path.read_text()
    '1 -1 2 3 -1 -2\\n'
    """
    suffix, is_gzipped = suffix_of(output), Path(output).suffix.lower() == ".gz"
    known = (*TABLE_SUFFIXES, *_SPMF_SUFFIXES)
    if suffix not in known or (is_gzipped and suffix in _NEVER_GZIPPED):
        advice = f"the name must end in {', '.join(known)}. A text format may add .gz."
        raise SeqmineError(f"Cannot write {output}: {advice}")
    inputs = source.summary.files if isinstance(source, Sequences) else ()
    check_output_path(output, [source, options.get("profits"), *inputs])
    data, notes = _read(source, options)
    data, is_spmf = data.without_groups(), suffix in _SPMF_SUFFIXES
    if data.hierarchy and (is_spmf or options.get("plain") or options.get("plain_utility")):
        notes.append("The groups of the hierarchy are not written.")
    if options.get("plain_utility"):
        data, note = _with_whole_utilities(data)
        notes.append(note)
    elif data.utilities is not None and (
        options.get("plain") or (is_spmf and not _suits_utility_miners(data))
    ):
        notes.append(
            "For SPMF's utility miners, convert with " + option("plain_utility", True) + "."
        )
    if not (options.get("plain") or options.get("plain_utility")):
        data = add_session_entities(data)
    data = _plain(data) if options.get("plain") and not options.get("plain_utility") else data
    with _opened_output(output, is_gzipped) as file:
        needed = write_spmf(data, file) if is_spmf else write_table(data, file, suffix)
    if needed:
        notes.append(f"To read {output} back, add: " + settings(**needed))
    return replace(data, summary=replace(data.summary, notes=(*data.summary.notes, *notes)))


def _read(source: Sequences | Source, options: ConvertOptions) -> tuple[Sequences, list[str]]:
    """The sequences, and a note on any columns that they do not cover."""
    if isinstance(source, Sequences):
        refuse_reading_options(options)
        return source, []
    loaded = load_or_start(source, options)
    data = read_loaded(source, loaded, options)
    used = {name for names in data.summary.columns.values() for name in names}
    table = table_of(loaded)
    unused = [name for name in table.names if name not in used] if table else []
    if not unused:
        return data, []
    listed = ", ".join(unused[:_LISTED_COLUMNS]) + ", ..." * (len(unused) > _LISTED_COLUMNS)
    return data, [f"Columns with no role are not written: {listed}."]


def _plain(data: Sequences, divisor: int | None = None) -> Sequences:
    """The items and their order, and with a `divisor`, the utilities in that many stored units."""
    return replace(_plain_events(data, divisor), attributes=(), label=None, entity=None)


@part_by_part
def _plain_events(data: Sequences, divisor: int | None) -> Sequences:
    utilities = None if divisor is None else (data.event_utilities() + divisor // 2) // divisor
    events = data.offsets, data.items, data.scopes.clip(max=1), data.item_names
    return Sequences(*events, utilities=utilities, summary=data.summary)


@summed
def _size_and_losses(data: Sequences) -> NDArray[np.int64]:
    return np.array([np.abs(data.event_utilities()).sum(), (data.event_utilities() < 0).sum()])


def _suits_utility_miners(data: Sequences) -> bool:
    return data.times is None and data.utility_scale == 1 and not data.per_sequence_columns


def _with_whole_utilities(data: Sequences) -> tuple[Sequences, str]:
    """The plain sequences that have events, with utilities whose total SPMF can hold."""
    data = data.take(np.flatnonzero(data.lengths))
    divisor = 1
    while (sums := _size_and_losses(whole := _plain(data, divisor)))[0] > _LARGEST_IN_SPMF:
        divisor *= 10
    factor = Decimal(data.utility_scale) / divisor
    note = "The utilities are whole numbers"
    note += f": each is multiplied by {factor:,f}, so multiply thresholds too" * (factor != 1)
    note += ". They were rounded, to keep their total within 32 bits" * (divisor > 1)
    note += ". Some are negative, which most utility miners do not allow" * bool(sums[1])
    return whole, note + "."


@contextmanager
def _opened_output(output: FilePath, is_gzipped: bool) -> Iterator[BinaryIO]:
    try:
        with atomic_output(output) as temporary, temporary.open("wb") as file:
            if is_gzipped:
                with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                    yield cast(BinaryIO, packed)
            else:
                yield file
    except pl.exceptions.PolarsError as error:
        raise SeqmineError(f"Cannot write {output}: {error}.") from error
