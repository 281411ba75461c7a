"""A reader that keeps an input's last sequence open, and joins it to the next input's rows."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import replace
from itertools import chain
from typing import Any, Self, cast

import polars as pl

from seqmine.core.errors import MissingColumn, SeqmineError
from seqmine.core.options.reading import ReadOptions
from seqmine.core.store import Sequences
from seqmine.io.events.roles import assign_roles
from seqmine.io.joining import Loaded, join_parts
from seqmine.io.prepare import prepared
from seqmine.io.table import RawTable
from seqmine.io.values.column import Ambiguous
from seqmine.stream.continuation import Continuation, InputBuffer, InputState
from seqmine.stream.reading import Reader

_BUFFER_SOURCE = "the end of the previous input"


class ResumableReader(Reader):
    """Reads one input of a feed, after the inputs that left `saved`. `flush` ends the feed."""

    def __init__(self, source: Any, options: ReadOptions, saved: InputState, flush: bool) -> None:
        super().__init__(source, options)
        self._saved, self._flush, self._spellings = saved, flush, saved.spellings
        self.allows_empty = True
        self.continuation = Continuation(saved, self._options, flush)
        # Buffered rows that the input's first rows neither continue nor repeat. They are new only
        # if the input does not repeat an earlier record either, which is for `Replay` to tell.
        self._deferred_parts: list[Loaded] = []
        self._has_unreadable_line = False
        self._open_rows = pl.DataFrame()
        self.buffer_left_out = Counter[str]()

    @property
    def discarded_line(self) -> str | None:
        """The saved partial line, if the input does not complete it and it cannot be parsed."""
        is_discarded = self._has_unreadable_line and not self._deferred_parts
        return self.continuation.start_buffer.partial_line if is_discarded else None

    def build_end_buffer(self) -> InputBuffer:
        """What the input has left unprocessed, once `batches` is exhausted."""
        last_row = self.last_row if self._options["fill_down"] else self.last_row.clear()
        return replace(self.continuation.end_buffer, open_rows=self._open_rows, last_row=last_row)

    def read_deferred_batches(self) -> Iterator[Sequences]:
        """The buffered rows that were not joined to the input's, as complete sequences."""
        parts, self._deferred_parts = self._deferred_parts, []
        if parts:
            self.continuation.uses_buffer, reader = True, self._copy_for_parts(parts)
            yield from reader.batches()
            self.buffer_left_out.update(reader.summary.left_out)

    def _read_source_parts(self) -> Iterator[Loaded]:
        if self._loaded is None:
            return self.continuation.read_files(self._source)
        return self.continuation.read_tables(self._loaded)

    def _get_initial_row(self) -> pl.DataFrame:
        return self.continuation.start_buffer.last_row

    def _keep_open(self, table: RawTable) -> bool:
        if self._flush or table.has_generated_ids:  # then each line or trace is a whole sequence
            return False
        if self._options["path"] and not self._options["sequence"]:
            with suppress(MissingColumn):
                if prepared(table, self._options)[1]["sequence"]:  # rows are numbered, with no ids
                    return False
        self._open_rows = table.collect()
        return True

    def _loaded_parts(self) -> Iterator[Loaded]:
        self.continuation = continuation = Continuation(self._saved, self._options, self._flush)
        self._deferred_parts, self._open_rows = [], pl.DataFrame()
        parts, leading, row_count = super()._loaded_parts(), list[Loaded](), 0
        for part in parts:
            leading.append(part)
            row_count += part.row_count()
            buffered_row_count = len(continuation.start_buffer.open_rows)
            if row_count >= (1 if continuation.continues_text else buffered_row_count or 1):
                break
        buffer = continuation.start_buffer
        if not (row_count or leading):
            self.last_row = buffer.last_row
        is_header_only = not (row_count or continuation.end_buffer.partial_line or self._flush)
        if is_header_only and buffer.partial_line and not continuation.continues_text:
            return
        first = join_parts(leading) if row_count else None
        if not self._repeats_buffer(first):
            buffered = self._load_buffered_parts()
            if buffered and self._continues_rows(buffered, first):
                continuation.uses_buffer, leading = True, buffered + leading
            else:
                self._deferred_parts = buffered
        yield from chain(leading, parts)

    def _repeats_buffer(self, first: Loaded | None) -> bool:
        """Whether the input, whose leading rows are `first`, holds the buffered rows again."""
        continuation, open_rows = self.continuation, self.continuation.start_buffer.open_rows
        if (
            continuation.is_rewound
            or continuation.continues_text
            or not isinstance(first, RawTable)
        ):
            return False
        if continuation.is_retry:
            return True
        leading_rows = first.collect(rows=len(open_rows))
        count = len(leading_rows)
        if not count or (count < len(open_rows) and not continuation.has_header):
            return False
        try:
            both = pl.concat([open_rows[:count], leading_rows], how="diagonal_relaxed")
        except pl.exceptions.PolarsError:
            return False
        if not both[:count].equals(both[count:]):
            return False
        # Equal rows with no times may also be new events. Then only a restart repeats them.
        is_restart = continuation.has_header or bool(continuation.start_buffer.partial_line)
        return is_restart or self._merges_equal_rows(first)

    def _merges_equal_rows(self, table: RawTable) -> bool:
        with suppress(MissingColumn):
            roles = assign_roles(*prepared(table, self._options))
            return "time" in roles and self._options["ties"] != "file-order"
        return False

    def _continues_rows(self, buffered: list[Loaded], first: Loaded | None) -> bool:
        """Whether the input's leading rows, `first`, follow the `buffered` ones for certain."""
        if first is None or self.continuation.continues_text or self.continuation.is_rewound:
            return True
        if not (isinstance(first, RawTable) and isinstance(buffered[0], RawTable)):
            return False
        try:
            buffered_ids = self._runs(cast(RawTable, join_parts(buffered)), 0)[1].cast(pl.String)
            first_ids = self._runs(first, buffered[0].row_count() + 1)[1].cast(pl.String)
        except MissingColumn:  # no row has been processed, for lack of a JSON key
            return True
        if self._by_event or first.has_generated_ids:
            return False
        return first_ids.is_empty() or first_ids[0] in buffered_ids

    def _load_buffered_parts(self) -> list[Loaded]:
        """The open rows, and then the partial line if the input leaves it as a complete line."""
        continuation, buffer = self.continuation, self.continuation.start_buffer
        parts: list[Loaded] = []
        if len(buffer.open_rows):
            parts.append(buffer.build_open_table(_BUFFER_SOURCE, self._spellings))
        is_completed = continuation.continues_text or continuation.repeats_partial_line
        if is_completed or not buffer.partial_line.strip():
            return parts
        try:
            line_parts = [
                self._fill_from_above(part, buffer.last_row)[0]
                for part in continuation.parse_partial_line(_BUFFER_SOURCE)
            ]
            with suppress(Ambiguous, MissingColumn):  # later rows may resolve these
                trial = self._copy_for_parts(parts + line_parts)
                trial._spellings = deepcopy(self._spellings)
                list(trial.batches())
        except SeqmineError:
            self._has_unreadable_line = True
            return parts
        return parts + line_parts

    def _copy_for_parts(self, parts: list[Loaded]) -> Self:
        """A reader of `parts` alone, as a complete input."""
        reader = copy(self)
        reader._loaded, reader._flush, reader._saved = parts, True, InputState()
        return reader
