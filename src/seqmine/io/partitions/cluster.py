"""Partitions in the memory of a Dask cluster's workers.

Each is the result of tasks that start from the files, so Dask rebuilds any that a worker loses.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, takewhile
from typing import Any

import polars as pl

from seqmine.core.connection import Connection, dask, distributed
from seqmine.core.divided import Call
from seqmine.core.errors import SeqmineError, import_extra
from seqmine.core.partitioned import Shelf
from seqmine.core.progress import report, watching
from seqmine.core.store import Sequences
from seqmine.io.joining import matched
from seqmine.io.partitions.shuffle import Block, Dealer
from seqmine.io.partitions.sources import Batches, Large
from seqmine.io.table import RawTable

_POLL_SECONDS = 0.1
_BATCHES_A_TASK = 8


@dataclass
class ClusterShelf(Shelf):
    futures: Sequence[Any]
    cluster: Connection
    memory: int
    is_on_cluster = True

    def each(self, calls: Sequence[Call]) -> Iterator[Any]:
        return self._answers(self._submit(calls, self.futures))

    def gathered(self, calls: Sequence[Call], uses: Sequence[Call]) -> Iterator[Any]:
        return self._answers(self._submit(uses, [self._submit(calls, self.futures)] * len(uses)))

    def replaced(self, calls: Sequence[Call]) -> "ClusterShelf":
        return replace(self, futures=self._submit(calls, self.futures))

    def _submit(self, calls: Sequence[Call], inputs: Sequence[Any]) -> list[Any]:
        return [self.cluster.submit(_run, *pair) for pair in zip(calls, inputs, strict=True)]

    def _answers(self, futures: list[Any]) -> Iterator[Any]:
        """Dask cancels or frees each task once its future is dropped."""
        count = len(futures)
        try:
            while futures:
                report(1 - sum(not future.done() for future in futures) / count)
                if self.cluster.finished(futures[:1], _POLL_SECONDS):
                    yield self.cluster.result(futures.pop(0))
        finally:
            futures.clear()


def shuffled_on_cluster(large: Large, dealer: Dealer) -> ClusterShelf:
    """A shelf with each partition's list of blocks. The workers read and exchange them."""
    cluster, batches, files = large.layout.cluster, large.batches, [large.batches]
    assert cluster and large.head
    # Generated ids are unique only if a task reads all the preceding files too.
    if not (isinstance(batches.source, RawTable) or large.head.has_generated_ids):
        files = [replace(batches, source=[path]) for path in batches.source]
    counts = [cluster.submit(_rows_seen, file) for file in files]
    counts, step = list(map(cluster.result, counts)), _BATCHES_A_TASK * batches.size
    no_rows = pl.LazyFrame(schema=large.head.frame.collect_schema())
    columns = RawTable(large.head.source, no_rows, large.head.headers)
    tasks = [
        partial(_deal_rows, dealer, columns, file, before, range(first, first + step))
        for file, count, before in zip(files, counts, accumulate(counts, initial=0), strict=False)
        for first in range(0, count, step)
    ]
    import_extra("pyarrow", "dask")
    frames = import_extra("dask.dataframe", "dask")
    with dask.config.set({"dataframe.convert-string": False}):
        lists = frames.from_map(_as_frame, tasks, meta=_as_frame(lambda: [[]]).iloc[:0])
        lists = lists.set_index("part", divisions=[*range(dealer.count + 1)], shuffle_method="p2p")
        parts = [dask.delayed(_unpickled)(one) for one in lists["list"].to_delayed()]
    return ClusterShelf(cluster.client.compute(parts), cluster, large.layout.call_memory)


def _rows_seen(file: Batches) -> int:
    try:
        return file.row_count()
    except SeqmineError as error:
        raise SeqmineError(
            "On a Dask worker, which must see the same files: ", error.message
        ) from None


def _deal_rows(
    dealer: Dealer, first: RawTable, file: Batches, before: int, rows: range
) -> list[list[Block]]:
    """Each partition's blocks, from the batches that start among these rows of a file."""
    skipped = 0
    if whole := file.lazy_table():
        skipped = rows.start
        file = replace(file, source=replace(whole, frame=whole.frame.slice(skipped, len(rows))))
    dealt = [
        dealer.blocks(before + skipped + start, matched(first, table))
        for start, table in takewhile(lambda one: skipped + one[0] < rows.stop, file.tables())
        if skipped + start in rows
    ]
    return [[blocks[place] for blocks in dealt] for place in range(dealer.count)]


def _as_frame(task: Callable[[], list[Any]]) -> Any:
    lists = {"list": list(map(pickle.dumps, task()))}
    return import_extra("pandas", "dask").DataFrame(lists).reset_index(names="part")


def _unpickled(lists: Iterable[bytes]) -> list[Any]:
    return [element for one in lists for element in pickle.loads(one)]


def _run(call: Call, part: Any) -> Any:
    worker = distributed.get_worker()
    with watching(partial(_stop_if_cancelled, worker.state.tasks[worker.get_current_task()])):
        return call(part)


def _stop_if_cancelled(task: Any, *_: Any) -> None:
    if task.state == "cancelled":
        raise distributed.Reschedule


@dask.sizeof.sizeof.register(Sequences)  # type: ignore[untyped-decorator]
def _size(part: Sequences) -> int:
    """Dask places, moves and spills data by its size."""
    return sum(getattr(value, "nbytes", 0) for value in vars(part).values())
