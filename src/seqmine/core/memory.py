"""How much memory, and how many cores, a run may use."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

from seqmine.core.cgroups import read_cpu_limits, read_memory_limits
from seqmine.core.errors import SeqmineError

# What a process takes before it holds any data, and the most that reading and searching then take.
PROCESS_BYTES, _EVENT_BYTES = 400 << 20, 120
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_LEAST = 1 << 20
_MOST_THREADS = 256
# The rest is left for the system and for other programs.
_DEFAULT_SHARE = 0.75
# Threads and allocators reserve addresses that they never use, which `ulimit -v` counts.
_RESERVED_ADDRESSES = 3 << 29


def memory_budget(options: Mapping[str, Any]) -> int:
    """In bytes: the checked `memory` option, or most of what the machine or container has."""
    return int(options.get("memory") or _DEFAULT_SHARE * min(_limits()))


def room_in(budget: float) -> int:
    """The bytes that are left for data."""
    return int(max(budget - PROCESS_BYTES, budget // 4))


def fits(events: float, budget: float) -> bool:
    """Whether a log can be read and searched whole."""
    return events * _EVENT_BYTES <= room_in(budget)


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return min([len(os.sched_getaffinity(0)), *read_cpu_limits()])
    return os.cpu_count() or 1


def thread_count(jobs: int | None) -> int:
    """For the option `jobs`, which by default is every core."""
    return min(jobs or usable_cores(), _MOST_THREADS)


def byte_count(value: Any, flag: str) -> int:
    """The bytes in a size such as 2GB or 500M. A kilobyte is 1,024 bytes."""
    match = re.fullmatch(r"(\d{1,20}(?:\.\d{1,9})?) ?(?:([kmgt])i?)?b?", str(value).strip().lower())
    count = int(Fraction(match[1]) * _UNITS[match[2] or ""]) if match else 0
    if count < _LEAST:
        raise SeqmineError(flag, f" must be a size such as 2GB or 800MB, not {value!r}.")
    return count


def size_text(count: float) -> str:
    return f"{count / 2**30:,.1f} GB" if count >= 2**30 else f"{count / 2**20:,.0f} MB"


def _limits() -> Iterator[int]:
    if sys.platform == "win32":
        import psutil

        yield psutil.virtual_memory().total
    else:
        import resource

        yield os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        for kind, unused in ((resource.RLIMIT_AS, _RESERVED_ADDRESSES), (resource.RLIMIT_DATA, 0)):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield max(limit - unused, limit // 4)
    yield from read_memory_limits()
