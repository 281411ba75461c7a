"""Running prefix tasks on a Dask cluster.

Each worker is sent the search once. A Dask task walks some prefix tasks for a moment, and returns
its rows with the tasks that are left. It has no other effect, so Dask may rerun it when a worker
dies, heavy prefixes get split, and a stopped run leaves nothing running for long.
"""

import asyncio
import contextlib
import time
import uuid
from collections import Counter
from typing import Any, NamedTuple

from seqmine.core.connection import ClusterLost, Connection, distributed
from seqmine.search.floor import Floor
from seqmine.search.running.collector import Collector, Ranking
from seqmine.search.running.protocol import Batch
from seqmine.search.running.stops import Stop
from seqmine.search.running.walker import Root, Task

_SLICE_SECONDS = 0.25
# Rebuilding a prefix may take at most about this share of a slice.
_START_SHARE = 0.2
# How long after a client's disconnection a request that it had sent may still be processed.
_IN_FLIGHT_SECONDS = 10


class _Resident(distributed.WorkerPlugin):  # type: ignore[misc]
    """Holds the search on every worker, including any that joins later."""

    def __init__(self, root: Root, ranking: Ranking, max_patterns: int) -> None:
        self.root, self.ranking, self.max_patterns = root, ranking, max_patterns


class _DisconnectCleanup(distributed.SchedulerPlugin):  # type: ignore[misc]
    """Unregisters the worker plugin `name` when the client `client_id` disconnects.

    Dask frees a dead client's tasks, but keeps its plugins on the scheduler and on every worker.
    """

    def __init__(self, name: str, client_id: str) -> None:
        self.name, self.client_id = name, client_id

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client_id:
            scheduler.remove_plugin(self.name)
            scheduler.loop.add_callback(self._unregister_worker_plugin, scheduler)

    async def _unregister_worker_plugin(self, scheduler: Any) -> None:
        if self.name not in scheduler.worker_plugins:
            await asyncio.sleep(_IN_FLIGHT_SECONDS)
        if self.name in scheduler.worker_plugins:
            await scheduler.unregister_worker_plugin(None, self.name)


class _Slice(NamedTuple):
    rows: Batch
    left: list[Task]
    counters: Counter[str]
    limit: Stop | None


def _walk(name: str, tasks: list[Task], floor: Floor) -> _Slice:
    resident = distributed.get_worker().plugins[name]
    walker, left, limit = resident.root.walker(), list(tasks), None
    collector = Collector(resident.root.no_rows, resident.ranking, floor, resident.max_patterns)
    deadline = time.monotonic() + _SLICE_SECONDS
    try:
        while left and (len(left) == len(tasks) or time.monotonic() < deadline):
            started = time.monotonic()
            walker.start(left.pop(), collector.floor)
            if len(left) + 1 == len(tasks):
                deadline = max(deadline, started + (time.monotonic() - started) / _START_SHARE)
            while not walker.done:
                for batch in walker.step(collector.floor):
                    collector.add(batch)
                if time.monotonic() >= deadline:
                    return _Slice(collector.rows(), left + walker.abandon(), walker.counters, None)
    except Stop as reached:
        limit = reached
    return _Slice(collector.rows(), left, walker.counters, limit)


class ClusterPool:
    def __init__(self, root: Root, collector: Collector, cluster: Any) -> None:
        self._root, self._collector = root, collector
        self._name = f"seqmine-{uuid.uuid4().hex}"
        self._running: dict[Any, float] = {}  # each future's share of the search
        self._tasks: list[Task] = []
        self._cleanup = contextlib.ExitStack()
        self._cluster = self._cleanup.enter_context(contextlib.closing(Connection(cluster)))

    def start(self) -> None:
        client = self._cluster.client
        resident = _Resident(self._root, self._collector.ranking, self._collector.max_patterns)
        client.register_plugin(_DisconnectCleanup(self._name, client.id), name=self._name)
        client.register_plugin(resident, name=self._name)
        # Both are removed only if both were registered. Otherwise the disconnection cleans up.
        self._cleanup.callback(client.unregister_scheduler_plugin, self._name)
        self._cleanup.callback(client.unregister_worker_plugin, self._name)
        self._tasks = self._root.tasks(self._cluster.slots)

    def wait(self, seconds: float) -> bool:
        try:
            self._submit()
            for future in self._cluster.finished(self._running, seconds):
                self._take_in(future)
        except ClusterLost as error:
            raise Stop(error.message) from error
        return not (self._running or self._tasks)

    def share_left(self) -> float:
        return sum(self._running.values()) + sum(task.share for task in self._tasks)

    def close(self) -> None:
        # A cluster that has gone needs no tidying. After a reconnection, the plugins are gone.
        with contextlib.suppress(OSError, RuntimeError, ValueError), self._cleanup:
            self._cluster.client.cancel(list(self._running))

    def _submit(self) -> None:
        free, tasks = max(self._cluster.slots - len(self._running), 0), self._tasks
        while 0 < len(tasks) < free:
            tasks.sort(key=lambda task: task.share * (len(task.tokens) > 1))
            if len(tasks[-1].tokens) == 1:
                break
            tasks += tasks.pop().halves()
        for place in range(min(free, len(tasks))):
            hand, floor = tasks[place::free], self._collector.floor
            future = self._cluster.submit(_walk, self._name, hand, floor)
            self._running[future] = sum(task.share for task in hand)
        if free:
            self._tasks = []

    def _take_in(self, future: Any) -> None:
        done: _Slice = self._cluster.result(future)
        del self._running[future]
        self._tasks += done.left
        self._collector.count_work(done.counters)
        self._collector.add(done.rows)
        if done.limit:
            raise done.limit
