"""Partitions that were read apart, as one log: with the same codes and units, and in one order."""

import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.errors import SeqmineError
from seqmine.core.limits import MAX_MAGNITUDE
from seqmine.core.partitioned import Partitioned, Shelf
from seqmine.core.progress import report, stage
from seqmine.core.store import Attribute, Sequences
from seqmine.io.assembly import check_limit
from seqmine.io.hierarchy import with_hierarchy
from seqmine.io.partitions.sources import Large
from seqmine.io.table import KEY_DIVIDER, Spellings
from seqmine.io.values.codes import encode
from seqmine.io.values.exact import Exact, limit_decimals, overflow

_PLAIN_NUMBERS = (pl.Int32, pl.UInt32, pl.Int64)


class Piece(NamedTuple):
    """A partition with codes and units of its own."""

    data: Sequences
    # What orders the log's sequences before their ids do, by row. It is in ticks if `by_time`.
    firsts: NDArray[np.int64]
    by_time: bool = False
    # For a hierarchy, the distinct rows of an item and its groups.
    paths: pl.DataFrame | None = None
    spellings: Spellings | None = None  # with whatever its rows have shown
    error: SeqmineError | None = None  # which may go once other rows have been seen


class Outline(NamedTuple):
    """All that a piece must tell the others."""

    head: Sequences  # with none of the sequences
    size: tuple[int, int]  # sequences and events
    utility: float  # the sum of the absolute values
    time: int  # the one furthest from zero
    paths: pl.DataFrame | None
    spellings: Spellings | None
    error: SeqmineError | None


def outline_of(piece: Piece) -> Outline:
    data = piece.data
    utility = 0 if data.utilities is None else np.abs(data.utilities).sum(dtype=np.float64)
    time = 0 if data.times is None else np.abs(data.times).max(initial=0)
    size = len(data), data.event_count
    return Outline(data.take(np.arange(0)), size, float(utility), int(time), *piece[3:])


def as_one_log(shelf: Shelf, outlines: Sequence[Outline]) -> Partitioned:
    """`shelf` holds the pieces."""
    head = _shared_head([one for one in outlines if one.size[0]] or outlines)
    head = replace(head, summary=functools.reduce(operator.add, (o.head.summary for o in outlines)))
    sizes = tuple(one.size[0] for one in outlines)
    numbers = functools.cache(functools.partial(_numbers, shelf, sizes, head))
    bare = replace(head, attributes=(), label=None, entity=None)
    changes = tuple((functools.partial(_recoded, bare, one.size),) for one in outlines)
    data = Partitioned.like(head, shelf=shelf, sizes=sizes, numbers=numbers, changes=changes)
    if not head.per_sequence_columns:
        return data
    own = list(shelf.each([lambda piece: piece.data.per_sequence_columns] * len(sizes)))
    order = np.argsort(np.concatenate(numbers()))
    joined = [_whole_attribute(parts, order) for parts in zip(*filter(None, own), strict=True)]
    entity = joined.pop() if head.entity else None
    label = joined.pop() if head.label else None
    return replace(data, attributes=tuple(joined), label=label, entity=entity)


def read_sequence_files(large: Large, finish: Callable[[Sequences], Sequences]) -> Partitioned:
    """Each line is a whole sequence, so each run of lines is a partition."""
    from seqmine.io.formats.spmf import read_sequence_part  # only these files need Numba

    layout, outlines = large.layout, []
    lines = math.ceil(large.rows / layout.count(large.events))

    def pieces() -> Iterator[Piece]:
        names: dict[str, dict[str, str]] = {}
        count = 0
        for start, file in replace(large.batches, size=lines).tables():
            report(min(start / max(large.rows, 1), 1))
            if (data := read_sequence_part(file, names, count + 1)) is not None:
                data = replace(data, summary=replace(data.summary, source=large.name))
                piece = Piece(finish(data), count + np.arange(len(data))[None])
                outlines.append(outline_of(piece))
                count += len(data)
                yield piece

    with stage("Reading the log"):
        shelf = layout.holding(pieces(), large.events)
    if not outlines:
        raise SeqmineError(f"There are no sequences in {large.name}: it has only comments.")
    return as_one_log(shelf, outlines)


def _shared_head(outlines: Sequence[Outline]) -> Sequences:
    heads = [one.head for one in outlines]
    head, source = heads[0], heads[0].summary.source
    if len({(one.clock.kind, one.times is None, one.utilities is None) for one in heads}) > 1:
        raise SeqmineError(f"Some parts of {source} have times or utilities of another kind.")
    names = pl.concat(one.item_names for one in heads).unique().sort()
    check_limit("distinct items", len(names), source)
    scale = max(one.utility_scale for one in heads)
    clock = max((one.clock for one in heads), key=lambda clock: clock.ticks_per_unit)
    total = sum(one.utility / one.head.utility_scale for one in outlines)
    scale = 10 ** limit_decimals(total * scale, round(math.log10(scale)))
    if total * scale > MAX_MAGNITUDE:
        raise overflow("utilities")
    longest = max(one.time // one.head.clock.ticks_per_unit for one in outlines)
    if longest * clock.ticks_per_unit > MAX_MAGNITUDE:
        raise overflow("times")
    starts = next((one.starts for one in heads if one.starts is not None), None)
    head = replace(head, item_names=names, utility_scale=scale, clock=clock, starts=starts)
    if outlines[0].paths is None:
        return head
    paths = pl.concat((o.paths for o in outlines if o.paths is not None), how="vertical_relaxed")
    return with_hierarchy(head, paths.to_series(), paths[:, 1:])


def _recoded(head: Sequences, size: tuple[int, int], piece: Piece) -> Sequences:
    own = piece.data
    if (len(own), own.event_count) != size:  # a cluster has read it again
        raise SeqmineError(f"{head.summary.source} has changed since it was read.")
    if not len(own):
        return head

    def scaled(values: NDArray[np.int64] | None, factor: int) -> Any:
        return values if values is None or factor == 1 else values * factor

    items, utilities = own.items, own.utilities
    if utilities is not None:
        decimals = round(math.log10(head.utility_scale))
        utilities = Exact.scaled(utilities, own.utility_scale).rescale(decimals).values
    if not own.item_names.equals(head.item_names):
        items = head.item_names.search_sorted(own.item_names).to_numpy().astype(np.int32)[items]
    return replace(
        head,
        offsets=own.offsets,
        items=items,
        scopes=own.scopes,
        ids=own.ids,
        times=scaled(own.times, head.clock.ticks_per_unit // own.clock.ticks_per_unit),
        utilities=utilities,
        starts=None if head.starts is None else own.first_times(),
    )


def _numbers(shelf: Shelf, sizes: tuple[int, ...], head: Sequences) -> list[NDArray[np.int64]]:
    """As in memory: by first time or row, and then by each column of the id."""
    ticks = head.clock.ticks_per_unit

    def keys_of(piece: Piece) -> NDArray[np.int64]:
        return piece.firsts * (ticks // piece.data.clock.ticks_per_unit if piece.by_time else 1)

    # One key at a time, and sorted by NumPy, since these are the largest arrays of the whole run.
    keys = _id_keys(shelf, sizes, head)[::-1]
    firsts = (one for one in shelf.each([keys_of] * len(sizes)) if one.shape[1])
    keys += list(np.concatenate(list(firsts), axis=1)[::-1])
    order = np.lexsort(keys)
    del keys
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    return np.split(ranks, np.cumsum(sizes)[:-1])


def _id_keys(shelf: Shelf, sizes: tuple[int, ...], head: Sequences) -> list[NDArray[Any]]:
    """For each column of the id, numbers that sort as it does."""

    def ids_of(piece: Piece) -> Any:
        ids = piece.data.ids
        return ids.to_numpy().copy() if ids is not None and ids.dtype in _PLAIN_NUMBERS else ids

    found = [ids for ids in shelf.each([ids_of] * len(sizes)) if ids is not None and len(ids)]
    if all(isinstance(ids, np.ndarray) for ids in found):
        return [np.concatenate(found)] if found else []
    frames = [pl.DataFrame({"id": ids}) for ids in found]
    fields, columns = pl.concat(frames, how="vertical_relaxed").get_columns(), head.summary.columns
    if (count := len(columns.get("sequence", "1")) + ("session" in columns)) > 1:
        fields = fields[0].str.splitn(KEY_DIVIDER, count).struct.unnest().get_columns()
    return [encode(field).as_ids().codes for field in fields]


def _whole_attribute(parts: Sequence[Attribute], order: NDArray[np.int64]) -> Attribute:
    values = sorted({value for part in parts for value in part.values})
    places = {value: code for code, value in enumerate(values)}
    codes = [np.array([*map(places.get, one.values), -1], np.int32)[one.codes] for one in parts]
    return Attribute(parts[0].name, np.concatenate(codes)[order], tuple(values))
