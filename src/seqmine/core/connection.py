"""A Dask cluster, checked to run this seqmine, and waits on it that never hang in silence."""

import contextlib
import functools
import logging
import threading
import time
import weakref
from collections.abc import Callable, Collection, Iterator
from importlib.metadata import version
from typing import Any

from seqmine.core.errors import SeqmineError, import_extra

distributed: Any = import_extra("distributed", "dask")
dask: Any = import_extra("dask", "dask")

_CONNECT_SECONDS = 10
_CHECK_SECONDS = 2.0
_PATIENCE, _DEFAULT_PATIENCE = "distributed.scheduler.no-workers-timeout", "60s"
# A task may carry many candidates, and Dask's advice on that is nothing a user can follow.
_NO_ADVICE_ON_SIZE = {"distributed.admin.large-graph-warning-threshold": "1TB"}


class ClusterLost(SeqmineError):
    """The cluster can no longer finish its tasks."""


class Connection:
    def __init__(self, cluster: Any) -> None:
        """`cluster` is a client, or a scheduler's address."""
        is_ours = not isinstance(cluster, distributed.Client)
        self.client = _connect(cluster) if is_ours else cluster
        self.close = weakref.finalize(self, self.client.close) if is_ours else lambda: None
        self.slots = 2  # how many tasks to keep submitted
        self._some_done = threading.Event()
        self._next_check = time.monotonic() + _CHECK_SECONDS
        self._gives_up: float | None = None  # set while there are no workers
        try:
            self._check_installs()
            self._check_workers()
        except BaseException:
            self.close()
            raise

    def submit(self, function: Callable[..., Any], *args: Any) -> Any:
        return self._submit(_run_as, _own_version(), function, *args)

    def finished(self, futures: Collection[Any], seconds: float) -> list[Any]:
        """Those of the submitted futures that are done, after waiting a while for one."""
        self._some_done.clear()
        if futures and not any(future.done() for future in futures):
            self._some_done.wait(seconds)
        if time.monotonic() > self._next_check:
            self._check_workers()
        return [future for future in futures if future.done()]

    def result(self, future: Any) -> Any:
        while not self.finished([future], 0.1):
            pass
        with _as_lost():
            return future.result()

    def smallest_worker(self) -> tuple[int, int]:
        """Its memory limit, or 0 if none has one, and its threads."""
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        sizes = ((one["memory_limit"] or 0, one["nthreads"]) for one in workers)
        return min(sizes, key=lambda size: size[0] / size[1], default=(0, 1))

    def _submit(self, *call: Any) -> Any:
        with _as_lost(), dask.config.set(_NO_ADVICE_ON_SIZE):
            future = self.client.submit(*call, pure=False)
        # `distributed.wait` works only with a default client, which ours is not.
        future.add_done_callback(lambda _, done=self._some_done: done.set())
        return future

    def _check_workers(self) -> None:
        now = time.monotonic()
        self._next_check = now + _CHECK_SECONDS
        patience = dask.utils.parse_timedelta(dask.config.get(_PATIENCE, None) or _DEFAULT_PATIENCE)
        with _as_lost():
            threads = sum(self.client.nthreads().values())
        # Twice the threads, so that a worker has its next task at hand.
        self.slots = 2 * max(threads, 1)
        if threads:
            self._gives_up = None
        elif self._gives_up is None:
            self._gives_up = now + patience
            notice = "The Dask cluster has no workers. Waiting up to %g s for one."
            logging.getLogger("seqmine").warning(notice, patience)
        elif now > self._gives_up:
            self._gives_up = None
            raise ClusterLost(
                f"The Dask cluster has had no workers for {patience:g} s. Start some with "
                f"`dask worker`. To wait longer, set {_PATIENCE} in Dask's configuration."
            )

    def _check_installs(self) -> None:
        def installed() -> str:  # a local function is sent whole, so it runs without seqmine
            try:
                return f"seqmine {__import__('seqmine').__version__}"
            except ImportError:
                return "no seqmine"

        self.result(self._submit(installed))  # an adaptive cluster starts a worker for it
        with _as_lost():
            found = {f"worker at {at}": has for at, has in self.client.run(installed).items()}
            found["scheduler"] = self.client.run_on_scheduler(installed)
        for who, has in found.items():
            _check_version(who, has, _own_version())


def _check_version(who: str, has: str, wanted: str) -> None:
    if has != wanted:
        raise SeqmineError(f"The Dask {who} has {has}. Install {wanted} on every machine.")


def _run_as(wanted: str, function: Callable[..., Any], *args: Any) -> Any:
    _check_version("worker that joined later", _own_version(), wanted)
    return function(*args)


@functools.cache
def _own_version() -> str:
    return f"seqmine {version('seqmine')}"


@contextlib.contextmanager
def _as_lost() -> Iterator[None]:
    try:
        yield
    except (
        distributed.KilledWorker,
        distributed.CancelledError,
        distributed.comm.CommClosedError,
        distributed.client.ClosedClientError,
    ) as error:
        raise ClusterLost(
            "The Dask cluster lost the search: its scheduler stopped, or its workers kept "
            "dying. Check their memory."
        ) from error


def _connect(address: Any) -> Any:
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise SeqmineError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
