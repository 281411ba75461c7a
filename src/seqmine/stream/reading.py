"""A file or a pipe, a batch at a time, each as soon as it has arrived.

Each batch has its own codes and scales, so carry names across, never codes.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any, TypeAlias, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.errors import MissingColumn, SeqmineError
from seqmine.core.messages import option
from seqmine.core.options.reading import ReadOptions
from seqmine.core.sorting import changes
from seqmine.core.store import Attribute, Sequences
from seqmine.core.summary import ReadSummary
from seqmine.io.events.build import read_events
from seqmine.io.events.roles import assign_roles
from seqmine.io.events.rows import Rows, unchecked_keys, usable_rows
from seqmine.io.formats.records import equally_deep
from seqmine.io.joining import Loaded, join_parts
from seqmine.io.loading import PART_ROWS, file_parts, load, slices
from seqmine.io.paths import FilePath, expand_home, paths_of
from seqmine.io.prepare import prepared
from seqmine.io.prepare.columns import fill_down
from seqmine.io.prepare.preparation import PreparedTable
from seqmine.io.prepare.side_tables import side_table
from seqmine.io.read import with_options_applied
from seqmine.io.table import RawTable, SequenceFile, Spellings, excerpt
from seqmine.io.values.codes import Coded
from seqmine.io.values.column import Ambiguous
from seqmine.miners.comparison.labels import attribute_of
from seqmine.stream.records import TIME_REMAINDER

Files: TypeAlias = FilePath | Sequence[FilePath]
REMEMBERED_IDS = 1_000_000
# A row of JSON need not have every key, so a column is missing only if this many rows lack it.
_ROWS_TO_FIND_KEYS = 1000


def is_pipe(source: Files) -> bool:
    paths = {name: expand_home(name) for name in paths_of(source)}
    return "-" in paths or any(one.exists() and not one.is_file() for one in paths.values())


class Reader:
    """Unless the source `is_pipe`, it can be read again. Bad input raises when it is reached."""

    def __init__(self, source: Any, options: ReadOptions) -> None:
        """`source` is `Files` or a dataframe."""
        sides = tuple(side_table(one, options) for one in options["join"] or ())
        self._source = source
        self._options: ReadOptions = options | {"join": sides or None}
        self._spellings = Spellings()
        self._by_event = options["session_gap"] is not None
        self._loaded = None if paths_of(source) else _slice_dataframe(source, options)
        self.allows_empty = False
        self.summary = ReadSummary()  # of all the batches so far
        self.last_row = pl.DataFrame()  # as `_fill_from_above` returned it

    def batches(self) -> Iterator[Sequences]:
        """With a session gap, each row is a sequence, and the levels are among its attributes."""
        count, kinds, summary, name = 0, set(), None, "the data"
        for data in self._batches():
            name = data.summary.source
            if len(data.items):
                kinds.add((data.clock.kind, data.utilities is None, len(data.attributes)))
            if len(kinds) > 1:
                raise SeqmineError(
                    f"{name} changes its form after sequence {count:,}. Times, utilities and "
                    "attributes must be given in the same way throughout."
                )
            count += len(data)
            self.summary = summary = summary + data.summary if summary else data.summary
            yield data
        if not (count or self.allows_empty):
            raise SeqmineError(f"There are no sequences in {name}.")

    def _batches(self) -> Iterator[Sequences]:
        names: dict[str, dict[str, str]] = {}
        count = 0
        for part, rows_before in self._parts():
            if isinstance(part, SequenceFile):
                from seqmine.io.formats.spmf import read_sequence_part  # only these need kernels

                if (data := read_sequence_part(part, names, count + 1)) is not None:
                    count += len(data)
                    yield with_options_applied(data, self._options)
                continue
            try:
                yield self._table_batch(part, rows_before)
            except Ambiguous:
                if is_pipe(self._source):
                    raise
                self._look_ahead()
                yield self._table_batch(part, rows_before)

    def _table_batch(self, table: RawTable, rows_before: int) -> Sequences:
        is_ordered = table.is_ordered
        table, options = prepared(table, self._options, rows_before)
        rows = usable_rows(table, options)
        if not self._by_event:
            if not rows_before:
                rows.check_filled_down()
            return read_events(rows, options, in_arrival_order=True)
        if "time" not in rows.roles or "then_by" in rows.roles:
            raise SeqmineError(
                "In a stream, "
                + option("session_gap")
                + " needs a row for each event, ordered by ",
                option("time") + " alone.",
                *[" For XES, add " + option("ties", "file-order") + "."] * is_ordered,
            )
        keys, roles, numbers = rows.keys, rows.roles, np.arange(rows.count, dtype=np.int32)
        levels = roles.get("levels", ())
        rows.keys = Coded(numbers, pl.Series(numbers))
        rows.roles = roles | {"levels": (), "attributes": (*roles.get("attributes", ()), *levels)}
        rows.whole.setdefault("attributes", []).extend(rows.whole.pop("levels", ()))
        data = read_events(rows, options | {"session_gap": None}, in_arrival_order=True)
        if rows.left_out["return with no purchase"]:  # each row is a sequence, so none is netted
            raise SeqmineError(
                f"{table.source} has a return (a negative quantity). In a stream with ",
                option("session_gap") + ", it cannot cancel a purchase, whose session may have "
                "been tested already. Add " + option("returns", "drop") + " to leave returns out, "
                "or " + option("returns", "keep") + " to make them events.",
            )
        row_indices = data.sequence_ids().cast(int).to_numpy()
        users = keys.values.cast(pl.String).gather(keys.codes[row_indices])
        attributes = (*data.attributes, _build_remainder_attribute(rows, row_indices))
        columns = data.summary.columns | {"session": roles["time"], "levels": levels}
        summary = replace(data.summary, columns=columns)
        return replace(data, ids=users, attributes=attributes, summary=summary)

    def _look_ahead(self) -> None:
        """Let every row of a file show how its dates and numbers are spelled."""
        for part, rows_before in copy(self)._parts():
            if isinstance(part, RawTable):
                with suppress(Ambiguous):
                    self._table_batch(part, rows_before)

    def _parts(self) -> Iterator[tuple[RawTable | SequenceFile, int]]:
        """The parts, cut again so as to divide no sequence, each with the rows before it."""
        seen, rows_before = SeenIds(forgets=is_pipe(self._source)), 0
        held: RawTable | None = None
        for part in self._loaded_parts():
            if isinstance(part, SequenceFile):
                yield part, 0
                continue
            earlier = [] if held is None else [replace(held, source=part.source)]
            held = cast(RawTable, join_parts([*earlier, part]))
            try:
                starts, ids = self._runs(held, rows_before)
            except MissingColumn:
                if not held.is_sparse or held.row_count() > _ROWS_TO_FIND_KEYS:
                    raise
                continue
            if self._by_event:
                yield held, rows_before
                held = None
            elif len(starts) > 1:
                _check_new(held, starts[:-1], ids[:-1], seen)
                yield _sliced(held, slice(0, starts[-1])), rows_before
                held = replace(_sliced(held, slice(starts[-1], None)), junk={})
                rows_before += starts[-1]
        if held is not None and not self._keep_open(held):
            _check_new(held, *self._runs(held, rows_before), seen)
            yield held, rows_before

    def _loaded_parts(self) -> Iterator[RawTable | SequenceFile]:
        """A table's part has the columns of those before it, and its blanks filled from them."""
        above = None
        for part in self._read_source_parts():
            part, above = self._fill_from_above(
                part, self._get_initial_row() if above is None else above
            )
            self.last_row = above
            yield part

    def _fill_from_above(self, part: Loaded, above: pl.DataFrame) -> tuple[Loaded, pl.DataFrame]:
        """`part` with the columns and `fill_down` values of the row `above`, and its last row."""
        if not isinstance(part, RawTable):
            return part, above
        if part.is_sparse or self._options["fill_down"]:
            frames = [above.lazy(), part.collect().lazy()]
            frames = list(equally_deep(frames)) if part.is_sparse else frames
            frame = pl.concat(frames, how="diagonal_relaxed").collect()
            frame = frame if part.is_sparse else frame[part.names]
            filled, _ = prepared(_with_frame(part, frame), self._options, 0, [fill_down])
            frame = filled.collect()
            part, above = _with_frame(part, frame[len(above) :]), frame.tail(1)
        return replace(part, spellings=self._spellings), above

    def _read_source_parts(self) -> Iterator[Loaded]:
        return (
            file_parts(self._source, self._options) if self._loaded is None else iter(self._loaded)
        )

    def _get_initial_row(self) -> pl.DataFrame:
        """The row above the input's first."""
        return pl.DataFrame()

    def _keep_open(self, table: RawTable) -> bool:
        """Keep the input's last rows for a later input, if one may follow. Returns whether so."""
        return False

    def _runs(self, loaded: RawTable, rows_before: int) -> tuple[list[int], pl.Series]:
        """The first row and the id of each run of rows with one id."""
        table, options = prepared(loaded, self._options, rows_before)
        roles = assign_roles(table, options)
        if self._by_event:
            return [], pl.Series()
        keys = unchecked_keys(table, roles, options)
        rows = np.flatnonzero(keys.codes >= 0)
        starts = rows[changes(keys.codes[rows])]
        ids = keys.values.gather(keys.codes[starts])
        if isinstance(table, PreparedTable):
            starts = table.loaded_rows.collect().to_series().to_numpy()[starts]
        return starts.tolist(), ids


class SeenIds:
    """Hashes in a few sorted runs. If `forgets`, only the latest `REMEMBERED_IDS` need stay."""

    def __init__(self, forgets: bool) -> None:
        self._forgets = forgets
        self._runs: list[NDArray[np.uint64]] = []

    def add(self, ids: pl.Series) -> NDArray[np.bool_]:
        """Remember the ids, and tell which of them had come before, here or earlier."""
        hashes = ids.cast(pl.String).hash().to_numpy()
        repeated = ~ids.is_first_distinct().to_numpy()
        if not len(hashes):
            return repeated
        runs = self._runs
        for run in runs:
            repeated |= run.take(run.searchsorted(hashes), mode="clip") == hashes
        runs.append(np.sort(hashes))
        while len(runs) > 1 and len(runs[-2]) <= min(2 * len(runs[-1]), REMEMBERED_IDS // 4):
            runs[-2:] = [np.sort(np.concatenate(runs[-2:]), kind="stable")]
        while self._forgets and sum(map(len, runs[1:])) >= REMEMBERED_IDS:
            del runs[0]
        return repeated


def _slice_dataframe(source: Any, options: ReadOptions) -> list[Loaded]:
    if source is None:
        return []
    if not isinstance(table := load(source, options), RawTable):
        raise SeqmineError("source must be a path or a table with a row for each event.")
    return list(slices(table, PART_ROWS))


def _build_remainder_attribute(rows: Rows, row_indices: NDArray[np.int64]) -> Attribute:
    """The `time_remainders` of the rows at `row_indices`, which count all the table's rows."""
    if rows.time_remainders is None:
        return Attribute(TIME_REMAINDER, np.zeros(len(row_indices), np.int32), ("0",))
    remainders = np.zeros(rows.count, np.int64)
    remainders[slice(None) if rows.kept is None else rows.kept] = rows.time_remainders
    return attribute_of(TIME_REMAINDER, list(map(str, remainders[row_indices].tolist())))


def _check_new(table: RawTable, starts: list[int], ids: pl.Series, seen: SeenIds) -> None:
    if (repeated := seen.add(ids)).any():
        run = int(repeated.argmax())
        raise SeqmineError(
            f"{table.place(starts[run])}, sequence {excerpt(ids[run])} comes back after others. "
            "If the rows are in time order, add " + option("session_gap", "30min"),
            ", or whatever pause ends a sequence. Otherwise sort them by sequence.",
        )


def _with_frame(table: RawTable, frame: pl.DataFrame) -> RawTable:
    headers = tuple(frame.columns) if table.is_sparse else table.headers
    return replace(table, frame=frame.lazy(), headers=headers)


def _sliced(table: RawTable, rows: slice) -> RawTable:
    frame = table.collect()
    return table.with_rows(frame[rows], np.arange(len(frame))[rows])
