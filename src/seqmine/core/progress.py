"""Telling whoever watches a long run how far it has got. A watcher may raise to stop it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Called with what is being done, and the share of that which is finished.
Watcher = Callable[[str, float], None]

_WATCHERS: ContextVar[tuple[Watcher, ...]] = ContextVar("watchers", default=())
_STAGE = ContextVar("stage", default="Going through the partitions")
# A quick run shows nothing.
_QUIET_SECONDS = 0.1


def report(share: float) -> None:
    for watcher in _WATCHERS.get():
        watcher(_STAGE.get(), share)


@contextmanager
def stage(name: str) -> Iterator[None]:
    token = _STAGE.set(name)
    try:
        yield
    finally:
        _STAGE.reset(token)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    token = _WATCHERS.set((*_WATCHERS.get(), watcher))
    try:
        yield
    finally:
        _WATCHERS.reset(token)


@contextmanager
def progress_bar(wanted: bool) -> Iterator[None]:
    """Show each stage on standard error."""
    if not wanted:
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = (BarColumn(), TimeElapsedColumn(), "{task.description}")
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, due = bar.add_task("", total=1.001), time.monotonic() + _QUIET_SECONDS

    def show(name: str, share: float) -> None:
        if time.monotonic() >= due:
            bar.update(task, completed=share, description=name)
            bar.start()

    try:
        with watching(show):
            yield
    finally:
        if bar.live.is_started:
            bar.stop()
