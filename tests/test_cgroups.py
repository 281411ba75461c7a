"""cgroup limits, read from mock /proc and /sys trees."""

import os

import pytest

from seqmine.core import cgroups
from seqmine.core.memory import memory_budget, thread_count

MIB = 1 << 20
V2_MOUNTS = (
    "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
    "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
)
V1_MOUNTS = (
    "31 22 0:27 {subtree} /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
    "32 22 0:28 {subtree} /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
    "33 22 0:29 {subtree} /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
)
V1_MEMBERSHIPS = "4:memory:/pod/job\n3:cpuset:/\n2:cpu,cpuacct:/pod/job\n0::/\n"


@pytest.fixture
def create_cgroups(tmp_path, monkeypatch):
    """Yields a function that writes the mock tree of a machine with 64 cores."""
    monkeypatch.setattr(cgroups, "_FILESYSTEM_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)

    def create(memberships, mounts, limit_files):
        files = {f"sys/fs/cgroup/{name}": f"{value}\n" for name, value in limit_files.items()}
        files |= {"proc/self/cgroup": memberships, "proc/self/mountinfo": mounts}
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)

    cgroups.read_cpu_limits.cache_clear()
    yield create
    cgroups.read_cpu_limits.cache_clear()


@pytest.mark.parametrize(
    ("cgroup_path", "limited_directory"),
    [("/", "."), ("/pod/job", "pod/job"), ("/pod/job", "pod"), ("/../other", ".")],
)
@pytest.mark.parametrize("memory_file", ["memory.max", "memory.high"])
def test_v2_limits_of_any_ancestor_apply(
    create_cgroups, cgroup_path, limited_directory, memory_file
):
    files = {"pod/job/memory.max": "max", "pod/job/cpu.max": "max 100000"}
    files |= {"sibling/memory.max": MIB, "sibling/cpu.max": "1000 100000"}
    files[f"{limited_directory}/{memory_file}"] = 400 * MIB
    files[f"{limited_directory}/cpu.max"] = "250000 100000"
    create_cgroups(f"0::{cgroup_path}\n", V2_MOUNTS, files)
    assert (memory_budget({}), thread_count(None)) == (300 * MIB, 3)
    assert (memory_budget({"memory": 500 * MIB}), thread_count(8)) == (500 * MIB, 8)


@pytest.mark.parametrize(
    ("subtree", "limited_directory"), [("/", "pod"), ("/pod", "job"), ("/pod/job", ".")]
)
def test_v1_limits_of_any_ancestor_apply(create_cgroups, subtree, limited_directory):
    files = {
        f"memory/{limited_directory}/memory.limit_in_bytes": 400 * MIB,
        f"cpu,cpuacct/{limited_directory}/cpu.cfs_quota_us": 50_000,
        f"cpu,cpuacct/{limited_directory}/cpu.cfs_period_us": 100_000,
    }
    create_cgroups(V1_MEMBERSHIPS, V1_MOUNTS.format(subtree=subtree), files)
    assert (memory_budget({}), thread_count(None)) == (300 * MIB, 1)


def test_v1_limit_of_an_invisible_ancestor_applies(create_cgroups):
    files = {
        "memory/memory.limit_in_bytes": 2**63 - 4096,
        "memory/memory.stat": f"cache 5\nhierarchical_memory_limit {400 * MIB}",
        "cpu,cpuacct/cpu.cfs_quota_us": -1,
        "cpu,cpuacct/cpu.cfs_period_us": 100_000,
    }
    create_cgroups(V1_MEMBERSHIPS, V1_MOUNTS.format(subtree="/pod/job"), files)
    assert (memory_budget({}), thread_count(None)) == (300 * MIB, 64)


def test_there_are_no_limits_without_cgroups(create_cgroups):
    assert [*cgroups.read_memory_limits(), *cgroups.read_cpu_limits()] == []
    assert thread_count(None) == 64
