"""Reading each partition of a table as a small table is read, with one set of spellings."""

import copy
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.options.reading import ReadOptions, given_names
from seqmine.core.partitioned import Partitioned, Shelf
from seqmine.core.progress import stage
from seqmine.core.summary import ReadSummary
from seqmine.io.events.build import read_events
from seqmine.io.events.roles import RANK
from seqmine.io.events.rows import Rows, no_events, usable_rows
from seqmine.io.hierarchy import item_paths
from seqmine.io.nested import read_nested
from seqmine.io.partitions.pieces import Outline, Piece, as_one_log, outline_of
from seqmine.io.partitions.shuffle import POSITION, Block, Dealer, shuffled_on_disk
from seqmine.io.partitions.sources import Large
from seqmine.io.table import RawTable, owners_of


@dataclass(frozen=True, kw_only=True)
class _Part(RawTable):
    positions: pl.Series | None = None  # of its rows in the whole table
    place_of: Callable[[int], str]

    def place(self, row: int) -> str:
        assert self.positions is not None
        return self.place_of(self.positions[row])


def read_in_partitions(
    large: Large, given: ReadOptions, head: Rows, options: ReadOptions
) -> Partitioned:
    """`head` is the first batch. Preparing it has left `options` of those that were `given`."""
    table, layout, keys = head.table, large.layout, list(head.roles.get("sequence", ()))
    try:
        read_events(head, options)  # which settles the spellings
    except SeqmineError:  # other rows may lift a doubt, if there are any
        if large.head and large.head.row_count() < large.batches.size:
            raise
    table.spellings.newest_first = bool(table.spellings.newest_first)  # no partition may decide
    count = layout.count(large.events * (1 + len(head.roles.get("hierarchy", ()))))
    dealer = Dealer(given | {"client": None}, keys, count, layout.budget, layout.most_rows)
    with stage("Reading the log"):
        if layout.cluster:
            from seqmine.io.partitions.cluster import shuffled_on_cluster

            blocks: Shelf = shuffled_on_cluster(large, dealer)
        else:
            blocks = shuffled_on_disk(large, dealer)
    like_head = {name: getattr(table, name) for name in ("separator", "hides_numbers", "spellings")}
    empty = _Part(large.name, pl.LazyFrame(), (), **like_head, place_of=large.batches.place_of)
    with stage("Putting the events in order"):
        read = partial(_read, dealer, options | {"client": None})
        data = as_one_log(*_read_until_agreed(blocks, count, read, empty))
    if not len(data):
        raise no_events(replace(head, left_out=Counter(data.summary.left_out)))
    # Only the first batch has the unused columns, about which a note may go on to give advice.
    fuller = {
        note: next((n for n in head.notes if n.startswith(note)), note)
        for note in data.summary.notes
    }
    return replace(data, summary=replace(data.summary, notes=tuple(fuller.values())))


def _read_until_agreed(
    blocks: Shelf, count: int, read: Callable[..., Piece], empty: _Part
) -> tuple[Shelf, list[Outline]]:
    """Read again whenever a partition shows something that not all the others have assumed."""
    while True:
        shelf = blocks.replaced([partial(read, empty)] * count)
        outlines: list[Outline] = list(shelf.each([outline_of] * count))
        shown = [one.spellings for one in outlines if one.spellings]
        learnt = copy.copy(next((one for one in shown if one != empty.spellings), shown[0]))
        if not any(one.error for one in outlines):
            learnt.settle_order(*np.sum([one.time_steps for one in shown], axis=0).tolist())
        if all(spellings == learnt for spellings in shown):
            break
        empty = replace(empty, spellings=learnt)
    for outline in outlines:
        if outline.error:
            raise outline.error
    return shelf, outlines


def _read(dealer: Dealer, options: ReadOptions, empty: _Part, blocks: list[Block]) -> Piece:
    dealer.check_longest(blocks)
    blocks = sorted(blocks, key=lambda block: block.start)
    frame = pl.concat([block.rows() for block in blocks], how="diagonal_relaxed").rechunk()
    spellings = copy.deepcopy(empty.spellings)
    positions = frame.drop_in_place(POSITION)
    table = replace(empty, frame=frame.lazy(), headers=tuple(frame.columns), spellings=spellings)
    table = replace(table, positions=positions)
    try:
        piece = _piece(_without_totals(table, options), options, positions)
    except SeqmineError as error:
        return Piece(read_nested([["-"]]), np.zeros(0, np.int64), spellings=spellings, error=error)
    loading, own = sum((block.loading for block in blocks), ReadSummary()), piece.data.summary
    summary = replace(own, rows=0, left_out={}, notes=()) + loading + own
    return piece._replace(data=replace(piece.data, summary=summary), spellings=spellings)


def _piece(rows: Rows, options: ReadOptions, positions: pl.Series) -> Piece:
    # A group's name depends on which others the log has, so the hierarchy waits for all the parts.
    roles, paths = rows.summary().columns, None
    if levels := rows.take("hierarchy"):
        paths = item_paths(rows.columns("item")[0], levels)
    data = read_events(rows, options)
    data = replace(data, summary=replace(data.summary, columns=roles | data.summary.columns))
    assert rows.owners
    ids, firsts = rows.owners
    if data.times is None and RANK not in roles:
        firsts = positions.to_numpy()[slice(None) if rows.kept is None else rows.kept][firsts]
    keys = [firsts]
    if "session" in data.summary.columns:
        data = data if data.event_count else data.take(np.arange(0))
        owners = owners_of(data.sequence_ids())
        owners_firsts = owners.replace_strict(ids.cast(pl.String), pl.Series(firsts), default=0)
        keys = [data.earliest_times(), owners_firsts.to_numpy()]
    by_time = data.times is not None and RANK not in roles
    return Piece(data, np.array(keys, np.int64), by_time, paths)


def _without_totals(table: RawTable, options: ReadOptions) -> Rows:
    """The usable rows. One that only the whole table could show to be a total is refused."""
    missing = given_names(options, "missing")
    rows = usable_rows(table, options | {"missing": [*missing, ""]})  # which doubts no row
    rows.doubts_names = "" not in missing
    if rows.doubts_names:
        rows.screen_rows(is_partition=True)
    return rows
