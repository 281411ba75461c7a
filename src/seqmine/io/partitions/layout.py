"""Whether a log goes into partitions, into how many, and where."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from seqmine.core.memory import fits, memory_budget, room_in, usable_cores
from seqmine.core.options.partitions import cluster_in
from seqmine.core.partitioned import Partitioned, Shelf
from seqmine.core.store import Sequences
from seqmine.io.partitions.disk import DiskShelf, Spool, spool_in

if TYPE_CHECKING:
    from seqmine.core.connection import Connection

# The most that reading and searching a partition take for each row.
_PART_ROW_BYTES = 200
# The shuffled rows, and then the partitions that are made of them.
_DISK_EVENT_BYTES = 40
# Larger partitions are no quicker, unless so many would cut each batch into crumbs.
_USUAL_ROWS, _MANY = 2_000_000, 1000
_LEAST_BATCH = 10_000
_MOST_AT_ONCE = 4


@dataclass(frozen=True)
class PartitionLayout:
    options: Mapping[str, Any]
    budget: int  # bytes for one process: this one, or a cluster's smallest worker
    at_once: int  # the partitions that it works on together
    cluster: "Connection | None" = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "PartitionLayout":
        budget, address = memory_budget(options), cluster_in(options)
        if not address:
            return cls(options, budget, min(usable_cores(), _MOST_AT_ONCE))
        from seqmine.core.connection import Connection

        cluster = Connection(address)
        limit, threads = cluster.smallest_worker()
        # A worker keeps half of its memory for the partitions that it holds.
        return cls(options, min(budget, limit // 2 or budget), threads, cluster)

    @property
    def room(self) -> int:
        """The bytes for data."""
        return room_in(self.budget)

    @property
    def most_rows(self) -> int:
        """In one sequence, which must fit by itself."""
        return self.room // _PART_ROW_BYTES

    @property
    def call_memory(self) -> int:
        """What one call may find in its partition, or gather from all."""
        return self.room // self.at_once // 2

    @property
    def batch_events(self) -> int:
        return min(max(self.most_rows // self.at_once // 3, _LEAST_BATCH), _USUAL_ROWS // 4)

    def is_needed(self, events: float) -> bool:
        return bool(self.options.get("partitions")) or not fits(events, self.budget)

    def count(self, rows: float) -> int:
        """How many partitions to make."""
        each = max(min(self.most_rows // self.at_once, max(_USUAL_ROWS, rows / _MANY)), 1)
        slots = self.cluster.slots if self.cluster else self.at_once
        return int(self.options.get("partitions") or max(math.ceil(rows / each), slots))

    def spool_for(self, events: int) -> Spool:
        spool = spool_in(self.options.get("temp_dir"))
        spool.check_room(events * _DISK_EVENT_BYTES)
        return spool

    def on_disk(self, loaders: Sequence[Any], largest: int = 0) -> DiskShelf:
        """With `largest` rows in a partition, fewer may be worked on together."""
        at_once = max(min(self.at_once, self.most_rows // max(largest, 1)), 1)
        folder = spool_in(self.options.get("temp_dir")).folder
        return DiskShelf(loaders, folder, at_once, self.room // at_once // 2, usable_cores())

    def holding(self, values: Iterable[Any], events: int) -> Shelf:
        """A shelf of values that this process makes, one by one."""
        if self.cluster:
            from seqmine.io.partitions.cluster import ClusterShelf

            futures = [self.cluster.submit(partial(lambda same: same, one)) for one in values]
            return ClusterShelf(futures, self.cluster, self.call_memory)
        spool = self.spool_for(events)
        return self.on_disk([partial(spool.get, spool.put(value)) for value in values])


def divided(
    data: Sequences, layout: PartitionLayout, places: NDArray[Any] | None = None
) -> Partitioned:
    """Sequences that are in memory, dealt out in turn or to the partitions in `places`."""
    count = layout.count(data.event_count)
    places = np.arange(len(data)) % count if places is None else places
    numbers = [np.flatnonzero(places == place) for place in range(count)]
    bare = replace(data, attributes=(), label=None, entity=None)
    return Partitioned.like(
        data,
        shelf=layout.holding(map(bare.take, numbers), data.event_count),
        sizes=tuple(map(len, numbers)),
        numbers=lambda: numbers,
        changes=((),) * count,
    )
