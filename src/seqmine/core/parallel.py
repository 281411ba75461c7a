"""Cutting work into pieces, and doing the pieces on threads."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import islice, pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from seqmine.core.progress import report, watching

Piece = TypeVar("Piece")
Answer = TypeVar("Answer")
_POLL_SECONDS = 0.1


def pieces_of(costs: NDArray[Any], most: float) -> list[slice]:
    """Runs of neighbours that cost about `most` together. No costs give one empty run."""
    ends = np.cumsum(costs)
    marks = np.arange(most, ends[-1] if len(ends) else 0, most)
    cuts = {0, len(ends), *(np.searchsorted(ends, marks) + 1).tolist()}
    return [slice(*run) for run in pairwise(sorted(cuts))] or [slice(0, 0)]


def in_threads(
    work: Callable[[Piece], Answer], pieces: Iterable[Piece], threads: int, count: float = 0
) -> Iterator[Answer]:
    """Like `map`, and never more than a few pieces ahead, so that memory stays low.

    Given the rough `count` of pieces, it reports progress while it waits, so a watcher can stop
    it. Once the caller has stopped, work that is under way ends at its own next report.
    """
    pool, abandoned = ThreadPoolExecutor(threads), threading.Event()

    def stop_if_abandoned(*_: object) -> None:
        if abandoned.is_set():
            raise InterruptedError

    def run(piece: Piece) -> Answer:
        with watching(stop_if_abandoned):
            return work(piece)

    futures, done = (pool.submit(run, piece) for piece in pieces), 0
    running: deque[Future[Answer]] = deque()
    try:
        while True:
            running.extend(islice(futures, threads + 1 - len(running)))
            if not running:
                return
            if count:
                report(min(done / count, 1))
            if wait([running[0]], _POLL_SECONDS).done:
                done += 1
                yield running.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)
