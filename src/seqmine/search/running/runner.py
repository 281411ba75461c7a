"""The one runner: it owns the workers, progress, budgets and cancelling."""

import math
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

from seqmine.core.errors import SeqmineError
from seqmine.core.memory import thread_count
from seqmine.core.options.mining import DEFAULT_MAX_PATTERNS
from seqmine.search.running.collector import Collector, Ranking
from seqmine.search.running.protocol import Batch, Database, Search
from seqmine.search.running.stops import Interrupted, Stop, TimedOut
from seqmine.search.running.threads import ThreadPool
from seqmine.search.running.walker import Root, open_root

_POLL_SECONDS = 0.1
_FIRST_LENGTH = 3


@dataclass(frozen=True)
class Resources:
    jobs: int | None = None
    timeout: float | None = None
    max_patterns: int = DEFAULT_MAX_PATTERNS
    # A Dask client, or a scheduler's address.
    cluster: Any = None
    # Called with the share done and the rows found.
    on_progress: Callable[[float, int], None] | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    rows: Batch  # in no set order
    counters: Counter[str]
    stopped: Stop | None = None  # why it ended early
    deadline: float = math.inf  # on `time.monotonic`, for the steps after the search


class Pool(Protocol):
    def start(self) -> None: ...
    def wait(self, seconds: float) -> bool: ...
    def share_left(self) -> float: ...
    def close(self) -> None: ...


def peak_memory() -> int | None:
    """The most bytes that this process has held so far. Windows does not say."""
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def run_search(
    search: Search, database: Database, ranking: Ranking, resources: Resources
) -> Outcome:
    """Run until done, or until a budget, a limit or Ctrl-C stops it."""
    constraints, deadline, work = search.setup.constraints, None, Counter[str]()
    length = max(_FIRST_LENGTH, constraints.min_length, constraints.required)
    # The best short patterns are quick to find, and give the longer search a floor to start from.
    while ranking.top and search.measure_grows and length < constraints.max_length:
        short = _run(search.shortened(length), database, ranking, resources, deadline)
        if short.stopped:
            return short
        work.update(short.counters)
        best, floor = ranking.trimmed(short.rows, search.floor)
        search, deadline = replace(search, floor=floor), short.deadline
        if best.patterns.lengths.max(initial=0) < length:
            break
        length *= 2
    outcome = _run(search, database, ranking, resources, deadline)
    outcome.counters.update(work)
    return outcome


def _run(
    search: Search,
    database: Database,
    ranking: Ranking,
    resources: Resources,
    deadline: float | None = None,
) -> Outcome:
    try:
        root = open_root(search, database, ranking.top if ranking.raises_floor else None)
    except Stop as limit:
        raise SeqmineError(limit.message) from None
    # Opening the root compiles the kernel on a first run, which must not use up the time-out.
    deadline = deadline or time.monotonic() + (resources.timeout or math.inf)
    collector = Collector(root.no_rows, ranking, search.floor, resources.max_patterns)
    collector.count_work(root.counters)
    pool = _pool(root, collector, resources)
    stop: Stop | None = None
    try:
        pool.start()
        while not pool.wait(min(_POLL_SECONDS, max(0, deadline - time.monotonic()))):
            if time.monotonic() >= deadline:
                raise TimedOut(resources.timeout)
            if resources.on_progress:
                resources.on_progress(1 - pool.share_left(), collector.count)
    except Stop as reason:
        stop = reason
    except KeyboardInterrupt:
        stop = Interrupted()
    finally:
        pool.close()
    return Outcome(collector.rows(), collector.counters, stop, deadline)


def _pool(root: Root, collector: Collector, resources: Resources) -> Pool:
    if resources.cluster is None:
        return ThreadPool(root, collector, thread_count(resources.jobs))
    from seqmine.search.running.cluster import ClusterPool

    return ClusterPool(root, collector, resources.cluster)
