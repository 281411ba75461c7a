"""Dealing a table's rows out to partitions by their sequence, a batch at a time."""

import io
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.memory import size_text
from seqmine.core.messages import option
from seqmine.core.options.reading import ReadOptions, given_names
from seqmine.core.parallel import in_threads
from seqmine.core.partitioned import Shelf
from seqmine.core.summary import ReadSummary
from seqmine.io.events.roles import STEP, assign_roles
from seqmine.io.events.rows import collected
from seqmine.io.partitions.disk import Spans
from seqmine.io.partitions.sources import Large
from seqmine.io.prepare import prepared
from seqmine.io.prepare.preparation import PreparedTable
from seqmine.io.table import KEY_DIVIDER, RawTable, excerpt
from seqmine.io.values.codes import as_text
from seqmine.io.values.column import CodedColumn

# A row's position among all the rows that were loaded.
POSITION = "\0position"


class Block(NamedTuple):
    """The rows that one batch has for one partition."""

    start: int  # the position of the batch's first row
    size: int
    packed: bytes
    loading: ReadSummary  # what was left out of the batch or noted, in just one of its blocks

    def rows(self) -> pl.DataFrame:
        return pl.read_ipc_stream(io.BytesIO(self.packed))


def _hashes(keys: list[pl.Series], positions: pl.Series) -> pl.Series:
    """Equal for all spellings of one id, such as 17850 and "17850.0". Blank ids are spread out."""
    hashes = pl.zeros(len(positions), pl.UInt64, eager=True)
    for key in keys:
        text = as_text(key.fill_nan(None) if key.dtype.is_float() else key)
        hashes ^= (
            text.str.strip_chars_end("0.").hash().zip_with(text.is_not_null(), positions.hash())
        )
        hashes = hashes.hash()
    return hashes


def _sample_hash() -> int:
    return int(_hashes([pl.Series(["seqmine"])], pl.Series([0]))[0])


@dataclass(frozen=True)
class Dealer:
    options: ReadOptions
    keys: list[str]  # the columns of the id, once the table is prepared
    count: int  # of partitions
    budget: int
    most_rows: int  # in one sequence
    sample_hash: int = field(default_factory=_sample_hash)

    def blocks(self, start: int, batch: RawTable) -> list[Block]:
        """One for each partition."""
        if self.sample_hash != _sample_hash():
            raise SeqmineError("The Dask workers hash ids differently. Install one Polars on all.")
        rows, loading = self._used_columns(start, batch)
        places = _hashes([rows[name] for name in self.keys], rows[POSITION]).to_numpy() % self.count
        places = places.astype(np.min_scalar_type(self.count))  # which sorts in linear time
        rows, sizes = rows[np.argsort(places, kind="stable")], np.bincount(places, None, self.count)
        blocks = []
        for size, end in zip(sizes.tolist(), np.cumsum(sizes).tolist(), strict=True):
            rows.slice(end - size, size).write_ipc_stream(packed := io.BytesIO(), compression="lz4")
            blocks.append(Block(start, size, packed.getvalue(), loading))
            loading = ReadSummary()
        return blocks

    def check_longest(self, blocks: list[Block]) -> None:
        """Refuse a sequence that would not fit in memory by itself."""
        if sum(block.size for block in blocks) <= self.most_rows:
            return
        counts = Counter[Any]()
        for block in blocks:
            ids = block.rows().group_by(self.keys or pl.lit("of all the rows")).len(POSITION)
            longest = ids.drop_nulls().top_k(10, by=POSITION).rows()
            counts.update({KEY_DIVIDER.join(map(str, row[:-1])): row[-1] for row in longest})
        for name, count in counts.most_common(1):
            if count > self.most_rows:
                raise SeqmineError(
                    f"The sequence {excerpt(name)} has more than {self.most_rows:,} rows, the most "
                    f"that fit in {size_text(self.budget)}. Raise ",
                    *(option("memory"), ", or leave it out of the log."),
                )

    def _used_columns(self, start: int, batch: RawTable) -> tuple[pl.DataFrame, ReadSummary]:
        if start and self.options.get("fill_down"):
            raise SeqmineError(option("fill_down"), " needs a table that fits in memory.")
        table, options = prepared(batch, self.options, start)
        names = [name for names in assign_roles(table, options).values() for name in names]
        rows = collected(table, names, spared=names)
        if missing := given_names(options, "missing"):  # so that such ids count as blank
            rows = rows.with_columns(
                CodedColumn.of(table, rows[key], missing).cells() for key in self.keys
            )
        positions = pl.int_range(len(rows), eager=True)
        if isinstance(table, PreparedTable):
            positions = table.loaded_rows.collect().to_series().cast(pl.Int64)
        rows = rows.with_columns(
            pl.col(pl.Categorical, pl.Enum).cast(pl.String), (positions + start).alias(POSITION)
        )
        if STEP in rows.columns:  # no batch has this many steps for each of its rows
            rows = rows.with_columns(pl.col(STEP).cast(pl.Int64) + (start << 24))
        junk, notes = table.junk, tuple(table.notes())
        return rows, ReadSummary(rows=sum(junk.values()), left_out=junk, notes=notes)


def shuffled_on_disk(large: Large, dealer: Dealer) -> Shelf:
    """A shelf with each partition's list of blocks."""
    layout, batches = large.layout, large.batches
    spool = layout.spool_for(large.events)

    def loaded(spans: list[Spans]) -> list[Block]:
        return list(map(spool.get, spans))

    kept: list[list[Spans]] = [[] for _ in range(dealer.count)]
    sizes, checked_at = np.zeros(dealer.count, np.int64), dealer.most_rows
    tables, count = batches.tables(), large.rows / batches.size + 1
    for blocks in in_threads(lambda one: dealer.blocks(*one), tables, layout.at_once, count):
        for spans, block in zip(kept, blocks, strict=True):
            spans.append(spool.put(block))
        sizes += [block.size for block in blocks]
        if sizes.max() > checked_at:  # so that a refusal does not wait for the end of the file
            dealer.check_longest(loaded(kept[sizes.argmax()]))
            checked_at *= 2
    return layout.on_disk([partial(loaded, spans) for spans in kept], int(sizes.max()))
