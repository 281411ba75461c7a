"""Memory and CPU limits of this process's Linux control groups, in cgroup v1 and v2.

A cgroup's limit also binds its descendants, so every visible ancestor is read.
"""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

_FILESYSTEM_ROOT = Path("/")
# Above memory.high a process is throttled, and above the others it is killed.
_MEMORY_LIMIT_FILES = ("memory.max", "memory.high", "memory.limit_in_bytes")


def read_memory_limits() -> Iterator[int]:
    """Yield each memory limit, in bytes."""
    for directory in _find_cgroup_directories(_FILESYSTEM_ROOT, "memory"):
        values = [_read_text(directory / name).strip() for name in _MEMORY_LIMIT_FILES]
        # In v1, this statistic also covers ancestors that a container cannot see.
        values += [
            line.removeprefix("hierarchical_memory_limit ")
            for line in _read_text(directory / "memory.stat").splitlines()
        ]
        yield from (int(value) for value in values if value.isdecimal())


@cache  # a stream asks for the thread count in every window
def read_cpu_limits() -> tuple[int, ...]:
    """Each CPU quota as a number of cores, rounded up."""
    core_counts = []
    for directory in _find_cgroup_directories(_FILESYSTEM_ROOT, "cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            fields = [field for name in names for field in _read_text(directory / name).split()]
            # An unlimited quota is "max" in v2, and -1 in v1.
            if len(fields) == 2 and all(field.isdecimal() and int(field) for field in fields):
                quota, period = map(int, fields)
                core_counts.append(math.ceil(quota / period))
    return tuple(core_counts)


@cache
def _find_cgroup_directories(root: Path, controller: str) -> list[Path]:
    """The directories of this process's cgroup and its ancestors, in each mounted hierarchy."""
    # Each line is ID:CONTROLLERS:PATH. The v2 hierarchy has an empty list of controllers.
    lines = _read_text(root / "proc/self/cgroup").splitlines()
    memberships = [line.split(":", 2) for line in lines if line.count(":") >= 2]
    cgroup_paths = {name: path for _, names, path in memberships for name in names.split(",")}
    directories = []
    for line in _read_text(root / "proc/self/mountinfo").splitlines():
        mount_fields, _, filesystem_fields = (part.split() for part in line.partition(" - "))
        match filesystem_fields:
            case ["cgroup2", *_]:
                cgroup_path = cgroup_paths.get("", "/")
            case ["cgroup", *_, options] if controller in options.split(","):
                cgroup_path = cgroup_paths.get(controller, "/")
            case _:
                continue
        # A container may mount only a subtree. If the cgroup is outside it, read the mount point.
        mounted_subtree, mount_point = mount_fields[3:5]
        path = PurePosixPath(cgroup_path)
        is_visible = path.is_relative_to(mounted_subtree) and ".." not in path.parts
        relative_path = path.relative_to(mounted_subtree) if is_visible else PurePosixPath()
        directories += [
            root / mount_point.lstrip("/") / ancestor
            for ancestor in (relative_path, *relative_path.parents)
        ]
    return directories


def _read_text(path: Path) -> str:
    """The file's content, or an empty string if it is absent or unreadable."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
