"""Partitions on this machine's disk.

They lie in temporary files with no name, which only this process can open, and which the system
frees however it ends.
"""

import mmap
import os
import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from seqmine.core.divided import Call
from seqmine.core.errors import SeqmineError
from seqmine.core.memory import size_text
from seqmine.core.messages import option
from seqmine.core.parallel import in_threads
from seqmine.core.partitioned import Shelf
from seqmine.io.paths import expand_home

_ALIGNMENT = 64
# Where a value's pickle and each of its arrays start and end.
Spans = list[tuple[int, int]]


class Spool:
    """A file of values. Threads may add to it together, and read it once all is written."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.size, self._lock = folder, 0, threading.Lock()
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def put(self, value: Any) -> Spans:
        arrays: list[pickle.PickleBuffer] = []
        blocks = [memoryview(pickle.dumps(value, 5, buffer_callback=arrays.append))]
        with self._lock:
            return [self._append(block) for block in blocks + [one.raw() for one in arrays]]

    def get(self, spans: Spans) -> Any:
        """The value. Its arrays are read only as far as they are used."""
        first = spans[0][0] - spans[0][0] % mmap.ALLOCATIONGRANULARITY
        size = max(end for start, end in spans if end > start) - first
        view = memoryview(
            mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_COPY, offset=first)
        )
        pickled, *arrays = (view[start - first : end - first] for start, end in spans)
        return pickle.loads(pickled, buffers=arrays)

    def check_room(self, needed: int) -> None:
        if needed > (free := shutil.disk_usage(self.folder).free):
            raise self._no_room(f"They need about {size_text(needed)}, not {size_text(free)}")

    def _append(self, block: memoryview) -> tuple[int, int]:
        start = self._file.seek(self.size + -self.size % _ALIGNMENT)
        self.size = start + len(block)
        try:
            while block:
                block = block[self._file.write(block) :]
        except OSError as error:
            raise self._no_room(str(error.strerror)) from error
        return start, self.size

    def _no_room(self, cause: str) -> SeqmineError:
        problem = f"There is no room for the partitions in {self.folder}. {cause}. "
        return SeqmineError(problem, "Name another folder with ", option("temp_dir"), ".")


def spool_in(given: str | os.PathLike[str] | None) -> Spool:
    folder = expand_home(given or tempfile.gettempdir())
    if not given and folder == Path("/tmp") and os.access("/var/tmp", os.W_OK):
        folder = Path("/var/tmp")  # /tmp is often kept in memory
    try:
        return Spool(folder)
    except OSError as error:
        problem = f"Cannot keep partitions in {folder}: {error.strerror}. "
        raise SeqmineError(problem, "Name another folder with ", option("temp_dir"), ".") from None


@dataclass
class DiskShelf(Shelf):
    loaders: Sequence[Callable[[], Any]]
    folder: Path
    at_once: int
    memory: int
    jobs: int

    @property
    def threads(self) -> int:
        return max(self.jobs // self.at_once, 1)

    def using(self, jobs: int | None) -> "DiskShelf":
        return replace(self, jobs=jobs, at_once=min(self.at_once, jobs)) if jobs else self

    def each(self, calls: Sequence[Call]) -> Iterator[Any]:
        pairs = zip(calls, self.loaders, strict=True)
        return in_threads(lambda pair: pair[0](pair[1]()), pairs, self.at_once, len(calls))

    def gathered(self, calls: Sequence[Call], uses: Sequence[Call]) -> Iterator[Any]:
        answers = list(self.each(calls))
        return in_threads(lambda use: use(answers), uses, self.at_once, len(uses))

    def replaced(self, calls: Sequence[Call]) -> "DiskShelf":
        spool = Spool(self.folder)
        kept = self.each([partial(lambda call, part: spool.put(call(part)), one) for one in calls])
        return replace(self, loaders=[partial(spool.get, spans) for spans in kept])
