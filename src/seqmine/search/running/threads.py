"""Running prefix tasks on threads. A thread that runs dry is given part of another's stack."""

import threading

from seqmine.search.running.collector import Collector
from seqmine.search.running.walker import Root, Task, Walker

# How long to wait for threads to finish their slice, once told to stop.
_GRACE_SECONDS = 0.5


class ThreadPool:
    def __init__(self, root: Root, collector: Collector, jobs: int) -> None:
        self._root, self._collector = root, collector
        self._tasks = root.tasks(jobs)
        self._walkers: list[Walker] = []
        self._busy = self._idle = 0
        self._error: BaseException | None = None
        self._changed = threading.Condition()
        self._ended = threading.Event()
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(jobs)]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def wait(self, seconds: float) -> bool:
        """Whether the search has finished. Raises whatever ended it early."""
        ended = self._ended.wait(seconds)
        if self._error:
            raise self._error
        return ended

    def share_left(self) -> float:
        with self._changed:
            queued = sum(task.share for task in self._tasks)
            return queued + sum(walker.share_left for walker in self._walkers)

    def close(self) -> None:
        self._end()
        for thread in self._threads:
            if thread.is_alive():
                thread.join(_GRACE_SECONDS / len(self._threads))
        for walker in self._walkers:
            self._collector.count_work(walker.counters)

    def _end(self) -> None:
        with self._changed:
            self._ended.set()
            self._cut_slices_short()
            self._changed.notify_all()

    def _cut_slices_short(self) -> None:
        for walker in self._walkers:
            walker.cut_short()

    def _work(self) -> None:
        try:
            walker = None
            while task := self._next_task():
                if walker is None:
                    walker = self._root.walker()
                    self._walkers.append(walker)
                self._walk(walker, task)
                with self._changed:
                    self._busy -= 1
        except BaseException as error:
            self._error = self._error or error
        self._end()

    def _next_task(self) -> Task | None:
        with self._changed:
            self._idle += 1
            if not self._tasks:
                self._cut_slices_short()
            self._changed.wait_for(lambda: self._tasks or not self._busy or self._ended.is_set())
            self._idle -= 1
            if not self._tasks or self._ended.is_set():
                return None
            self._busy += 1
            return self._tasks.pop()

    def _walk(self, walker: Walker, task: Task) -> None:
        walker.start(task, self._collector.floor)
        while not walker.done and not self._ended.is_set():
            for batch in walker.step(self._collector.floor, awaited=self._idle > 0):
                if self._ended.is_set():
                    return
                self._collector.add(batch)
            if self._idle > len(self._tasks) and (spare := walker.split()):
                with self._changed:
                    self._tasks.append(spare)
                    self._changed.notify()
