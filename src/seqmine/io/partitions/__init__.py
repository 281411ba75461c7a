"""Reading a log that does not fit. Only this file is imported for one that plainly does."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from seqmine.core.divided import Divided
from seqmine.core.errors import SeqmineError
from seqmine.core.memory import PROCESS_BYTES, fits, memory_budget
from seqmine.core.options.partitions import cluster_in
from seqmine.core.options.reading import ReadOptions
from seqmine.core.store import Sequences
from seqmine.io.paths import expand_home, paths_of

if TYPE_CHECKING:
    from seqmine.io.partitions.sources import Large

# Few files hold more events than this for each of their bytes, however they are compressed.
_MOST_EVENTS_A_BYTE = 10
_MOST_EVENTS_A_ROW = 100


def large_source(source: Any, options: ReadOptions) -> "Large | None":
    """The source, if it needs partitions and can be read in batches."""
    files = [expand_home(path) for path in paths_of(source)]
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        most = len(source) * _MOST_EVENTS_A_ROW if isinstance(source, pl.DataFrame) else math.inf
    elif files and all(map(Path.is_file, files)):
        most = sum(file.stat().st_size for file in files) * _MOST_EVENTS_A_BYTE
    else:
        return None
    # A cluster's workers may be small.
    budget = min(memory_budget(options), PROCESS_BYTES if cluster_in(options) else math.inf)
    if fits(most, budget) and not options.get("partitions"):
        return None
    from seqmine.io.partitions.sources import measured

    return measured(source, options)


def in_partitions(data: Sequences, options: Mapping[str, Any]) -> Sequences:
    """Data that has been read, divided if the options ask for that."""
    if isinstance(data, Divided):
        if cluster_in(options) and not data.shelf.is_on_cluster:
            raise SeqmineError(
                "The log is in partitions on this machine. Give the cluster to read."
            )
    elif options.get("partitions"):
        from seqmine.io.partitions.layout import PartitionLayout, divided

        return divided(data, PartitionLayout.of(options))
    return data
